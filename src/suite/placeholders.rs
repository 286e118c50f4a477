//! Finding `<placeholders>` that nothing fills in, and columns of `Examples:` that nothing uses.

use std::sync::LazyLock;

use cucumber::gherkin::{Examples, Scenario, Step};
use regex::Regex;

use crate::input::cells::repeated;

/// Words that Go and kubectl print in angle brackets. A step may look for `<nil>`, so these are not
/// taken for placeholders.
const PRINTED: [&str; 4] = ["nil", "none", "unknown", "invalid"];

/// Matches `<name>`. Group 1 matches if the bracket is escaped or opens a named group of a regular
/// expression, and group 3 is the name.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(\?P?|\\)?<( *)([\w-]+(?: [\w-]+)*)( *)>").ok());

/// Describes the first placeholder that is left unfilled in a step. `columns` is the header of the
/// step's examples, and is empty outside an outline.
pub fn unfilled_placeholder(step: &Step, columns: &[String]) -> Option<String> {
    let cells = step.table.iter().flat_map(|table| table.rows.iter().flatten());
    let plain = [&step.value].into_iter().chain(cells).map(|text| (text, false));
    let mut texts = plain.chain(step.docstring.iter().map(|text| (text, true)));
    texts.find_map(|(text, is_yaml)| {
        let mut found = PLACEHOLDER.iter().flat_map(|it| it.captures_iter(text));
        found.find_map(|found| {
            let (whole, name) = (found.get(0)?, &found[3]);
            if found.get(1).is_some() {
                return None;
            } else if columns.iter().any(|column| column == name) {
                let whole = whole.as_str();
                return Some(format!("nothing fills in {whole}; write <{name}>, with no spaces"));
            }
            // In YAML, markup and prose may hold angle brackets, so only a whole value counts.
            let before = text[..whole.start()].trim_end_matches([' ', '"', '\'']);
            let after = text[whole.end()..].trim_start_matches([' ', '"', '\'']);
            let is_label_value = !is_yaml
                || before.ends_with([':', '-', '[', '{', ','])
                    && after.starts_with(['\n', ',', '}', ']', ':']);
            let is_word = whole.len() == name.len() + "<>".len() && !name.contains(' ');
            (columns.is_empty() && is_label_value && is_word && !PRINTED.contains(&name)).then(
                || {
                    format!(
                        "nothing fills in <{name}>, since only an outline's own steps take values \
                     from `Examples:`; write the value, or `\\x3c` for a bracket in a regular \
                     expression"
                    )
                },
            )
        })
    })
}

/// A mistake in the columns of an outline's examples.
pub enum ColumnMistake {
    Repeated(String),
    NoneUsed,
    Unused(String),
}

/// Finds a repeated or unused column. `shared_tags` are the tags of the outline's feature and rule,
/// which may use a column too.
pub fn column_mistake(
    outline: &Scenario,
    examples: &Examples,
    shared_tags: &[String],
) -> Option<ColumnMistake> {
    let [columns, _, ..] = &examples.table.as_ref()?.rows[..] else { return None };
    if let Some(column) = repeated(columns.iter().map(String::as_str)) {
        return Some(ColumnMistake::Repeated(column.to_owned()));
    }
    let of_steps = outline.steps.iter().flat_map(|step| {
        let cells = step.table.iter().flat_map(|table| table.rows.iter().flatten());
        [&step.value].into_iter().chain(&step.docstring).chain(cells)
    });
    let tags = shared_tags.iter().chain(&outline.tags).chain(&examples.tags);
    let text: String = of_steps.chain(tags).chain([&outline.name]).map(String::as_str).collect();
    let unused: Vec<_> = columns.iter().filter(|it| !text.contains(&format!("<{it}>"))).collect();
    match unused.first()? {
        _ if unused.len() == columns.len() => Some(ColumnMistake::NoneUsed),
        column => Some(ColumnMistake::Unused((*column).clone())),
    }
}
