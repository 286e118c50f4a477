//! The file given to `--expected-failures`, which lists scenarios that are known to fail.

use std::path::Path;

use super::Scenario;
use crate::input::{text, text::FileError};

#[derive(Default)]
pub struct ExpectedFailures {
    file: String,
    /// Each entry's line number and text. An entry is an id, a `@tag` or a scenario's name.
    entries: Vec<(usize, String)>,
}

impl ExpectedFailures {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let file = path.display().to_string();
        let text = text::read(path).map_err(|error| FileError {
            file: file.clone(),
            line: None,
            message: format!("could not be read: {error}"),
        })?;
        let lines = (1..).zip(text.lines().map(|line| line.trim().to_owned()));
        let entries = lines.filter(|(_, entry)| !entry.is_empty() && !entry.starts_with('#'));
        Ok(Self { file, entries: entries.collect() })
    }

    /// The `FILE:LINE` of the first entry that lists the scenario, if any does.
    pub fn place_of(&self, scenario: &Scenario) -> Option<String> {
        let (line, _) = self.entries.iter().find(|(_, entry)| entry_matches(entry, scenario))?;
        Some(format!("{}:{line}", self.file))
    }

    /// Warnings for the entries that match none of `scenarios`. They are not errors, because one
    /// list may serve runs of different folders.
    pub fn idle(&self, scenarios: &[Scenario]) -> impl Iterator<Item = FileError> {
        let idle = self
            .entries
            .iter()
            .filter(|(_, entry)| !scenarios.iter().any(|it| entry_matches(entry, it)));
        idle.map(|(line, _)| FileError {
            file: self.file.clone(),
            line: Some(*line),
            message: "this names no scenario of the run; write an id, a @tag, or a name as `plimsoll list` shows it".to_owned(),
        })
    }
}

/// Whether an entry matches the scenario: by name, by `feature: name`, by id or by `@tag`.
fn entry_matches(entry: &str, scenario: &Scenario) -> bool {
    let in_feature = entry.strip_prefix(&scenario.feature).and_then(|rest| rest.strip_prefix(": "));
    entry == scenario.name
        || in_feature == Some(&scenario.name)
        || scenario.tagged("id").any(|id| id == entry)
        || scenario.tags.iter().any(|tag| entry.strip_prefix('@') == Some(tag))
}
