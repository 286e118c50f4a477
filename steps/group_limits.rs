//! The step that bounds a group's size and its nodes for a whole scenario.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;

use super::{
    Definition,
    groups::{label, scaled_group},
};
use crate::{
    judge::{Happening, Sighting},
    k8s::node::NodeExt,
    record::{Change, GroupFact, View},
    world::World,
};

pub fn definitions() -> Vec<Definition> {
    vec![Definition::absence(
        "node group {text} never has {more|fewer} than {number} nodes?",
        r#"node group "a" never has more than 2 nodes"#,
        "Or `fewer`. It bounds both the desired size and the number of registered nodes",
        |args| {
            let (group, side, limit) = (scaled_group(args), args.word(), args.number()? as usize);
            let is_ceiling = side == "more";
            if !is_ceiling && limit == 0 {
                return Err(
                    args.error("`never fewer than 0` is always true; ask for what you mean")
                );
            }
            let what = format!("{}: times with {side} than {limit} nodes", label(&group));
            args.absence(async move |world: &mut World| {
                world.groups().require(&group)?;
                let view = world.view();
                let nodes = view.group(&group).map_or(0, |it| view.nodes_of(it).len());
                let beyond = beyond(group.clone(), is_ceiling, limit, !is_ceiling && nodes < limit);
                Ok(Happening::new(&what, beyond))
            })
        },
    )]
}

/// Matches each size beyond the limit, and each coming or going of a node that leaves their number
/// beyond it. So a floor is not broken while the group's first nodes register, unless the group
/// `is_short` of them even now.
fn beyond(
    group: String,
    is_ceiling: bool,
    limit: usize,
    is_short: bool,
) -> impl FnMut(&Change, &View) -> Option<Sighting> {
    let is_beyond = move |count: usize| if is_ceiling { count > limit } else { count < limit };
    // A node can outlast its machine, so every provider id that the group has had is kept.
    let (mut last_nodes, mut ids) = (0, BTreeSet::new());
    move |change, view| {
        match change {
            Change::Group { name, facts } if *name == group => {
                let mut size = None;
                for fact in facts {
                    match fact {
                        GroupFact::Size { size: new, .. } => size = Some(*new as usize),
                        GroupFact::Deleted => size = Some(0),
                        GroupFact::Machine(machine) => ids.extend(machine.provider_id.clone()),
                        _ => {}
                    }
                }
                if let Some(size) = size.filter(|size| is_beyond(*size)) {
                    return Some(Sighting::Match(format!("size {size}")));
                }
            }
            Change::Node(_) => {}
            _ => return None,
        }
        let is_ours = |node: &&Node| node.provider_id().is_some_and(|id| ids.contains(id));
        let nodes = view.nodes().filter(is_ours).count();
        let before = std::mem::replace(&mut last_nodes, nodes);
        let has_moved_out = if is_ceiling { nodes > before } else { nodes < before || is_short };
        (has_moved_out && is_beyond(nodes)).then(|| Sighting::Match(format!("nodes {nodes}")))
    }
}
