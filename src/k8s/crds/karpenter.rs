//! The fields of Karpenter's kinds that the harness and the built-in autoscaler read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{NodeSelectorRequirement, Taint},
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Time, util::intstr::IntOrString},
};
use kube::{CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::k8s::{
    object::{Labels, Object},
    quantity::Amount,
};

pub const POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const CAPACITY_TYPE_LABEL: &str = "karpenter.sh/capacity-type";
/// The label by which Karpenter knows that a node is its kwok provider's.
pub const CLASS_LABEL: &str = "karpenter.kwok.sh/kwoknodeclass";
/// The labels that Karpenter gives a node when it has seen it join, and when it finds it usable.
pub const JOINED_LABELS: [&str; 2] = ["karpenter.sh/registered", "karpenter.sh/initialized"];
/// The taint with which a node joins, and that Karpenter lifts.
pub const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";
/// The finalizer by which Karpenter holds a claim and its node until it has drained the node.
pub const TERMINATION_FINALIZER: &str = "karpenter.sh/termination";
/// The annotation with a pool's minimum size, for which Karpenter has no field.
pub const MIN_SIZE: &str = "plimsoll.dev/min-size";

pub const LAUNCHED: &str = "Launched";
pub const INITIALIZED: &str = "Initialized";
/// The conditions of a claim whose node is in service.
pub const IN_SERVICE: [&str; 3] = [LAUNCHED, "Registered", INITIALIZED];

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(group = "karpenter.sh", version = "v1", kind = "NodePool", schema = "disabled")]
#[serde(default)]
pub struct NodePoolSpec {
    pub template: Template,
    pub limits: BTreeMap<String, IntOrString>,
    pub disruption: Disruption,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: TemplateMetadata,
    pub spec: NodeClaimSpec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TemplateMetadata {
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Disruption {
    pub budgets: Vec<Value>,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(
    group = "karpenter.sh",
    version = "v1",
    kind = "NodeClaim",
    status = "Status",
    schema = "disabled"
)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaimSpec {
    pub node_class_ref: ClassReference,
    pub requirements: Vec<NodeSelectorRequirement>,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClassReference {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(
    group = "karpenter.kwok.sh",
    version = "v1alpha1",
    kind = "KWOKNodeClass",
    root = "NodeClass",
    plural = "kwoknodeclasses",
    status = "Status",
    schema = "disabled"
)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClassSpec {
    /// How long after a launch the kwok provider itself creates the Node.
    pub node_registration_delay: Option<String>,
}

/// The status of a claim. A class has only the conditions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub conditions: Vec<Condition>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub capacity: Option<BTreeMap<String, Quantity>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

/// A condition to be written. It is false if there is a `problem`.
pub fn condition(kind: &str, problem: Option<&str>, now: Timestamp) -> Value {
    let (status, reason) = if problem.is_some() { ("False", "Failed") } else { ("True", kind) };
    json!({
        "type": kind,
        "status": status,
        "reason": reason,
        "message": problem.unwrap_or_default(),
        "lastTransitionTime": Time(now),
    })
}

fn find<'a>(status: Option<&'a Status>, kind: &str, value: &str) -> Option<&'a Condition> {
    status?.conditions.iter().find(|it| it.kind == kind && it.status == value)
}

impl NodePool {
    /// The pool's `limits.nodes`, if it has a valid one.
    pub fn max_size(&self) -> Option<u32> {
        let (_, nodes) =
            self.limits().find(|(name, it)| *name == "nodes" && *it >= Amount::ZERO)?;
        nodes.holds(Amount::whole(1)).try_into().ok()
    }

    /// Each of the pool's limits that is a valid quantity.
    pub fn limits(&self) -> impl Iterator<Item = (&str, Amount)> {
        self.spec.limits.iter().filter_map(|(name, most)| match most {
            IntOrString::Int(count) => Some((name.as_str(), Amount::whole((*count).into()))),
            IntOrString::String(text) => Some((name.as_str(), text.parse().ok()?)),
        })
    }

    pub fn min_size(&self) -> u32 {
        self.annotation(MIN_SIZE).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The values among which the pool's requirements choose for a label. None means any.
    pub fn choices(&self, key: &str) -> &[String] {
        let mut all = self.spec.template.spec.requirements.iter();
        let found = all.find(|it| it.key == key && it.operator == "In");
        found.and_then(|it| it.values.as_deref()).unwrap_or_default()
    }

    /// A new claim of this pool, for a node that also has the labels `of_type`.
    pub fn claim(&self, of_type: &Labels) -> Value {
        let Template { metadata, spec } = &self.spec.template;
        let mut labels = of_type.clone();
        labels.extend(metadata.labels.clone());
        labels.insert(POOL_LABEL.to_owned(), self.name().to_owned());
        labels.insert(CLASS_LABEL.to_owned(), spec.node_class_ref.name.clone());
        json!({
            "metadata": {
                "generateName": format!("{}-", self.name()),
                "labels": labels,
                "ownerReferences": [self.owner_ref(&())],
            },
            "spec": spec,
        })
    }
}

impl NodeClaim {
    /// The name of the claim's pool, which is empty if it has none.
    pub fn pool(&self) -> &str {
        self.labels().get(POOL_LABEL).map_or("", String::as_str)
    }

    pub fn provider_id(&self) -> Option<&str> {
        self.status.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
    }

    /// The condition of this type, if it is true.
    pub fn holds(&self, kind: &str) -> Option<&Condition> {
        find(self.status.as_ref(), kind, "True")
    }

    pub fn launch_error(&self) -> Option<&str> {
        find(self.status.as_ref(), LAUNCHED, "False").map(|it| it.message.as_str())
    }
}

impl NodeClass {
    /// Why no node of this class can be launched, if none can.
    pub fn obstacle(&self) -> Option<&str> {
        find(self.status.as_ref(), "Ready", "False").map(|it| it.message.as_str())
    }
}
