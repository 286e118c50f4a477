//! The list of `--expected-failures`.

use std::path::Path;

use super::Scenario;
use crate::input::{text, text::FileError};

#[derive(Default)]
pub struct ExpectedFailures {
    file: String,
    /// With their lines.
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

    /// The file and line that list the scenario.
    pub fn place_of(&self, scenario: &Scenario) -> Option<String> {
        let (line, _) = self.entries.iter().find(|(_, entry)| names(entry, scenario))?;
        Some(format!("{}:{line}", self.file))
    }

    /// The entries that name none of these. One list may serve runs of different folders.
    pub fn idle(&self, scenarios: &[Scenario]) -> impl Iterator<Item = FileError> {
        let idle =
            self.entries.iter().filter(|(_, entry)| !scenarios.iter().any(|it| names(entry, it)));
        idle.map(|(line, _)| FileError {
            file: self.file.clone(),
            line: Some(*line),
            message: "this names no scenario of the run; write an id, a @tag, or a name as `plimsoll list` shows it".to_owned(),
        })
    }
}

fn names(entry: &str, scenario: &Scenario) -> bool {
    let in_feature = entry.strip_prefix(&scenario.feature).and_then(|rest| rest.strip_prefix(": "));
    entry == scenario.name
        || in_feature == Some(&scenario.name)
        || scenario.tagged("id").any(|id| id == entry)
        || scenario.tags.iter().any(|tag| entry.strip_prefix('@') == Some(tag))
}
