//! When the taint-eviction controller would delete a pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};

use super::health::Health;
use crate::k8s::{
    names::annotation::TAINTS_LOCKED,
    node::{NodeExt, taint},
    object::Object,
    pod::{PodExt, tolerates},
};

/// How long the pod tolerates its node's NoExecute taints. `None` means for ever.
///
/// A node that `is_simulated` counts as having the taint that goes with its health. The real
/// node-lifecycle controller lifts that when it first sees a node, which happens in wall time, and
/// the moment until it is put back must not start the toleration over.
pub fn toleration_time(pod: &Pod, node: &Node, is_simulated: bool) -> Option<Duration> {
    let is_kept = is_simulated && node.annotation(TAINTS_LOCKED).is_none();
    let due =
        Health::of(node).taint_key().filter(|_| is_kept).map(|key| taint(key, "", "NoExecute"));
    let taints = node.taints().iter().chain(&due).filter(|taint| taint.effect == "NoExecute");
    let limits =
        taints.filter_map(|taint| match pod.tolerations().iter().find(|t| tolerates(t, taint)) {
            Some(toleration) => toleration.toleration_seconds,
            None => Some(0),
        });
    limits
        .min()
        .map(|seconds| Duration::from_secs(seconds.clamp(0, i32::MAX.into()).unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dead_node_that_has_lost_its_taint_for_a_moment_still_counts_as_tainted() {
        let toleration = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 300});
        let pod = json!({"spec": {"containers": [], "tolerations": [toleration]}});
        let time = |status, is_simulated| {
            let node = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
            let (pod, node) = (serde_json::from_value(pod.clone()), serde_json::from_value(node));
            toleration_time(&pod.unwrap(), &node.unwrap(), is_simulated)
        };
        assert_eq!(time("Unknown", true), Some(Duration::from_secs(300)));
        assert_eq!([time("True", true), time("Unknown", false)], [None, None]);
    }
}
