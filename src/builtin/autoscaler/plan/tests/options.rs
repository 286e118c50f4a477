//! Upstream's rarer flags. Most tests show what happens both without the flag and with it.

use serde_json::{Value, json};

use super::{NOTHING, cluster, cluster::Cluster};

const AT_ONCE: &str = "--scale-down-unneeded-time=0";
const NO_SOFT_TAINT: &str = "--max-bulk-soft-taint-count=0";
const NO_SCALE_DOWN: &str = "--scale-down-enabled=false";

/// The controller of the test cluster's pods.
fn workload(kind: &str, spec: Value) -> Value {
    json!({"kind": kind, "metadata": {"uid": "r"}, "spec": spec})
}

/// A cluster whose one node is filled by the only pod that `controller` has made.
fn behind_its_controller(args: &[&str], controller: Value) -> Cluster {
    let mut cluster = cluster(args, &["x"]);
    cluster.pod(3000, Some("x"));
    cluster.objects.push(controller);
    cluster
}

#[test]
fn a_proactive_scale_up_counts_the_pods_that_a_controller_would_run_now() {
    let with_successes = |spec, succeeded| {
        let mut job = workload("Job", spec);
        job["status"] = json!({"succeeded": succeeded});
        job
    };
    for (controller, size) in [
        (workload("ReplicaSet", json!({"replicas": 3})), 3),
        (workload("StatefulSet", json!({"replicas": 3, "podManagementPolicy": "Parallel"})), 3),
        (workload("StatefulSet", json!({"replicas": 3})), 1),
        (workload("Job", json!({"parallelism": 3})), 3),
        (workload("Job", json!({"parallelism": 3, "suspend": true})), 1),
        (with_successes(json!({"parallelism": 3}), 1), 1),
        (with_successes(json!({"parallelism": 4, "completions": 5}), 3), 2),
    ] {
        let mut cluster =
            behind_its_controller(&["--enable-proactive-scaleup"], controller.clone());
        cluster.decide();
        assert_eq!(cluster.at(20), NOTHING);
        assert_eq!(cluster.groups[0].target, size, "{controller}");
    }
}

#[test]
fn expected_pods_need_the_flag_and_stop_at_the_injection_limit() {
    for (is_on, expected) in [(false, "grow a to 2"), (true, "grow a to 4")] {
        let args = [&format!("--enable-proactive-scaleup={is_on}"), "--pod-injection-limit=3"];
        let mut cluster =
            behind_its_controller(&args, workload("ReplicaSet", json!({"replicas": 8})));
        cluster.pod(3000, None);
        assert_eq!(cluster.decide(), [expected]);
    }
}

#[test]
fn a_gated_pod_is_not_expected_a_second_time() {
    let controller = workload("ReplicaSet", json!({"replicas": 2}));
    let mut cluster = behind_its_controller(&["--enable-proactive-scaleup"], controller);
    cluster.pod(3000, None)["status"]["conditions"][0]["reason"] = json!("SchedulingGated");
    assert_eq!(cluster.decide(), NOTHING);
}

#[test]
fn an_untried_pod_of_a_bypassed_scheduler_gets_a_node_at_once() {
    for (names, expected) in [("", vec![]), ("other", vec![]), ("other,batch", vec!["grow a to 1"])]
    {
        let mut cluster = cluster(&[&format!("--bypassed-scheduler-names={names}")], &[]);
        let pod = cluster.pod(3000, None);
        (pod["spec"]["schedulerName"], pod["status"]) = (json!("batch"), json!({}));
        assert_eq!(cluster.at(0), expected);
        assert_eq!(cluster.at(10), NOTHING);
    }
}

#[test]
fn only_the_pods_of_an_allowed_scheduler_get_nodes() {
    for (names, growths) in [("", 1), ("batch", 0), ("batch,default-scheduler", 1)] {
        let mut cluster = cluster(&[&format!("--allowed-scheduler-names={names}")], &[]);
        cluster.pod(3000, None);
        assert_eq!(cluster.decide().len(), growths, "{names}");
    }
}

#[test]
fn a_cordoned_node_stands_for_its_group_unless_that_is_turned_off() {
    for (is_on, expected) in [(false, vec![]), (true, vec!["grow a to 2"])] {
        let flag = format!("--scale-from-unschedulable={is_on}");
        let mut cluster = cluster(&[&flag, NO_SCALE_DOWN], &["x"]);
        cluster.groups[0].advertised = None;
        cluster.nodes[0]["spec"]["unschedulable"] = json!(true);
        cluster.pod(3000, None);
        assert_eq!(cluster.decide(), expected);
    }
}

#[test]
fn a_forced_daemonset_rules_out_a_group_that_is_too_small_for_it() {
    for (is_on, expected) in [(false, vec!["grow a to 1"]), (true, vec![])] {
        let mut cluster = cluster(&[&format!("--force-ds={is_on}")], &[]);
        let containers = json!([{"name": "c", "resources": {"requests": {"cpu": "5"}}}]);
        let spec = json!({"template": {"spec": {"containers": containers}}});
        cluster.objects.push(workload("DaemonSet", spec));
        cluster.pod(1000, None);
        assert_eq!(cluster.decide(), expected);
    }
}

#[test]
fn a_startup_taint_is_known_by_a_given_prefix() {
    for (prefix, starting) in [("", 0), ("example.org/", 0), ("example.com/", 1)] {
        let mut cluster = cluster(&[&format!("--startup-taint-prefix={prefix}")], &["x"]);
        cluster.nodes[0]["spec"]["taints"] =
            json!([{"key": "example.com/cni", "effect": "NoSchedule"}]);
        assert_eq!(cluster.plan(0).status.cluster.counts.starting, starting, "{prefix}");
    }
}

#[test]
fn a_salvo_grows_several_groups_in_one_loop_and_serves_each_pod_once() {
    for (is_on, loops) in [(false, [1, 1]), (true, [2, 0])] {
        let mut cluster = cluster(&[&format!("--salvo-scale-up={is_on}")], &[]);
        cluster.group("b", 9, 4, "16Gi");
        cluster.group("spare", 9, 4, "16Gi");
        for (group, team) in ["red", "blue", "blue"].into_iter().enumerate() {
            let template = cluster.groups[group].advertised.as_mut().unwrap();
            template.labels.insert("team".into(), team.into());
            cluster.pod(3000, None)["spec"]["nodeSelector"] = json!({"team": team});
        }
        assert_eq!([cluster.decide().len(), cluster.at(20).len()], loops);
        assert_eq!(cluster.groups.iter().map(|group| group.target).sum::<u32>(), 3);
    }
}

#[test]
fn unready_nodes_can_be_spared() {
    for (is_on, expected) in [(true, vec!["mark x Unneeded"]), (false, vec![])] {
        let mut cluster = cluster(&[&format!("--scale-down-unready-enabled={is_on}")], &[]);
        cluster.instance(0, "x", Some(false));
        assert_eq!(cluster.at(0), expected);
    }
}

#[test]
fn a_local_delay_holds_only_the_group_that_grew() {
    for (is_on, expected) in [(false, vec![]), (true, vec!["mark x Leaving"])] {
        let flag = format!("--scale-down-delay-type-local={is_on}");
        let mut cluster = cluster(&[&flag, NO_SOFT_TAINT, "--scale-down-unneeded-time=1m"], &["x"]);
        cluster.group("b", 9, 8, "16Gi");
        cluster.pod(5000, None);
        assert_eq!(cluster.decide(), ["grow b to 1"]);
        cluster.instance(1, "y", Some(true));
        cluster.pods.clear();
        assert_eq!([cluster.at(20), cluster.at(80)].concat(), expected);
    }
}

#[test]
fn the_pod_of_a_small_replica_set_keeps_its_node() {
    for (kind, replicas, drains) in [
        ("ReplicaSet", 1, 0),
        ("ReplicationController", 1, 0),
        ("ReplicaSet", 2, 1),
        ("StatefulSet", 1, 1),
    ] {
        let mut cluster = cluster(&["--min-replica-count=2", AT_ONCE], &["x", "y"]);
        cluster.pod(100, Some("x"));
        cluster.pod(2000, Some("y"));
        cluster.objects.push(workload(kind, json!({"replicas": replicas})));
        assert_eq!(cluster.at(0).len(), drains, "{kind} of {replicas}");
    }
}

#[test]
fn a_drain_goes_from_the_lowest_priority_to_the_highest() {
    let flag = "--drain-priority-config=1000:20,500:5,0:480";
    let mut cluster = cluster(&[flag, AT_ONCE], &["x", "y"]);
    cluster.pod(100, Some("x"))["spec"]["priority"] = json!(2000);
    cluster.pod(2000, Some("y"));
    cluster.pod(100, Some("x"))["spec"]["priority"] = json!(-1);
    assert_eq!([cluster.at(0), cluster.at(10)], [["mark x Leaving"], ["evict pod-2"]]);
    cluster.pods[2]["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
    assert_eq!([cluster.at(20), cluster.at(400)], [NOTHING, NOTHING]);
    cluster.pods.pop();
    assert_eq!(cluster.at(410), ["evict pod-0"]);
    cluster.pods[0]["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
    assert_eq!([cluster.at(420), cluster.at(469)], [NOTHING, NOTHING]);
    assert_eq!(cluster.at(470), ["keep x", "mark x None"]);
}

#[test]
fn nodes_that_are_drained_within_the_batchers_interval_go_together() {
    let mut cluster = cluster(&["--node-deletion-batcher-interval=30s", AT_ONCE], &["x"]);
    assert_eq!([cluster.at(0), cluster.at(10)].concat(), ["mark x Leaving"]);
    cluster.instance(0, "y", Some(true));
    assert_eq!([cluster.at(20), cluster.at(39)].concat(), ["mark y Leaving"]);
    assert_eq!(cluster.at(40), ["remove x y"]);
}
