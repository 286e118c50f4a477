//! The resources of OpenShift's autoscaler operator.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one ClusterAutoscaler that an operator heeds.
pub const CLUSTER_AUTOSCALER_NAME: &str = "default";

const DURATION: &str = r"^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "autoscaling.openshift.io", version = "v1", kind = "ClusterAutoscaler")]
#[serde(rename_all = "camelCase")]
pub struct ClusterAutoscalerSpec {
    #[schemars(regex(pattern = DURATION))]
    pub max_node_provision_time: Option<String>,
    pub max_pod_grace_period: Option<u32>,
    pub pod_priority_threshold: Option<i32>,
    pub resource_limits: Option<ResourceLimits>,
    pub scale_down: Option<ScaleDown>,
    pub scale_up: Option<ScaleUp>,
    pub balance_similar_node_groups: Option<bool>,
    pub balancing_ignored_labels: Option<Vec<String>>,
    pub skip_nodes_with_local_storage: Option<bool>,
    pub log_verbosity: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceLimits {
    pub max_nodes_total: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleDown {
    pub enabled: bool,
    #[schemars(regex(pattern = DURATION))]
    pub delay_after_add: Option<String>,
    #[schemars(regex(pattern = DURATION))]
    pub delay_after_delete: Option<String>,
    #[schemars(regex(pattern = DURATION))]
    pub delay_after_failure: Option<String>,
    #[schemars(regex(pattern = DURATION))]
    pub unneeded_time: Option<String>,
    #[schemars(regex(pattern = r"^0\.[0-9]+$"))]
    pub utilization_threshold: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleUp {
    #[schemars(regex(pattern = DURATION))]
    pub new_pod_scale_up_delay: Option<String>,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.openshift.io",
    version = "v1beta1",
    kind = "MachineAutoscaler",
    namespaced,
    status = "MachineAutoscalerStatus"
)]
#[serde(rename_all = "camelCase")]
pub struct MachineAutoscalerSpec {
    pub min_replicas: u32,
    #[schemars(range(min = 1))]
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
