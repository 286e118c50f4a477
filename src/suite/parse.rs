//! Turning one feature file into scenarios.

use std::collections::HashMap;

use cucumber::gherkin::{self, Feature, StepType};
use regex::Regex;

use super::{
    PlacedStep, Scenario, Source,
    keywords::{Keywords, Language},
    misreadings,
    outlines::{self, OutlineError},
    placeholders,
    step_cache::StepCache,
};
use crate::{
    input::spelling::is_near_miss,
    steps::{Attachment, InputError, Row},
    world::Needs,
};

/// The error for an action that is written as a `Then` step.
pub const ACTS_UNDER_THEN: &str = "this step acts and checks nothing; begin it with `When`";
/// The word that begins a `# symptom: REGEX` comment.
const SYMPTOM: &str = "symptom";
/// The most nodes and spare hosts that a scenario may begin with. It is the size of the largest
/// cluster that Kubernetes supports.
const MAX_MACHINES: u32 = 5_000;
pub(super) const TABLE_AND_DOC_STRING: &str = "a step takes a table or a doc string, not both";
pub(super) const ASSERTS_NOTHING: &str =
    "this scenario asserts nothing, so it could never fail; add a `Then` step";

/// Returns the scenarios that could be read whole, and the errors of the others.
pub fn scenarios(
    source: &Source,
    cache: &mut StepCache<'_>,
) -> Result<(Vec<Scenario>, Vec<InputError>), Vec<InputError>> {
    let feature = gherkin(source, cache)?;
    let line_starts = [0]
        .into_iter()
        .chain(source.text.match_indices('\n').map(|(index, _)| index + 1))
        .collect();
    let mut reader = Reader {
        source,
        cache,
        lines: source.text.lines().collect(),
        line_starts,
        rows_read: HashMap::new(),
        unused_columns: HashMap::new(),
        errors: Vec::new(),
    };
    let feature = reader.expand(feature).map_err(|error| vec![error])?;

    let plain = feature.scenarios.iter().map(|scenario| (None, scenario));
    let ruled = feature
        .rules
        .iter()
        .flat_map(|rule| rule.scenarios.iter().map(move |scenario| (Some(rule), scenario)));
    let mut scenarios = Vec::new();
    for (rule, scenario) in plain.chain(ruled) {
        let errors_before = reader.errors.len();
        let scenario = reader.scenario(&feature, rule, scenario);
        if reader.cache.is_full() {
            break;
        }
        scenarios.extend((reader.errors.len() == errors_before).then_some(scenario));
    }
    let mut uses = HashMap::<String, usize>::new();
    for scenario in &mut scenarios {
        let count = uses.entry(scenario.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            scenario.name += &format!(" ({count})");
        }
    }
    Ok((scenarios, reader.errors))
}

/// Parses the file, unless the parser would misread it.
fn gherkin(source: &Source, cache: &StepCache<'_>) -> Result<Feature, Vec<InputError>> {
    let Language { is_english, parser, text } =
        Language::of(&source.text).map_err(|it| vec![it])?;
    let check = |keywords: Option<Keywords>| {
        let errors = misreadings::problems(&text, keywords.as_ref(), cache.vocabulary);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    };
    check(is_english.then(Keywords::english))?;
    let feature = Feature::parse(&text, parser).map_err(|error| {
        // The position is private, and shows only in "Error at LINE:COLUMN: …".
        let error = error.to_string();
        let line = error.trim_start_matches("Error at ").split(':').next();
        let line = line.and_then(|line| line.parse().ok()).unwrap_or(1);
        let message = "Gherkin cannot be read here; check the keyword's spelling and language. The \
                       order is Feature, Background, scenarios, then rules, and no description \
                       line may begin with one of those words";
        vec![InputError { line: line.min(text.lines().count().max(1)), message: message.into() }]
    })?;
    if !is_english {
        check(Some(Keywords::used_in(&feature)))?;
    }
    Ok(feature)
}

/// Builds the scenarios of one parsed file, and collects their errors.
struct Reader<'a, 'v> {
    source: &'a Source,
    cache: &'a mut StepCache<'v>,
    lines: Vec<&'a str>,
    /// The byte offset at which each line begins.
    line_starts: Vec<usize>,
    /// The line of the last row that has become a scenario, keyed by the line of its `Examples:`.
    rows_read: HashMap<usize, usize>,
    /// A column that no step uses, keyed by the line of its `Examples:`.
    unused_columns: HashMap<usize, String>,
    errors: Vec<InputError>,
}

impl<'a> Reader<'a, '_> {
    fn expand(&mut self, feature: Feature) -> Result<Feature, InputError> {
        let expanded = outlines::unused_columns(&feature).and_then(|unused| {
            self.unused_columns =
                unused.into_iter().map(|(span, name)| (self.line_of(span), name)).collect();
            outlines::expand(feature)
        });
        expanded.map_err(|error| {
            let line = match error {
                OutlineError::NoColumn { line, .. } => line,
                OutlineError::NoExamples(span)
                | OutlineError::NoRows(span)
                | OutlineError::RepeatedColumn(span, _)
                | OutlineError::UnusedExamples(span)
                | OutlineError::TooLarge(span) => self.line_of(span),
            };
            InputError { line, message: error.to_string() }
        })
    }

    fn scenario(
        &mut self,
        feature: &Feature,
        rule: Option<&gherkin::Rule>,
        scenario: &gherkin::Scenario,
    ) -> Scenario {
        let line = self.line_of(scenario.span);
        // An outline has been expanded, so this is its header and one row.
        let example = scenario
            .examples
            .first()
            .and_then(|examples| examples.table.as_ref()?.rows.first_chunk());
        let columns = example.map_or(&[][..], |[header, _]| header);
        let backgrounds =
            feature.background.iter().chain(rule.and_then(|rule| rule.background.as_ref()));
        let mut steps: Vec<_> = backgrounds
            .flat_map(|background| &background.steps)
            .filter_map(|step| self.step(step, &[]))
            .collect();
        let own: Vec<_> =
            scenario.steps.iter().filter_map(|step| self.step(step, columns)).collect();
        if own.len() == scenario.steps.len() && !own.iter().any(|placed| placed.step.is_condition) {
            self.error(line, ASSERTS_NOTHING);
        }
        steps.extend(own);

        let mut tags =
            [&feature.tags[..], rule.map_or(&[], |rule| &rule.tags), &scenario.tags].concat();
        for (column, value) in example.iter().flat_map(|[header, row]| header.iter().zip(row)) {
            tags.iter_mut().for_each(|tag| *tag = tag.replace(&format!("<{column}>"), value));
        }

        let faults = tags.iter().filter_map(|tag| tag.strip_prefix("catches:"));
        let catches = faults
            .filter_map(|name| name.parse().map_err(|error| self.error(line, error)).ok())
            .collect();

        let versions = tags.iter().filter_map(|tag| tag.strip_prefix("since-kubernetes:"));
        let since = versions
            .filter_map(|version| version.parse().map_err(|error| self.error(line, error)).ok())
            .max();
        let needs = super::needs::gather(&tags, since, &steps);
        if let Some(problem) = too_many_machines(&needs) {
            self.error(line, problem);
        }

        let mut name =
            rule.map(|rule| format!("{}: ", rule.name)).unwrap_or_default() + &scenario.name;
        if let Some([_, values]) = example {
            name += &format!(" [{}]", values.join(", "));
        }
        let symptom = self.symptom(line);
        let examples = scenario.examples.first().map(|examples| self.line_of(examples.span));
        let row = examples.and_then(|examples| self.next_row(examples));
        let spans = [feature.span, scenario.span].into_iter().chain(rule.map(|rule| rule.span));
        let spans = spans.chain(scenario.steps.iter().map(|step| step.span));
        let unused = examples.and_then(|line| Some((line, self.unused_columns.get(&line)?)));
        let warnings = Vec::from_iter(unused.map(|(line, name)| InputError {
            line,
            message: format!("nothing uses the column \"{name}\"; write <{name}> in a step or in the heading, or remove it"),
        }));
        Scenario {
            file: self.source.name.clone(),
            line: row.unwrap_or(line),
            lines: spans.map(|span| self.line_of(span)).chain(examples).chain(row).collect(),
            feature: feature.name.clone(),
            name,
            tags,
            steps,
            needs,
            catches,
            symptom,
            warnings,
        }
    }

    /// Returns the line of the next row of the `Examples:` at line `examples`. The parser's own
    /// position for a row is wrong when comments stand between rows.
    fn next_row(&mut self, examples: usize) -> Option<usize> {
        let row_after =
            |line| Some(self.lines_after(line).find(|(_, text)| text.starts_with('|'))?.0);
        let last = self.rows_read.get(&examples).copied().or_else(|| row_after(examples))?;
        let row = row_after(last)?;
        self.rows_read.insert(examples, row);
        Some(row)
    }

    /// Reads the `# symptom: REGEX` comment right under the scenario's heading, if there is one.
    fn symptom(&mut self, heading: usize) -> Option<Regex> {
        let mut comments = self.lines_after(heading).take_while(|(_, text)| text.starts_with('#'));
        let (line, word, pattern) = comments.find_map(|(line, text)| {
            let (word, pattern) = text.trim_start_matches(['#', ' ']).split_once(':')?;
            (word == SYMPTOM || is_near_miss(word, SYMPTOM)).then(|| (line, word, pattern.trim()))
        })?;
        drop(comments);
        if word != SYMPTOM || pattern.is_empty() {
            self.error(line, "any failure would pass for this symptom; write `# symptom: REGEX`");
        }
        Regex::new(pattern)
            .map_err(|_| {
                self.error(line, "the symptom is not a regular expression; escape its brackets")
            })
            .ok()
    }

    fn step(&mut self, step: &gherkin::Step, columns: &[String]) -> Option<PlacedStep> {
        let line = self.line_of(step.span);
        if self.cache.is_full() {
            return None;
        } else if let Some(problem) = placeholders::unfilled_placeholder(step, columns) {
            self.error(line, problem);
            return None;
        }
        let built = self.attachment(step, line).and_then(|attachment| {
            Ok((self.cache.step(self.source, &step.value, line, &attachment)?, attachment))
        });
        let (built, attachment) = built.map_err(|error| self.errors.push(error)).ok()?;
        // `Then X is deleted` reads as a check, but would do the deleting.
        if step.ty == StepType::Then && !built.is_condition {
            self.error(line, ACTS_UNDER_THEN);
            return None;
        }
        Some(PlacedStep {
            text: format!("{} {}", step.keyword.trim(), step.value),
            line,
            words: step.value.clone(),
            kind: step.ty,
            attachment,
            step: built,
        })
    }

    fn attachment(&self, step: &gherkin::Step, line: usize) -> Result<Attachment, InputError> {
        let mut following = self.lines_after(line);
        Ok(match (&step.docstring, &step.table) {
            (None, None) => Attachment::None,
            (Some(_), Some(_)) => {
                return Err(InputError { line, message: TABLE_AND_DOC_STRING.to_owned() });
            }
            (None, Some(table)) => {
                let lines = following.filter(|(_, text)| text.starts_with('|'));
                Attachment::Table(
                    lines
                        .zip(&table.rows)
                        .map(|((line, _), cells)| Row { line, cells: cells.clone() })
                        .collect(),
                )
            }
            (Some(text), None) => {
                let opening = following.find(|(_, text)| {
                    misreadings::FENCES.iter().any(|fence| text.starts_with(fence))
                });
                let (line, opening) = opening.unwrap_or((line, misreadings::FENCES[0]));
                let text = doc_string_body(text, opening)
                    .map_err(|message| InputError { line, message: message.to_owned() })?;
                Attachment::DocString { text, line }
            }
        })
    }

    fn line_of(&self, span: gherkin::Span) -> usize {
        self.line_starts.partition_point(|start| *start <= span.start)
    }

    /// The trimmed lines after `line`, each with its number.
    fn lines_after(&self, line: usize) -> impl Iterator<Item = (usize, &'a str)> {
        (line + 1..).zip(self.lines.iter().skip(line).map(|text| text.trim()))
    }

    fn error(&mut self, line: usize, message: impl ToString) {
        self.errors.push(InputError { line, message: message.to_string() });
    }
}

/// Returns an error if a scenario begins with more machines than the limit.
pub(super) fn too_many_machines(needs: &Needs) -> Option<String> {
    (needs.first_nodes.saturating_add(needs.spare_hosts) > MAX_MACHINES).then(|| {
        format!(
            "this scenario begins with more than {MAX_MACHINES} nodes and spare hosts; use fewer"
        )
    })
}

/// Returns a doc string's content, dedented and unescaped. `opening` is its opening line.
///
/// The parser keeps the opening line, does not dedent if a media type stands on it, and leaves an
/// escaped fence escaped.
pub(super) fn doc_string_body(text: &str, opening: &str) -> Result<String, &'static str> {
    let (fence, media_type) = opening.split_at(misreadings::FENCES[0].len());
    if !media_type.trim().chars().all(|it| it.is_alphanumeric() || "/+-.".contains(it)) {
        return Err(
            "the text on a doc string's opening line would be dropped; move it to the next line",
        );
    }
    let escaped: String = fence.chars().flat_map(|mark| ['\\', mark]).collect();
    let text = text.replace(&escaped, fence);
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let lines = || text.lines().skip(1);
    let indent = lines().filter(|line| !line.trim().is_empty()).map(indent_of).min().unwrap_or(0);
    Ok(lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect())
}
