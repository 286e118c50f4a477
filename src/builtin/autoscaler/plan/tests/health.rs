//! A group's health and backoff.

use std::time::Duration;

use super::{InstanceState, NOTHING, cluster, cluster::Cluster};

fn is_healthy(cluster: &mut Cluster, second: u64) -> bool {
    cluster.plan(second).status.groups[0].section.is_healthy
}

fn fail(cluster: &mut Cluster, instance: usize) {
    cluster.groups[0].instances[instance].state = InstanceState::Failed("no capacity".into());
}

#[test]
fn a_group_is_unhealthy_while_it_lacks_nodes_that_no_scale_up_explains() {
    let mut cluster = cluster(&["--scale-down-enabled=false"], &["x"]);
    assert!(is_healthy(&mut cluster, 0));
    cluster.groups[0].target = 5;
    assert!(!is_healthy(&mut cluster, 10));
    cluster.restart();
    assert!(is_healthy(&mut cluster, 20), "a new process takes it for a scale-up");
}

#[test]
fn instances_that_never_joined_do_not_count_against_a_groups_health() {
    let mut cluster = cluster(&[], &[]);
    cluster.groups[0].min = 4;
    ["w", "x", "y", "z"].into_iter().for_each(|name| cluster.instance(0, name, None));
    assert!(is_healthy(&mut cluster, 0) && is_healthy(&mut cluster, 900));
}

#[test]
fn pods_do_not_wait_for_the_instances_of_a_group_that_has_timed_out() {
    let mut cluster = cluster(&[], &[]);
    cluster.group("b", 9, 8, "16Gi");
    cluster.pod(3000, None);
    assert_eq!(cluster.decide(), ["grow a to 1"]);
    cluster.instance(0, "late", None);
    assert_eq!([cluster.at(100), cluster.at(909)], [NOTHING, NOTHING]);
    assert_eq!(cluster.at(910), ["grow b to 1"]);
}

#[test]
fn a_failure_during_a_backoff_renews_it_without_doubling_it() {
    let mut cluster = cluster(&[], &[]);
    (0..2).for_each(|_| _ = cluster.pod(3000, None));
    assert_eq!(cluster.decide(), ["grow a to 2"]);
    ["x", "y"].into_iter().for_each(|name| cluster.instance(0, name, None));
    for (second, removal) in [(20, "remove x"), (100, "remove y")] {
        fail(&mut cluster, 0);
        assert_eq!(cluster.at(second), [removal]);
    }
    assert_eq!(cluster.at(399), NOTHING);
    assert_eq!(cluster.at(400), ["grow a to 2"]);
}

#[test]
fn a_refused_scale_up_leaves_the_earlier_one_to_time_out() {
    let mut cluster = cluster(&[], &[]);
    cluster.pod(3000, None);
    assert_eq!(cluster.decide(), ["grow a to 1"]);
    cluster.pod(3000, None);
    cluster.at(20);
    for action in cluster.plan(30).actions {
        cluster.planner.note_failure(&action, "refused", Duration::from_secs(30));
    }
    cluster.pods.clear();
    assert_eq!(cluster.plan(909).stats.failed_scale_ups, ["cloudProviderError"]);
    assert_eq!(cluster.plan(910).stats.failed_scale_ups, ["timeout"]);
}
