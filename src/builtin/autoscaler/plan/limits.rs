//! The cluster's limits on nodes, cores, memory and GPUs.

use super::GroupView;
use crate::{
    builtin::autoscaler::{
        Settings,
        fit::NodeShape,
        settings::{GIB, Range},
        snapshot::Snapshot,
    },
    k8s::{names::GPU_RESOURCE, quantity::Amount},
};

/// How much may still be added to the cluster or removed from it, within the cluster-wide limits.
#[derive(Clone)]
pub struct Limits {
    /// How many more nodes `--max-nodes-total` allows.
    pub nodes_left: usize,
    resources: Vec<Limit>,
}

/// The room between one resource's total and its minimum and maximum.
#[derive(Clone)]
struct Limit {
    /// `cpu`, `memory`, or a type of GPU.
    name: String,
    /// The node label that gives the GPU type. `None` for CPU and memory.
    type_label: Option<&'static str>,
    /// The amount that may still be added. Both existing and requested nodes count as used.
    headroom: Amount,
    /// The amount that may still be removed. Only existing nodes that are not being removed count.
    surplus: Amount,
}

impl Limit {
    /// How much of this resource the node has.
    fn share_of(&self, node: &NodeShape) -> Amount {
        match self.type_label {
            None => node.capacity.get(&self.name).rounded_up_to(Amount::whole(1)),
            Some(key) if node.labels.get(key) == Some(&self.name) => {
                node.capacity.get(node.gpu_resource().unwrap_or(GPU_RESOURCE))
            }
            Some(_) => Amount::ZERO,
        }
    }
}

impl Limits {
    pub fn new(settings: &Settings, snapshot: &Snapshot, groups: &[GroupView<'_>]) -> Self {
        let limit = |name: &str, type_label, range: Range, unit: i64| Limit {
            name: name.to_owned(),
            type_label,
            headroom: Amount::whole(i64::from(range.max) * unit),
            surplus: Amount::whole(-i64::from(range.min) * unit),
        };
        let mut resources = vec![
            limit("cpu", None, settings.cores_total, 1),
            limit("memory", None, settings.memory_total, GIB),
        ];
        let gpus = settings.gpu_total.iter();
        resources.extend(gpus.map(|(name, range)| {
            limit(name, Some(settings.cloud_provider.accelerator_label()), *range, 1)
        }));
        let nodes_left = Some(settings.max_nodes_total as usize).filter(|most| *most > 0);
        let mut limits = Self { nodes_left: nodes_left.unwrap_or(usize::MAX), resources };

        for node in snapshot.nodes.iter().map(|node| &node.info.shape) {
            limits.add(node, 1);
            limits.resources.iter_mut().for_each(|r| r.surplus = r.surplus + r.share_of(node));
        }
        let unknown = NodeShape::default();
        for GroupView { group, census, template, .. } in groups {
            let nodeless = (group.target as usize).saturating_sub(group.members().count());
            let template = template.as_ref().map_or(&unknown, |template| &template.shape);
            limits.add(template, nodeless);
            // A new node reports its GPUs only once their driver runs, so count the template's
            // until then.
            for (_, id) in group.members() {
                let node = &snapshot.nodes[id].info.shape;
                for limit in
                    limits.resources.iter_mut().filter(|r| r.share_of(node) == Amount::ZERO)
                {
                    limit.headroom = limit.headroom - limit.share_of(template);
                }
            }
            census
                .deleting
                .iter()
                .for_each(|id| limits.note_removal(&snapshot.nodes[*id].info.shape));
        }
        limits
    }

    /// How many nodes like `node` may be added.
    pub fn room_for(&self, node: &NodeShape) -> usize {
        let rooms = self.resources.iter().map(|limit| limit.headroom.holds(limit.share_of(node)));
        rooms.fold(self.nodes_left, usize::min)
    }

    /// The names of the resources whose maximum one more node like `node` would exceed, if any.
    pub fn exceeded_by(&self, node: &NodeShape) -> Option<String> {
        self.names(|limit| limit.headroom.holds(limit.share_of(node)) == 0)
    }

    /// The names of the resources that would fall below their minimum without `node`, if any.
    pub fn needed_for(&self, node: &NodeShape) -> Option<String> {
        self.names(|limit| limit.surplus.holds(limit.share_of(node)) == 0)
    }

    /// Counts `count` nodes like `node` against the maximums.
    pub fn add(&mut self, node: &NodeShape, count: usize) {
        self.nodes_left = self.nodes_left.saturating_sub(count);
        self.resources
            .iter_mut()
            .for_each(|r| r.headroom = r.headroom - r.share_of(node).times(count));
    }

    /// Counts the node's removal against the minimums. The headroom does not grow until the node is
    /// really gone.
    pub fn note_removal(&mut self, node: &NodeShape) {
        self.resources.iter_mut().for_each(|r| r.surplus = r.surplus - r.share_of(node));
    }

    /// The names of the chosen limits, joined by commas. `None` if none is chosen.
    fn names(&self, chosen: impl Fn(&&Limit) -> bool) -> Option<String> {
        let names: Vec<_> = self.resources.iter().filter(chosen).map(|r| r.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}
