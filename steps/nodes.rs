//! Steps that add nodes, and change them or their health.

use super::{
    Definition, Step, args::Args, definition::BuildResult, facts::Fact,
    group_tables::check_names_differ, node_columns,
};
use crate::{
    input::{cells::variant, manifest::ObjectRef, placement::NodeRef},
    k8s::{
        node::{is_label_value, parse_labels, parse_taints},
        object::is_dns_name,
    },
    sim::kubelet::LateHardware,
    world::{LoneNode, NodeChange, NodeChoice},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?nodes? outside any group",
            "nodes outside any group:",
            "A table with `name`, optionally `provider id`, and [the columns](world.md#nodes) \
             that describe a group's nodes. They have been ready for an hour",
            lone_nodes,
        )
        .with_table(),
        Definition::action(
            "(these nodes are|this node is) changed",
            "these nodes are changed:",
            "A table with `node`, such as `a/2` for the second of a group's first nodes, and any of \
             `labels`, `annotations`, `taints`, `capacity`, `allocatable` and `state`, which lists \
             `cordoned`, `unready` or `dead`",
            change_nodes,
        )
        .with_table(),
        Definition::action(
            "new nodes of {text} offer their {GPUs|devices} {duration} after they are ready",
            r#"new nodes of "a" offer their GPUs 5 minutes after they are ready"#,
            "Or `their devices`. A node with late GPUs gets its provider's accelerator label, if its \
             group has none",
            |args| {
                let group = args.group();
                let hardware =
                    if args.word() == "GPUs" { LateHardware::Gpus } else { LateHardware::Devices };
                let delay = args.duration()?;
                Step::new(async move |world| world.groups().delay_hardware(&group, hardware, delay))
            },
        ),
        Definition::action(
            "({number} nodes? of|the nodes? of) {text} dies?",
            r#"1 node of "a" dies"#,
            "The oldest that is alive, or with `the nodes of` all. Its kubelet falls silent, and \
             after 50 seconds the node is `Unknown` and unreachable. Its machine stays",
            |args| {
                let count = args.optional(Args::number).transpose()?;
                if count == Some(0) {
                    return Err(
                        args.error("with 0 nodes this step would do nothing; name at least 1")
                    );
                }
                set_powered(NodeChoice::OfGroup(args.group(), count), false)
            },
        ),
        Definition::action(
            "the nodes? of {text} comes? back",
            r#"the nodes of "a" come back"#,
            "Those that have died are ready again",
            |args| set_powered(NodeChoice::OfGroup(args.group(), None), true),
        ),
        Definition::action(
            "Node {text} {dies|comes back}",
            r#"Node "spare" dies"#,
            "Or `comes back`. For a node outside any group",
            |args| set_powered(NodeChoice::Lone(args.text()), args.word() != "dies"),
        ),
        Definition::action(
            "the nodes? of {text} becomes? {ready|unready}",
            r#"the nodes of "a" become unready"#,
            "Or `… become ready`. Pods leave an unready node after their toleration, by \
             default 5 minutes",
            |args| {
                let (group, ready) = (args.group(), args.word() == "ready");
                Step::new(async move |world| world.nodes().set_ready(&group, ready).await)
            },
        ),
        Definition::action(
            "the {node|machine}s? of {text} (is|are) patched with",
            r#"the nodes of "a" are patched with:"#,
            "Or `the machines`. A merge patch on each that the group has now",
            |args| {
                let (are_nodes, group) = (args.word() == "node", args.group());
                let kind = if are_nodes { "Node" } else { "Machine" };
                let patch = args.patch(kind)?;
                args.needs.include_kind(kind);
                Step::new(async move |world| match are_nodes {
                    true => world.nodes().patch_nodes(&group, &patch).await,
                    false => world.nodes().patch_machines(&group, &patch).await,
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
                    true => world.nodes().lock_taints(&group).await,
                    false => world.nodes().unlock_taints(&group).await,
                })
            },
        ),
    ]
}

fn set_powered(nodes: NodeChoice, is_on: bool) -> BuildResult {
    Step::new(async move |world| world.nodes().set_powered(&nodes, is_on).await)
}

fn lone_nodes(args: &mut Args<'_>) -> BuildResult {
    let rows =
        args.named_rows(&["name"], &[&node_columns::NAMES[..], &["provider id"]].concat())?;
    check_names_differ(&rows)?;
    let name = |text: &str| match is_dns_name(text) && is_label_value(text) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "\"{text}\" cannot name a node; use up to 63 lower-case letters, digits and hyphens"
        )),
    };
    let mut nodes = Vec::new();
    for row in &rows {
        let (hardware, labels, taints) = node_columns::read(args, row)?;
        let (name, provider_id) =
            (row.required("name", name)?, row.optional("provider id", str::parse)?);
        args.facts.push(Fact::Makes(ObjectRef::new("Node", None, &name)));
        nodes.push(LoneNode { name, provider_id, hardware, labels, taints });
    }
    args.needs.first_nodes = nodes.len().try_into().unwrap_or(u32::MAX);
    Step::new(async move |world| world.nodes().add(&nodes).await)
}

fn change_nodes(args: &mut Args<'_>) -> BuildResult {
    let columns = ["labels", "annotations", "taints", "capacity", "allocatable", "state"];
    let states = |text: &str| text.split(',').map(|word| variant(word.trim())).collect();
    let mut changes = Vec::new();
    for row in args.named_rows(&["node"], &columns)? {
        if columns.iter().all(|it| matches!(row.optional(it, Ok::<_, String>), Ok(None))) {
            return Err(row.error("this row changes nothing; fill in a cell, or remove it"));
        }
        let node: NodeRef = row.required("node", str::parse)?;
        let change = NodeChange {
            labels: row.optional("labels", parse_labels)?.unwrap_or_default(),
            annotations: row.optional("annotations", parse_labels)?.unwrap_or_default(),
            taints: row.optional("taints", parse_taints)?.unwrap_or_default(),
            capacity: row.optional("capacity", node_columns::resources)?.unwrap_or_default(),
            allocatable: row.optional("allocatable", node_columns::resources)?.unwrap_or_default(),
            states: row.optional::<_, String>("state", states)?.unwrap_or_default(),
        };
        node_columns::note_marks(args, &change.labels, &change.taints);
        args.facts.push(Fact::NamesNode(node.clone()));
        changes.push((node, change));
    }
    Step::new(async move |world| {
        let names = world.groups().node_names();
        for (node, change) in &changes {
            world.nodes().change(names.of(node)?, change).await?;
        }
        Ok(())
    })
}
