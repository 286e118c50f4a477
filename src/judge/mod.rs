//! Decides whether a scenario's conditions and the invariants hold on its record.
//!
//! Nothing here does I/O, reads a clock or knows a cluster. Each rule is a state machine over the
//! record's entries, so the tests can drive it with a made-up record.
//!
//! | Rule | Covers | Holds when | Judged by |
//! |---|---|---|---|
//! | A [`State`] | the step's start onwards | it is reached in time, and then lasts | [`StateMonitor`] |
//! | A [`Happening`] | the scenario's start onwards | it occurs often enough, in time | [`HappeningMonitor`] |
//! | An absence | the whole scenario | the happening never occurs | [`Absences`] |
//! | An invariant | the whole of every scenario | the subject never violates it | [`Invariants`] |

mod abandoned;
mod absences;
mod allowance;
mod authorship;
mod bounds;
mod count;
mod drain;
pub mod explanation;
mod failure;
mod happening;
mod invariants;
pub mod oracles;
mod pauses;
mod repetition;
mod replay;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::{
    absences::Absences,
    allowance::Allowance,
    count::Count,
    failure::{CheckId, Failure, FailureKind, RunRule, StepCheck},
    happening::{Happening, HappeningMonitor, Sighting},
    invariants::{Invariant, Invariants, Violation},
    pauses::Pauses,
    replay::{Entries, Replay},
    state::{Reading, State, StateMonitor},
};
use crate::time::{Moment, timeouts::SHORTEST_HOLD};

/// Judges one step's condition while the record grows.
pub trait Monitor {
    /// Reads the entries that are new since the last call, and says where the condition stands.
    ///
    /// `entries` is the whole record so far. `complete_until` promises that no further entry will
    /// carry that moment or an earlier one. The verdict is the same however the calls divide the
    /// record between them.
    fn judge(&mut self, entries: &Entries, complete_until: Option<Moment>) -> Status;

    /// When the hold began, once the condition has held. `None` if it needed no hold.
    fn hold_began(&self) -> Option<Moment>;

    /// Makes the hold longer, so that a condition which has held must be judged again.
    fn prolong(&mut self, extra: Duration);
}

/// Where a condition stands, given the record so far.
#[derive(Debug, PartialEq)]
pub enum Status {
    /// There is no verdict yet. Time must move on, but no further than `until` before the next call.
    Pending { until: Moment },
    /// The condition is met. `late` is how long after the step's stated deadline it was met, which
    /// is zero unless the scaled clock gave it extra time.
    Held { late: Duration },
    /// The condition is not met, and no later entry can change that.
    Failed(Box<Failure>),
}

/// When a step's condition starts, and the extra time that it gets.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// When the step began. Its stated deadline counts from here.
    pub began: Moment,
    /// When the cluster had settled after that. The enforced deadline and the holds count from
    /// here. On the stepped clock it is within milliseconds of `began`.
    pub settled: Moment,
    pub allowance: Allowance,
}

impl Start {
    /// The last moment at which a condition with this time limit may be met.
    fn deadline(self, limit: Duration) -> Moment {
        self.settled + limit + self.allowance.deadline
    }

    /// The first moment at which a condition may be met, if its step says `but not before`. On the
    /// scaled clock a step begins late, so the subject's timer may have started a hold earlier.
    pub fn earliest(self, wait: Option<Duration>) -> Option<Moment> {
        // A condition that is met when the watch begins is too early, however late that is.
        let floor = self.settled + SHORTEST_HOLD;
        wait.map(|wait| floor.max(self.began + wait.saturating_sub(self.allowance.hold)))
    }
}
