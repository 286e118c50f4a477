//! Steps that add nodes, and change them or their health.

use super::{
    Definition, Step, args::Args, definition::BuildResult, facts::Fact,
    group_tables::check_names_differ, node_columns,
};
use crate::{
    input::manifest::ObjectRef,
    k8s::{node::is_label_value, object::is_dns_name},
    sim::kubelet::LateHardware,
    world::{LoneNode, NodeChoice},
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
