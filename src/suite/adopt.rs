//! Turning a scenario that another runner has parsed into one of ours.

use std::{path::Path, sync::Arc};

use cucumber::gherkin::{self, StepType};

use super::{
    PlacedStep, Scenario, Source, needs,
    parse::{
        ACTS_UNDER_THEN, ASSERTS_NOTHING, TABLE_AND_DOC_STRING, doc_string_body, too_many_machines,
    },
    placeholders::unfilled_placeholder,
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
    let header = scenario.examples.first().and_then(|it| it.table.as_ref()?.rows.first());
    let columns = header.map_or(&[][..], Vec::as_slice);
    let shared = backgrounds.flat_map(|background| &background.steps).map(|step| (step, &[][..]));
    let (mut steps, mut is_foreign) = (Vec::new(), Vec::new());
    for (step, columns) in shared.chain(scenario.steps.iter().map(|step| (step, columns))) {
        is_foreign.push(!vocabulary.defines(&step.value));
        steps.push(place(step, columns, &source, vocabulary).map_err(located)?);
    }
    let line = scenario.position.line;
    let mut own = steps.iter().rev().take(scenario.steps.len());
    if is_foreign.contains(&false) && !own.any(|placed| placed.step.is_condition) {
        return Err(FileError::at(&source.name, line, ASSERTS_NOTHING));
    }
    let tags = [&feature.tags[..], rule.map_or(&[], |rule| &rule.tags), &scenario.tags].concat();
    let versions = tags.iter().filter_map(|tag| tag.strip_prefix("since-kubernetes:"));
    let versions: Result<Vec<Version>, _> = versions.map(str::parse).collect();
    let since =
        versions.map_err(|error| FileError::at(&source.name, line, error))?.into_iter().max();
    let needs = needs::gather(&tags, since, &steps);
    if let Some(problem) = too_many_machines(&needs) {
        return Err(FileError::at(&source.name, line, problem));
    }
    let scenario = Scenario {
        file: source.name,
        line,
        lines: vec![line],
        feature: feature.name.clone(),
        name: scenario.name.clone(),
        needs,
        tags,
        steps,
        catches: Vec::new(),
        symptom: None,
        warnings: Vec::new(),
    };
    Ok((scenario, is_foreign))
}

/// Builds one step, or its stand-in if the vocabulary lacks it. `columns` is the header of the
/// step's examples.
fn place(
    step: &gherkin::Step,
    columns: &[String],
    source: &Source,
    vocabulary: &Vocabulary,
) -> Result<PlacedStep, InputError> {
    let (line, is_outcome) = (step.position.line, step.ty == StepType::Then);
    let error = |message: &str| InputError { line, message: message.to_owned() };
    let (built, attachment) = if !vocabulary.defines(&step.value) {
        (Step::foreign(is_outcome)?, Attachment::None)
    } else if let Some(problem) = unfilled_placeholder(step, columns) {
        return Err(error(&problem));
    } else {
        let attachment = attachment(step).map_err(error)?;
        let read_file = &|path: &str| source.read_beside(path);
        let written =
            WrittenStep { text: &step.value, line, attachment: attachment.clone(), read_file };
        (vocabulary.build(&written)?, attachment)
    };
    if is_outcome && !built.is_condition {
        return Err(error(ACTS_UNDER_THEN));
    }
    let text = format!("{} {}", step.keyword.trim(), step.value);
    let (words, kind) = (step.value.clone(), step.ty);
    Ok(PlacedStep { text, words, line, kind, attachment, step: Arc::new(built) })
}

fn attachment(step: &gherkin::Step) -> Result<Attachment, &'static str> {
    Ok(match (&step.table, &step.docstring) {
        (None, None) => Attachment::None,
        (Some(_), Some(_)) => return Err(TABLE_AND_DOC_STRING),
        (Some(table), None) => {
            let rows = table.rows.iter().zip(table.position.line..);
            Attachment::Table(
                rows.map(|(cells, line)| Row { line, cells: cells.clone() }).collect(),
            )
        }
        (None, Some(text)) => {
            // The parser leaves the rest of the opening line at the head of the text.
            let opening = format!("\"\"\"{}", text.lines().next().unwrap_or_default());
            let line = step.position.line + 1;
            Attachment::DocString { text: doc_string_body(text, &opening)?, line }
        }
    })
}
