//! Capabilities: the optional features that an implementation may offer beyond a profile's core.
//! `docs/conformance.md` says what each means.

use super::Subject;
use crate::record::Role;

const AUTOSCALER_CAPABILITIES: [&str; 29] = [
    "attach-limits",
    "backoff",
    "balancing",
    "capacity-quotas",
    "cluster-health",
    "consolidation",
    "deletion-taints",
    "devices",
    "drain-limits",
    "enforce-minimum",
    "eviction-annotations",
    "expanders",
    "gpus",
    "group-options",
    "pod-level-resources",
    "pod-priority",
    "protected-pods",
    "resource-limits",
    "scale-down-delays",
    "scale-from-zero",
    "scale-up-delays",
    "startup-taints",
    "status-configmap",
    "unready-nodes",
    "upstream-events",
    "upstream-logs",
    "upstream-options",
    "utilization-thresholds",
    "volume-topology",
];

const OPERATOR_CAPABILITIES: [&str; 6] = [
    "admission-webhooks",
    "capacity-annotations",
    "cluster-operator",
    "operator-events",
    "platform-labels",
    "upstream-arguments",
];

const METRICS_CAPABILITIES: [&str; 4] =
    ["custom-metrics", "external-metrics", "finished-init-containers", "withheld-samples"];

/// The role that has this capability when it is built in.
pub fn built_in_owner(capability: &str) -> Option<Role> {
    let lists: [(&[&str], _); 3] = [
        (&AUTOSCALER_CAPABILITIES, Role::Autoscaler),
        (&OPERATOR_CAPABILITIES, Role::Operator),
        (&METRICS_CAPABILITIES, Role::Metrics),
    ];
    lists.into_iter().find(|(names, _)| names.contains(&capability)).map(|(_, role)| role)
}

impl Subject {
    /// The capabilities of the built-in components, and any others that this subject claims.
    pub fn known_capabilities(&self) -> impl Iterator<Item = &str> {
        let built_in = AUTOSCALER_CAPABILITIES
            .into_iter()
            .chain(OPERATOR_CAPABILITIES)
            .chain(METRICS_CAPABILITIES);
        self.capabilities.iter().map(String::as_str).chain(built_in.map(|name| -> &str { name }))
    }
}
