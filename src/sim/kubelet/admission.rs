//! A kubelet's own check that a pod fits its node, which matters for pods that go round the
//! scheduler.

use k8s_openapi::api::core::v1::{Node, NodeSelectorTerm, Pod};
use kube::ResourceExt;

use crate::k8s::{
    object::{Object, labels},
    ports::host_ports,
    quantity::{Amount, Resources},
    suitability::holds,
};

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

/// The reason for which the kubelet rejects a pod that was not there yet when the scenario began. A
/// pod that was may have outlived its node's labels. `neighbours` are the pods that it has admitted.
pub fn rejection_of_newcomer<'a>(
    pod: &Pod,
    node: &Node,
    neighbours: impl Iterator<Item = &'a Pod>,
) -> Option<String> {
    let spec = pod.spec.as_ref()?;
    let affinity = spec.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
    let required =
        affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
    if required.is_some_and(|it| !it.node_selector_terms.iter().any(|term| selects(term, node))) {
        return Some("NodeAffinity".to_owned());
    }
    let wanted = host_ports(spec);
    let mut taken = neighbours.filter_map(|it| it.spec.as_ref()).flat_map(host_ports);
    let clashes =
        !wanted.is_empty() && taken.any(|port| wanted.iter().any(|it| it.clashes_with(&port)));
    clashes.then(|| "NodePorts".to_owned())
}

fn selects(term: &NodeSelectorTerm, node: &Node) -> bool {
    let fields = labels([("metadata.name", node.name())]);
    let on_labels = term.match_expressions.iter().flatten().map(|it| holds(it, node.labels()));
    let on_fields = term.match_fields.iter().flatten().map(|it| holds(it, &fields));
    on_labels.chain(on_fields).reduce(|all, it| all && it).unwrap_or(false)
}
