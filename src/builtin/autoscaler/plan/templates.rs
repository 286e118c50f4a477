//! What a group's next node will be like.

use super::{DELETION_TAINT, Planner};
use crate::{
    api::{names::label, pod::PodExt},
    builtin::autoscaler::snapshot::{Group, Machinery, NodeInfo, Snapshot},
};

/// Taints with this prefix tell of one node's condition, not of its group.
const CONDITION_TAINTS: &str = "node.kubernetes.io/";

impl Planner {
    /// The best source first: a working node, the memory of one, the provider's word, any node.
    pub(super) fn template(&mut self, snapshot: &Snapshot, group: &Group) -> Option<Machinery> {
        let nodes = || group.instances.iter().filter_map(|instance| snapshot.node_of(instance));
        if let Some(working) = nodes().find(|node| node.takes_pods()) {
            self.templates.insert(group.id.clone(), like(working));
        }
        let known = self.templates.get(&group.id).or(group.advertised.as_ref()).cloned();
        let mut template = known.or_else(|| nodes().next().map(like))?;
        template.name = format!("template-node-for-{}", group.id);
        template.labels.insert(label::HOSTNAME.to_owned(), template.name.clone());
        Some(template)
    }
}

fn like(model: &NodeInfo) -> Machinery {
    let model = &model.machinery;
    let lasting = model
        .taints
        .iter()
        .filter(|t| !t.key.starts_with(CONDITION_TAINTS) && t.key != DELETION_TAINT);
    let mut template = Machinery {
        labels: model.labels.clone(),
        taints: lasting.cloned().collect(),
        capacity: model.capacity.clone(),
        allocatable: model.allocatable.clone(),
        ..Machinery::default()
    };
    model.pods.iter().filter(|pod| pod.pod.is_daemon()).for_each(|daemon| template.place(daemon));
    template
}
