//! Finding steps in an order that checks nothing, and scenarios that lack what they seem to test.

use std::collections::HashMap;

use super::Notes;
use crate::{
    judge::Count,
    providers::{GroupTable, Provider},
    record::Role,
    steps::{
        CEILING_NEVER_PASSED,
        facts::{Fact, Name, Prerequisite, TestedComponent},
    },
    suite::Scenario,
    time::timeouts::DEFAULT_DEADLINE,
    world::Requirement,
};

/// The tag of a scenario that is about the simulators, or that resizes its groups itself.
const NO_AUTOSCALER: &str = "no-autoscaler";

pub fn check(scenario: &Scenario, notes: &mut Notes<'_>) {
    check_end(scenario, notes);
    check_zero_counts(scenario, notes);
    check_no_op_steps(scenario, notes);
    check_awaited_sizes(scenario, notes);
    check_tested_components(scenario, notes);
    check_provider(scenario, notes);
    if let Some(why) = scenario.needs.never_met() {
        notes.warn(scenario.line, format!("this scenario is always skipped: {why}"));
    }
}

/// Reports actions after the last condition. The scenario ends with its last step, so nothing would
/// see their effect.
fn check_end(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut unchecked, mut is_own, mut is_wait) = (None, false, false);
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::Watches => return,
            Fact::Checks => (unchecked, is_wait) = (None, false),
            // User code may check something itself, or clean up.
            Fact::RunsOwnCode => is_own = true,
            Fact::Waits => is_wait = true,
            Fact::Acts if std::mem::take(&mut is_own) => {}
            Fact::Acts => {
                let first = unchecked.map_or(line, |(first, _)| first);
                unchecked = Some((first, std::mem::take(&mut is_wait)));
            }
            _ => {}
        }
    }
    let advice = "add a `Then` step below it";
    match unchecked {
        Some((line, true)) => notes.warn(
            line,
            format!("from this step on, only crashes and invariants are checked; {advice}"),
        ),
        Some((line, false)) => {
            notes.error(line, format!("nothing is checked after this step; {advice}"))
        }
        None => {}
    }
}

/// Warns if time passes after a count of 0. Such a count covers only the time so far, whereas an
/// absence covers the whole scenario.
fn check_zero_counts(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut last_zero, mut has_waited) = (None, false);
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::Counts(is_zero) => (last_zero, has_waited) = (is_zero.then_some(line), false),
            Fact::Waits => has_waited = true,
            _ => {}
        }
    }
    if let Some(line) = last_zero.filter(|_| has_waited) {
        notes.warn(line, "a count of 0 does not cover the time that passes after this step; write `no` in its place");
    }
}

/// Reports steps that would do nothing: restoring calls that were never made to fail, or
/// configuring spare hosts when no later step makes any.
fn check_no_op_steps(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut failing, mut prepared) = (Vec::new(), None);
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::PreparesSpareHosts => prepared = Some(line),
            Fact::MakesSpareHosts(_) => prepared = None,
            Fact::FailsCalls(call, group) => failing.push((call, group)),
            Fact::RestoresCalls(call, group)
                if !failing
                    .iter()
                    .any(|own| own.0 == call && (group.is_none() || own.1 == group)) =>
            {
                notes.error(line, "no earlier step makes just these calls fail, so this step would do nothing; name them as that step does");
            }
            _ => {}
        }
    }
    if let Some(line) = prepared {
        notes.error(line, "this step is for the spare hosts of later steps, and there are none; move it above them");
    }
}

/// Reports a wait for a size that the group already has. A group keeps the size from its table
/// until time passes or a step changes something.
fn check_awaited_sizes(scenario: &Scenario, notes: &mut Notes<'_>) {
    let mut sizes = HashMap::new();
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::MakesGroup { name, size, .. } => _ = sizes.insert(name, *size as usize),
            Fact::Waits | Fact::Checks | Fact::RunsOwnCode => sizes.clear(),
            Fact::Makes(it) | Fact::Names(Name::Object(it))
                if Provider::of_group_kind(&it.kind).is_some() =>
            {
                sizes.clear()
            }
            Fact::Resizes(name) => _ = sizes.remove(name),
            Fact::AwaitsSize(name, count, limit)
                if sizes.get(name).is_some_and(|size| count.admits(*size)) =>
            {
                match (count, limit) {
                    (Count::AtMost(_), Some(_)) => notes.error(line, CEILING_NEVER_PASSED),
                    // With no deadline, an exact size is a plain check of the set-up.
                    (Count::Exactly(_) | Count::AtLeast(_), None) => {}
                    (_, Some(limit)) if *limit <= DEFAULT_DEADLINE => {}
                    _ => notes.warn(line, "the group has this size already, so the step is over in 30 seconds; to watch it for longer, write `for the next`"),
                }
            }
            _ => {}
        }
    }
}

/// Warns if a step checks the work of an autoscaler, an HPA or a webhook that the scenario lacks.
fn check_tested_components(scenario: &Scenario, notes: &mut Notes<'_>) {
    let has = |wanted: fn(&Fact) -> bool| scenario.facts().any(|(_, fact)| wanted(fact));
    if has(|fact| matches!(fact, Fact::RunsOwnCode)) {
        return;
    }
    let (needs, is_meant) = (&scenario.needs, scenario.tags.iter().any(|tag| tag == NO_AUTOSCALER));
    // An autoscaler that starts after the last of its conditions is not tested by any.
    let facts: Vec<_> = scenario.facts().map(|(_, fact)| fact).collect();
    let start = facts.iter().position(|fact| matches!(fact, Fact::StartsAutoscaler));
    let is_tested = start.is_some_and(|start| {
        has(|fact| matches!(fact, Fact::Watches))
            || facts[start..].iter().any(|fact| {
                matches!(
                    fact,
                    Fact::Expects(TestedComponent::Autoscaler)
                        | Fact::Requires(Prerequisite::Autoscaler)
                )
            })
    });
    for (component, is_there, warning) in [
        (
            TestedComponent::Autoscaler,
            is_meant || is_tested,
            "this scenario starts no autoscaler before this step, so it tests none; add `Given the \
             autoscaler is running`, or the tag @no-autoscaler",
        ),
        (
            TestedComponent::Hpa,
            is_meant || needs.has(&Requirement::HpaController) || needs.starts(Role::Operator),
            "this scenario has no HPA, so this step tests none; add one, or the tag @no-autoscaler",
        ),
        (
            TestedComponent::Webhooks,
            needs.has(&Requirement::Webhooks),
            "no webhook is asked in this scenario; add `Given the operator is running with its \
             webhooks`",
        ),
    ] {
        let expects =
            |(_, fact): &(_, &Fact)| matches!(fact, Fact::Expects(it) if *it == component);
        if let Some((line, _)) = scenario.facts().find(expects).filter(|_| !is_there) {
            notes.warn(line, warning);
        }
    }
}

/// Warns if a specific provider's groups are made after the autoscaler starts. An autoscaler that
/// starts before any group gets the run's provider, whatever comes later.
fn check_provider(scenario: &Scenario, notes: &mut Notes<'_>) {
    let mut has_started = false;
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::StartsAutoscaler => has_started = true,
            Fact::MakesGroup { table: GroupTable { provider: Some(provider), .. }, .. }
                if has_started && *provider != Provider::default() =>
            {
                let warning = format!(
                    "the autoscaler has started before these groups, so it knows of them \
                             only under --provider {provider}; move this step above it"
                );
                return notes.warn(line, warning);
            }
            Fact::MakesGroup { .. } => return,
            _ => {}
        }
    }
}
