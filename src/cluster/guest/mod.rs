//! Working in a cluster that has a life of its own: kind, or one that exists.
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

use self::{claim::Claim, connect::Connection, sweep::Standing};
use super::{
    Access, ClusterError, ClusterSpec, Credentials, WorkDir, bootstrap,
    kind::{Kind, KindConfig},
    ledger::{Ledger, Scheduler},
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

pub struct GuestCluster {
    pub access: Access,
    manifests: Vec<Manifest>,
    standing: Mutex<Standing>,
    claim: Claim,
    kind: Option<Kind>,
    _dir: WorkDir,
}

/// What it takes to furnish a cluster that we have claimed.
struct Entry<'a> {
    connection: Connection,
    kubeconfig: &'a Path,
    host: Option<IpAddr>,
    kind: Option<&'a Kind>,
}

impl GuestCluster {
    pub async fn on_kind(
        config: &KindConfig,
        order: &ClusterSpec<'_>,
    ) -> Result<Self, ClusterError> {
        let kind = Kind::reserve(config, order.programs).await?;
        let entered = async {
            kind.create(order).await?;
            order
                .interrupted
                .run_until_cancelled(kind.load(&order.images))
                .await
                .ok_or(ClusterError::Interrupted)??;
            let kubeconfig = kind.kubeconfig();
            let (connection, host) = (Connection::open(&kubeconfig).await?, kind.gateway().await?);
            let claim = Claim::take(&connection.kube).await?;
            let entry = Entry {
                connection,
                kubeconfig: &kubeconfig,
                host: can_bind(host).is_ok().then_some(host),
                kind: Some(&kind),
            };
            Self::enter(&entry, claim, order).await.map_err(|(error, _)| error)
        };
        match entered.await {
            Ok(cluster) => Ok(Self { kind: Some(kind), ..cluster }),
            Err(ClusterError::Interrupted) if kind.is_kept() => Err(ClusterError::Interrupted),
            Err(error) => {
                kind.delete().await?;
                Err(error)
            }
        }
    }

    pub async fn on_existing(
        kubeconfig: &Path,
        host: Option<IpAddr>,
        allows_foreign: bool,
        order: &ClusterSpec<'_>,
    ) -> Result<Self, ClusterError> {
        host.map_or(Ok(()), can_bind)?;
        let connection = Connection::open(kubeconfig).await?;
        (order.tell)(format!("Using {connection}"));
        connection.require_every_right().await?;
        survey::refuse_own_machine_api(&connection.kube).await?;
        if !allows_foreign {
            survey::refuse_occupants(&connection.kube, &order.deployments).await?;
        }
        let claim = Claim::take(&connection.kube).await?;
        let entry = Entry { connection, kubeconfig, host, kind: None };
        match Self::enter(&entry, claim, order).await {
            Ok(cluster) => Ok(cluster),
            Err((error, claim)) => {
                vacate(&entry.connection.kube, &claim).await?;
                Err(error)
            }
        }
    }

    async fn enter(
        entry: &Entry<'_>,
        claim: Claim,
        order: &ClusterSpec<'_>,
    ) -> Result<Self, (ClusterError, Claim)> {
        let mut manifests = order.manifests.to_vec();
        manifests.iter_mut().for_each(|manifest| {
            tenancy::mark(&manifest.object.kind, &mut manifest.body, tenancy::SUBJECT)
        });
        let furnished = tokio::time::timeout(CLUSTER_START, entry.furnish(&manifests, order));
        match order.interrupted.run_until_cancelled(furnished).await {
            Some(Ok(Ok((access, standing, dir)))) => Ok(Self {
                access,
                manifests,
                standing: Mutex::new(standing),
                claim,
                kind: None,
                _dir: dir,
            }),
            Some(Ok(Err(error))) => Err((error, claim)),
            Some(Err(_)) => Err((GuestError::Slow.into(), claim)),
            None => Err((ClusterError::Interrupted, claim)),
        }
    }

    pub async fn reset(&self) -> Result<(), ClusterError> {
        let (kube, standing) = (&self.access.kube, self.standing.lock().clone());
        let events = async {
            let Some(kind) = &self.kind else { return Ok(()) };
            Ok(kind.forget_events(kube).await?)
        };
        let (is_intact, ()) = tokio::try_join!(sweep::all_but(kube, &standing), events)?;
        kube.freshness.forget_unwatched();
        if !is_intact {
            let standing = install(kube, &self.manifests).await?;
            *self.standing.lock() = standing;
        }
        Ok(bootstrap::add_control_plane_node(kube, &self.access.residents).await?)
    }

    /// An existing cluster's controllers are not ours to set, so no scenario that needs it runs there.
    pub async fn set_time_scale(&self, time_scale: u32) -> Result<(), ClusterError> {
        let Some(kind) = &self.kind else { return Ok(()) };
        Ok(kind.set_time_scale(&self.access.kube, time_scale).await?)
    }

    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        let Some(kind) = &self.kind else { return Ok(()) };
        kind.restart_controllers(&self.access.kube).await?;
        Ok(await_garbage_collector(&self.access.kube).await?)
    }

    pub async fn failure(&self) -> ClusterError {
        self.claim.lost().await.into()
    }

    pub async fn leave(&self) -> Result<(), ClusterError> {
        match &self.kind {
            // A kept one that is broken would fail every later run.
            Some(kind) if kind.is_kept() && self.claim.release().await.is_ok() => Ok(()),
            Some(kind) => Ok(kind.delete().await?),
            None => Ok(vacate(&self.access.kube, &self.claim).await?),
        }
    }
}

impl Entry<'_> {
    async fn furnish(
        &self,
        manifests: &[Manifest],
        order: &ClusterSpec<'_>,
    ) -> Result<(Access, Standing, WorkDir), ClusterError> {
        let Connection { kube, version, .. } = &self.connection;
        // A killed run, or the last on a kept cluster, has left its objects.
        sweep::all_but_the_basics(kube).await?;
        let standing = install(kube, manifests).await?;
        if let Some(kind) = self.kind {
            kind.prepare(kube, order).await?;
        }
        await_garbage_collector(kube).await?;

        let residents = Arc::new(survey::residents(kube).await?);
        let scheduler =
            self.kind.map(|kind| Scheduler::Proxied(kube.client.clone(), kind.scheduler_path()));
        let ledger = Arc::new(Ledger::start(kube, scheduler).await?);
        ledger.adopt_counts().await?;
        bootstrap::add_control_plane_node(kube, &residents).await?;
        let dir = WorkDir::create()?;
        let access = Access {
            kube: kube.clone(),
            credentials: Arc::new(Credentials::generate(
                self.host.unwrap_or(Ipv4Addr::LOCALHOST.into()),
            )?),
            ledger,
            dir: dir.path().to_owned(),
            kubeconfig: std::path::absolute(self.kubeconfig)?,
            programs: order.programs.clone(),
            version: *version,
            is_in_reach: self.host.is_some(),
            residents,
        };
        Ok((access, standing, dir))
    }
}

/// Removes all that any run has left in the cluster. Returns what it is, and how many objects went.
pub async fn clean(kubeconfig: &Path) -> Result<(String, usize), ClusterError> {
    let connection = Connection::open(kubeconfig).await?;
    connection.require_every_right().await?;
    let claim = Claim::take(&connection.kube).await?;
    let removed = sweep::everything(&connection.kube).await;
    claim.release().await.map_err(GuestError::from)?;
    Ok((connection.to_string(), removed?))
}

async fn vacate(kube: &Kube, claim: &Claim) -> Result<(), GuestError> {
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

async fn install(kube: &Kube, manifests: &[Manifest]) -> Result<Standing, ClusterError> {
    bootstrap::install(kube).await?;
    for manifest in manifests {
        bootstrap::install_prerequisite(kube, manifest).await.map_err(ClusterError::Manifest)?;
    }
    Ok(Standing::take(kube).await?)
}

/// It looks for new kinds every 30 seconds. A deletion in the foreground ends only once it has found ours.
async fn await_garbage_collector(kube: &Kube) -> Result<(), KubeError> {
    let target = Target::new::<ClusterOperator>("", "trial");
    kube.apply("plimsoll", &target, json!({"spec": {}})).await?;
    kube.delete(&target, &DeleteParams::foreground()).await?;
    while kube.get::<Value>(&target).await?.is_some() {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

fn can_bind(address: IpAddr) -> Result<(), GuestError> {
    let bound = if address.is_unspecified() {
        Err(std::io::ErrorKind::InvalidInput.into())
    } else {
        TcpListener::bind((address, 0))
    };
    bound.map(drop).map_err(|error| GuestError::NoAddress(address, error))
}
