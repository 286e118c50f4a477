//! Detecting that the harness itself has stalled while a scaled clock ran on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    sim::Context,
    time::{Pace, timeouts::HOLD_ALLOWANCE},
};

const TICK: Duration = Duration::from_millis(50);

/// Measures the gaps between the ticks of a task. It holds `None` on the stepped clock.
pub struct StallDetector(Option<Arc<Mutex<Ticks>>>);

struct Ticks {
    last: Instant,
    longest_gap: Duration,
}

impl StallDetector {
    /// The harness's longest stall, if that was long enough to spoil a verdict.
    pub fn longest_stall(&self) -> Option<Duration> {
        let ticks = self.0.as_ref()?.lock();
        Some(ticks.longest_gap.max(ticks.last.elapsed())).filter(|gap| *gap > HOLD_ALLOWANCE)
    }

    pub fn start(context: &Context) -> Self {
        if context.clock.pace() == Pace::Stepped {
            return Self(None);
        }
        let ticks =
            Arc::new(Mutex::new(Ticks { last: Instant::now(), longest_gap: Duration::ZERO }));
        let shared = ticks.clone();
        context.tasks.spawn(async move {
            loop {
                tokio::time::sleep(TICK).await;
                let mut ticks = shared.lock();
                *ticks = Ticks {
                    last: Instant::now(),
                    longest_gap: ticks.longest_gap.max(ticks.last.elapsed()),
                };
            }
        });
        Self(Some(ticks))
    }

    /// Also counts as a stall any time after `since` in which the returned future is kept waiting.
    /// It is for steps that run on a thread which other scenarios can block. It never ends.
    pub fn watch_caller(&self, mut since: Instant) -> impl Future<Output = ()> + use<> {
        let ticks = self.0.clone();
        async move {
            let Some(ticks) = ticks else { return std::future::pending().await };
            loop {
                let gap = std::mem::replace(&mut since, Instant::now()).elapsed();
                {
                    let mut ticks = ticks.lock();
                    ticks.longest_gap = ticks.longest_gap.max(gap);
                }
                tokio::time::sleep(TICK).await;
            }
        }
    }
}
