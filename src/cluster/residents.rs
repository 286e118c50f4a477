//! What a cluster had of its own before the run, and how a scenario makes room for it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{PodSpec, Taint};
use serde_json::{Value, json};

use crate::k8s::{
    metrics::MetricsApi, names::label, object::Labels, pod::tolerates, quantity::Resources,
    requests::requests, tenancy,
};

/// The nodes, DaemonSets, metrics APIs and webhooks that a cluster has of its own. A local cluster
/// has none.
#[derive(Debug, Default)]
pub struct Residents {
    /// Whether the cluster may run pods of its own at all.
    pub(super) has_pods: bool,
    /// The value of the hostname label of each real node.
    pub nodes: Vec<String>,
    /// All labels of each real node.
    pub node_labels: Vec<Labels>,
    /// The pod templates of the cluster's own DaemonSets.
    pub(super) daemons: Vec<PodSpec>,
    /// The metrics APIs that the cluster already serves.
    pub metrics_apis: BTreeSet<MetricsApi>,
    /// The uids of the cluster's own validating webhook configurations.
    pub webhooks: BTreeSet<String>,
}

impl Residents {
    /// Edits a manifest or a patch to keep its pods off the real nodes, and the cluster's own pods
    /// off its nodes. The affinity excludes the real nodes instead of naming ours, so that the pods
    /// also fit a template node that an autoscaler makes up.
    pub fn confine(&self, kind: &str, body: &mut Value, is_patch: bool) {
        if self.has_pods {
            tenancy::reserve_nodes(kind, body, is_patch);
        }
        if !self.nodes.is_empty() {
            let requirement =
                json!({"key": label::HOSTNAME, "operator": "NotIn", "values": self.nodes});
            tenancy::require_of_nodes(kind, body, &requirement, is_patch);
        }
    }

    /// Sums the requests of the cluster's own DaemonSets that would run on a node with these labels
    /// and taints. DaemonSets with a node affinity are left out.
    pub fn daemons_on(&self, labels: &Labels, taints: &[Taint]) -> Resources {
        let runs = |spec: &&PodSpec| {
            let is_tolerated = |taint| {
                spec.tolerations.iter().flatten().any(|toleration| tolerates(toleration, taint))
            };
            spec.node_selector.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
                && taints
                    .iter()
                    .filter(|taint| taint.effect != "PreferNoSchedule")
                    .all(is_tolerated)
                && spec
                    .affinity
                    .as_ref()
                    .and_then(|affinity| affinity.node_affinity.as_ref())
                    .is_none()
        };
        let mut total = Resources::default();
        self.daemons.iter().filter(runs).for_each(|spec| total.add(&requests(spec)));
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::{node::taint, object::labels};

    #[test]
    fn only_the_daemons_that_would_run_on_a_node_take_room() {
        let daemon = |cpu, mut spec: Value| {
            spec["containers"] = json!([{"name": "a", "resources": {"requests": {"cpu": cpu}}}]);
            serde_json::from_value(spec).unwrap()
        };
        let daemons = vec![
            daemon("1m", json!({"tolerations": [{"operator": "Exists"}]})),
            daemon("10m", json!({})),
            daemon("100m", json!({"nodeSelector": {"k": "v"}})),
        ];
        let residents = Residents { daemons, ..Residents::default() };
        let cpu =
            |labels, taints: &[Taint]| residents.daemons_on(&labels, taints).get("cpu").to_string();
        assert_eq!(cpu(labels([("k", "v")]), &[]), "111m");
        assert_eq!(cpu(labels([]), &[taint("t", "", "PreferNoSchedule")]), "11m");
        assert_eq!(cpu(labels([("k", "v")]), &[taint("t", "", "NoSchedule")]), "1m");
    }
}
