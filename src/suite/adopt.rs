//! Turning a scenario that another runner has parsed into one of ours.

use std::{path::Path, sync::Arc};

use cucumber::gherkin::{
    StepType, {self},
};

use super::{
    PlacedStep, Scenario, Source, needs,
    parse::{ACTS_UNDER_THEN, doc_string_body},
};
use crate::{
    cluster::Version,
    input::{manifest::InputError, text::FileError},
    steps::{Attachment, Row, Step, Vocabulary, WrittenStep},
};

/// Converts a scenario that cucumber-rs has parsed. Also returns, for each step, whether the step
/// belongs to that runner.
///
/// A step belongs to the other runner if the vocabulary lacks it. That runner runs it, so here it
/// gets a stand-in that only marks its place.
pub fn adopt(
    feature: &gherkin::Feature,
    rule: Option<&gherkin::Rule>,
    scenario: &gherkin::Scenario,
    vocabulary: &Vocabulary,
) -> Result<(Scenario, Vec<bool>), FileError> {
    let source = Source::on_disk(feature.path.as_deref().unwrap_or(Path::new("")), String::new());
    let located = |error: InputError| FileError::at(&source.name, error.line, error.message);
    let backgrounds =
        feature.background.iter().chain(rule.and_then(|rule| rule.background.as_ref()));
    let (mut steps, mut is_foreign) = (Vec::new(), Vec::new());
    for step in backgrounds.flat_map(|background| &background.steps).chain(&scenario.steps) {
        is_foreign.push(!vocabulary.defines(&step.value));
        steps.push(place(step, &source, vocabulary).map_err(located)?);
    }
    let line = scenario.position.line;
    let tags = [&feature.tags[..], rule.map_or(&[], |rule| &rule.tags), &scenario.tags].concat();
    let versions = tags.iter().filter_map(|tag| tag.strip_prefix("since-kubernetes:"));
    let versions: Result<Vec<Version>, _> = versions.map(str::parse).collect();
    let since =
        versions.map_err(|error| FileError::at(&source.name, line, error))?.into_iter().max();
    let scenario = Scenario {
        file: source.name,
        line,
        lines: vec![line],
        feature: feature.name.clone(),
        name: scenario.name.clone(),
        needs: needs::gather(&tags, since, &steps),
        tags,
        steps,
        catches: Vec::new(),
        symptom: None,
        warnings: Vec::new(),
    };
    Ok((scenario, is_foreign))
}

/// Builds one step, or its stand-in if the vocabulary lacks it.
fn place(
    step: &gherkin::Step,
    source: &Source,
    vocabulary: &Vocabulary,
) -> Result<PlacedStep, InputError> {
    let (line, is_outcome) = (step.position.line, step.ty == StepType::Then);
    let error = |message: &str| InputError { line, message: message.to_owned() };
    let attachment = match (&step.table, &step.docstring) {
        (Some(table), _) => {
            let rows = table.rows.iter().zip(table.position.line..);
            Attachment::Table(
                rows.map(|(cells, line)| Row { line, cells: cells.clone() }).collect(),
            )
        }
        (None, Some(text)) => Attachment::DocString {
            text: doc_string_body(text, "\"\"\"").map_err(error)?,
            line: line + 1,
        },
        (None, None) => Attachment::None,
    };
    let built = if vocabulary.defines(&step.value) {
        let read_file = &|path: &str| source.read_beside(path);
        vocabulary.build(&WrittenStep {
            text: &step.value,
            line,
            attachment: attachment.clone(),
            read_file,
        })?
    } else {
        Step::foreign(is_outcome)?
    };
    if is_outcome && !built.is_condition {
        return Err(error(ACTS_UNDER_THEN));
    }
    let text = format!("{} {}", step.keyword.trim(), step.value);
    Ok(PlacedStep { text, line, is_outcome, attachment, step: Arc::new(built) })
}
