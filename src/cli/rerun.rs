//! `--rerun-failed`.

use std::path::Path;

use super::{Exit, Invocation, plural, recorder, say, suite::Paths, warn};
use crate::{
    report::{
        Format, Output, VerdictKind, resolved,
        results::{Plan, Planned, Results},
    },
    runner::Job,
    subject::Subject,
    suite::Scenario,
};

pub struct LastRun {
    /// The scenarios that failed or got no verdict, in this run or in one that it partly repeated.
    open: Vec<Planned>,
    results: Results,
}

/// Two files may have the same names in them. A file that is gone may have been moved.
fn is_same(planned: &Planned, scenario: &Scenario) -> bool {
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
        let open = results
            .cases()
            .filter(|case| case.last.verdict.is_bad() || case.last.verdict == VerdictKind::LeftOut);
        let open = open.map(|case| case.planned).chain(&results.plan.still_failing);
        Ok(Self { open: open.cloned().collect(), results })
    }

    pub fn has_nothing_to_rerun(&self) -> bool {
        self.open.is_empty()
    }

    /// Writes the last run's reports again, and exits as that run did.
    pub fn restate(&self, output: &Output) -> Result<Exit, Exit> {
        let began = &self.results.plan.began;
        say(format!("No scenario failed in the run of {began}, so there is none to run again."));
        self.results.troubles().iter().for_each(|trouble| _ = Exit::Harness.because(trouble));
        recorder::conclude(output, &self.results)
    }

    /// The open scenarios that none of these jobs runs.
    pub fn left_out_of(mut self, jobs: &[Job]) -> Vec<Planned> {
        self.open.retain(|planned| !jobs.iter().any(|job| is_same(planned, &job.scenario)));
        self.open
    }

    /// A pass of something else would look like a cure. A new version of the same subject is one.
    pub fn check_same(&self, call: &Invocation, subject: &Subject) -> Result<(), Exit> {
        let Plan { command, implementation, options, .. } = &self.results.plan;
        let (then, now) = (options.join(" "), call.options_of_verdicts().join(" "));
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

    pub fn paths(&self) -> Paths {
        let files: std::collections::BTreeSet<_> =
            self.open.iter().map(|planned| &planned.file).collect();
        Paths {
            paths: files.into_iter().map(Into::into).collect(),
            bundled: self.results.plan.is_bundled,
        }
    }

    /// `needs_all` says that the user has not asked for a part of them.
    pub fn narrow(&self, scenarios: &mut Vec<Scenario>, needs_all: bool) -> Result<(), Exit> {
        scenarios.retain(|scenario| self.open.iter().any(|planned| is_same(planned, scenario)));
        let absent: Vec<_> = self
            .open
            .iter()
            .filter(|planned| !scenarios.iter().any(|it| is_same(planned, it)))
            .collect();
        match absent[..] {
            [] => {}
            [Planned { file, name, .. }, ..] if needs_all => {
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
