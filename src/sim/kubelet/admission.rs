//! A kubelet's own check that a pod fits its node, which matters for pods that go round the
//! scheduler.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;

use crate::k8s::quantity::{Amount, Resources};

/// The reason for which the kubelet rejects a pod that requests `wanted`, if it does. `used` is what
/// the pods that it has admitted request.
pub fn rejection(pod: &Pod, wanted: &Resources, node: &Node, used: &Resources) -> Option<String> {
    let allocatable = Resources::from_api(node.status.as_ref()?.allocatable.as_ref());
    let lacking = wanted.iter().find(|(name, amount)| {
        // A kubelet ignores an extended resource that it does not have at all.
        let is_checked = !name.contains('/') || allocatable.get(name) > Amount::ZERO;
        is_checked && *amount > Amount::ZERO && used.get(name) + *amount > allocatable.get(name)
    });
    if let Some((name, _)) = lacking {
        return Some(format!("OutOf{name}"));
    }
    let mut selector = pod.spec.as_ref()?.node_selector.iter().flatten();
    let is_elsewhere = selector.any(|(key, value)| node.labels().get(key) != Some(value));
    is_elsewhere.then(|| "NodeAffinity".to_owned())
}
