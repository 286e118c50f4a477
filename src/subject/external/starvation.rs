//! Noticing that a program has waited for a core while a scaled clock ran on.
//!
//! Such a program looks slow. It could miss a deadline, or make a mistake only after a hold is over.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::{
    sys::load::Load,
    time::{Clock, Moment, timeouts::HOLD_ALLOWANCE},
};

const TICK: Duration = Duration::from_millis(100);

/// A time in which a program was further behind than the scaled clock allows for.
#[derive(Clone, Debug)]
pub struct Starved {
    pub program: String,
    /// The most wall time by which it was behind.
    pub lag: Duration,
    /// When it was last behind.
    pub until: Moment,
}

/// The last time that each program of one scenario was starved, by the program's name.
#[derive(Clone, Default)]
pub struct Starvation(Arc<Mutex<BTreeMap<String, Starved>>>);

impl Starvation {
    /// The program that was furthest behind at `moment` or later, if one was.
    pub fn since(&self, moment: Moment) -> Option<Starved> {
        let all = self.0.lock();
        all.values().filter(|it| it.until >= moment).max_by_key(|it| it.lag).cloned()
    }

    /// Watches the program that runs as this process.
    pub(super) async fn watch(&self, program: String, process: Pid, clock: &Clock) -> Infallible {
        let (mut last, mut at) = (Load::of_family(process), Instant::now());
        let (mut lag, mut worst) = (Duration::ZERO, Duration::ZERO);
        loop {
            tokio::time::sleep(TICK).await;
            let (load, now) = (Load::of_family(process), Instant::now());
            lag = lag_after(lag, now - at, last, load);
            (last, at) = (load, now);
            worst = if lag > HOLD_ALLOWANCE { worst.max(lag) } else { Duration::ZERO };
            if !worst.is_zero() {
                let starved = Starved { program: program.clone(), lag: worst, until: clock.now() };
                self.0.lock().insert(program.clone(), starved);
            }
        }
    }
}

/// A program falls behind while it waits for a core, and catches up while it sleeps. So the short
/// waits of a program that is mostly idle never add up.
fn lag_after(lag: Duration, elapsed: Duration, before: Load, after: Load) -> Duration {
    let off_core = elapsed.saturating_sub(after.cpu_time.saturating_sub(before.cpu_time));
    if after.is_runnable { lag + off_core } else { lag.saturating_sub(off_core) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lag after 100 rounds of these ticks, each a state and the milliseconds of CPU time in it.
    fn lag(ticks: &[(bool, u64)]) -> Duration {
        let idle = Load { is_runnable: false, cpu_time: Duration::ZERO };
        ticks.repeat(100).into_iter().fold(Duration::ZERO, |lag, (is_runnable, used)| {
            lag_after(lag, TICK, idle, Load { is_runnable, cpu_time: Duration::from_millis(used) })
        })
    }

    #[test]
    fn only_a_program_that_waits_for_a_core_more_than_it_sleeps_falls_behind() {
        assert_eq!(lag(&[(true, 25)]), Duration::from_millis(7500));
        assert_eq!(lag(&[(true, 0), (true, 0), (false, 0)]), Duration::from_secs(10));
        assert_eq!(lag(&[(true, 100)]), Duration::ZERO);
        assert_eq!(lag(&[(true, 200)]), Duration::ZERO);
        assert_eq!(lag(&[(true, 10), (false, 0)]), Duration::ZERO);
    }
}
