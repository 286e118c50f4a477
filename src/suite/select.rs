//! Choosing scenarios by tag and name.

use cucumber::{gherkin::tagexpr::TagOperation, tag::Ext};
use regex::Regex;

use super::Scenario;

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
    pub fn includes(&self, scenario: &Scenario) -> bool {
        self.tags.as_ref().is_none_or(|tags| tags.eval(&scenario.tags))
            && self.name.as_ref().is_none_or(|name| name.is_match(&scenario.name))
    }
}
