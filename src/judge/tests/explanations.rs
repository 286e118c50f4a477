//! Why pods wait and nodes stay.

use serde_json::{Value, json};

use super::{story::Story, *};
use crate::{
    judge::{
        explanation::Situation,
        oracles::{NextNodes, NodeOutline},
    },
    k8s::{names::annotation::*, node::parse_taints, quantity::Amount},
    record::{BoundsOrigin, View},
};

/// A group of two nodes with 4 CPUs, whose autoscaler has run for an hour.
fn cluster(args: &[&str]) -> Story {
    let mut story = Story::new(&["n1", "n2"], args);
    for name in ["n1", "n2"] {
        story.node(
            name,
            json!({"status": {"allocatable": {"cpu": "4", "memory": "1Gi", "pods": "9"}}}),
        );
    }
    story.wait(3600);
    story
}

fn asking(cpu: &str) -> Value {
    json!({"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]}})
}

fn explained_for(story: &Story, taints: &str, budgets: &[Value], lacking: &str) -> String {
    let mut view = View::default();
    story.entries.iter().for_each(|entry| _ = view.apply(entry));
    let allocatable = [("cpu", Amount::whole(4)), ("pods", Amount::whole(9))].into_iter().collect();
    let next = NodeOutline {
        allocatable,
        taints: parse_taints(taints).unwrap(),
        ..NodeOutline::default()
    };
    let situation = Situation {
        entries: &story.entries,
        view: &view,
        now: story.now,
        next_nodes: NextNodes::from([("a".to_owned(), next)]),
        minimums: [].into(),
        budgets: budgets
            .iter()
            .map(|it| serde_json::from_value(it.clone()).map(Arc::new).unwrap())
            .collect(),
        volume_reach: [].into(),
        has_capability: &|name| name != lacking,
    };
    situation.explain().text(8)
}

#[track_caller]
fn expect(story: &Story, reason: &str) {
    let text = explained_for(story, "", &[], "");
    assert!(text.contains(reason), "no {reason:?} in:\n{text}");
}

#[test]
fn a_pending_pod_gets_the_schedulers_reason_and_one_for_each_group() {
    expect(cluster(&[]).pend("p1").pend("p2"), "pod p1 and 1 more are Pending: full\n");
    expect(cluster(&[]).pend("p"), "group \"a\" has room, and its nodes suit the pod");
    expect(
        cluster(&[]).pend("p").pod("p", asking("5")),
        "has nodes with 4 of cpu for pods, and the pod asks for 5",
    );
    let at_maximum = GroupFact::Bounds { origin: BoundsOrigin::Scenario, bounds: Some((1, 2)) };
    expect(cluster(&[]).pend("p").fact(at_maximum), "group \"a\" is at its maximum of 2");
    expect(cluster(&["--max-nodes-total=2"]).pend("p"), "would exceed max-nodes-total=2");
    expect(cluster(&[]).pend("p").resize(3).launch("m"), "still lacks 1 of its 3 nodes");
    expect(
        cluster(&[]).pend("p").pod("p", json!({"spec": {"priority": -11}})),
        "its priority is below",
    );
    assert!(
        explained_for(cluster(&[]).pend("p"), "gpu:NoSchedule", &[], "").contains("the taint gpu")
    );
}

#[test]
fn a_failed_launch_explains_a_wait_only_while_a_backoff_could_last() {
    let mut story = cluster(&[]);
    story.pend("p").resize(3).launch("m").wait(900).terminate("m").resize(2);
    story.fact(GroupFact::MachineGone("m".to_owned()));
    expect(&story, "may be backed off, since at 1h16m m went with no node");
    expect(story.wait(1800), "has room");
}

#[test]
fn a_node_gets_the_first_thing_that_keeps_it() {
    let with_pod = |args: &[&str], patch: Value| {
        let mut story = cluster(args);
        story.pend("p").bind("p", "n1").pod("p", patch).wait(3600);
        story
    };
    expect(&cluster(&[]), "node n1 and 1 more are up, and no bound");
    expect(&cluster(&["--scale-down-enabled=false"]), "kept: scale-down-enabled is false");
    let at_minimum = GroupFact::Bounds { origin: BoundsOrigin::Scenario, bounds: Some((2, 9)) };
    expect(cluster(&[]).fact(at_minimum), "kept: group \"a\" is at its minimum of 2");
    let marked = json!({"metadata": {"annotations": {SCALE_DOWN_DISABLED: "true"}}});
    expect(cluster(&[]).node("n2", marked), "node n2 is kept: the node has the annotation");
    expect(&with_pod(&[], asking("2")), "n1 is kept: pods request at least 0.5 of the cpu");
    expect(&with_pod(&[], json!({"metadata": {"ownerReferences": []}})), "p has no controller");
    let local = json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}});
    expect(&with_pod(&[], local.clone()), "p has local storage");
    expect(&with_pod(&["--skip-nodes-with-local-storage=false"], local), "n1 and 1 more are up");
    expect(
        &with_pod(&[], json!({"spec": {"nodeSelector": {"k": "v"}}})),
        "no other node has a place for pod",
    );
    expect(
        cluster(&[]).resize(3).launch("n3").join("n3"),
        "scale-down-delay-after-add has not passed",
    );
    expect(
        cluster(&[]).pend("p").bind("p", "n1"),
        "n1 is kept: it has not been unneeded for the 10m",
    );

    let spent = json!({"metadata": {"name": "b"}, "spec": {"selector": {}}, "status": {"disruptionsAllowed": 0}});
    let text = explained_for(&with_pod(&[], json!({})), "", &[spent], "");
    assert!(text.contains("p is under the budget b, which allows no disruption"), "{text}");
}

#[test]
fn an_annotation_that_the_subject_does_not_heed_is_no_reason() {
    let mut story = cluster(&[]);
    story
        .pend("p")
        .bind("p", "n1")
        .pod("p", json!({"metadata": {"annotations": {DO_NOT_DISRUPT: "true"}}}));
    expect(&story, DO_NOT_DISRUPT);
    assert!(!explained_for(&story, "", &[], "do-not-disrupt").contains(DO_NOT_DISRUPT));
}

#[test]
fn a_groups_own_value_counts_in_place_of_a_setting() {
    let own =
        |name: &str, value: &str| GroupFact::Options([(name.to_owned(), value.to_owned())].into());
    expect(
        cluster(&[]).fact(own("scaledownutilizationthreshold", "0")),
        "request at least 0 of the cpu",
    );
    expect(cluster(&[]).fact(own("scaledownunneededtime", "2h")), "unneeded for the 2h of");
}
