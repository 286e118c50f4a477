//! Waiting for the world to be quiet, and moving its clock.

mod allowance;
mod heartbeats;
mod pulse;

use std::time::{Duration, Instant};

pub use self::{allowance::Allowance, pulse::Pulse};
use super::{StepError, StepResult, World};
use crate::time::{Moment, Pace};

/// How long something may be outstanding with nothing happening, in wall time.
const STALL_LIMIT: Duration = Duration::from_secs(60);
/// The scheduler's queues can only be polled.
const SCHEDULER_POLL: Duration = Duration::from_millis(3);

enum Outstanding {
    /// Its end will be signalled.
    Work(String),
    Scheduling(String),
}

impl World {
    /// Waits until nothing is in flight. A stepped clock stands still meanwhile.
    pub async fn settle(&mut self) -> StepResult {
        let (mut activity, mut parkings) =
            (self.context.kube.freshness.activity(), self.context.clock.parkings());
        let mut last_activity = (0, Instant::now());
        loop {
            let count = *activity.borrow_and_update();
            parkings.borrow_and_update();
            if count != last_activity.0 {
                last_activity = (count, Instant::now());
            }
            let (what, patience) = match self.outstanding(count).await? {
                // A write during the checks may have come after the check that would have shown it.
                None if *activity.borrow() != count => continue,
                None => {
                    self.quiet_at = Some(count);
                    return self
                        .context
                        .record
                        .trouble()
                        .map_or(Ok(()), |trouble| Err(trouble.into()));
                }
                Some(Outstanding::Work(what)) => (what, STALL_LIMIT),
                Some(Outstanding::Scheduling(what)) => (what, SCHEDULER_POLL),
            };
            if last_activity.1.elapsed() >= STALL_LIMIT {
                return Err(StepError::Harness(format!(
                    "nothing has happened for {STALL_LIMIT:?}, and {what}"
                )));
            }
            tokio::select! {
                _ = activity.changed() => {}
                _ = parkings.changed() => {}
                () = tokio::time::sleep(patience) => {}
            }
        }
    }

    async fn outstanding(&self, activity: u64) -> Result<Option<Outstanding>, StepError> {
        let own_work = self.own_work();
        // A tick that wrote nothing has given the control plane nothing to do.
        if own_work.is_some() || self.quiet_at == Some(activity) {
            return Ok(own_work.map(Outstanding::Work));
        }
        if let Some(what) = self.controllers_outstanding() {
            return Ok(Some(Outstanding::Work(what)));
        }
        let is_stepped = self.context.clock.pace() == Pace::Stepped;
        Ok(self.cluster.access().ledger.outstanding(is_stepped).await?.map(Outstanding::Scheduling))
    }

    /// What the harness and the built-in components still have to do, if anything.
    fn own_work(&self) -> Option<String> {
        // Watches first: a delivered change has made its actors busy by then.
        let lagging = self.context.kube.freshness.lagging();
        lagging
            .map(|kind| format!("a watch on {kind} is behind"))
            .or_else(|| self.context.clock.busy().map(|actor| format!("{actor} is still at work")))
    }

    /// Lets time move towards `limit`, until something may have happened. Returns the moment up to
    /// which the record is complete.
    pub(super) async fn advance(&mut self, limit: Moment) -> Result<Moment, StepError> {
        let clock = self.context.clock.clone();
        let complete = if clock.pace() == Pace::Stepped {
            let has_arrived = clock.step(limit);
            self.settle().await?;
            // Another timer may be due at this very moment.
            if has_arrived {
                clock.now()
            } else {
                clock.now().saturating_sub(Duration::from_nanos(1))
            }
        } else {
            tokio::select! {
                _ = self.growth.changed() => {}
                () = clock.reaches(Some(limit)) => {}
            }
            clock.now()
        };
        self.absences.check()?;
        self.invariants.check(&self.bounds)?;
        Ok(complete)
    }

    pub async fn pass_time(&mut self, duration: Duration) -> StepResult {
        self.advance_to(self.now() + duration).await
    }

    pub(super) async fn advance_to(&mut self, moment: Moment) -> StepResult {
        while self.advance(moment).await? < moment {}
        Ok(())
    }
}
