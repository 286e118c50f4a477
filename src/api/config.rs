//! OpenShift's description of the platform that a cluster runs on.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const INFRASTRUCTURE_NAME: &str = "cluster";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "Infrastructure",
    status = "InfrastructureStatus"
)]
#[serde(rename_all = "camelCase")]
pub struct InfrastructureSpec {
    pub platform_spec: Option<Platform>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InfrastructureStatus {
    pub platform_status: Option<Platform>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Platform {
    /// `AWS`, `BareMetal`, `None` and so on.
    #[serde(rename = "type")]
    pub name: String,
}

impl Infrastructure {
    pub fn platform(&self) -> Option<&str> {
        Some(&self.status.as_ref()?.platform_status.as_ref()?.name)
    }
}
