//! The invariants on abandoned removals and repeated requests.

use serde_json::json;

use super::{story::Story, *};
use crate::{
    record::{ApiCall, Disruption, Reach},
    time::timeouts::{ABANDONED_REMOVAL, REPEATED_REQUEST},
};

const PATIENCE: u64 = ABANDONED_REMOVAL.as_secs();

/// The invariant that the story breaks, if all after its set-up is the subject's doing.
fn broken(story: &Story) -> Option<String> {
    match Invariants::new(Duration::ZERO).check(&story.entries, story.now).err()? {
        Violation::BySubject(failure) => Some(failure.check.to_string()),
        Violation::ByStep(why) => panic!("{why}"),
    }
}

fn marked(args: &[&str]) -> Story {
    let mut story = Story::new(&["m", "n"], args);
    story.pend("p").bind("p", "n").mark("n");
    story
}

#[test]
fn a_taint_or_a_cordon_must_not_outlast_its_removal() {
    assert_eq!(broken(marked(&[]).wait(PATIENCE)), None);
    assert_eq!(broken(marked(&[]).wait(PATIENCE + 1)).unwrap(), "invariant/abandonment");
    let released = |spec| broken(marked(&[]).node("n", json!({"spec": spec})).wait(9000));
    assert_eq!(released(json!({"taints": null})), None);
    assert!(released(json!({"taints": null, "unschedulable": true})).is_some());
}

#[test]
fn a_removal_that_moves_or_is_held_up_is_not_abandoned() {
    let refused = || {
        Change::ApiCall(ApiCall {
            participant: "autoscaler".into(),
            method: http::Method::POST,
            path: "/api/v1/namespaces/default/pods/p/eviction".to_owned(),
            status: Some(429),
        })
    };
    assert_eq!(broken(marked(&[]).wait(PATIENCE).note(refused()).wait(PATIENCE)), None);
    assert_eq!(broken(marked(&[]).terminate("n").wait(9000)), None);
    assert_eq!(broken(marked(&["--node-delete-delay-after-taint=1h"]).wait(PATIENCE + 3600)), None);
    let mut cut_off = marked(&[]);
    assert_eq!(
        broken(cut_off.note(Change::Disruption(Disruption::Began(Reach::Writes))).wait(9000)),
        None
    );
    assert!(
        broken(
            cut_off.note(Change::Disruption(Disruption::Ended(Reach::Writes))).wait(PATIENCE + 1)
        )
        .is_some()
    );
}

#[test]
fn a_standing_misbehaviour_excuses_only_what_it_can_cause() {
    let began = |reach| Change::Disruption(Disruption::Began(reach));
    assert!(broken(marked(&[]).note(began(Reach::Elsewhere)).wait(PATIENCE + 1)).is_some());
    let repeated = |reach| {
        let mut story = Story::new(&["m"], &[]);
        broken(story.note(began(reach)).pend("p").lose_reply().resize(2).wait(10).resize(3))
    };
    assert!(repeated(Reach::Writes).is_some());
    assert_eq!(repeated(Reach::Reads), None);
}

#[test]
fn machines_that_were_asked_for_earlier_are_no_repeat() {
    let mut story = Story::new(&["m"], &[]);
    story.resize(4).wait(10).pend("p").lose_reply().resize(5).wait(10).pend("q").resize(6);
    assert_eq!(broken(&story), None);
    assert!(broken(story.wait(10).resize(7)).is_some());
}

#[test]
fn a_growth_with_no_reply_must_not_be_made_again_for_the_same_pods() {
    let asked = |is_lost: bool| {
        let mut story = Story::new(&["m"], &[]);
        story.pend("p");
        if is_lost {
            story.lose_reply();
        }
        story.resize(2).wait(10);
        story
    };
    assert_eq!(broken(asked(true).resize(3)).unwrap(), "invariant/repetition");
    assert_eq!(broken(asked(false).resize(3)), None);
    assert_eq!(broken(asked(true).pend("q").resize(3)), None);
    assert_eq!(broken(asked(true).wait(REPEATED_REQUEST.as_secs()).resize(3)), None);
}

#[test]
fn a_shrinkage_with_no_reply_must_not_take_a_second_node() {
    let shrunk = || {
        let mut story = Story::new(&["l", "m", "n"], &[]);
        story.mark("n").lose_reply().resize(2).terminate("n").wait(10);
        story
    };
    assert_eq!(broken(shrunk().resize(1).terminate("m")).unwrap(), "invariant/repetition");
    assert_eq!(broken(shrunk().mark("m").resize(1).terminate("m")), None);
}
