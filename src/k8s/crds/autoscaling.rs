//! The resources of OpenShift's autoscaler operator.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::k8s::kinds::{GroupKind, MACHINE_API};

/// The name of the only ClusterAutoscaler that an operator acts on.
pub const CLUSTER_AUTOSCALER_NAME: &str = "default";

/// The pattern of a duration. As in OpenShift, even zero needs its unit.
const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$";
/// The pattern of a duration that may be negative. As in OpenShift, the schema accepts a negative
/// one, and the operator refuses it.
const SIGNED_DURATION: &str = r"^-?([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$";
/// The upper bound of the integer fields.
const LARGEST: i32 = i32::MAX;

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.openshift.io",
    version = "v1",
    kind = "ClusterAutoscaler",
    shortname = "ca"
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAutoscalerSpec {
    #[schemars(regex(pattern = DURATION))]
    pub max_node_provision_time: Option<String>,
    #[schemars(range(max = LARGEST))]
    pub max_pod_grace_period: Option<u32>,
    #[schemars(range(min = i32::MIN, max = LARGEST))]
    pub pod_priority_threshold: Option<i32>,
    pub resource_limits: Option<ResourceLimits>,
    pub scale_down: Option<ScaleDown>,
    pub scale_up: Option<ScaleUp>,
    pub balance_similar_node_groups: Option<bool>,
    pub balancing_ignored_labels: Option<Vec<String>>,
    pub ignore_daemonsets_utilization: Option<bool>,
    pub skip_nodes_with_local_storage: Option<bool>,
    #[schemars(range(max = LARGEST))]
    pub log_verbosity: Option<u32>,
    #[schemars(length(max = 3), extend("x-kubernetes-list-type" = "set"))]
    pub expanders: Option<Vec<Expander>>,
    pub enforce_node_group_min_size: Option<Switch>,
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub startup_taints: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Expander {
    LeastWaste,
    Priority,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Switch {
    Enabled,
    Disabled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceLimits {
    #[schemars(range(max = LARGEST))]
    pub max_nodes_total: Option<u32>,
    pub cores: Option<ResourceRange>,
    /// In GiB.
    pub memory: Option<ResourceRange>,
    pub gpus: Option<Vec<GpuLimit>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResourceRange {
    #[schemars(range(max = LARGEST))]
    pub min: u32,
    #[schemars(range(max = LARGEST))]
    pub max: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GpuLimit {
    /// The value of the nodes' accelerator label.
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub name: String,
    #[schemars(range(max = LARGEST))]
    pub min: u32,
    #[schemars(range(min = 1, max = LARGEST))]
    pub max: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleDown {
    pub enabled: bool,
    #[schemars(regex(pattern = SIGNED_DURATION))]
    pub delay_after_add: Option<String>,
    #[schemars(regex(pattern = SIGNED_DURATION))]
    pub delay_after_delete: Option<String>,
    #[schemars(regex(pattern = SIGNED_DURATION))]
    pub delay_after_failure: Option<String>,
    #[schemars(regex(pattern = SIGNED_DURATION))]
    pub unneeded_time: Option<String>,
    #[schemars(regex(pattern = r"^0\.[0-9]+$"))]
    pub utilization_threshold: Option<String>,
    pub cordon_node_before_terminating: Option<Switch>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleUp {
    #[schemars(regex(pattern = SIGNED_DURATION))]
    pub new_pod_scale_up_delay: Option<String>,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.openshift.io",
    version = "v1beta1",
    kind = "MachineAutoscaler",
    shortname = "ma",
    namespaced,
    status = "MachineAutoscalerStatus"
)]
#[serde(rename_all = "camelCase")]
pub struct MachineAutoscalerSpec {
    #[schemars(range(max = LARGEST))]
    pub min_replicas: u32,
    #[schemars(range(min = 1, max = LARGEST))]
    pub max_replicas: u32,
    pub scale_target_ref: TargetRef,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineAutoscalerStatus {
    pub last_target_ref: Option<TargetRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    pub api_version: Option<String>,
    pub kind: String,
    pub name: String,
}

impl TargetRef {
    /// The target's kind. With no `apiVersion` it is one of the Machine API.
    pub fn group_kind(&self) -> GroupKind {
        match self.api_version.as_deref().filter(|version| !version.is_empty()) {
            Some(version) => GroupKind::from_api_version(version, &self.kind),
            None => GroupKind::new(MACHINE_API, &self.kind),
        }
    }
}
