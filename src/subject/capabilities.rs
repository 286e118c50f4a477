//! Capabilities: the optional features that an implementation may offer beyond a profile's core.
//! `docs/conformance.md` says what each means.

use super::Subject;
use crate::record::Role;

const AUTOSCALER_CAPABILITIES: [&str; 32] = [
    "api-failures",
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
    "group-minimum",
    "group-options",
    "pod-level-resources",
    "pod-priority",
    "protected-pods",
    "provision-time",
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

/// The capabilities of an autoscaler that chooses each node by itself, as Karpenter does. The
/// built-in one resizes groups, and has none of them.
const NODE_POOL_CAPABILITIES: [&str; 7] = [
    "disruption-budgets",
    "do-not-disrupt",
    "drift",
    "expiry",
    "instance-prices",
    "node-replacement",
    "pool-limits",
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

/// The role that this capability is credited to, if the bundled suite knows it.
pub fn owner(capability: &str) -> Option<Role> {
    built_in_owner(capability)
        .or(NODE_POOL_CAPABILITIES.contains(&capability).then_some(Role::Autoscaler))
}

impl Subject {
    /// The capabilities that the bundled suite knows, and any others that this subject claims.
    pub fn known_capabilities(&self) -> impl Iterator<Item = &str> {
        let bundled = AUTOSCALER_CAPABILITIES
            .into_iter()
            .chain(NODE_POOL_CAPABILITIES)
            .chain(OPERATOR_CAPABILITIES)
            .chain(METRICS_CAPABILITIES);
        self.capabilities.iter().map(String::as_str).chain(bundled.map(|name| -> &str { name }))
    }
}
