//! The extra time that conditions get on the scaled clock, because real work is not sped up.

use std::time::Duration;

use crate::time::{
    Pace,
    timeouts::{DEADLINE_ALLOWANCE, HOLD_ALLOWANCE, LARGEST_ALLOWANCE},
};

/// The scenario time that is added to each deadline and each hold. It is zero on the stepped clock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub deadline: Duration,
    pub hold: Duration,
}

impl Allowance {
    /// `latency` is the longest reaction time, in wall time, among the programs that take part.
    pub fn new(pace: Pace, latency: Duration) -> Self {
        let Pace::Scaled(scale) = pace else { return Self::default() };
        let scaled = |wall: Duration| wall.saturating_mul(scale).min(LARGEST_ALLOWANCE);
        Self {
            deadline: scaled(DEADLINE_ALLOWANCE.saturating_add(latency)),
            hold: scaled(HOLD_ALLOWANCE.max(latency)),
        }
    }

    /// How long a hold of `duration` really lasts.
    pub fn extend_hold(self, duration: Duration) -> Duration {
        duration + self.hold
    }

    /// The greatest time scale at which a deadline's allowance still fits under the cap. On a
    /// faster clock the cap would cut it, and a subject would be blamed for the time that work takes.
    pub fn greatest_time_scale(latency: Duration) -> u32 {
        let scale = LARGEST_ALLOWANCE.div_duration_f64(DEADLINE_ALLOWANCE.saturating_add(latency));
        (scale as u32).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(scale: u32, latency: Duration) -> Allowance {
        Allowance::new(Pace::Scaled(scale), latency)
    }

    #[test]
    fn the_stepped_clock_needs_none() {
        assert_eq!(Allowance::new(Pace::Stepped, Duration::from_secs(9)), Allowance::default());
    }

    #[test]
    fn the_default_scale_leaves_upstreams_autoscaler_its_whole_latency() {
        let (latency, seconds) = (Duration::from_millis(2500), Duration::from_secs);
        assert!(Allowance::greatest_time_scale(latency) >= 60);
        assert_eq!(at(60, latency), Allowance { deadline: seconds(330), hold: seconds(150) });
    }

    #[test]
    fn the_clock_is_slowed_so_that_work_keeps_its_wall_time() {
        for (latency, scale) in [(0, 120), (5, 45), (25, 12), (357, 1)] {
            let latency = Duration::from_secs(latency);
            assert_eq!(Allowance::greatest_time_scale(latency), scale);
            assert_eq!(at(scale, latency).deadline, (DEADLINE_ALLOWANCE + latency) * scale);
        }
    }

    #[test]
    fn a_latency_beyond_the_cap_is_cut_even_in_real_time() {
        let largest = Allowance { deadline: LARGEST_ALLOWANCE, hold: LARGEST_ALLOWANCE };
        for latency in [Duration::from_secs(3600), Duration::MAX] {
            assert_eq!(at(Allowance::greatest_time_scale(latency), latency), largest);
        }
    }
}
