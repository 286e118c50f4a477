//! A failed check: its description for people, and its stable identity for programs.

use std::{fmt, sync::Arc};

use super::Invariant;
use crate::{record::Crash, time::Moment};

/// How many lines of history a failure keeps.
const HISTORY_LINES: usize = 12;

/// Why a scenario failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub check: CheckId,
    pub expected: String,
    pub seen: String,
    /// How the thing that the check looks at changed over time.
    pub history: Vec<(Moment, String)>,
    /// The index of the step to blame, if that is not the step that was running.
    pub step: Option<usize>,
}

/// Which check failed. It holds no number, object name, time or line from the scenario, so two
/// scenarios that fail in the same way have equal ids. `docs/reference/reports.md` lists the printed forms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckId {
    /// A step failed.
    Step {
        check: StepCheck,
        /// The pattern of the step's definition. It is `None` until the step has added it.
        pattern: Option<Arc<str>>,
    },
    /// The subject did something that no scenario allows.
    Invariant(Invariant),
    /// One of the subject's components stopped working.
    Crash { component: Arc<str>, crash: Crash },
    /// The scenario's own verdict was not the one that the run demands.
    Run(RunRule),
}

/// The ways in which a step can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepCheck {
    /// A state was not reached in time, or did not last once it was.
    Reached,
    /// A state did not hold throughout `for the next …`.
    Held,
    /// A happening had occurred too few times by its deadline.
    TooFew,
    /// A happening occurred too many times.
    TooMany,
    /// A condition was met sooner than its `but not before` allows.
    TooEarly,
    /// Something happened that must not.
    Absent,
    /// A request that the step made got the wrong answer.
    Answer,
    /// An oracle, or an assertion in a team's own step, did not hold.
    Asserted,
    /// The step names something that does not exist.
    Missing,
    /// An action could not be carried through.
    SetUp,
}

/// The demands of a run that can turn a scenario's pass or skip into a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunRule {
    /// Under `prove`, a scenario must fail with its fault switched on.
    CatchesFault,
    /// A scenario that is listed as a known failure must fail.
    FailsAsListed,
    /// Under `--fail-on-skip`, a scenario must run.
    NotSkipped,
}

/// The broad class of a failure, which decides what can excuse it and what it proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A condition was not met.
    Assertion,
    /// The subject did what no scenario allows, such as removing a node with no drain.
    Invariant,
    /// A step named something that is not there, or could not be carried through.
    SetUp,
    /// A component of the subject exited, hung or flooded its log.
    Crash,
}

impl Failure {
    pub fn new(
        check: impl Into<CheckId>,
        expected: impl Into<String>,
        seen: impl Into<String>,
    ) -> Self {
        Self {
            check: check.into(),
            expected: expected.into(),
            seen: seen.into(),
            history: Vec::new(),
            step: None,
        }
    }

    /// Whether a subject that does everything right, but late, can fail in this way.
    pub fn may_be_lateness(&self) -> bool {
        match self.check {
            CheckId::Step { check, .. } => {
                !matches!(check, StepCheck::TooMany | StepCheck::TooEarly | StepCheck::Absent)
            }
            CheckId::Crash { crash, .. } => {
                matches!(crash, Crash::NeverReady | Crash::Hung | Crash::IgnoredSigterm)
            }
            CheckId::Invariant(invariant) => invariant == Invariant::Abandonment,
            CheckId::Run(_) => false,
        }
    }

    pub fn kind(&self) -> FailureKind {
        match self.check {
            CheckId::Step { check: StepCheck::Missing | StepCheck::SetUp, .. } => {
                FailureKind::SetUp
            }
            CheckId::Step { .. } | CheckId::Run(_) => FailureKind::Assertion,
            CheckId::Invariant(_) => FailureKind::Invariant,
            CheckId::Crash { .. } => FailureKind::Crash,
        }
    }

    /// The first three words of what was seen that are no numbers, and none of these `names`. They
    /// tell apart the ways in which one check can fail.
    pub fn gist(&self, names: &[&str]) -> String {
        let is_plain = |word: &&str| {
            word.chars().all(char::is_alphabetic) && *word != "at" && !names.contains(word)
        };
        self.seen.split_whitespace().filter(is_plain).take(3).collect::<Vec<_>>().join(" ")
    }

    /// Adds the pattern of a step's definition to the id, unless the id already has one or is not
    /// about a step. So a part of a composed step, or an earlier absence, keeps the blame.
    pub fn attribute_to(&mut self, definition: &Arc<str>) {
        if let CheckId::Step { pattern: pattern @ None, .. } = &mut self.check {
            *pattern = Some(definition.clone());
        }
    }

    /// Adds the last lines of `history`, leaving out each line that repeats the one before it.
    pub fn with_history(self, mut history: Vec<(Moment, String)>) -> Self {
        history.dedup_by(|later, earlier| later.1 == earlier.1);
        Self { history: history.split_off(history.len().saturating_sub(HISTORY_LINES)), ..self }
    }
}

impl From<StepCheck> for CheckId {
    fn from(check: StepCheck) -> Self {
        Self::Step { check, pattern: None }
    }
}

/// The form that `results.jsonl` stores. Users compare these texts, so none may be reworded.
impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { check, pattern } => {
                let check = match check {
                    StepCheck::Reached => "reached",
                    StepCheck::Held => "held",
                    StepCheck::TooFew => "too-few",
                    StepCheck::TooMany => "too-many",
                    StepCheck::TooEarly => "too-early",
                    StepCheck::Absent => "absent",
                    StepCheck::Answer => "answer",
                    StepCheck::Asserted => "asserted",
                    StepCheck::Missing => "missing",
                    StepCheck::SetUp => "set-up",
                };
                write!(f, "step/{check}")?;
                pattern.iter().try_for_each(|pattern| write!(f, "/{pattern}"))
            }
            Self::Invariant(Invariant::Bounds) => f.write_str("invariant/bounds"),
            Self::Invariant(Invariant::Drain) => f.write_str("invariant/drain"),
            Self::Invariant(Invariant::Leak) => f.write_str("invariant/leak"),
            Self::Invariant(Invariant::Admission) => f.write_str("invariant/admission"),
            Self::Invariant(Invariant::Abandonment) => f.write_str("invariant/abandonment"),
            Self::Invariant(Invariant::Repetition) => f.write_str("invariant/repetition"),
            Self::Crash { component, crash } => {
                let crash = match crash {
                    Crash::Exited => "exited",
                    Crash::Panicked => "panicked",
                    Crash::NeverReady => "never-ready",
                    Crash::Hung => "hung",
                    Crash::FloodedLog => "flooded-log",
                    Crash::IgnoredSigterm => "ignored-sigterm",
                };
                write!(f, "crash/{component}/{crash}")
            }
            Self::Run(RunRule::CatchesFault) => f.write_str("run/catches-fault"),
            Self::Run(RunRule::FailsAsListed) => f.write_str("run/fails-as-listed"),
            Self::Run(RunRule::NotSkipped) => f.write_str("run/not-skipped"),
        }
    }
}
