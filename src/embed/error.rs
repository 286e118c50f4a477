//! Why a scenario did not pass, as the library reports it.

use std::{collections::BTreeMap, fmt};

use crate::{
    record::Evidence,
    session::{Outcome, Verdict},
    suite::Scenario,
};

/// Anything but a pass. Its text is the account that the reports would give.
#[derive(Clone, thiserror::Error)]
#[error("{}: {account}", kind.word())]
pub struct Error {
    kind: ErrorKind,
    account: String,
    check: Option<String>,
    evidence: Evidence,
}

/// Who is to blame for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The subject misbehaved.
    Failed,
    /// The scenario, a step's definition or the options are wrong.
    Invalid,
    /// The harness failed, so there is no verdict on the subject.
    Errored,
    /// The scenario cannot run with these options, or on this cluster.
    Skipped,
    /// The subject does not claim what the scenario tests.
    Unsupported,
}

impl ErrorKind {
    fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Errored => "errored",
            Self::Skipped => "skipped",
            Self::Unsupported => "unsupported",
        }
    }
}

impl Error {
    /// Who is to blame.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For a failure, the identity of the check that failed, as `results.jsonl` has it.
    pub fn check(&self) -> Option<&str> {
        self.check.as_deref()
    }

    /// The files of a failure's folder, by name: the logs, the events and the objects.
    pub fn evidence(&self) -> &BTreeMap<String, String> {
        &self.evidence
    }

    pub(crate) fn new(kind: ErrorKind, account: impl ToString) -> Self {
        Self { kind, account: account.to_string(), check: None, evidence: Evidence::new() }
    }

    /// Returns `None` for a pass.
    pub(super) fn of(scenario: &Scenario, outcome: Outcome) -> Option<Self> {
        let kind = match outcome.verdict {
            Verdict::Passed => return None,
            Verdict::Failed(_) | Verdict::FailedAsExpected(_) => ErrorKind::Failed,
            Verdict::Invalid(_) => ErrorKind::Invalid,
            Verdict::Error(_) | Verdict::NotRun(_) | Verdict::LeftOut => ErrorKind::Errored,
            Verdict::Skipped(_) => ErrorKind::Skipped,
            Verdict::Unsupported(_) => ErrorKind::Unsupported,
        };
        let check = outcome.verdict.failure().map(|failure| failure.check.to_string());
        Some(Self {
            kind,
            account: crate::report::details(scenario, &outcome),
            check,
            evidence: outcome.evidence,
        })
    }
}

/// `unwrap` shows this form, and the evidence would bury the account.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
