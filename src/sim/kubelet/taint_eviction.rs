//! When the taint-eviction controller would delete a pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};

use crate::k8s::{
    node::NodeExt,
    pod::{PodExt, tolerates},
};

/// How long the pod tolerates its node's NoExecute taints. `None` means for ever.
pub fn toleration_time(pod: &Pod, node: &Node) -> Option<Duration> {
    let taints = node.taints().iter().filter(|taint| taint.effect == "NoExecute");
    let limits =
        taints.filter_map(|taint| match pod.tolerations().iter().find(|t| tolerates(t, taint)) {
            Some(toleration) => toleration.toleration_seconds,
            None => Some(0),
        });
    limits
        .min()
        .map(|seconds| Duration::from_secs(seconds.clamp(0, i32::MAX.into()).unsigned_abs()))
}
