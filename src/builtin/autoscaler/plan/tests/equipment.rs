//! Attach limits and devices in scale-ups and scale-downs.

use serde_json::{Value, json};

use super::{NOTHING, cluster, cluster::Cluster};

const GROW_ONLY: [&str; 1] = ["--scale-down-enabled=false"];
const AT_ONCE: [&str; 1] = ["--scale-down-unneeded-time=0"];

/// A cluster whose nodes can each attach two volumes of the class "disk".
fn with_disks(args: &[&str], nodes: &[&str]) -> Cluster {
    let mut cluster = cluster(args, nodes);
    cluster.objects.push(json!({
        "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let drivers = json!([{"name": "disk.example.com", "nodeID": "", "allocatable": {"count": 2}}]);
    for node in nodes {
        cluster.objects.push(
            json!({"kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": drivers}}),
        );
    }
    cluster
}

fn mount(cluster: &mut Cluster, node: Option<&str>, claim: &str, mode: &str) {
    cluster.objects.push(json!({
        "kind": "PersistentVolumeClaim", "metadata": {"name": claim},
        "spec": {"storageClassName": "disk", "accessModes": [mode]},
    }));
    cluster.pod(100, node)["spec"]["volumes"] =
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": claim}}]);
}

/// A cluster whose nodes each have this many devices of the class "gpu".
fn with_devices(args: &[&str], nodes: &[&str], count: usize) -> Cluster {
    let mut cluster = cluster(args, nodes);
    cluster.objects.push(json!({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}}));
    nodes.iter().for_each(|node| publish(&mut cluster, node, count));
    cluster
}

fn publish(cluster: &mut Cluster, node: &str, count: usize) {
    let devices: Vec<_> = (0..count).map(|index| json!({"name": index.to_string()})).collect();
    cluster.objects.push(json!({"kind": "ResourceSlice", "metadata": {"name": node}, "spec": {
        "driver": "gpu.example.com", "nodeName": node, "devices": devices,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
    }}));
}

/// Adds a claim for one device, which may be allocated to a node's device already.
fn claim<'a>(cluster: &'a mut Cluster, name: &str, device: Option<(&str, &str)>) -> &'a mut Value {
    let allocation = device.map(|(node, device)| {
        let own =
            json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        let result =
            json!({"driver": "gpu.example.com", "pool": node, "device": device, "request": "r"});
        json!({"nodeSelector": {"nodeSelectorTerms": [own]}, "devices": {"results": [result]}})
    });
    cluster.objects.push_mut(json!({
        "kind": "ResourceClaim", "metadata": {"name": name}, "status": {"allocation": allocation},
        "spec": {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu"}}]}},
    }))
}

/// Adds a pod whose claim was made from a template.
fn claimant<'a>(
    cluster: &'a mut Cluster,
    millicores: u32,
    node: Option<&str>,
    claim: &str,
) -> &'a mut Value {
    let pod = cluster.pod(millicores, node);
    pod["spec"]["resourceClaims"] = json!([{"name": "c", "resourceClaimTemplateName": "t"}]);
    pod["status"]["resourceClaimStatuses"] = json!([{"name": "c", "resourceClaimName": claim}]);
    pod
}

#[test]
fn new_nodes_have_the_attach_limit_of_their_group_and_a_shared_volume_counts_once() {
    let mut cluster = with_disks(&GROW_ONLY, &["x"]);
    ["a", "b"].into_iter().for_each(|claim| mount(&mut cluster, Some("x"), claim, "ReadWriteMany"));
    for claim in ["a", "c", "c", "d", "e", "f"] {
        mount(&mut cluster, None, claim, "ReadWriteMany");
    }
    assert_eq!([cluster.decide(), cluster.at(20)].concat(), ["grow a to 3"]);
}

#[test]
fn a_setting_leaves_new_nodes_without_an_attach_limit() {
    let mut cluster =
        with_disks(&[GROW_ONLY[0], "--enable-csi-node-aware-scheduling=false"], &["x"]);
    (0..6).for_each(|claim| mount(&mut cluster, None, &claim.to_string(), "ReadWriteOnce"));
    assert_eq!(cluster.decide(), ["grow a to 2"]);
}

#[test]
fn a_node_stays_if_no_other_can_attach_its_volumes() {
    for (claims, removals) in [(&["b"][..], 1), (&["b", "c"], 0)] {
        let mut cluster = with_disks(&AT_ONCE, &["x", "y"]);
        mount(&mut cluster, Some("x"), "a", "ReadWriteOncePod");
        claims.iter().for_each(|claim| mount(&mut cluster, Some("y"), claim, "ReadWriteOnce"));
        assert_eq!(cluster.at(0).len(), removals);
    }
}

#[test]
fn no_node_helps_a_pod_whose_exclusive_claim_is_in_use() {
    let mut cluster = with_disks(&GROW_ONLY, &["x"]);
    [Some("x"), None]
        .into_iter()
        .for_each(|node| mount(&mut cluster, node, "a", "ReadWriteOncePod"));
    cluster.pod(3900, Some("x"));
    assert_eq!(cluster.decide(), NOTHING);
}

#[test]
fn new_nodes_have_their_groups_devices_less_those_of_daemons_and_are_awaited_until_they_do() {
    let mut cluster = with_devices(&GROW_ONLY, &["x"], 3);
    for name in ["0", "1", "2"] {
        claim(&mut cluster, name, Some(("x", name)));
        claimant(&mut cluster, 100, Some("x"), name);
    }
    cluster.pods[0]["metadata"]["ownerReferences"][0]["kind"] = json!("DaemonSet");
    for name in ["a", "b", "c"] {
        claim(&mut cluster, name, None);
        claimant(&mut cluster, 100, None, name);
    }
    assert_eq!(cluster.decide(), ["grow a to 3"]);
    ["y", "z"].into_iter().for_each(|name| cluster.instance(0, name, Some(true)));
    assert_eq!(cluster.at(20), NOTHING);
    publish(&mut cluster, "y", 3);
    assert_eq!(cluster.plan(30).status.cluster.counts.starting, 1);
}

#[test]
fn pods_that_share_a_claim_get_one_node_between_them() {
    let mut cluster = with_devices(&GROW_ONLY, &["x"], 1);
    cluster.pod(4000, Some("x"));
    claim(&mut cluster, "shared", None);
    (0..3).for_each(|_| _ = claimant(&mut cluster, 2000, None, "shared"));
    assert_eq!([cluster.decide(), cluster.at(20)].concat(), ["grow a to 2"]);
}

#[test]
fn a_node_with_devices_is_judged_by_them_and_its_claims_move_with_its_pods() {
    for (count, expected) in [(2, vec![]), (3, vec!["mark x Leaving"])] {
        let mut cluster = with_devices(&AT_ONCE, &["x", "y"], count);
        for (node, millicores) in [("x", 3000), ("y", 100)] {
            claim(&mut cluster, node, Some((node, "0")));
            claimant(&mut cluster, millicores, Some(node), node);
        }
        assert_eq!(cluster.at(0), expected);
    }
}

#[test]
fn a_selector_that_cannot_be_evaluated_is_logged_and_adds_no_node() {
    let (mut cluster, (sink, lines)) =
        (with_devices(&GROW_ONLY, &["x"], 1), std::sync::mpsc::channel());
    let clock = crate::time::Clock::new(crate::time::Pace::Stepped);
    cluster.planner.log = crate::builtin::Log::new(&clock, move |line| sink.send(line).unwrap());
    claim(&mut cluster, "a", None)["spec"]["devices"]["requests"][0]["exactly"]["selectors"] =
        json!([{"cel": {"expression": "isURL(device.driver)"}}]);
    claimant(&mut cluster, 100, None, "a");
    assert_eq!(cluster.decide(), NOTHING);
    assert!(lines.try_iter().any(|line| line.starts_with('E') && line.contains("isURL")));
}

#[test]
fn a_daemonset_that_is_too_large_for_a_node_takes_no_room_on_it() {
    for (cpu, expected) in [("2", vec![]), ("5", vec!["grow a to 1"])] {
        let mut cluster = cluster(&[], &[]);
        let containers = json!([{"name": "c", "resources": {"requests": {"cpu": cpu}}}]);
        let spec = json!({"selector": {}, "template": {"spec": {"containers": containers}}});
        cluster.objects.push(json!({"kind": "DaemonSet", "spec": spec}));
        cluster.pod(3000, None);
        assert_eq!(cluster.decide(), expected);
    }
}
