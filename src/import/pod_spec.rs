//! What bears on scaling in a pod's spec.
//!
//! The result is built field by field, and nothing is copied whole but the rules of scheduling. So no
//! image, command, environment value or address can be in it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{amounts, list, only, tidied};
use crate::{
    k8s::{
        names::{DISK_RESOURCE, annotation::SAFE_VOLUMES, label::HOSTNAME, taint},
        object::{Labels, is_dns_name},
        quantity::{Amount, Resources},
    },
    sim::kubelet::stop_time,
};

/// The image of every imported container, since no container runs.
pub const IMAGE: &str = "app";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// How long Kubernetes lets a pod stay on a node that is not ready, unless the pod says.
const USUAL_TOLERATION: u64 = 300;
const COPIED: [&str; 7] = [
    "affinity",
    "nodeSelector",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "schedulerName",
    "topologySpreadConstraints",
];

/// The error says what is wrong, as the end of "this Pod has …".
pub fn lean(spec: &Value, annotations: &Labels) -> Result<Value, &'static str> {
    let mut lean = only(spec, &COPIED);
    let mut ports = BTreeSet::new();
    let mut containers = |field: &str| {
        let all = list(&spec[field])
            .iter()
            .map(|it| container(it, spec["hostNetwork"] == true, &mut ports));
        all.collect::<Option<Vec<_>>>().ok_or("a container whose name or resources are not valid")
    };
    let (mut main, mut first) = (containers("containers")?, containers("initContainers")?);
    if main.is_empty() {
        return Err("no containers");
    }
    first.retain(|it| !it["resources"].is_null());
    // Only a pod of a RuntimeClass may state an overhead, which comes on top of its greatest need.
    let overhead = amounts(&spec["overhead"]).ok_or("an overhead that is not valid")?;
    lean["resources"] = resources(&spec["resources"]).ok_or("resources that are not valid")?;
    if overhead != Resources::default() {
        let raise = |need: &mut Value, is_of_pod: bool| {
            let mut sum = amounts(&need["requests"]).unwrap_or_default();
            // A pod's own request replaces its containers' only for the resources that it names.
            let more =
                overhead.iter().filter(|(name, _)| !is_of_pod || sum.get(name) > Amount::ZERO);
            sum.add(&more.collect());
            *need = resources(&json!({"requests": sum.to_api()})).unwrap_or_default();
        };
        let steps = first.iter_mut().filter(|it| it["restartPolicy"].is_null());
        steps.for_each(|it| raise(&mut it["resources"], false));
        raise(&mut lean["resources"], true);
        let own = resources(&json!({"requests": overhead.to_api()}));
        main.push(json!({"name": "overhead", "image": IMAGE, "resources": own}));
    }
    if let Some(seconds) = seconds_to_stop(spec) {
        main[0]["lifecycle"] = json!({"preStop": {"sleep": {"seconds": seconds}}});
        lean["terminationGracePeriodSeconds"] =
            json!(spec["terminationGracePeriodSeconds"].as_u64());
    }
    (lean["containers"], lean["initContainers"]) = (json!(main), json!(first));
    lean["tolerations"] =
        list(&spec["tolerations"]).iter().filter(|it| !is_usual(it)).cloned().collect();
    lean["volumes"] = volumes(&spec["volumes"], annotations).into();
    if !list(&spec["schedulingGates"]).is_empty() {
        lean["schedulingGates"] = json!([{"name": "plimsoll.dev/gate"}]);
    }
    if !list(&spec["resourceClaims"]).is_empty() {
        lean["resourceClaims"] = json!([{"name": "devices"}]);
    }
    restore_selectors(&mut lean);
    Ok(tidied(lean))
}

/// Whether the API server adds this toleration to every pod.
fn is_usual(toleration: &Value) -> bool {
    [taint::NOT_READY, taint::UNREACHABLE].iter().any(|key| toleration["key"] == *key)
        && toleration["tolerationSeconds"] == USUAL_TOLERATION
}

/// `taken` has the host ports of the pod's earlier containers.
fn container(
    container: &Value,
    is_on_host: bool,
    taken: &mut BTreeSet<(u64, &str)>,
) -> Option<Value> {
    let name = container["name"].as_str().filter(|it| is_dns_name(it))?;
    let is_sidecar = container["restartPolicy"] == "Always";
    let port = |port: &Value| {
        let number =
            port["hostPort"].as_u64().or(port["containerPort"].as_u64().filter(|_| is_on_host));
        let protocol = ["UDP", "SCTP"].into_iter().find(|it| port["protocol"] == *it);
        let number =
            number.filter(|it| *it > 0 && taken.insert((*it, protocol.unwrap_or_default())))?;
        Some(json!({"containerPort": number, "hostPort": number, "protocol": protocol}))
    };
    Some(json!({
        "name": name,
        "image": IMAGE,
        "resources": resources(&container["resources"])?,
        "ports": Vec::from_iter(list(&container["ports"]).iter().filter_map(port)),
        "restartPolicy": is_sidecar.then_some("Always"),
    }))
}

/// The requests, with the limits that the API server demands beside them. It is null if there are none.
fn resources(stated: &Value) -> Option<Value> {
    let (limits, requests) = (amounts(&stated["limits"])?, amounts(&stated["requests"])?);
    let all: Resources = limits.iter().chain(requests.iter()).collect();
    let all: Resources = all.iter().filter(|(_, amount)| *amount > Amount::ZERO).collect();
    let exact = all.iter().filter(|(name, _)| !["cpu", "memory", DISK_RESOURCE].contains(name));
    let both = json!({"requests": all.to_api(), "limits": exact.collect::<Resources>().to_api()});
    Some(if all == Resources::default() { Value::Null } else { both })
}

fn seconds_to_stop(spec: &Value) -> Option<u64> {
    let hooks = list(&spec["containers"])
        .iter()
        .map(|it| &it["lifecycle"]["preStop"])
        .filter(|it| !it.is_null());
    let hooks = Vec::from_iter(
        hooks.map(|it| json!({"name": "", "lifecycle": {"preStop": only(it, &["exec", "sleep"])}})),
    );
    let pod = (!hooks.is_empty())
        .then(|| Pod::deserialize(json!({"spec": {"containers": hooks}})).ok())??;
    let grace = spec["terminationGracePeriodSeconds"].as_u64().unwrap_or(30);
    Some(stop_time(&pod).as_secs().min(grace)).filter(|seconds| *seconds > 0)
}

/// The claims, and one volume that stands for all local storage that would keep the pod's node.
fn volumes(stated: &Value, annotations: &Labels) -> Vec<Value> {
    let exempt = annotations.get(SAFE_VOLUMES).map_or("", String::as_str);
    let is_local = |volume: &Value| {
        let is_on_disk = volume["emptyDir"].is_object() && volume["emptyDir"]["medium"] != "Memory";
        (is_on_disk || volume["hostPath"].is_object())
            && exempt.split(',').all(|it| volume["name"] != it)
    };
    let claim = |volume: &Value| {
        let name = volume["name"].as_str().filter(|it| is_dns_name(it))?;
        let own = &volume["ephemeral"]["volumeClaimTemplate"]["spec"];
        match volume["persistentVolumeClaim"]["claimName"].as_str().filter(|it| is_dns_name(it)) {
            Some(claim) => {
                Some(json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}))
            }
            None => own.is_object().then(|| {
                let spec = only(own, &["accessModes", "storageClassName"]);
                json!({"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
            }),
        }
    };
    let local =
        list(stated).iter().any(is_local).then(|| json!({"name": "local-storage", "emptyDir": {}}));
    list(stated).iter().filter_map(claim).chain(local).collect()
}

/// Takes out what the API server has merged into a pod's selectors, and would merge in again. A rule on
/// a node's name becomes one on its host name, since a group's nodes get other names.
fn restore_selectors(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_selectors),
        Value::Object(fields) => {
            let keys = ["matchLabelKeys", "mismatchLabelKeys"]
                .map(|it| fields.get(it).map_or(&[][..], list));
            let keys = keys.concat();
            let merged =
                fields.get_mut("labelSelector").and_then(|it| it.get_mut("matchExpressions"));
            if let Some(Value::Array(rules)) = merged {
                rules.retain(|rule| !keys.contains(&rule["key"]));
            }
            if let Some(Value::Array(by_name)) = fields.remove("matchFields")
                && let Value::Array(rules) = fields.entry("matchExpressions").or_insert(json!([]))
            {
                let rule = |it: &Value| json!({"key": HOSTNAME, "operator": it["operator"], "values": it["values"]});
                rules.extend(by_name.iter().map(rule));
            }
            fields.values_mut().for_each(restore_selectors);
        }
        _ => {}
    }
}
