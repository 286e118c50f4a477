//! Pods with rules about zones, which need nodes of several groups at once.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{NOTHING, cluster::Cluster};
use crate::k8s::names::label::{HOSTNAME, ZONE};

/// A cluster with one group in each zone. Each group has one node, which a pod of "web" fills.
fn zones(args: &[&str], count: usize, rules: &Value) -> Cluster {
    let mut cluster = Cluster::new(args);
    for index in 0..count {
        let name = index.to_string();
        cluster.group(&name, 50, 4, "16Gi");
        cluster.instance(index, &name, Some(true));
        cluster.nodes[index]["metadata"]["labels"][ZONE] = json!(name);
        pod(&mut cluster, 3000, Some(&name), rules);
    }
    cluster
}

fn pod(cluster: &mut Cluster, millicores: u32, node: Option<&str>, rules: &Value) {
    let spec = cluster.pod(millicores, node)["spec"].as_object_mut().unwrap();
    spec.extend(rules.as_object().unwrap().clone());
}

fn spread(key: &str, skew: u32, taints: &str) -> Value {
    json!({"topologySpreadConstraints": [{
        "maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": taints, "labelSelector": {"matchLabels": {"app": "web"}},
    }]})
}

fn affinity(kind: &str) -> Value {
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}});
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn spread_pods_get_all_their_nodes_in_one_loop_within_the_limit(
        (count, pods, skew) in (2..5usize, 1..25u32, 1..3u32),
        limit in 1..40u32,
        balances: bool,
        are_alike: bool,
    ) {
        let args = [
            format!("--balance-similar-node-groups={balances}"),
            format!("--max-nodes-total={}", count as u32 + limit),
        ];
        let rules = spread(ZONE, skew, "Ignore");
        let mut cluster = zones(&[&args[0], &args[1]], count, &rules);
        (0..pods).for_each(|_| pod(&mut cluster, 3000, None, &rules));
        // A StatefulSet's pods differ in a label.
        for pod in cluster.pods.iter_mut().filter(|_| !are_alike) {
            pod["metadata"]["labels"]["name"] = pod["metadata"]["name"].clone();
        }
        cluster.decide();
        let sizes: Vec<_> = cluster.groups.iter().map(|group| group.target).collect();
        prop_assert_eq!(sizes.iter().sum::<u32>(), count as u32 + pods.min(limit));
        prop_assert!(sizes.iter().max().unwrap() - sizes.iter().min().unwrap() <= skew);
        prop_assert_eq!(cluster.at(20), NOTHING);
    }
}

#[test]
fn pods_that_shun_each_others_zone_get_a_node_in_each_at_once() {
    let mut cluster = zones(&[], 3, &json!({}));
    cluster.pods.iter_mut().for_each(|pod| pod["metadata"]["labels"]["app"] = json!("other"));
    (0..4).for_each(|_| pod(&mut cluster, 3000, None, &affinity("podAntiAffinity")));
    assert_eq!(cluster.decide(), ["grow 0 to 2", "grow 1 to 2", "grow 2 to 2"]);
}

#[test]
fn balancing_does_not_part_pods_that_must_share_a_zone() {
    let mut cluster = zones(&["--balance-similar-node-groups"], 2, &json!({}));
    cluster.pods.iter_mut().for_each(|pod| pod["metadata"]["labels"]["app"] = json!("other"));
    (0..4).for_each(|_| pod(&mut cluster, 3000, None, &affinity("podAffinity")));
    assert_eq!(cluster.decide(), ["grow 0 to 5"]);
}

#[test]
fn a_node_in_mid_drain_is_still_a_domain_unless_its_taint_is_honoured() {
    for (taints, removals) in [("Ignore", 0), ("Honor", 1)] {
        let mut cluster = super::cluster(&["--scale-down-unneeded-time=0"], &["x", "y"]);
        for node in ["x", "y"] {
            pod(&mut cluster, 100, Some(node), &spread(HOSTNAME, 1, taints));
        }
        assert_eq!(cluster.at(0).len(), removals, "{taints}");
    }
}
