//! Metal3's bare-metal hosts.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "metal3.io",
    version = "v1alpha1",
    kind = "BareMetalHost",
    shortname = "bmh",
    namespaced,
    status = "HostStatus",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.provisioning.state"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct HostSpec {
    #[serde(default)]
    pub online: bool,
    pub bmc: Option<BmcDetails>,
    #[serde(rename = "bootMACAddress")]
    pub boot_mac_address: Option<String>,
    pub consumer_ref: Option<ObjectReference>,
    pub image: Option<Image>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BmcDetails {
    pub address: String,
    /// A Secret with the keys `username` and `password`.
    pub credentials_name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HostStatus {
    pub provisioning: Provisioning,
    pub powered_on: bool,
    pub operational_status: String,
    pub error_type: Option<String>,
    pub error_message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provisioning {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<HostState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HostState {
    Unmanaged,
    Registering,
    Inspecting,
    Preparing,
    Available,
    Provisioning,
    Provisioned,
    Deprovisioning,
}

impl std::fmt::Display for HostState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl BareMetalHost {
    pub fn state(&self) -> Option<HostState> {
        self.status.as_ref()?.provisioning.state
    }

    pub fn is_powered_on(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.powered_on)
    }

    pub fn has_error(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.error_type.is_some())
    }

    /// The name of the Machine that has claimed this host.
    pub fn consumer(&self) -> Option<&str> {
        self.spec.consumer_ref.as_ref()?.name.as_deref()
    }
}
