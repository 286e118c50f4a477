//! Template nodes, which predict what a group's next node will be like.

use std::{cmp::Reverse, sync::Arc};

use super::Planner;
use crate::{
    builtin::autoscaler::{
        digest::{PodInfo, PodOwner},
        fit::{Equipment, NodeId, NodeShape, PodShape, SimulatedNode},
        group::Group,
        snapshot::{NodeWithPods, Snapshot},
    },
    k8s::{
        names::{
            label,
            taint::{DELETION_CANDIDATE, NOT_READY, TO_BE_DELETED, UNSCHEDULABLE},
        },
        object::Object,
        quantity::Amount,
    },
};

const STATUS_TAINT_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";
/// The keys of taints that describe one node's condition, and are left out of templates.
const STATUS_TAINTS: [&str; 14] = [
    NOT_READY,
    UNSCHEDULABLE,
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/out-of-service",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
    TO_BE_DELETED,
    DELETION_CANDIDATE,
];

/// A node on which a template is based, with its DaemonSet and static pods. It may no longer exist.
#[derive(Clone)]
pub struct SampleNode {
    pub shape: Arc<NodeShape>,
    pub equipment: Arc<Equipment>,
    daemons: Vec<Arc<PodInfo>>,
}

/// A sample of a group's working node. It is valid only while the provider still advertises the
/// same node as when the sample was taken.
pub struct CachedSample {
    sample: SampleNode,
    advertised: Option<NodeShape>,
}

impl SampleNode {
    fn of(snapshot: &Snapshot, node: &NodeWithPods) -> Self {
        let daemons = node.pods.iter().filter(|pod| pod.is_daemon() && !pod.shape.is_terminating);
        // On a new node the daemons will hold their devices again, and all others will be free.
        let held = daemons.clone().flat_map(|pod| snapshot.context.devices.held_by(&pod.shape));
        let equipment = Arc::new(Equipment {
            attach_limits: node.equipment.attach_limits.clone(),
            devices: node.equipment.devices.renewed(&held.collect()),
        });
        Self { shape: node.info.shape.clone(), equipment, daemons: daemons.cloned().collect() }
    }
}

/// A group's next node, with the DaemonSet and static pods that will run on it.
pub struct Template {
    pub shape: NodeShape,
    equipment: Arc<Equipment>,
    daemons: Vec<Arc<PodShape>>,
}

impl Template {
    /// Makes a simulated node from the template. `id` makes its name and hostname label unique.
    pub fn node(&self, id: NodeId) -> SimulatedNode {
        let mut shape = self.shape.clone();
        shape.name = format!("{}-{id}", shape.name);
        shape.labels.insert(label::HOSTNAME.to_owned(), shape.name.clone());
        SimulatedNode::new(Arc::new(shape), self.equipment.clone(), self.daemons.iter().cloned())
    }
}

impl Planner {
    /// Builds the group's template from the first source available: a working node, the cached
    /// sample of one, the provider's description, or any node of the group.
    pub(super) fn template(&mut self, snapshot: &Snapshot, group: &Group) -> Option<Template> {
        let underequipped = self.underequipped(snapshot, group);
        let working = group.members().filter(|(_, id)| !underequipped.contains(id));
        let working = working.map(|(_, id)| &snapshot.nodes[id]);
        let working = working.filter(|node| self.is_working(node) && !node.info.shape.is_cordoned);
        // A node on which a driver has not come up would make a poor model.
        let fullest = working.min_by_key(|NodeWithPods { info, equipment, .. }| {
            let (has_gpus, pools) =
                (info.shape.gpu_resource().is_some(), equipment.devices.pools());
            Reverse((has_gpus, pools.len(), equipment.attach_limits.len()))
        });
        if let Some(node) = fullest {
            let (sample, advertised) = (SampleNode::of(snapshot, node), group.advertised.clone());
            self.samples.insert(group.id.clone(), CachedSample { sample, advertised });
        }
        let advertised = || {
            let (shape, equipment) = (Arc::new(group.advertised.clone()?), group.equipment.clone());
            Some(SampleNode { shape, equipment, daemons: Vec::new() })
        };
        let any =
            || group.members().next().map(|(_, id)| SampleNode::of(snapshot, &snapshot.nodes[id]));
        let mut sample = self.cached_sample(group).cloned().or_else(advertised).or_else(any)?;

        if !self.settings.enable_csi_node_aware_scheduling {
            Arc::make_mut(&mut sample.equipment).attach_limits.clear();
        }

        let mut shape = NodeShape {
            name: format!("template-node-for-{}", group.id),
            is_cordoned: sample.shape.is_cordoned && !self.settings.scale_from_unschedulable,
            ..(*sample.shape).clone()
        };
        shape.labels.insert(label::HOSTNAME.to_owned(), shape.name.clone());
        shape.taints.retain(|taint| !self.is_transient_taint(&taint.key));
        Some(Template {
            daemons: daemons(snapshot, &sample, &shape, self.settings.force_ds),
            equipment: sample.equipment,
            shape,
        })
    }

    /// The group's last sample, unless the provider has described its nodes differently since.
    pub(super) fn cached_sample(&self, group: &Group) -> Option<&SampleNode> {
        let cached = self.samples.get(&group.id).filter(|then| then.advertised == group.advertised);
        cached.map(|then| &then.sample)
    }

    /// Whether the taint with this key is a status or startup taint, which templates leave out.
    fn is_transient_taint(&self, taint: &str) -> bool {
        STATUS_TAINTS.contains(&taint)
            || taint.starts_with(STATUS_TAINT_PREFIX)
            || self.settings.status_taint.iter().any(|listed| listed == taint)
            || self.is_startup_taint(taint)
    }
}

/// The daemons that would run on `node`. The sample's own pods are preferred to their DaemonSets'
/// templates, because they include what admission has added. If `is_forced`, even a daemon that does
/// not fit is counted, so that it leaves no room for other pods.
fn daemons(
    snapshot: &Snapshot,
    sample: &SampleNode,
    node: &NodeShape,
    is_forced: bool,
) -> Vec<Arc<PodShape>> {
    let is_of =
        |pod: &PodInfo, uid: &str| matches!(&pod.owner, PodOwner::DaemonSet(own) if own == uid);
    let (drawn, others): (Vec<_>, Vec<_>) = (snapshot.daemon_sets.iter())
        .partition(|set| set.shape.selects(node) && set.shape.untolerated(node).is_none());
    let kept = sample.daemons.iter().filter(|pod| !others.iter().any(|set| is_of(pod, set.id())));
    let mut pods: Vec<_> = kept.map(|pod| pod.shape.clone()).collect();

    let mut free = node.allocatable.clone();
    pods.iter().for_each(|pod| free.subtract(&pod.requests));
    for set in drawn.iter().filter(|set| !sample.daemons.iter().any(|pod| is_of(pod, set.id()))) {
        // A pod that is too large for the node stays pending, and takes no room.
        if is_forced
            || set
                .shape
                .requests
                .iter()
                .all(|(name, wanted)| wanted <= free.get(name).max(Amount::ZERO))
        {
            free.subtract(&set.shape.requests);
            pods.push(set.shape.clone());
        }
    }
    pods
}
