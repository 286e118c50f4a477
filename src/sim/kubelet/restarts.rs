//! A container whose command ends, and which its kubelet starts again after a growing back-off.

use std::time::Duration;

use crate::time::Moment;

const FIRST_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// A run that is longer than this clears the back-off.
const HEALTHY_RUN: Duration = Duration::from_secs(600);

/// Where a container is in its round of runs and back-offs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycle {
    pub restarts: usize,
    /// Whether the container is waiting in `CrashLoopBackOff`.
    pub is_backing_off: bool,
    /// When its present run began, or when its next one will.
    pub start: Moment,
}

impl Cycle {
    /// The cycle of a container that first started at `start`, and that runs for `run` each time.
    /// `has_come` tells whether a moment has come, and is last asked about the next change.
    pub fn of(mut start: Moment, run: Duration, mut has_come: impl FnMut(Moment) -> bool) -> Self {
        let (mut restarts, mut backoff) = (0, Duration::ZERO);
        while has_come(start + run) {
            start += run + backoff;
            if !has_come(start) {
                return Self { restarts, is_backing_off: true, start };
            }
            restarts += 1;
            if run <= HEALTHY_RUN {
                backoff = (backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
            }
        }
        Self { restarts, is_backing_off: false, start }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(run: u64, now: u64) -> (usize, bool) {
        let now = Duration::from_secs(now);
        let cycle = Cycle::of(Moment::ZERO, Duration::from_secs(run), |moment| moment <= now);
        (cycle.restarts, cycle.is_backing_off)
    }

    #[test]
    fn the_first_restart_is_at_once_and_the_pauses_then_double_up_to_five_minutes() {
        let seen = [4, 5, 10, 19, 20, 25, 44, 45].map(|now| at(5, now));
        let (runs, waits) = (|count| (count, false), |count| (count, true));
        assert_eq!(
            seen,
            [runs(0), runs(1), waits(1), waits(1), runs(2), waits(2), waits(2), runs(3)]
        );
        assert_eq!(at(5, 100_000 + 305).0, at(5, 100_000).0 + 1);
    }

    #[test]
    fn a_container_that_has_run_for_long_is_not_held_back() {
        assert_eq!(at(3600, 7200), (2, false));
    }
}
