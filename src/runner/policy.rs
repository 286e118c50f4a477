//! The user's options for how a run treats its verdicts.

use super::Job;
use crate::{
    judge::{CheckId, Failure, FailureKind, RunRule},
    session::{Outcome, Verdict},
};

#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub fail_fast: bool,
    pub fail_on_skip: bool,
    /// Stop at the first failure, and keep its cluster until the user interrupts.
    pub keep: bool,
    /// Keep the evidence of every scenario that ran, and not only of those that failed.
    pub keep_evidence: bool,
}

impl Policy {
    /// Adjusts a verdict for the list of expected failures and for `--fail-on-skip`.
    pub(super) fn apply(self, job: &Job, outcome: Outcome) -> Outcome {
        let failed = |rule, expected: &str, seen: &str| {
            Verdict::Failed(Box::new(Failure::new(CheckId::Run(rule), expected, seen)))
        };
        let verdict = match (outcome.verdict, &job.listed_at) {
            // A crash is never an expected failure, since it would fail any scenario.
            (Verdict::Failed(failure), Some(_)) if failure.kind() != FailureKind::Crash => {
                Verdict::FailedAsExpected(failure)
            }
            (Verdict::Passed, Some(place)) => failed(
                RunRule::FailsAsListed,
                &format!("that it fails, as {place} says"),
                "it passed; take it off that list",
            ),
            (Verdict::Skipped(why), _) if self.fail_on_skip => failed(
                RunRule::NotSkipped,
                "that it runs, because of --fail-on-skip",
                &format!("it was skipped: {why}"),
            ),
            (verdict, _) => verdict,
        };
        Outcome { verdict, ..outcome }
    }

    /// Whether the cluster is to be kept for the user after this verdict.
    pub(super) fn keeps(self, verdict: &Verdict) -> bool {
        self.keep && matches!(verdict, Verdict::Failed(_) | Verdict::Invalid(_))
    }

    pub(super) fn stops_at(self, verdict: &Verdict) -> bool {
        self.fail_fast
            && matches!(verdict, Verdict::Failed(_) | Verdict::Invalid(_) | Verdict::Error(_))
    }
}
