//! Which of a real node's taints tell of its state, and which of its group.

use k8s_openapi::api::core::v1::Taint;

use super::dump::NodeRecord;
use crate::k8s::{crds::karpenter::UNREGISTERED_TAINT, names::taint as taints};

/// The taints that come and go with a node's state, or with an autoscaler's intentions.
const PASSING_TAINTS: [&str; 7] = [
    taints::NOT_READY,
    taints::UNREACHABLE,
    taints::UNSCHEDULABLE,
    taints::TO_BE_DELETED,
    taints::DELETION_CANDIDATE,
    taints::DISRUPTED,
    UNREGISTERED_TAINT,
];
/// The conditions for which Kubernetes taints a node, under `node.kubernetes.io/`.
const CONDITIONS: [&str; 4] =
    ["disk-pressure", "memory-pressure", "pid-pressure", "network-unavailable"];

pub fn condition_of(taint_key: &str) -> Option<&str> {
    taint_key.strip_prefix("node.kubernetes.io/").filter(|it| CONDITIONS.contains(it))
}

/// Whether Kubernetes or an autoscaler sets this taint for a node's state.
pub fn is_for_state(taint_key: &str) -> bool {
    PASSING_TAINTS.contains(&taint_key) || condition_of(taint_key).is_some()
}

/// Whether an autoscaler had begun to remove the node.
pub fn is_going(node: &NodeRecord) -> bool {
    node.taints.iter().any(|it| [taints::TO_BE_DELETED, taints::DISRUPTED].contains(&&*it.key))
}

/// The taints that the node has neither for its state nor from an autoscaler.
pub fn lasting_taints(node: &NodeRecord) -> Vec<Taint> {
    let is_lasting =
        |it: &&Taint| !is_for_state(&it.key) && !it.key.starts_with("node.cloudprovider.");
    node.taints.iter().filter(is_lasting).cloned().collect()
}
