//! The file of instance types that Karpenter's kwok provider reads.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::NodeSelectorRequirement, apimachinery::pkg::api::resource::Quantity,
};
use serde::{Deserialize, Serialize};

use crate::k8s::quantity::{Amount, Resources};

/// The variable that has the file's text.
pub const INSTANCE_TYPES: &str = "KWOK_INSTANCE_TYPES";
/// What comes before a node's name in its provider id.
pub const PROVIDER_ID_PREFIX: &str = "kwok://";

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceType {
    pub name: String,
    pub architecture: String,
    pub operating_systems: Vec<String>,
    /// What pods can have of a node, and the [`overhead`].
    pub resources: BTreeMap<String, Quantity>,
    pub offerings: Vec<Offering>,
}

/// The price of a type in one zone.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Offering {
    pub price: f64,
    /// The labels of a node that is bought this way.
    pub requirements: Vec<NodeSelectorRequirement>,
}

/// What the provider takes a kubelet to keep from pods, whatever the type.
pub fn overhead() -> Resources {
    [("cpu", Amount::from_millis(100)), ("memory", Amount::whole(10 << 20))].into_iter().collect()
}
