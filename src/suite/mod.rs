//! From feature files to scenarios that are ready to run. Nothing here touches a cluster.

#[cfg(test)]
mod catalogue;
mod expected;
mod lint;
mod outlines;
mod parse;
mod profile;
mod screen;
mod select;
mod shard;
mod source;
#[cfg(test)]
mod tests;

use regex::Regex;

pub use self::{
    expected::ExpectedFailures,
    lint::{doubts, object_problems},
    select::Selection,
    shard::Shard,
    source::{Source, Sources, bundled_files},
};
use crate::{
    cluster::Version,
    steps::{Attachment, Step, Vocabulary},
    subject::{Fault, FixedTimer, Setting, Subject},
    text::Problem,
    world::Needs,
};

pub struct Scenario {
    pub file: String,
    /// That of its heading, or of its row in an outline's examples.
    pub line: usize,
    /// The lines by which `FILE:LINE` selects it.
    pub lines: Vec<usize>,
    pub feature: String,
    /// Unique within its feature, and free of line numbers, so that it survives edits.
    pub name: String,
    /// Its own and its feature's, without the `@`.
    pub tags: Vec<String>,
    /// Those of its backgrounds first.
    pub steps: Vec<PlacedStep>,
    pub needs: Needs,
    pub catches: Vec<Fault>,
    /// The first version of Kubernetes that it applies to.
    pub since: Option<Version>,
    /// What its failure must show when it catches a fault.
    pub symptom: Option<Regex>,
}

pub struct PlacedStep {
    /// With its keyword.
    pub text: String,
    pub line: usize,
    /// It is a `Then`, or follows one as `And`.
    pub is_outcome: bool,
    pub attachment: Attachment,
    pub step: Step,
}

impl Scenario {
    /// The values of its tags `@kind:value`.
    pub fn tagged<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.tags.iter().filter_map(move |tag| tag.strip_prefix(kind)?.strip_prefix(':'))
    }

    /// The settings whose defaults its `@timer:` tags say that it relies on.
    pub fn default_timers(&self) -> impl Iterator<Item = &str> {
        self.tagged("timer").filter(|name| FixedTimer::named(name).is_none())
    }
}

/// Every scenario of every source, or every problem that they have.
pub fn load(sources: &[Source], vocabulary: &Vocabulary) -> Result<Vec<Scenario>, Vec<Problem>> {
    let (scenarios, problems) = read(sources, vocabulary);
    if problems.is_empty() { Ok(scenarios) } else { Err(problems) }
}

/// The scenarios of the sources that can be read, and the problems of the others.
pub fn read(sources: &[Source], vocabulary: &Vocabulary) -> (Vec<Scenario>, Vec<Problem>) {
    let (mut scenarios, mut problems) = (Vec::new(), Vec::new());
    for source in sources {
        match parse::scenarios(source, vocabulary)
            .and_then(|all| select::at_lines(all, &source.lines))
        {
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
    problems.extend(profile::problems(&scenarios));
    (scenarios, problems)
}

/// The settings and timers that are nobody's, or have a malformed value.
pub fn check_settings(scenarios: &[Scenario], subject: &Subject) -> Vec<Problem> {
    let mut problems = Vec::new();
    for scenario in scenarios {
        let timers =
            scenario.default_timers().map(|name| (scenario.line, Setting::new(name, "1s")));
        for (line, setting) in scenario.needs.settings.iter().cloned().chain(timers) {
            let problem = |why| Problem {
                file: scenario.file.clone(),
                line: Some(line),
                message: format!("bad setting: {why}"),
            };
            let problem = subject.check_setting(&setting).err().map(problem);
            problems.extend(problem.filter(|problem| !problems.contains(problem)));
        }
    }
    problems
}
