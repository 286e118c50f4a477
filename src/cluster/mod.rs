//! Real Kubernetes: a control plane of our own, a kind cluster, or one that exists.

mod bootstrap;
mod client;
mod credentials;
mod download;
mod error;
mod etcd;
mod flags;
pub mod front_proxy;
mod guest;
mod kind;
mod ledger;
mod local;
mod offer;
mod programs;
mod residents;
mod retire;
mod version;
mod workdir;

use std::{net::IpAddr, path::PathBuf, sync::Arc};

use tokio_util::sync::CancellationToken;

use self::guest::GuestCluster;
pub use self::{
    bootstrap::{CONTROL_PLANE_NODE, apply, await_hpa_controller, register_node},
    credentials::{Credentials, SERVICE_NAMESPACE},
    error::ClusterError,
    guest::clean as clean_existing,
    kind::{KindConfig, KindError, clean as clean_kind},
    ledger::{Ledger, LedgerError},
    local::LocalCluster,
    offer::ClusterOffer,
    programs::{ProgramSource, Programs, ProgramsError, Wanted},
    residents::Residents,
    version::Version,
    workdir::WorkDir,
};
use crate::{
    input::manifest::Manifest,
    k8s::{client::Kube, object::Key},
};

#[derive(Clone, Debug, Default)]
pub enum Choice {
    #[default]
    Local,
    Kind(KindConfig),
    Existing {
        kubeconfig: PathBuf,
        /// An address of this machine that the cluster can reach.
        host: Option<IpAddr>,
        allows_foreign: bool,
    },
}

/// All that a cluster is started with.
pub struct ClusterSpec<'a> {
    pub choice: &'a Choice,
    pub programs: &'a Programs,
    /// They become part of what every reset goes back to.
    pub manifests: &'a [Manifest],
    /// The subject's, which are not held against an existing cluster.
    pub deployments: Vec<Key>,
    /// For a kind cluster to hold.
    pub images: Vec<&'a str>,
    pub time_scale: u32,
    /// Its share of this machine, if other clusters run beside it.
    pub cores: Option<usize>,
    pub interrupted: &'a CancellationToken,
    pub tell: &'a dyn Fn(String),
}

/// What it takes to work on a cluster, and to run another program beside it.
#[derive(Clone)]
pub struct Access {
    pub kube: Kube,
    pub credentials: Arc<Credentials>,
    pub ledger: Arc<Ledger>,
    /// Private, and removed with the cluster.
    pub dir: PathBuf,
    pub kubeconfig: PathBuf,
    pub programs: Programs,
    pub version: Option<Version>,
    /// Whether the cluster can reach our servers, on the address in `credentials`.
    pub is_in_reach: bool,
    pub residents: Arc<Residents>,
}

pub enum Cluster {
    Local(Box<LocalCluster>),
    Guest(Box<GuestCluster>),
}

impl Choice {
    /// Fails at once if such a cluster could not be had. Nothing is downloaded before.
    pub async fn check(&self) -> Result<(), ClusterError> {
        match self {
            Self::Kind(config) => Ok(config.check().await?),
            Self::Local | Self::Existing { .. } => Ok(()),
        }
    }

    pub fn programs(&self, prometheus: bool) -> Wanted {
        Wanted {
            control_plane: matches!(self, Self::Local),
            kind: matches!(self, Self::Kind(_)),
            prometheus,
        }
    }
}

impl Cluster {
    /// Must not be cancelled: it heeds the interruption itself, and then leaves nothing behind.
    pub async fn start(order: &ClusterSpec<'_>) -> Result<Self, ClusterError> {
        match order.choice {
            Choice::Local => {
                let started = order.interrupted.run_until_cancelled(LocalCluster::start(
                    order.programs,
                    order.manifests,
                    order.cores,
                ));
                started.await.ok_or(ClusterError::Interrupted)?.map(Box::new).map(Self::Local)
            }
            Choice::Kind(config) => {
                GuestCluster::on_kind(config, order).await.map(Box::new).map(Self::Guest)
            }
            Choice::Existing { kubeconfig, host, allows_foreign } => {
                GuestCluster::on_existing(kubeconfig, *host, *allows_foreign, order)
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

    /// Undoes a scenario. After an error, the cluster is unfit for another.
    pub async fn reset(&self) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.reset().await,
            Self::Guest(cluster) => cluster.reset().await,
        }
    }

    /// Returns when the HPA controller is at work, with no history, and gives the uid of the HPA that
    /// showed so. A local cluster's controller reaches the API server through `gateway_port`.
    pub async fn start_hpa_controller(
        &self,
        time_scale: u32,
        gateway_port: u16,
    ) -> Result<String, ClusterError> {
        match self {
            Self::Local(cluster) => cluster.start_hpa_controller(time_scale, gateway_port)?,
            Self::Guest(cluster) => cluster.set_time_scale(time_scale).await?,
        }
        Ok(bootstrap::await_hpa_controller(&self.access().kube).await?)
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

    /// The error says that something is left.
    pub async fn stop(&self) -> Result<(), ClusterError> {
        match self {
            Self::Local(cluster) => cluster.stop().await,
            Self::Guest(cluster) => cluster.leave().await?,
        }
        Ok(())
    }
}
