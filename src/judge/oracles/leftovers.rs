//! What must not be left once an autoscaler has had its time.

use std::collections::BTreeMap;

use crate::{
    k8s::{
        names::{
            annotation::{DO_NOT_DISRUPT, SCALE_DOWN_DISABLED},
            taint::DELETION_CANDIDATE,
        },
        node::NodeExt,
        object::Object,
        pod::PodExt,
    },
    record::{Group, View},
};

/// Each group's minimum, where the record's bounds leave it out.
type Minimums = BTreeMap<String, u32>;

fn minimum(group: Group<'_>, minimums: &Minimums) -> Option<usize> {
    let (min, _) = group.bounds?;
    Some(minimums.get(group.name).map_or(min, |own| min.max(*own)) as usize)
}

/// The ready nodes that have no pod but those of daemons, and that their groups could do without.
pub fn empty_nodes(view: &View, minimums: &Minimums) -> Vec<String> {
    let of_group = |group: Group<'_>| {
        let nodes = view.nodes_of(group);
        let is_above =
            minimum(group, minimums).is_some_and(|min| nodes.len().min(group.size as usize) > min);
        let empty = nodes.into_iter().filter(move |node| {
            is_above
                && node.is_ready()
                && [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT]
                    .iter()
                    .all(|key| node.annotation(key) != Some("true"))
                && view.pods_on(node.name()).all(|pod| pod.is_daemon() || pod.is_finished())
        });
        empty.map(|node| node.name().to_owned())
    };
    view.groups().flat_map(of_group).collect()
}

/// The groups that are above their minimum, and have fewer nodes than their size.
pub fn missing_nodes(view: &View, minimums: &Minimums) -> Vec<String> {
    let short = view.groups().filter_map(|group| {
        let (size, nodes) = (group.size as usize, view.nodes_of(group).len());
        (size > nodes.max(minimum(group, minimums)?))
            .then(|| format!("\"{}\" with size {size} and nodes {nodes}", group.name))
    });
    short.collect()
}

/// The groups' nodes that are cordoned, or have a taint that speaks of their removal.
pub fn marked_nodes(view: &View) -> Vec<String> {
    let nodes = view.groups().flat_map(|group| view.nodes_of(group));
    let marked = nodes.filter(|node| node.is_leaving() || node.has_taint(DELETION_CANDIDATE));
    let described = marked.map(|node| {
        let keys: Vec<_> = node.taints().iter().map(|taint| taint.key.as_str()).collect();
        format!("{} ({})", node.name(), keys.join(", "))
    });
    described.collect()
}
