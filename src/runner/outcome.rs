//! How a scenario ended.

use std::time::Duration;

use crate::{
    clock::{Moment, Pace},
    record::LogLine,
    world::{Failure, StepError},
};

#[derive(Clone, Debug)]
pub enum Verdict {
    Passed,
    /// The subject misbehaved.
    Failed(Box<Failure>),
    /// The scenario is at fault, in a way that only a cluster could show.
    Invalid(String),
    /// The harness failed, so there is no verdict on the subject.
    Error(String),
    /// This run cannot give the scenario what it needs.
    Skipped(String),
    /// The subject does not claim what the scenario tests.
    Unsupported(String),
    NotRun(String),
}

impl From<StepError> for Verdict {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(failure) => Self::Failed(failure),
            StepError::Invalid(message) => Self::Invalid(message),
            StepError::Harness(message) => Self::Error(message),
            StepError::Irrelevant => {
                Self::Skipped("it started none of the subject's programs".to_owned())
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The index of the step at which it went wrong.
    pub step: Option<usize>,
    pub wall_time: Duration,
    /// How much scenario time passed, and on which clock.
    pub scenario_time: Option<(Moment, Pace)>,
    pub log: Vec<(Moment, LogLine)>,
    /// For a scenario that caught its fault, what it saw.
    pub caught: Option<String>,
    /// What qualifies a pass, by step.
    pub remarks: Vec<(usize, String)>,
}

impl Outcome {
    pub fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            step: None,
            wall_time: Duration::ZERO,
            scenario_time: None,
            log: Vec::new(),
            caught: None,
            remarks: Vec::new(),
        }
    }
}
