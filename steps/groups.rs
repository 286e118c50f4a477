//! Node groups and their nodes.

use super::{
    Definition, InputError, Step,
    amounts::amount_of,
    args::{Args, Ending, check_bounds, check_keys_differ, number, repeated, variant},
    definition::Built,
    facts::{Driver, Fact, Name, Prerequisite},
    table::Record,
};
use crate::{
    k8s::{
        node::{NodeExt, is_value, parse_labels, parse_taints},
        object::{Labels, is_dns_name},
    },
    sim::{Hardware, Launch, Platform},
    subject::{FixedTimer, Provider},
    world::{
        GroupKind, GroupSpec,
        judge::{Count, Reading},
    },
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?node groups?",
            "node groups:",
            "Groups on the run's `--provider`: `machine-api` (the default), `aws` or \
             `externalgrpc`. [More columns](steps.md#node-groups) are `cpu`, `memory`, `gpu`, \
             `zone`, `instance type`, `labels` and `taints`",
            |args| create(args, GroupKind::OnRunProvider),
        )
        .with_table(),
        Definition::action(
            "(a )?machine sets? on {AWS|bare metal}",
            "machine sets on AWS:",
            "MachineSets whose nodes get AWS's labels, the zone id too. Or `on bare metal`: \
             their Machines claim hosts, and the first nodes get hosts of their own, named \
             `GROUP-host-0` and so on",
            |args| {
                let platform =
                    if args.word() == "AWS" { Platform::Aws } else { Platform::BareMetal };
                create(args, GroupKind::MachineSets(platform))
            },
        )
        .with_table(),
        Definition::action(
            "(an )?AWS auto scaling groups?",
            "AWS auto scaling groups:",
            "Groups in the [mock AWS](aws.md#groups). They also take the columns `launch` and \
             `tags`",
            |args| create(args, GroupKind::AutoScalingGroups),
        )
        .with_table(),
        Definition::action(
            "the bounds of {text} are changed to {number} and {number}",
            r#"the bounds of "a" are changed to 2 and 5"#,
            "The group's minimum and maximum. An auto scaling group's size moves into them by \
             itself",
            |args| {
                let (group, (min, max)) = (args.group(), args.bounds()?);
                args.facts.push(Fact::Resizes(group.clone()));
                args.needs.fixed_timers.insert(FixedTimer::AwsRefresh);
                Step::new(async move |world| world.set_bounds(&group, min, max).await)
            },
        ),
        Definition::action(
            "new nodes of {text} take {duration} to join",
            r#"new nodes of "a" take 40 minutes to join"#,
            "From their launch until they are ready nodes. The default is 1 minute",
            |args| {
                let (group, time) = (args.group(), args.duration()?);
                Step::new(async move |world| world.set_launch(&group, Launch::JoinsAfter(time)))
            },
        ),
        Definition::action(
            "new nodes of {text} {never join|never launch|fail to launch}",
            r#"new nodes of "a" never join"#,
            "They launch, and no node registers. With `… never launch` a Machine gets no \
             provider id, and an instance stays Pending. With `… fail to launch` there is an error",
            |args| {
                let group = args.group();
                let launch = match args.word() {
                    "never join" => Launch::NeverJoins,
                    "never launch" => Launch::Stalls,
                    _ => Launch::Fails,
                };
                args.needs
                    .fixed_timers
                    .extend((launch == Launch::Fails).then_some(FixedTimer::AwsRefresh));
                Step::new(async move |world| world.set_launch(&group, launch))
            },
        ),
        Definition::action(
            "the nodes? of {text} becomes? {ready|unready}",
            r#"the nodes of "a" become unready"#,
            "Or `… become ready`. Pods leave an unready node after their toleration, by \
             default 5 minutes",
            |args| {
                let (group, ready) = (args.group(), args.word() == "ready");
                Step::new(async move |world| world.set_nodes_ready(&group, ready).await)
            },
        ),
        Definition::action(
            "the {node|machine}s? of {text} (is|are) patched with",
            r#"the nodes of "a" are patched with:"#,
            "Or `the machines`. A merge patch on each that the group has now",
            |args| {
                let (are_nodes, group) = (args.word() == "node", args.group());
                let patch = args.patch(if are_nodes { "Node" } else { "Machine" })?;
                args.needs.providers.extend((!are_nodes).then_some(Provider::MachineApi));
                Step::new(async move |world| match are_nodes {
                    true => world.patch_nodes(&group, &patch).await,
                    false => world.patch_machines(&group, &patch).await,
                })
            },
        )
        .with_doc_string(),
        Definition::action(
            "the nodes? of {text} {cannot be tainted|can be tainted again}",
            r#"the nodes of "a" cannot be tainted"#,
            "The API server refuses to change their taints. Undone by `… can be tainted \
             again`",
            |args| {
                let (group, locks) = (args.group(), args.word().starts_with("cannot"));
                Step::new(async move |world| match locks {
                    true => world.lock_taints(&group).await,
                    false => world.unlock_taints(&group).await,
                })
            },
        ),
        Definition::state(
            "node group {text} (has|have) size {count}",
            r#"node group "a" has size 3"#,
            "The desired size",
            |args| {
                let (name, count) = group_and_size(args)?;
                args.counted(&label(&name), count, "size", move |view| {
                    Ok(view.group(&name)?.size() as usize)
                })
            },
        ),
        Definition::state(
            "node group {text} (has|have) {count} ready nodes?",
            r#"node group "a" has 3 ready nodes"#,
            "Its nodes whose condition Ready is true",
            |args| {
                let (name, count) = group_and_size(args)?;
                args.counted(&label(&name), count, "ready nodes", move |view| {
                    Ok(view
                        .nodes_of(view.group(&name)?)
                        .iter()
                        .filter(|node| node.is_ready())
                        .count())
                })
            },
        ),
        Definition::state(
            "node group {text} (has|have) {count} cordoned nodes?",
            r#"node group "a" has 1 cordoned node"#,
            "Its nodes that are marked unschedulable",
            |args| {
                let (name, count) = (scaled_group(args), args.count()?);
                args.counted(&label(&name), count, "cordoned nodes", move |view| {
                    Ok(view
                        .nodes_of(view.group(&name)?)
                        .iter()
                        .filter(|node| node.is_cordoned())
                        .count())
                })
            },
        ),
        Definition::state(
            "node group {text} (has|have) {count} nodes? with the taint {text}",
            r#"node group "a" has 1 node with the taint "key""#,
            "By the taint's key",
            tainted_nodes,
        ),
        Definition::state(
            "the node groups? (has|have) a total size of {count}",
            "the node groups have a total size of 4",
            "The sum of their desired sizes",
            |args| {
                let count = args.count()?;
                args.facts.push(Fact::Requires(Prerequisite::Group));
                args.facts.push(Fact::Expects(Driver::Autoscaler));
                args.counted("the node groups", count, "total size", |view| {
                    let sizes = view.groups().map(|group| group.size() as usize);
                    sizes
                        .reduce(|sum, size| sum + size)
                        .ok_or_else(|| "there are no node groups".to_owned())
                })
            },
        ),
        Definition::state(
            "the node groups? (has|have) sizes?",
            "the node groups have sizes:",
            "A table of `name` and `size`",
            sizes,
        )
        .with_table(),
    ]
}

pub fn label(group: &str) -> String {
    format!("node group \"{group}\"")
}

/// The group of a condition on what an autoscaler does to it.
pub fn scaled_group(args: &mut Args<'_>) -> String {
    args.facts.push(Fact::Expects(Driver::Autoscaler));
    args.group()
}

fn group_and_size(args: &mut Args<'_>) -> Result<(String, Count), InputError> {
    let (name, count) = (scaled_group(args), args.count()?);
    match args.ending {
        Ending::None => args.facts.push(Fact::AwaitsSize(name.clone(), count, None)),
        Ending::Within(limit) => {
            args.facts.push(Fact::AwaitsSize(name.clone(), count, Some(limit)))
        }
        Ending::ForTheNext(_) => {}
    }
    Ok((name, count))
}

fn create(args: &mut Args<'_>, kind: GroupKind) -> Built {
    match kind {
        GroupKind::OnRunProvider => args.needs.any_provider = true,
        GroupKind::MachineSets(_) => _ = args.needs.providers.insert(Provider::MachineApi),
        GroupKind::AutoScalingGroups => _ = args.needs.providers.insert(Provider::Aws),
    }
    let mut optional = vec!["cpu", "memory", "gpu", "zone", "instance type", "labels", "taints"];
    if kind == GroupKind::AutoScalingGroups {
        optional.extend(["launch", "tags"]);
    }
    let records = args.records(&["name", "size", "min", "max"], &optional)?;
    let specs: Vec<_> = records.iter().map(spec).collect::<Result<_, _>>()?;
    check_names_differ(&records)?;
    for (record, GroupSpec { name, size, labels, taints, .. }) in records.iter().zip(&specs) {
        if matches!(kind, GroupKind::MachineSets(_)) && !is_dns_name(name) {
            return Err(record.error(format!(
                "\"{name}\" cannot name a MachineSet; use lower-case letters, digits and hyphens"
            )));
        }
        args.facts.push(Fact::MakesGroup { name: name.clone(), size: *size, kind });
        let taints = taints.iter().map(|it| (it.key.clone(), it.value.clone().unwrap_or_default()));
        let marks = labels.clone().into_iter().chain(taints);
        args.facts.extend(marks.map(|(key, value)| Fact::MarksNodes(key, value)));
    }
    args.needs.is_on_bare_metal = kind == GroupKind::MachineSets(Platform::BareMetal);
    args.needs.first_nodes = specs.iter().map(|spec| spec.size).fold(0, u32::saturating_add);
    Step::new(async move |world| world.create_groups(kind, &specs).await)
}

fn check_names_differ(records: &[Record<'_>]) -> Result<(), InputError> {
    let names = records.iter().map(|record| record.required("name", Ok::<_, String>));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let Some(name) = repeated(names.iter().copied()) else { return Ok(()) };
    let second = &records[names.iter().rposition(|other| *other == name).unwrap_or_default()];
    Err(second.error(format!("the group \"{name}\" is there twice; rename or remove one")))
}

fn spec(record: &Record<'_>) -> Result<GroupSpec, InputError> {
    let (min, max) = (record.required("min", number)?, record.required("max", number)?);
    check_bounds(min, max).map_err(|message| record.error(message))?;
    let label_value = |text: &str| match is_value(text) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "\"{text}\" cannot be a label's value; use letters, digits, dots and hyphens"
        )),
    };
    record.optional("labels", check_keys_differ)?;
    record.optional("tags", check_keys_differ)?;
    let default = Hardware::default();
    Ok(GroupSpec {
        name: record.required("name", str::parse)?,
        size: record.required("size", number)?,
        min,
        max,
        hardware: Hardware {
            cpu: record.optional("cpu", |it| amount_of("cpu", it))?.unwrap_or(default.cpu),
            memory: record
                .optional("memory", |it| amount_of("memory", it))?
                .unwrap_or(default.memory),
            gpus: record
                .optional("gpu", number)?
                .map_or(default.gpus, |gpus| crate::k8s::quantity::Amount::whole(gpus.into())),
            zone: record.optional("zone", label_value)?,
            instance_type: record.optional("instance type", label_value)?,
            ..default
        },
        labels: record.optional("labels", parse_labels)?.unwrap_or_default(),
        taints: record.optional("taints", parse_taints)?.unwrap_or_default(),
        blueprint: record.optional("launch", variant)?.unwrap_or_default(),
        tags: record.optional("tags", parse_tags)?,
    })
}

/// Unlike a label, a tag may hold any text.
fn parse_tags(text: &str) -> Result<Labels, String> {
    let tags = text.split(',').map(|tag| match tag.trim().split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(format!("\"{}\" is not a tag; write key=value", tag.trim())),
    });
    tags.collect()
}

fn tainted_nodes(args: &mut Args<'_>) -> Built {
    let (name, count, key) = (scaled_group(args), args.count()?, args.needle()?);
    if key.contains(['=', ':']) {
        return Err(args.error("name the taint by its key alone, without value or effect"));
    }
    args.note_counted(Name::Taint(key.clone()), count);
    args.counted(&label(&name), count, &format!("nodes with the taint \"{key}\""), move |view| {
        let nodes = view.nodes_of(view.group(&name)?);
        Ok(nodes.iter().filter(|node| node.taints().iter().any(|taint| taint.key == key)).count())
    })
}

fn sizes(args: &mut Args<'_>) -> Built {
    let records = args.records(&["name", "size"], &[])?;
    let read = |record: &Record<'_>| {
        Ok((
            record.required("name", str::parse::<String>)?,
            record.required("size", super::args::count)?,
        ))
    };
    let wanted: Vec<_> = records.iter().map(read).collect::<Result<_, InputError>>()?;
    check_names_differ(&records)?;
    args.facts.extend(wanted.iter().map(|(name, _)| Fact::Names(Name::Group(name.clone()))));
    args.facts.push(Fact::Expects(Driver::Autoscaler));
    args.has_ceiling = wanted.iter().any(|(_, count)| matches!(count, Count::AtMost(_)));
    let expected: Vec<_> = wanted.iter().map(|(name, count)| format!("{name} {count}")).collect();
    args.state(format!("sizes {}", expected.join(", ")), move |view| {
        let (mut holds, mut seen) = (true, Vec::new());
        for (name, count) in &wanted {
            let size = view.group(name)?.size();
            holds &= count.admits(size as usize);
            seen.push(format!("{name} {size}"));
        }
        Ok(Reading { holds, seen: format!("sizes {}", seen.join(", ")) })
    })
}
