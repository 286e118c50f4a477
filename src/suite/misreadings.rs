//! Finding what the Gherkin parser would misread in silence, or explain badly.
//!
//! The parser takes a misspelt first step or heading for a description, and drops surplus cells.

use super::keywords::Keywords;
use crate::{
    input::pasted,
    steps::{InputError, Vocabulary},
};

/// Ordinary words that are one letter away from a step keyword, and may begin a description.
const PROSE: [&str; 12] =
    ["the", "they", "them", "than", "an", "any", "add", "end", "put", "cut", "gives", "ten"];
/// The delimiters of a doc string.
pub const FENCES: [&str; 2] = ["\"\"\"", "```"];

/// The part of a feature file that a line is in.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    BeforeFeature,
    /// The lines under a `Feature:` or `Rule:` heading.
    FeatureDescription,
    /// The lines under any other heading, before the first step.
    Description,
    Steps,
}

/// Checks a feature file line by line. If `keywords` is `None`, because the file's keywords are not
/// known yet, only tables, doc strings and tags are checked.
pub fn problems(
    text: &str,
    keywords: Option<&Keywords>,
    vocabulary: &Vocabulary,
) -> Vec<InputError> {
    let (mut problems, mut place, mut width) = (Vec::new(), Place::BeforeFeature, None);
    let mut lines = text.lines().map(|line| line.trim_matches([' ', '\t'])).zip(1..);
    while let Some((text, line)) = lines.next() {
        let message = if text.starts_with('#') {
            None
        } else if text.is_empty() || text.starts_with('@') {
            pasted::unseen(text)
        } else if text.starts_with('|') {
            row_problem(text, &mut width).or_else(|| pasted::in_code(text))
        } else if let Some(fence) = FENCES.iter().find(|fence| text.starts_with(**fence)) {
            let is_closed = text[fence.len()..].ends_with(fence)
                || lines.any(|(inner, line)| {
                    problems
                        .extend(pasted::unseen(inner).map(|message| InputError { line, message }));
                    inner.ends_with(fence)
                });
            (!is_closed)
                .then(|| format!("this doc string never ends; close it with a line of {fence}"))
        } else if let Some(after) = keywords.and_then(|it| place_after_heading(text, it)) {
            (place, width) = (after, None);
            None
        } else {
            width = None;
            keywords.and_then(|keywords| {
                let problem = text_problem(text, &mut place, keywords, vocabulary);
                let is_prose = problem.is_none() && place != Place::Steps;
                // Some languages have a curly quote or a soft hyphen in a keyword.
                let after = keywords.steps.iter().find_map(|it| text.strip_prefix(it.as_str()));
                pasted::in_code(after.unwrap_or(text)).filter(|_| !is_prose).or(problem)
            })
        };
        problems.extend(message.map(|message| InputError { line, message }));
    }
    problems
}

/// The part of the file that this line begins, or `None` if the line is not a heading.
fn place_after_heading(text: &str, keywords: &Keywords) -> Option<Place> {
    let (word, _) = text.split_once(':')?;
    let is_among = |known: &[String]| known.iter().any(|known| known == word);
    (is_among(&keywords.groupings).then_some(Place::FeatureDescription))
        .or(is_among(&keywords.headings).then_some(Place::Description))
}

/// Checks one table row. `width` is the number of cells in the table's first row, which sets it.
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

/// Checks a line that should be a step or a description, and updates `place`.
fn text_problem(
    text: &str,
    place: &mut Place,
    keywords: &Keywords,
    vocabulary: &Vocabulary,
) -> Option<String> {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_step = keywords.steps.iter().any(|keyword| text.starts_with(keyword));
    let words: Vec<_> = keywords.steps.iter().map(|it| it.trim()).filter(|it| *it != "*").collect();
    let headings = keywords.groupings.iter().chain(&keywords.headings).map(String::as_str);
    let headings: Vec<_> = headings.collect();
    let reads_as_step = vocabulary.resembles(rest.trim_start()) || vocabulary.resembles(text);
    let keyword = nearest(word.trim_end_matches(':'), &words, 1)
        .filter(|_| !PROSE.contains(&word.to_lowercase().as_str()));
    let heading =
        nearest(text.split_once(':').map_or(word, |(before, _)| before.trim()), &headings, 2);
    let heading = heading.filter(|heading| {
        word == *heading
            || (text.contains(':')
                && strsim::jaro(&word.to_lowercase(), &heading.to_lowercase()) > 0.8)
    });

    if let Some(heading) = heading.filter(|_| !is_step) {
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
            let advice = keyword.map_or(
                format!("begin a step with one, such as {}", words.join(", ")),
                |keyword| format!("write `{keyword}` and a plain space"),
            );
            return Some(format!("`{word}` is not a keyword; {advice}"));
        }
    }
    None
}

/// The known word that is closest to `word`, if it is at most `typos` edits away.
fn nearest<'a>(word: &str, known: &[&'a str], typos: usize) -> Option<&'a str> {
    let distance =
        |candidate: &&str| strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase());
    known.iter().copied().min_by_key(distance).filter(|candidate| distance(candidate) <= typos)
}
