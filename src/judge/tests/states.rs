use proptest::{collection::vec, prelude::*};

use super::*;
use crate::time::timeouts::HOLD;

fn size_is(wanted: u32) -> State {
    State::new(format!("size {wanted}"), move |view| {
        let size = view.group("a")?.size;
        Ok(Reading { holds: size == wanted, seen: format!("size {size}") })
    })
}

/// A replay of the entries up to a step that starts at 0.
fn opening(entries: &Entries) -> Replay {
    let mut replay = Replay::default();
    replay.catch_up(&entries[..entries.partition_point(|entry| entry.at.is_zero())]);
    replay
}

/// Judges "has size 3 within 60 seconds".
fn reached(entries: &Entries) -> Status {
    verdict(StateMonitor::reached(&size_is(3), s(60), at(s(0)), opening(entries)), entries)
}

/// Judges "has size 3 for the next 60 seconds".
fn held(entries: &Entries) -> Status {
    verdict(StateMonitor::held(&size_is(3), s(60), at(s(0)), opening(entries)), entries)
}

#[test]
fn a_state_may_be_reached_at_its_deadline_and_no_later() {
    assert_eq!(word(&reached(&[size(s(0), 1), size(s(60), 3)])), "held");
    assert_eq!(word(&reached(&[size(s(0), 1), size(s(60) + NANOSECOND, 3)])), "step/reached");
}

#[test]
fn a_state_is_too_early_if_it_holds_at_all_before_its_time() {
    let state = size_is(3);
    let judged = |entries: &Entries| {
        let monitor = StateMonitor::reached(&state, s(60), at(s(0)), opening(entries));
        word(&verdict(monitor.not_before(at(s(0)).earliest(Some(s(40)))), entries))
    };
    assert_eq!(judged(&[size(s(0), 1), size(s(40), 3)]), "held");
    assert_eq!(judged(&[size(s(0), 1), size(s(40) - NANOSECOND, 3)]), "step/too-early");
    assert_eq!(judged(&[size(s(0), 3)]), "step/too-early");
    let brief = [size(s(0), 1), size(s(9), 3), size(s(9), 1), size(s(50), 3)];
    assert_eq!(judged(&brief), "step/too-early");
    assert_eq!(judged(&[size(s(0), 1), size(s(61), 3)]), "step/reached");
}

#[test]
fn the_scaled_clock_never_lets_a_condition_be_met_at_once() {
    let start = Start { allowance: Allowance { deadline: s(180), hold: s(90) }, ..at(s(100)) };
    assert_eq!(start.earliest(Some(s(600))), Some(s(610)));
    assert_eq!(start.earliest(Some(s(60))), Some(s(101)));
    assert_eq!(Start { settled: s(130), ..start }.earliest(Some(s(60))), Some(s(131)));
}

#[test]
fn a_reached_state_must_last_for_its_whole_hold() {
    let until = |end| word(&reached(&[size(s(0), 1), size(s(10), 3), size(end, 6)]));
    assert_eq!(until(s(10) + HOLD), "held");
    assert_eq!(until(s(10) + HOLD - NANOSECOND), "step/reached");
}

#[test]
fn a_lapse_of_no_duration_restarts_the_hold() {
    let entries = [size(s(0), 1), size(s(50), 3), size(s(70), 4), size(s(70), 3)];
    assert_eq!(word(&reached(&entries)), "step/reached");
}

#[test]
fn a_held_state_covers_its_first_and_its_last_moment() {
    assert_eq!(word(&held(&[size(s(0), 3), size(s(60) + NANOSECOND, 4)])), "held");
    assert_eq!(word(&held(&[size(s(0), 3), size(s(60), 4)])), "step/held");
    assert_eq!(word(&held(&[size(s(0), 2), size(NANOSECOND, 3)])), "step/held");
}

#[test]
fn a_missing_group_is_not_one_of_size_zero() {
    let (state, entries) = (size_is(0), [size(s(0), 0), fact(s(5), GroupFact::Deleted)]);
    let status =
        verdict(StateMonitor::reached(&state, s(60), at(s(0)), opening(&entries)), &entries);
    assert_eq!(word(&status), "step/missing");
}

#[test]
fn there_is_no_verdict_until_the_record_is_complete() {
    let (state, entries) = (size_is(3), [size(s(0), 3)]);
    let mut monitor = StateMonitor::reached(&state, s(60), at(s(0)), opening(&entries));
    assert_eq!(monitor.judge(&entries, None), Status::Pending { until: HOLD });
    assert_eq!(monitor.judge(&entries, Some(HOLD - NANOSECOND)), Status::Pending { until: HOLD });
    assert_eq!(word(&monitor.judge(&entries, Some(HOLD))), "held");
}

#[test]
fn the_allowance_moves_the_deadline_and_the_pass_says_so() {
    let (state, entries) = (size_is(3), [size(s(0), 1), size(s(75), 3)]);
    let start = Start { allowance: Allowance { deadline: s(20), hold: s(5) }, ..at(s(0)) };
    let status = verdict(StateMonitor::reached(&state, s(60), start, opening(&entries)), &entries);
    assert_eq!(status, Status::Held { late: s(15) });
}

#[test]
fn a_fresh_reading_can_take_a_pass_back() {
    let (state, mut entries) = (size_is(3), vec![size(s(0), 3)]);
    let mut monitor = StateMonitor::held(&state, s(60), at(s(0)), opening(&entries));
    assert_eq!(word(&monitor.judge(&entries, Some(s(60)))), "held");
    entries.push(size(s(61), 4));
    assert!(!monitor.confirm(&entries));
    assert_eq!(word(&monitor.judge(&entries, None)), "step/held");
}

#[test]
fn a_failure_tells_what_was_seen_at_the_verdict_and_before() {
    let Status::Failed(failure) = reached(&[size(s(0), 1), size(s(9), 2), size(s(99), 3)]) else {
        panic!()
    };
    assert_eq!(failure.seen, "size 2");
    assert_eq!(failure.history, [(s(0), "size 1".to_owned()), (s(9), "size 2".to_owned())]);
}

#[test]
fn failures_of_one_check_have_one_identity_whatever_their_numbers() {
    let identity = |entries: &Entries| {
        let Status::Failed(mut failure) = reached(entries) else { panic!() };
        failure.attribute_to(&"size {count}".into());
        failure.attribute_to(&"a composed step".into());
        failure.check.to_string()
    };
    assert_eq!(identity(&[size(s(0), 1)]), "step/reached/size {count}");
    assert_eq!(identity(&[size(s(0), 7), size(s(3), 9)]), "step/reached/size {count}");
}

/// Sizes from 2 to 4 that change on whole seconds, several at once too. The first is at 0.
fn histories() -> impl Strategy<Value = Vec<(u64, u32)>> {
    (2..5u32, vec((0..40u64, 2..5u32), 0..8)).prop_map(|(first, changes)| {
        let later = changes.into_iter().scan(1, |now, (gap, size)| {
            *now += gap;
            Some((*now, size))
        });
        [(0, first)].into_iter().chain(later).collect()
    })
}

fn entries_of(history: &[(u64, u32)]) -> Vec<Arc<Entry>> {
    history.iter().map(|(at, to)| size(s(*at), *to)).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_state_is_reached_if_some_timely_period_of_it_is_long_enough(history in histories()) {
        let is_long_period = |(index, (began, size)): (usize, &(u64, u32))| {
            let end = history[index..].iter().find(|(_, size)| *size != 3);
            *size == 3 && *began <= 60 && end.is_none_or(|(end, _)| s(end - began) >= HOLD)
        };
        let expected = history.iter().enumerate().any(is_long_period);
        prop_assert_eq!(word(&reached(&entries_of(&history))) == "held", expected);
    }

    #[test]
    fn a_state_is_held_if_no_entry_of_the_period_breaks_it(history in histories()) {
        let expected = history.iter().all(|(at, size)| *at > 60 || *size == 3);
        prop_assert_eq!(word(&held(&entries_of(&history))) == "held", expected);
    }

    #[test]
    fn the_verdict_does_not_depend_on_how_the_record_arrives(history in histories(), stride in 1..100u64) {
        let (state, entries) = (size_is(3), entries_of(&history));
        let monitor = StateMonitor::reached(&state, s(60), at(s(0)), opening(&entries));
        prop_assert_eq!(verdict_in_strides(monitor, &entries, s(stride)).0, reached(&entries));
        let monitor = StateMonitor::held(&state, s(60), at(s(0)), opening(&entries));
        prop_assert_eq!(verdict_in_strides(monitor, &entries, s(stride)).0, held(&entries));
    }
}
