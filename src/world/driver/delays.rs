//! Keeping the wall time that a program loses on a scaled clock from deciding a verdict.

use std::time::Duration;

use super::Driver;
use crate::{
    judge::{Failure, wait_during},
    subject::Starved,
    time::{
        Moment,
        timeouts::{HOLD_ALLOWANCE, LONGEST_FIXED_WAIT, SHORTEST_HOLD},
    },
    world::{StepError, StepResult},
};

/// How much longer than usual one hold has been made, and why.
#[derive(Default)]
pub(super) struct Overtime {
    granted: Duration,
    cause: Option<String>,
}

impl Overtime {
    /// A failure in overtime proves nothing, since the program may have meant to wait.
    pub fn judge(self, failure: Box<Failure>) -> StepError {
        let Some(cause) = self.cause else { return failure.into() };
        StepError::harness(format!(
            "the condition ended just after its hold ({}), and may have lasted only because {cause}",
            failure.seen
        ))
    }
}

impl Driver {
    /// How much longer a hold that `began` then must go on, for the time in which a program could
    /// not have broken it. The allowance already covers a part of that time.
    pub(super) fn overtime(&self, began: Moment, overtime: &mut Overtime) -> Option<Duration> {
        let (clock, now) = (&self.context.clock, self.now());
        let (scale, longest) = (clock.pace().scale(), clock.during(LONGEST_FIXED_WAIT));
        let waits = self.invariants.removals().filter(|_| scale > 1).map(|node| {
            let wait = wait_during(&self.entries, node, began..now, longest);
            let cause =
                format!("the removal of node {node} paused in wall time; lower --time-scale");
            (wait - wait / scale, cause)
        });
        let recently = now.saturating_sub(clock.during(HOLD_ALLOWANCE));
        let starved = self.components.starved_since(recently);
        let lag = starved.map(|it| (clock.during(it.lag), describe(&it)));
        let (lost, cause) = waits.chain(lag).max()?;
        let extra = lost.min(longest).saturating_sub(self.allowance.hold + overtime.granted);
        if extra < SHORTEST_HOLD {
            return None;
        }
        *overtime = Overtime { granted: overtime.granted + extra, cause: Some(cause) };
        Some(extra)
    }

    /// Fails if a program was so short of CPU that this failure may be the machine's doing.
    pub fn rule_out_starvation(&self, failure: &Failure) -> StepResult {
        let began = self.progress.starts.last().map_or(Moment::ZERO, |(at, _)| *at);
        let starved = self.components.starved_since(began.saturating_sub(self.allowance.deadline));
        starved.filter(|_| failure.may_be_lateness()).map_or(Ok(()), |starved| {
            let (seen, cause) = (&failure.seen, describe(&starved));
            Err(StepError::harness(format!("a check failed ({seen}), but {cause}")))
        })
    }
}

fn describe(Starved { program, lag, .. }: &Starved) -> String {
    format!(
        "the {program} waited {lag:.1?} for a core while the scaled clock ran on; lower --jobs, or \
         free the machine"
    )
}
