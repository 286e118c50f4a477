//! `--rerun-failed`: selecting the scenarios that did not pass in the last run.

use std::path::Path;

use super::{Exit, Invocation, plural, recorder, say, suite::Paths, warn};
use crate::{
    report::{
        Format, Output, VerdictKind, resolved,
        results::{Plan, PlannedScenario, Results},
    },
    runner::Job,
    subject::Subject,
    suite::Scenario,
};

/// The earlier run whose results are in `--out`.
pub struct LastRun {
    /// The scenarios that failed or got no verdict, in this run or in one that it partly repeated.
    unresolved: Vec<PlannedScenario>,
    results: Results,
}

/// Whether a scenario of the last run is this scenario. Two files may hold the same names, so the
/// paths must match too, unless the old file is gone and so may have been moved.
fn is_same(planned: &PlannedScenario, scenario: &Scenario) -> bool {
    let (then, now) = (Path::new(&planned.file), Path::new(&scenario.file));
    planned.feature == scenario.feature
        && planned.scenario == scenario.name
        && (resolved(then) == resolved(now) || !then.exists())
}

impl LastRun {
    pub fn read(output: &Output) -> Result<Self, Exit> {
        let results = Results::read(&output.path(Format::Results)).map_err(|problem| {
            Exit::BadInput
                .because(format!("{problem}; --rerun-failed needs the --out of an earlier run"))
        })?;
        let unresolved = results
            .cases()
            .filter(|case| case.last.verdict.is_bad() || case.last.verdict == VerdictKind::LeftOut);
        let unresolved = unresolved.map(|case| case.planned).chain(&results.plan.still_failing);
        Ok(Self { unresolved: unresolved.cloned().collect(), results })
    }

    pub fn has_nothing_to_rerun(&self) -> bool {
        self.unresolved.is_empty()
    }

    /// Writes the last run's reports again, and exits as that run did.
    pub fn report_again(&self, output: &Output) -> Result<Exit, Exit> {
        let began = &self.results.plan.began;
        say(format!("No scenario failed in the run of {began}, so there is none to run again."));
        self.results.troubles().iter().for_each(|trouble| _ = Exit::Harness.because(trouble));
        recorder::conclude(output, &self.results)
    }

    /// The unresolved scenarios that none of these jobs runs.
    pub fn left_out_of(mut self, jobs: &[Job]) -> Vec<PlannedScenario> {
        self.unresolved.retain(|planned| !jobs.iter().any(|job| is_same(planned, &job.scenario)));
        self.unresolved
    }

    /// Refuses a rerun with another subject or command, whose passes would look like a fix. A new
    /// version of the same subject is allowed, and other options only get a warning.
    pub fn check_same(&self, call: &Invocation, subject: &Subject) -> Result<(), Exit> {
        let Plan { command, implementation, options, .. } = &self.results.plan;
        let (then, now) = (options.join(" "), call.verdict_options().join(" "));
        let project = subject
            .implementation
            .as_ref()
            .map(|it| format!("{} {} ", it.organization, it.project));
        if let Some(last) =
            implementation.as_ref().filter(|last| project.is_none_or(|it| !last.starts_with(&it)))
        {
            return Err(Exit::BadInput.because(format!(
                "the last run was of {last}, with `{then}`; give that --subject again"
            )));
        } else if implementation.is_none() && subject.implementation.is_some() {
            return Err(Exit::BadInput.because(
                "the last run was of the built-in components; drop --subject or --rerun-failed",
            ));
        } else if (command == "prove") != (call.command == "prove") {
            return Err(Exit::BadInput.because(format!(
                "the last run was `plimsoll {command}`; use that again, or drop --rerun-failed"
            )));
        } else if then != now {
            warn(format!("the last run had the options `{then}`, and this one has `{now}`"));
        }
        Ok(())
    }

    /// The feature files that hold the unresolved scenarios.
    pub fn paths(&self) -> Paths {
        let files: std::collections::BTreeSet<_> =
            self.unresolved.iter().map(|planned| &planned.file).collect();
        Paths {
            paths: files.into_iter().map(Into::into).collect(),
            bundled: self.results.plan.is_bundled,
        }
    }

    /// Keeps only the unresolved scenarios. One that is missing is an error if `needs_all`, which
    /// says that the user has not asked for a subset, and a warning otherwise.
    pub fn narrow(&self, scenarios: &mut Vec<Scenario>, needs_all: bool) -> Result<(), Exit> {
        scenarios
            .retain(|scenario| self.unresolved.iter().any(|planned| is_same(planned, scenario)));
        let absent: Vec<_> = self
            .unresolved
            .iter()
            .filter(|planned| !scenarios.iter().any(|it| is_same(planned, it)))
            .collect();
        match absent[..] {
            [] => {}
            [PlannedScenario { file, name, .. }, ..] if needs_all => {
                return Err(Exit::BadInput.because(format!("{file}: \"{name}\" failed in the last run, and is gone or renamed; drop --rerun-failed")));
            }
            _ => warn(format!(
                "this leaves out {} that did not pass in the last run",
                plural(absent.len(), "scenario")
            )),
        }
        Ok(())
    }
}
