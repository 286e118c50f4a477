//! Working out when a simulator must next run.

use super::{Clock, Moment};

/// Collects, during one pass of a simulator, the earliest future moment at which it has work.
#[derive(Clone)]
pub struct Alarm {
    now: Moment,
    next: Option<Moment>,
}

impl Alarm {
    pub fn new(clock: &Clock) -> Self {
        Self { now: clock.now(), next: None }
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    /// Whether `moment` has come. If not, the alarm goes off no later than then.
    pub fn is_due(&mut self, moment: Moment) -> bool {
        if moment > self.now {
            self.next = Some(self.next.map_or(moment, |next| next.min(moment)));
        }
        moment <= self.now
    }

    /// The earliest future moment that was passed to [`Alarm::is_due`], if any.
    pub fn next(&self) -> Option<Moment> {
        self.next
    }
}
