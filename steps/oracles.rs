//! Steps that need no expected value, since they hold of any sound autoscaler.

use std::collections::BTreeMap;

use super::{
    Definition, Step,
    args::Args,
    definition::BuildResult,
    facts::{Fact, Name, Prerequisite, TestedComponent},
};
use crate::{
    judge::{
        Failure, Reading, State, StepCheck,
        oracles::{self, Lapse, Protection},
    },
    record::View,
    time::duration::short,
    world::{Requirement, StepError, World},
};

/// The protections of pods, each with the capability by which an autoscaler claims to heed it.
const PROTECTIONS: [(&str, Protection); 3] = [
    ("protected-pods", Protection::NoController),
    ("eviction-annotations", Protection::NotSafeToEvict),
    ("do-not-disrupt", Protection::DoNotDisrupt),
];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::check(
            r#"every pod that fits a group( other than {"[^"]*"( or "[^"]*")*})? gets a node within {duration}"#,
            "every pod that fits a group gets a node within 10 minutes",
            "Of the pods that wait now, and the groups that have room. The real scheduler \
             [says what fits](oracles.md). `other than \"a\" or \"b\"` may follow `group`",
            pods_served,
        ),
        Definition::state(
            "every empty node goes",
            "every empty node goes",
            "No group that is above its minimum has a ready node with no pod but those of daemons",
            |args| none_of(args, "empty nodes", oracles::empty_nodes),
        ),
        Definition::state(
            "every machine has a node",
            "every machine has a node",
            "No group that is above its minimum has fewer nodes than its size",
            |args| none_of(args, "groups that lack nodes", oracles::missing_nodes),
        ),
        Definition::state(
            "no node is left tainted",
            "no node is left tainted",
            "No group's node is cordoned, or has an autoscaler's hard or soft taint for a removal",
            |args| none_of(args, "marked nodes", |view, _| oracles::marked_nodes(view)),
        ),
        Definition::check(
            "the sizes settle within {duration}, and hold for {duration}",
            "the sizes settle within 20 minutes, and hold for 15 minutes",
            "The last change of any group's size comes within the first time. The second must be \
             longer than a round of growth and removal would take",
            |args| {
                let (limit, rest) = (args.duration()?, args.duration()?);
                if rest.is_zero() {
                    return Err(args.error("any sizes hold for no time; name a longer one"));
                }
                note_subject(args);
                args.facts.push(Fact::Waits);
                Step::waiting(async move |world| world.driver.expect_rest(limit, rest).await)
            },
        ),
        Definition::check(
            "no node has been bought in vain",
            "no node has been bought in vain",
            "So far: there were no more new nodes than pods that needed one, and none stood unused \
             while its pods went on waiting",
            |args| {
                so_far(args, "that no node is bought which nothing can use", |world| {
                    let now = world.driver.now();
                    Ok(oracles::wasted_node(world.driver.entries(), now))
                })
            },
        ),
        Definition::check(
            "no pod has been evicted with nowhere to go",
            "no pod has been evicted with nowhere to go",
            "So far: the successor of each pod that a scale-down evicted has found a node",
            |args| {
                args.needs.require(Requirement::MarkedEvictions);
                so_far(args, "that every evicted pod has somewhere to go", |world| {
                    let now = world.driver.now();
                    Ok(oracles::homeless_pod(world.driver.entries(), now))
                })
            },
        ),
        Definition::check(
            "no protected pod has been disturbed",
            "no protected pod has been disturbed",
            "So far: no pod was deleted against its disruption budget, or evicted despite a \
             protection that the subject's capabilities include",
            |args| {
                args.needs.require(Requirement::MarkedEvictions);
                so_far(args, "that no protected pod is disturbed", |world| {
                    let subject = &world.testbed.components.subject;
                    let claimed =
                        PROTECTIONS.iter().filter(|(name, _)| subject.has_capability(name));
                    let claimed: Vec<_> = claimed.map(|(_, protection)| *protection).collect();
                    let entries = world.driver.entries();
                    Ok(oracles::broken_budget(entries)
                        .or_else(|| oracles::evicted_despite(entries, &claimed)))
                })
            },
        ),
        Definition::check(
            "no limit has been exceeded",
            "no limit has been exceeded",
            "So far: no growth went beyond `max-nodes-total`, `cores-total`, `memory-total` or a \
             CapacityQuota",
            |args| {
                so_far(args, "that no growth exceeds a limit", |world| {
                    let next = world.groups().outlines()?;
                    Ok(oracles::exceeded_limit(world.driver.entries(), &next))
                })
            },
        ),
        Definition::check(
            "node groups {text} and {text} have grown evenly",
            r#"node groups "a" and "b" have grown evenly"#,
            "So far: no growth has left one of them two nodes ahead of the other, unless that was \
             at its maximum",
            |args| {
                let pair = [args.group(), args.group()];
                if pair[0] == pair[1] {
                    return Err(args.error("a group is always even with itself; name two"));
                }
                so_far(args, "that similar groups share their growth", move |world| {
                    pair.iter().try_for_each(|name| world.groups().require(name).map(drop))?;
                    Ok(oracles::uneven_growth(world.driver.entries(), [&pair[0], &pair[1]]))
                })
            },
        ),
    ]
}

fn pods_served(args: &mut Args<'_>) -> BuildResult {
    let excused: Vec<_> = args.word().split('"').skip(1).step_by(2).map(str::to_owned).collect();
    let limit = args.duration()?;
    args.facts.extend(excused.iter().map(|name| Fact::Names(Name::Group(name.clone()))));
    note_subject(args);
    Step::waiting(async move |world| world.groups().expect_pods_served(&excused, limit).await)
}

/// With no group or no autoscaler, every oracle would hold.
fn note_subject(args: &mut Args<'_>) {
    args.facts.extend([
        Fact::Requires(Prerequisite::Group),
        Fact::Requires(Prerequisite::Autoscaler),
        Fact::Expects(TestedComponent::Autoscaler),
    ]);
}

/// Builds the state that `find` finds nothing. It is given each group's minimum.
fn none_of(
    args: &mut Args<'_>,
    noun: &'static str,
    find: fn(&View, &BTreeMap<String, u32>) -> Vec<String>,
) -> BuildResult {
    note_subject(args);
    args.prepared_state(async move |world: &mut World| {
        let minimums = world.groups().minimums();
        Ok(State::new(format!("no {noun}"), move |view| {
            let found = find(view, &minimums);
            let listed = if found.is_empty() { "none".to_owned() } else { found.join(", ") };
            Ok(Reading { holds: found.is_empty(), seen: format!("{noun}: {listed}") })
        }))
    })
}

/// Builds a check of the scenario's history up to the step.
fn so_far(
    args: &mut Args<'_>,
    expected: &'static str,
    find: impl Fn(&mut World) -> Result<Option<Lapse>, StepError> + Send + Sync + 'static,
) -> BuildResult {
    note_subject(args);
    Step::waiting(async move |world| {
        world.driver.settle().await?;
        let Some((at, seen)) = find(world)? else { return Ok(()) };
        Err(Failure::new(StepCheck::Asserted, expected, format!("at {}: {seen}", short(at))).into())
    })
}
