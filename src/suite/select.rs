//! Choosing scenarios by tag, name and line.

use cucumber::{gherkin::tagexpr::TagOperation, tag::Ext};
use regex::Regex;

use super::Scenario;
use crate::steps::InputError;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Only scenarios whose tags match, as in "@bug:1861642 and not @slow"
    #[arg(long, value_name = "EXPR", value_parser = tag_expression)]
    tags: Option<TagOperation>,
    /// Only scenarios whose name matches
    #[arg(long, value_name = "REGEX")]
    name: Option<Regex>,
}

fn tag_expression(text: &str) -> Result<TagOperation, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "write tags with their @, joined by and, or, not and parentheses")
}

impl Selection {
    /// Whether `--tags` or `--name` was given.
    pub fn has_filter(&self) -> bool {
        self.tags.is_some() || self.name.is_some()
    }

    pub fn includes(&self, scenario: &Scenario) -> bool {
        self.tags.as_ref().is_none_or(|tags| tags.eval(&scenario.tags))
            && self.name.as_ref().is_none_or(|name| name.is_match(&scenario.name))
    }
}

/// Keeps the scenarios that `FILE:LINE` selects, or all if no line is given. A line that selects no
/// scenario is an error.
pub(super) fn at_lines(
    mut scenarios: Vec<Scenario>,
    lines: &[usize],
) -> Result<Vec<Scenario>, Vec<InputError>> {
    let idle =
        lines.iter().filter(|line| !scenarios.iter().any(|scenario| scenario.lines.contains(line)));
    let errors = idle.map(|&line| {
        let nearest =
            scenarios.iter().map(|scenario| scenario.line).min_by_key(|own| own.abs_diff(line));
        let advice = nearest
            .map_or("the file has none".to_owned(), |own| format!("the nearest is at line {own}"));
        InputError { line, message: format!("no scenario is at this line; {advice}") }
    });
    let errors: Vec<_> = errors.collect();
    scenarios.retain(|scenario| {
        lines.is_empty() || lines.iter().any(|line| scenario.lines.contains(line))
    });
    if errors.is_empty() { Ok(scenarios) } else { Err(errors) }
}
