//! Measures the time of a loop without its I/O, from the watched objects to a plan.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{super::*, cluster::Cluster};

const GROUPS: usize = 4;
const REPLICAS: usize = 30;
const RUNS: u64 = 9;

/// Returns the time and the plan of the median loop. The cluster has Deployments of 30 replicas, on
/// nodes that 30 pods fill. Pods are converted one Deployment at a time, to save memory.
fn median_loop(nodes: usize, running: usize, pending: usize) -> (Duration, Plan) {
    let mut cluster = Cluster::new(&["--balance-similar-node-groups", "--max-nodes-per-scaleup=0"]);
    (0..GROUPS).for_each(|group| cluster.group(&group.to_string(), nodes as u32, 8, "32Gi"));
    (0..nodes)
        .for_each(|node| cluster.instance(node % GROUPS, &format!("node-{node}"), Some(true)));
    let (infos, mut pods) = cluster.digest();
    cluster.nodes.clear();
    for first in (0..running + pending).step_by(REPLICAS) {
        for pod in first..first + REPLICAS {
            let node = (pod < running).then(|| format!("node-{}", pod % nodes));
            cluster.pod(260, node.as_deref())["metadata"]["labels"]["app"] =
                json!(first.to_string());
        }
        pods.extend(cluster.digest().1);
        cluster.pods.clear();
    }

    // The first loop is left out of the result: all pods are new to it, so it does not scale up.
    let runs = (0..=RUNS).map(|run| {
        let began = Instant::now();
        let snapshot = Snapshot::new(cluster.groups.clone(), &infos, pods.clone());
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
    println!("{:>6} {:>10} {:>11}", "nodes", "scale-up", "scale-down");
    for nodes in [100, 300, 1000, 3000, 10_000] {
        let (up, plan) = median_loop(nodes, 30 * nodes, 3 * nodes);
        let added = plan.actions.iter().map(|action| match action {
            Action::Grow(growth) => (growth.to - growth.from) as usize,
            _ => 0,
        });
        assert_eq!(added.sum::<usize>(), nodes / 10);
        // Each node is a fifth full, so four in five can go.
        let (down, plan) = median_loop(nodes, 6 * nodes, 0);
        assert_eq!(plan.status.cluster.candidates, nodes * 4 / 5);
        println!("{nodes:>6} {up:>10.1?} {down:>11.1?}");
    }
}
