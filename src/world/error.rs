//! How a step can go wrong, and whose fault that is.

use crate::{
    cluster::ClusterError,
    judge::{CheckId, Failure, StepCheck},
    k8s::client::KubeError,
    record::Abort,
    sim::{SimulatorError, bmc::EmulatorError},
    subject::SubjectError,
    sys::error::{HarnessError, describe},
};

pub type StepResult = Result<(), StepError>;

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// The subject misbehaved.
    #[error("expected {}; seen {}", .0.expected, .0.seen)]
    Failed(Box<Failure>),
    /// The scenario is at fault: it asks for something impossible.
    #[error("{0}")]
    Invalid(String),
    /// The harness failed, so there is no verdict on the subject.
    #[error(transparent)]
    Harness(HarnessError),
    /// The scenario has come to something that the harness does not simulate.
    #[error("{0}")]
    Unsimulated(String),
    /// Only built-in components took part, so a pass would say nothing of the subject.
    #[error("it started none of the subject's programs")]
    Irrelevant,
}

/// Phrases that mark a 500 as the input's fault. Server-side apply answers 500 to a field that the
/// schema lacks, and to a malformed time or quantity.
const BAD_INPUT_ERRORS: [&str; 2] = ["typed patch object", "failed to convert new object"];

impl StepError {
    pub fn harness(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Harness(HarnessError::new(error))
    }

    /// The failure of a step that names something which is not there.
    pub fn missing(seen: String) -> Self {
        Failure::new(StepCheck::Missing, "that what the step names exists", seen).into()
    }

    /// Converts the error of a write whose content came from the scenario. If the API server
    /// refused the content, the scenario is invalid.
    pub fn from_scenario_write(error: KubeError) -> Self {
        match error.code() {
            _ if matches!(error, KubeError::Foreign(_)) => Self::Invalid(describe(&error)),
            Some(400..500) => Self::Invalid(describe(&error)),
            Some(500)
                if BAD_INPUT_ERRORS.iter().any(|phrase| describe(&error).contains(phrase)) =>
            {
                Self::Invalid(describe(&error))
            }
            _ => error.into(),
        }
    }
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl From<Box<Failure>> for StepError {
    fn from(failure: Box<Failure>) -> Self {
        Self::Failed(failure)
    }
}

impl From<Abort> for StepError {
    fn from(reason: Abort) -> Self {
        match reason {
            Abort::Invalid(message) => Self::Invalid(message),
            Abort::Unsimulated(message) => Self::Unsimulated(message),
            Abort::Harness(error) => Self::Harness(error),
            Abort::OffClock { program, defect } => Self::harness(format!(
                "{program} {defect}, so the stepped clock cannot judge it; use --clock scaled"
            )),
            Abort::Crash { component, crash, how } => Failure::new(
                CheckId::Crash { component: component.name.clone(), crash },
                format!("that the {component} works, and stops when asked"),
                format!("the {component} {how}"),
            )
            .into(),
        }
    }
}

impl From<ClusterError> for StepError {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Manifest(_) => Self::Invalid(describe(&error)),
            _ => Self::harness(error),
        }
    }
}

macro_rules! harness_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for StepError {
            fn from(error: $error) -> Self {
                Self::harness(error)
            }
        }
    )*};
}

harness_errors!(
    std::io::Error,
    KubeError,
    SimulatorError,
    SubjectError,
    EmulatorError,
    crate::cluster::SchedulerError,
    crate::cluster::ProgramsError
);
