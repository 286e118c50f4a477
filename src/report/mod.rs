//! Telling people and CI what happened.

mod details;
pub mod junit;
mod terminal;

use std::collections::BTreeMap;

pub use self::{
    details::{details, headline},
    terminal::Terminal,
};
use crate::runner::{Outcome, Verdict};

/// A verdict without its particulars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Passed,
    Failed,
    Error,
    Skipped,
    Unsupported,
    Invalid,
    NotRun,
}

impl Kind {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Passed,
            Verdict::Failed(_) => Self::Failed,
            Verdict::Error(_) => Self::Error,
            Verdict::Skipped(_) => Self::Skipped,
            Verdict::Unsupported(_) => Self::Unsupported,
            Verdict::Invalid(_) => Self::Invalid,
            Verdict::NotRun(_) => Self::NotRun,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "errored",
            Self::Skipped => "skipped",
            Self::Unsupported => "unsupported",
            Self::Invalid => "invalid",
            Self::NotRun => "not run",
        }
    }
}

/// The count of each verdict.
pub struct Summary(BTreeMap<Kind, usize>);

impl Summary {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let always_shown =
            [Kind::Passed, Kind::Failed, Kind::Error, Kind::Skipped, Kind::Unsupported];
        let mut counts = BTreeMap::from(always_shown.map(|kind| (kind, 0)));
        outcomes
            .iter()
            .for_each(|outcome| *counts.entry(Kind::of(&outcome.verdict)).or_default() += 1);
        Self(counts)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.0.get(&kind).is_some_and(|count| *count > 0)
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|(kind, count)| format!("{count} {}", kind.word()))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}
