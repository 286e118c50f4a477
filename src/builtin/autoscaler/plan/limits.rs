//! The cluster's limits on nodes, cores, memory and GPUs.

use super::GroupView;
use crate::{
    builtin::autoscaler::{
        Settings,
        fit::Machinery,
        settings::{GIB, Range},
        snapshot::Snapshot,
    },
    k8s::{names::GPU_RESOURCE, quantity::Amount},
};

pub struct Limits {
    /// How many more nodes there may be.
    pub nodes_left: usize,
    resources: Vec<Limit>,
}

struct Limit {
    /// `cpu`, `memory`, or a type of GPU.
    name: String,
    /// For GPUs, the label that gives their type.
    type_label: Option<&'static str>,
    /// What may still be added, with all that exists or is asked for counted.
    headroom: Amount,
    /// What may still be removed, with only the nodes that are there to stay counted.
    surplus: Amount,
}

impl Limit {
    fn share_of(&self, node: &Machinery) -> Amount {
        match self.type_label {
            None => node.capacity.get(&self.name).rounded_up_to(Amount::whole(1)),
            Some(key) if node.labels.get(key) == Some(&self.name) => {
                node.capacity.get(GPU_RESOURCE)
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

        for node in snapshot.nodes.iter().map(|node| &node.info.machinery) {
            limits.add(node, 1);
            limits.resources.iter_mut().for_each(|r| r.surplus = r.surplus + r.share_of(node));
        }
        let unknown = Machinery::default();
        for GroupView { group, census, template, .. } in groups {
            let nodeless = (group.target as usize).saturating_sub(group.members().count());
            let template = template.as_ref().map_or(&unknown, |template| &template.machinery);
            limits.add(template, nodeless);
            // A new node shows its GPUs only once their driver is there.
            for (_, id) in group.members() {
                let node = &snapshot.nodes[id].info.machinery;
                for limit in
                    limits.resources.iter_mut().filter(|r| r.share_of(node) == Amount::ZERO)
                {
                    limit.headroom = limit.headroom - limit.share_of(template);
                }
            }
            census.deleting.iter().for_each(|id| limits.take(&snapshot.nodes[*id].info.machinery));
        }
        limits
    }

    /// How many such nodes may be added.
    pub fn room_for(&self, node: &Machinery) -> usize {
        let rooms = self.resources.iter().map(|limit| limit.headroom.holds(limit.share_of(node)));
        rooms.fold(self.nodes_left, usize::min)
    }

    /// The resources of which one such node would be too much.
    pub fn exceeded_by(&self, node: &Machinery) -> Option<String> {
        self.names(|limit| limit.headroom.holds(limit.share_of(node)) == 0)
    }

    /// The resources of which too little would be left without the node.
    pub fn needed_for(&self, node: &Machinery) -> Option<String> {
        self.names(|limit| limit.surplus.holds(limit.share_of(node)) == 0)
    }

    pub fn add(&mut self, node: &Machinery, count: usize) {
        self.nodes_left = self.nodes_left.saturating_sub(count);
        self.resources
            .iter_mut()
            .for_each(|r| r.headroom = r.headroom - r.share_of(node).times(count));
    }

    /// Its share is not free for others until it is gone.
    pub fn take(&mut self, node: &Machinery) {
        self.resources.iter_mut().for_each(|r| r.surplus = r.surplus - r.share_of(node));
    }

    fn names(&self, chosen: impl Fn(&&Limit) -> bool) -> Option<String> {
        let names: Vec<_> = self.resources.iter().filter(chosen).map(|r| r.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}
