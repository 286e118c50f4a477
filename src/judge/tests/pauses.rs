use serde_json::json;

use super::{story::Story, *};
use crate::k8s::names::taint::DISRUPTED;

/// A story with the nodes "m" and "n". The latter has the pod "p", and has been marked at 60 s.
fn marked(args: &[&str]) -> Story {
    let mut story = Story::new(&["m", "n"], args);
    story.pend("p").bind("p", "n").mark("n");
    story
}

/// The seconds of pause in a hold from `began` until the story's end. Steps act until 60 s.
fn paused(story: &Story, began: u64) -> u64 {
    let (mut pauses, mut view) = (Pauses::default(), crate::record::View::default());
    for entry in &story.entries {
        view.apply(entry);
        pauses.observe(entry, &view, entry.at < s(60));
    }
    pauses.during(s(began)..story.now, s(600)).as_secs()
}

fn stop_pod(story: &mut Story) -> &mut Story {
    story.pod("p", json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}))
}

#[test]
fn a_removal_pauses_until_the_provider_has_it_unless_a_pod_is_stopping() {
    let mut story = marked(&[]);
    assert_eq!(paused(story.wait(100), 0), 100);
    assert_eq!(paused(stop_pod(&mut story).wait(40).evict("p").wait(300), 0), 400);
    assert_eq!(paused(story.terminate("n").wait(50), 0), 400);
    assert_eq!(paused(&story, 450), 50);
    assert_eq!(paused(marked(&[]).wait(5000), 0), 600);
}

#[test]
fn pauses_add_up_after_their_nodes_are_released_but_not_where_they_overlap() {
    let mut story = marked(&[]);
    story.wait(100).node("n", json!({"spec": {"taints": []}})).wait(50).mark("m").wait(30);
    assert_eq!(paused(&story, 0), 130);
    assert_eq!(paused(marked(&[]).wait(100).mark("m").wait(30), 0), 130);
}

#[test]
fn a_steps_cordon_begins_no_removal_and_hides_none() {
    let mut story = Story::new(&["n"], &[]);
    story.now = s(1);
    assert_eq!(paused(story.node("n", json!({"spec": {"unschedulable": true}})).wait(99), 0), 0);
    assert_eq!(paused(story.mark("n").wait(20), 0), 20);
}

#[test]
fn a_wait_that_the_scenario_or_the_world_asks_for_is_no_pause() {
    let mut delayed = marked(&["--node-delete-delay-after-taint=4m"]);
    assert_eq!(paused(delayed.wait(300), 0), 60);
    assert_eq!(paused(stop_pod(&mut delayed).evict("p").wait(100), 0), 160);
    assert_eq!(paused(marked(&[]).wait(7).note(Change::Autoscaler(None)).wait(300), 0), 7);

    let mut replaced = Story::new(&["n"], &[]);
    let taints = json!({"spec": {"taints": [{"key": DISRUPTED, "effect": "NoSchedule"}]}});
    replaced.resize(2).launch("m").node("n", taints).wait(300).join("m").wait(9);
    assert_eq!(paused(&replaced, 0), 9);
}
