//! The step reference, as Markdown for the docs and as plain text or JSON for `plimsoll steps`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{
    Definition, Vocabulary,
    definition::{Form, Takes},
};

const JSON_FORMAT: &str = "plimsoll.dev/steps/v1";
const EXAMPLES: &str = concat!(
    include_str!("examples/steps.feature"),
    include_str!("examples/providers.feature"),
    include_str!("examples/karpenter.feature"),
    include_str!("examples/oracles.feature")
);
const HEAD: &str = "# Step reference

`plimsoll steps --markdown` writes this page. [steps.md](steps.md) has the rules, and says what a state, a happening and an absence are. Each example runs in [`steps/examples`](../steps/examples), which also shows its table or doc string.
";

fn form(definition: &Definition) -> &'static str {
    match definition.form {
        Form::Action => "Action",
        Form::Check => "Check",
        Form::State => "State",
        Form::Happening => "Happening",
        Form::Absence => "Absence",
    }
}

/// The table or doc string under an example in `steps.feature`, or `None` if the example is not in
/// that file.
fn attachment(example: &str) -> Option<Vec<&'static str>> {
    let mut lines = EXAMPLES.lines();
    lines.find(|line| line.trim().split_once(' ').is_some_and(|(_, text)| text == example))?;
    Some(lines.map_while(|line| line.strip_prefix("      ")).collect())
}

/// Renders each topic's heading with `head`, then its steps with `entry`, sorted by form.
fn by_topic<'a>(
    mut definitions: Vec<&'a Definition>,
    head: fn(&str) -> String,
    entry: impl Fn(&'a Definition) -> String,
) -> String {
    let topics = definitions.chunk_by_mut(|a, b| a.topic == b.topic).map(|topic| {
        topic.sort_by_key(|definition| definition.form as u8);
        head(topic[0].topic) + &topic.iter().map(|definition| entry(definition)).collect::<String>()
    });
    topics.collect()
}

/// Renders `docs/step-reference.md`.
pub fn markdown(vocabulary: &Vocabulary) -> String {
    let head = |topic: &str| format!("\n## {topic}\n\n| Step | Kind | Meaning |\n|---|---|---|\n");
    let row = |it: &Definition| format!("| `{}` | {} | {} |\n", it.example, form(it), it.meaning);
    HEAD.to_owned() + &by_topic(vocabulary.definitions().collect(), head, row)
}

/// The steps whose topic, example or meaning contains each of `words`.
pub fn search<'a>(vocabulary: &'a Vocabulary, words: &[String]) -> Vec<&'a Definition> {
    let is_wanted = |it: &&Definition| {
        let text = format!("{} {} {}", it.topic, it.example, it.meaning).to_lowercase();
        words.iter().all(|word| text.contains(&word.to_lowercase()))
    };
    vocabulary.definitions().filter(is_wanted).collect()
}

/// Renders the steps as plain text.
pub fn plain(definitions: Vec<&Definition>) -> String {
    by_topic(definitions, |topic| format!("{topic}\n\n"), entry)
}

/// The keyword that a step's example is shown with.
pub(super) fn keyword(definition: &Definition) -> &'static str {
    if definition.is_condition() { "Then" } else { "Given" }
}

/// Renders one step as plain text: its meaning as a comment, then its example.
pub(super) fn entry(it: &Definition) -> String {
    static LINK: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\[([^\]]+)\]\(([^)#]+)[^)]*\)").ok());
    let lines: String =
        attachment(it.example).into_iter().flatten().map(|line| format!("    {line}\n")).collect();
    let meaning = LINK
        .as_ref()
        .map_or(it.meaning.into(), |link| link.replace_all(it.meaning, "$1 (docs/$2)"));
    format!("  # {}. {meaning}\n  {} {}\n{lines}\n", form(it), keyword(it), it.example)
}

/// Renders the steps for other tools. Within one `format`, fields may be added but not changed.
pub fn json(definitions: &[&Definition]) -> Value {
    let step = |it: &&Definition| {
        let argument = match it.takes {
            Takes::Nothing => None,
            Takes::Table => Some("table"),
            Takes::DocString => Some("docString"),
        };
        json!({
            "topic": it.topic,
            "kind": form(it).to_lowercase(),
            "pattern": *it.pattern,
            "regex": it.regex().ok(),
            "example": it.example,
            "meaning": it.meaning,
            "argument": argument,
            "exampleArgument": argument.and(attachment(it.example)).map(|lines| lines.join("\n")),
            "takesEnding": it.has_ending(),
        })
    };
    json!({"format": JSON_FORMAT, "steps": definitions.iter().map(step).collect::<Vec<_>>()})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_has_a_meaning_and_an_example_that_runs() {
        let vocabulary = Vocabulary::standard().unwrap();
        let lacking = vocabulary
            .definitions()
            .filter(|it| it.meaning.is_empty() || attachment(it.example).is_none());
        assert_eq!(lacking.map(|it| it.example).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn the_docs_have_this_reference() {
        crate::assert_generated(
            "docs/step-reference.md",
            &markdown(&Vocabulary::standard().unwrap()),
        );
    }
}
