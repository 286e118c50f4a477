//! Steps that create, change and check node groups, on any provider.

use std::collections::HashSet;

use kube::ResourceExt;

use super::{
    Definition, InputError, Step,
    args::{Args, Ending},
    definition::BuildResult,
    facts::{Fact, Name, Prerequisite, TestedComponent},
    group_tables::{check_names_differ, create},
    table::NamedRow,
};
use crate::{
    judge::{Count, Happening, Reading, Sighting},
    k8s::{names::label::INSTANCE_TYPE, node::NodeExt},
    providers::GroupTable,
    record::{Change, GroupFact, View},
    sim::Launch,
    steps::step::Prepare,
    subject::FixedTimer,
    world::{Requirement, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?node groups?",
            "node groups:",
            "Groups on the run's `--provider`, which is `machine-api` by default. \
             [More columns](world.md#nodes) give the nodes their size, \
             zone, labels and taints",
            |args| create(args, GroupTable::default()),
        )
        .with_table(),
        Definition::action(
            "the bounds of {text} are changed to {number} and {number}",
            r#"the bounds of "a" are changed to 2 and 5"#,
            "The group's minimum and maximum. An auto scaling group's size moves into them by \
             itself",
            |args| {
                let (group, bounds) = (args.group(), args.bounds()?);
                args.facts.push(Fact::Resizes(group.clone()));
                args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
                Step::new(async move |world| world.groups().set_bounds(&group, bounds).await)
            },
        ),
        Definition::action(
            "new nodes of {text} take {duration} to join",
            r#"new nodes of "a" take 40 minutes to join"#,
            "From their launch until they are ready nodes. The default is 1 minute",
            |args| {
                let (group, time) = (args.group(), args.duration()?);
                Step::new(async move |world| {
                    world.groups().set_launch(&group, Launch::JoinsAfter(time))
                })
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
                args.needs.require_if(
                    launch == Launch::Fails,
                    Requirement::FixedTimer(FixedTimer::AwsRefresh),
                );
                Step::new(async move |world| world.groups().set_launch(&group, launch))
            },
        ),
        Definition::state(
            "node group {text} (has|have) size {count}",
            r#"node group "a" has size 3"#,
            "The desired size. Of a NodePool, the number of its claims that are not being deleted",
            |args| {
                let (name, count) = group_and_size(args)?;
                args.counted(&label(&name), count, "size", move |view| {
                    Ok(view.group(&name)?.size as usize)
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
            "node group {text} (has|have) {count} nodes? of (the )?type {text}",
            r#"node group "a" has 1 node of type "m5.xlarge""#,
            "By the label `node.kubernetes.io/instance-type`. The count must be above 0",
            nodes_of_type,
        ),
        Definition::state(
            "the node groups? (has|have) a total size of {count}",
            "the node groups have a total size of 4",
            "The sum of their desired sizes",
            |args| {
                let count = args.count()?;
                args.facts.push(Fact::Requires(Prerequisite::Group));
                args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
                args.counted("the node groups", count, "total size", |view| {
                    let sizes = view.groups().map(|group| group.size as usize);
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
        Definition::happening(
            "{count} machines? of {text} (has|have) been launched",
            r#"2 machines of "a" have been launched"#,
            "From the request on, whether they join or not. The group's first machines do not count",
            |args| {
                let (count, group) = (args.count()?, scaled_group(args));
                args.happening(count, launches(group))
            },
        ),
        Definition::absence(
            "no machines? of {text} (has|have) been launched",
            r#"no machine of "a" has been launched"#,
            "None but the group's first machines",
            |args| {
                let group = scaled_group(args);
                args.absence(launches(group))
            },
        ),
        Definition::happening(
            "{count} machines? of {text} (has|have) been deleted",
            r#"1 machine of "a" has been deleted"#,
            "From the request on. In an auto scaling group, an instance was terminated",
            |args| {
                let (count, group) = (args.count()?, scaled_group(args));
                args.happening(count, deletions(group))
            },
        ),
        Definition::absence(
            "no machines? of {text} (has|have) been deleted",
            r#"no machine of "a" has been deleted"#,
            "No Machine or NodeClaim was deleted, and no instance terminated",
            |args| {
                let group = scaled_group(args);
                args.absence(deletions(group))
            },
        ),
    ]
}

/// How a failure message names a node group.
pub fn label(group: &str) -> String {
    format!("node group \"{group}\"")
}

/// Takes the name of a node group, and notes that the step checks what an autoscaler does to it.
pub fn scaled_group(args: &mut Args<'_>) -> String {
    args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
    args.group()
}

/// Takes a group and a count, and notes that the step waits for that size, unless the step ends in
/// `for the next`.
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

fn tainted_nodes(args: &mut Args<'_>) -> BuildResult {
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

fn nodes_of_type(args: &mut Args<'_>) -> BuildResult {
    let (name, count, wanted) = (scaled_group(args), args.count()?, args.needle()?);
    if count.admits(0) {
        return Err(args.error(
            "a misspelt type would pass this; count the nodes of the type that must be there",
        ));
    }
    args.counted(&label(&name), count, &format!("nodes of type \"{wanted}\""), move |view| {
        let nodes = view.nodes_of(view.group(&name)?);
        Ok(nodes.iter().filter(|node| node.labels().get(INSTANCE_TYPE) == Some(&wanted)).count())
    })
}

fn sizes(args: &mut Args<'_>) -> BuildResult {
    let rows = args.named_rows(&["name", "size"], &[])?;
    let read = |row: &NamedRow<'_>| {
        Ok((row.required("name", str::parse::<String>)?, row.required("size", super::args::count)?))
    };
    let wanted: Vec<_> = rows.iter().map(read).collect::<Result<_, InputError>>()?;
    check_names_differ(&rows)?;
    args.facts.extend(wanted.iter().map(|(name, _)| Fact::Names(Name::Group(name.clone()))));
    args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
    args.has_ceiling = wanted.iter().any(|(_, count)| matches!(count, Count::AtMost(_)));
    let expected: Vec<_> = wanted.iter().map(|(name, count)| format!("{name} {count}")).collect();
    args.state(format!("sizes {}", expected.join(", ")), move |view| {
        let (mut holds, mut seen) = (true, Vec::new());
        for (name, count) in &wanted {
            let size = view.group(name)?.size;
            holds &= count.admits(size as usize);
            seen.push(format!("{name} {size}"));
        }
        Ok(Reading { holds, seen: format!("sizes {}", seen.join(", ")) })
    })
}

/// Matches deletions of a group's machines. A machine counts as soon as its removal is requested.
fn deletions(group: String) -> impl Prepare<Happening> {
    async move |world: &mut World| {
        world.groups().require(&group)?;
        let wanted = group.clone();
        Ok(Happening::new(format!("machines of \"{group}\" deleted"), move |change, _: &View| {
            facts_of(change, &wanted).iter().find_map(|fact| match fact {
                GroupFact::Removal { description, .. } => {
                    Some(Sighting::Match(description.clone()))
                }
                _ => None,
            })
        }))
    }
}

/// Matches the first sight of each machine that a group did not begin with. A pasted group begins
/// with as many as its first size.
fn launches(group: String) -> impl Prepare<Happening> {
    async move |world: &mut World| {
        world.groups().require(&group)?;
        let (wanted, of_tables) = (group.clone(), world.groups().first_machines());
        let first_size = world.driver.entries().iter().find_map(|entry| {
            facts_of(&entry.change, &wanted).iter().find_map(|fact| match fact {
                GroupFact::Size { size, .. } => Some(*size as usize),
                _ => None,
            })
        });
        let mut seen = HashSet::new();
        Ok(Happening::new(format!("machines of \"{group}\" launched"), move |change, _: &View| {
            facts_of(change, &wanted).iter().find_map(|fact| {
                let GroupFact::Machine(machine) = fact else { return None };
                let is_launch = seen.insert(machine.name.clone())
                    && Some(seen.len()) > first_size
                    && !of_tables.contains(&machine.name);
                is_launch.then(|| Sighting::Match(format!("{} was launched", machine.label)))
            })
        }))
    }
}

fn facts_of<'a>(change: &'a Change, group: &str) -> &'a [GroupFact] {
    match change {
        Change::Group { name, facts } if name == group => facts,
        _ => &[],
    }
}
