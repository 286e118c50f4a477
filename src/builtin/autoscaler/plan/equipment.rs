//! New nodes that are Ready before their GPUs or devices have appeared.

use std::collections::{HashMap, HashSet};

use super::Planner;
use crate::{
    builtin::autoscaler::{fit::NodeId, group::Group, snapshot::Snapshot},
    k8s::object::Object,
};

impl Planner {
    /// The group's young nodes that lack GPUs or pools of devices which its other nodes, its last
    /// sample or its provider's description have. A node that still lacks them at the end of the
    /// startup time is taken as it is, since its drivers may have been removed on purpose.
    pub(super) fn underequipped(&self, snapshot: &Snapshot, group: &Group) -> HashSet<NodeId> {
        let members = || group.members().map(|(_, id)| (id, &snapshot.nodes[id]));
        let advertised = group.advertised.as_ref().map(|shape| (shape, &*group.equipment));
        let sampled = self.cached_sample(group).map(|it| (&*it.shape, &*it.equipment));
        let models = members().map(|(_, node)| (&*node.info.shape, &*node.equipment));

        let (mut expects_gpus, mut pools) = (false, HashMap::<&str, usize>::new());
        for (shape, equipment) in models.chain(advertised).chain(sampled) {
            expects_gpus |= shape.gpu_resource().is_some();
            for (driver, count) in equipment.devices.pools() {
                pools.entry(driver).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
        }
        let lacking = members().filter(|(_, node)| {
            let own = node.equipment.devices.pools();
            let lacks_gpus =
                expects_gpus && own.is_empty() && node.info.shape.gpu_resource().is_none();
            (lacks_gpus || pools.iter().any(|(driver, count)| own.get(driver) < Some(count)))
                && self.ages.of(node.info.id()) < self.settings.max_node_startup_time
        });
        lacking.map(|(id, _)| id).collect()
    }
}
