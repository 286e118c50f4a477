//! Turning each row of an outline's examples into a scenario, within a limit on the size.

use cucumber::{
    feature::Ext,
    gherkin::{Feature, Scenario, Span, Step, Table},
};

use super::placeholders::{ColumnMistake, column_mistake};

/// The most steps that one file may have, with its backgrounds and examples expanded.
const MAX_STEPS: usize = 100_000;
/// The most text that one file may have, with its backgrounds and examples expanded.
const MAX_TEXT_BYTES: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub enum OutlineError {
    #[error("this outline has no `Examples:`, so nothing fills it in; add them")]
    NoExamples(Span),
    #[error("these examples have no rows, so nothing would run; add one")]
    NoRows(Span),
    #[error("these examples have the column \"{1}\" twice; rename or remove one")]
    RepeatedColumn(Span, String),
    #[error("no step uses these examples, so every row would be the same; write <column> in one")]
    UnusedExamples(Span),
    #[error("the examples have no column \"{name}\"; add it, or remove the angle brackets")]
    NoColumn { line: usize, name: String },
    #[error(
        "with its backgrounds and examples written out, the file passes {MAX_STEPS} steps or \
         {} MiB here; split it", MAX_TEXT_BYTES >> 20
    )]
    TooLarge(Span),
}

/// Lists an unused column for each `Examples:` that has one, with the span of those examples. Such
/// a column is no error, since it may only label the rows.
pub fn unused_columns(feature: &Feature) -> Result<Vec<(Span, String)>, OutlineError> {
    let of_rules = feature.rules.iter().map(|rule| (&rule.scenarios, &rule.tags[..]));
    let mut unused = Vec::new();
    for (outlines, tags) in of_rules.chain([(&feature.scenarios, &[][..])]) {
        let tags = [&feature.tags[..], tags].concat();
        for outline in outlines {
            for examples in &outline.examples {
                let span = examples.span;
                match column_mistake(outline, examples, &tags) {
                    Some(ColumnMistake::Repeated(name)) => {
                        return Err(OutlineError::RepeatedColumn(span, name));
                    }
                    Some(ColumnMistake::NoneUsed) => {
                        return Err(OutlineError::UnusedExamples(span));
                    }
                    Some(ColumnMistake::Unused(name)) => unused.push((span, name)),
                    None => {}
                }
            }
        }
    }
    Ok(unused)
}

/// Replaces each outline with one scenario for each row of its examples.
pub fn expand(mut feature: Feature) -> Result<Feature, OutlineError> {
    let mut total = Size::default();
    let mut shared = Size::of(feature.background.iter().flat_map(|it| &it.steps), 0);
    shared.text += feature.name.len() + total_bytes(&feature.tags);
    feature.scenarios = one_row_each(feature.scenarios, shared, &mut total)?;
    for rule in &mut feature.rules {
        let mut shared = shared.plus(Size::of(rule.background.iter().flat_map(|it| &it.steps), 0));
        shared.text += rule.name.len() + total_bytes(&rule.tags);
        rule.scenarios = one_row_each(std::mem::take(&mut rule.scenarios), shared, &mut total)?;
    }
    feature
        .expand_examples()
        .map_err(|error| OutlineError::NoColumn { line: error.pos.line, name: error.name })
}

/// Splits each outline into outlines of one row, and adds their size to `total`. `shared` is the
/// size that each scenario inherits from its feature and rule.
///
/// Without the split, cucumber would copy the whole table for each row.
fn one_row_each(
    scenarios: Vec<Scenario>,
    shared: Size,
    total: &mut Size,
) -> Result<Vec<Scenario>, OutlineError> {
    let mut split = Vec::new();
    for mut scenario in scenarios {
        let all_examples = std::mem::take(&mut scenario.examples);
        let mut count = |labels: usize, widest_cell: usize| {
            let mut own = Size::of(&scenario.steps, widest_cell);
            let texts =
                [&scenario.name].into_iter().chain(&scenario.description).chain(&scenario.tags);
            own.text += labels + texts.map(|text| filled_bytes(text, widest_cell)).sum::<usize>();
            *total = total.plus(shared).plus(own);
            let fits = total.steps <= MAX_STEPS && total.text <= MAX_TEXT_BYTES;
            fits.then_some(()).ok_or(OutlineError::TooLarge(scenario.span))
        };
        if all_examples.is_empty() {
            if scenario.keyword.starts_with("Scenario ") {
                return Err(OutlineError::NoExamples(scenario.span));
            }
            count(0, 0)?;
            split.push(scenario.clone());
        }
        for mut examples in all_examples {
            let table = examples.table.take().filter(|table| table.rows.len() > 1);
            let table = table.ok_or(OutlineError::NoRows(examples.span))?;
            (examples.name, examples.description) = (None, None);
            for row in &table.rows[1..] {
                let widest_cell = row.iter().map(String::len).max().unwrap_or(0);
                count(total_bytes(&table.rows[0]) + total_bytes(&examples.tags), widest_cell)?;
                let mut one = examples.clone();
                one.table = Some(Table { rows: vec![table.rows[0].clone(), row.clone()], ..table });
                split.push(Scenario { examples: vec![one], ..scenario.clone() });
            }
        }
    }
    Ok(split)
}

/// The size of expanded scenarios: their number of steps, and their text in bytes.
#[derive(Clone, Copy, Default)]
struct Size {
    steps: usize,
    text: usize,
}

impl Size {
    fn of<'a>(steps: impl IntoIterator<Item = &'a Step>, widest_cell: usize) -> Self {
        let size = |step: &Step| {
            let cells = step.table.iter().flat_map(|table| table.rows.iter().flatten());
            let texts = [&step.value].into_iter().chain(&step.docstring).chain(cells);
            Self { steps: 1, text: texts.map(|text| filled_bytes(text, widest_cell)).sum() }
        };
        steps.into_iter().map(size).fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self { steps: self.steps + other.steps, text: self.text + other.text }
    }
}

/// The most memory that a text takes with its placeholders filled in.
fn filled_bytes(text: &str, widest_cell: usize) -> usize {
    size_of::<String>() + text.len() + text.matches('<').count() * widest_cell
}

fn total_bytes(texts: &[String]) -> usize {
    texts.iter().map(|text| filled_bytes(text, 0)).sum()
}
