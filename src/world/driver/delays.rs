//! Keeping the wall time that a program loses on a scaled clock from deciding a verdict.

use std::time::Duration;

use super::Driver;
use crate::{
    judge::{CheckId, Failure, StepCheck},
    subject::Starved,
    time::{
        Moment,
        duration::short,
        timeouts::{HOLD_ALLOWANCE, LONGEST_FIXED_WAIT, SHORTEST_HOLD},
    },
    world::{StepError, StepResult},
};

const PAUSE: &str = "a removal paused in wall time; lower --time-scale";

/// How much longer than usual one or more holds have been made, and why.
#[derive(Default)]
pub(super) struct Overtime {
    pub granted: Duration,
    cause: Option<String>,
}

impl Overtime {
    pub fn add(&mut self, more: Self) {
        self.granted += more.granted;
        self.cause = more.cause.or(self.cause.take());
    }

    /// The error that replaces a verdict which this overtime may have decided.
    pub fn doubt(&self, seen: &str) -> Option<StepError> {
        let (granted, cause) = (short(self.granted), self.cause.as_ref()?);
        Some(StepError::harness(format!(
            "there is no telling whose fault this is ({seen}), after a hold was prolonged by \
             {granted} because {cause}"
        )))
    }
}

impl Driver {
    /// How much longer a hold that `began` then must go on, for the time in which a program could
    /// not have broken it. The allowance already covers a part of that time.
    pub(super) fn overtime(
        &self,
        began: Moment,
        overtime: &mut Overtime,
    ) -> Result<Option<Duration>, StepError> {
        let (clock, now) = (&self.context.clock, self.now());
        let longest = clock.during(LONGEST_FIXED_WAIT);
        let paused = self.invariants.pauses.during(began..now, longest);
        let mut lost = (paused - paused / clock.pace().scale(), PAUSE.to_owned());
        let recently = now.saturating_sub(clock.during(HOLD_ALLOWANCE));
        if let Some(starved) = self.components.starved_since(recently) {
            if starved.lag > LONGEST_FIXED_WAIT {
                return Err(StepError::harness(describe(&starved)));
            }
            lost = lost.max((clock.during(starved.lag), describe(&starved)));
        }
        let extra = lost.0.min(longest).saturating_sub(self.allowance.hold + overtime.granted);
        if extra < SHORTEST_HOLD {
            return Ok(None);
        }
        overtime.add(Overtime { granted: extra, cause: Some(lost.1) });
        Ok(Some(extra))
    }

    /// A failure in `overtime` proves nothing, since the program may have meant to wait. Nor does a
    /// change that only looks early, because earlier overtime has made its step begin late.
    pub(super) fn blame(&self, failure: Box<Failure>, overtime: &Overtime) -> StepError {
        use StepCheck::{Absent, Held, TooEarly, TooMany};
        let is_early = matches!(
            failure.check,
            CheckId::Step { check: Absent | Held | TooEarly | TooMany, .. }
        );
        let shifted = self.shift.doubt(&failure.seen).filter(|_| is_early);
        overtime.doubt(&failure.seen).or(shifted).unwrap_or_else(|| failure.into())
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
