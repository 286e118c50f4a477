//! The lint: mistakes that show only in a whole scenario, or that depend on the subject.
//!
//! `plimsoll lint` and every command that runs scenarios apply the same checks. A certain mistake
//! is an error, and a likely one is a warning.

mod flow;
mod names;
mod objects;
mod references;
mod settings;
mod sizes;
mod tags;
#[cfg(test)]
mod tests;

use super::{Scenario, Source};
use crate::{
    input::{removed, text::FileError},
    subject::Subject,
};

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<FileError>,
    pub warnings: Vec<FileError>,
}

/// Adds the errors and warnings of one scenario to the findings, under its file's name.
struct Notes<'a> {
    file: &'a str,
    findings: &'a mut Findings,
}

impl Notes<'_> {
    fn error(&mut self, line: usize, message: impl ToString) {
        self.findings.errors.push(FileError::at(self.file, line, message));
    }

    fn warn(&mut self, line: usize, message: impl ToString) {
        self.findings.warnings.push(FileError::at(self.file, line, message));
    }
}

/// Runs every check on each scenario. The findings are sorted and free of duplicates.
pub fn check(scenarios: &[Scenario], subject: &Subject) -> Findings {
    let (mut findings, mut objects) = (Findings::default(), objects::Checker::default());
    for scenario in scenarios {
        let notes = &mut Notes { file: &scenario.file, findings: &mut findings };
        scenario.warnings.iter().for_each(|warning| notes.warn(warning.line, &warning.message));
        tags::check(scenario, subject, notes);
        settings::check(scenario, subject, notes);
        objects.check(scenario, subject, notes);
        sizes::check(scenario, notes);
        old_versions(scenario, notes);
        names::check(scenario, subject, notes);
        references::check(scenario, notes);
        flow::check(scenario, notes);
    }
    // The steps of a background or an outline come once for each scenario.
    for problems in [&mut findings.errors, &mut findings.warnings] {
        problems.sort();
        problems.dedup();
    }
    findings
}

/// Warns of a removed API version that is let through because an older cluster may need it.
fn old_versions(scenario: &Scenario, notes: &mut Notes<'_>) {
    for (line, draft) in scenario.drafts() {
        let version = draft.body["apiVersion"].as_str().unwrap_or_default();
        if let Some(advice) = removed::advice(version, &draft.kind) {
            notes.warn(line, advice);
        }
    }
}

/// Reports each feature file from which no scenario was read.
pub fn empty_files(sources: &[Source], scenarios: &[Scenario]) -> Vec<FileError> {
    let used: std::collections::HashSet<_> = scenarios.iter().map(|it| &it.file).collect();
    let empty = sources.iter().filter(|source| !used.contains(&source.name));
    empty
        .map(|source| FileError::at(&source.name, 1, "this file has no scenario; add one"))
        .collect()
}
