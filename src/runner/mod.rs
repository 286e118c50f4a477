//! Running scenarios on workers, each with a control plane of its own.
//!
//! cucumber's runner has no time limit, no signal handling and no skipping at run time, and it
//! cannot tell a failure from an error. So we take its parser and run the scenarios ourselves.

mod cluster;
mod outcome;
mod policy;
mod proof;
mod review;
mod scenario;
mod screen;
#[cfg(test)]
mod tests;
mod up;
mod worker;

use std::{
    cmp::Reverse,
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use self::{
    outcome::{Outcome, Verdict},
    policy::Policy,
    up::{News, up},
};
use crate::{
    cluster::{Choice, ProgramSource},
    record::Role,
    sim::bmc::BmcConfig,
    subject::{Fault, Provider, Subject},
    suite::Scenario,
    sys::error::describe,
    time::{Pace, duration},
    world::{Allowance, Needs, StepError},
};

/// Starting a control plane takes CPU from the others.
const JOBS_WORTH_A_WORKER: usize = 5;
/// As much CPU as this many scenarios on the stepped clock do.
const STEPPED_JOBS_WORTH_A_WORKER: usize = 12;

#[derive(Clone, Default)]
pub struct Config {
    pub subject: Subject,
    pub programs: ProgramSource,
    pub cluster: Choice,
    pub provider: Provider,
    pub bmc: BmcConfig,
    pub time_scale: u32,
    pub always_scaled: bool,
    pub workers: usize,
    /// At most so many more join in for scenarios with an HPA, which mostly wait.
    pub spare_workers: usize,
    /// For each scenario, in wall time.
    pub timeout: Duration,
    /// Whether to start the jobs in the order given, and not the slow ones first.
    pub keep_order: bool,
    pub policy: Policy,
}

/// One run of one scenario.
#[derive(Clone)]
pub struct Job {
    pub scenario: Arc<Scenario>,
    pub name: String,
    /// Run with this fault, and pass only if the scenario catches it.
    pub must_catch: Option<Fault>,
    /// The file and line that say that it is expected to fail.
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

/// What the reports are made from. Jobs go by their index.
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
    Untidy(String),
}

impl Event {
    fn left_out(job: usize) -> Self {
        Self::Finished { job, outcome: Box::new(Outcome::new(Verdict::LeftOut)) }
    }
}

/// What the workers share.
struct Run<'a> {
    config: &'a Config,
    jobs: &'a [Job],
    /// How many have been started, spare ones too.
    workers: usize,
    queue: Mutex<VecDeque<usize>>,
    has_kept: AtomicBool,
    interrupted: &'a CancellationToken,
}

impl Config {
    /// The run's, unless a program, the cap on allowances or an HPA's `behavior` calls for a lower one.
    fn time_scale_for(&self, needs: &Needs) -> u32 {
        let limits = needs.roles.iter().filter_map(|role| self.subject.max_time_scale(*role));
        let greatest = self.time_scale.min(self.greatest_time_scale(needs));
        needs.hpa_time_unit.scale_up_to(limits.fold(greatest, u32::min))
    }

    fn greatest_time_scale(&self, needs: &Needs) -> u32 {
        Allowance::greatest_time_scale(self.subject.latency(&needs.roles))
    }

    /// What to tell the user if the cap on allowances slows the clock of any of these scenarios.
    fn slowdown_notice(&self, scenarios: &[&Scenario]) -> Option<String> {
        let capped = scenarios.iter().filter_map(|scenario| {
            let greatest = self.greatest_time_scale(&scenario.needs);
            (greatest < self.time_scale && self.pace(scenario) == Pace::Scaled(greatest))
                .then_some(greatest)
        });
        Some(format!(
            "The time scale is lowered from {} to {}, so that no deadline gets an allowance of more than {}",
            self.time_scale,
            capped.min()?,
            duration::short(Allowance::LARGEST)
        ))
    }

    /// `spare_workers` is 0 if the user has chosen the number.
    fn worker_count(&self, scenarios: &[&Scenario]) -> usize {
        let count = |is: &dyn Fn(&Scenario) -> bool| scenarios.iter().filter(|it| is(it)).count();
        let stepped = count(&|scenario| self.pace(scenario) == Pace::Stepped);
        let worthwhile = match self.spare_workers {
            0 => scenarios.len(),
            _ => scenarios.len() - stepped + stepped.div_ceil(STEPPED_JOBS_WORTH_A_WORKER),
        };
        // A program of the subject needs CPU of its own.
        let is_built_in = self.subject.external_roles().next().is_none();
        let spare = if is_built_in { self.spare_workers } else { 0 };
        let wanted = count(&|scenario| scenario.needs.hpa) / JOBS_WORTH_A_WORKER;
        wanted.clamp(self.workers, self.workers + spare).min(worthwhile)
    }

    fn pace(&self, scenario: &Scenario) -> Pace {
        let has_program = self.subject.external_roles().next().is_some();
        // There is no telling when its scheduler is done.
        let is_existing = matches!(self.cluster, Choice::Existing { .. });
        if self.always_scaled || has_program || is_existing || scenario.needs.wall_clock {
            Pace::Scaled(self.time_scale_for(&scenario.needs))
        } else {
            Pace::Stepped
        }
    }
}

/// Returns when every job has finished, or the run was interrupted or aborted, and no child is left.
pub fn run(
    jobs: &[Job],
    config: &Config,
    runtime: &Handle,
    interrupted: &CancellationToken,
    mut listen: impl FnMut(Event),
) {
    let (mut queue, mut stops) = (Vec::new(), false);
    for (index, job) in jobs.iter().enumerate() {
        match config.screen(&job.scenario) {
            Some(verdict) => {
                // Nothing is lost by skipping what says nothing of the subject.
                let fail_on_skip =
                    config.policy.fail_on_skip && config.irrelevance(&job.scenario).is_none();
                let outcome =
                    Policy { fail_on_skip, ..config.policy }.apply(job, Outcome::new(verdict));
                stops |= config.policy.stops_at(&outcome.verdict);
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
    if !config.keep_order {
        queue.sort_by_key(|index| {
            Reverse(match (&jobs[*index].scenario, config.pace(&jobs[*index].scenario)) {
                (_, Pace::Stepped) => None,
                (scenario, Pace::Scaled(scale)) => Some((Reverse(scale), scenario.steps.len())),
            })
        });
    }
    let needs_metrics =
        queue.iter().any(|index| jobs[*index].scenario.needs.roles.contains(&Role::Metrics));
    let programs =
        match runtime.block_on(interrupted.run_until_cancelled(config.provide(needs_metrics))) {
            Some(Ok(programs)) => programs,
            Some(Err(error)) => return listen(Event::Aborted(error)),
            None => return,
        };

    let scenarios: Vec<_> = queue.iter().map(|job| &*jobs[*job].scenario).collect();
    config.slowdown_notice(&scenarios).map(Event::Notice).into_iter().for_each(&mut listen);
    let workers = config.worker_count(&scenarios);
    let run = Run {
        config,
        jobs,
        workers,
        queue: Mutex::new(queue.into()),
        has_kept: AtomicBool::new(false),
        interrupted,
    };
    let (sender, events) = mpsc::channel();
    std::thread::scope(|scope| {
        // A thread each, because a child process lives only as long as the thread that started it.
        for id in 0..workers {
            let (run, programs, sender) = (&run, &programs, sender.clone());
            scope.spawn(move || {
                runtime.block_on(worker::Worker::new(id, run, programs, sender).work())
            });
        }
        drop(sender);
        events.into_iter().for_each(&mut listen);
    });
    if let Err(error) = runtime.block_on(config.subject.remove_containers()) {
        listen(Event::Untidy(format!(
            "could not remove the subject's containers: {}; run `plimsoll clean`",
            describe(&error)
        )));
    }
}
