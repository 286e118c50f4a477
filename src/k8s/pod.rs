//! Reading pods.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::{Container, Pod, PodCondition, Taint, Toleration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::ResourceExt;
use serde_json::Value;

use super::{
    names::annotation,
    object::{Object, selects},
    workload::Workload,
};

/// A set of pods, defined by a selector or by a fixed list.
#[derive(Clone, Debug)]
pub enum PodSet {
    /// The pods that a workload's selector matches, including ones created later.
    Selected { namespace: String, selector: LabelSelector },
    /// The pods that a workload owns, including ones created later.
    Owned(Workload),
    /// A fixed set of pods, identified by UID.
    These(BTreeSet<String>),
}

impl PodSet {
    pub fn contains(&self, pod: &Pod) -> bool {
        match self {
            Self::Selected { namespace, selector } => {
                pod.ns() == namespace && selects(selector, pod.labels())
            }
            Self::Owned(workload) => workload.owns(pod),
            Self::These(uids) => uids.contains(pod.id()),
        }
    }
}

pub trait PodExt {
    fn node_name(&self) -> Option<&str>;
    fn phase(&self) -> &str;
    fn condition(&self, name: &str) -> Option<&PodCondition>;
    fn containers(&self) -> &[Container];
    fn init_containers(&self) -> &[Container];
    fn tolerations(&self) -> &[Toleration];
    fn nominated_node(&self) -> Option<&str>;
    /// The types of the conditions that must be true before the pod is ready.
    fn readiness_gates(&self) -> impl Iterator<Item = &str>;
    /// Whether this is a DaemonSet's pod or a static pod, which no drain moves off its node.
    fn is_daemon(&self) -> bool;
    /// Whether the pod is neither finished nor being deleted.
    fn is_active(&self) -> bool;

    fn is_finished(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    fn is_running(&self) -> bool {
        self.is_active() && self.phase() == "Running"
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|c| c.status == "True")
    }

    /// Whether the scheduler has tried this pod and found no node.
    fn is_unschedulable(&self) -> bool {
        let refused = |c: &PodCondition| c.reason.as_deref() == Some("Unschedulable");
        self.node_name().is_none() && self.condition("PodScheduled").is_some_and(refused)
    }
}

impl PodExt for Pod {
    fn node_name(&self) -> Option<&str> {
        self.spec.as_ref()?.node_name.as_deref()
    }

    fn phase(&self) -> &str {
        self.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
    }

    fn condition(&self, name: &str) -> Option<&PodCondition> {
        self.status.as_ref()?.conditions.as_ref()?.iter().find(|c| c.type_ == name)
    }

    fn containers(&self) -> &[Container] {
        self.spec.as_ref().map(|spec| spec.containers.as_slice()).unwrap_or_default()
    }

    fn init_containers(&self) -> &[Container] {
        self.spec.as_ref().and_then(|spec| spec.init_containers.as_deref()).unwrap_or_default()
    }

    fn tolerations(&self) -> &[Toleration] {
        self.spec.as_ref().and_then(|spec| spec.tolerations.as_deref()).unwrap_or_default()
    }

    fn nominated_node(&self) -> Option<&str> {
        self.status.as_ref()?.nominated_node_name.as_deref().filter(|name| !name.is_empty())
    }

    fn readiness_gates(&self) -> impl Iterator<Item = &str> {
        let gates = self.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
        gates.map(|gate| gate.condition_type.as_str())
    }

    fn is_daemon(&self) -> bool {
        self.owner_named("DaemonSet").is_some() || self.annotation(annotation::MIRROR).is_some()
    }

    fn is_active(&self) -> bool {
        !self.is_deleting() && !self.is_finished()
    }
}

/// Whether an init container is a sidecar, which keeps running beside the main containers.
pub fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}

pub fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let covers = |field: &Option<String>, value: &str| {
        field.as_deref().is_none_or(|field| field.is_empty() || field == value)
    };
    let same_value =
        toleration.value.as_deref().unwrap_or("") == taint.value.as_deref().unwrap_or("");
    covers(&toleration.effect, &taint.effect)
        && covers(&toleration.key, &taint.key)
        && (toleration.operator.as_deref() == Some("Exists") || same_value)
}

/// The containers and init containers of every pod spec in an object, a patch or a bare pod spec.
pub fn containers_in(body: &Value) -> Vec<&Value> {
    let (mut containers, mut pending) = (Vec::new(), vec![body]);
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    match (name.as_str(), field) {
                        ("containers" | "initContainers", Value::Array(list)) => {
                            containers.extend(list)
                        }
                        _ => pending.push(field),
                    }
                }
            }
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    containers
}
