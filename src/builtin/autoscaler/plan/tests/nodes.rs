//! What the planner reads of nodes: readiness, GPUs, utilisation and templates.

use serde_json::{Value, json};

use super::{NOTHING, cluster, cluster::Cluster};
use crate::k8s::{names::GPU_RESOURCE, quantity::Amount};

fn offer(node: &mut Value, resource: &str) {
    node["status"]["capacity"][resource] = json!("1");
    node["status"]["allocatable"][resource] = json!("1");
}

fn ask(pod: &mut Value, resource: &str) {
    pod["spec"]["containers"][0]["resources"]["requests"][resource] = json!("1");
}

#[test]
fn a_node_with_no_network_or_a_full_disk_is_not_ready() {
    for condition in ["NetworkUnavailable", "DiskPressure"] {
        let mut cluster = cluster(&[], &["x"]);
        let conditions = cluster.nodes[0]["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(json!({"type": condition, "status": "True"}));
        assert_eq!(cluster.plan(0).status.cluster.counts.ready, 0, "{condition}");
    }
}

#[test]
fn a_new_node_is_awaited_until_it_has_the_gpus_of_its_peers_but_not_for_ever() {
    let mut cluster = cluster(&["--scale-down-enabled=false"], &["old"]);
    offer(&mut cluster.nodes[0], GPU_RESOURCE);
    ask(cluster.pod(100, Some("old")), GPU_RESOURCE);
    ask(cluster.pod(100, None), GPU_RESOURCE);
    assert_eq!(cluster.decide(), ["grow a to 2"]);
    cluster.instance(0, "new", Some(true));
    cluster.groups[0].instances.reverse();
    assert_eq!([cluster.at(20), cluster.at(300)], [NOTHING, NOTHING]);
    assert_eq!(cluster.at(920), ["grow a to 3"]);
}

#[test]
fn any_makers_gpu_decides_a_nodes_utilisation() {
    let mut cluster = cluster(&[], &["x", "y"]);
    cluster.nodes.iter_mut().for_each(|node| offer(node, "amd.com/gpu"));
    ask(cluster.pod(100, Some("x")), "amd.com/gpu");
    cluster.pod(3000, Some("y"));
    assert_eq!(cluster.at(0), ["mark y Unneeded"]);
}

#[test]
fn static_pods_can_be_left_out_of_utilisation() {
    for (ignores, expected) in [(false, 0), (true, 1)] {
        let mut cluster =
            cluster(&[&format!("--ignore-mirror-pods-utilization={ignores}")], &["x"]);
        cluster.pod(3000, Some("x"))["metadata"]["annotations"] =
            json!({"kubernetes.io/config.mirror": "hash"});
        assert_eq!(cluster.at(0).len(), expected);
    }
}

#[test]
fn a_pod_that_is_being_shrunk_holds_its_old_room() {
    let mut cluster = cluster(&["--scale-down-enabled=false"], &["x"]);
    cluster.pod(1000, Some("x"))["status"]["containerStatuses"] = json!([{
        "name": "c", "image": "", "imageID": "", "ready": true, "restartCount": 0,
        "resources": {"requests": {"cpu": "3"}},
    }]);
    cluster.pod(2000, None);
    assert_eq!(cluster.decide(), ["grow a to 2"]);
}

#[test]
fn waste_is_measured_against_capacity() {
    let mut cluster = Cluster::new(&[""; 0]);
    cluster.group("a", 9, 8, "16Gi");
    cluster.group("b", 9, 4, "16Gi");
    cluster.groups[0].advertised.as_mut().unwrap().allocatable.set("cpu", Amount::whole(3));
    cluster.pod(3000, None);
    assert_eq!(cluster.decide(), ["grow b to 1"]);
}

#[test]
fn a_template_drops_only_the_taints_that_tell_of_a_nodes_condition() {
    for (key, expected) in [
        ("node.kubernetes.io/pid-pressure", 1),
        ("cloud.google.com/impending-node-termination", 1),
        ("node.kubernetes.io/role", 0),
    ] {
        let mut cluster = cluster(&["--scale-down-enabled=false"], &["x"]);
        cluster.nodes[0]["spec"]["taints"] = json!([{"key": key, "effect": "NoSchedule"}]);
        cluster.pod(3000, None);
        assert_eq!(cluster.decide().len(), expected, "{key}");
    }
}
