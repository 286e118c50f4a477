//! How a scenario ended.

use std::time::Duration;

use crate::{
    cluster::Version,
    judge::{Failure, explanation::Explanation},
    record::{Evidence, Secrets, Timeline},
    sys::error::HarnessError,
    time::{Moment, Pace},
    world::StepError,
};

#[derive(Clone, Debug)]
pub enum Verdict {
    Passed,
    /// The subject misbehaved.
    Failed(Box<Failure>),
    /// The subject misbehaved in a scenario that the user has listed as an expected failure.
    FailedAsExpected(Box<Failure>),
    /// The scenario is at fault, in a way that only a cluster could show.
    Invalid(String),
    /// The harness failed, so there is no verdict on the subject.
    Error(HarnessError),
    /// This run cannot give the scenario what it needs.
    Skipped(String),
    /// The subject does not claim what the scenario tests.
    Unsupported(String),
    /// The run ended before the scenario had a verdict, for this reason.
    NotRun(String),
    /// The scenario was not started, because the user asked to stop at the first failure.
    LeftOut,
}

impl Verdict {
    /// The failure, whether or not it was expected.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::FailedAsExpected(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn error(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Error(HarnessError::new(error))
    }
}

impl From<StepError> for Verdict {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(failure) => Self::Failed(failure),
            StepError::Invalid(message) => Self::Invalid(message),
            StepError::Harness(error) => Self::Error(error),
            StepError::Unsimulated(_) | StepError::Irrelevant => Self::Skipped(error.to_string()),
        }
    }
}

/// A scenario's verdict, with the timings and the evidence for its report.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The index of the step at which the scenario went wrong.
    pub step: Option<usize>,
    pub wall_time: Duration,
    /// How much scenario time passed, and on which clock.
    pub scenario_time: Option<(Moment, Pace)>,
    /// Why the clock was the scaled one, if it was.
    pub scaled_because: Option<String>,
    /// The moment at which each step began, and the wall time that it took.
    pub steps: Vec<(Moment, Duration)>,
    /// The control plane's version, if it is known.
    pub kubernetes: Option<Version>,
    pub timeline: Timeline,
    pub evidence: Evidence,
    /// The subject's last distinct log lines before a failure.
    pub log: Vec<(Moment, String)>,
    /// What the failed check saw, if the scenario was run with a fault and caught it.
    pub caught: Option<String>,
    /// Why pods still waited and nodes still stood at the end.
    pub why: Explanation,
    /// Caveats to report with a pass, each with the index of its step.
    pub remarks: Vec<(usize, String)>,
}

impl Outcome {
    pub fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            step: None,
            wall_time: Duration::ZERO,
            scenario_time: None,
            scaled_because: None,
            steps: Vec::new(),
            kubernetes: None,
            timeline: Timeline::default(),
            evidence: Evidence::new(),
            log: Vec::new(),
            caught: None,
            why: Explanation::default(),
            remarks: Vec::new(),
        }
    }

    /// Replaces each secret in every text of the outcome.
    pub fn hide(&mut self, secrets: &Secrets) {
        let mut texts: Vec<&mut String> = match &mut self.verdict {
            Verdict::Failed(failure) | Verdict::FailedAsExpected(failure) => {
                let Failure { expected, seen, history, .. } = &mut **failure;
                history.iter_mut().map(|(_, text)| text).chain([expected, seen]).collect()
            }
            Verdict::Invalid(why)
            | Verdict::Skipped(why)
            | Verdict::Unsupported(why)
            | Verdict::NotRun(why) => vec![why],
            Verdict::Error(error) => {
                error.edit_messages(|text| secrets.hide_in(text));
                Vec::new()
            }
            Verdict::Passed | Verdict::LeftOut => Vec::new(),
        };
        texts.extend(self.log.iter_mut().map(|(_, line)| line));
        texts.extend(self.timeline.events.iter_mut().map(|event| &mut event.message));
        texts.extend(self.remarks.iter_mut().map(|(_, remark)| remark));
        texts.extend(self.why.texts_mut());
        texts.extend(self.evidence.values_mut());
        texts.into_iter().for_each(|text| secrets.hide_in(text));
    }
}
