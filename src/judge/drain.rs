//! The invariant that no machine is removed while pods that need an eviction run on it.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Node, Pod};

use crate::{
    k8s::{names::taint, node::NodeExt, object::Object, pod::PodExt, reflector::Update},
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
    /// The nodes whose instances a step terminated. Their Node objects are deleted a little later.
    terminated_by_step: HashSet<String>,
}

impl DrainRule {
    /// Describes the change if it removes a machine that was not drained.
    pub fn violation(&self, change: &Change, view: &View) -> Option<String> {
        let deleted = match change {
            Change::Node(Update { object, deleted: true, .. })
                if !self.terminated_by_step.contains(object.name()) =>
            {
                Some((object.name(), format!("node {} was deleted", object.name())))
            }
            _ => None,
        };
        deleted.into_iter().chain(undrained_removals(change, view)).find_map(|(node, removal)| {
            let pod = view
                .pods_on(node)
                .find(|pod| needs_eviction(pod) && !self.bound_after_cordon.contains(pod.id()))?;
            Some(format!("{removal} while pod {} ran on it", pod.key()))
        })
    }

    /// Takes note of a termination that a step caused.
    pub fn excuse(&mut self, change: &Change, view: &View) {
        let removals = undrained_removals(change, view).into_iter();
        self.terminated_by_step.extend(removals.map(|(node, _)| node.to_owned()));
    }

    /// Takes note of a pod that is bound to a node whose drain has begun.
    pub fn observe(&mut self, change: &Change, view: &View) {
        if let Change::Pod(Update { before, object, .. }) = change
            && before.as_ref().is_none_or(|pod| pod.node_name().is_none())
            && object.node_name().and_then(|name| view.node(name)).is_some_and(is_draining)
        {
            self.bound_after_cordon.insert(object.id().to_owned());
        }
    }
}

/// The node and the description of each removal in the change that no provider will drain.
fn undrained_removals<'a>(change: &Change, view: &'a View) -> Vec<(&'a str, String)> {
    let Change::Group { facts, .. } = change else { return Vec::new() };
    let removals = facts.iter().filter_map(|fact| match fact {
        GroupFact::Removal { description, provider_id: Some(provider_id), drains: false } => {
            Some((view.node_with_provider_id(provider_id)?.name(), description.clone()))
        }
        _ => None,
    });
    removals.collect()
}

fn is_draining(node: &Node) -> bool {
    node.is_cordoned() || node.taints().iter().any(|it| it.key == taint::TO_BE_DELETED)
}

fn needs_eviction(pod: &Pod) -> bool {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.is_running() && pod.is_ready() && !pod.is_daemon() && priority >= EXPENDABLE_BELOW
}
