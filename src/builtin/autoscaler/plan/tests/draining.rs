//! Pods that take time to stop, never stop, or must not be evicted.

use serde_json::{Value, json};

use super::{NOTHING, cluster, cluster::Cluster, draining};

const AT_ONCE: [&str; 2] = ["--scale-down-unneeded-time=0", "--max-bulk-soft-taint-count=0"];

fn terminate(pod: &mut Value) {
    pod["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
}

/// A cluster with an empty node "x", and a node "y" that is too busy to be removed.
fn beside_a_busy_node() -> Cluster {
    let mut cluster = cluster(&AT_ONCE, &["x", "y"]);
    cluster.pod(2000, Some("y"));
    cluster
}

#[test]
fn a_drain_fails_if_a_pod_outlasts_the_longest_grace_period_and_the_node_then_counts_as_empty() {
    let mut cluster = draining();
    assert_eq!(cluster.at(10), ["evict pod-0"]);
    terminate(&mut cluster.pods[0]);
    assert_eq!([cluster.at(20), cluster.at(649)], [NOTHING, NOTHING]);
    assert_eq!(cluster.at(650), ["keep x", "mark x None"]);
    assert_eq!([cluster.at(830), cluster.at(840)], [["mark x Leaving"], ["remove x"]]);
}

#[test]
fn a_slow_pod_holds_up_neither_a_scale_up_nor_its_node_once_it_has_ended() {
    let mut cluster = draining();
    cluster.at(10);
    terminate(&mut cluster.pods[0]);
    cluster.pod(3000, None);
    assert_eq!([cluster.at(20), cluster.at(30)].concat(), ["grow a to 3"]);
    cluster.instance(0, "new", Some(true));
    assert_eq!(cluster.at(300), NOTHING);
    cluster.pods.remove(0);
    assert_eq!(cluster.at(310), ["remove x"]);
}

#[test]
fn a_terminating_pod_counts_until_it_is_long_overdue() {
    for (millicores, safe_to_evict) in [(3000, "true"), (100, "false")] {
        let mut cluster = cluster(&AT_ONCE, &["x"]);
        let pod = cluster.pod(millicores, Some("x"));
        pod["metadata"]["annotations"] =
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": safe_to_evict});
        terminate(pod);
        assert_eq!([cluster.at(0), cluster.at(90)], [NOTHING, NOTHING]);
        assert_eq!([cluster.at(91), cluster.at(100)], [["mark x Leaving"], ["remove x"]]);
    }
}

#[test]
fn an_evicted_pod_of_a_statefulset_keeps_its_room_until_it_is_replaced() {
    let mut cluster = cluster(&AT_ONCE, &["x", "y"]);
    cluster.pod(1000, Some("x"))["metadata"]["ownerReferences"][0]["kind"] = json!("StatefulSet");
    cluster.pod(2000, Some("y"));
    assert_eq!([cluster.at(0), cluster.at(10)], [["mark x Leaving"], ["evict pod-0"]]);
    terminate(&mut cluster.pods[0]);
    cluster.pods.remove(1);
    assert_eq!(cluster.at(20), NOTHING);
}

#[test]
fn a_node_is_unneeded_while_a_pod_runs_to_completion_but_stays() {
    let mut cluster = cluster(&[], &["x"]);
    cluster.pod(100, Some("x"))["metadata"]["annotations"] =
        json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "on-completion"});
    assert_eq!([cluster.at(0), cluster.at(900)].concat(), ["mark x Unneeded"]);
    cluster.pods[0]["status"]["phase"] = json!("Succeeded");
    assert_eq!(cluster.at(910), ["mark x Leaving"]);
}

#[test]
fn a_pod_that_is_only_nominated_is_not_evicted() {
    let mut cluster = beside_a_busy_node();
    cluster.pod(100, None)["status"]["nominatedNodeName"] = json!("x");
    assert_eq!([cluster.at(0), cluster.at(10)], [["mark x Leaving"], ["remove x"]]);
}

#[test]
fn a_pod_may_declare_itself_a_daemon_and_is_evicted_with_the_others_but_not_awaited() {
    let mut cluster = beside_a_busy_node();
    cluster.pod(100, Some("x"));
    let metadata = &mut cluster.pod(100, Some("x"))["metadata"];
    metadata["ownerReferences"][0]["kind"] = json!("Agent");
    metadata["annotations"] = json!({"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"});
    assert_eq!(cluster.at(0), ["mark x Leaving"]);
    assert_eq!(cluster.at(10), ["evict pod-2", "evict pod-1"]);
    terminate(&mut cluster.pods[2]);
    cluster.pods.remove(1);
    assert_eq!(cluster.at(20), ["remove x"]);
}

#[test]
fn an_annotation_delays_a_deletion_by_at_most_two_minutes() {
    let mut cluster = beside_a_busy_node();
    cluster.nodes[0]["metadata"]["annotations"] =
        json!({"delay-deletion.cluster-autoscaler.kubernetes.io/logs": ""});
    assert_eq!([cluster.at(0), cluster.at(10), cluster.at(129)].concat(), ["mark x Leaving"]);
    assert_eq!(cluster.at(130), ["remove x"]);
}
