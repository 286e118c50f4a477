//! The results of a run, as `results.jsonl` keeps them. `docs/reference/reports.md` describes the format.
//!
//! Users store these files: add only fields that have a default, and rename none.

mod clocks;
mod file;
mod merge;

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Serialize};

pub use self::{
    clocks::ClockUse,
    file::{FILE_NAME, Journal},
    merge::merge,
};
use super::{Summary, VerdictKind};
use crate::{record::Timeline, suite::Shard};

/// The content of a results file.
#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    pub plan: Plan,
    /// The attempts at each scenario, in the plan's order. A scenario's last attempt gives its
    /// verdict.
    pub attempts: Vec<Vec<Attempt>>,
    /// How the run ended. It is `None` while the run goes on, or if the run was killed.
    pub end: Option<End>,
}

/// What a run sets out to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The version of Plimsoll that made the run.
    pub plimsoll: String,
    /// When the run began, in RFC 3339.
    pub began: String,
    /// The `--run-id`: the user's name for the run that the shards belong to.
    pub run_id: Option<String>,
    /// The subcommand: `run`, `prove`, `certify` or `explore`.
    pub command: String,
    /// Where the features came from, in words such as `the bundled suite`.
    pub origin: String,
    /// Whether the features are those embedded in the binary.
    pub is_bundled: bool,
    /// The `implementation` that the subject file states. It is `None` for the built-in components.
    pub implementation: Option<String>,
    /// The digest of the subject's files and programs, by which `merge` compares shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_digest: Option<String>,
    /// The command-line options that can affect verdicts.
    pub options: Vec<String>,
    pub shard: Shard,
    /// All the run's scenarios, including those of the other shards.
    pub scenarios: Vec<PlannedScenario>,
    /// The earlier failures that this `--rerun-failed` leaves out, and that the next one must run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub still_failing: Vec<PlannedScenario>,
}

/// One scenario in a [`Plan`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedScenario {
    pub feature: String,
    pub scenario: String,
    /// The scenario's name, with any suffix that tells its runs apart, such as `[run 2]`.
    pub name: String,
    pub file: String,
    pub line: usize,
    pub tags: Vec<String>,
    pub steps: Vec<StepText>,
    /// The number of the shard that runs the scenario, counted from 1.
    pub shard: usize,
}

/// A step as its feature file has it, with credentials hidden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepText {
    /// The step's text, including its keyword.
    pub text: String,
    pub line: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc_string: Option<String>,
}

/// The result of running a scenario once. `certify` may run a failed scenario a second time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Attempt {
    pub verdict: VerdictKind,
    /// The reason for the verdict, in one line.
    pub headline: String,
    /// The reason for the verdict, in full.
    pub details: String,
    /// Why pods still waited and nodes still stood when it passed. A failure has that in its details.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub why: String,
    /// The stable identity of the check that failed, if the attempt is a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The index of the step at which the attempt went wrong.
    pub step: Option<usize>,
    pub wall_seconds: f64,
    pub scenario_seconds: Option<f64>,
    /// The scenario seconds in one wall second, or `None` on the stepped clock.
    pub time_scale: Option<u32>,
    /// Why the clock was the scaled one, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaled_because: Option<String>,
    /// The cluster's version of Kubernetes, if it is known.
    pub kubernetes: Option<String>,
    /// The times of the steps that began.
    pub steps: Vec<StepTime>,
    pub timeline: Timeline,
    /// The name of the attempt's evidence folder under [`Self::evidence_parent`].
    pub folder: Option<String>,
    /// The CRC-32 of each file that was written to that folder, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, u32>,
    /// The shell command that runs the scenario again.
    pub repeat: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepTime {
    /// When the step began, in scenario seconds.
    pub at: f64,
    pub wall_seconds: f64,
}

/// The last line of a results file, which is written when the run ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct End {
    pub wall_seconds: f64,
    /// What went wrong outside any scenario.
    pub troubles: Vec<String>,
}

/// A scenario with its verdict.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub planned: &'a PlannedScenario,
    pub last: &'a Attempt,
    pub earlier: &'a [Attempt],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepStatus {
    Passed,
    Failed,
    /// The step did not begin, or did not end.
    Skipped,
}

static NOT_RUN: LazyLock<Attempt> = LazyLock::new(|| Attempt::not_run("the run ended before it"));

impl Results {
    pub fn new(plan: Plan) -> Self {
        Self { attempts: vec![Vec::new(); plan.scenarios.len()], plan, end: None }
    }

    /// This shard's scenarios, each with its attempts.
    pub fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let all = self.plan.scenarios.iter().zip(&self.attempts);
        all.filter(|(planned, _)| planned.shard == self.plan.shard.index).map(
            |(planned, attempts)| {
                let (last, earlier) = attempts.split_last().unwrap_or((&NOT_RUN, &[]));
                Case { planned, last, earlier }
            },
        )
    }

    /// The cases of each feature file.
    pub fn features(&self) -> Vec<Vec<Case<'_>>> {
        let (mut features, mut places) = (Vec::<Vec<_>>::new(), std::collections::HashMap::new());
        for case in self.cases() {
            let place = *places.entry(&case.planned.file).or_insert(features.len());
            features.resize_with(features.len().max(place + 1), Vec::new);
            features[place].push(case);
        }
        features
    }

    pub fn summary(&self) -> Summary {
        Summary::of(self.cases().map(|case| case.last.verdict))
    }

    /// The errors that happened outside any scenario.
    pub fn troubles(&self) -> &[String] {
        self.end.as_ref().map_or(&[], |end| &end.troubles)
    }
}

impl Attempt {
    /// The folders in `--out` that hold the evidence of failures, and of passes.
    pub const EVIDENCE_PARENTS: [&str; 2] = ["failures", "passes"];

    pub fn evidence_parent(&self) -> &'static str {
        Self::EVIDENCE_PARENTS[usize::from(self.is_pass())]
    }

    /// Whether this attempt, taken alone, passed.
    pub fn is_pass(&self) -> bool {
        matches!(self.verdict, VerdictKind::Passed | VerdictKind::Inconclusive)
    }

    /// This attempt, judged together with the earlier ones. A pass after a failure is inconclusive,
    /// because otherwise a subject that fails only now and then would certify.
    pub fn after(self, earlier: &[Self]) -> Self {
        let failure = earlier.iter().find(|attempt| attempt.verdict == VerdictKind::Failed);
        let Some(failure) = failure.filter(|_| self.verdict == VerdictKind::Passed) else {
            return self;
        };
        let [fast, slow] = [failure, &self].map(|attempt| attempt.time_scale.unwrap_or(1));
        let advice = format!(
            "it failed at the time scale {fast} and passed at {slow}, so the subject either cannot \
             keep up with the faster clock, or fails now and then; look for the second with \
             `plimsoll run --repeat 20 --time-scale {slow}` on this scenario, and if every run \
             passes, certify with --time-scale {slow}"
        );
        let details = format!("{advice}\n{}", self.details).trim_end().to_owned();
        Self { verdict: VerdictKind::Inconclusive, headline: advice, details, ..self }
    }

    pub fn not_run(why: &str) -> Self {
        Self { headline: why.to_owned(), details: why.to_owned(), ..Self::default() }
    }

    pub fn status_of(&self, step: usize) -> StepStatus {
        match self.step {
            // A step that asserts an absence can fail while a later step runs.
            Some(blamed)
                if step == blamed
                    && step < self.steps.len()
                    && self.verdict != VerdictKind::NotRun =>
            {
                StepStatus::Failed
            }
            Some(_) if step + 1 >= self.steps.len() => StepStatus::Skipped,
            _ if step < self.steps.len() => StepStatus::Passed,
            _ => StepStatus::Skipped,
        }
    }
}

impl Case<'_> {
    /// The last attempt's details and repeat command, followed by the details of earlier attempts.
    pub fn full_details(&self) -> String {
        let mut parts =
            Vec::from([&self.last.details, &self.last.why].map(|it| it.trim_end().to_owned()));
        parts.extend(self.last.repeat.iter().map(|command| format!("repeat:   {command}")));
        parts.extend(self.earlier.iter().map(|attempt| {
            let (word, scale) = (attempt.verdict.word(), attempt.time_scale.unwrap_or(1));
            format!(
                "Before that it {word} at the time scale {scale}:\n{}",
                attempt.details.trim_end()
            )
        }));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}
