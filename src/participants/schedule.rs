//! When to wake one of the harness's own programs for its next timer.
//!
//! A Go program has many timers that do nothing of note, such as one that updates a gauge twice a
//! second. Waking it for each would cost more than all its work. So a program that is not at work
//! is woken once a second at most.

use std::time::Duration;

use crate::time::{
    Moment,
    timeouts::{IMMINENT_TIMER, TIMER_LATENESS},
};

/// The moment at which a program is woken for a timer that is `due`, if it last did any work at
/// `worked`.
///
/// The seconds are counted from that work. So a wait of whole seconds that began there, as a
/// control loop's does, ends on time and the loop does not drift.
pub fn wake(worked: Moment, due: Moment) -> Moment {
    let wait = due.saturating_sub(worked + IMMINENT_TIMER);
    let seconds = wait.as_nanos().div_ceil(TIMER_LATENESS.as_nanos());
    let beat = worked + Duration::from_nanos_u128(seconds * TIMER_LATENESS.as_nanos());
    if seconds <= 1 || due + IMMINENT_TIMER >= beat { due } else { beat }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wake_ms(worked: u64, due: u64) -> u128 {
        wake(Duration::from_millis(worked), Duration::from_millis(due)).as_millis()
    }

    #[test]
    fn short_waits_and_whole_seconds_end_on_time_and_other_timers_wait_for_a_whole_second() {
        assert_eq!(wake_ms(300, 500), 500);
        assert_eq!(wake_ms(300, 15_302), 15_302);
        assert_eq!(wake_ms(300, 15_299), 15_299);
        assert_eq!(wake_ms(300, 14_500), 15_300);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_timer_is_early_or_more_than_a_second_late(worked in 0..20_000_u64, due in 0..40_000_u64) {
            prop_assert!((due.into()..=u128::from(due) + 1000).contains(&wake_ms(worked, due)));
        }
    }
}
