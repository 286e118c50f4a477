//! The invariant that no machine is removed while pods that need an eviction run on it.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::{Node, Pod};

use crate::{
    k8s::{
        names::taint,
        node::NodeExt,
        object::{Key, Object},
        pod::PodExt,
        reflector::Update,
    },
    record::{Change, GroupFact, View},
};

/// An autoscaler may by default ignore a pod whose priority is below this.
const EXPENDABLE_BELOW: i32 = -10;

/// Judges the removal of nodes and instances. Each method takes the view from before the change.
#[derive(Default)]
pub struct DrainRule {
    /// The uids of the pods that were bound to a node after its drain began. A pod that tolerates
    /// every taint comes back like that, and no drain can prevent it.
    bound_after_cordon: HashSet<String>,
    /// For each node whose machine is going without a drain, by uid, whether a step caused that.
    /// The Node is deleted a little later, perhaps during another step.
    is_ended_by_step: HashMap<String, bool>,
}

impl DrainRule {
    /// Takes in a change, and describes it if the subject has removed a machine that was not
    /// drained.
    pub fn observe(&mut self, change: &Change, view: &View, is_of_step: bool) -> Option<String> {
        match change {
            Change::Pod(update) => {
                self.note_binding(update, view);
                None
            }
            Change::Node(Update { object: node, deleted: true, .. }) => {
                let is_of_step = self.is_ended_by_step.remove(node.id()).unwrap_or(is_of_step);
                let pod = self.stranded_pod(node, view).filter(|_| !is_of_step)?;
                Some(format!("node {} was deleted while pod {pod} ran on it", node.name()))
            }
            Change::Group { facts, .. } => {
                let found = facts.iter().filter_map(|it| self.observe_fact(it, view, is_of_step));
                found.reduce(|first, _| first)
            }
            _ => None,
        }
    }

    fn observe_fact(&mut self, fact: &GroupFact, view: &View, is_of_step: bool) -> Option<String> {
        let (provider_id, termination) = match fact {
            GroupFact::Removal { description, provider_id: Some(id), drains: false } => {
                (id, Some(description))
            }
            GroupFact::DrainSkipped(id) => (id, None),
            _ => return None,
        };
        let node = view.node_with_provider_id(provider_id)?;
        self.is_ended_by_step.entry(node.id().to_owned()).or_insert(is_of_step);
        let termination = termination.filter(|_| !is_of_step)?;
        Some(format!("{termination} while pod {} ran on it", self.stranded_pod(node, view)?))
    }

    /// A pod on the node that a drain would have had to evict.
    fn stranded_pod(&self, node: &Node, view: &View) -> Option<Key> {
        view.pods_on(node.name())
            .find(|pod| needs_eviction(pod) && !self.bound_after_cordon.contains(pod.id()))
            .map(Object::key)
    }

    /// Takes note of a pod that is bound to a node whose drain has begun.
    fn note_binding(&mut self, Update { before, object, .. }: &Update<Pod>, view: &View) {
        if before.as_ref().is_none_or(|pod| pod.node_name().is_none())
            && object.node_name().and_then(|name| view.node(name)).is_some_and(is_draining)
        {
            self.bound_after_cordon.insert(object.id().to_owned());
        }
    }
}

fn is_draining(node: &Node) -> bool {
    node.is_cordoned() || node.taints().iter().any(|it| it.key == taint::TO_BE_DELETED)
}

fn needs_eviction(pod: &Pod) -> bool {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.is_running() && pod.is_ready() && !pod.is_daemon() && priority >= EXPENDABLE_BELOW
}
