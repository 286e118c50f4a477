//! Telling what is ours from what is not, in a cluster that has a life of its own.

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::names::MACHINE_NAMESPACE;

/// On everything that Plimsoll creates in such a cluster.
pub const LABEL: &str = "plimsoll.dev/part-of";
pub const HARNESS: &str = "harness";
/// The subject's manifests and pods. They really run, and no scenario sees them.
pub const SUBJECT: &str = "subject";

const WORKLOADS: [&str; 6] =
    ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"];
const TERMS: [&str; 4] = [
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
];

pub fn part_of(meta: &ObjectMeta) -> Option<&str> {
    meta.labels.as_ref()?.get(LABEL).map(String::as_str)
}

/// A cluster that has the Machine API's namespace already is refused, so all in it is ours.
pub fn is_ours(meta: &ObjectMeta) -> bool {
    part_of(meta).is_some() || meta.namespace.as_deref() == Some(MACHINE_NAMESPACE)
}

pub fn is_of_scenario(meta: &ObjectMeta) -> bool {
    is_ours(meta) && part_of(meta) != Some(SUBJECT)
}

/// Labels an object that has no such label yet, and whatever is made from its templates.
pub fn mark(kind: &str, object: &mut Value, part: &str) {
    let label = |object: &mut Value| {
        if let Some(slot @ Value::Null) = reach(object, &["metadata", "labels", LABEL]) {
            *slot = json!(part);
        }
    };
    label(object);
    if WORKLOADS.contains(&kind) {
        object.pointer_mut("/spec/template").map(label);
        let claims = object.pointer_mut("/spec/volumeClaimTemplates").and_then(Value::as_array_mut);
        claims.into_iter().flatten().for_each(label);
    }
}

/// Keeps a new workload from adopting the pods of others that have its labels.
pub fn narrow_selector(kind: &str, object: &mut Value) {
    let path: &[&str] = match kind {
        "ReplicationController" => &[LABEL],
        _ if WORKLOADS.contains(&kind) => &["matchLabels", LABEL],
        _ => return,
    };
    let selector = object
        .pointer_mut("/spec/selector")
        .filter(|selector| selector.as_object().is_some_and(|terms| !terms.is_empty()));
    if let Some(slot) = selector.and_then(|selector| reach(selector, path)) {
        *slot = json!(HARNESS);
    }
}

/// Adds `requirement` to each term of a pod's or a workload's node affinity. A patch gets it only
/// if it replaces those terms.
pub fn require_of_nodes(kind: &str, object: &mut Value, requirement: &Value, is_patch: bool) {
    let spec = match kind {
        "Pod" => object.pointer_mut("/spec"),
        _ if WORKLOADS.contains(&kind) => object.pointer_mut("/spec/template/spec"),
        _ => None,
    };
    let spec =
        spec.filter(|spec| !is_patch || spec.pointer(&format!("/{}", TERMS.join("/"))).is_some());
    match spec.and_then(|spec| reach(spec, &TERMS)) {
        Some(terms @ Value::Null) => *terms = json!([{"matchExpressions": [requirement]}]),
        Some(Value::Array(terms)) => {
            // An empty term matches no node, and must stay so.
            for term in terms.iter_mut().filter(|term| **term != json!({})) {
                match reach(term, &["matchExpressions"]) {
                    Some(Value::Array(all)) => all.push(requirement.clone()),
                    Some(none @ Value::Null) => *none = json!([requirement]),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Makes the maps on the way. `None` if something else is in it, which the API server will refuse.
fn reach<'a>(value: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, key| {
        (value.is_null() || value.is_object()).then(|| &mut value[key])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms_after(spec: Value, is_patch: bool) -> Value {
        let mut pod = json!({"spec": spec});
        require_of_nodes("Pod", &mut pod, &json!("ours"), is_patch);
        pod["spec"].pointer(&format!("/{}", TERMS.join("/"))).cloned().unwrap_or_default()
    }

    #[test]
    fn every_way_onto_a_node_gets_the_requirement() {
        assert_eq!(terms_after(json!({}), false), json!([{"matchExpressions": ["ours"]}]));
        assert_eq!(terms_after(json!({}), true), Value::Null);
        assert_eq!(terms_after(json!({"affinity": 3}), false), Value::Null);
        let own = json!([{"matchExpressions": ["a"]}, {"matchFields": ["b"]}, {}]);
        let spec = json!({TERMS[0]: {TERMS[1]: {TERMS[2]: {TERMS[3]: own}}}});
        let both = json!([{"matchExpressions": ["a", "ours"]}, {"matchFields": ["b"], "matchExpressions": ["ours"]}, {}]);
        assert_eq!(terms_after(spec, true), both);
    }

    #[test]
    fn a_mark_reaches_the_pods_and_replaces_no_other() {
        let mut deployment = json!({"spec": {"template": {}}});
        mark("Deployment", &mut deployment, SUBJECT);
        mark("Deployment", &mut deployment, HARNESS);
        let labelled = json!({"labels": {LABEL: SUBJECT}});
        assert_eq!(
            deployment,
            json!({"metadata": labelled, "spec": {"template": {"metadata": labelled}}})
        );
    }
}
