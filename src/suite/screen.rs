//! Finding what the Gherkin parser would misread in silence, or explain badly.
//!
//! It takes a misspelt first step or heading for a description, and drops surplus table cells.

use crate::{
    api::pasted,
    steps::{InputError, Vocabulary},
};

const STEP_KEYWORDS: [&str; 6] = ["Given", "When", "Then", "And", "But", "*"];
const HEADINGS: [&str; 9] = [
    "Feature",
    "Rule",
    "Background",
    "Scenario",
    "Scenario Outline",
    "Scenario Template",
    "Example",
    "Examples",
    "Scenarios",
];
/// Words one letter from a keyword that begin honest sentences.
const PROSE: [&str; 12] =
    ["the", "they", "them", "than", "an", "any", "add", "end", "put", "cut", "gives", "ten"];
pub const FENCES: [&str; 2] = ["\"\"\"", "```"];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    BeforeFeature,
    FeatureDescription,
    /// Under a heading that steps follow.
    Description,
    Steps,
}

pub fn problems(text: &str, vocabulary: &Vocabulary) -> Vec<InputError> {
    let (mut problems, mut place, mut width) = (Vec::new(), Place::BeforeFeature, None);
    let mut lines = text.lines().map(|line| line.trim_matches([' ', '\t'])).zip(1..);
    while let Some((text, line)) = lines.next() {
        let heading =
            text.split_once(':').map(|(word, _)| word).filter(|word| HEADINGS.contains(word));
        let message = if let Some(comment) = text.strip_prefix('#') {
            let language = comment
                .trim()
                .strip_prefix("language:")
                .filter(|language| language.trim() != "en" && place == Place::BeforeFeature);
            language.map(|_| {
                "the steps are English; remove this line and use English keywords".to_owned()
            })
        } else if text.is_empty() || text.starts_with('@') {
            pasted::unseen(text)
        } else if text.starts_with('|') {
            row_problem(text, &mut width).or_else(|| pasted::in_code(text))
        } else if let Some(fence) = FENCES.iter().find(|fence| text.starts_with(**fence)) {
            let is_closed = lines.any(|(inner, line)| {
                problems.extend(pasted::unseen(inner).map(|message| InputError { line, message }));
                inner.ends_with(fence)
            });
            (!is_closed)
                .then(|| format!("this doc string never ends; close it with a line of {fence}"))
        } else if let Some(heading) = heading {
            place = if matches!(heading, "Feature" | "Rule") {
                Place::FeatureDescription
            } else {
                Place::Description
            };
            width = None;
            None
        } else {
            width = None;
            let problem = text_problem(text, &mut place, vocabulary);
            let is_prose = problem.is_none() && place != Place::Steps;
            pasted::in_code(text).filter(|_| !is_prose).or(problem)
        };
        problems.extend(message.map(|message| InputError { line, message }));
    }
    problems
}

fn row_problem(row: &str, width: &mut Option<usize>) -> Option<String> {
    let plain = row.replace("\\\\", "__").replace("\\|", "__").replace("\\n", "__");
    let cells = plain.matches('|').count() - 1;
    if plain.contains('\\') {
        Some("a backslash in a table cell must be doubled".to_owned())
    } else if !plain.ends_with('|') {
        Some("a table row must end with |".to_owned())
    } else {
        let expected = *width.get_or_insert(cells);
        (cells != expected).then(|| {
            format!(
                "this row has {cells} cells and the first has {expected}; give each row as many"
            )
        })
    }
}

fn text_problem(text: &str, place: &mut Place, vocabulary: &Vocabulary) -> Option<String> {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_step = STEP_KEYWORDS.contains(&word) && text[word.len()..].starts_with(' ');
    let reads_as_step = vocabulary.resembles(rest.trim_start()) || vocabulary.resembles(text);
    let keyword = nearest(word.trim_end_matches(':'), &STEP_KEYWORDS[..5], 1)
        .filter(|_| !PROSE.contains(&word.to_lowercase().as_str()));
    let heading =
        nearest(text.split_once(':').map_or(word, |(before, _)| before.trim()), &HEADINGS, 2);
    let heading = heading.filter(|heading| {
        word == *heading
            || (text.contains(':')
                && strsim::jaro(&word.to_lowercase(), &heading.to_lowercase()) > 0.8)
    });

    if let Some(heading) = heading {
        *place = Place::Description;
        return Some(format!(
            "this looks like a heading; begin it with `{heading}:`, or reword it if it is a description"
        ));
    }
    match *place {
        Place::Description | Place::Steps if is_step => *place = Place::Steps,
        Place::FeatureDescription if !reads_as_step => {}
        Place::Description if !reads_as_step && keyword.is_none() => {}
        Place::BeforeFeature => {
            *place = Place::FeatureDescription;
            return Some("a feature file begins with `Feature:`".to_owned());
        }
        Place::FeatureDescription => {
            return Some("this step is in no scenario; put `Scenario:` above it".to_owned());
        }
        Place::Description | Place::Steps => {
            let advice = keyword
                .map_or("begin a step with Given, When, Then, And or But".to_owned(), |keyword| {
                    format!("write `{keyword}` and a plain space")
                });
            return Some(format!("`{word}` is not a keyword; {advice}"));
        }
    }
    None
}

fn nearest(word: &str, known: &[&'static str], typos: usize) -> Option<&'static str> {
    let distance =
        |candidate: &&str| strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase());
    known.iter().copied().min_by_key(distance).filter(|candidate| distance(candidate) <= typos)
}
