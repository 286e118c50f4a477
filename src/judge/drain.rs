//! The invariant that no machine is removed while pods that need an eviction run on it, or are
//! still within their grace period.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use k8s_openapi::api::core::v1::{Node, Pod};

use super::oracles::EXPENDABLE_BELOW;
use crate::{
    k8s::{
        names::taint,
        node::NodeExt,
        object::Object,
        pod::{PodExt, tolerates},
        reflector::Update,
    },
    record::{Change, Entry, GroupFact, View},
    time::Moment,
};

/// Judges the removal of nodes and instances. Each method takes the view from before the change.
#[derive(Default)]
pub struct DrainRule {
    /// The uids of the pods that were bound to a node after its drain began. A pod that tolerates
    /// every taint comes back like that, and no drain can prevent it.
    bound_after_cordon: HashSet<String>,
    /// For each node whose machine is going without a drain, by uid, whether a step caused that.
    /// The Node is deleted a little later, perhaps during another step.
    is_ended_by_step: HashMap<String, bool>,
    /// How long each pod that is slow to stop takes, by uid. Any other pod is gone so soon after its
    /// eviction that chance would decide whether it was there.
    stop_times: HashMap<String, Duration>,
    /// When the deletion of each of those pods began, by uid.
    stopping_since: HashMap<String, Moment>,
    /// The moment of the entry that is being judged.
    now: Moment,
}

impl DrainRule {
    /// Takes in a change, and describes it if the subject has removed a machine that was not
    /// drained.
    pub fn observe(&mut self, entry: &Entry, view: &View, is_of_step: bool) -> Option<String> {
        self.now = entry.at;
        match &entry.change {
            Change::StopTime { pod, time } => {
                self.stop_times.insert(pod.clone(), *time);
                None
            }
            Change::Pod(update) => {
                let pod = &update.object;
                if pod.is_deleting() && self.stop_times.contains_key(pod.id()) {
                    self.stopping_since.entry(pod.id().to_owned()).or_insert(entry.at);
                }
                self.note_binding(update, view);
                None
            }
            Change::Node(Update { object: node, deleted: true, .. }) => {
                let is_of_step = self.is_ended_by_step.remove(node.id()).unwrap_or(is_of_step);
                let pod = self.stranded_pod(node, view).filter(|_| !is_of_step)?;
                Some(format!("node {} was deleted while {pod}", node.name()))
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
        Some(format!("{termination} while {}", self.stranded_pod(node, view)?))
    }

    /// Describes a pod on the node that a drain would have had to evict, or to wait for.
    fn stranded_pod(&self, node: &Node, view: &View) -> Option<String> {
        let mut pods = (view.pods_on(node.name())).filter(|pod| {
            is_protected(pod)
                && !asks_to_stay(pod, node)
                && !self.bound_after_cordon.contains(pod.id())
        });
        pods.find_map(|pod| match pod.is_deleting() {
            false => pod.is_ready().then(|| format!("pod {} ran on it", pod.key())),
            true => (node.is_ready() && self.is_in_grace_period(pod))
                .then(|| format!("pod {} was still within its grace period on it", pod.key())),
        })
    }

    fn is_in_grace_period(&self, pod: &Pod) -> bool {
        let seconds = pod.metadata.deletion_grace_period_seconds.unwrap_or_default();
        let grace = Duration::from_secs(seconds.unsigned_abs());
        let times = self.stopping_since.get(pod.id()).zip(self.stop_times.get(pod.id()));
        times.is_some_and(|(since, time)| self.now < *since + grace.min(*time))
    }

    /// Takes note of a pod that is bound to a node whose drain has begun.
    fn note_binding(&mut self, Update { before, object, .. }: &Update<Pod>, view: &View) {
        if before.as_ref().is_none_or(|pod| pod.node_name().is_none())
            && object.node_name().and_then(|name| view.node(name)).is_some_and(NodeExt::is_leaving)
        {
            self.bound_after_cordon.insert(object.id().to_owned());
        }
    }
}

/// Whether the pod tolerates Karpenter's mark on its node, which is how a pod opts out of its drain.
fn asks_to_stay(pod: &Pod, node: &Node) -> bool {
    let mut marks = node.taints().iter().filter(|it| it.key == taint::DISRUPTED);
    marks.any(|mark| pod.tolerations().iter().any(|it| tolerates(it, mark)))
}

/// Whether the pod runs, and is of a kind that no autoscaler may just switch off.
fn is_protected(pod: &Pod) -> bool {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.phase() == "Running" && !pod.is_daemon() && priority >= EXPENDABLE_BELOW
}
