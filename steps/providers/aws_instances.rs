//! Steps for AWS auto scaling groups and their instances.

use std::{ops::RangeInclusive, time::Duration};

use super::aws_calls::call_for_group;
use crate::{
    providers::{
        GroupTable, aws,
        aws::{Hook, Transition},
    },
    steps::{
        Definition, Step, args::Args, definition::BuildResult, group_tables::create, groups::label,
    },
    subject::FixedTimer,
    wire::aws::Lifecycle,
    world::{Requirement, StepError, StepResult, World},
};

/// The timeouts that AWS allows for a lifecycle hook.
const HOOK_TIMEOUTS: RangeInclusive<Duration> = Duration::from_secs(30)..=Duration::from_secs(7200);

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(an )?AWS auto scaling groups?",
            "AWS auto scaling groups:",
            "Groups in the [mock AWS](aws.md#groups). They also take the columns `launch` and \
             `tags`",
            |args| create(args, GroupTable { provider: Some(aws::PROVIDER), platform: None }),
        )
        .with_table(),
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
                    lose_instances(world, &name, count as usize, keeps_nodes).await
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

/// Notes that the step needs the AWS provider, and depends on the autoscaler's refresh from AWS.
fn note_needs(args: &mut Args<'_>) {
    args.needs.require(Requirement::Provider(aws::PROVIDER));
    args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
}

/// Builds a step that applies `change` to a group in the mock AWS.
fn change(
    args: &mut Args<'_>,
    name: String,
    change: impl Fn(&mut aws::Group) + Send + Sync + 'static,
) -> BuildResult {
    note_needs(args);
    Step::new(async move |world| change_group(world, &name, &change))
}

fn capacity(args: &mut Args<'_>) -> BuildResult {
    let (word, number) = (args.optional(Args::word), args.optional(Args::number).transpose()?);
    let (left, name) = (number.or((word == Some("no")).then_some(0)), args.group());
    let trigger_call = args.optional(call_for_group).transpose()?;
    change(args, name, move |group| match trigger_call {
        Some(call) => group.next_capacity = Some((call.name, left)),
        None => group.capacity = left,
    })
}

fn hook(args: &mut Args<'_>) -> BuildResult {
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

fn in_state(args: &mut Args<'_>) -> BuildResult {
    let (name, count, word) = (args.group(), args.count()?, args.word());
    let wanted: Lifecycle = args.variant(word)?;
    args.needs.require(Requirement::Provider(aws::PROVIDER));
    args.counted(&label(&name), count, &format!("instances in state {wanted}"), move |view| {
        let (group, state) = (view.group(&name)?, Some(wanted.to_string()));
        if group.provider != aws::PROVIDER.name {
            return Err(not_in_aws(&name));
        }
        Ok(group.machines().filter(|machine| machine.state == state).count())
    })
}

fn not_in_aws(group: &str) -> String {
    format!("\"{group}\" is no auto scaling group, so AWS does not know it")
}

/// Changes a group in the mock AWS. The step fails if the mock has no such group.
pub fn change_group<T>(
    world: &mut World,
    name: &str,
    change: impl FnOnce(&mut aws::Group) -> T,
) -> Result<T, StepError> {
    world.groups().require(name)?;
    let account = &world.testbed.providers.downcast::<aws::Aws>().account;
    account.change_group(name, change).ok_or_else(|| StepError::missing(not_in_aws(name)))
}

/// Removes the group's oldest instances with no API call and no drain. With `keeps_nodes`, their
/// nodes stay behind, unready.
async fn lose_instances(
    world: &mut World,
    name: &str,
    count: usize,
    keeps_nodes: bool,
) -> StepResult {
    let lost = change_group(world, name, |group| {
        let lost: Vec<_> = group.live().take(count).cloned().collect();
        if lost.len() < count {
            return Err(StepError::missing(format!(
                "node group \"{name}\" has {} instances",
                lost.len()
            )));
        }
        for instance in &lost {
            group.terminate(&instance.id, aws::Cause::HealthCheck);
            group.forget(&instance.id);
        }
        Ok(lost)
    })??;
    let kubelets = &world.testbed.simulators.kubelets;
    for instance in lost.iter().filter(|instance| instance.has_joined) {
        if keeps_nodes {
            kubelets.set_powered(&instance.node, false).await?;
        } else {
            kubelets.remove(&instance.node).await?;
        }
    }
    Ok(())
}
