//! Showing that the control plane was at work while a scaled clock ran on.
//!
//! A program that hangs does nothing, and that can pass for the calm that a hold asks for, or for
//! a subject that is too slow. A stepped clock needs none of this, since it waits for all work.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::Allowance;
use crate::{
    cluster,
    cluster::Access,
    k8s::{client::Target, hpa, names::WORKLOAD_NAMESPACE, object::Object},
    record::Trouble,
    sim::Context,
    sys::error::describe,
    time::{Pace, duration::short},
    world::{FailureKind, StepError, StepResult, World},
};

const PAUSE: Duration = Duration::from_secs(1);
/// How long one piece of work may stay undone after a failure. The scheduler backs off for up to 10 s.
const BACKLOG_LIMIT: Duration = Duration::from_secs(12);
const BACKLOG_POLL: Duration = Duration::from_millis(20);

impl World {
    /// Runs a scenario's steps. Their verdict stands only if the control plane answered throughout.
    pub async fn with_heartbeats(
        &mut self,
        steps: impl AsyncFnOnce(&mut Self) -> StepResult,
    ) -> StepResult {
        if self.context.clock.pace() == Pace::Stepped {
            return steps(self).await;
        }
        let (context, is_over) = (self.context.clone(), CancellationToken::new());
        let probes =
            Probes { context, cluster: self.cluster.access().clone(), is_over: is_over.clone() };
        // The probes get a task of their own, so that judging a long record does not delay them.
        let probing = AbortOnDropHandle::new(tokio::spawn(probes.run()));
        let result = steps(self).await;
        let is_missed = match &result {
            Ok(()) => false,
            Err(StepError::Failed(failure)) => failure.kind != FailureKind::Crash,
            Err(_) => return result,
        };
        is_over.cancel();
        probing.await.unwrap_or_else(|panic| Err(describe(&panic))).map_err(StepError::Harness)?;
        if is_missed {
            self.await_backlog().await?;
        }
        match self.context.record.trouble() {
            Some(trouble @ Trouble::Harness(_)) => Err(trouble.into()),
            _ => result,
        }
    }

    /// Waits for the work that is undone now. If it stays so, the subject was not the one to miss
    /// a deadline. Later work does not count, since a subject may cause no end of it.
    async fn await_backlog(&self) -> StepResult {
        let (began, mut undone) = (Instant::now(), self.backlog().await?);
        while let Some(what) = undone.first() {
            if began.elapsed() > BACKLOG_LIMIT {
                let limit = short(BACKLOG_LIMIT);
                return Err(StepError::Harness(format!("{limit} after a step failed, {what}")));
            }
            tokio::time::sleep(BACKLOG_POLL).await;
            let now = self.backlog().await?;
            undone.retain(|what| now.contains(what));
        }
        Ok(())
    }

    async fn backlog(&self) -> Result<Vec<String>, StepError> {
        let scheduling = self.cluster.access().ledger.outstanding(false).await?;
        let all = [self.own_work(), self.controllers_outstanding(), scheduling];
        Ok(all.into_iter().flatten().collect())
    }
}

struct Probes {
    context: Context,
    cluster: Access,
    is_over: CancellationToken,
}

impl Probes {
    /// Ends when each probe has had an answer after the steps were over, or one has had none.
    async fn run(self) -> Result<(), String> {
        let ledger = &self.cluster.ledger;
        let result = tokio::try_join!(
            self.repeat(|| self.ask_api_server()),
            self.repeat(|| answered("the scheduler", Allowance::OF_DEADLINE, ledger.ping())),
            self.repeat(|| self.ask_hpa_controller())
        );
        result
            .map(drop)
            .inspect_err(|why| self.context.record.report(Trouble::Harness(why.clone())))
    }

    async fn repeat<F>(&self, ask: impl Fn() -> F) -> Result<(), String>
    where
        F: Future<Output = Result<(), String>>,
    {
        loop {
            ask().await?;
            if self.is_over.is_cancelled() {
                return Ok(());
            }
            _ = tokio::time::timeout(PAUSE, self.is_over.cancelled()).await;
        }
    }

    /// The API server answers a plain read from etcd, so this probes both.
    async fn ask_api_server(&self) -> Result<(), String> {
        let namespace = Target::new::<Namespace>("", WORKLOAD_NAMESPACE);
        let read = self.context.kube.get::<Value>(&namespace);
        answered("the API server or etcd", Allowance::OF_DEADLINE, read).await
    }

    /// An HPA at rest shows nothing of its controller, so the controller is given a new one.
    async fn ask_hpa_controller(&self) -> Result<(), String> {
        let Context { kube, clock, reflectors, .. } = &self.context;
        // Until a scenario has an HPA the controller may be restarted, and no verdict rests on it.
        if !reflectors
            .hpas
            .all()
            .iter()
            .any(|own| own.name() != hpa::PROBE && hpa::is_answered(own))
        {
            return Ok(());
        }
        let limit = Allowance::OF_DEADLINE + hpa::SYNC_PERIOD / clock.pace().scale();
        answered("the HPA controller", limit, cluster::await_hpa_controller(kube)).await
    }
}

async fn answered<T, E: std::error::Error>(
    program: &str,
    limit: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<(), String> {
    match tokio::time::timeout(limit, request).await {
        Ok(answer) => answer.map(drop).map_err(|error| describe(&error)),
        Err(_) => Err(format!(
            "{program} gave no answer for {limit:.1?} while the scaled clock ran on; \
             lower --jobs, or free the machine"
        )),
    }
}
