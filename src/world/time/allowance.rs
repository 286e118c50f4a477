//! The extra time that conditions get on the scaled clock, where work is not scaled.

use std::time::Duration;

use crate::time::Clock;

/// Both parts are in scenario time, and are zero on the stepped clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    pub deadline: Duration,
    pub hold: Duration,
}

impl Allowance {
    /// The wall time that each deadline gets for the work of the harness and the control plane.
    pub(super) const OF_DEADLINE: Duration = Duration::from_secs(3);
    /// The wall time that each hold gets. It covers the API's timestamps being whole seconds.
    pub(super) const OF_HOLD: Duration = Duration::from_millis(1500);
    /// No allowance is larger in scenario time, or a deadline would say little of what may pass.
    pub const LARGEST: Duration = Duration::from_secs(6 * 60);

    /// `latency` is the longest reaction time, in wall time, among the programs that take part.
    pub fn new(clock: &Clock, latency: Duration) -> Self {
        let scaled = |wall: Duration| clock.during(wall.min(Self::LARGEST)).min(Self::LARGEST);
        Self {
            deadline: scaled(Self::OF_DEADLINE.saturating_add(latency)),
            hold: scaled(Self::OF_HOLD.max(latency)),
        }
    }

    /// The greatest time scale at which the cap takes nothing of the wall time that work needs.
    /// A slower clock keeps the cap without blaming a subject for that work.
    pub fn greatest_time_scale(latency: Duration) -> u32 {
        let scale = Self::LARGEST.div_duration_f64(Self::OF_DEADLINE.saturating_add(latency));
        (scale as u32).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Pace;

    fn at(scale: u32, latency: Duration) -> Allowance {
        Allowance::new(&Clock::new(Pace::Scaled(scale)), latency)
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
            assert_eq!(at(scale, latency).deadline, (Allowance::OF_DEADLINE + latency) * scale);
        }
    }

    #[test]
    fn a_latency_beyond_the_cap_is_cut_even_in_real_time() {
        let largest = Allowance { deadline: Allowance::LARGEST, hold: Allowance::LARGEST };
        for latency in [Duration::from_secs(3600), Duration::MAX] {
            assert_eq!(at(Allowance::greatest_time_scale(latency), latency), largest);
        }
    }
}
