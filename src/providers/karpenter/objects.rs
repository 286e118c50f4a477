//! The CRDs, and the objects that stand for a row of a table of groups.

use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;
use serde_json::{Value, json};

use super::catalog::{ON_DEMAND, Offering, one_of};
use crate::{
    k8s::{
        crds::karpenter::{
            CAPACITY_TYPE_LABEL, IN_SERVICE, MIN_SIZE, NodeClaim, NodeClass, NodePool, condition,
        },
        names::label,
        object::is_dns_name,
    },
    providers::GroupSpec,
    record::Bounds,
    wire::kwok::PROVIDER_ID_PREFIX,
};

/// The delay of a class whose nodes the simulated kubelets register. The kwok provider would create
/// a Node whatever had become of its server, and would forget it in a restart.
pub const KUBELETS_REGISTER: &str = "876000h";
/// The longest name of a pool. A claim's name has six characters more, and is a node's host name.
const LONGEST_NAME: usize = 57;

pub fn check_name(name: &str) -> Result<(), String> {
    (is_dns_name(name) && name.len() <= LONGEST_NAME).then_some(()).ok_or_else(|| {
        format!("\"{name}\" cannot name a NodePool; use at most {LONGEST_NAME} lower-case letters, digits and hyphens")
    })
}

/// CRDs that take any fields. They serve an autoscaler that brings none of its own.
pub fn crds() -> Vec<Value> {
    vec![crd::<NodePool>(), crd::<NodeClaim>(), crd::<NodeClass>()]
}

fn crd<K: Resource<DynamicType = ()>>() -> Value {
    let version = json!({
        "name": K::version(&()),
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    json!({
        "metadata": {"name": format!("{}.{}", K::plural(&()), K::group(&()))},
        "spec": {
            "group": K::group(&()),
            "scope": "Cluster",
            "names": {"kind": K::kind(&()), "plural": K::plural(&())},
            "versions": [version],
        },
    })
}

pub fn node_class() -> Value {
    json!({"spec": {"nodeRegistrationDelay": KUBELETS_REGISTER}})
}

/// A pool of these types, which is kept to `zone` if there is one.
pub fn node_pool(
    spec: &GroupSpec,
    types: Vec<String>,
    zone: Option<&str>,
    unneeded_time: Duration,
) -> Value {
    // A pool that allows spot capacity has its replacements bought as that, and none is sold.
    let mut requirements = vec![
        one_of(label::INSTANCE_TYPE, types),
        one_of(CAPACITY_TYPE_LABEL, vec![ON_DEMAND.to_owned()]),
    ];
    requirements.extend(zone.map(|zone| one_of(label::ZONE, vec![zone.to_owned()])));
    let class =
        json!({"group": NodeClass::group(&()), "kind": NodeClass::kind(&()), "name": spec.name});
    let mut pool = bounds((spec.min, spec.max));
    pool["spec"]["template"] = json!({
        "metadata": {"labels": spec.labels},
        "spec": {"nodeClassRef": class, "requirements": requirements, "taints": spec.taints},
    });
    pool["spec"]["disruption"] = json!({
        "consolidationPolicy": "WhenEmptyOrUnderutilized",
        "consolidateAfter": whole_seconds(unneeded_time),
        // By default only a tenth of a pool's nodes may go at once.
        "budgets": [{"nodes": "100%"}],
    });
    pool
}

/// The patch that gives a pool these bounds.
pub fn bounds((min, max): Bounds) -> Value {
    json!({
        "metadata": {"annotations": {MIN_SIZE: min.to_string()}},
        "spec": {"limits": {"nodes": max.to_string()}},
    })
}

/// A duration as Karpenter's fields take it, rounded up.
pub fn whole_seconds(time: Duration) -> String {
    format!("{}s", time.as_millis().div_ceil(1000))
}

/// The status of a claim that a group begins with, whose node has the claim's name.
pub fn status_in_service(name: &str, offering: &Offering, now: Timestamp) -> Value {
    let hardware = offering.hardware();
    json!({
        "providerID": format!("{PROVIDER_ID_PREFIX}{name}"),
        "nodeName": name,
        "capacity": hardware.capacity().to_api(),
        "allocatable": hardware.allocatable().to_api(),
        "conditions": IN_SERVICE.map(|kind| condition(kind, None, now)),
    })
}
