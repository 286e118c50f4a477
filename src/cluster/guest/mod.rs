//! Working as a guest in a cluster that has objects of its own: a kind cluster, or an existing one.
//!
//! Everything that we create is labelled, and a reset deletes by that label. The cluster's own
//! objects are neither changed nor seen by a scenario.

mod claim;
mod connect;
mod finalizers;
mod find;
mod survey;
mod sweep;
mod transport;

use std::{
    net::{IpAddr, Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use kube::api::DeleteParams;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::{claim::Claim, connect::Connection, sweep::Baseline};
use super::{
    Access, ClusterError, ClusterSpec, Credentials, WorkDir, bootstrap,
    kind::{Kind, KindConfig},
    scheduler::{Scheduler, SchedulerTracker},
};
use crate::{
    input::manifest::Manifest,
    k8s::{
        client::{Kube, KubeError, Target},
        crds::config::ClusterOperator,
        tenancy,
    },
    time::timeouts::CLUSTER_START,
};

const POLL: Duration = Duration::from_millis(50);

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum GuestError {
    #[error("could not use the kubeconfig {}; check the file and its current-context", path.display())]
    Kubeconfig { path: PathBuf, source: Cause },
    #[error(
        "the cluster at {url} does not answer; check that it is up, and the kubeconfig's server and credentials. \
         A proxy is used only if the kubeconfig has it as proxy-url"
    )]
    Unreachable { url: String, source: Cause },
    #[error(
        "this user may not do everything in the cluster; use one who is bound to the role cluster-admin"
    )]
    Forbidden,
    #[error(
        "the cluster has {0}, so it has a Machine API of its own, which could make real machines; use another cluster"
    )]
    OwnMachineApi(String),
    #[error(
        "the cluster has workloads or autoscaling of its own: {0}. Those that tolerate every taint could \
         land on simulated nodes, where nothing runs, and our pods could make it add real ones. Use an empty cluster, or add --allow-foreign"
    )]
    Occupied(String),
    #[error(
        "another run is using this cluster; wait for it to end, or for 30 seconds if it was killed on another machine"
    )]
    Claimed,
    #[error(
        "this machine has no address {0}; give --host-address one of its own that the cluster can reach"
    )]
    NoAddress(IpAddr, #[source] std::io::Error),
    #[error(
        "the cluster was not ready after {CLUSTER_START:?}; check that its controller-manager and scheduler run"
    )]
    Slow,
    #[error("could not remove {0}; run `plimsoll clean` when the cluster is well")]
    Left(String),
    #[error(
        "could not remove {object}, which the finalizer {finalizer} holds; wait for its controller, \
         or remove the finalizer if nothing real is behind it, and then run `plimsoll clean`"
    )]
    Held { object: String, finalizer: String },
    #[error("the cluster has stopped answering: {0}")]
    Lost(String),
    #[error(transparent)]
    Api(#[from] KubeError),
}

/// A kind or existing cluster that this run has claimed and set up.
pub struct GuestCluster {
    pub access: Access,
    /// The subject's manifests, labelled as the subject's, to apply again if a scenario changes
    /// them.
    manifests: Vec<Manifest>,
    baseline: Mutex<Baseline>,
    claim: Claim,
    /// The kind cluster, or `None` if this is an existing cluster.
    kind: Option<Kind>,
    _dir: WorkDir,
}

/// The inputs for setting up a cluster that we have claimed.
struct Setup<'a> {
    connection: Connection,
    kubeconfig: &'a Path,
    host: Option<IpAddr>,
    kind: Option<&'a Kind>,
}

impl GuestCluster {
    /// Creates or reuses a kind cluster, and sets it up.
    pub async fn on_kind(
        config: &KindConfig,
        spec: &ClusterSpec<'_>,
    ) -> Result<Self, ClusterError> {
        let kind = Kind::reserve(config, spec.programs).await?;
        let started = async {
            kind.create(spec).await?;
            spec.interrupted
                .run_until_cancelled(kind.load(&spec.images))
                .await
                .ok_or(ClusterError::Interrupted)??;
            let kubeconfig = kind.kubeconfig();
            let (connection, host) = (Connection::open(&kubeconfig).await?, kind.gateway().await?);
            let claim = Claim::take(&connection.kube).await?;
            let setup = Setup {
                connection,
                kubeconfig: &kubeconfig,
                host: can_bind(host).is_ok().then_some(host),
                kind: Some(&kind),
            };
            Self::set_up(&setup, claim, spec).await.map_err(|(error, _)| error)
        };
        match started.await {
            Ok(cluster) => Ok(Self { kind: Some(kind), ..cluster }),
            Err(ClusterError::Interrupted) if kind.is_kept() => Err(ClusterError::Interrupted),
            Err(error) => {
                kind.delete().await?;
                Err(error)
            }
        }
    }

    /// Checks that an existing cluster is safe to use, claims it and sets it up.
    pub async fn on_existing(
        kubeconfig: &Path,
        host: Option<IpAddr>,
        allows_foreign: bool,
        spec: &ClusterSpec<'_>,
    ) -> Result<Self, ClusterError> {
        host.map_or(Ok(()), can_bind)?;
        let connection = Connection::open(kubeconfig).await?;
        (spec.tell)(format!("Using {connection}"));
        connection.require_every_right().await?;
        survey::refuse_own_machine_api(&connection.kube).await?;
        if !allows_foreign {
            survey::refuse_foreign_workloads(&connection.kube, &spec.deployments).await?;
        }
        let claim = Claim::take(&connection.kube).await?;
        let setup = Setup { connection, kubeconfig, host, kind: None };
        match Self::set_up(&setup, claim, spec).await {
            Ok(cluster) => Ok(cluster),
            Err((error, claim)) => {
                clean_and_release(&setup.connection.kube, &claim).await?;
                Err(error)
            }
        }
    }

    /// Sets up a claimed cluster. An error comes with the claim, so that the caller can release it.
    async fn set_up(
        setup: &Setup<'_>,
        claim: Claim,
        spec: &ClusterSpec<'_>,
    ) -> Result<Self, (ClusterError, Claim)> {
        let mut manifests = spec.manifests.to_vec();
        manifests.iter_mut().for_each(|manifest| {
            tenancy::mark(&manifest.object.kind, &mut manifest.body, tenancy::SUBJECT)
        });
        let finished = tokio::time::timeout(CLUSTER_START, setup.run(&manifests, spec));
        match spec.interrupted.run_until_cancelled(finished).await {
            Some(Ok(Ok((access, baseline, dir)))) => Ok(Self {
                access,
                manifests,
                baseline: Mutex::new(baseline),
                claim,
                kind: None,
                _dir: dir,
            }),
            Some(Ok(Err(error))) => Err((error, claim)),
            Some(Err(_)) => Err((GuestError::Slow.into(), claim)),
            None => Err((ClusterError::Interrupted, claim)),
        }
    }

    /// Deletes a scenario's objects, and installs the baseline again if the scenario changed it.
    pub async fn reset(&self) -> Result<(), ClusterError> {
        let (kube, baseline) = (&self.access.kube, self.baseline.lock().clone());
        let events = async {
            let Some(kind) = &self.kind else { return Ok(()) };
            Ok(kind.delete_events(kube).await?)
        };
        let (is_intact, ()) = tokio::try_join!(sweep::all_but(kube, &baseline), events)?;
        kube.freshness.forget_unwatched();
        if !is_intact {
            let baseline = install(kube, &self.manifests).await?;
            *self.baseline.lock() = baseline;
        }
        Ok(bootstrap::add_control_plane_node(kube, &self.access.residents).await?)
    }

    /// Sets the time scale of a kind cluster's HPA controller. This does nothing on an existing
    /// cluster, whose controllers are not ours to set, so no scenario that needs it runs there.
    pub async fn set_time_scale(&self, time_scale: u32) -> Result<(), ClusterError> {
        let Some(kind) = &self.kind else { return Ok(()) };
        Ok(kind.set_time_scale(&self.access.kube, time_scale).await?)
    }

    /// Restarts a kind cluster's controller-manager. This does nothing on an existing cluster.
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        let Some(kind) = &self.kind else { return Ok(()) };
        kind.restart_controllers(&self.access.kube).await?;
        Ok(await_garbage_collector(&self.access.kube).await?)
    }

    /// Resolves when the cluster has stopped answering.
    pub async fn failure(&self) -> ClusterError {
        self.claim.lost().await.into()
    }

    /// Releases a kept kind cluster, deletes any other kind cluster, or cleans an existing cluster.
    pub async fn stop(&self) -> Result<(), ClusterError> {
        match &self.kind {
            // A kept cluster that cannot be released is broken and would fail every later run, so
            // the next arm deletes it.
            Some(kind) if kind.is_kept() && self.claim.release().await.is_ok() => Ok(()),
            Some(kind) => Ok(kind.delete().await?),
            None => Ok(clean_and_release(&self.access.kube, &self.claim).await?),
        }
    }
}

impl Setup<'_> {
    /// Removes what earlier runs left, and installs all that a cluster holds before a scenario.
    async fn run(
        &self,
        manifests: &[Manifest],
        spec: &ClusterSpec<'_>,
    ) -> Result<(Access, Baseline, WorkDir), ClusterError> {
        let Connection { kube, version, .. } = &self.connection;
        // A killed run, or the previous run on a kept cluster, may have left its objects.
        sweep::all_but_the_basics(kube).await?;
        let baseline = install(kube, manifests).await?;
        if let Some(kind) = self.kind {
            kind.prepare(kube, spec).await?;
        }
        await_garbage_collector(kube).await?;

        let residents = Arc::new(survey::residents(kube).await?);
        let scheduler =
            self.kind.map(|kind| Scheduler::Proxied(kube.client.clone(), kind.scheduler_path()));
        let tracker = Arc::new(SchedulerTracker::start(kube, scheduler).await?);
        tracker.adopt_counts().await?;
        bootstrap::add_control_plane_node(kube, &residents).await?;
        let dir = WorkDir::create()?;
        let access = Access {
            participants: Err("the cluster's programs keep the real time".to_owned()),
            kube: kube.clone(),
            credentials: Arc::new(Credentials::generate(
                self.host.unwrap_or(Ipv4Addr::LOCALHOST.into()),
            )?),
            scheduler: tracker,
            dir: dir.path().to_owned(),
            kubeconfig: std::path::absolute(self.kubeconfig)?,
            programs: spec.programs.clone(),
            version: *version,
            reaches_host: self.host.is_some(),
            residents,
        };
        Ok((access, baseline, dir))
    }
}

/// Removes all that any run has left in the cluster. Returns a description of the cluster, and the
/// number of objects removed.
pub async fn clean(kubeconfig: &Path) -> Result<(String, usize), ClusterError> {
    let connection = Connection::open(kubeconfig).await?;
    connection.require_every_right().await?;
    let claim = Claim::take(&connection.kube).await?;
    let removed = sweep::everything(&connection.kube).await;
    claim.release().await.map_err(GuestError::from)?;
    Ok((connection.to_string(), removed?))
}

/// Removes all of our objects from an existing cluster, and releases the claim.
async fn clean_and_release(kube: &Kube, claim: &Claim) -> Result<(), GuestError> {
    let left = |error: &dyn std::error::Error| {
        GuestError::Left(format!("its objects ({})", crate::sys::error::describe(error)))
    };
    claim.stop_renewing_nodes();
    let swept = sweep::everything(kube).await;
    let released = claim.release().await;
    swept.map_err(|error| match error {
        GuestError::Left(_) | GuestError::Held { .. } => error,
        other => left(&other),
    })?;
    released.map_err(|error| left(&error))
}

/// Installs the standard CRDs, our namespace and the manifests, and returns the new baseline.
async fn install(kube: &Kube, manifests: &[Manifest]) -> Result<Baseline, ClusterError> {
    bootstrap::install(kube).await?;
    for manifest in manifests {
        bootstrap::install_prerequisite(kube, manifest).await.map_err(ClusterError::Manifest)?;
    }
    Ok(Baseline::take(kube).await?)
}

/// Waits until the garbage collector knows our CRDs. It looks for new kinds every 30 seconds, and
/// the foreground deletion of a probe object ends only once it has found ours.
async fn await_garbage_collector(kube: &Kube) -> Result<(), KubeError> {
    let target = Target::new::<ClusterOperator>("", "trial");
    kube.apply("plimsoll", &target, json!({"spec": {}})).await?;
    kube.delete(&target, &DeleteParams::foreground()).await?;
    while kube.get::<Value>(&target).await?.is_some() {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Checks that `address` is a specific address of this machine.
fn can_bind(address: IpAddr) -> Result<(), GuestError> {
    let bound = if address.is_unspecified() {
        Err(std::io::ErrorKind::InvalidInput.into())
    } else {
        TcpListener::bind((address, 0))
    };
    bound.map(drop).map_err(|error| GuestError::NoAddress(address, error))
}
