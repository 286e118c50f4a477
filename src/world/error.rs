//! How a step can go wrong, and whose fault that is.

use crate::{
    cluster::ClusterError,
    k8s::client::KubeError,
    record::Trouble,
    sim::{InfraError, bmc::EmulatorError},
    subject::SubjectError,
    sys::error::describe,
    time::Moment,
};

pub type StepResult = Result<(), StepError>;

#[derive(Debug)]
pub enum StepError {
    /// The subject misbehaved.
    Failed(Box<Failure>),
    /// The scenario asks for something that cannot be.
    Invalid(String),
    /// The harness failed, so there is no verdict on the subject.
    Harness(String),
    /// Only built-in components took part, so a pass would say nothing of the subject.
    Irrelevant,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub expected: String,
    pub seen: String,
    /// How what was seen changed over time.
    pub history: Vec<(Moment, String)>,
    /// Why pods, Machines and hosts were waiting at the end.
    pub stuck: Vec<String>,
    /// The step to blame, if it is an earlier one than the step that was running.
    pub step: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A condition was not met.
    Assertion,
    /// The subject did what no scenario allows, such as removing a node with no drain.
    Invariant,
    /// A step named something that is not there, or could not be carried through.
    SetUp,
    /// A part of the subject ended, hangs or floods its log.
    Crash,
}

impl Failure {
    pub fn new(kind: FailureKind, expected: impl Into<String>, seen: impl Into<String>) -> Self {
        Self {
            kind,
            expected: expected.into(),
            seen: seen.into(),
            history: Vec::new(),
            stuck: Vec::new(),
            step: None,
        }
    }
}

/// Server-side apply answers 500 to a field that the schema lacks, and to a malformed time or quantity.
const UNREADABLE: [&str; 2] = ["typed patch object", "failed to convert new object"];

impl StepError {
    pub fn missing(seen: String) -> Self {
        Failure::new(FailureKind::SetUp, "that what the step names exists", seen).into()
    }

    /// For a write that the scenario spelt out: a refusal is then the scenario's fault.
    pub fn of_input(error: KubeError) -> Self {
        match error.code() {
            _ if matches!(error, KubeError::Foreign(_)) => Self::Invalid(describe(&error)),
            Some(400..500) => Self::Invalid(describe(&error)),
            Some(500) if UNREADABLE.iter().any(|sign| describe(&error).contains(sign)) => {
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

impl From<Trouble> for StepError {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Input(message) => Self::Invalid(message),
            Trouble::Harness(message) => Self::Harness(message),
            Trouble::Subject { role, how } => Failure::new(
                FailureKind::Crash,
                format!("that the {role} works, and stops when asked"),
                format!("the {role} {how}"),
            )
            .into(),
        }
    }
}

impl From<ClusterError> for StepError {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Manifest(_) => Self::Invalid(describe(&error)),
            _ => Self::Harness(describe(&error)),
        }
    }
}

macro_rules! harness_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for StepError {
            fn from(error: $error) -> Self {
                Self::Harness(describe(&error))
            }
        }
    )*};
}

harness_errors!(
    KubeError,
    InfraError,
    SubjectError,
    EmulatorError,
    crate::cluster::LedgerError,
    crate::cluster::ProgramsError
);
