//! The autoscaler's CapacityQuota. No cluster has its CRD until somebody applies it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{
    api::resource::Quantity,
    apis::meta::v1::{LabelSelector, ObjectMeta},
};
use serde::Deserialize;

/// The paths that list all CapacityQuotas, newer API version first. The CRD of autoscaler 1.36
/// serves only the second, and later ones serve both.
pub const ALL_QUOTAS: [&str; 2] = [
    "/apis/autoscaling.x-k8s.io/v1beta1/capacityquotas",
    "/apis/autoscaling.x-k8s.io/v1alpha1/capacityquotas",
];

#[derive(Deserialize)]
pub struct CapacityQuotaList {
    pub items: Vec<CapacityQuota>,
}

#[derive(Deserialize)]
pub struct CapacityQuota {
    pub metadata: ObjectMeta,
    pub spec: CapacityQuotaSpec,
}

#[derive(Deserialize)]
pub struct CapacityQuotaSpec {
    /// Selects the nodes that the quota covers. An empty selector covers all nodes.
    #[serde(default)]
    pub selector: LabelSelector,
    pub limits: Limits,
}

#[derive(Deserialize)]
pub struct Limits {
    pub resources: BTreeMap<String, Quantity>,
}
