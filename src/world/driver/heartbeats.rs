//! Showing that the control plane was at work while a scaled clock ran on.
//!
//! A hung control plane changes nothing. That could pass a step that expects no change, or make the
//! subject look too slow. A stepped clock needs no heartbeats, since it waits for all work.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    cluster,
    cluster::Access,
    k8s::{client::Target, hpa, names::WORKLOAD_NAMESPACE, object::Object},
    record::Abort,
    sim::Context,
    sys::error::HarnessError,
    time::timeouts::DEADLINE_ALLOWANCE,
    world::{StepError, StepResult},
};

const PAUSE: Duration = Duration::from_secs(1);

/// Probes of the control plane that repeat from a scenario's start to its end.
pub struct Heartbeats {
    is_over: CancellationToken,
    /// The probes have a task of their own, so that judging a long record does not delay them.
    _task: AbortOnDropHandle<()>,
    outcome: oneshot::Receiver<Result<(), HarnessError>>,
}

impl Heartbeats {
    /// Starts the probes. One that gets no answer aborts the scenario.
    pub fn start(context: &Context, cluster: &Access) -> Self {
        let is_over = CancellationToken::new();
        let probes =
            Probes { context: context.clone(), cluster: cluster.clone(), is_over: is_over.clone() };
        let (report, outcome) = oneshot::channel();
        let task = crate::sys::task::spawn(async move { _ = report.send(probes.run().await) });
        Self { is_over, _task: AbortOnDropHandle::new(task), outcome }
    }

    /// Returns when each probe has had one more answer, or one has aborted the scenario.
    pub async fn finish(self) -> StepResult {
        self.is_over.cancel();
        self.outcome.await.map_err(StepError::harness)?.map_err(StepError::Harness)
    }
}

struct Probes {
    context: Context,
    cluster: Access,
    is_over: CancellationToken,
}

impl Probes {
    /// Ends when each probe has had an answer after the steps were over, or one has had none.
    async fn run(self) -> Result<(), HarnessError> {
        let tracker = &self.cluster.scheduler;
        let result = tokio::try_join!(
            self.repeat(|| self.ask_api_server()),
            self.repeat(|| answered("the scheduler", DEADLINE_ALLOWANCE, tracker.ping())),
            self.repeat(|| self.ask_hpa_controller())
        );
        result
            .map(drop)
            .inspect_err(|error| self.context.record.abort(Abort::Harness(error.clone())))
    }

    async fn repeat<F>(&self, ask: impl Fn() -> F) -> Result<(), HarnessError>
    where
        F: Future<Output = Result<(), HarnessError>>,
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
    async fn ask_api_server(&self) -> Result<(), HarnessError> {
        let namespace = Target::new::<Namespace>("", WORKLOAD_NAMESPACE);
        let read = self.context.kube.get::<Value>(&namespace);
        answered("the API server or etcd", DEADLINE_ALLOWANCE, read).await
    }

    /// Probes the HPA controller with a new HPA, since a steady HPA shows no activity.
    async fn ask_hpa_controller(&self) -> Result<(), HarnessError> {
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
        let limit = DEADLINE_ALLOWANCE + hpa::SYNC_PERIOD / clock.pace().scale();
        answered("the HPA controller", limit, cluster::await_hpa_controller(kube)).await
    }
}

/// Fails unless `request` to the control plane's `program` succeeds within `limit`.
async fn answered<T, E: std::error::Error + Send + Sync + 'static>(
    program: &str,
    limit: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<(), HarnessError> {
    match tokio::time::timeout(limit, request).await {
        Ok(answer) => answer.map(drop).map_err(HarnessError::new),
        Err(_) => Err(HarnessError::new(format!(
            "{program} gave no answer for {limit:.1?} while the scaled clock ran on; \
             lower --jobs, or free the machine"
        ))),
    }
}
