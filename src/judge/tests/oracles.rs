//! The oracles that read a scenario's history.

use serde_json::json;

use super::{story::Story, *};
use crate::{
    judge::oracles::*,
    k8s::{kinds::GroupKind, quantity::Amount, reflector::Update},
    record::ApiCall,
    time::timeouts::{HOMELESSNESS, UNUSED_NODE},
};

fn seen(lapse: Option<Lapse>) -> String {
    lapse.map(|(_, seen)| seen).unwrap_or_default()
}

/// The pod "p1" has been evicted for its node's removal, and its successor "p2" waits.
fn drained(prepare: impl Fn(&mut Story) -> &mut Story) -> Story {
    let mut story = Story::new(&["m", "n"], &[]);
    prepare(story.pend("p1").bind("p1", "n")).mark("n").wait(5).evict("p1").pend("p2");
    story
}

#[test]
fn an_evicted_pods_successor_must_find_a_node_unless_its_room_was_taken() {
    let late = |story: &mut Story| {
        seen(homeless_pod(&story.entries, story.now + HOMELESSNESS + NANOSECOND))
    };
    assert!(late(&mut drained(|it| it)).contains("pod p1 was evicted from n"));
    assert_eq!(late(drained(|it| it).bind("p2", "m")), "");
    assert_eq!(late(drained(|it| it).pend("q").bind("q", "m")), "");
    assert_eq!(late(drained(|it| it).node("m", json!({"status": null}))), "");
    assert_eq!(late(&mut drained(|it| it.note(Change::Action))), "");
    assert_eq!(late(&mut drained(|it| it.pod("p1", json!({"spec": {"priority": -11}})))), "");
}

#[test]
fn a_protection_counts_if_it_is_claimed_and_was_there_when_the_node_was_chosen() {
    let annotated = |key: &str, value: &str| {
        drained(|it| it.pod("p1", json!({"metadata": {"annotations": {key: value}}})))
    };
    let all = [Protection::NoController, Protection::NotSafeToEvict, Protection::DoNotDisrupt];
    let stories = [
        drained(|it| it.pod("p1", json!({"metadata": {"ownerReferences": null}}))),
        annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        annotated("karpenter.sh/do-not-disrupt", "true"),
    ];
    for (story, own) in stories.iter().zip(all) {
        for claimed in all {
            assert_eq!(evicted_despite(&story.entries, &[claimed]).is_some(), claimed == own);
        }
    }
    let mut late = Story::new(&["m", "n"], &[]);
    late.pend("p")
        .bind("p", "n")
        .mark("n")
        .pod("p", json!({"metadata": {"ownerReferences": null}}));
    assert_eq!(evicted_despite(&late.evict("p").entries, &all), None);
}

#[test]
fn a_cordon_may_come_before_the_taint() {
    let story = drained(|it| it.node("n", json!({"spec": {"unschedulable": true}})).wait(1));
    assert!(homeless_pod(&story.entries, story.now + HOMELESSNESS + NANOSECOND).is_some());
}

#[test]
fn after_a_mere_cordon_only_the_subjects_own_calls_disturb_a_pod() {
    let ended = |call: Option<(http::Method, &str)>| {
        let mut story = Story::new(&["m", "n"], &[]);
        story.pend("p").bind("p", "n").pod("p", json!({"metadata": {"ownerReferences": null}}));
        story.node("n", json!({"spec": {"unschedulable": true}})).evict("p");
        if let Some((method, rest)) = call {
            let (participant, path) =
                ("autoscaler".into(), format!("/api/v1/namespaces//pods/p{rest}"));
            story.note(Change::ApiCall(ApiCall { participant, method, path, status: Some(200) }));
        }
        seen(evicted_despite(&story.entries, &[Protection::NoController]))
    };
    assert_eq!(ended(None), "");
    assert!(ended(Some((http::Method::POST, "/eviction"))).contains("pod p was evicted"));
    assert!(ended(Some((http::Method::DELETE, ""))).contains("pod p was deleted"));
}

#[test]
fn a_coming_machine_counts_towards_a_limit_until_it_may_be_given_up() {
    let node = NodeOutline::default();
    let next = NextNodes::from([("a".to_owned(), node)]);
    let grown_after = |seconds| {
        let mut story = Story::new(&["m"], &["--max-nodes-total=2"]);
        story.resize(2).launch("n").wait(seconds).resize(3);
        exceeded_limit(&story.entries, &next).is_some()
    };
    assert_eq!([grown_after(10), grown_after(300)], [true, false]);
}

#[test]
fn a_pod_must_not_be_deleted_past_its_budget() {
    let deleted = |allowed: i32| {
        let budget = json!({
            "metadata": {"name": "b"}, "spec": {"selector": {}}, "status": {"disruptionsAllowed": allowed},
        });
        let object = Arc::new(serde_json::from_value(budget).unwrap());
        let mut story = Story::new(&["n"], &[]);
        story.pend("p").bind("p", "n").note(Change::Object {
            kind: GroupKind::new("policy", "PodDisruptionBudget"),
            update: Update { before: None, object, deleted: false },
        });
        story.note(Change::ApiCall(ApiCall {
            participant: "autoscaler".into(),
            method: http::Method::DELETE,
            path: "/api/v1/namespaces//pods/p".to_owned(),
            status: Some(200),
        }));
        seen(broken_budget(&story.entries))
    };
    assert!(deleted(0).contains("budget \"b\" allowed no disruption"));
    assert_eq!(deleted(1), "");
}

#[test]
fn a_node_is_in_vain_if_it_is_one_too_many_or_its_pods_go_on_waiting() {
    let bought = |names: &[&str]| {
        let mut story = Story::new(&["m"], &[]);
        story.pend("p").wait(10).resize(1 + names.len() as u32);
        names.iter().for_each(|name| _ = story.launch(name).join(name));
        story
    };
    let late =
        |story: &Story| seen(wasted_node(&story.entries, story.now + UNUSED_NODE + NANOSECOND));
    assert_eq!(late(bought(&["n"]).bind("p", "n")), "");
    assert_eq!(late(bought(&["n"]).bind("p", "m")), "");
    assert_eq!(late(bought(&["n"]).note(Change::Action)), "");
    assert_eq!(late(bought(&["n"]).lose_reply()), "");
    assert!(late(&bought(&["n"])).contains("pods that still waited 5m after"));
    assert!(late(bought(&["n"]).mark("n")).contains("when it was removed"));
    assert!(late(bought(&["n", "o"]).bind("p", "n")).contains("node o made 2 new nodes"));
}

#[test]
fn a_node_that_the_scheduler_gave_to_another_workload_may_be_bought_again() {
    let third_node = |other| {
        let mut story = Story::new(&["m"], &[]);
        story.pend("p").pend(other).wait(10).resize(3).launch("n").launch("o");
        story.join("n").bind("p", "n").join("o").resize(4).launch("r").join("r");
        seen(wasted_node(&story.entries, story.now))
    };
    assert_eq!(third_node("q"), "");
    assert!(third_node("p2").contains("node r made 3 new nodes"));
}

#[test]
fn a_total_is_a_limit_on_growth_and_on_the_room_that_a_pod_is_owed() {
    let capacity = [("cpu", Amount::whole(4))].into_iter().collect();
    let next =
        NextNodes::from([("a".to_owned(), NodeOutline { capacity, ..NodeOutline::default() })]);
    for limit in ["--max-nodes-total=3", "--cores-total=0:15"] {
        let grown = |to| {
            let mut story = Story::new(&["m", "n"], &[limit]);
            assert!(has_had_room(&story.entries, "a", &next, s(1)));
            assert!(!has_had_room(&story.resize(to).entries, "a", &next, s(1)));
            exceeded_limit(&story.entries, &next).is_some()
        };
        assert_eq!([grown(3), grown(4)], [false, true], "{limit}");
    }
}
