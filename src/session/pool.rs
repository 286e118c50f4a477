//! A pool of clusters, each of which runs one scenario at a time and is reset in between.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{Access, Choice, Cluster, ClusterError, ClusterSpec, Programs},
    session::{Config, Verdict},
    sys::{error::describe, process},
    time::Pace,
    world::StepError,
};

/// How far ahead a control plane's date may be when a scenario starts. The certificate that the API
/// server makes for itself lasts a year.
const LONGEST_LEAD: Duration = Duration::from_secs(100 * 24 * 3600);

pub struct Pool {
    pub config: Config,
    /// Cancelled when the user interrupts the run.
    pub interrupted: CancellationToken,
    /// The executables that the clusters are run with.
    programs: Programs,
    size: usize,
    /// One permit for each cluster that may be in use.
    permits: Arc<Semaphore>,
    /// One permit for each core. The start of a local control plane keeps a core busy, so starting
    /// more at once would only delay the first scenario.
    local_starts: Semaphore,
    idle: Arc<Mutex<Vec<PooledCluster>>>,
}

/// Progress and warnings for the user, from starting, resetting and stopping clusters.
pub enum PoolEvent {
    StartingCluster,
    Notice(String),
    /// A cluster, or something in it, could not be removed.
    CleanupFailed(String),
}

/// A cluster, and what its last scenario has left in it.
#[derive(Clone)]
pub(super) struct PooledCluster {
    pub cluster: Arc<Cluster>,
    pub condition: ClusterCondition,
    /// The uids of the last scenario's objects, whose events may still be on their way.
    pub earlier_objects: HashSet<String>,
}

/// What a cluster needs before it can run another scenario.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClusterCondition {
    Clean,
    NeedsReset,
    /// The cluster must be replaced, because a reset may not undo what has happened to it.
    NeedsReplacement,
}

/// The sole use of one clean cluster. Dropping it gives the cluster back.
pub struct Lease {
    pub(super) pooled: PooledCluster,
    idle: Arc<Mutex<Vec<PooledCluster>>>,
    _permit: OwnedSemaphorePermit,
}

impl Lease {
    pub fn access(&self) -> &Access {
        self.pooled.cluster.access()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.idle.lock().push(self.pooled.clone());
    }
}

impl Pool {
    /// Makes a pool of at most `size` clusters, but starts none yet. It checks the prerequisites,
    /// and downloads the programs that are missing.
    pub async fn open(
        config: Config,
        size: usize,
        needs_metrics: bool,
        interrupted: CancellationToken,
    ) -> Result<Self, StepError> {
        config.bmc.check().await?;
        config.cluster.check().await?;
        config.subject.check_images(matches!(config.cluster, Choice::Kind(_))).await?;
        let wanted = config.cluster.programs(needs_metrics && config.subject.needs_prometheus());
        let programs = Programs::find(&config.programs, wanted).await?;
        Ok(Self {
            config,
            interrupted,
            programs,
            size,
            permits: Arc::new(Semaphore::new(size)),
            local_starts: Semaphore::new(process::cores()),
            idle: Arc::default(),
        })
    }

    /// Waits for a free cluster and resets it, or starts a new one. Returns `None` if the user has
    /// interrupted. Do not cancel this, or a half-made kind cluster would be left.
    pub async fn lease(&self, tell: &dyn Fn(PoolEvent)) -> Result<Option<Lease>, StepError> {
        let permit = self.permits.clone().acquire_owned().await.map_err(StepError::harness)?;
        let idle = self.idle.lock().pop();
        let reused = match idle {
            Some(pooled) => self.reset_or_stop(pooled, tell).await,
            None => None,
        };
        let pooled = match reused {
            None if !self.interrupted.is_cancelled() => self.start_cluster(tell).await?,
            reused => reused,
        };
        Ok(pooled.map(|pooled| Lease { pooled, idle: self.idle.clone(), _permit: permit }))
    }

    /// Replaces the leased cluster if its date has run too far ahead for a scenario at this pace.
    /// Programs on the scaled clock compare its timestamps with the real date.
    pub(super) async fn renew_for(&self, lease: &mut Lease, pace: Pace) -> Result<(), Verdict> {
        let most = if pace == Pace::Stepped { LONGEST_LEAD } else { Duration::ZERO };
        if lease.access().date_lead() > most {
            lease.pooled.condition = ClusterCondition::NeedsReplacement;
            stop(&lease.pooled.cluster, &drop).await;
            let interrupted = || Verdict::NotRun("the run was interrupted".to_owned());
            lease.pooled = self.start_cluster(&drop).await?.ok_or_else(interrupted)?;
        }
        Ok(())
    }

    /// Stops one idle cluster to free its memory for the others. Returns whether there was one.
    pub async fn shrink(&self, tell: &dyn Fn(PoolEvent)) -> bool {
        let Some(pooled) = self.idle.lock().pop() else { return false };
        stop(&pooled.cluster, tell).await;
        true
    }

    /// Stops every idle cluster, and removes the containers that the subject has left.
    pub async fn close(&self, tell: &dyn Fn(PoolEvent)) {
        while self.shrink(tell).await {}
        if let Err(error) = self.config.subject.remove_containers().await {
            tell(PoolEvent::CleanupFailed(format!(
                "could not remove the subject's containers: {}; run `plimsoll clean`",
                describe(&error)
            )));
        }
    }

    /// Resets a cluster and returns it. If it cannot be made clean, stops it and returns `None`.
    async fn reset_or_stop(
        &self,
        pooled: PooledCluster,
        tell: &dyn Fn(PoolEvent),
    ) -> Option<PooledCluster> {
        let PooledCluster { cluster, condition, .. } = &pooled;
        if *condition != ClusterCondition::NeedsReplacement {
            let reset = async {
                tokio::select! {
                    biased;
                    lost = cluster.failure() => Err(lost),
                    reset = async { if *condition == ClusterCondition::Clean { Ok(()) } else { cluster.reset().await } } => reset,
                }
            };
            match self.interrupted.run_until_cancelled(reset).await {
                Some(Ok(())) => {
                    return Some(PooledCluster { condition: ClusterCondition::Clean, ..pooled });
                }
                Some(Err(error)) => tell(PoolEvent::Notice(format!(
                    "Starting anew, because a reset failed: {}",
                    describe(&error)
                ))),
                None => {}
            }
        }
        stop(cluster, tell).await;
        None
    }

    /// Starts a new cluster. If the user interrupts, leaves nothing behind and returns `None`.
    async fn start_cluster(
        &self,
        tell: &dyn Fn(PoolEvent),
    ) -> Result<Option<PooledCluster>, StepError> {
        tell(PoolEvent::StartingCluster);
        let Config { cluster: choice, subject, time_scale, .. } = &self.config;
        let _turn = match choice {
            Choice::Local => Some(self.local_starts.acquire().await.map_err(StepError::harness)?),
            _ => None,
        };
        let mut manifests = self.config.provider.crds_beside(&subject.manifests);
        manifests.extend_from_slice(&subject.manifests);
        let spec = ClusterSpec {
            choice,
            programs: &self.programs,
            manifests: &manifests,
            deployments: subject.deployments().cloned().collect(),
            images: subject.deployed_images().collect(),
            time_scale: *time_scale,
            cores: (self.size > 1).then(|| process::cores().div_ceil(self.size)),
            may_step: !self.config.always_scaled,
            interrupted: &self.interrupted,
            tell: &|text| tell(PoolEvent::Notice(text)),
        };
        let cluster = match Box::pin(Cluster::start(&spec)).await {
            Err(ClusterError::Interrupted) => return Ok(None),
            started => started?,
        };
        if let Err(error) = cluster.host(subject.check_deployments(&cluster.access().kube)).await {
            cluster.stop().await?;
            return Err(error.into());
        }
        Ok(Some(PooledCluster {
            cluster: Arc::new(cluster),
            condition: ClusterCondition::Clean,
            earlier_objects: HashSet::new(),
        }))
    }
}

async fn stop(cluster: &Cluster, tell: &dyn Fn(PoolEvent)) {
    if let Err(error) = cluster.stop().await {
        tell(PoolEvent::CleanupFailed(describe(&error)));
    }
}
