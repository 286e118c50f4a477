//! Steps for AWS auto scaling groups and their instances.

use std::{ops::RangeInclusive, time::Duration};

use super::aws_calls::call_for_group;
use crate::{
    providers::{
        GroupTable, aws,
        aws::{Blueprint, Hook, Transition},
    },
    steps::{
        Definition, InputError, Step,
        args::Args,
        definition::BuildResult,
        group_tables::create,
        groups::label,
        machines::{how_many, too_few},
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
            "Groups in the [mock AWS](aws.md#groups). They also take the columns `launch`, \
             `tags`, `zones`, `instance types`, `spot` and `termination policies`",
            groups,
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
            "{number} spot instances? of {text} (is|are) interrupted",
            r#"1 spot instance of "a" is interrupted"#,
            "The oldest that have a node get two minutes' notice, and then go with their nodes. \
             The group needs the column `spot`",
            interrupt,
        ),
        Definition::action(
            "({number} |the )?instances? of {text} (is|are) {protected|no longer protected} from scale-in",
            r#"instances of "a" are protected from scale-in"#,
            "All of them, later ones too, or with `1 instance of \"a\" is …` the oldest. A lower \
             desired size passes them over, until they `are no longer protected from scale-in`",
            protect,
        ),
        Definition::action(
            "the launch {template|configuration} of {text} is updated",
            r#"the launch template of "a" is updated"#,
            "Or `launch configuration`. The instances so far are outdated, and so [go \
             first](aws.md#scale-in)",
            update_blueprint,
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

/// Builds the step that makes the groups of a table, unless a row contradicts itself.
fn groups(args: &mut Args<'_>) -> BuildResult {
    let step = create(args, GroupTable { provider: Some(aws::PROVIDER), platform: None })?;
    let Some((header, rows)) = args.rows().split_first() else { return Ok(step) };
    for row in rows {
        let cell = |column: &str| {
            let at = header.cells.iter().position(|name| name.eq_ignore_ascii_case(column))?;
            row.cells.get(at).map(String::as_str).filter(|cell| !cell.is_empty())
        };
        if let Some(message) = aws::conflict(cell) {
            return Err(InputError { line: row.line, message });
        }
    }
    Ok(step)
}

fn interrupt(args: &mut Args<'_>) -> BuildResult {
    let (count, name) = (how_many(args)?, args.group());
    note_needs(args);
    Step::new(async move |world| {
        change_group(world, &name, |group| {
            if group.config.mix.spot_percent == 0 {
                return Err(StepError::Invalid(format!(
                    "\"{name}\" launches no spot instances; give it the column `spot`, such as 100%"
                )));
            }
            let sort = "spot instances that can be interrupted";
            group.interrupt(count).map_err(|error| too_few(&name, sort, &error))
        })?
    })
}

fn protect(args: &mut Args<'_>) -> BuildResult {
    let (count, name) = (args.optional(how_many).transpose()?, args.group());
    let protects = args.word() == "protected";
    let Some(count) = count else {
        return change(args, name, move |group| group.protect_all(protects));
    };
    note_needs(args);
    let sort = if protects { "unprotected instances" } else { "protected instances" };
    Step::new(async move |world| {
        change_group(world, &name, |group| group.protect_oldest(count, protects))?
            .map_err(|error| too_few(&name, sort, &error))
    })
}

fn update_blueprint(args: &mut Args<'_>) -> BuildResult {
    let (word, name) = (args.word().to_owned(), args.group());
    note_needs(args);
    Step::new(async move |world| {
        change_group(world, &name, |group| {
            let has_configuration = group.config.blueprint == Blueprint::Configuration;
            let own = if has_configuration { "configuration" } else { "template" };
            if own != word {
                return Err(StepError::Invalid(format!(
                    "\"{name}\" has no launch {word}; write `launch {own}`"
                )));
            }
            group.version += 1;
            Ok(())
        })?
    })
}

fn capacity(args: &mut Args<'_>) -> BuildResult {
    let (word, number) = (args.optional(Args::word), args.optional(Args::number).transpose()?);
    let (left, name) = (number.or((word == Some("no")).then_some(0)), args.group());
    let trigger_call = args.optional(call_for_group).transpose()?;
    change(args, name, move |group| match trigger_call {
        Some(call) => group.next_capacity = Some((call.name, left)),
        None if left.is_some() => group.capacity = left,
        // A shortage that has yet to begin ends with the others.
        None => (group.capacity, group.next_capacity) = (None, None),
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
    let nodes = change_group(world, name, |group| group.vanish(count))?
        .map_err(|error| too_few(name, "instances", &error))?;
    let kubelets = &world.testbed.simulators.kubelets;
    for node in &nodes {
        if keeps_nodes {
            kubelets.set_powered(node, false).await?;
        } else {
            kubelets.remove(node).await?;
        }
    }
    Ok(())
}
