//! One clock of a program, which either flows at the wall's pace or stands.
//!
//! A hand is a single word, so that a program never reads half a change. The program's time is that
//! word plus the machine's monotonic time. If the word is odd, the hand stands, and the machine's
//! time counts for only a 1,024th. It must not stop altogether: the Go runtime has loops that wait
//! for microseconds to pass, and Kubernetes makes names unique with the time.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use nix::time::{ClockId, clock_gettime};

use crate::sys::raw::CREEP_BITS;

/// A handle to one of a stand-in's clocks. Times count from that clock's own zero.
#[derive(Clone, Copy)]
pub struct Hand<'a>(pub(super) &'a AtomicU64);

impl Hand<'_> {
    /// The time that the program would read now.
    pub fn read(self) -> Duration {
        let word = self.0.load(Ordering::SeqCst);
        Duration::from_nanos(word.wrapping_add(elapsed(word & 1 == 1)))
    }

    /// Lets the hand run at the wall's pace, starting at `time`.
    pub fn flow_from(self, time: Duration) {
        self.0.store(nanoseconds(time).wrapping_sub(elapsed(false)) & !1, Ordering::SeqCst);
    }

    /// Makes the hand stand at `time`, whatever it showed before.
    pub fn stand_at(self, time: Duration) {
        self.0.store(standing_word(time), Ordering::SeqCst);
    }

    /// Moves a standing hand on to `time`, unless it has crept past that.
    pub fn advance_to(self, time: Duration) {
        let word = standing_word(time);
        if word.wrapping_sub(self.0.load(Ordering::SeqCst)).cast_signed() > 0 {
            self.0.store(word, Ordering::SeqCst);
        }
    }
}

fn standing_word(time: Duration) -> u64 {
    nanoseconds(time).wrapping_sub(elapsed(true)) | 1
}

/// The machine's monotonic time in nanoseconds, as it counts for a hand.
fn elapsed(is_standing: bool) -> u64 {
    let now = clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |now| nanoseconds(now.into()));
    if is_standing { now >> CREEP_BITS } else { now }
}

/// Go keeps a time as signed nanoseconds, so a later time is cut to what it can hold.
fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().min(i64::MAX as u128 / 4 * 3) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_standing_hand_only_creeps_and_never_goes_back() {
        let word = AtomicU64::new(0);
        let (hand, began) = (Hand(&word), std::time::Instant::now());
        hand.stand_at(HOUR);
        std::thread::sleep(Duration::from_millis(20));
        let crept = hand.read() - HOUR;
        assert!(crept >= Duration::from_micros(19) && crept <= began.elapsed() / 1000, "{crept:?}");

        hand.advance_to(HOUR);
        assert!(hand.read() >= HOUR + crept);
        hand.advance_to(HOUR * 2);
        assert_eq!(hand.read().as_secs(), 7200);
    }

    #[test]
    fn a_flowing_hand_keeps_the_walls_pace() {
        let word = AtomicU64::new(0);
        Hand(&word).flow_from(HOUR);
        std::thread::sleep(Duration::from_millis(20));
        assert!(Hand(&word).read() >= HOUR + Duration::from_millis(19));
    }
}
