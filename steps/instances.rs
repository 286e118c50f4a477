//! The instances of auto scaling groups.

use std::{ops::RangeInclusive, time::Duration};

use super::{Definition, Step, args::Args, aws::call_for_group, definition::Built, groups::label};
use crate::{
    record::Group,
    sim::{
        aws,
        aws::{Hook, Transition},
    },
    subject::{FixedTimer, Provider},
    wire::aws::Lifecycle,
};

/// What AWS allows.
const HOOK_TIMEOUTS: RangeInclusive<Duration> = Duration::from_secs(30)..=Duration::from_secs(7200);

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "AWS has ({no|enough} capacity for|capacity for (only )?{number} more instances? of) {text}\
             ( again)?( after its next {word} call)?",
            r#"AWS has capacity for only 2 more instances of "a""#,
            "Further launches fail. Also `AWS has no capacity for \"a\"`, and `AWS has enough \
             capacity for \"a\" again`. With `after its next DescribeScalingActivities call`, \
             that comes about between two of a client's calls, and AWS launches at once",
            capacity,
        ),
        Definition::action(
            "{number} instances? of {text} vanish(es)?(, {leaving} (its node|their nodes) behind)?",
            r#"an instance of "a" vanishes"#,
            "The oldest, with its node, unless `, leaving its node behind` follows. Also `2 \
             instances of \"a\" vanish`",
            |args| {
                let (count, name, keeps_nodes) =
                    (args.number()?, args.group(), args.optional(Args::word).is_some());
                note_needs(args);
                Step::new(async move |world| {
                    world.lose_instances(&name, count as usize, keeps_nodes).await
                })
            },
        ),
        Definition::action(
            "instances of {text} are {held|no longer held} in state {Pending|Terminating}",
            r#"instances of "a" are held in state Pending"#,
            "Or `Terminating`. None leaves that state until they `are no longer held in state \
             …`",
            |args| {
                let (name, holds, word) = (args.group(), args.word() == "held", args.word());
                let state: Lifecycle = args.variant(word)?;
                change(args, name, move |group| {
                    _ = if holds { group.held.insert(state) } else { group.held.remove(&state) };
                })
            },
        ),
        Definition::action(
            "a {launch|termination} hook on {text} that {continues|abandons} after {duration}",
            r#"a launch hook on "a" that continues after 10 minutes"#,
            "Or `termination hook`; or `abandons`",
            hook,
        ),
        Definition::action(
            "the lifecycle actions of {text} are completed",
            r#"the lifecycle actions of "a" are completed"#,
            "Each instance that waits for a hook goes on",
            |args| {
                let name = args.group();
                change(args, name, |group| {
                    group
                        .instances
                        .clone()
                        .iter()
                        .for_each(|instance| group.complete_action(&instance.id, false));
                })
            },
        ),
        Definition::state(
            "node group {text} (has|have) {count} instances? in state {[A-Za-z]+|[A-Za-z]+:[A-Za-z]+}",
            r#"node group "a" has 1 instance in state InService"#,
            "Or another of its [states](aws.md#instances)",
            in_state,
        ),
    ]
}

fn note_needs(args: &mut Args<'_>) {
    args.needs.providers.insert(Provider::Aws);
    args.needs.fixed_timers.insert(FixedTimer::AwsRefresh);
}

fn change(
    args: &mut Args<'_>,
    name: String,
    change: impl Fn(&mut aws::Group) + Send + Sync + 'static,
) -> Built {
    note_needs(args);
    Step::new(async move |world| world.change_cloud_group(&name, &change))
}

fn capacity(args: &mut Args<'_>) -> Built {
    let (word, number) = (args.optional(Args::word), args.optional(Args::number).transpose()?);
    let (left, name) = (number.or((word == Some("no")).then_some(0)), args.group());
    let cue = args.optional(call_for_group).transpose()?;
    change(args, name, move |group| match cue {
        Some(call) => group.next_capacity = Some((call.name, left)),
        None => group.capacity = left,
    })
}

fn hook(args: &mut Args<'_>) -> Built {
    let transition =
        if args.word() == "launch" { Transition::Launch } else { Transition::Termination };
    let (name, abandons, timeout) = (args.group(), args.word() == "abandons", args.duration()?);
    if !HOOK_TIMEOUTS.contains(&timeout) {
        return Err(args.error(
            "a hook waits from 30 seconds to 2 hours; for longer, hold the instances in a state",
        ));
    }
    change(args, name, move |group| {
        group.hooks.retain(|hook| hook.transition != transition);
        group.hooks.push(Hook { transition, timeout, abandons });
    })
}

fn in_state(args: &mut Args<'_>) -> Built {
    let (name, count, word) = (args.group(), args.count()?, args.word());
    let wanted: Lifecycle = args.variant(word)?;
    args.needs.providers.insert(Provider::Aws);
    args.counted(&label(&name), count, &format!("instances in state {wanted}"), move |view| {
        match view.group(&name)? {
            Group::Aws(group) => {
                Ok(group.instances.iter().filter(|(_, state)| *state == wanted).count())
            }
            Group::Machines(_) => {
                Err(format!("\"{name}\" is a MachineSet, which has phases and no instances"))
            }
        }
    })
}
