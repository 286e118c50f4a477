//! Random nodes and pods, drawn from so few names and sizes that their rules often interact.

use rand::{RngExt, rngs::StdRng};
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 3] = ["default", "red", "blue"];
pub const CLAIMS: [&str; 4] = ["by-affinity", "by-label", "by-beta-label", "anywhere"];
pub const RUNTIME_CLASS: &str = "heavy";
pub const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const GPU: &str = "nvidia.com/gpu";

pub fn pick<T: Clone>(dice: &mut StdRng, choices: &[T]) -> T {
    choices[dice.random_range(0..choices.len())].clone()
}

/// Calls `make` `percent` percent of the time. Otherwise returns null, which the API reads as
/// absent.
pub fn maybe(dice: &mut StdRng, percent: u32, make: impl FnOnce(&mut StdRng) -> Value) -> Value {
    if dice.random_ratio(percent, 100) { make(dice) } else { Value::Null }
}

pub fn maybe_one(dice: &mut StdRng, percent: u32, choices: &[&str]) -> Value {
    maybe(dice, percent, |dice| json!(pick(dice, choices)))
}

pub fn one_or_two(dice: &mut StdRng, mut make: impl FnMut(&mut StdRng, usize) -> Value) -> Value {
    (0..pick(dice, &[1, 1, 2])).map(|index| make(dice, index)).collect()
}

pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, v)| !v.is_null())
            .map(|(k, v)| (k, without_nulls(v)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// A resource that this node alone has. Asking for it pins a pod, and changes no other rule.
pub fn pin(node: usize) -> String {
    format!("example.com/node-{node}")
}

pub fn node(dice: &mut StdRng, index: usize) -> Value {
    let name = format!("node-{index}");
    let taint = |dice: &mut StdRng, index: usize| {
        let effect = pick(dice, &["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        json!({"key": (["k", "l"][index]), "value": maybe_one(dice, 70, &["1", "2"]), "effect": effect})
    };
    let resources = json!({
        "cpu": pick(dice, &["2", "4", "8", "7500m"]),
        "memory": pick(dice, &["4Gi", "8Gi", "4G"]),
        "pods": pick(dice, &["2", "110", "110", "110", "110"]),
        "ephemeral-storage": maybe_one(dice, 80, &["2Gi"]),
        GPU: maybe_one(dice, 60, &["1", "2"]),
        pin(index): "1",
    });
    without_nulls(json!({
        "metadata": {"name": name, "labels": {
            HOSTNAME: name,
            ZONE: maybe_one(dice, 88, &["a", "b", "c"]),
            "rack": maybe_one(dice, 75, &["1", "2", "10"]),
        }},
        "spec": {"taints": maybe(dice, 20, |dice| one_or_two(dice, taint)), "unschedulable": dice.random_ratio(6, 100)},
        "status": {"capacity": resources, "allocatable": resources},
    }))
}

pub fn pod(dice: &mut StdRng, name: &str) -> Value {
    let required = |dice: &mut StdRng, percent, make: fn(&mut StdRng) -> Value| {
        maybe(
            dice,
            percent,
            |dice| json!({"requiredDuringSchedulingIgnoredDuringExecution": make(dice)}),
        )
    };
    let init = |dice: &mut StdRng, index: usize| {
        let mut init = container(dice, 2 + index);
        init["restartPolicy"] = maybe_one(dice, 50, &["Always"]);
        init
    };
    let claim = |dice: &mut StdRng, index| {
        let name = pick(dice, &[&CLAIMS[..], &CLAIMS, &["unbound", "absent"]].concat());
        json!({"name": format!("v{index}"), "persistentVolumeClaim": {"claimName": name}})
    };
    let mut spec = json!({
        "containers": one_or_two(dice, container),
        "initContainers": maybe(dice, 25, |dice| one_or_two(dice, init)),
        "runtimeClassName": maybe_one(dice, 10, &[RUNTIME_CLASS]),
        "nodeSelector": maybe(dice, 8, |dice| json!({ZONE: pick(dice, &["a", "b"])})),
        "tolerations": maybe(dice, 50, |dice| one_or_two(dice, toleration)),
        "affinity": {
            "nodeAffinity": required(dice, 18, |dice| json!({"nodeSelectorTerms": one_or_two(dice, node_term)})),
            "podAffinity": required(dice, 20, |dice| one_or_two(dice, pod_term)),
            "podAntiAffinity": required(dice, 20, |dice| one_or_two(dice, pod_term)),
        },
        "topologySpreadConstraints": maybe(dice, 45, |dice| one_or_two(dice, spread)),
        "volumes": maybe(dice, 15, |dice| one_or_two(dice, claim)),
    });
    if spec["initContainers"].is_null() {
        spec["resources"] = maybe(dice, 8, |_| json!({"requests": {"cpu": "3"}}));
    }
    without_nulls(json!({
        "metadata": {
            "name": name,
            "namespace": pick(dice, &[&NAMESPACES[..], &["default"; 5]].concat()),
            "labels": {"app": pick(dice, &["x", "x", "y"]), "rev": maybe_one(dice, 60, &["1", "2"])},
        },
        "spec": spec,
    }))
}

fn container(dice: &mut StdRng, index: usize) -> Value {
    let port = |dice: &mut StdRng| {
        json!([{
            "containerPort": 80,
            "hostPort": 8000 + index,
            "protocol": maybe_one(dice, 25, &["UDP"]),
            "hostIP": maybe_one(dice, 50, &["0.0.0.0", "127.0.0.1", "127.0.0.2"]),
        }])
    };
    let requests = json!({
        "cpu": maybe_one(dice, 75, &["0", "250m", "500m", "1", "1001m"]),
        "memory": maybe_one(dice, 50, &["512Mi", "1G", "2Gi"]),
        "ephemeral-storage": maybe_one(dice, 6, &["1Gi"]),
    });
    json!({
        "name": format!("c{index}"),
        "image": "image",
        "ports": maybe(dice, 25, port),
        "resources": {"requests": requests, "limits": {GPU: maybe_one(dice, 6, &["1"])}},
    })
}

fn toleration(dice: &mut StdRng, _: usize) -> Value {
    let effect = maybe_one(dice, 40, &["NoSchedule", "NoExecute"]);
    let key = maybe_one(dice, 85, &["k", "k", "l", "node.kubernetes.io/unschedulable"]);
    match key.is_null() || dice.random() {
        true => json!({"key": key, "operator": "Exists", "effect": effect}),
        false => json!({"key": key, "value": maybe_one(dice, 70, &["1", "2"]), "effect": effect}),
    }
}

fn expression(dice: &mut StdRng, key: &str, operators: &[&str], values: &[&str]) -> Value {
    let operator = pick(dice, operators);
    let values = match operator {
        "In" | "NotIn" => one_or_two(dice, |dice, _| json!(pick(dice, values))),
        "Gt" | "Lt" => json!([pick(dice, values)]),
        _ => Value::Null,
    };
    json!({"key": key, "operator": operator, "values": values})
}

const OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

fn node_term(dice: &mut StdRng, _: usize) -> Value {
    let rule = |dice: &mut StdRng, _| match dice.random() {
        true => expression(dice, "rack", &OPERATORS, &["1", "2", "10"]),
        false => expression(dice, ZONE, &OPERATORS[..3], &["a", "b", "c"]),
    };
    let by_name = |dice: &mut StdRng| {
        let (operator, name) = (pick(dice, &OPERATORS[..2]), pick(dice, &["node-0", "node-1"]));
        json!([{"key": "metadata.name", "operator": operator, "values": [name]}])
    };
    json!({"matchExpressions": maybe(dice, 85, |dice| one_or_two(dice, rule)), "matchFields": maybe(dice, 15, by_name)})
}

/// A random `labelSelector`, sometimes with `matchLabelKeys`.
fn some_pods(dice: &mut StdRng) -> Value {
    let selector = maybe(dice, 95, |dice| match dice.random_range(0..8) {
        0 => json!({}),
        1 | 2 => {
            json!({"matchExpressions": [expression(dice, "app", &OPERATORS[..4], &["x", "y"])]})
        }
        _ => json!({"matchLabels": {"app": pick(dice, &["x", "x", "y"])}}),
    });
    let keys = maybe(dice, if selector.is_null() { 0 } else { 15 }, |_| json!(["rev"]));
    json!({"labelSelector": selector, "matchLabelKeys": keys})
}

fn pod_term(dice: &mut StdRng, _: usize) -> Value {
    let mut term = some_pods(dice);
    term["topologyKey"] = json!(pick(dice, &[HOSTNAME, ZONE, "rack"]));
    term["namespaces"] = maybe(dice, 20, |dice| json!([pick(dice, &NAMESPACES)]));
    term["namespaceSelector"] = maybe(dice, 25, |dice| {
        let by_name =
            json!({"matchLabels": {"kubernetes.io/metadata.name": pick(dice, &NAMESPACES)}});
        pick(dice, &[json!({}), by_name])
    });
    term
}

fn spread(dice: &mut StdRng, index: usize) -> Value {
    let mut rule = some_pods(dice);
    let is_binding = dice.random_ratio(9, 10);
    rule["topologyKey"] =
        json!(if index == 0 { pick(dice, &[ZONE, ZONE, "rack"]) } else { HOSTNAME });
    rule["maxSkew"] = json!(pick(dice, &[1, 1, 1, 2]));
    rule["whenUnsatisfiable"] = json!(if is_binding { "DoNotSchedule" } else { "ScheduleAnyway" });
    rule["minDomains"] =
        maybe(dice, if is_binding { 25 } else { 0 }, |dice| json!(pick(dice, &[2, 3, 4])));
    rule["nodeAffinityPolicy"] = maybe_one(dice, 40, &["Honor", "Ignore"]);
    rule["nodeTaintsPolicy"] = maybe_one(dice, 50, &["Honor", "Ignore"]);
    rule
}
