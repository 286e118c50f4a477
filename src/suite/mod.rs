//! Reading feature files into scenarios that are ready to run. Nothing here touches a cluster.

mod adopt;
mod expected;
mod keywords;
mod lint;
mod misreadings;
mod needs;
mod outlines;
mod parse;
mod placeholders;
mod profile;
mod select;
mod shard;
mod source;
mod step_cache;
#[cfg(test)]
mod tests;
pub mod writing;

use std::sync::Arc;

use cucumber::gherkin::StepType;
use regex::Regex;

pub use self::{
    adopt::adopt,
    expected::ExpectedFailures,
    lint::{check, empty_files},
    select::Selection,
    shard::Shard,
    source::{Source, Sources, bundled_files},
};
use crate::{
    input::{schema::Draft, text::FileError},
    steps::{Attachment, InputError, Step, Vocabulary, facts::Fact},
    subject::{Fault, FixedTimer},
    world::Needs,
};

/// The tag of a scenario whose names come from a real cluster, where two may well be a letter apart.
pub const IMPORTED: &str = "imported";

/// A parsed scenario, or one row of an outline, with its steps built and ready to run.
pub struct Scenario {
    pub file: String,
    /// The line of its heading, or of its row in an outline's examples.
    pub line: usize,
    /// The lines at which a `FILE:LINE` argument selects this scenario.
    pub lines: Vec<usize>,
    /// The name of the scenario's feature.
    pub feature: String,
    /// The scenario's name. It is unique within its feature and has no line number in it, so that
    /// it survives edits.
    pub name: String,
    /// The tags of the scenario, its rule and its feature, without the `@`.
    pub tags: Vec<String>,
    /// The scenario's steps, after those of its backgrounds.
    pub steps: Vec<PlacedStep>,
    pub needs: Needs,
    /// The faults that must make this scenario fail, from its `@catches:` tags.
    pub catches: Vec<Fault>,

    /// What the failure must match when the scenario catches a fault, from its `# symptom:`
    /// comment.
    pub symptom: Option<Regex>,
    /// Likely mistakes in the scenario's Gherkin, which the lint reports as warnings.
    warnings: Vec<InputError>,
}

/// A step at one place in a feature file. Identical steps share one built [`Step`].
pub struct PlacedStep {
    /// The step's text, including its keyword.
    pub text: String,
    /// The step's text without its keyword.
    pub words: String,
    pub line: usize,
    /// Whether the step is a `Given`, a `When` or a `Then`, or continues one.
    pub kind: StepType,
    pub attachment: Attachment,
    pub step: Arc<Step>,
}

impl PlacedStep {
    pub fn is_outcome(&self) -> bool {
        self.kind == StepType::Then
    }
}

impl Scenario {
    /// The value of each of the scenario's tags of the form `@kind:value`.
    pub fn tagged<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.tags.iter().filter_map(move |tag| tag.strip_prefix(kind)?.strip_prefix(':'))
    }

    /// The facts of all its steps in their order, each with its step's line.
    pub fn facts(&self) -> impl Iterator<Item = (usize, &Fact)> {
        self.steps.iter().flat_map(|placed| placed.step.facts.iter().map(|it| (placed.line, it)))
    }

    /// The objects, patches and patterns that its steps spell out, each with its step's line.
    fn drafts(&self) -> impl Iterator<Item = (usize, &Draft)> {
        self.steps
            .iter()
            .flat_map(|placed| placed.step.drafts.iter().map(|draft| (placed.line, draft)))
    }

    /// The settings whose defaults its `@timer:` tags say that it relies on.
    pub fn default_timers(&self) -> impl Iterator<Item = &str> {
        self.tagged("timer").filter(|name| FixedTimer::named(name).is_none())
    }
}

/// Reads all scenarios of the sources. If any has a problem, returns all problems instead.
pub fn load(sources: &[Source], vocabulary: &Vocabulary) -> Result<Vec<Scenario>, Vec<FileError>> {
    let (scenarios, problems) = read(sources, vocabulary);
    if problems.is_empty() { Ok(scenarios) } else { Err(problems) }
}

/// The scenarios that can be read, and the problems of the others.
pub fn read(sources: &[Source], vocabulary: &Vocabulary) -> (Vec<Scenario>, Vec<FileError>) {
    let (mut scenarios, mut problems) = (Vec::new(), Vec::new());
    let mut cache = step_cache::StepCache::new(vocabulary, sources);
    for source in sources {
        if cache.is_full() {
            break;
        }
        let (whole, mut errors) = match parse::scenarios(source, &mut cache) {
            Ok((all, errors)) if errors.is_empty() => select::at_lines(all, &source.lines)
                .map_or_else(|errors| (Vec::new(), errors), |chosen| (chosen, Vec::new())),
            Ok(partly_read) => partly_read,
            Err(errors) => (Vec::new(), errors),
        };
        scenarios.extend(whole);
        // A background's errors come once for each scenario.
        errors.sort_by(|a, b| (a.line, &a.message).cmp(&(b.line, &b.message)));
        errors.dedup();
        problems.extend(errors.iter().map(|it| FileError::at(&source.name, it.line, &it.message)));
    }
    problems.extend(profile::problems(&scenarios));
    (scenarios, problems)
}
