//! Moving the stepped clock together with the Go programs that take part in it.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use crate::{
    gateway::Gateway,
    participants::Participants,
    sim::Context,
    time::{
        Moment,
        timeouts::{DEADLOCK, IMMINENT_TIMER},
    },
};

/// The first and the longest pause between two looks at the threads. Most work is over in well under
/// a millisecond, which is the shortest that Tokio can sleep, so these pauses block the thread.
const PAUSES: (Duration, Duration) = (Duration::from_micros(40), Duration::from_millis(1));
/// How often to check for a deadlock, and how far to move the clock each time that there is one.
const DEADLOCK_POLL: Duration = Duration::from_millis(200);

/// The programs of a scenario whose stepped clock watches threads.
#[derive(Clone)]
pub struct Programs {
    pub participants: Participants,
    context: Context,
    gateway: Gateway,
    /// The value of [`Self::work_done`] when the world was last at rest.
    work_at_rest: Arc<AtomicU64>,
    /// Whether the driver waits for the scheduler, whose backoff runs in real time.
    awaits_scheduler: Arc<AtomicBool>,
}

impl Programs {
    pub fn new(participants: Participants, context: Context, gateway: Gateway) -> Self {
        let (work_at_rest, awaits_scheduler) = Default::default();
        Self { participants, context, gateway, work_at_rest, awaits_scheduler }
    }

    /// Waits until every program and every task of the harness sleeps.
    pub async fn await_rest(&self) {
        let mut pause = PAUSES.0;
        while !self.participants.are_at_rest() {
            std::thread::sleep(pause);
            pause = (pause * 3 / 2).min(PAUSES.1);
            tokio::task::yield_now().await;
        }
        let work = self.work_done();
        self.participants.note_moment(self.work_at_rest.swap(work, Ordering::Relaxed) != work);
    }

    /// A count that goes up with each request, write and log line.
    fn work_done(&self) -> u64 {
        let Context { kube, record, .. } = &self.context;
        *kube.freshness.activity().borrow() + record.length() as u64 + self.gateway.requests()
    }

    /// Whether the API server owes an answer. It may be waiting on one of its own, real timers.
    pub fn has_request_in_flight(&self) -> bool {
        self.gateway.has_request_in_flight()
    }

    /// The moment of a program's timer that is about to be due, if there is one.
    pub fn imminent_timer(&self) -> Option<Moment> {
        let soon = self.context.clock.now() + IMMINENT_TIMER;
        self.participants.next_timer().filter(|due| *due <= soon)
    }

    pub fn set_awaits_scheduler(&self, does: bool) {
        self.awaits_scheduler.store(does, Ordering::Relaxed);
    }

    /// Runs beside each step. The clock waits for every answer, yet a program may wait for a timer
    /// before it answers, as a rate-limited webhook does. So if all has been asleep for a while,
    /// time passes at the wall's pace until something happens.
    pub async fn break_deadlocks(&self) -> Infallible {
        let clock = &self.context.clock;
        let (mut seen, mut since) = ((clock.now(), self.work_done()), Instant::now());
        loop {
            tokio::time::sleep(DEADLOCK_POLL).await;
            let now = (clock.now(), self.work_done());
            if now != seen || self.awaits_scheduler.load(Ordering::Relaxed) {
                (seen, since) = (now, Instant::now());
            } else if since.elapsed() > DEADLOCK
                && tokio::time::timeout(DEADLOCK_POLL, self.await_rest()).await.is_ok()
                && (clock.now(), self.work_done()) == seen
                && let Some(timer) = self.participants.next_timer()
            {
                clock.step(timer.min(clock.now() + DEADLOCK_POLL));
                seen.0 = clock.now();
                _ = tokio::time::timeout(DEADLOCK_POLL, self.await_rest()).await;
            }
        }
    }
}
