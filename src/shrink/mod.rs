//! Cutting a failing scenario down to the smallest that fails the same check.
//!
//! Almost any check fails once enough of its set-up is gone. So where the built-in components pass
//! the original, they are the control, and must pass each smaller scenario too.

mod cuts;
mod numbers;
mod script;
mod search;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::script::Script;
use crate::{
    judge::{CheckId, Failure, StepCheck},
    runner::{Lab, LabError},
    session::{Outcome, Verdict},
    steps::Vocabulary,
    suite::{self, Scenario, Source},
};

/// How many more times the result must fail, and pass on the control.
const CONFIRMATIONS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum ShrinkError {
    /// The scenario had this outcome, which is no failure.
    #[error("the scenario does not fail")]
    NoFailure(Box<Outcome>),
    #[error("the scenario does not fail in the same way every time, so it cannot be shrunk")]
    Unsteady,
    #[error(transparent)]
    Lab(#[from] LabError),
}

/// Why a search has ended before it was done.
enum Stop {
    OutOfTime,
    Lab(LabError),
}

/// The progress of shrinking.
pub enum Event<'a> {
    /// The original has failed so. The flag says whether the control has passed it.
    Failed(&'a Failure, bool),
    Smaller(&'a Script),
}

pub struct Shrunk {
    pub script: Script,
    pub failure: Failure,
    pub has_control: bool,
    /// Whether no more could be cut. Otherwise the time ran out, or a smaller form did not fail
    /// every time.
    pub is_smallest: bool,
    pub trials: usize,
}

pub struct Shrinker<'a> {
    pub subject: &'a Lab<'a>,
    /// The built-in components with no fault, unless they are the subject.
    pub control: Option<&'a Lab<'a>>,
    pub vocabulary: &'a Vocabulary,
    /// The wall time after which nothing more is cut.
    pub patience: Duration,
}

/// One shrinking under way.
struct Trials<'a> {
    shrinker: Shrinker<'a>,
    listen: &'a mut dyn FnMut(Event<'_>),
    deadline: Instant,
    original: Failure,
    /// The origin of the failing step, if the failed check is a step's.
    failing: Option<usize>,
    /// The lint's warnings about the original. A smaller scenario may have no other.
    warnings: HashSet<String>,
    /// The result of each script so far, keyed by its text.
    known: HashMap<String, bool>,
    /// Each script that has shown the failure, from the original to the smallest.
    chain: Vec<Script>,
    runs: usize,
}

impl<'a> Shrinker<'a> {
    pub fn shrink(
        mut self,
        scenario: &Arc<Scenario>,
        source: &Source,
        listen: &'a mut dyn FnMut(Event<'_>),
    ) -> Result<Shrunk, ShrinkError> {
        let deadline = Instant::now() + self.patience;
        let outcome = run(self.subject, std::slice::from_ref(scenario))?.remove(0);
        let Verdict::Failed(original) = outcome.verdict.clone() else {
            return Err(ShrinkError::NoFailure(Box::new(outcome)));
        };
        if let Some(control) = self.control
            && !passes(&run(control, std::slice::from_ref(scenario))?[0])
        {
            self.control = None;
        }
        listen(Event::Failed(&original, self.control.is_some()));
        let failing = outcome.step.filter(|_| matches!(original.check, CheckId::Step { .. }));
        let findings =
            suite::check(std::slice::from_ref(&**scenario), &self.subject.config().subject);
        let script = Script::of(scenario, source);
        let mut trials = Trials {
            shrinker: self,
            listen,
            deadline,
            original: *original,
            failing,
            warnings: findings.warnings.into_iter().map(|it| it.message).collect(),
            known: HashMap::new(),
            chain: vec![script.clone()],
            runs: 1,
        };
        let is_done = match search::minimise(script, failing, &mut trials) {
            Ok(()) => true,
            Err(Stop::OutOfTime) => false,
            Err(Stop::Lab(error)) => return Err(error.into()),
        };
        trials.confirm(is_done)
    }
}

fn run(lab: &Lab<'_>, scenarios: &[Arc<Scenario>]) -> Result<Vec<Outcome>, LabError> {
    let runs = lab.run(scenarios, |_| 0, |_, _| ())?;
    Ok(runs.into_iter().map(|(outcome, ())| outcome).collect())
}

fn passes(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Passed)
}

impl Trials<'_> {
    /// The scenario, unless `run` would refuse it or warn of something new.
    fn read(&self, script: &Script) -> Option<Arc<Scenario>> {
        let source = Source::on_disk(Path::new("trial.feature"), script.text("Trial", ""));
        let mut scenarios = suite::load(&[source], self.shrinker.vocabulary).ok()?;
        let findings = suite::check(&scenarios, &self.shrinker.subject.config().subject);
        let is_clean = findings.errors.is_empty()
            && findings.warnings.iter().all(|it| self.warnings.contains(&it.message));
        scenarios.pop().filter(|_| is_clean).map(Arc::new)
    }

    fn same_failure(&self, script: &Script, outcome: Outcome) -> Option<Failure> {
        let Verdict::Failed(failure) = outcome.verdict else { return None };
        let origin = outcome.step.and_then(|step| script.lines.get(step)).map(|line| line.origin);
        let is_alike = match &failure.check {
            CheckId::Step { check: StepCheck::Asserted, .. } | CheckId::Invariant(_) => {
                failure.gist(&[]) == self.original.gist(&[])
            }
            // With no control, only what was seen can tell the bug from a missing set-up.
            CheckId::Step { .. } if self.shrinker.control.is_none() => {
                steady_words(&failure.seen).eq(steady_words(&self.original.seen))
            }
            _ => true,
        };
        let is_same = failure.check == self.original.check
            && self.failing.is_none_or(|it| origin == Some(it));
        (is_same && is_alike).then_some(*failure)
    }

    /// Runs each script once. Returns its failure, if that is the original's and the control passes.
    fn try_out(&mut self, scripts: &[&Script]) -> Result<Vec<Option<Failure>>, LabError> {
        let read = scripts.iter().enumerate().filter_map(|(at, it)| Some((at, self.read(it)?)));
        let (places, scenarios): (Vec<_>, Vec<_>) = read.unzip();
        let outcomes = run(self.shrinker.subject, &scenarios)?;
        self.runs += outcomes.len();
        let (mut failures, mut suspects) = (vec![None; scripts.len()], Vec::new());
        for ((at, scenario), outcome) in places.into_iter().zip(scenarios).zip(outcomes) {
            failures[at] = self.same_failure(scripts[at], outcome);
            suspects.extend(failures[at].is_some().then_some((at, scenario)));
        }
        if let Some(control) = self.shrinker.control {
            let (places, scenarios): (Vec<_>, Vec<_>) = suspects.into_iter().unzip();
            for (at, outcome) in places.into_iter().zip(run(control, &scenarios)?) {
                failures[at].take_if(|_| !passes(&outcome));
            }
        }
        Ok(failures)
    }

    /// The smallest script that fails every time. The scheduler's ties can let one through by luck,
    /// so the way back to the original is taken in strides that double.
    fn confirm(mut self, is_done: bool) -> Result<Shrunk, ShrinkError> {
        let (chain, mut back) = (std::mem::take(&mut self.chain), 0);
        loop {
            let script = &chain[(chain.len() - 1).saturating_sub(back)];
            let failures: Option<Vec<_>> =
                self.try_out(&[script; CONFIRMATIONS])?.into_iter().collect();
            if let Some(failure) = failures.and_then(|mut all| all.pop()) {
                return Ok(Shrunk {
                    script: script.clone(),
                    failure,
                    has_control: self.shrinker.control.is_some(),
                    is_smallest: is_done && back == 0,
                    trials: self.runs,
                });
            } else if back + 1 >= chain.len() {
                return Err(ShrinkError::Unsteady);
            }
            back = 2 * back + 1;
        }
    }
}

/// The words of a text, without those that may hold a random name or a time.
fn steady_words(seen: &str) -> impl Iterator<Item = &str> {
    let is_steady = |word: &&str| {
        !word.contains('-') && !word.trim_end_matches([':', ',']).ends_with(['s', 'm', 'h'])
    };
    seen.split_whitespace().filter(is_steady)
}

impl search::Judge for Trials<'_> {
    type Stop = Stop;

    fn width(&self) -> usize {
        self.shrinker.subject.workers
    }

    fn shows(&mut self, scripts: &[Script]) -> Result<Vec<bool>, Stop> {
        let texts = Vec::from_iter(scripts.iter().map(|script| script.text("", "")));
        let new = scripts.iter().zip(&texts).filter(|(_, text)| !self.known.contains_key(*text));
        let (new, new_texts): (Vec<_>, Vec<_>) = new.unzip();
        if !new.is_empty() && Instant::now() > self.deadline {
            return Err(Stop::OutOfTime);
        }
        let failures = self.try_out(&new).map_err(Stop::Lab)?;
        self.known.extend(new_texts.into_iter().cloned().zip(failures.iter().map(Option::is_some)));
        Ok(texts.iter().map(|text| self.known[text]).collect())
    }

    fn keep(&mut self, script: &Script) {
        (self.listen)(Event::Smaller(script));
        self.chain.push(script.clone());
    }
}
