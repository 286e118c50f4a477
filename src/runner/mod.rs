//! Running scenarios on workers, each of which leases a cluster from a pool.
//!
//! cucumber's runner has no time limit, no signal handling and no skipping at run time, and it
//! cannot tell a failure from an error. So we take its parser and run the scenarios ourselves.

mod lab;
mod policy;
mod proof;
#[cfg(test)]
mod tests;
mod up;
mod worker;

use std::{
    cmp::Reverse,
    collections::{HashSet, VecDeque},
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool, mpsc},
};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use self::{
    lab::{Lab, LabError},
    policy::Policy,
    up::{UpEvent, up},
};
use crate::{
    record::Role,
    session::{Config, Outcome, Pool, Verdict},
    subject::Fault,
    suite::Scenario,
    time::{Pace, duration, timeouts::LARGEST_ALLOWANCE},
    world::{Needs, Requirement, StepError},
};

/// How many HPA scenarios on the scaled clock justify one worker, when spare workers are added. Starting a control
/// plane takes CPU from the other workers.
const JOBS_WORTH_A_WORKER: usize = 5;
/// How many scenarios on the stepped clock take as much CPU as starting a control plane does.
const STEPPED_JOBS_WORTH_A_WORKER: usize = 12;

/// How a run's scenarios are spread over clusters, and what it makes of their verdicts.
#[derive(Clone, Copy, Default)]
pub struct Schedule {
    pub workers: usize,
    /// The most extra workers that may join for scenarios with an HPA on the scaled clock, which
    /// mostly wait. It is 0
    /// if the user has chosen the number of workers.
    pub spare_workers: usize,
    /// Whether to start the jobs in the order given, and not the slow ones first.
    pub keep_order: bool,
    pub policy: Policy,
}

/// One run of one scenario.
#[derive(Clone)]
pub struct Job {
    pub scenario: Arc<Scenario>,
    pub name: String,
    /// A fault to switch on. The job then passes only if the scenario catches it.
    pub must_catch: Option<Fault>,
    /// The file and line that list the scenario as an expected failure, if any do.
    pub listed_at: Option<String>,
}

impl From<Scenario> for Job {
    fn from(scenario: Scenario) -> Self {
        Self {
            name: scenario.name.clone(),
            scenario: Arc::new(scenario),
            must_catch: None,
            listed_at: None,
        }
    }
}

/// The progress of a run, from which the reports are made. `job` is an index into the run's jobs.
pub enum Event {
    StartingCluster {
        worker: usize,
    },
    Step {
        worker: usize,
        job: usize,
        step: usize,
    },
    Idle {
        worker: usize,
    },
    Finished {
        job: usize,
        outcome: Box<Outcome>,
    },
    /// A failed job's cluster stays up until the user interrupts.
    Kept {
        kubeconfig: PathBuf,
    },
    /// No more jobs can be run, for this reason.
    Aborted(StepError),
    /// Something that the user should know of a cluster.
    Notice(String),
    /// A cluster, or something in it, could not be removed.
    CleanupFailed(String),
}

impl Event {
    fn left_out(job: usize) -> Self {
        Self::Finished { job, outcome: Box::new(Outcome::new(Verdict::LeftOut)) }
    }
}

/// What the workers share.
struct Run<'a> {
    pool: Pool,
    schedule: Schedule,
    jobs: &'a [Job],
    /// How many workers have been started, spare ones too.
    workers: usize,
    /// The indices of the jobs that no worker has taken yet.
    queue: Mutex<VecDeque<usize>>,
    /// Whether a failure's cluster is being kept for the user.
    has_kept: AtomicBool,
    /// The notices that the user has had.
    notices: Mutex<HashSet<String>>,
}

impl Schedule {
    /// How many clusters are worth starting for these scenarios.
    fn worker_count(&self, config: &Config, scenarios: &[&Scenario]) -> usize {
        let count =
            |is: &dyn Fn(&Needs) -> bool| scenarios.iter().filter(|it| is(&it.needs)).count();
        let is_stepped = |needs: &Needs| config.pace(needs) == Pace::Stepped;
        // A scenario with a subject's programs takes longer than a control plane's start on any clock.
        let quick = if config.subject.has_programs() { 0 } else { count(&is_stepped) };
        let worthwhile = match self.spare_workers {
            0 => scenarios.len(),
            _ => scenarios.len() - quick + quick.div_ceil(STEPPED_JOBS_WORTH_A_WORKER),
        };
        // A subject's own programs need CPU too, which leaves none for spare workers.
        let spare = if config.subject.has_programs() { 0 } else { self.spare_workers };
        let waits = |needs: &Needs| needs.has(&Requirement::HpaController) && !is_stepped(needs);
        let wanted = count(&waits) / JOBS_WORTH_A_WORKER;
        wanted.clamp(self.workers, self.workers + spare).min(worthwhile)
    }
}

/// What to tell the user if the cap on allowances slows the clock of a scenario with these needs.
fn slowdown_notice(config: &Config, needs: &Needs) -> Option<String> {
    let greatest = config.greatest_time_scale(needs);
    (greatest < config.time_scale && config.pace(needs) == Pace::Scaled(greatest)).then(|| format!(
        "The time scale is lowered from {} to {greatest}, so that no deadline gets an allowance of more than {}",
        config.time_scale,
        duration::short(LARGEST_ALLOWANCE)
    ))
}

/// Runs the jobs, and passes each event to `listen`. Returns when all have finished, or the run was
/// interrupted or aborted, and no child process is left.
pub fn run(
    jobs: &[Job],
    config: &Config,
    schedule: Schedule,
    runtime: &Handle,
    interrupted: &CancellationToken,
    mut listen: impl FnMut(Event),
) {
    let (mut queue, mut stops) = (Vec::new(), false);
    for (index, job) in jobs.iter().enumerate() {
        match config.verdict_without_running(&job.scenario.needs) {
            Some(verdict) => {
                // Nothing is lost by skipping what says nothing of the subject.
                let fail_on_skip = schedule.policy.fail_on_skip
                    && config.irrelevance(&job.scenario.needs).is_none();
                let outcome =
                    Policy { fail_on_skip, ..schedule.policy }.apply(job, Outcome::new(verdict));
                stops |= schedule.policy.stops_at(&outcome.verdict);
                listen(Event::Finished { job: index, outcome: Box::new(outcome) })
            }
            None => queue.push(index),
        }
    }
    if stops {
        queue.drain(..).map(Event::left_out).for_each(&mut listen);
    }
    if queue.is_empty() {
        return;
    }
    if !schedule.keep_order {
        queue.sort_by_key(|index| {
            let Scenario { needs, steps, .. } = &*jobs[*index].scenario;
            match config.pace(needs) {
                Pace::Stepped => (Reverse(None), Reverse(needs.stake())),
                Pace::Scaled(scale) => {
                    (Reverse(Some((Reverse(scale), steps.len()))), Reverse(needs.stake()))
                }
            }
        });
    }
    let scenarios: Vec<_> = queue.iter().map(|job| &*jobs[*job].scenario).collect();
    let needs_metrics = scenarios.iter().any(|scenario| scenario.needs.starts(Role::Metrics));
    let workers = schedule.worker_count(config, &scenarios);
    let opening = Pool::open(config.clone(), workers, needs_metrics, interrupted.clone());
    let pool = match runtime.block_on(interrupted.run_until_cancelled(opening)) {
        Some(Ok(pool)) => pool,
        Some(Err(error)) => return listen(Event::Aborted(error)),
        None => return,
    };
    let run = Run {
        pool,
        schedule,
        jobs,
        workers,
        queue: Mutex::new(queue.into()),
        has_kept: AtomicBool::new(false),
        notices: Mutex::default(),
    };

    let (sender, events) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // Steps are not `Send`, so each worker has a thread of its own.
            let workers = Vec::from_iter((0..workers).map(|id| worker::Worker {
                id,
                run: &run,
                events: sender.clone(),
            }));
            std::thread::scope(|scope| {
                for worker in &workers {
                    scope.spawn(|| runtime.block_on(worker.work()));
                }
            });
            runtime.block_on(run.pool.close(&|event| workers[0].relay(event)));
            drop(sender);
        });
        events.into_iter().for_each(&mut listen);
    });
}
