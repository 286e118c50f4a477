//! Steps in an order that checks nothing, and scenarios that lack what they seem to test.

use std::collections::HashMap;

use super::Notes;
use crate::{
    record::Role,
    steps::{
        CEILING_NEVER_PASSED,
        facts::{Driver, Fact, Name},
    },
    suite::Scenario,
    world::GroupKind,
};

/// The tag of a scenario that is about the simulators, or that resizes its groups itself.
const NO_AUTOSCALER: &str = "no-autoscaler";

pub fn check(scenario: &Scenario, notes: &mut Notes<'_>) {
    check_end(scenario, notes);
    check_ceilings(scenario, notes);
    check_drivers(scenario, notes);
    check_provider(scenario, notes);
    if let Some(why) =
        scenario.needs.unsimulated().map(str::to_owned).or(scenario.unsimulated_field())
    {
        notes.warn(scenario.line, format!("this scenario is always skipped: {why}"));
    }
}

/// The scenario ends with its last step, so nothing would see what a last action brings about.
fn check_end(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut unchecked, mut is_own) = (None, false);
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::Watches => return,
            Fact::Checks => unchecked = None,
            // A team's own code may check something itself, or tidy up.
            Fact::RunsOwnCode => is_own = true,
            Fact::Acts if !std::mem::take(&mut is_own) => _ = unchecked.get_or_insert(line),
            _ => {}
        }
    }
    if let Some(line) = unchecked {
        notes.error(line, "nothing is checked after this step; add a `Then` step below it");
    }
}

/// A group has the size that its table gave it until time passes or a step changes something.
fn check_ceilings(scenario: &Scenario, notes: &mut Notes<'_>) {
    let mut sizes = HashMap::new();
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::MakesGroup { name, size, .. } => _ = sizes.insert(name, *size as usize),
            Fact::Waits | Fact::Checks | Fact::RunsOwnCode => sizes.clear(),
            Fact::Makes(it) | Fact::Names(Name::Object(it)) if it.kind == "MachineSet" => {
                sizes.clear()
            }
            Fact::Resizes(name) => _ = sizes.remove(name),
            Fact::AwaitsAtMost(name, most) if sizes.get(name).is_some_and(|size| size <= most) => {
                notes.error(line, CEILING_NEVER_PASSED);
            }
            _ => {}
        }
    }
}

fn check_drivers(scenario: &Scenario, notes: &mut Notes<'_>) {
    let has = |wanted: fn(&Fact) -> bool| scenario.facts().any(|(_, fact)| wanted(fact));
    if has(|fact| matches!(fact, Fact::RunsOwnCode)) {
        return;
    }
    let (needs, is_meant) = (&scenario.needs, scenario.tags.iter().any(|tag| tag == NO_AUTOSCALER));
    for (driver, is_there, doubt) in [
        (
            Driver::Autoscaler,
            is_meant || has(|fact| matches!(fact, Fact::StartsAutoscaler)),
            "this scenario starts no autoscaler, so this step tests none; add `Given the \
             autoscaler is running`, or the tag @no-autoscaler",
        ),
        (
            Driver::Hpa,
            is_meant || needs.hpa || needs.roles.contains(&Role::Operator),
            "this scenario has no HPA, so this step tests none; add one, or the tag @no-autoscaler",
        ),
        (
            Driver::Webhooks,
            needs.webhooks,
            "no webhook is asked in this scenario; add `Given the operator is running with its \
             webhooks`",
        ),
    ] {
        let expects = |(_, fact): &(_, &Fact)| matches!(fact, Fact::Expects(it) if *it == driver);
        if let Some((line, _)) = scenario.facts().find(expects).filter(|_| !is_there) {
            notes.warn(line, doubt);
        }
    }
}

/// An autoscaler that starts before any group gets the run's provider, whatever comes later.
fn check_provider(scenario: &Scenario, notes: &mut Notes<'_>) {
    let mut has_started = false;
    for (line, fact) in scenario.facts() {
        match fact {
            Fact::StartsAutoscaler => has_started = true,
            Fact::MakesGroup { kind: GroupKind::AutoScalingGroups, .. } if has_started => {
                let doubt = "the autoscaler has started before these groups, so it knows of them \
                             only under --provider aws; move this step above it";
                return notes.warn(line, doubt);
            }
            Fact::MakesGroup { .. } => return,
            _ => {}
        }
    }
}
