//! Happenings that must not occur anywhere in a scenario, before or after the step that says so.

use std::sync::Arc;

use super::{Allowance, Entries, Failure, Happening, StepCheck, happening::Tally};
use crate::time::{Moment, timeouts::HOLD};

/// The absences that a scenario's steps have asked for so far.
pub struct Absences {
    allowance: Allowance,
    watched: Vec<Absence>,
    watch_until: Moment,
}

struct Absence {
    tally: Tally,
    /// The index and the pattern of the step that asked for it, which is the step to blame.
    step: usize,
    pattern: Arc<str>,
}

impl Absences {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, watched: Vec::new(), watch_until: Moment::ZERO }
    }

    /// Forbids a happening, on behalf of the step with this index and pattern.
    pub fn forbid(&mut self, happening: Happening, step: usize, pattern: Arc<str>, now: Moment) {
        self.watched.push(Absence { tally: Tally::new(happening), step, pattern });
        self.prolong(now);
    }

    /// Gives the subject time to react to an action that ended at `now`, if any absence is watched.
    pub fn prolong(&mut self, now: Moment) {
        if !self.watched.is_empty() {
            self.watch_until = now + self.allowance.extend_hold(HOLD);
        }
    }

    /// When the last watch for a reaction began, if any absence is watched.
    pub fn hold_began(&self) -> Option<Moment> {
        self.watch_until.checked_sub(self.allowance.extend_hold(HOLD))
    }

    /// The moment until which the scenario must go on, even after its last step.
    pub fn watch_until(&self) -> Moment {
        self.watch_until
    }

    /// Reads the entries that are new since the last call, and fails if anything forbidden occurred.
    pub fn check(&mut self, entries: &Entries) -> Result<(), Box<Failure>> {
        for Absence { tally, step, pattern } in &mut self.watched {
            while tally.next_match(entries, Moment::MAX).is_some() {}
            if tally.count() > 0 {
                let mut failure = tally.failure(StepCheck::Absent, "none (in the whole scenario)");
                failure.attribute_to(pattern);
                return Err(Box::new(Failure { step: Some(*step), ..failure }));
            }
        }
        Ok(())
    }
}
