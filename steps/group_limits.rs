//! The step that bounds a group's size and its nodes for a whole scenario.

use super::{
    Definition,
    groups::{label, scaled_group},
};
use crate::{
    judge::{Happening, Sighting},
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
                Ok(Happening::new(&what, beyond(group.clone(), is_ceiling, limit)))
            })
        },
    )]
}

/// Matches each size beyond the limit, and each coming or going of a node that leaves their number
/// beyond it. So a floor is not broken while the group's first nodes register.
fn beyond(
    group: String,
    is_ceiling: bool,
    limit: usize,
) -> impl FnMut(&Change, &View) -> Option<Sighting> {
    let is_beyond = move |count: usize| if is_ceiling { count > limit } else { count < limit };
    let mut last_nodes = 0;
    move |change, view| {
        match change {
            Change::Group { name, facts } if *name == group => {
                let size = facts.iter().find_map(|fact| match fact {
                    GroupFact::Size { size, .. } => Some(*size as usize),
                    GroupFact::Deleted => Some(0),
                    _ => None,
                });
                if let Some(size) = size.filter(|size| is_beyond(*size)) {
                    return Some(Sighting::Match(format!("size {size}")));
                }
            }
            Change::Node(_) => {}
            _ => return None,
        }
        let nodes = view.nodes_of(view.group(&group).ok()?).len();
        let before = std::mem::replace(&mut last_nodes, nodes);
        let has_moved_out = if is_ceiling { nodes > before } else { nodes < before };
        (has_moved_out && is_beyond(nodes)).then(|| Sighting::Match(format!("nodes {nodes}")))
    }
}
