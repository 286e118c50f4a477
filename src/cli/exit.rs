//! Exit codes.

use super::say_on_stderr;
use crate::{
    input::text::FileError,
    report::{Summary, VerdictKind},
};

pub const HELP: &str = "Exit codes:
  0         At least one scenario ran, and each that ran passed or failed as expected
  1         A scenario failed: the subject misbehaved
  2         Bad usage or bad input
  3         The harness or its infrastructure failed: no verdict on the subject
  4         No scenario ran
  130, 143  Interrupted; the report covers what ran";

/// The process's exit code; see [`HELP`]. Commands return it as `Err` to stop early, once the
/// reason has been printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    Harness = 3,
    NothingRan = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// The exit code for a run's verdicts. An incomplete run outranks a failure, because some of
    /// its verdicts are missing.
    pub fn of(summary: &Summary) -> Self {
        let ranks = [
            (VerdictKind::Error, Self::Harness),
            (VerdictKind::NotRun, Self::Harness),
            (VerdictKind::Invalid, Self::BadInput),
            (VerdictKind::Failed, Self::Failed),
            (VerdictKind::Inconclusive, Self::Failed),
            (VerdictKind::Passed, Self::Success),
            (VerdictKind::FailedAsExpected, Self::Success),
        ];
        ranks
            .into_iter()
            .find(|(kind, _)| summary.has(*kind))
            .map_or(Self::NothingRan, |(_, exit)| exit)
    }

    /// Prints the error with its causes, and returns [`Self::Harness`].
    pub fn harness(error: impl std::error::Error) -> Self {
        Self::Harness.because(crate::sys::error::describe(&error))
    }

    /// Prints each problem, and returns [`Self::BadInput`].
    pub fn bad_input(problems: &[FileError]) -> Self {
        problems.iter().fold(Self::BadInput, Self::because)
    }

    /// Prints the reason on standard error, and returns this exit code.
    pub fn because(self, reason: impl std::fmt::Display) -> Self {
        say_on_stderr(format!("error: {reason}"));
        self
    }
}
