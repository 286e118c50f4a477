use proptest::{collection::vec, prelude::*};

use super::*;
use crate::time::timeouts::HOLD;

/// Each notice that says "yes" is an occurrence, and any other is a near miss.
fn happening() -> Happening {
    Happening::new("notices", |change, _| match change {
        Change::Notice(text) if text == "yes" => Some(Sighting::Match(text.clone())),
        Change::Notice(text) => Some(Sighting::Near(text.clone())),
        _ => None,
    })
}

fn occurrences(moments: &[Moment]) -> Vec<Arc<Entry>> {
    moments.iter().map(|at| entry(*at, Change::Notice("yes".to_owned()))).collect()
}

/// A step that starts at 100 seconds, and has 60 more.
fn monitor(count: Count) -> HappeningMonitor {
    HappeningMonitor::counted(happening(), count, s(60), at(s(100)))
}

fn counted(count: Count, moments: &[Moment]) -> String {
    word(&verdict(monitor(count), &occurrences(moments)))
}

#[test]
fn a_count_is_too_early_if_it_is_satisfied_before_its_time() {
    let judged = |moments: &[Moment]| {
        word(&verdict(monitor(Count::AtLeast(2)).not_before(Some(s(140))), &occurrences(moments)))
    };
    assert_eq!(judged(&[s(1), s(140)]), "held");
    assert_eq!(judged(&[s(1), s(139), s(150)]), "step/too-early");
    assert_eq!(judged(&[s(1), s(2)]), "step/too-early");
    assert_eq!(judged(&[s(150)]), "step/too-few");
}

#[test]
fn occurrences_count_from_the_scenarios_start_to_the_deadline() {
    assert_eq!(counted(Count::AtLeast(2), &[s(1), s(160)]), "held");
    assert_eq!(counted(Count::AtLeast(2), &[s(1), s(160) + NANOSECOND]), "step/too-few");
}

#[test]
fn an_exact_count_on_the_way_to_a_higher_one_does_not_pass() {
    assert_eq!(counted(Count::Exactly(1), &[s(110), s(110) + HOLD]), "step/too-many");
    assert_eq!(counted(Count::Exactly(1), &[s(110), s(110) + HOLD + NANOSECOND]), "held");
}

#[test]
fn a_count_that_was_met_long_ago_is_still_held_from_the_step_on() {
    assert_eq!(counted(Count::Exactly(1), &[s(1), s(120)]), "step/too-many");
    assert_eq!(counted(Count::AtMost(0), &[s(120)]), "step/too-many");
    assert_eq!(
        verdict_in_strides(monitor(Count::Exactly(1)), &occurrences(&[s(1)]), s(7)).1,
        s(100) + HOLD
    );
}

#[test]
fn a_failure_with_no_occurrence_lists_the_near_misses() {
    let entries = [entry(s(3), Change::Notice("nearly".to_owned()))];
    let Status::Failed(failure) = verdict(monitor(Count::AtLeast(1)), &entries) else { panic!() };
    assert_eq!(
        (failure.seen.as_str(), failure.history),
        ("none", vec![(s(3), "nearly".to_owned())])
    );
}

#[test]
fn an_absence_for_a_time_covers_the_past_and_its_last_moment() {
    let absent = |moment| {
        let monitor = HappeningMonitor::absent(happening(), s(60), s(100), Allowance::default());
        word(&verdict(monitor, &occurrences(&[moment])))
    };
    assert_eq!(
        [s(1), s(160), s(160) + NANOSECOND].map(absent),
        ["step/absent", "step/absent", "held"]
    );
}

#[test]
fn a_standing_absence_blames_its_own_step_and_is_prolonged_by_actions() {
    let mut absences = Absences::new(Allowance { deadline: s(0), hold: s(5) });
    absences.prolong(s(10));
    assert_eq!(absences.watch_until(), s(0));
    absences.forbid(happening(), 4, "no notice".into(), s(20));
    absences.prolong(s(50));
    assert_eq!(absences.watch_until(), s(55) + HOLD);
    assert_eq!(absences.check(&[]), Ok(()));
    let failure = absences.check(&occurrences(&[s(70)])).unwrap_err();
    assert_eq!(
        (failure.step, failure.check.to_string().as_str()),
        (Some(4), "step/absent/no notice")
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_count_holds_if_it_is_met_in_time_and_not_passed_during_its_hold(
        mut seconds in vec(0..220u64, 0..6),
        wanted in 1..4usize,
        stride in 1..100u64,
    ) {
        seconds.sort();
        let moments: Vec<_> = seconds.into_iter().map(s).collect();
        let met = moments.get(wanted - 1).filter(|met| **met <= s(160));
        let lasts = met.is_some_and(|met| moments.get(wanted).is_none_or(|next| *next > s(100).max(*met) + HOLD));
        for (count, expected) in [(Count::AtLeast(wanted), met.is_some()), (Count::Exactly(wanted), lasts)] {
            prop_assert_eq!(counted(count, &moments) == "held", expected);
            let (status, _) = verdict_in_strides(monitor(count), &occurrences(&moments), s(stride));
            prop_assert_eq!(word(&status), counted(count, &moments));
        }
    }
}
