//! From a suspicion to a finding: shrinking it, confirming it, and writing it up.

use std::collections::BTreeSet;

use super::{
    ExploreError,
    lab::{Lab, Measure, Trial},
    oracle::Oracle,
    shrink::{Goal, shrink},
    sketch::{Sketch, WORKLOAD_NAMES},
};
use crate::{
    judge::{CheckId, Failure, FailureKind, Invariant, StepCheck},
    session::{Outcome, Verdict},
    suite::writing,
};

/// How many more times a finding must fail, and pass on the other build. A tie that the scheduler
/// breaks by a coin gets through a comparison once in a thousand times.
const CONFIRMATIONS: usize = 5;
/// How many of a shrinking's stages are tried, from the last one back, for one that repeats.
const MOST_RETREATS: usize = 3;

/// What a scenario has shown, apart from its numbers and names.
#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    /// This check failed, and on the other build, if there is one, all passed. The first words of
    /// what it saw tell its kinds of failure apart.
    Breach(CheckId, String),
    /// Both builds passed, and ended with different counts of this.
    Difference(Measure),
}

/// A small scenario that shows a symptom every time.
pub struct Finding {
    /// The file's name, without its extension.
    pub name: String,
    pub title: String,
    /// The whole feature file.
    pub text: String,
    /// One of its runs on the subject.
    pub outcome: Outcome,
    symptom: Symptom,
    sketch: Sketch,
}

/// The subject's clusters, and those of the build that it is compared with.
pub struct Labs<'a> {
    pub subject: Lab<'a>,
    pub baseline: Option<Lab<'a>>,
}

impl Symptom {
    pub fn of(own: &Trial, other: Option<&Trial>) -> Option<Self> {
        if other.is_some_and(|it| !matches!(it.outcome.verdict, Verdict::Passed)) {
            return None;
        }
        match &own.outcome.verdict {
            // A step may name a node that the subject has rightly removed.
            Verdict::Failed(failure) if failure.kind() == FailureKind::SetUp => None,
            Verdict::Failed(failure) => {
                Some(Self::Breach(failure.check.clone(), failure.gist(&WORKLOAD_NAMES)))
            }
            Verdict::Passed => {
                let other = &other?.measures;
                let mut measures = own.measures.iter();
                measures
                    .find(|(measure, count)| other.get(measure) != Some(count))
                    .map(|it| Self::Difference(*it.0))
            }
            _ => None,
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Difference(a), Self::Difference(b)) => {
                std::mem::discriminant(a) == std::mem::discriminant(b)
            }
            _ => self == other,
        }
    }
}

impl Finding {
    /// Whether a sketch with this symptom has all that made this finding.
    fn may_explain(&self, sketch: &Sketch, symptom: &Symptom) -> bool {
        self.symptom.is_like(symptom) && self.sketch.notable().is_subset(&sketch.notable())
    }

    /// Whether this is an earlier finding again. A further setting or shape that it needs is taken
    /// to change only the timing, while a further mishap is taken for a cause of its own.
    pub fn repeats(&self, earlier: &Self) -> bool {
        earlier.may_explain(&self.sketch, &self.symptom)
            && self.sketch.with_mishaps_of(&earlier.sketch) == self.sketch
    }
}

impl Labs<'_> {
    /// Whether one of the findings explains the sketch's symptom, with no help from other mishaps.
    pub fn is_explained(
        &self,
        sketch: &Sketch,
        symptom: &Symptom,
        findings: &[Finding],
    ) -> Result<bool, ExploreError> {
        let likely = findings.iter().filter(|it| it.may_explain(sketch, symptom));
        let calmer: Vec<_> = likely.map(|it| sketch.with_mishaps_of(&it.sketch)).collect();
        Ok(calmer.contains(sketch) || self.first_to_show(&calmer, symptom)?.is_some())
    }

    /// Runs each sketch on the subject and on the other build.
    fn try_out(&self, sketches: &[Sketch]) -> Result<Vec<(Trial, Option<Trial>)>, ExploreError> {
        let own = self.subject.try_out(sketches)?;
        let other = self.baseline.as_ref().map(|lab| lab.try_out(sketches)).transpose()?;
        let mut other = other.into_iter().flatten();
        Ok(own.into_iter().map(|trial| (trial, other.next())).collect())
    }

    /// The place of the first sketch that shows the symptom.
    fn first_to_show(
        &self,
        sketches: &[Sketch],
        symptom: &Symptom,
    ) -> Result<Option<usize>, ExploreError> {
        if sketches.is_empty() {
            return Ok(None);
        }
        let shows = |(own, other): &(Trial, Option<Trial>)| {
            Symptom::of(own, other.as_ref()).as_ref() == Some(symptom)
        };
        Ok(self.try_out(sketches)?.iter().position(shows))
    }

    /// Makes a finding of a sketch that has shown a symptom, unless that does not repeat.
    pub fn investigate(
        &self,
        sketch: &Sketch,
        symptom: &Symptom,
        goal: Goal,
    ) -> Result<Option<Finding>, ExploreError> {
        // Most differences are ties, which are cheaper to rule out than to shrink.
        if matches!(symptom, Symptom::Difference(_)) && self.confirm(sketch, symptom)?.is_none() {
            return Ok(None);
        }
        let mut trouble = None;
        let chain = shrink(sketch.clone(), goal, self.subject.clusters.workers, |batch| {
            let found = trouble.is_none().then(|| self.first_to_show(batch, symptom))?;
            found.map_err(|error| trouble = Some(error)).ok()?
        });
        trouble.map_or(Ok(()), Err)?;
        let stride = chain.len().div_ceil(MOST_RETREATS);
        for stage in chain.iter().rev().step_by(stride) {
            if let Some((sketch, outcome)) = self.confirm(stage, symptom)? {
                return Ok(self.write_up(&sketch, symptom, goal.oracle, outcome));
            }
        }
        Ok(None)
    }

    /// The sketch as `plimsoll run` would fail it, with one outcome, if it fails so every time.
    fn confirm(
        &self,
        sketch: &Sketch,
        symptom: &Symptom,
    ) -> Result<Option<(Sketch, Outcome)>, ExploreError> {
        let mut sketch = sketch.clone();
        if let (Symptom::Difference(measure), Some(baseline)) = (symptom, &self.baseline) {
            let trials = baseline.try_out(std::slice::from_ref(&sketch))?;
            let Some(count) = trials.first().and_then(|it| it.measures.get(measure)) else {
                return Ok(None);
            };
            sketch.expectation = Some(measure.expectation(*count, &sketch));
        }
        let (mut last, mut left) = (None, CONFIRMATIONS);
        while left > 0 {
            let runs = left.min(self.subject.clusters.workers);
            for (own, other) in self.try_out(&vec![sketch.clone(); runs])? {
                let is_last_step = own.outcome.step == own.outcome.steps.len().checked_sub(1);
                let is_same = match (Symptom::of(&own, other.as_ref()), symptom) {
                    (Some(Symptom::Breach(check, _)), Symptom::Difference(_)) => {
                        is_last_step
                            && matches!(check, CheckId::Step { check: StepCheck::Held, .. })
                    }
                    (shown, _) => shown.as_ref() == Some(symptom),
                };
                if !is_same {
                    return Ok(None);
                }
                last = Some(own.outcome);
            }
            left -= runs;
        }
        Ok(last.map(|outcome| (sketch, outcome)))
    }

    fn write_up(
        &self,
        sketch: &Sketch,
        symptom: &Symptom,
        oracle: Oracle,
        outcome: Outcome,
    ) -> Option<Finding> {
        let Failure { expected, seen, .. } = outcome.verdict.failure()?;
        let (slug, demand) = match symptom {
            Symptom::Difference(Measure::RunningPods(_)) => {
                ("other-pods", "As many pods run as on the other build")
            }
            Symptom::Difference(_) => ("other-size", "The groups end as on the other build"),
            Symptom::Breach(CheckId::Crash { .. }, _) => ("crash", "The autoscaler keeps working"),
            Symptom::Breach(CheckId::Invariant(invariant), _) => names_of(*invariant),
            Symptom::Breach(..) => oracle.names(),
        };
        let traits = sketch.notable();
        let name =
            [slug].into_iter().chain(traits.iter().copied().take(3)).collect::<Vec<_>>().join("-");
        let title = titled(demand, sketch);
        let description = writing::description(&format!(
            "Expected: {expected}. Seen: {}.",
            seen.trim_end_matches('.')
        ));
        let scenario = sketch.scenario(demand, self.subject.clusters.config().provider);
        let text = format!("Feature: {title}\n\n{description}\n\n{scenario}");
        Some(Finding {
            name,
            title,
            text,
            outcome,
            symptom: symptom.clone(),
            sketch: sketch.clone(),
        })
    }
}

/// The one oracle that a finding needs, and the time that the others have let pass in a run of the
/// sketch, which has so many steps.
pub fn goal(sketch: &Sketch, steps: usize, symptom: &Symptom, outcome: &Outcome) -> Goal {
    let (first, last) = (steps - sketch.oracles.len(), outcome.step.unwrap_or_default());
    let start = |step: usize| outcome.steps.get(step).map(|(moment, _)| *moment);
    let end = outcome.scenario_time.map(|(moment, _)| moment);
    let (oracle, until) = match symptom {
        Symptom::Breach(CheckId::Step { .. }, _) => {
            (sketch.oracles.get(last.saturating_sub(first)).copied(), start(last))
        }
        Symptom::Breach(CheckId::Invariant(Invariant::Abandonment), _) => {
            (Some(Oracle::Untainted), end)
        }
        Symptom::Breach(..) => (None, end),
        Symptom::Difference(_) => (Some(Oracle::Settled), None),
    };
    let passed = start(first).zip(until).map_or(0, |(from, to)| to.saturating_sub(from).as_secs());
    Goal { oracle: oracle.unwrap_or(Oracle::Served), lull: passed.div_ceil(300) as u32 * 5 }
}

/// The beginning of a title, followed by what the sketch has.
pub fn titled(beginning: &str, sketch: &Sketch) -> String {
    let words =
        BTreeSet::from_iter(sketch.picks.iter().filter_map(|pick| pick.of.words.as_deref()));
    match &Vec::from_iter(words)[..] {
        [] => beginning.to_owned(),
        [only] => format!("{beginning}, with {only}"),
        [first @ .., last] => format!("{beginning}, with {} and {last}", first.join(", ")),
    }
}

fn names_of(invariant: Invariant) -> (&'static str, &'static str) {
    match invariant {
        Invariant::Bounds => ("beyond-bounds", "A group stays within its bounds"),
        Invariant::Drain => ("no-drain", "No node goes without a drain"),
        Invariant::Leak => ("leaked-server", "No server is left running"),
        Invariant::Admission => {
            ("malformed-group", "No group is written in a form that its webhooks refuse")
        }
        Invariant::Abandonment => ("abandoned-removal", "No removal is left half done"),
        Invariant::Repetition => ("counted-twice", "No request is counted twice"),
    }
}
