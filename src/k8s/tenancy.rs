//! Telling Plimsoll's objects from the others, in a cluster that Plimsoll shares with other users.

use k8s_openapi::api::core::v1::Taint;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{names::MACHINE_NAMESPACE, node::taint};

/// The label on everything that Plimsoll creates in a shared cluster.
pub const LABEL: &str = "plimsoll.dev/part-of";
/// The value of [`LABEL`] on the objects of the harness and its scenarios.
pub const HARNESS: &str = "harness";
/// The value of [`LABEL`] on the subject's manifests and pods, which really run and which no
/// scenario sees.
pub const SUBJECT: &str = "subject";
/// The key of the taint that keeps the cluster's own pods off the simulated nodes.
pub const TAINT: &str = "plimsoll.dev/simulated";

/// The kinds that have a pod template at `spec.template`.
const WORKLOADS: [&str; 6] =
    ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"];
/// The path from a pod spec to the terms of its required node affinity.
const TERMS: [&str; 4] = [
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
];

/// The value of the object's [`LABEL`], if it has one.
pub fn part_of(meta: &ObjectMeta) -> Option<&str> {
    meta.labels.as_ref()?.get(LABEL).map(String::as_str)
}

/// Whether an object is Plimsoll's. Everything in the Machine API's namespace is, because Plimsoll
/// refuses a cluster that already has that namespace.
pub fn is_ours(meta: &ObjectMeta) -> bool {
    part_of(meta).is_some() || meta.namespace.as_deref() == Some(MACHINE_NAMESPACE)
}

/// Whether an object is Plimsoll's and is no part of the subject, so that scenarios may see it.
pub fn is_of_scenario(meta: &ObjectMeta) -> bool {
    is_ours(meta) && part_of(meta) != Some(SUBJECT)
}

/// Sets [`LABEL`] to `part` on an object and on its pod and claim templates, unless it is already
/// set.
pub fn mark(kind: &str, object: &mut Value, part: &str) {
    let label = |object: &mut Value| label(object, part);
    label(object);
    if kind == "CronJob" {
        object.pointer_mut("/spec/jobTemplate").into_iter().for_each(|job| mark("Job", job, part));
    }
    mark_ephemeral_claims(kind, object, part);
    if WORKLOADS.contains(&kind) {
        object.pointer_mut("/spec/template").map(label);
        let claims = object.pointer_mut("/spec/volumeClaimTemplates").and_then(Value::as_array_mut);
        claims.into_iter().flatten().for_each(label);
    }
}

/// Sets [`LABEL`] on the claim template of each ephemeral volume in an object or a patch.
pub fn mark_ephemeral_claims(kind: &str, object: &mut Value, part: &str) {
    let volumes = pod_spec(kind, object).and_then(|spec| spec.get_mut("volumes")?.as_array_mut());
    let volumes = volumes.into_iter().flatten();
    let claims = volumes.filter_map(|it| it.pointer_mut("/ephemeral/volumeClaimTemplate"));
    claims.for_each(|claim| label(claim, part));
}

fn label(object: &mut Value, part: &str) {
    if let Some(slot @ Value::Null) = get_or_create(object, &["metadata", "labels", LABEL]) {
        *slot = json!(part);
    }
}

/// Adds [`LABEL`] to a new workload's selector, so that it adopts no pods of other users.
pub fn narrow_selector(kind: &str, object: &mut Value) {
    let path: &[&str] = match kind {
        "ReplicationController" => &[LABEL],
        _ if WORKLOADS.contains(&kind) => &["matchLabels", LABEL],
        _ => return,
    };
    let selector = object
        .pointer_mut("/spec/selector")
        .filter(|selector| selector.as_object().is_some_and(|terms| !terms.is_empty()));
    if let Some(slot) = selector.and_then(|selector| get_or_create(selector, path)) {
        *slot = json!(HARNESS);
    }
}

/// Adds `requirement` to each term of a pod's or a workload's node affinity. A patch gets it only
/// if it replaces those terms.
pub fn require_of_nodes(kind: &str, object: &mut Value, requirement: &Value, is_patch: bool) {
    let spec = pod_spec(kind, object)
        .filter(|spec| !is_patch || spec.pointer(&format!("/{}", TERMS.join("/"))).is_some());
    match spec.and_then(|spec| get_or_create(spec, &TERMS)) {
        Some(terms @ Value::Null) => *terms = json!([{"matchExpressions": [requirement]}]),
        Some(Value::Array(terms)) => {
            // An empty term matches no node, and must stay so.
            for term in terms.iter_mut().filter(|term| **term != json!({})) {
                match get_or_create(term, &["matchExpressions"]) {
                    Some(Value::Array(all)) => all.push(requirement.clone()),
                    Some(none @ Value::Null) => *none = json!([requirement]),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// The taint that keeps the cluster's own pods off a simulated node.
pub fn node_taint() -> Taint {
    taint(TAINT, "", "NoSchedule")
}

/// Gives a node the taint, and a pod or a workload the toleration, that reserve the simulated nodes
/// for a scenario's pods. A patch gets either only if it replaces that list.
pub fn reserve_nodes(kind: &str, object: &mut Value, is_patch: bool) {
    let (spec, field, entry) = match kind {
        "Node" if is_patch => (object.get_mut("spec"), "taints", json!(node_taint())),
        "Node" => (get_or_create(object, &["spec"]), "taints", json!(node_taint())),
        _ => (pod_spec(kind, object), "tolerations", json!({"key": TAINT, "operator": "Exists"})),
    };
    let spec = spec.filter(|spec| !is_patch || spec.get(field).is_some());
    match spec.and_then(|spec| get_or_create(spec, &[field])) {
        Some(list @ Value::Null) => *list = json!([entry]),
        Some(Value::Array(list)) if list.iter().all(|own| own["key"] != TAINT) => list.push(entry),
        _ => {}
    }
}

/// Removes [`TAINT`] and its toleration from an object, so that a condition such as `taints: null`
/// has the same verdict on every cluster.
pub fn hide_reservation(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|name, field| match field {
        Value::Array(list) if ["taints", "tolerations"].contains(&name.as_str()) => {
            list.retain(|entry| entry["key"] != TAINT);
            !list.is_empty()
        }
        _ => true,
    });
    fields.values_mut().for_each(hide_reservation);
}

fn pod_spec<'a>(kind: &str, object: &'a mut Value) -> Option<&'a mut Value> {
    match kind {
        "Pod" => object.pointer_mut("/spec"),
        "CronJob" => object.pointer_mut("/spec/jobTemplate/spec/template/spec"),
        _ if WORKLOADS.contains(&kind) => object.pointer_mut("/spec/template/spec"),
        _ => None,
    }
}

/// The value at `path`, creating any missing maps on the way. Returns `None` if the path runs into
/// a value that is not a map, which the API server will refuse.
fn get_or_create<'a>(value: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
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
    fn no_manifest_or_patch_loses_the_taint_or_its_toleration() {
        let keys_after = |kind, mut object: Value, is_patch, path| {
            reserve_nodes(kind, &mut object, is_patch);
            let list = object.pointer(path).and_then(Value::as_array);
            list.map(|list| list.iter().map(|entry| entry["key"].clone()).collect::<Value>())
        };
        let taints = |node, is_patch| keys_after("Node", node, is_patch, "/spec/taints");
        assert_eq!(taints(json!({}), false), Some(json!([TAINT])));
        assert_eq!(taints(json!({"spec": {"unschedulable": true}}), true), None);
        assert_eq!(taints(json!({"spec": {"taints": null}}), true), Some(json!([TAINT])));
        assert_eq!(taints(json!({"spec": {"taints": [node_taint()]}}), true), Some(json!([TAINT])));
        let job = json!({"spec": {"template": {"spec": {"tolerations": [{"key": "a"}]}}}});
        let tolerations = keys_after("Job", job, true, "/spec/template/spec/tolerations");
        assert_eq!(tolerations, Some(json!(["a", TAINT])));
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
