//! What a group's next node will be like.

use std::sync::Arc;

use super::Planner;
use crate::{
    builtin::autoscaler::{
        digest::{Keeper, PodInfo},
        fit::{Machinery, NodeId, Shape, SimulatedNode},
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

/// Taints that begin so tell of one node, not of its group.
const STATUS_TAINTS: [&str; 6] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "NodeWithImpairedVolumes",
    TO_BE_DELETED,
    DELETION_CANDIDATE,
];

/// A node to take after, which may be long gone.
#[derive(Clone)]
struct Model {
    machinery: Arc<Machinery>,
    daemons: Vec<Arc<PodInfo>>,
}

/// It holds for as long as the provider advertises what it did then.
pub struct Remembered {
    model: Model,
    advertised: Option<Machinery>,
}

impl Model {
    fn of(node: &NodeWithPods) -> Self {
        let daemons = node.pods.iter().filter(|pod| pod.is_daemon() && !pod.shape.is_terminating);
        Self { machinery: node.info.machinery.clone(), daemons: daemons.cloned().collect() }
    }
}

pub struct Template {
    pub machinery: Machinery,
    daemons: Vec<Arc<Shape>>,
}

impl Template {
    /// `id` gives the node a name of its own.
    pub fn node(&self, id: NodeId) -> SimulatedNode {
        let mut machinery = self.machinery.clone();
        machinery.name = format!("{}-{id}", machinery.name);
        machinery.labels.insert(label::HOSTNAME.to_owned(), machinery.name.clone());
        SimulatedNode::new(Arc::new(machinery), self.daemons.iter().cloned())
    }
}

impl Planner {
    /// The best source first: a working node, the memory of one, the provider's word, any node.
    pub(super) fn template(&mut self, snapshot: &Snapshot, group: &Group) -> Option<Template> {
        let nodes = || group.members().map(|(_, id)| &snapshot.nodes[id]);
        let takes_pods =
            |node: &&NodeWithPods| self.is_working(&node.info) && !node.info.machinery.is_cordoned;
        if let Some(working) = nodes().find(takes_pods) {
            let (model, advertised) = (Model::of(working), group.advertised.clone());
            self.models.insert(group.id.clone(), Remembered { model, advertised });
        }
        let advertised = || {
            let machinery = Arc::new(group.advertised.clone()?);
            Some(Model { machinery, daemons: Vec::new() })
        };
        let remembered =
            self.models.get(&group.id).filter(|then| then.advertised == group.advertised);
        let remembered = remembered.map(|then| then.model.clone());
        let model = remembered.or_else(advertised).or_else(|| nodes().next().map(Model::of))?;

        let mut machinery = Machinery {
            name: format!("template-node-for-{}", group.id),
            is_cordoned: false,
            ..(*model.machinery).clone()
        };
        machinery.labels.insert(label::HOSTNAME.to_owned(), machinery.name.clone());
        machinery.taints.retain(|taint| !self.is_passing(&taint.key));
        Some(Template { daemons: daemons(snapshot, &model, &machinery), machinery })
    }

    fn is_passing(&self, taint: &str) -> bool {
        STATUS_TAINTS.iter().any(|prefix| taint.starts_with(prefix))
            || self.settings.status_taint.iter().any(|listed| listed == taint)
            || self.is_startup_taint(taint)
    }
}

/// The model's static pods, and a pod of each DaemonSet that will want the node.
fn daemons(snapshot: &Snapshot, model: &Model, node: &Machinery) -> Vec<Arc<Shape>> {
    let sets = snapshot.daemon_sets.iter();
    let drawn = sets.filter(|set| set.shape.selects(node) && set.shape.untolerated(node).is_none());
    let of_sets = drawn.map(|set| {
        // A real pod shows what admission has added to the DaemonSet's template.
        let is_its =
            |pod: &&Arc<PodInfo>| matches!(&pod.keeper, Keeper::DaemonSet(uid) if uid == set.id());
        model.daemons.iter().find(is_its).map_or(&set.shape, |pod| &pod.shape)
    });
    let statics = model.daemons.iter().filter(|pod| pod.keeper == Keeper::Kubelet);
    of_sets.chain(statics.map(|pod| &pod.shape)).cloned().collect()
}
