//! The options that choose a cluster, and `clean`.

use std::{net::IpAddr, path::PathBuf};

use clap::{Args, ValueEnum};
use tokio::runtime::Runtime;

use super::{
    Exit,
    options::{OptionsError, ProgramOptions},
    say,
};
use crate::{
    cluster,
    cluster::{
        Choice, KindConfig, KindError, ProgramSource, Programs, ProgramsError, Wanted, WorkDir,
    },
    subject::Subject,
    sys::{containers, containers::EngineError},
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Backend {
    /// A control plane of child processes
    Local,
    /// A kind cluster that is created for the run
    Kind,
    /// The cluster of --kubeconfig
    Existing,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Where the scenarios run
    #[arg(long, default_value = "local")]
    cluster: Backend,
    /// For kind: the node image, which is not pulled [default: kind's published one]
    #[arg(long, value_name = "IMAGE", conflicts_with = "kubernetes_version")]
    kind_image: Option<String>,
    /// Stop at the first failure, and keep its cluster until Ctrl-C. For kind: keep the cluster after the run, and use one that was kept
    #[arg(long)]
    pub keep: bool,
    /// For existing: its current-context is used; neither $KUBECONFIG nor ~/.kube/config is read
    #[arg(
        long,
        value_name = "FILE",
        required_if_eq("cluster", "existing"),
        conflicts_with = "kubernetes_version"
    )]
    kubeconfig: Option<PathBuf>,
    /// For existing: an address of this machine that the cluster can reach, to serve metrics on
    #[arg(long, value_name = "IP")]
    host_address: Option<IpAddr>,
    /// For existing: run although it has workloads or autoscaling of its own
    #[arg(long)]
    allow_foreign: bool,
}

impl ClusterOptions {
    /// The cluster that the options ask for. Fails if an option or the subject does not suit it.
    pub fn choice(
        &self,
        programs: &ProgramSource,
        subject: &Subject,
    ) -> Result<Choice, OptionsError> {
        let given = [
            ("--kind-image", self.kind_image.is_some(), Backend::Kind, "kind"),
            ("--kubeconfig", self.kubeconfig.is_some(), Backend::Existing, "existing"),
            ("--host-address", self.host_address.is_some(), Backend::Existing, "existing"),
            ("--allow-foreign", self.allow_foreign, Backend::Existing, "existing"),
        ];
        if let Some((flag, .., name)) =
            given.iter().find(|(_, is_given, backend, _)| *is_given && *backend != self.cluster)
        {
            return Err(OptionsError::usage(format!("{flag} needs --cluster {name}")));
        }
        Ok(match self.cluster {
            Backend::Local if subject.deployments().next().is_some() => {
                return Err(OptionsError::usage(
                    "a local cluster runs no containers, so a subject with a `deployment` needs --cluster kind or existing",
                ));
            }
            Backend::Local => Choice::Local,
            Backend::Kind => Choice::Kind(KindConfig {
                image: self.kind_image.clone().map_or_else(|| programs.node_image(), Ok)?,
                may_pull: self.kind_image.is_none(),
                keep: self.keep,
                cache: programs.cache()?,
            }),
            Backend::Existing => Choice::Existing {
                kubeconfig: self.kubeconfig.clone().unwrap_or_default(),
                host: self.host_address,
                allows_foreign: self.allow_foreign,
            },
        })
    }
}

#[derive(Args)]
pub struct CleanOptions {
    /// Also remove Plimsoll's objects from this cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    programs: ProgramOptions,
}

#[derive(Debug, thiserror::Error)]
enum CleanError {
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Programs(#[from] ProgramsError),
}

/// Removes what killed runs have left, and kept kind clusters. Whatever a run is still using stays.
/// A failure in one place does not stop the clean-up of the others.
pub fn clean(options: &CleanOptions) -> Result<Exit, Exit> {
    let (source, runtime) = (options.programs.source()?, Runtime::new().map_err(Exit::harness)?);
    let find_kind =
        async || Ok(Programs::find(&source, Wanted { kind: true, ..Wanted::default() }).await?);
    let removed = |what: &str, count: usize| say(format!("{count:>4} {what} removed"));
    runtime.block_on(async {
        removed("folders of local clusters", WorkDir::clean());
        let containers = match containers::sweep().await {
            Err(EngineError::Absent(_)) => {
                say("No Docker engine answers, so no container was looked for");
                Ok(())
            }
            swept => swept.map(|count| removed("containers", count)).map_err(Exit::harness),
        };
        let kind = async { cluster::clean_kind::<CleanError>(&source.cache()?, find_kind).await };
        let kind =
            kind.await.map(|names| removed("kind clusters", names.len())).map_err(Exit::harness);
        if let Some(kubeconfig) = &options.kubeconfig {
            let (cluster, count) =
                cluster::clean_existing(kubeconfig).await.map_err(Exit::harness)?;
            removed(&format!("objects in {cluster}"), count);
        }
        containers.and(kind).map(|()| Exit::Success)
    })
}
