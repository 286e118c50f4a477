//! Metal3's bare-metal hosts.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The annotation that turns a host's inspection off when its value is `disabled`.
pub const INSPECT: &str = "inspect.metal3.io";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "metal3.io",
    version = "v1alpha1",
    kind = "BareMetalHost",
    shortname = "bmh",
    shortname = "bmhost",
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
    #[serde(default)]
    #[schemars(schema_with = "super::embedded::object_reference")]
    pub consumer_ref: Option<ObjectReference>,
    pub image: Option<Image>,
    /// OpenShift installs a system this way, and not from an image.
    pub custom_deploy: Option<CustomDeploy>,
    pub inspection_mode: Option<InspectionMode>,
    /// Something else has put a system on it, so only its power is managed.
    #[serde(default)]
    pub externally_provisioned: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BmcDetails {
    pub address: String,
    /// A Secret with the keys `username` and `password`.
    pub credentials_name: String,
    #[serde(default)]
    pub disable_certificate_verification: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub url: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CustomDeploy {
    pub method: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InspectionMode {
    Agent,
    Fast,
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HostStatus {
    pub provisioning: Provisioning,
    pub powered_on: bool,
    pub operational_status: String,
    pub error_type: Option<ErrorType>,
    pub error_message: String,
    /// Failures in a row.
    pub error_count: u32,
    /// How often in a row the present image could not be provisioned.
    pub provisioning_fail_count: u32,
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
    #[serde(rename = "externally provisioned")]
    ExternallyProvisioned,
    #[serde(rename = "powering off before delete")]
    PoweringOffBeforeDelete,
    Deleting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ErrorType {
    #[serde(rename = "registration error")]
    Registration,
    #[serde(rename = "inspection error")]
    Inspection,
    #[serde(rename = "provisioning error")]
    Provisioning,
    #[serde(rename = "power management error")]
    PowerManagement,
}

/// The device that a BMC tells its host to boot from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootDevice {
    Network,
    Cd,
    Disk,
}

impl std::fmt::Display for HostState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for ErrorType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl BootDevice {
    pub const ALL: [Self; 3] = [Self::Network, Self::Cd, Self::Disk];

    pub fn redfish_name(self) -> &'static str {
        match self {
            Self::Network => "Pxe",
            Self::Cd => "Cd",
            Self::Disk => "Hdd",
        }
    }
}

impl BareMetalHost {
    pub fn state(&self) -> Option<HostState> {
        self.status.as_ref()?.provisioning.state
    }

    pub fn is_powered_on(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.powered_on)
    }

    pub fn error(&self) -> Option<ErrorType> {
        self.status.as_ref()?.error_type
    }

    pub fn error_count(&self) -> u32 {
        self.status.as_ref().map_or(0, |status| status.error_count)
    }

    /// Whether the host's spec asks for an operating system to be installed.
    pub fn wants_system(&self) -> bool {
        self.spec.image.is_some()
            || self.spec.custom_deploy.as_ref().is_some_and(|deploy| !deploy.method.is_empty())
    }

    pub fn skips_inspection(&self) -> bool {
        self.spec.inspection_mode == Some(InspectionMode::Disabled)
            || crate::k8s::object::Object::annotation(self, INSPECT) == Some("disabled")
    }

    /// Whether a Machine may claim this host.
    pub fn is_free(&self) -> bool {
        self.state() == Some(HostState::Available)
            && self.spec.consumer_ref.is_none()
            && !self.spec.externally_provisioned
            && self.error().is_none()
            && self.metadata.deletion_timestamp.is_none()
    }

    /// The name of the Machine that has claimed this host.
    pub fn consumer(&self) -> Option<&str> {
        let consumer = self.spec.consumer_ref.as_ref()?;
        consumer.name.as_deref().filter(|_| consumer.kind.as_deref() == Some("Machine"))
    }
}
