use serde_json::json;

use super::{story::Story, *};
use crate::{k8s::names::taint::DISRUPTED, record::ApiCall};

/// A story in which node "n" has the pod "p", and has been marked at 60 s.
fn marked(args: &[&str]) -> Story {
    let mut story = Story::new(&["n"], args);
    story.pend("p").bind("p", "n").mark("n");
    story
}

/// The wait of node "n" in a hold from `began` until the story's end.
fn wait_from(story: &Story, began: u64) -> u64 {
    wait_during(&story.entries, "n", s(began)..story.now, s(600)).as_secs()
}

#[test]
fn a_removal_waits_for_the_subject_until_the_provider_has_it() {
    let mut story = marked(&[]);
    assert_eq!(wait_from(story.wait(100), 0), 100);
    story.pod("p", json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})).wait(40);
    assert_eq!(wait_from(story.evict("p").wait(300), 0), 400);
    assert_eq!(wait_from(story.terminate("n").wait(50), 0), 400);
    assert_eq!(wait_from(&story, 450), 50);
    assert_eq!(wait_from(marked(&[]).wait(5000), 0), 600);
}

#[test]
fn a_wait_that_the_scenario_or_the_world_asks_for_does_not_count() {
    assert_eq!(wait_from(marked(&["--node-delete-delay-after-taint=4m"]).wait(300), 0), 60);
    assert_eq!(wait_from(marked(&[]).wait(7).note(Change::Autoscaler(None)).wait(300), 0), 7);

    let refusal = ApiCall {
        participant: "autoscaler".into(),
        method: http::Method::POST,
        path: "/api/v1/namespaces/default/pods/p/eviction".to_owned(),
        status: Some(429),
    };
    let mut blocked = marked(&[]);
    assert_eq!(wait_from(blocked.wait(7).note(Change::ApiCall(refusal.into())).wait(300), 0), 7);
    assert_eq!(wait_from(blocked.evict("p").wait(20), 0), 27);

    let mut replaced = Story::new(&["n"], &[]);
    let taints = json!({"spec": {"taints": [{"key": DISRUPTED, "effect": "NoSchedule"}]}});
    replaced.resize(2).launch("m").node("n", taints).wait(300).join("m").wait(9);
    assert_eq!(wait_from(&replaced, 0), 9);
}
