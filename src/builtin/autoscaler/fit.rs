//! Whether a pod fits on a node, in the scheduler's words.

use k8s_openapi::api::core::v1::{
    Container, NodeSelectorRequirement, NodeSelectorTerm, Pod, PodSpec,
};

use super::snapshot::{Machinery, PodInfo};
use crate::api::{
    pod::{PodExt, is_sidecar, tolerates},
    quantity::{Amount, Resources},
};

/// What a pod takes of a node, its slot among the node's pods included.
pub fn requests(pod: &Pod) -> Resources {
    let of = |container: &Container| {
        Resources::from_api(container.resources.as_ref().and_then(|r| r.requests.as_ref()))
    };
    let (mut total, mut start_up_peak) = (Resources::default(), Resources::default());
    for container in pod.init_containers() {
        // Each init container runs beside the sidecars that came before it.
        let mut meanwhile = total.clone();
        meanwhile.add(&of(container));
        start_up_peak.raise_to(&meanwhile);
        if is_sidecar(container) {
            total = meanwhile;
        }
    }
    pod.containers().iter().for_each(|container| total.add(&of(container)));
    total.raise_to(&start_up_peak);
    total.add(&Resources::from_api(pod.spec.as_ref().and_then(|spec| spec.overhead.as_ref())));
    total.set("pods", Amount::whole(1));
    total
}

/// Why the pod does not fit, if it does not.
pub fn obstacle(pod: &PodInfo, node: &Machinery) -> Option<String> {
    let mut taints = node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
    if let Some(taint) =
        taints.find(|taint| !pod.pod.tolerations().iter().any(|t| tolerates(t, taint)))
    {
        let value = taint.value.as_deref().unwrap_or_default();
        return Some(format!("node(s) had untolerated taint {{{}: {value}}}", taint.key));
    }
    if !pod.pod.spec.as_ref().is_none_or(|spec| selects_node(spec, node)) {
        return Some("node(s) didn't match Pod's node affinity/selector".to_owned());
    }
    let is_taken = |port| {
        node.pods.iter().flat_map(|other| host_ports(&other.pod)).any(|taken| clash(port, taken))
    };
    if host_ports(&pod.pod).any(is_taken) {
        return Some("node(s) didn't have free ports for the requested pod ports".to_owned());
    }
    let lacks = |(name, amount): &(&str, Amount)| {
        *amount > Amount::ZERO && node.requested.get(name) + *amount > node.allocatable.get(name)
    };
    pod.requests.iter().find(lacks).map(|(name, _)| match name {
        "pods" => "Too many pods".to_owned(),
        name => format!("Insufficient {name}"),
    })
}

/// Places the pod on the first of `nodes` that it fits, and returns that node.
pub fn first_fit<'a>(
    pod: &PodInfo,
    nodes: impl IntoIterator<Item = &'a mut Machinery>,
) -> Option<&'a Machinery> {
    let node = nodes.into_iter().find(|node| obstacle(pod, node).is_none())?;
    node.place(pod);
    Some(node)
}

fn selects_node(spec: &PodSpec, node: &Machinery) -> bool {
    let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    let required = affinity
        .and_then(|affinity| affinity.required_during_scheduling_ignored_during_execution.as_ref());
    spec.node_selector.iter().flatten().all(|(key, value)| node.labels.get(key) == Some(value))
        && required.is_none_or(|required| {
            required.node_selector_terms.iter().any(|term| matches_term(term, node))
        })
}

fn matches_term(term: &NodeSelectorTerm, node: &Machinery) -> bool {
    let labels =
        term.match_expressions.iter().flatten().map(|rule| (rule, node.labels.get(&rule.key)));
    let fields = term.match_fields.iter().flatten().map(|rule| (rule, Some(&node.name)));
    let mut rules = labels.chain(fields).peekable();
    // An empty term matches no node.
    rules.peek().is_some() && rules.all(|(rule, value)| satisfies(rule, value))
}

fn satisfies(rule: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match rule.operator.as_str() {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

/// A number, a protocol, and an address unless it is all of them.
type HostPort<'a> = (i32, &'a str, Option<&'a str>);

fn host_ports(pod: &Pod) -> impl Iterator<Item = HostPort<'_>> {
    let containers =
        pod.init_containers().iter().filter(|init| is_sidecar(init)).chain(pod.containers());
    containers.flat_map(|container| container.ports.iter().flatten()).filter_map(|port| {
        let address = port.host_ip.as_deref().filter(|address| *address != "0.0.0.0");
        Some((
            port.host_port.filter(|number| *number > 0)?,
            port.protocol.as_deref().unwrap_or("TCP"),
            address,
        ))
    })
}

fn clash(a: HostPort<'_>, b: HostPort<'_>) -> bool {
    (a.0, a.1) == (b.0, b.1) && a.2.zip(b.2).is_none_or(|(a, b)| a == b)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::api::{node::taint, object::labels};

    fn pod(spec: Value) -> PodInfo {
        PodInfo::new(Arc::new(serde_json::from_value(json!({"spec": spec})).unwrap()))
    }

    fn cpu(amount: &str) -> Value {
        json!({"name": "c", "resources": {"requests": {"cpu": amount}}})
    }

    fn node() -> Machinery {
        let allocatable =
            [("cpu", Amount::whole(4)), ("pods", Amount::whole(2))].into_iter().collect();
        Machinery { labels: labels([("disk", "ssd")]), allocatable, ..Machinery::default() }
    }

    #[test]
    fn an_init_container_counts_beside_earlier_sidecars_only() {
        let mut sidecar = cpu("1");
        sidecar["restartPolicy"] = json!("Always");
        let needs = |init| {
            pod(json!({"initContainers": init, "containers": [cpu("1")]})).requests.get("cpu")
        };
        assert_eq!(needs(json!([sidecar, cpu("3")])), Amount::whole(4));
        assert_eq!(needs(json!([cpu("3"), sidecar])), Amount::whole(3));
        assert_eq!(needs(json!([sidecar])), Amount::whole(2));
    }

    #[test]
    fn a_node_fills_to_exactly_its_allocatable() {
        let mut node = node();
        node.place(&pod(json!({"containers": [cpu("3")]})));
        assert_eq!(
            obstacle(&pod(json!({"containers": [cpu("1001m")]})), &node).unwrap(),
            "Insufficient cpu"
        );
        assert!(first_fit(&pod(json!({"containers": [cpu("1")]})), [&mut node]).is_some());
        assert_eq!(obstacle(&pod(json!({"containers": []})), &node).unwrap(), "Too many pods");
    }

    #[test]
    fn taints_selectors_affinity_and_ports_keep_pods_off() {
        let fits = |spec: Value, node: &Machinery| obstacle(&pod(spec), node).is_none();
        let tainted = Machinery { taints: vec![taint("k", "v", "NoSchedule")], ..node() };
        assert!(!fits(
            json!({"containers": [], "tolerations": [{"key": "k", "value": "w"}]}),
            &tainted
        ));
        assert!(fits(
            json!({"containers": [], "tolerations": [{"key": "k", "operator": "Exists"}]}),
            &tainted
        ));

        assert!(fits(json!({"containers": [], "nodeSelector": {"disk": "ssd"}}), &node()));
        assert!(!fits(json!({"containers": [], "nodeSelector": {"disk": "hdd"}}), &node()));
        for (operator, expected) in [("In", true), ("NotIn", false)] {
            let terms = json!([{"matchExpressions": [{"key": "disk", "operator": operator, "values": ["ssd"]}]}]);
            let affinity = json!({
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms},
                },
            });
            assert_eq!(fits(json!({"containers": [], "affinity": affinity}), &node()), expected);
        }

        let listening = |port| {
            json!({
                "containers": [{"name": "c", "ports": [{"containerPort": 1, "hostPort": port}]}],
            })
        };
        let mut busy = node();
        busy.place(&pod(listening(80)));
        assert!(!fits(listening(80), &busy) && fits(listening(81), &busy));
    }
}
