//! The search for bugs that nobody has reported.
//!
//! ```text
//! traits ─> Generator ─> Sketch ─> Gherkin ─> Lab ─> Symptom ─> shrink, confirm ─> Finding
//!               ^───────── new behaviour ──────┘
//! ```
//!
//! A generated scenario is ordinary Gherkin, and its oracles are ordinary steps. So a finding needs
//! nothing of this module to fail again.

mod finding;
mod generate;
mod gherkin;
mod lab;
mod novelty;
mod oracle;
mod shrink;
mod sketch;
#[cfg(test)]
mod tests;
mod traits;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use self::{
    finding::Finding,
    lab::read,
    oracle::{GROWTH, Oracle, Terms},
};
use self::{
    finding::{Labs, Symptom, titled},
    generate::Generator,
    lab::{Lab, Trial},
    novelty::Corpus,
    sketch::{Group, Pick, Sketch, Workload},
    traits::{Trait, mark},
};
use crate::{
    input::text::FileError,
    judge::FailureKind,
    runner::{self, LabError},
    session::{Config, Outcome, PoolEvent, Verdict},
    steps::Vocabulary,
    suite::{Scenario, Shard},
};

/// How many scenarios run before the search learns from them. It does not depend on the number of
/// workers, so that a seed gives the same search on any machine.
const BATCH: usize = 24;
/// Every so many scenarios, one is a variation of an earlier one.
const VARIATION_PERIOD: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum ExploreError {
    /// The subject cannot run even the plainest scenario, for this reason.
    #[error("no scenario can be generated: {0}")]
    Unfit(String),
    #[error("a generated scenario cannot be read: {0}")]
    Unreadable(FileError),
    #[error(transparent)]
    Lab(#[from] LabError),
}

/// What to search, and for how long.
pub struct Search {
    pub subject: Config,
    /// The build to compare the subject with.
    pub baseline: Option<Config>,
    pub workers: usize,
    pub seed: u64,
    pub shard: Shard,
    /// How many scenarios all shards run together, at most.
    pub scenarios: Option<usize>,
    /// The wall time after which no further scenario is generated.
    pub duration: Option<Duration>,
    pub stops_at_first: bool,
    /// The folder that the features of generated scenarios are said to be in.
    pub folder: PathBuf,
}

/// The progress of a search.
pub enum Event<'a> {
    /// A scenario has shown something new, which is now being shrunk.
    Shrinking(&'a Scenario),
    Found(&'a Finding),
    /// A scenario has failed, and does not do so every time.
    Unconfirmed(&'a Scenario, &'a Outcome),
    /// The scenarios of this feature file have their verdicts.
    Explored {
        path: PathBuf,
        text: String,
        runs: Vec<(Arc<Scenario>, Outcome)>,
    },
    Pool(PoolEvent),
}

/// A search under way.
struct Explorer<'a> {
    search: &'a Search,
    labs: &'a Labs<'a>,
    generator: Generator,
    corpus: Corpus,
    findings: Vec<Finding>,
}

impl Search {
    /// Searches, and passes each event to `listen`. No child process is left when it returns.
    pub fn run(
        &self,
        vocabulary: &Vocabulary,
        runtime: &Handle,
        interrupted: &CancellationToken,
        listen: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ExploreError> {
        let generator = self.generator(vocabulary)?;
        let open = |config: &Config| -> Result<_, ExploreError> {
            let clusters = runner::Lab::open(config, self.workers, false, runtime, interrupted)?;
            Ok(Lab { clusters, vocabulary })
        };
        let labs = Labs {
            subject: open(&self.subject)?,
            baseline: self.baseline.as_ref().map(open).transpose()?,
        };
        let corpus = Corpus::default();
        let result =
            Explorer { search: self, labs: &labs, generator, corpus, findings: Vec::new() }
                .run(listen);
        let listen = std::cell::RefCell::new(listen);
        for lab in labs.baseline.iter().chain([&labs.subject]) {
            lab.clusters.close(&|event| listen.borrow_mut()(Event::Pool(event)));
        }
        result
    }

    /// A generator of only such scenarios as every build in the search claims to support.
    fn generator(&self, vocabulary: &Vocabulary) -> Result<Generator, ExploreError> {
        let configs = || self.baseline.iter().chain([&self.subject]);
        let claims = |name: &str| configs().all(|it| it.subject.has_capability(name));
        let obstacle = |of: Option<&'static Trait>| -> Result<_, ExploreError> {
            let text =
                format!("Feature: Trial\n{}", sample(of).scenario("Trial", self.subject.provider));
            let scenarios = read("trial.feature".as_ref(), &text, vocabulary)?;
            Ok(scenarios.iter().find_map(|it| {
                configs().find_map(|config| config.verdict_without_running(&it.needs))
            }))
        };
        if let Some(Verdict::Skipped(why) | Verdict::Unsupported(why)) = obstacle(None)? {
            return Err(ExploreError::Unfit(why));
        }
        let mut traits = Vec::new();
        for of in traits::catalogue(self.subject.provider) {
            let is_comparable =
                self.baseline.is_none() || !(of.is(mark::ARBITRARY) || of.is(mark::BROKEN));
            if is_comparable
                && !of.unless.iter().any(|name| claims(name))
                && obstacle(Some(of))?.is_none()
            {
                traits.push(of);
            }
        }
        Ok(Generator::new(self.seed, traits, claims("scale-from-zero")))
    }
}

/// The plainest sketch that has this trait, or none.
fn sample(of: Option<&'static Trait>) -> Sketch {
    let pick = |of: &'static Trait| Pick {
        of,
        group: of.is_about_group().then_some("a"),
        workload: of.is_about_workload().then_some("web"),
        choices: Default::default(),
    };
    Sketch {
        groups: vec![Group { name: "a", size: 1, min: 1, max: 2 }],
        workloads: vec![Workload { name: "web", replicas: 1 }],
        picks: of.map(pick).into_iter().collect(),
        oracles: vec![Oracle::Served],
        ..Sketch::default()
    }
}

impl Explorer<'_> {
    fn run(&mut self, listen: &mut dyn FnMut(Event<'_>)) -> Result<(), ExploreError> {
        let (began, mut numbers) =
            (Instant::now(), 1..=self.search.scenarios.unwrap_or(usize::MAX));
        loop {
            let mut batch = Vec::new();
            while batch.len() < BATCH
                && let Some(number) = numbers.next()
            {
                batch.extend(self.draw(number).map(|sketch| (number, sketch)));
            }
            if batch.is_empty() {
                return Ok(());
            }
            self.explore(batch, listen)?;
            let is_late = self.search.duration.is_some_and(|it| began.elapsed() >= it);
            if is_late || (self.search.stops_at_first && !self.findings.is_empty()) {
                return Ok(());
            }
        }
    }

    /// The sketch with this number, if it is this shard's. Every shard draws all the fresh ones,
    /// since each depends on those before it.
    fn draw(&mut self, number: usize) -> Option<Sketch> {
        let (fresh, Shard { index, count }) = (self.generator.fresh(number), self.search.shard);
        let is_variation = number.div_ceil(count).is_multiple_of(VARIATION_PERIOD);
        ((number - 1) % count + 1 == index).then(|| {
            let parent = self.corpus.parent(number, &self.generator).filter(|_| is_variation);
            parent.map_or(fresh, |parent| self.generator.variation(number, parent))
        })
    }

    fn explore(
        &mut self,
        batch: Vec<(usize, Sketch)>,
        listen: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ExploreError> {
        let (numbers, sketches): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let (first, Search { seed, folder, subject, .. }) = (numbers[0], self.search);
        let mut text = format!("Feature: Seed {seed}, from scenario {first}\n");
        for (number, sketch) in numbers.iter().zip(&sketches) {
            text += &format!(
                "\n{}",
                sketch.scenario(&titled(&format!("Number {number}"), sketch), subject.provider)
            );
        }
        let path = folder.join(format!("{first:06}.feature"));
        let scenarios = read(&path, &text, self.labs.subject.vocabulary)?;
        let trials = self.labs.subject.run(&sketches, &scenarios)?;
        let others =
            self.labs.baseline.as_ref().map(|lab| lab.run(&sketches, &scenarios)).transpose()?;
        let (mut runs, mut ending) = (Vec::new(), Ok(()));
        for (place, trial) in trials.into_iter().enumerate() {
            let (sketch, scenario) = (&sketches[place], &scenarios[place]);
            let other = others.as_ref().map(|all| &all[place]);
            let outcome = match Symptom::of(&trial, other) {
                Some(symptom) => {
                    // A search that ends while it shrinks still reports the failures of its batch.
                    let mut outcome = trial.outcome;
                    ending = ending.and_then(|()| {
                        self.follow_up(sketch, scenario, &symptom, &mut outcome, listen)
                    });
                    outcome
                }
                None => {
                    self.corpus.note(numbers[place], sketch, &trial.outcome);
                    without_symptom(trial.outcome, other)
                }
            };
            runs.push((scenario.clone(), outcome));
        }
        listen(Event::Explored { path, text, runs });
        ending
    }

    /// Looks into a symptom, unless a finding explains it.
    fn follow_up(
        &mut self,
        sketch: &Sketch,
        scenario: &Scenario,
        symptom: &Symptom,
        outcome: &mut Outcome,
        listen: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ExploreError> {
        let is_done = self.search.stops_at_first && !self.findings.is_empty();
        if is_done || self.labs.is_explained(sketch, symptom, &self.findings)? {
            return Ok(());
        }
        listen(Event::Shrinking(scenario));
        let goal = finding::goal(sketch, scenario.steps.len(), symptom, outcome);
        match (self.labs.investigate(sketch, symptom, goal)?, outcome.verdict.failure()) {
            (Some(finding), _) if self.findings.iter().any(|it| finding.repeats(it)) => {}
            (Some(finding), _) => {
                listen(Event::Found(&finding));
                self.findings.push(finding);
            }
            (None, Some(failure)) if self.labs.baseline.is_some() => {
                let why =
                    format!("the builds do not differ every time; once was seen: {}", failure.seen);
                outcome.verdict = Verdict::Skipped(why);
            }
            (None, Some(_)) => listen(Event::Unconfirmed(scenario, outcome)),
            (None, None) => {}
        }
        Ok(())
    }
}

/// The outcome to report of a scenario that says nothing against the subject.
fn without_symptom(mut outcome: Outcome, other: Option<&Trial>) -> Outcome {
    outcome.verdict = match (outcome.verdict, other.map(|it| &it.outcome.verdict)) {
        (Verdict::Failed(failure), _) if failure.kind() == FailureKind::SetUp => {
            Verdict::Skipped(format!("a step could not be carried out: {}", failure.seen))
        }
        (Verdict::Invalid(why), _) => {
            Verdict::Skipped(format!("it turned out to be invalid: {why}"))
        }
        (Verdict::Passed | Verdict::Failed(_), Some(error @ Verdict::Error(_))) => error.clone(),
        (Verdict::Failed(failure), _) => Verdict::Skipped(format!(
            "neither build passes it; of the subject was seen: {}",
            failure.seen
        )),
        (Verdict::Passed, Some(Verdict::Failed(failure))) => {
            outcome.remarks.push((0, format!("only the other build fails it: {}", failure.seen)));
            Verdict::Passed
        }
        (verdict, _) => verdict,
    };
    outcome
}
