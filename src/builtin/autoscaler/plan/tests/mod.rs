mod benchmark;
mod cluster;
mod draining;
mod equipment;
mod health;
mod nodes;
mod options;
mod properties;
mod spreading;

use serde_json::json;

use self::cluster::Cluster;
use super::*;
use crate::{
    builtin::{
        Fault,
        autoscaler::{group::InstanceState, series::Metrics},
        exporter,
    },
    k8s::{
        names::{GPU_RESOURCE, label},
        quantity::Amount,
    },
};

const NOTHING: [&str; 0] = [];

/// A cluster with one group, "a", which has these nodes of 4 CPUs each.
fn cluster(args: &[&str], nodes: &[&str]) -> Cluster {
    let mut cluster = Cluster::new(args);
    cluster.group("a", 9, 4, "16Gi");
    nodes.iter().for_each(|name| cluster.instance(0, name, Some(true)));
    cluster
}

/// A cluster whose node "x" has just been tainted for removal. Its one pod fits on "y".
fn draining() -> Cluster {
    let mut cluster =
        cluster(&["--scale-down-unneeded-time=0", "--max-bulk-soft-taint-count=0"], &["x", "y"]);
    cluster.pod(1000, Some("x"));
    cluster.pod(2000, Some("y"));
    assert_eq!(cluster.at(0), ["mark x Leaving"]);
    cluster
}

#[test]
fn a_new_node_that_is_still_tainted_as_not_ready_is_awaited() {
    let mut cluster = cluster(&[], &[]);
    cluster.pod(3000, None);
    assert_eq!(cluster.decide(), ["grow a to 1"]);
    cluster.instance(0, "new", Some(true));
    cluster.nodes[0]["spec"]["taints"] =
        json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]);
    assert_eq!(cluster.at(60), NOTHING);
}

#[test]
fn large_pods_are_packed_first_and_wait_for_those_nodes() {
    let mut cluster = cluster(&[], &[]);
    [1000, 1000, 3000, 3000].into_iter().for_each(|cpu| _ = cluster.pod(cpu, None));
    assert_eq!(cluster.decide(), ["grow a to 2"]);
    assert_eq!(cluster.at(20), NOTHING);
}

#[test]
fn a_lost_instance_is_removed_on_time_and_the_pause_doubles() {
    let mut cluster = cluster(&[], &[]);
    cluster.pod(3000, None);
    assert_eq!(cluster.decide(), ["grow a to 1"]);
    let mut asked = 10;
    for pause in [300, 600, 1200, 1800, 1800] {
        cluster.instance(0, "slow", None);
        assert_eq!([cluster.at(asked), cluster.at(asked + 899)], [NOTHING, NOTHING]);
        assert_eq!(cluster.at(asked + 900), ["remove slow"]);
        asked += 900 + pause;
        assert_eq!([cluster.at(asked - 2), cluster.at(asked - 1)], [NOTHING, NOTHING]);
        assert_eq!(cluster.at(asked), ["grow a to 1"]);
    }
}

#[test]
fn a_lost_instance_stays_at_the_minimum_size() {
    let mut cluster = cluster(&[], &[]);
    cluster.groups[0].min = 1;
    cluster.instance(0, "slow", None);
    assert_eq!([cluster.at(0), cluster.at(2000)], [NOTHING, NOTHING]);
}

#[test]
fn a_target_that_brings_no_instance_is_lowered_after_the_groups_own_time() {
    let mut cluster = cluster(&[], &[]);
    cluster.groups[0].target = 2;
    cluster.groups[0].overrides.set("maxnodeprovisiontime", "20m").unwrap();
    assert_eq!([cluster.at(0), cluster.at(1199)], [NOTHING, NOTHING]);
    assert_eq!(cluster.at(1200), ["lower a to 0"]);
}

#[test]
fn a_group_whose_clean_up_never_works_holds_up_no_other() {
    let mut cluster = cluster(&[], &[]);
    cluster.group("b", 9, 4, "16Gi");
    cluster.pod(3000, None);
    for (second, expected) in
        [(0, vec!["remove broken"]), (10, vec!["remove broken", "grow b to 1"])]
    {
        cluster.instance(0, "broken", None);
        cluster.groups[0].instances[0].state = InstanceState::Failed("no capacity".into());
        assert_eq!(cluster.at(second), expected);
    }
}

#[test]
fn pods_wait_for_a_starting_node_but_not_for_a_broken_one() {
    let with_broken_node = |faults| {
        let mut cluster = cluster(&["--scale-down-enabled=false"], &[]);
        cluster.planner.faults = Faults(faults);
        cluster.instance(0, "broken", Some(false));
        cluster.pod(3000, None);
        (cluster.decide(), cluster)
    };
    assert_eq!(with_broken_node(vec![Fault::UnreadyNodesCountAsUpcoming]).0, NOTHING);
    let (decision, mut cluster) = with_broken_node(vec![]);
    assert_eq!(decision, ["grow a to 2"]);
    cluster.instance(0, "starting", Some(false));
    assert_eq!([cluster.at(20), cluster.at(30)], [NOTHING, NOTHING]);
}

#[test]
fn after_a_restart_pods_wait_only_for_a_node_that_has_never_been_ready() {
    let registered = "2026-01-01T00:00:00Z";
    for (unready_since, expected) in
        [(registered, vec![]), ("2026-01-01T00:00:30Z", vec!["grow a to 2"])]
    {
        let mut cluster = cluster(&["--scale-down-enabled=false"], &[]);
        cluster.instance(0, "new", Some(false));
        cluster.nodes[0]["metadata"]["creationTimestamp"] = json!(registered);
        cluster.nodes[0]["status"]["conditions"] = json!([
            {"type": "MemoryPressure", "status": "False", "lastTransitionTime": registered},
            {"type": "Ready", "status": "False", "lastTransitionTime": unready_since},
        ]);
        cluster.pod(3000, None);
        assert_eq!(cluster.decide(), expected);
    }
}

#[test]
fn a_group_that_has_shrunk_to_nothing_grows_by_the_memory_of_its_node() {
    let mut cluster = cluster(&["--scale-down-unneeded-time=0"], &["x"]);
    cluster.groups[0].advertised = None;
    assert_eq!([cluster.at(0), cluster.at(10)], [["mark x Leaving"], ["remove x"]]);
    cluster.pod(3000, None);
    assert_eq!([cluster.at(20), cluster.at(30)].concat(), ["grow a to 1"]);
}

#[test]
fn a_pods_own_delay_counts_if_it_can_be_read() {
    for (delay, expected) in [("1m", 60), ("soon", 10)] {
        let mut cluster = cluster(&[], &[]);
        cluster.pod(3000, None)["metadata"]["annotations"] =
            json!({"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": delay});
        assert_eq!(
            (0..9).map(|n| n * 10).find(|second| !cluster.at(*second).is_empty()),
            Some(expected)
        );
    }
}

#[test]
fn memory_may_differ_by_one_and_a_half_percent() {
    for (memory, expected) in
        [("9850Mi", vec!["grow a to 1", "grow b to 1"]), ("9849Mi", vec!["grow a to 2"])]
    {
        let mut cluster = Cluster::new(&["--balance-similar-node-groups"]);
        cluster.group("a", 9, 4, "10000Mi");
        cluster.group("b", 9, 4, memory);
        (0..2).for_each(|_| _ = cluster.pod(3000, None));
        assert_eq!(cluster.decide(), expected, "{memory}");
    }
}

#[test]
fn one_scale_up_adds_no_more_nodes_than_it_may() {
    let mut cluster = cluster(&["--max-nodes-per-scaleup=2"], &[]);
    (0..3).for_each(|_| _ = cluster.pod(3000, None));
    assert_eq!([cluster.decide(), cluster.at(20)], [["grow a to 2"], ["grow a to 3"]]);
}

#[test]
fn of_two_half_empty_nodes_only_one_goes_and_not_early() {
    let mut cluster = cluster(&[], &["x", "y"]);
    ["x", "y"].into_iter().for_each(|node| _ = cluster.pod(1900, Some(node)));
    assert_eq!([cluster.at(0), cluster.at(599)].concat(), ["mark x Unneeded"]);
    assert_eq!(cluster.at(600), ["mark x Leaving"]);
}

#[test]
fn one_disruption_lets_one_node_go_at_a_time() {
    for (allowed, expected) in [(0, 0), (1, 1), (2, 2)] {
        let args = ["--scale-down-unneeded-time=0", "--max-drain-parallelism=9"];
        let mut cluster = cluster(&args, &["x", "y", "z"]);
        ["x", "y", "z"].into_iter().for_each(|node| _ = cluster.pod(100, Some(node)));
        cluster.budget("web", allowed);
        assert_eq!(cluster.at(0).len(), expected);
    }
}

#[test]
fn a_drain_is_called_off_when_its_pod_loses_its_room() {
    let mut cluster = draining();
    cluster.pod(1500, Some("y"));
    assert_eq!(cluster.at(10), ["keep x", "mark x None"]);
}

#[test]
fn a_pod_that_comes_back_to_a_drained_node_does_not_hold_it() {
    let mut cluster = draining();
    assert_eq!(cluster.at(10), ["evict pod-0"]);
    cluster.pods[0]["metadata"]["uid"] = json!("its successor");
    assert_eq!(cluster.at(20), ["remove x"]);
}

#[test]
fn a_node_is_released_when_its_group_goes_in_mid_drain() {
    let mut cluster = draining();
    cluster.groups.clear();
    assert_eq!(cluster.at(10), ["mark x None"]);
}

#[test]
fn the_soft_taint_goes_on_so_many_nodes_a_loop_and_comes_off_when_their_group_goes() {
    let mut cluster = cluster(&["--max-bulk-soft-taint-count=1"], &["x", "y"]);
    assert_eq!([cluster.at(0), cluster.at(10)], [["mark x Unneeded"], ["mark y Unneeded"]]);
    cluster.groups.clear();
    cluster.plan(20);
    assert_eq!(cluster.at(30), ["mark x None", "mark y None"], "it tries until it has worked");
}

#[test]
fn daemonset_pods_are_evicted_if_the_setting_or_the_pod_says_so() {
    for (setting, own, evicts) in [
        (false, None, false),
        (true, None, true),
        (true, Some("false"), false),
        (true, Some("no"), false),
    ] {
        let setting = format!("--daemonset-eviction-for-empty-nodes={setting}");
        let mut cluster = cluster(&["--scale-down-unneeded-time=0", &setting], &["x"]);
        let metadata = &mut cluster.pod(100, Some("x"))["metadata"];
        metadata["ownerReferences"][0]["kind"] = json!("DaemonSet");
        metadata["annotations"] = json!(
            own.map(|own| json!({"cluster-autoscaler.kubernetes.io/enable-ds-eviction": own}))
        );
        assert_eq!(cluster.at(0), ["mark x Leaving"]);
        assert_eq!(cluster.at(10), &["evict pod-0", "remove x"][usize::from(!evicts)..]);
    }
}

#[test]
fn gpus_that_a_new_node_does_not_show_yet_count_against_their_limit() {
    let mut cluster = cluster(&["--gpu-total=t4:0:1"], &["starting"]);
    let template = cluster.groups[0].advertised.as_mut().unwrap();
    template.labels.insert(label::ACCELERATOR.into(), "t4".into());
    template.capacity.set(GPU_RESOURCE, Amount::whole(1));
    template.allocatable = template.capacity.clone();
    cluster.nodes[0]["metadata"]["labels"][label::ACCELERATOR] = json!("t4");
    (0..2).for_each(|_| _ = cluster.pod(3000, None));
    assert_eq!(cluster.decide(), NOTHING);
}

#[test]
fn pods_stop_waiting_for_instances_that_a_minimum_keeps_on_order() {
    let mut cluster = cluster(&[], &[]);
    cluster.group("b", 9, 4, "16Gi");
    (cluster.groups[0].min, cluster.groups[0].target) = (1, 1);
    cluster.pod(3000, None);
    assert_eq!([cluster.at(0), cluster.at(900), cluster.at(910)].concat(), ["grow b to 1"]);
}

#[test]
fn a_pod_that_preempts_nobody_gets_a_node_beside_expendable_pods() {
    for (policy, expected) in [("PreemptLowerPriority", vec![]), ("Never", vec!["grow a to 2"])] {
        let mut cluster = cluster(&["--scale-down-enabled=false"], &["x"]);
        cluster.pod(3000, Some("x"))["spec"]["priority"] = json!(-11);
        cluster.pod(3000, None)["spec"]["preemptionPolicy"] = json!(policy);
        assert_eq!(cluster.decide(), expected);
    }
}

#[test]
fn a_scale_up_that_was_refused_delays_no_scale_down() {
    let mut cluster = cluster(&["--scale-down-unneeded-time=1m"], &["x"]);
    cluster.group("b", 9, 8, "16Gi");
    cluster.pod(5000, None);
    cluster.at(0);
    for action in cluster.plan(10).actions {
        cluster.planner.note_failure(&action, "refused", std::time::Duration::from_secs(10));
    }
    assert_eq!(cluster.at(60), ["mark x Leaving"]);
}

#[test]
fn an_old_failure_is_not_blamed_on_a_new_scale_up() {
    let mut cluster = cluster(&[], &[]);
    cluster.groups[0].min = 1;
    cluster.instance(0, "broken", None);
    cluster.groups[0].instances[0].state = InstanceState::Failed("no capacity".into());
    cluster.pod(3000, None);
    assert_eq!([cluster.at(0), cluster.at(300)].concat(), ["grow a to 2"]);
    assert!(cluster.plan(310).stats.failed_scale_ups.is_empty());
}

#[test]
fn the_series_have_upstreams_names() {
    let mut cluster = cluster(&["--max-nodes-total=5", "--cores-total=0:64"], &["x", "y"]);
    cluster.pod(9000, None);
    let registry = exporter::Registry::new();
    let metrics = Metrics::new(&registry, &cluster.planner.settings).unwrap();
    metrics.record(
        &cluster.plan(0),
        std::time::Duration::from_millis(250),
        jiff::Timestamp::UNIX_EPOCH,
    );
    let page = exporter::page(&registry);
    for line in [
        r#"nodes_count{state="ready"} 2"#,
        r#"unschedulable_pods_count{type="unschedulable"} 1"#,
        r#"cpu_limits_cores{direction="maximum"} 64"#,
        r#"node_group_max_count{node_group="a"} 9"#,
        r#"function_duration_seconds_sum{function="main"} 0.25"#,
        "cluster_cpu_current_cores 8",
        "cluster_safe_to_autoscale 1",
        "max_nodes_count 5",
        "unneeded_nodes_count 2",
        "scaled_up_nodes_total 0",
    ] {
        assert!(page.contains(&format!("cluster_autoscaler_{line}\n")), "{line} in {page}");
    }
}
