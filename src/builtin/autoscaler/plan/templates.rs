//! Template nodes, which predict what a group's next node will be like.

use std::sync::Arc;

use super::Planner;
use crate::{
    builtin::autoscaler::{
        digest::{PodInfo, PodOwner},
        fit::{NodeId, NodeShape, PodShape, SimulatedNode},
        group::Group,
        snapshot::{NodeWithPods, Snapshot},
    },
    k8s::{
        names::{
            label,
            taint::{DELETION_CANDIDATE, TO_BE_DELETED},
        },
        object::Object,
    },
};

/// The key prefixes of taints that describe one node's condition, and are left out of templates.
const STATUS_TAINTS: [&str; 6] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "NodeWithImpairedVolumes",
    TO_BE_DELETED,
    DELETION_CANDIDATE,
];

/// A node on which a template is based, with its DaemonSet and static pods. It may no longer exist.
#[derive(Clone)]
struct SampleNode {
    shape: Arc<NodeShape>,
    daemons: Vec<Arc<PodInfo>>,
}

/// A sample of a group's working node. It is valid only while the provider still advertises the
/// same node as when the sample was taken.
pub struct CachedSample {
    sample: SampleNode,
    advertised: Option<NodeShape>,
}

impl SampleNode {
    fn of(node: &NodeWithPods) -> Self {
        let daemons = node.pods.iter().filter(|pod| pod.is_daemon() && !pod.shape.is_terminating);
        Self { shape: node.info.shape.clone(), daemons: daemons.cloned().collect() }
    }
}

/// A group's next node, with the DaemonSet and static pods that will run on it.
pub struct Template {
    pub shape: NodeShape,
    daemons: Vec<Arc<PodShape>>,
}

impl Template {
    /// Makes a simulated node from the template. `id` makes its name and hostname label unique.
    pub fn node(&self, id: NodeId) -> SimulatedNode {
        let mut shape = self.shape.clone();
        shape.name = format!("{}-{id}", shape.name);
        shape.labels.insert(label::HOSTNAME.to_owned(), shape.name.clone());
        SimulatedNode::new(Arc::new(shape), self.daemons.iter().cloned())
    }
}

impl Planner {
    /// Builds the group's template from the first source available: a working node, the cached
    /// sample of one, the provider's description, or any node of the group.
    pub(super) fn template(&mut self, snapshot: &Snapshot, group: &Group) -> Option<Template> {
        let nodes = || group.members().map(|(_, id)| &snapshot.nodes[id]);
        let takes_pods =
            |node: &&NodeWithPods| self.is_working(&node.info) && !node.info.shape.is_cordoned;
        if let Some(working) = nodes().find(takes_pods) {
            let (sample, advertised) = (SampleNode::of(working), group.advertised.clone());
            self.samples.insert(group.id.clone(), CachedSample { sample, advertised });
        }
        let advertised = || {
            let shape = Arc::new(group.advertised.clone()?);
            Some(SampleNode { shape, daemons: Vec::new() })
        };
        let cached = self.samples.get(&group.id).filter(|then| then.advertised == group.advertised);
        let cached = cached.map(|then| then.sample.clone());
        let sample = cached.or_else(advertised).or_else(|| nodes().next().map(SampleNode::of))?;

        let mut shape = NodeShape {
            name: format!("template-node-for-{}", group.id),
            is_cordoned: false,
            ..(*sample.shape).clone()
        };
        shape.labels.insert(label::HOSTNAME.to_owned(), shape.name.clone());
        shape.taints.retain(|taint| !self.is_transient_taint(&taint.key));
        Some(Template { daemons: daemons(snapshot, &sample, &shape), shape })
    }

    /// Whether the taint with this key is a status or startup taint, which templates leave out.
    fn is_transient_taint(&self, taint: &str) -> bool {
        STATUS_TAINTS.iter().any(|prefix| taint.starts_with(prefix))
            || self.settings.status_taint.iter().any(|listed| listed == taint)
            || self.is_startup_taint(taint)
    }
}

/// The sample's static pods, and a pod of each DaemonSet that would run on `node`.
fn daemons(snapshot: &Snapshot, sample: &SampleNode, node: &NodeShape) -> Vec<Arc<PodShape>> {
    let sets = snapshot.daemon_sets.iter();
    let drawn = sets.filter(|set| set.shape.selects(node) && set.shape.untolerated(node).is_none());
    let of_sets = drawn.map(|set| {
        // Prefer a real pod, which includes what admission added to the DaemonSet's template.
        let is_its =
            |pod: &&Arc<PodInfo>| matches!(&pod.owner, PodOwner::DaemonSet(uid) if uid == set.id());
        sample.daemons.iter().find(is_its).map_or(&set.shape, |pod| &pod.shape)
    });
    let statics = sample.daemons.iter().filter(|pod| pod.owner == PodOwner::Kubelet);
    of_sets.chain(statics.map(|pod| &pod.shape)).cloned().collect()
}
