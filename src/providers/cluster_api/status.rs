//! The status of each kind, in the shape of either version.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{api::DynamicObject, core::Selector};
use serde_json::{Value, json};

use super::{rollout::Counts, watches::Shared};
use crate::k8s::cluster_api::{ClusterApiExt, Version};

/// What is wrong with a Machine's server.
#[derive(Clone, Copy)]
pub enum Trouble<'a> {
    /// The server is not to be had yet, for this reason.
    Passing(&'a str),
    /// The Machine has failed for good, with this `failureReason` and message.
    Terminal(&'static str, &'static str),
}

/// The status of a Machine. `v1beta2` has no phase `Failed`, and keeps a terminal failure among its
/// deprecated fields. `now` is the time for a condition that changes.
pub fn of_machine(
    machine: &DynamicObject,
    node: Option<&str>,
    trouble: Option<Trouble<'_>>,
    now: &str,
) -> Value {
    let (version, is_provisioned) = (machine.shape(), machine.provider_id().is_some());
    let (reason, message) = match trouble {
        Some(Trouble::Terminal(reason, message)) => (Some(reason), Some(message)),
        Some(Trouble::Passing(message)) => (None, Some(message)),
        None => (None, None),
    };
    let phase = match version {
        _ if machine.metadata.deletion_timestamp.is_some() => "Deleting",
        Version::V1Beta1 if reason.is_some() => "Failed",
        _ if node.is_some() => "Running",
        _ if is_provisioned => "Provisioned",
        _ => "Provisioning",
    };
    let mut status = match version {
        Version::V1Beta1 => json!({
            "bootstrapReady": true,
            "infrastructureReady": is_provisioned,
            "nodeRef": node.map(|name| json!({"apiVersion": "v1", "kind": "Node", "name": name})),
            "failureReason": reason,
            "failureMessage": message,
        }),
        Version::V1Beta2 => json!({
            "initialization": {
                "bootstrapDataSecretCreated": true,
                "infrastructureProvisioned": is_provisioned,
            },
            "nodeRef": node.map(|name| json!({"name": name})),
            "deprecated": reason.map(|it| json!({"v1beta1": {"failureReason": it, "failureMessage": message}})),
        }),
    };
    let is_ready = is_provisioned && trouble.is_none();
    let (state, why) = if is_ready { ("True", "Ready") } else { ("False", "NotReady") };
    let earlier = &machine.data["status"]["conditions"][0];
    let since = earlier["lastTransitionTime"].as_str().filter(|_| earlier["status"] == state);
    status["conditions"] = json!([{
        "type": "InfrastructureReady",
        "status": state,
        "reason": why,
        "message": message.unwrap_or_default(),
        "lastTransitionTime": since.unwrap_or(now),
    }]);
    status["phase"] = json!(phase);
    status
}

pub fn of_set(set: &DynamicObject, counts: Counts) -> Value {
    let mut status = replicas(set, counts);
    let selector = serde_json::from_value::<LabelSelector>(set.data["spec"]["selector"].clone());
    let selector = selector.ok().and_then(|it| Selector::try_from(it).ok());
    status["selector"] = json!(selector.map(|it| it.to_string()));
    status
}

pub fn of_deployment(deployment: &DynamicObject, sets: &[Counts], up_to_date: u32) -> Value {
    let counts = Counts {
        wanted: deployment.replicas().unwrap_or_default(),
        existing: sets.iter().map(|set| set.existing).sum(),
        available: sets.iter().map(|set| set.available).sum(),
    };
    let mut status = of_set(deployment, counts);
    let field = match deployment.shape() {
        Version::V1Beta1 => "updatedReplicas",
        Version::V1Beta2 => "upToDateReplicas",
    };
    (status[field], status["phase"]) = (json!(up_to_date), json!(phase(counts)));
    status
}

pub fn of_pool(pool: &DynamicObject, counts: Counts, machines: &[Shared]) -> Value {
    let mut status = replicas(pool, counts);
    let nodes = machines.iter().filter_map(|machine| machine.node_name());
    let nodes = nodes.map(|name| json!({"apiVersion": "v1", "kind": "Node", "name": name}));
    (status["nodeRefs"], status["phase"]) = (nodes.collect(), json!(phase(counts)));
    status
}

fn replicas(owner: &DynamicObject, counts: Counts) -> Value {
    json!({
        "replicas": counts.existing,
        "readyReplicas": counts.available,
        "availableReplicas": counts.available,
        "observedGeneration": owner.metadata.generation,
    })
}

fn phase(Counts { wanted, existing, available }: Counts) -> &'static str {
    match () {
        () if available < wanted => "ScalingUp",
        () if existing > wanted => "ScalingDown",
        () => "Running",
    }
}
