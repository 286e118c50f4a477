//! OpenShift's Machine API.

use k8s_openapi::{
    api::core::v1::{ObjectReference, Taint},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::embedded;
use crate::k8s::object::Labels;

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machine.openshift.io",
    version = "v1beta1",
    kind = "MachineSet",
    namespaced,
    status = "MachineSetStatus",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.labelSelector"
    ),
    printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".spec.replicas"}"#,
    printcolumn = r#"{"name":"Ready","type":"integer","jsonPath":".status.readyReplicas"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct MachineSetSpec {
    #[serde(default = "one")]
    pub replicas: u32,
    #[serde(default)]
    #[schemars(schema_with = "embedded::label_selector")]
    pub selector: LabelSelector,
    #[serde(default)]
    pub template: MachineTemplate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_policy: Option<DeletePolicy>,
}

/// Which Machines a set that shrinks gives up, after those that are marked or have an error.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub enum DeletePolicy {
    #[default]
    Random,
    Newest,
    Oldest,
}

fn one() -> u32 {
    1
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MachineSetStatus {
    pub replicas: u32,
    pub ready_replicas: u32,
    pub available_replicas: u32,
    pub observed_generation: i64,
    pub label_selector: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MachineTemplate {
    pub metadata: TemplateMeta,
    pub spec: MachineSpec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateMeta {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machine.openshift.io",
    version = "v1beta1",
    kind = "Machine",
    namespaced,
    status = "MachineStatus",
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct MachineSpec {
    /// Copied to the node.
    pub metadata: TemplateMeta,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "embedded::taints")]
    pub taints: Vec<Taint>,
    pub provider_spec: ProviderSpec,
    #[serde(rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifecycle_hooks: Option<LifecycleHooks>,
}

/// What holds up the removal of a Machine, until its owner takes it off the list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleHooks {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_drain: Option<Vec<LifecycleHook>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_terminate: Option<Vec<LifecycleHook>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LifecycleHook {
    pub name: String,
    pub owner: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProviderSpec {
    /// Read by the platform's actuator alone.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    #[schemars(schema_with = "embedded::any_object")]
    pub value: serde_json::Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    pub phase: Option<Phase>,
    #[serde(default)]
    #[schemars(schema_with = "embedded::object_reference")]
    pub node_ref: Option<ObjectReference>,
    pub error_reason: Option<String>,
    pub error_message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Provisioning,
    Provisioned,
    Running,
    Deleting,
    Failed,
}

impl Machine {
    pub fn phase(&self) -> Option<Phase> {
        self.status.as_ref()?.phase
    }

    pub fn node_name(&self) -> Option<&str> {
        self.status.as_ref()?.node_ref.as_ref()?.name.as_deref()
    }

    pub fn error_message(&self) -> Option<&str> {
        self.status.as_ref()?.error_message.as_deref()
    }

    pub fn has_error(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|it| it.error_reason.is_some() || it.error_message.is_some())
    }

    pub fn has_pre_drain_hook(&self) -> bool {
        self.spec.lifecycle_hooks.iter().flat_map(|hooks| &hooks.pre_drain).any(|it| !it.is_empty())
    }

    pub fn has_pre_terminate_hook(&self) -> bool {
        let hooks = self.spec.lifecycle_hooks.iter();
        hooks.flat_map(|hooks| &hooks.pre_terminate).any(|it| !it.is_empty())
    }

    /// The name of the MachineSet that owns this Machine.
    pub fn machine_set_name(&self) -> Option<&str> {
        crate::k8s::object::Object::owner_named(self, "MachineSet")
    }
}
