//! `--rerun-failed`.

use super::{Exit, Invocation, plural, suite::Paths, warn};
use crate::{
    report::{
        Kind, Output,
        results::{Plan, Planned, Results},
    },
    subject::Subject,
    suite::Scenario,
};

pub struct LastRun {
    /// Those that failed or got no verdict.
    open: Vec<Planned>,
    plan: Plan,
}

fn is_same(planned: &Planned, scenario: &Scenario) -> bool {
    planned.feature == scenario.feature && planned.scenario == scenario.name
}

impl LastRun {
    pub fn read(output: &Output) -> Result<Self, Exit> {
        let results = Results::read(&output.results()).map_err(|problem| {
            Exit::BadInput
                .because(format!("{problem}; --rerun-failed needs the --out of an earlier run"))
        })?;
        let open = results
            .cases()
            .filter(|case| case.last.verdict.is_bad() || case.last.verdict == Kind::LeftOut);
        let open: Vec<_> = open.map(|case| case.planned.clone()).collect();
        if open.is_empty() {
            return Err(Exit::NothingRan
                .because("no scenario failed in the last run, so there is none to run again"));
        }
        Ok(Self { open, plan: results.plan })
    }

    /// A pass of something else would look like a cure. A new version of the same subject is one.
    pub fn check_same(&self, call: &Invocation, subject: &Subject) -> Result<(), Exit> {
        let Plan { command, implementation, options, .. } = &self.plan;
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
        Paths { paths: files.into_iter().map(Into::into).collect(), bundled: self.plan.is_bundled }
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
