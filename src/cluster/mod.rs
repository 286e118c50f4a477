//! Real Kubernetes: a control plane of our own, a kind cluster, or one that exists.

mod bootstrap;
mod children;
mod client;
mod credentials;
mod download;
mod error;
mod etcd;
mod flags;
pub mod front_proxy;
mod guest;
mod kind;
mod local;
mod offer;
mod programs;
mod residents;
mod retire;
mod scheduler;
mod version;
mod workdir;

use std::{net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use self::guest::GuestCluster;
pub use self::{
    bootstrap::{CONTROL_PLANE_NODE, apply, await_hpa_controller, register_node},
    credentials::{Credentials, SERVICE_NAMESPACE},
    error::ClusterError,
    flags::{DEVICES, TAINT_EVICTION_CONTROLLER},
    guest::clean as clean_existing,
    kind::{KindConfig, KindError, clean as clean_kind},
    local::LocalCluster,
    offer::ClusterOffer,
    programs::{ProgramSource, Programs, ProgramsError, Wanted},
    residents::Residents,
    scheduler::{SchedulerError, SchedulerTracker},
    version::Version,
    workdir::WorkDir,
};
use crate::{
    input::manifest::Manifest,
    k8s::{client::Kube, object::Key},
    participants::Participants,
};

/// The type of cluster that the user has chosen.
#[derive(Clone, Debug, Default)]
pub enum Choice {
    /// A control plane that runs as child processes of the harness.
    #[default]
    Local,
    Kind(KindConfig),
    Existing {
        kubeconfig: PathBuf,
        /// An address of this machine that the cluster can reach.
        host: Option<IpAddr>,
        /// Whether the cluster may have workloads or autoscaling of its own (`--allow-foreign`).
        allows_foreign: bool,
    },
}

/// All that a cluster is started with.
pub struct ClusterSpec<'a> {
    pub choice: &'a Choice,
    pub programs: &'a Programs,
    /// The provider's CRDs and the subject's manifests, which every reset restores.
    pub manifests: &'a [Manifest],
    /// The subject's own Deployments, which do not count as foreign workloads in an existing
    /// cluster.
    pub deployments: Vec<Key>,
    /// The images to load into a kind cluster.
    pub images: Vec<&'a str>,
    /// The factor by which a kind cluster's HPA controller is sped up at first.
    pub time_scale: u32,
    /// The cluster's share of this machine's cores, if other clusters run beside it.
    pub cores: Option<usize>,
    /// Whether a local control plane is to be able to follow the stepped clock.
    pub may_step: bool,
    pub interrupted: &'a CancellationToken,
    /// Shows a progress message to the user.
    pub tell: &'a dyn Fn(String),
}

/// The client, credentials and files with which to use a cluster, and to run a program beside it.
#[derive(Clone)]
pub struct Access {
    pub kube: Kube,
    pub credentials: Arc<Credentials>,
    /// Tells whether the scheduler has finished its work.
    pub scheduler: Arc<SchedulerTracker>,
    /// A private folder, which is removed with the cluster.
    pub dir: PathBuf,
    pub kubeconfig: PathBuf,
    pub programs: Programs,
    /// The Kubernetes version, if it is known.
    pub version: Option<Version>,
    /// Whether the cluster can reach our servers, on the address in `credentials`.
    pub reaches_host: bool,
    /// What the cluster had of its own before the run.
    pub residents: Arc<Residents>,
    /// The programs that follow the stepped clock, or why the control plane's cannot.
    pub participants: Result<Participants, String>,
}

/// A running cluster.
pub enum Cluster {
    Local(Box<LocalCluster>),
    /// A kind cluster or an existing one, which has objects of its own.
    Guest(Box<GuestCluster>),
}

impl Access {
    /// How far the control plane's date is ahead of the real one, after scenarios on the stepped
    /// clock.
    pub fn date_lead(&self) -> Duration {
        self.participants.as_ref().map_or(Duration::ZERO, Participants::lead)
    }
}

impl Choice {
    /// Checks that this type of cluster can be started, before any program is downloaded.
    pub async fn check(&self) -> Result<(), ClusterError> {
        match self {
            Self::Kind(config) => Ok(config.check().await?),
            Self::Local | Self::Existing { .. } => Ok(()),
        }
    }

    /// Returns the programs that this type of cluster needs, with Prometheus if asked for.
    pub fn programs(&self, prometheus: bool) -> Wanted {
        Wanted {
            control_plane: matches!(self, Self::Local),
            kind: matches!(self, Self::Kind(_)),
            prometheus,
        }
    }
}

impl Cluster {
    /// Starts a cluster, or connects to an existing one. Do not cancel the future: it watches
    /// `spec.interrupted` itself, and then leaves nothing behind.
    pub async fn start(spec: &ClusterSpec<'_>) -> Result<Self, ClusterError> {
        match spec.choice {
            Choice::Local => {
                let start =
                    LocalCluster::start(spec.programs, spec.manifests, spec.cores, spec.may_step);
                let started = spec.interrupted.run_until_cancelled(Box::pin(start));
                started.await.ok_or(ClusterError::Interrupted)?.map(Box::new).map(Self::Local)
            }
            Choice::Kind(config) => {
                Box::pin(GuestCluster::on_kind(config, spec)).await.map(Box::new).map(Self::Guest)
            }
            Choice::Existing { kubeconfig, host, allows_foreign } => {
                Box::pin(GuestCluster::on_existing(kubeconfig, *host, *allows_foreign, spec))
                    .await
                    .map(Box::new)
                    .map(Self::Guest)
            }
        }
    }

    pub fn access(&self) -> &Access {
        match self {
            Self::Local(cluster) => &cluster.access,
            Self::Guest(cluster) => &cluster.access,
        }
    }

    /// Runs `work` so that the stepped clock can wait for the tasks that it starts.
    pub async fn host<T>(&self, work: impl Future<Output = T>) -> T {
        match self {
            Self::Local(cluster) => cluster.host(work).await,
            Self::Guest(_) => work.await,
        }
    }

    /// Undoes a scenario. After an error, the cluster is unfit for another.
    pub async fn reset(&self) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.host(cluster.reset()).await,
            Self::Guest(cluster) => cluster.reset().await,
        }
    }

    /// Gets an HPA controller going that has no history. A local cluster's is started here, and
    /// reaches the API server through `gateway_port`.
    pub async fn start_hpa_controller(
        &self,
        time_scale: u32,
        gateway_port: u16,
    ) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.start_hpa_controller(time_scale, gateway_port),
            Self::Guest(cluster) => cluster.set_time_scale(time_scale).await,
        }
    }

    /// Makes the controllers forget their history and find new kinds.
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.restart_controllers().await,
            Self::Guest(cluster) => cluster.restart_controllers().await,
        }
    }

    /// Resolves when the cluster is lost.
    pub async fn failure(&self) -> ClusterError {
        match self {
            Self::Local(cluster) => cluster.failure().await,
            Self::Guest(cluster) => cluster.failure().await,
        }
    }

    /// Stops the cluster, or leaves it if it is an existing or a kept one. An error means that
    /// something was left behind.
    pub async fn stop(&self) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.stop().await,
            Self::Guest(cluster) => cluster.stop().await?,
        }
        Ok(())
    }
}
