//! From feature files to scenarios that are ready to run. Nothing here touches a cluster.

mod parse;
mod screen;
mod select;
mod source;
#[cfg(test)]
mod tests;

use std::fmt;

use regex::Regex;

pub use self::{
    select::Selection,
    source::{Source, sources},
};
use crate::{
    steps::{Step, Vocabulary},
    subject::Fault,
    world::Needs,
};

pub struct Scenario {
    pub file: String,
    pub line: usize,
    pub feature: String,
    /// Unique within its feature, and free of line numbers, so that it survives edits.
    pub name: String,
    /// Its own and its feature's, without the `@`.
    pub tags: Vec<String>,
    /// Those of its backgrounds first.
    pub steps: Vec<PlacedStep>,
    pub needs: Needs,
    pub catches: Vec<Fault>,
    /// What its failure must show when it catches a fault.
    pub symptom: Option<Regex>,
}

pub struct PlacedStep {
    /// With its keyword.
    pub text: String,
    pub line: usize,
    pub step: Step,
}

impl Scenario {
    pub fn required_capabilities(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().filter_map(|tag| tag.strip_prefix("requires:"))
    }
}

/// Something wrong in a user's file.
#[derive(Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Every scenario of every source, or every problem that they have.
pub fn load(sources: &[Source], vocabulary: &Vocabulary) -> Result<Vec<Scenario>, Vec<Problem>> {
    let (mut scenarios, mut problems) = (Vec::new(), Vec::new());
    for source in sources {
        match parse::scenarios(source, vocabulary) {
            Ok(parsed) => scenarios.extend(parsed),
            Err(mut errors) => {
                // A background's errors come once for each scenario.
                errors.sort_by(|a, b| (a.line, &a.message).cmp(&(b.line, &b.message)));
                errors.dedup();
                problems.extend(errors.into_iter().map(|e| Problem {
                    file: source.name.clone(),
                    line: Some(e.line),
                    message: e.message,
                }));
            }
        }
    }
    if problems.is_empty() { Ok(scenarios) } else { Err(problems) }
}
