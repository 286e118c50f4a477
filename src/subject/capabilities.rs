//! Capabilities: the optional features that an implementation may offer beyond a profile's core.

use super::Subject;
use crate::{providers::Provider, record::Role};

/// A capability's name, and what an implementation that has it does.
type Capability = (&'static str, &'static str);

/// A cloud's groups are no Kubernetes objects, so no call about them passes the API server.
const GROUP_API_FAILURES: &str = "group-api-failures";

const AUTOSCALER_CAPABILITIES: [Capability; 33] = [
    (
        "api-failures",
        "copes with [an API server that misbehaves](api-failures.md), and with being killed between two writes",
    ),
    ("attach-limits", "knows how many volumes a node can attach"),
    ("backoff", "pauses a group that fails, for longer each time, and turns to another group"),
    ("balancing", "shares a scale-up among similar groups"),
    ("capacity-quotas", "keeps within CapacityQuotas"),
    ("cluster-health", "stands still while too many nodes are unready"),
    ("consolidation", "drains underused nodes, and does not only remove empty ones"),
    ("deletion-taints", "uses upstream's two taints and the Machine API's mark, and clears them"),
    ("devices", "scales for pods that claim devices through dynamic resource allocation"),
    ("drain-limits", "limits grace periods, eviction time and parallel removals"),
    (
        "enforce-minimum",
        "can grow a group to its minimum, and copes with a MachineSet outside its bounds",
    ),
    ("eviction-annotations", "heeds `safe-to-evict` and `scale-down-disabled`"),
    ("expanders", "chooses a group by upstream's expanders"),
    ("gpus", "scales GPU groups for GPU pods"),
    (
        GROUP_API_FAILURES,
        "copes with failed calls about its groups, where the provider's groups are Kubernetes objects",
    ),
    ("group-minimum", "has a minimum size for each group"),
    ("group-options", "takes settings from a MachineSet's annotations"),
    ("pod-level-resources", "reads the `resources` of a whole pod"),
    ("pod-priority", "treats pods below a priority as expendable"),
    ("protected-pods", "keeps the nodes of bare pods, system pods and pods with local storage"),
    ("provision-time", "can be given a provision time other than 15 minutes"),
    ("resource-limits", "limits the cluster's nodes, cores, memory and GPUs"),
    ("scale-down-delays", "can stop scale-down, or pause it after a change"),
    ("scale-from-zero", "grows a group that has no node"),
    ("scale-up-delays", "has a scan interval, and a delay for new pods"),
    (
        "startup-taints",
        "knows which taints a node has only while it starts, or for its own reasons",
    ),
    ("status-configmap", "writes upstream's status, in YAML"),
    ("unready-nodes", "replaces and removes nodes that are unready beyond their start-up time"),
    ("upstream-events", "sends events in upstream's wording"),
    ("upstream-logs", "writes its log in upstream's wording"),
    (
        "upstream-options",
        "has upstream's rarer options, such as a proactive scale-up or a drain by priority",
    ),
    ("utilization-thresholds", "keeps nodes that are well used"),
    (
        "volume-topology",
        "grows the zone that a pod's volume is or can be in, and moves no pod away from it",
    ),
];

/// The capabilities of an autoscaler that chooses each node by itself, as Karpenter does. The
/// built-in one resizes groups, and has none of them.
const NODE_POOL_CAPABILITIES: [Capability; 7] = [
    ("disruption-budgets", "removes no more of a pool's nodes at once than its budgets allow"),
    ("do-not-disrupt", "heeds the annotation `karpenter.sh/do-not-disrupt` on pods and nodes"),
    ("drift", "replaces the nodes that no longer match their pool"),
    ("expiry", "removes a node at its pool's `expireAfter`, within the pool's grace period"),
    ("instance-prices", "launches the cheapest type and zone that will do"),
    ("node-replacement", "replaces nodes with a cheaper node, which is ready before they go"),
    ("pool-limits", "keeps a pool within its limits on CPU, memory and GPUs"),
];

const OPERATOR_CAPABILITIES: [Capability; 6] = [
    ("admission-webhooks", "refuses invalid objects"),
    (
        "capacity-annotations",
        "copies a MachineSet's capacity from OpenShift's old keys to upstream's",
    ),
    ("cluster-operator", "reports its health on a ClusterOperator"),
    ("operator-events", "reports invalid objects in events"),
    ("platform-labels", "has balancing ignore each platform's own labels"),
    ("upstream-arguments", "spells its autoscaler's flags as upstream's operator does"),
];

const METRICS_CAPABILITIES: [Capability; 4] = [
    (
        "custom-metrics",
        "serves `custom.metrics.k8s.io` from [the exporter](metrics.md#what-a-pipeline-can-scrape)",
    ),
    ("external-metrics", "serves `external.metrics.k8s.io` from the exporter"),
    ("finished-init-containers", "lists init containers that have finished, with a usage of zero"),
    ("withheld-samples", "serves nothing for a sample that is stale, NaN, negative or falling"),
];

/// The role that has this capability when it is built in.
pub fn built_in_owner(capability: &str) -> Option<Role> {
    let lists: [(&[Capability], _); 3] = [
        (&AUTOSCALER_CAPABILITIES, Role::Autoscaler),
        (&OPERATOR_CAPABILITIES, Role::Operator),
        (&METRICS_CAPABILITIES, Role::Metrics),
    ];
    lists.into_iter().find(|(list, _)| has(list, capability)).map(|(_, role)| role)
}

/// The role that this capability is credited to, if the bundled suite knows it.
pub fn owner(capability: &str) -> Option<Role> {
    built_in_owner(capability)
        .or(has(&NODE_POOL_CAPABILITIES, capability).then_some(Role::Autoscaler))
}

/// Whether the capability means anything with this provider. If not, a claim to it does not count.
pub fn applies(capability: &str, provider: Provider) -> bool {
    capability != GROUP_API_FAILURES || provider.group_kind.is_some()
}

fn has(list: &[Capability], capability: &str) -> bool {
    list.iter().any(|(name, _)| *name == capability)
}

impl Subject {
    /// The capabilities that the bundled suite knows, and any others that this subject claims.
    pub fn known_capabilities(&self) -> impl Iterator<Item = &str> {
        let bundled = AUTOSCALER_CAPABILITIES
            .into_iter()
            .chain(NODE_POOL_CAPABILITIES)
            .chain(OPERATOR_CAPABILITIES)
            .chain(METRICS_CAPABILITIES);
        self.capabilities
            .iter()
            .map(String::as_str)
            .chain(bundled.map(|(name, _)| -> &str { name }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{steps::Vocabulary, suite};

    const HEAD: &str = "# Capabilities

This page is generated from `src/subject/capabilities.rs` and the bundled suite. A [subject file](subjects.md) claims capabilities, and a scenario asks for one with the tag `@requires:NAME`. The built-in components have all of them, except those of an autoscaler with pools.
";

    #[test]
    fn the_docs_list_every_capability_and_each_has_a_scenario() {
        let sources = suite::Sources::bundled(&[]).unwrap().files;
        let suite = suite::load(&sources, &Vocabulary::standard().unwrap()).unwrap();
        let mut page = HEAD.to_owned();
        for (heading, noun, list) in [
            ("Autoscalers", "autoscaler", &AUTOSCALER_CAPABILITIES[..]),
            ("Autoscalers with pools, such as Karpenter", "autoscaler", &NODE_POOL_CAPABILITIES),
            ("Operators", "operator", &OPERATOR_CAPABILITIES),
            ("Metrics pipelines", "pipeline", &METRICS_CAPABILITIES),
        ] {
            page +=
                &format!("\n## {heading}\n\n| Capability | Meaning | Scenarios |\n|---|---|---|\n");
            for (name, meaning) in list {
                let count = suite.iter().filter(|it| it.tagged("requires").any(|it| it == *name));
                let count = count.count();
                assert!(count > 0, "no scenario requires {name}");
                page += &format!("| `{name}` | The {noun} {meaning}. | {count} |\n");
            }
        }
        crate::assert_generated("docs/reference/capabilities.md", &page);
    }
}
