//! The three kinds of condition, and how each is judged on the record.
//!
//! | Kind | Covers | Passes when |
//! |---|---|---|
//! | [`State`] | the step's start onwards | it is reached in time, and then holds |
//! | [`Happening`] | the scenario's start onwards | it has happened, in time |
//! | absence of a [`Happening`] | the whole scenario | it never happens |

mod count;
mod happening;
mod state;

use std::time::Duration;

pub(super) use self::happening::Absences;
pub use self::{
    count::Count,
    happening::{Happening, Sighting},
    state::{Reading, State},
};
use super::{Allowance, StepError, StepResult, World};
use crate::time::{Moment, duration::short};

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(5 * 60);
/// So that a size of 3 on the way to 6 does not pass.
const HOLD: Duration = Duration::from_secs(30);
const HISTORY_LINES: usize = 12;

impl World {
    fn deadline_in(&self, duration: Duration) -> Moment {
        self.now() + duration + self.allowance.deadline
    }

    /// A pass that needed the allowance says so. A deadline only starts once the world is quiet,
    /// so a slow cluster can push it beyond any allowance, and then there is no verdict.
    fn note_if_late(&mut self, met: Moment, stated: Moment) -> StepResult {
        if met > stated + Allowance::LARGEST {
            return Err(StepError::Harness(format!(
                "the condition was met {} after its deadline, but the cluster was too slow to tell \
                 whose delay that was; lower --time-scale or --jobs",
                short(met - stated)
            )));
        }
        if met > stated {
            let late = short(met - stated);
            self.remarks.push((
                self.step,
                format!("met {late} after its deadline, within the scaled clock's allowance"),
            ));
        }
        Ok(())
    }

    pub(super) fn hold_of(&self, duration: Duration) -> Duration {
        duration + self.allowance.hold
    }
}

/// The latest changes.
fn abridge(mut history: Vec<(Moment, String)>) -> Vec<(Moment, String)> {
    history.dedup_by(|later, earlier| later.1 == earlier.1);
    history.split_off(history.len().saturating_sub(HISTORY_LINES))
}
