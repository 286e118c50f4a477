//! Measures the time of a loop without its I/O, from the watched objects to a plan.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{super::*, cluster::Cluster};
use crate::k8s::names::label::{HOSTNAME, ZONE};

const GROUPS: usize = 4;
const REPLICAS: usize = 30;
const RUNS: u64 = 9;

/// The rule that each pod has about the other pods of its Deployment.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    None,
    /// The pods spread over the zones.
    Spread,
    /// Each pod needs another on its node.
    Affinity,
    /// The pods keep off each other's nodes. One Deployment has a pod on every node.
    AntiAffinity,
}

impl Rule {
    fn apply(self, pod: &mut Value) {
        let selector = json!({"matchLabels": pod["metadata"]["labels"]});
        let on_host = json!({"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": HOSTNAME, "labelSelector": selector},
        ]});
        match self {
            Self::None => {}
            Self::Spread => {
                pod["spec"]["topologySpreadConstraints"] = json!([{
                    "maxSkew": 4, "topologyKey": ZONE, "labelSelector": selector,
                    "whenUnsatisfiable": "DoNotSchedule",
                }]);
            }
            Self::Affinity => pod["spec"]["affinity"] = json!({"podAffinity": on_host}),
            Self::AntiAffinity => pod["spec"]["affinity"] = json!({"podAntiAffinity": on_host}),
        }
    }
}

/// Returns the time and the plan of the median loop. The cluster has Deployments of 30 replicas, on
/// nodes that 30 pods fill. Pods are converted one Deployment at a time, to save memory.
fn median_loop(nodes: usize, running: usize, pending: usize, rule: Rule) -> (Duration, Plan) {
    let mut cluster = Cluster::new(&["--balance-similar-node-groups", "--max-nodes-per-scaleup=0"]);
    (0..GROUPS).for_each(|group| cluster.group(&group.to_string(), nodes as u32, 8, "32Gi"));
    (0..nodes)
        .for_each(|node| cluster.instance(node % GROUPS, &format!("node-{node}"), Some(true)));
    for (index, node) in cluster.nodes.iter_mut().enumerate() {
        node["metadata"]["labels"][ZONE] = json!((index % GROUPS).to_string());
    }
    let (infos, mut pods) = cluster.digest();
    cluster.nodes.clear();
    for first in (0..running + pending).step_by(REPLICAS) {
        for pod in first..first + REPLICAS {
            let node = (pod < running).then(|| format!("node-{}", pod % nodes));
            let app = if rule == Rule::AntiAffinity && pod < nodes { 0 } else { first };
            let pod = cluster.pod(260, node.as_deref());
            pod["metadata"]["labels"]["app"] = json!(app.to_string());
            rule.apply(pod);
        }
        pods.extend(cluster.digest().1);
        cluster.pods.clear();
    }

    // The first loop is left out of the result: all pods are new to it, so it does not scale up.
    let runs = (0..=RUNS).map(|run| {
        let began = Instant::now();
        let snapshot =
            Snapshot::new(cluster.groups.clone(), &infos, pods.clone(), Default::default());
        let plan = cluster.planner.plan(&snapshot, Duration::from_secs(run));
        drop(snapshot);
        (began.elapsed(), plan)
    });
    let mut runs = runs.collect::<Vec<_>>().split_off(1);
    runs.sort_by_key(|(took, _)| *took);
    runs.swap_remove(runs.len() / 2)
}

#[test]
#[ignore = "a benchmark; benches/planner runs it"]
fn planner_benchmark() {
    let most = std::env::var("BENCH_NODES").map_or(usize::MAX, |text| text.parse().unwrap());
    println!(" nodes   scale-up  scale-down      spread    affinity  anti-affinity");
    for nodes in [100, 300, 1000, 3000, 10_000].into_iter().filter(|nodes| *nodes <= most) {
        let (up, plan) = median_loop(nodes, 30 * nodes, 3 * nodes, Rule::None);
        let added = plan.actions.iter().map(|action| match action {
            Action::Grow(growth) => (growth.to - growth.from) as usize,
            _ => 0,
        });
        assert_eq!(added.sum::<usize>(), nodes / 10);
        // Each node is a fifth full, so four in five can go if the pods' rules allow it.
        let rules = [Rule::None, Rule::Spread, Rule::Affinity, Rule::AntiAffinity];
        let [down, spread, near, apart] = rules.map(|rule| {
            let (took, plan) = median_loop(nodes, 6 * nodes, 0, rule);
            let unneeded = plan.status.cluster.candidates;
            match rule {
                Rule::None => assert_eq!(unneeded, nodes * 4 / 5),
                Rule::Spread | Rule::Affinity => assert!(unneeded > nodes / 2, "{unneeded}"),
                Rule::AntiAffinity => assert_eq!(unneeded, 0),
            }
            took
        });
        println!(
            "{nodes:>6} {up:>10.1?} {down:>11.1?} {spread:>11.1?} {near:>11.1?} {apart:>14.1?}"
        );
    }
}
