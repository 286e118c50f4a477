//! One scenario's run on a leased cluster: start it, run its steps, and finish with an outcome.
//!
//! The runner, `plimsoll up` and the public [`Session`](crate::Session) all run scenarios this way.

mod config;
mod explanation;
mod guard;
mod log;
mod outcome;
mod pool;
mod review;
mod timing;
mod trial;

use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;
use k8s_openapi::api::core::v1::Node;
use serde_json::json;

pub use self::{
    config::Config,
    outcome::{Outcome, Verdict},
    pool::{Lease, Pool, PoolEvent},
    trial::Trials,
};
use self::{guard::Guard, log::HarnessLog, pool::ClusterCondition, timing::Timing};
use crate::{
    cluster::{CONTROL_PLANE_NODE, Cluster},
    judge::{FailureKind, explanation::FILE_NAME as WHY_FILE},
    k8s::{client::Target, names::annotation::SETTINGS},
    record::Role,
    sim::Context,
    subject::Fault,
    suite::{PlacedStep, Scenario},
    time::duration,
    world::{Needs, Requirement, StepResult, Testbed, TestbedSpec, World},
};

/// How many of the subject's last log lines a failure shows.
const LOG_LINES: usize = 12;
/// How long after its connections break the exit of a control-plane program may be reported.
const EXIT_REPORT_DELAY: Duration = Duration::from_millis(250);

/// What a session is for.
#[derive(Clone, Copy)]
pub enum SessionMode {
    /// The scenario gets a verdict. `fault` is switched on in addition to the run's own faults.
    Judged { fault: Option<Fault> },
    /// A person works on the cluster, so there is no time limit, and `kubectl logs` reaches every
    /// pod. The configuration must ask for the scaled clock.
    Interactive,
}

/// One scenario in progress.
pub struct Session {
    pub world: World,
    guard: Guard,
    began: Instant,
    timing: Timing,
    /// The verdict, once something has gone wrong. No step runs after that.
    ending: Option<Verdict>,
}

impl Session {
    /// Starts the world, and whatever must run before the first step. If the world cannot start,
    /// the error is the scenario's outcome. Do not cancel this, or an emulator's container may be
    /// left.
    pub async fn start(
        pool: &Pool,
        lease: &mut Lease,
        needs: &Needs,
        mode: SessionMode,
    ) -> Result<Self, Box<Outcome>> {
        let (config, began) = (&pool.config, Instant::now());
        pool.try_programs(lease, needs).await.map_err(Outcome::new)?;
        let (timing, time_scale) =
            (config.timing(needs, Some(lease.access())), config.time_scale_for(needs));
        let (pace, mut subject) = (timing.pace(), config.subject.clone());
        let (refusal, limit) = match mode {
            SessionMode::Judged { fault } => {
                subject.faults.0.extend(fault);
                (config.verdict_on(needs, pace, lease.access()), Some(config.timeout))
            }
            SessionMode::Interactive => {
                let unmet = config.unmet_by_cluster(needs, lease.access());
                (unmet.map(|unmet| Verdict::Skipped(unmet.to_string())), None)
            }
        };
        if let Some(verdict) = refusal {
            return Err(Box::new(Outcome::new(verdict)));
        }
        Box::pin(pool.renew_for(lease, pace)).await.map_err(Outcome::new)?;
        let emulator = config.bmc.launch(needs.hosts_to_rack(), time_scale).await;
        let emulator = emulator.map_err(|error| Outcome::new(Verdict::error(error)))?;

        // If the session is dropped half-way, this mark stays and the cluster is not reused.
        lease.pooled.condition = ClusterCondition::NeedsReplacement;
        let from_now = || limit.map(|limit| (limit, Instant::now()));
        let (cluster, interrupted) = (lease.pooled.cluster.clone(), pool.interrupted.clone());
        let mut guard = Guard {
            cluster: cluster.clone(),
            interrupted,
            log: HarnessLog::new(),
            timeout: from_now(),
        };
        let spec = TestbedSpec {
            subject,
            providers: needs.providers_in_use(config.provider),
            pace,
            stake: timing.stake(),
            has_hpa_controller: needs.has(&Requirement::HpaController),
            serves_logs: config.is_interactive || needs.has(&Requirement::OwnCode),
            emulator,
            earlier_objects: std::mem::take(&mut lease.pooled.earlier_objects),
        };
        let world = guard.run(Box::pin(async {
            tracing::info!("starting the world on the clock {pace:?}");
            Ok(World::new(Testbed::start(cluster, spec).await?, needs, config.provider))
        }));
        let world = match world.await {
            Ok(world) => world,
            Err(verdict) => {
                return Err(Box::new(release(lease, &guard, began, Outcome::new(verdict)).await));
            }
        };
        guard.timeout = from_now();
        let mut session = Self { world, guard, began, timing, ending: None };
        session.run(async |world| prepare(world, needs, mode).await).await;
        Ok(session)
    }

    /// Whether something has gone wrong, so that no more steps will run.
    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Runs the step that has this index in its scenario.
    pub async fn step(&mut self, index: usize, placed: &PlacedStep) {
        self.run(async |world| {
            world.driver.begin_step(index);
            tracing::info!(
                "at {}, line {}: {}",
                duration::go(world.driver.now()),
                placed.line,
                placed.text
            );
            placed.step.run(world).await
        })
        .await;
    }

    /// Writes the scenario's settings on the harness's node. An autoscaler that a step starts has no
    /// Deployment, so a dump of the cluster would otherwise lack them.
    pub async fn publish_settings(&mut self, needs: &Needs) {
        let flags = Vec::from_iter(needs.settings().map(|(_, setting)| setting.to_arg()));
        let patch = json!({"metadata": {"annotations": {SETTINGS: json!(flags).to_string()}}});
        let node = Target::new::<Node>("", CONTROL_PLANE_NODE);
        self.run(async |world| Ok(world.testbed.kube().merge(&node, patch).await.map(drop)?)).await;
    }

    /// Lets the world run until something goes wrong or the user interrupts.
    pub async fn idle(&mut self) {
        self.run(async |_| std::future::pending().await).await;
    }

    /// Ends the scenario, and gives its verdict. The outcome of a pass or a skip has the evidence
    /// only if `keeps_evidence`.
    pub async fn finish(
        mut self,
        lease: &mut Lease,
        scenario: Option<&Scenario>,
        keeps_evidence: bool,
    ) -> Outcome {
        self.run(async |world| world.driver.conclude().await).await;
        let Self { mut world, guard, began, timing, ending } = self;
        let verdict = confirm(ending.unwrap_or(Verdict::Passed), &mut world, &guard).await;
        world.api_server().remark_on_idle_rules();
        let mut outcome = describe_ending(&world, verdict);
        outcome.scaled_because = timing.scaled_because().map(str::to_owned);
        if let Some(scenario) = scenario {
            outcome = review::review(scenario, &mut world, outcome);
        }
        if matches!(outcome.verdict, Verdict::Passed | Verdict::Failed(_)) {
            outcome.why = explanation::of(&mut world);
        }
        world.testbed.stop().await;
        let Context { record, reflectors, .. } = world.testbed.context.clone();
        drop(world);
        lease.pooled.earlier_objects = reflectors.uids();
        let mut outcome = release(lease, &guard, began, outcome).await;
        outcome.timeline = record.timeline();
        if keeps_evidence || !outcome.evidence.is_empty() {
            outcome.evidence = record.evidence();
            outcome.evidence.insert(log::FILE_NAME.to_owned(), guard.log.text());
            let why = Some(outcome.why.text(usize::MAX)).filter(|text| !text.is_empty());
            outcome.evidence.extend(why.map(|text| (WHY_FILE.to_owned(), text)));
        }
        outcome.hide(&record.secrets());
        outcome
    }

    /// Runs `work` unless the scenario has ended. Whatever aborts the scenario meanwhile overrules
    /// the work's own result.
    async fn run(&mut self, work: impl AsyncFnOnce(&mut World) -> StepResult) {
        if self.has_ended() {
            return;
        }
        self.ending = self.guard.run(unless_aborted(&mut self.world, work)).await.err();
    }
}

/// Runs `work` until it ends or the scenario is aborted. An abort overrules its result.
fn unless_aborted<'a>(
    world: &'a mut World,
    work: impl AsyncFnOnce(&mut World) -> StepResult + 'a,
) -> LocalBoxFuture<'a, StepResult> {
    let (record, deadlocks) =
        (world.testbed.context.record.clone(), world.driver.break_deadlocks());
    Box::pin(async move {
        let result = tokio::select! {
            result = work(world) => result,
            () = record.aborted() => Ok(()),
            never = deadlocks => match never {},
        };
        record.abort_reason().map_or(result, |reason| Err(reason.into()))
    })
}

/// Starts what must run before the first step, and waits until the world is quiet.
async fn prepare(world: &mut World, needs: &Needs, mode: SessionMode) -> StepResult {
    world.groups().announce(&needs.groups);
    let World { testbed, driver, .. } = world;
    for kind in testbed.providers.own_kinds() {
        driver.follow_kind(&kind).await?;
    }
    match mode {
        SessionMode::Judged { .. } => driver.start_heartbeats(&testbed.cluster),
        SessionMode::Interactive => testbed.simulators.kubelets.adopt(CONTROL_PLANE_NODE).await?,
    }
    driver.await_controllers(testbed).await?;
    if needs.starts(Role::Metrics) {
        driver.start_metrics(needs.metrics_apis()).await?;
    }
    driver.settle().await
}

/// Replaces a pass or a failure with an error, unless the control plane and the harness kept up
/// with the clock.
async fn confirm(verdict: Verdict, world: &mut World, guard: &Guard) -> Verdict {
    let has_failed = match &verdict {
        Verdict::Passed => false,
        Verdict::Failed(failure) => failure.kind() != FailureKind::Crash,
        _ => return verdict,
    };
    let confirmed = async |world: &mut World| {
        world.driver.confirm_verdict(has_failed).await?;
        let Verdict::Failed(failure) = &verdict else { return Ok(()) };
        world.driver.rule_out_starvation(failure)
    };
    let is_stepped = world.testbed.context.clock.watches_threads();
    let confirming =
        if is_stepped { unless_aborted(world, confirmed) } else { Box::pin(confirmed(world)) };
    if let Err(overruling) = guard.run(confirming).await {
        return overruling;
    }
    world.driver.stall_detector.longest_stall().map_or(verdict, |gap| {
        Verdict::error(format!(
            "the harness stood still for {gap:.1?} while the scaled clock ran on; lower --jobs, or free the machine"
        ))
    })
}

/// Builds the outcome from the steps' progress: the step to blame, the times, and the subject's
/// last log lines.
fn describe_ending(World { testbed, driver, .. }: &World, verdict: Verdict) -> Outcome {
    let progress = &driver.progress;
    let (step, log) = match &verdict {
        Verdict::Passed | Verdict::Skipped(_) => (None, Vec::new()),
        Verdict::Failed(failure) => (
            failure.step.or(Some(progress.step)),
            testbed.context.record.last_distinct_log_lines(LOG_LINES),
        ),
        _ => (Some(progress.step), Vec::new()),
    };
    let ends = progress.starts.iter().skip(1).map(|(_, began)| *began).chain([Instant::now()]);
    Outcome {
        step,
        steps: progress
            .starts
            .iter()
            .zip(ends)
            .map(|((at, began), end)| (*at, end - *began))
            .collect(),
        log,
        remarks: progress.remarks.clone(),
        scenario_time: Some((driver.now(), testbed.context.clock.pace())),
        ..Outcome::new(verdict)
    }
}

/// Completes an outcome with what only the cluster knows, and marks the cluster for a reset or for
/// replacement. If the verdict needs explaining, the harness's log is added as evidence.
async fn release(
    lease: &mut Lease,
    guard: &Guard,
    began: Instant,
    mut outcome: Outcome,
) -> Outcome {
    outcome.kubernetes = lease.access().version;
    outcome.wall_time = began.elapsed();
    // The steps' verdict means nothing if the control plane died while they ran.
    let notice = if matches!(outcome.verdict, Verdict::Error(_)) {
        EXIT_REPORT_DELAY
    } else {
        Duration::ZERO
    };
    if let Ok(death) = tokio::time::timeout(notice, guard.cluster.failure()).await {
        outcome.verdict = Verdict::error(death);
    }
    if matches!(outcome.verdict, Verdict::Failed(_) | Verdict::Error(_) | Verdict::Invalid(_)) {
        outcome.evidence.insert(log::FILE_NAME.to_owned(), guard.log.text());
    }
    // Only a local cluster is cheap enough to replace after every error.
    let is_replaced =
        matches!((&outcome.verdict, &*guard.cluster), (Verdict::Error(_), Cluster::Local(_)));
    lease.pooled.condition =
        if is_replaced { ClusterCondition::NeedsReplacement } else { ClusterCondition::NeedsReset };
    outcome
}
