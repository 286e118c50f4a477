//! Verdicts, and their counts.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::session::Verdict;

/// A verdict without its particulars.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Verdict")]
pub enum VerdictKind {
    Passed,
    Failed,
    #[serde(rename = "errored")]
    Error,
    Skipped,
    Unsupported,
    FailedAsExpected,
    Invalid,
    #[default]
    NotRun,
    LeftOut,
    // The scenario failed, and then passed on a slower clock.
    Inconclusive,
}

impl VerdictKind {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Passed,
            Verdict::Failed(_) => Self::Failed,
            Verdict::FailedAsExpected(_) => Self::FailedAsExpected,
            Verdict::Error(_) => Self::Error,
            Verdict::Skipped(_) => Self::Skipped,
            Verdict::Unsupported(_) => Self::Unsupported,
            Verdict::Invalid(_) => Self::Invalid,
            Verdict::NotRun(_) => Self::NotRun,
            Verdict::LeftOut => Self::LeftOut,
        }
    }

    /// The verdict as reports spell it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::FailedAsExpected => "failed as expected",
            Self::Error => "errored",
            Self::Skipped => "skipped",
            Self::Unsupported => "unsupported",
            Self::Invalid => "invalid",
            Self::NotRun => "not run",
            Self::LeftOut => "left out",
            Self::Inconclusive => "inconclusive",
        }
    }

    /// Whether this verdict makes a run fail.
    pub fn is_bad(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::Error | Self::Invalid | Self::NotRun | Self::Inconclusive
        )
    }
}

/// The count of each verdict.
pub struct Summary(pub BTreeMap<VerdictKind, usize>);

impl Summary {
    pub fn of(kinds: impl IntoIterator<Item = VerdictKind>) -> Self {
        let always_shown = [
            VerdictKind::Passed,
            VerdictKind::Failed,
            VerdictKind::Error,
            VerdictKind::Skipped,
            VerdictKind::Unsupported,
        ];
        let mut counts = BTreeMap::from(always_shown.map(|kind| (kind, 0)));
        kinds.into_iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
        Self(counts)
    }

    pub fn has(&self, kind: VerdictKind) -> bool {
        self.0.get(&kind).is_some_and(|count| *count > 0)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.iter().map(|(kind, count)| format!("{count} {}", kind.word()));
        f.write_str(&counts.collect::<Vec<_>>().join(", "))
    }
}
