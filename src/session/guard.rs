//! Watching for all that can end a scenario's work early.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;
use tracing::instrument::WithSubscriber;

use super::log::HarnessLog;
use crate::{
    cluster::Cluster, session::Verdict, sys::unwind, time::duration::short, world::StepError,
};
/// Runs a scenario's work, and ends it early on a panic, a dead cluster, a timeout or an interrupt.
pub struct Guard {
    pub cluster: Arc<Cluster>,
    pub interrupted: CancellationToken,
    pub log: HarnessLog,
    /// The time limit, if there is one, and when it began to count.
    pub timeout: Option<(Duration, Instant)>,
}

impl Guard {
    /// Runs `work` unless it panics, the control plane dies, time runs out or the user interrupts.
    pub async fn run<T>(
        &self,
        work: LocalBoxFuture<'_, Result<T, StepError>>,
    ) -> Result<T, Verdict> {
        let too_long = async {
            let Some((limit, began)) = self.timeout else { return std::future::pending().await };
            tokio::time::sleep(limit.saturating_sub(began.elapsed())).await;
            format!(
                "it was not over after {} of wall time; raise --timeout if it needs more",
                short(limit)
            )
        };
        tokio::select! {
            result = self.cluster.host(unwind::catch(work.with_subscriber(self.log.dispatch.clone()))) => match result {
                Ok(result) => result.map_err(Verdict::from),
                Err(panic) => Err(Verdict::error(format!("the harness {panic}"))),
            },
            death = self.cluster.failure() => Err(Verdict::error(death)),
            why = too_long => Err(Verdict::error(why)),
            () = self.interrupted.cancelled() => Err(Verdict::NotRun("the run was interrupted".to_owned())),
        }
    }
}
