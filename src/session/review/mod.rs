//! Deciding, once the steps are over, whether their verdict is really about the subject.
//!
//! A pass may rest on a slip, which is a mistake in the scenario such as a misspelt name. A failure
//! may come from a slip, or from a gap, which is something that the harness does not simulate.

mod gaps;
mod names;
mod texts;

use std::sync::Arc;

use super::{Outcome, Verdict};
use crate::{
    input::manifest::ObjectRef,
    judge::{Failure, FailureKind},
    k8s::{object::Object, workload::is_of_deployment},
    record::{Change, Entry, Reflectors, View},
    steps::facts::{Fact, Name, WORKLOAD_KINDS},
    suite::Scenario,
    time::Pace,
    world::World,
};

/// The reason of the event that a workload's controller records when it is refused a pod.
const FAILED_CREATE: &str = "FailedCreate";

/// Corrects the verdict, if the record shows that it is not about the subject.
pub fn review(scenario: &Scenario, world: &mut World, outcome: Outcome) -> Outcome {
    let has_programs = world.testbed.components.subject.has_programs();
    let (has_begun, entries) =
        (!world.driver.progress.starts.is_empty(), world.driver.entries().to_vec());
    let reflectors = &world.testbed.context.reflectors.clone();
    let (pace, view) = (world.testbed.context.clock.pace(), world.view());
    let run = FinishedRun { scenario, entries: &entries, view, reflectors, has_programs, pace };
    let other = match (&outcome.verdict, outcome.step) {
        (Verdict::Passed, _) => run.instead_of_pass(),
        (Verdict::Failed(failure), Some(step)) if has_begun => {
            // No slip or gap excuses a crash, or a node that was removed with no drain.
            let is_of_step = matches!(failure.kind(), FailureKind::Assertion | FailureKind::SetUp);
            is_of_step.then(|| run.instead_of_failure(failure, step)).flatten()
        }
        _ => None,
    };
    match other {
        Some((step, verdict)) => Outcome { step, verdict, log: Vec::new(), ..outcome },
        None => outcome,
    }
}

/// A scenario that has ended.
struct FinishedRun<'a> {
    scenario: &'a Scenario,
    entries: &'a [Arc<Entry>],
    view: &'a View,
    reflectors: &'a Reflectors,
    /// Whether the subject has programs of its own.
    has_programs: bool,
    pace: Pace,
}

/// The step to blame and the verdict that replaces the steps' own. `None` if theirs stands.
type Correction = Option<(Option<usize>, Verdict)>;

fn invalid((step, why): (usize, String)) -> (Option<usize>, Verdict) {
    (Some(step), Verdict::Invalid(why))
}

impl FinishedRun<'_> {
    fn instead_of_pass(&self) -> Correction {
        let Self { scenario, entries, view, .. } = *self;
        let misspelt = || {
            scenario.steps.iter().enumerate().find_map(|(step, placed)| {
                Some((step, names::slip_behind_pass(&placed.step.facts, scenario, entries)?))
            })
        };
        refused_pods(scenario, entries, view).or_else(misspelt).map(invalid)
    }

    fn instead_of_failure(&self, failure: &Failure, step: usize) -> Correction {
        let Self { scenario, entries, view, reflectors, has_programs, pace } = *self;
        let (failed, is_set_up) =
            (&scenario.steps.get(step)?.step, failure.kind() == FailureKind::SetUp);
        let misspelt = || {
            Some((
                step,
                names::slip_behind_failure(
                    &failed.facts,
                    scenario,
                    entries,
                    is_set_up,
                    has_programs,
                )?,
            ))
        };
        let gap = || {
            Some((
                None,
                Verdict::Skipped(gaps::find(view, failed, failure, &scenario.needs, pace)?),
            ))
        };
        let missing =
            || gaps::missing_claim(view).or_else(|| gaps::missing_class(reflectors, view));
        let misspelt = || misspelt().or_else(|| Some((step, missing()?)));
        // If no part of the subject has started yet, a failed set-up is the scenario's own mistake.
        let unmet = || {
            (is_set_up && !has_had_a_subject(scenario, step, view)).then(|| {
                invalid((step, format!("{}; check the steps above this one", failure.seen)))
            })
        };
        refused_pods(scenario, entries, view)
            .or_else(misspelt)
            .map(invalid)
            .or_else(gap)
            .or_else(unmet)
    }
}

/// Whether any part of the subject was started up to and including the step `last`.
fn has_had_a_subject(scenario: &Scenario, last: usize, view: &View) -> bool {
    let mut steps = scenario.steps.iter().take(last + 1);
    view.autoscaler_has_run || steps.any(|placed| !placed.step.needs.roles().is_empty())
}

/// Finds a step whose workload was refused all pods, and says why. Such a workload has no pending
/// pods, so "the group does not grow" would hold for any autoscaler.
fn refused_pods(
    scenario: &Scenario,
    entries: &[Arc<Entry>],
    view: &View,
) -> Option<(usize, String)> {
    let mut reasons = scenario.facts().filter_map(|(_, fact)| match fact {
        Fact::Names(Name::EventReason(reason)) => Some(reason),
        _ => None,
    });
    if reasons.any(|reason| reason == FAILED_CREATE) {
        return None;
    }
    scenario.steps.iter().enumerate().find_map(|(index, placed)| {
        placed.step.facts.iter().find_map(|fact| {
            let Fact::Makes(object) = fact else { return None };
            let why = refusal(object, entries, view)?;
            Some((index, format!("{} \"{}\" can make no pod: {why}", object.kind, object.name)))
        })
    })
}

/// The API server's answer, if the workload has been refused a pod and has never had one.
fn refusal<'a>(
    object: &ObjectRef,
    entries: &'a [Arc<Entry>],
    view: &'a View,
) -> Option<&'a String> {
    let (kind, key, mut pods) = (&object.kind, object.presumed_key(), view.pods_ever.values());
    // A stepped clock can outrun a controller's event, but not a Deployment's condition.
    if kind == "Deployment" {
        let deployment = view.deployment(&key).ok()?;
        let mut conditions = deployment.status.as_ref()?.conditions.iter().flatten();
        let why = conditions.find(|it| it.type_ == "ReplicaFailure")?.message.as_ref();
        return why.filter(|_| !pods.any(|pod| is_of_deployment(pod, deployment)));
    }
    let is_workload = kind == "ReplicaSet" || WORKLOAD_KINDS.contains(&kind.as_str());
    let why = changes(entries).take_while(|_| is_workload).find_map(|change| match change {
        Change::Event(event) if event.reason.as_deref() == Some(FAILED_CREATE) => {
            let about = &event.involved_object;
            let is_it = about.kind.as_ref() == Some(kind)
                && about.namespace.as_ref() == Some(&key.namespace)
                && about.name.as_ref() == Some(&key.name);
            event.message.as_ref().filter(|_| is_it)
        }
        _ => None,
    });
    why.filter(|_| {
        !pods.any(|pod| pod.ns() == key.namespace && pod.owner_named(kind) == Some(&key.name))
    })
}

fn changes(entries: &[Arc<Entry>]) -> impl Iterator<Item = &Change> {
    entries.iter().map(|entry| &entry.change)
}
