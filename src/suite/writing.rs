//! Writing Gherkin.
//!
//! A step is written as its text, with no keyword. The lines of its table or doc string follow,
//! indented.

use cucumber::gherkin::StepType;
use serde_json::Value;

const LINE_WIDTH: usize = 96;

/// A scenario with its tags, indented for a feature file. A step's text may hold several steps, and
/// comments.
pub fn scenario(tags: &[String], title: &str, steps: &[(StepType, String)]) -> String {
    let tags = Vec::from_iter(tags.iter().map(|tag| format!("@{tag}")));
    let mut text = if tags.is_empty() { String::new() } else { format!("  {}\n", tags.join(" ")) };
    text += &format!("  Scenario: {title}\n");
    let mut last = None;
    for (kind, line) in steps.iter().flat_map(|(kind, step)| step.lines().map(|it| (*kind, it))) {
        let keyword = match kind {
            _ if line.is_empty() || line.starts_with([' ', '#']) => "",
            _ if last.replace(kind) == Some(kind) => "And ",
            StepType::Given => "Given ",
            StepType::When => "When ",
            StepType::Then => "Then ",
        };
        text += &format!("    {keyword}{line}\n");
    }
    text
}

pub fn doc_string(text: &str) -> String {
    let text = text.trim_end().replace("\"\"\"", r#"\"\"\""#);
    indented(&format!("\"\"\"\n{text}\n\"\"\""), 2)
}

pub fn with_doc_string(step: &str, text: &str) -> String {
    format!("{step}:\n{}", doc_string(text))
}

pub fn indented(text: &str, depth: usize) -> String {
    text.lines().map(|line| format!("{:depth$}{line}", "")).collect::<Vec<_>>().join("\n")
}

pub fn table(rows: &[Vec<String>]) -> String {
    let escaped =
        |cell: &String| cell.replace('\\', r"\\").replace('|', r"\|").replace('\n', r"\n");
    let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(escaped))));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).filter_map(width));
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width - cell.chars().count()))
        };
        format!("  | {} |", Vec::from_iter(row.iter().zip(&widths).map(pad)).join(" | "))
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The values as a stream of YAML documents.
pub fn yaml(documents: &[Value]) -> String {
    let written =
        documents.iter().map(|it| serde_saphyr::to_string(it).expect("JSON is also YAML"));
    Vec::from_iter(written.map(|text| format!("{}\n", text.trim_end()))).join("---\n")
}

/// The text as a feature's description. A line breaks only before a word in lower case, so that no
/// text of a user's or a subject's can begin a line as a keyword, a tag or a table would.
pub fn description(text: &str) -> String {
    let (mut lines, mut width) = (" ".to_owned(), 0);
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty())
    {
        if width + word.len() > LINE_WIDTH && word.starts_with(|c: char| c.is_ascii_lowercase()) {
            (lines, width) = (lines + "\n ", 0);
        }
        (lines, width) = (lines + " " + word, width + word.len() + 1);
    }
    lines
}
