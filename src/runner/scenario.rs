//! Running one scenario, and watching for all that can end it early.

use std::{
    pin::Pin,
    rc::Rc,
    time::{Duration, Instant},
};

use super::{Event, Outcome, Verdict, review::review, worker::Worker};
use crate::{
    cluster::Cluster,
    record::Record,
    sys::{error::describe, unwind},
    time::duration,
    world::{StepResult, World, WorldConfig},
};

const LOG_LINES: usize = 12;
/// A program's death is reported a little after its connections break.
const DEATH_NOTICE: Duration = Duration::from_millis(250);

impl Worker<'_> {
    pub async fn run_scenario(&mut self, index: usize, cluster: Rc<Cluster>) -> Outcome {
        let (began, config, job) = (Instant::now(), self.run.config, &self.run.jobs[index]);
        let mut subject = config.subject.clone();
        subject.faults.0.extend(job.must_catch);
        let pace = config.pace(&job.scenario);
        let earlier_objects = std::mem::take(&mut self.earlier_objects);
        let emulator = match config
            .bmc
            .launch(job.scenario.needs.hosts_to_rack(), config.time_scale_for(&job.scenario.needs))
            .await
        {
            Ok(emulator) => emulator,
            Err(error) => return Outcome::new(Verdict::Error(describe(&error))),
        };
        let world = World::start(
            cluster.clone(),
            WorldConfig {
                subject: &subject,
                needs: &job.scenario.needs,
                provider: config.provider,
                pace,
                emulator,
                earlier_objects,
            },
        );

        let mut outcome = match self.guard(&cluster, Box::pin(world)).await {
            Err(verdict) => Outcome::new(verdict),
            Ok(mut world) => {
                let verdict = self
                    .guard(
                        &cluster,
                        Box::pin(
                            world.with_heartbeats(async |world| self.run_steps(index, world).await),
                        ),
                    )
                    .await
                    .err()
                    .unwrap_or(Verdict::Passed);
                let outcome = conclude(&world, verdict);
                let outcome = Outcome { scenario_time: Some((world.now(), pace)), ..outcome };
                let outcome = review(&job.scenario, &mut world, outcome);
                let record = world.record().clone();
                self.earlier_objects = world.stop().await;
                documented(outcome, &record, config.policy.keep_evidence)
            }
        };
        outcome.kubernetes = cluster.access().version;
        outcome.wall_time = began.elapsed();

        // Whatever the steps saw, it means nothing if the control plane was dying under them.
        let notice = if matches!(outcome.verdict, Verdict::Error(_)) {
            DEATH_NOTICE
        } else {
            Duration::ZERO
        };
        if let Ok(death) = tokio::time::timeout(notice, cluster.failure()).await {
            outcome.verdict = Verdict::Error(describe(&death));
        }
        outcome
    }

    async fn run_steps(&self, job: usize, world: &mut World) -> StepResult {
        let (scenario, record) = (&self.run.jobs[job].scenario, world.record().clone());
        let steps = async {
            world.prepare(&scenario.needs).await?;
            for (step, placed) in scenario.steps.iter().enumerate() {
                self.tell(Event::Step { worker: self.id, job, step });
                world.begin_step(step);
                placed.step.run(world).await?;
            }
            world.conclude().await
        };
        let result = tokio::select! {
            result = steps => result,
            () = record.troubled() => Ok(()),
        };
        record.trouble().map_or(result, |trouble| Err(trouble.into()))
    }

    /// Runs `work` unless the control plane dies, time runs out or the user interrupts.
    async fn guard<T>(
        &self,
        cluster: &Cluster,
        // The box keeps an unoptimised build from copying a large future on the worker's stack.
        work: Pin<Box<impl Future<Output = Result<T, crate::world::StepError>>>>,
    ) -> Result<T, Verdict> {
        let limit = self.run.config.timeout;
        let too_long = || {
            let limit = duration::short(limit);
            format!("it was not over after {limit} of wall time; raise --timeout if it needs more")
        };
        tokio::select! {
            result = unwind::catch(work) => match result {
                Ok(result) => result.map_err(Verdict::from),
                Err(panic) => Err(Verdict::Error(format!("the harness {panic}"))),
            },
            death = cluster.failure() => Err(Verdict::Error(describe(&death))),
            () = tokio::time::sleep(limit) => Err(Verdict::Error(too_long())),
            () = self.run.interrupted.cancelled() => {
                Err(Verdict::NotRun("the run was interrupted".to_owned()))
            }
        }
    }
}

pub(super) fn conclude(world: &World, verdict: Verdict) -> Outcome {
    let verdict = match (world.fell_behind(), verdict) {
        (Some(gap), Verdict::Passed | Verdict::Failed(_)) => Verdict::Error(format!(
            "the harness stood still for {gap:.1?} while the scaled clock ran on; lower --jobs, or free the machine"
        )),
        (_, verdict) => verdict,
    };
    let (step, log) = match &verdict {
        Verdict::Passed | Verdict::Skipped(_) => (None, Vec::new()),
        Verdict::Failed(failure) => {
            (failure.step.or(Some(world.step)), world.record().last_news(LOG_LINES))
        }
        _ => (Some(world.step), Vec::new()),
    };
    let ends = world.step_starts.iter().skip(1).map(|(_, began)| *began).chain([Instant::now()]);
    let steps =
        world.step_starts.iter().zip(ends).map(|((at, began), end)| (*at, end - *began)).collect();
    Outcome { step, steps, log, remarks: world.remarks.clone(), ..Outcome::new(verdict) }
}

fn documented(mut outcome: Outcome, record: &Record, keep_evidence: bool) -> Outcome {
    outcome.timeline = record.timeline();
    if keep_evidence
        || matches!(outcome.verdict, Verdict::Failed(_) | Verdict::Error(_) | Verdict::Invalid(_))
    {
        outcome.evidence = record.evidence();
    }
    outcome.hide(&record.secrets());
    outcome
}
