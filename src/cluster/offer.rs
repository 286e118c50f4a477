//! What a running cluster can give a scenario.

use std::collections::BTreeSet;

use super::{Access, Choice, Version};
use crate::k8s::{metrics::MetricsApi, object::Labels};

/// The ways in which clusters differ that decide whether a scenario can run on one.
#[derive(Clone, Debug)]
pub struct ClusterOffer {
    pub version: Option<Version>,
    /// The metrics APIs that the cluster serves already, so that a subject cannot.
    pub own_metrics_apis: BTreeSet<MetricsApi>,
    /// The labels of each node that the harness does not simulate.
    pub real_nodes: Vec<Labels>,
    /// Whether the API server gives an evicted pod the condition `DisruptionTarget`.
    pub marks_evictions: bool,
    /// Whether the harness holds the key of the front proxy's certificate authority.
    pub shares_front_proxy_key: bool,
    /// Whether the cluster can call the harness's servers.
    pub reaches_host: bool,
    /// Whether the harness can restart the controllers, which makes them find a new CRD at once.
    pub can_restart_controllers: bool,
    /// Whether the HPA's alpha feature gates are on.
    pub has_alpha_hpa: bool,
    /// Whether the HPA controller's periods can be divided by a time scale.
    pub can_speed_up_hpa: bool,
}

impl ClusterOffer {
    pub fn new(choice: &Choice, access: &Access) -> Self {
        let (is_local, sets_flags) = match choice {
            Choice::Local => (true, true),
            Choice::Kind(_) => (false, true),
            Choice::Existing { .. } => (false, false),
        };
        Self {
            version: access.version,
            own_metrics_apis: access.residents.metrics_apis.clone(),
            real_nodes: access.residents.node_labels.clone(),
            // On 1.25 this takes a feature gate, which only a local cluster is sure to have.
            marks_evictions: access.version >= Some(Version(if is_local { 25 } else { 26 })),
            shares_front_proxy_key: is_local,
            reaches_host: access.reaches_host,
            can_restart_controllers: sets_flags,
            has_alpha_hpa: sets_flags,
            can_speed_up_hpa: sets_flags,
        }
    }
}
