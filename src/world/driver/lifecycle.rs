//! Letting a stepped clock move while programs start, stop or give a heartbeat.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc};

use tokio::sync::oneshot::{self, error::TryRecvError};

use super::{Driver, controllers, programs::Programs};
use crate::{
    k8s::metrics::MetricsApi,
    record::Role,
    subject::Components,
    time::timeouts::{CONTROLLERS_START, HOLD, HPA_ANSWER},
    world::{StepError, StepResult, Testbed},
};

impl Driver {
    /// Returns when each program of the role is ready, is gone or has aborted the scenario.
    pub async fn await_ready(&mut self, role: Role) -> StepResult {
        self.await_components(move |all| async move { all.ready(role).await }).await
    }

    /// Starts the metrics pipeline, and returns when it serves the resource metrics and `more`.
    pub async fn start_metrics(&mut self, more: BTreeSet<MetricsApi>) -> StepResult {
        Ok(self.await_components(|all| async move { all.start_metrics(&more).await }).await??)
    }

    /// Waits for `work` on the subject's components. A program needs time to start and to stop, so
    /// a stepped clock moves on until that work is done.
    pub async fn await_components<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &mut self,
        work: impl FnOnce(Arc<Components>) -> F,
    ) -> Result<T, StepError> {
        let work = work(self.components.clone());
        if self.quiescence.programs.is_none() {
            return Ok(work.await);
        }
        // As a task, the work is among what the clock waits for.
        let (report, mut outcome) = oneshot::channel();
        self.context.tasks.spawn(async move { _ = report.send(work.await) });
        self.settle().await?;
        loop {
            match outcome.try_recv() {
                Err(TryRecvError::Empty) => _ = self.quiescence.step(self.now() + HOLD).await?,
                outcome => return outcome.map_err(StepError::harness),
            }
        }
    }

    /// Gives a controller-manager whose timers follow the clock the time to start. It is restarted
    /// by a step that applies a CRD, and by some resets.
    pub async fn await_controllers(&mut self, testbed: &Testbed) -> StepResult {
        if testbed.has_stepped_controllers {
            let until = self.now() + CONTROLLERS_START;
            self.settle().await?;
            while !self.quiescence.step(until).await? {}
        }
        Ok(())
    }

    /// Never ends, and must run beside whatever else waits while the clock watches threads.
    pub fn break_deadlocks(&self) -> impl Future<Output = Infallible> + use<> {
        let programs = self.quiescence.programs.clone();
        async move {
            match programs {
                Some(programs) => programs.break_deadlocks().await,
                None => std::future::pending().await,
            }
        }
    }

    /// A program that is stopped or hung looks the same as one that is idle.
    pub(super) async fn confirm_stepped_verdict(
        &mut self,
        programs: &Programs,
        has_failed: bool,
    ) -> StepResult {
        if programs.participants.has_defect(has_failed) {
            // Whoever started that program is about to end the scenario, and says why.
            self.context.record.aborted().await;
        } else if has_failed {
            self.await_components(|all| async move { all.overdue_heartbeats().await }).await?;
        }
        let neglected =
            controllers::unanswered_hpa(&self.context).filter(|(_, age)| *age >= HPA_ANSWER);
        match (self.context.record.abort_reason(), neglected) {
            (Some(reason), _) => Err(reason.into()),
            (None, Some((name, _))) => Err(StepError::harness(format!(
                "the HPA controller has not answered HPA \"{name}\""
            ))),
            (None, None) => Ok(()),
        }
    }
}
