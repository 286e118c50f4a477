//! Noticing that the harness itself has stood still while a scaled clock ran on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    sim::Context,
    time::{Pace, timeouts::HOLD_ALLOWANCE},
};

const PULSE: Duration = Duration::from_millis(50);

/// Shows whether the harness keeps up with a scaled clock.
pub struct Pulse(Option<Arc<Mutex<Beats>>>);

struct Beats {
    last: Instant,
    longest_gap: Duration,
}

impl Pulse {
    /// How long the harness once went without running, if that was long enough to spoil a verdict.
    pub fn longest_stall(&self) -> Option<Duration> {
        let beats = self.0.as_ref()?.lock();
        Some(beats.longest_gap.max(beats.last.elapsed())).filter(|gap| *gap > HOLD_ALLOWANCE)
    }

    pub fn start(context: &Context) -> Self {
        if context.clock.pace() == Pace::Stepped {
            return Self(None);
        }
        let beats =
            Arc::new(Mutex::new(Beats { last: Instant::now(), longest_gap: Duration::ZERO }));
        let shared = beats.clone();
        context.tasks.spawn(async move {
            loop {
                tokio::time::sleep(PULSE).await;
                let mut beats = shared.lock();
                *beats = Beats {
                    last: Instant::now(),
                    longest_gap: beats.longest_gap.max(beats.last.elapsed()),
                };
            }
        });
        Self(Some(beats))
    }
}
