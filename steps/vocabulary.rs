//! Finding the definition of a step as it is written.

use regex::Regex;

use super::{
    Attachment, Definition, InputError, Step, Written, args::Args, definition::Takes,
    likeness::Pairs,
};

/// How alike a step and an example must be for the example to be worth offering.
const LIKENESS: f64 = 0.5;
/// How alike they must be for a line of description to be taken for a step.
const CLOSE_LIKENESS: f64 = 0.75;

/// With the pairs of each example.
pub struct Vocabulary(Vec<(Regex, Definition, Pairs)>);

impl Vocabulary {
    pub fn standard() -> Result<Self, regex::Error> {
        Self::with(Vec::new())
    }

    /// The standard steps and some more.
    pub fn with(more: Vec<Definition>) -> Result<Self, regex::Error> {
        let definitions = super::definitions().into_iter().chain(more);
        definitions
            .map(|definition| {
                let pairs = Pairs::of(definition.example);
                Ok((Regex::new(&definition.regex())?, definition, pairs))
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Whether the text is a step, or one with a slip in it.
    pub fn resembles(&self, text: &str) -> bool {
        let pairs = Pairs::of(text);
        self.0.iter().any(|(regex, _, example)| {
            regex.is_match(text) || pairs.likeness(example) >= CLOSE_LIKENESS
        })
    }

    pub fn build(&self, written: &Written<'_>) -> Result<Step, InputError> {
        let error = |message: String| InputError { line: written.line, message };
        let found: Vec<_> = self
            .0
            .iter()
            .filter_map(|(regex, definition, _)| Some((regex.captures(written.text)?, definition)))
            .collect();
        let (captures, definition) = match &found[..] {
            [only] => only,
            [] => {
                return Err(error(format!(
                    "undefined step `{}`; {}",
                    written.text,
                    self.advice(written.text)
                )));
            }
            several => {
                let examples: Vec<_> =
                    several.iter().map(|(_, definition)| definition.example).collect();
                return Err(error(format!(
                    "ambiguous step: it reads both as `{}`; reword it",
                    examples.join("` and as `")
                )));
            }
        };
        match (definition.takes, &written.attachment) {
            (Takes::Nothing, Attachment::None)
            | (Takes::Table, Attachment::Table(_))
            | (Takes::DocString, Attachment::DocString { .. }) => {}
            (Takes::Nothing, _) => {
                return Err(error("this step takes no table or doc string; remove it".to_owned()));
            }
            (Takes::Table, _) => return Err(error("this step needs a table under it".to_owned())),
            (Takes::DocString, _) => {
                return Err(error(
                    "this step needs a doc string under it, between lines of \"\"\"".to_owned(),
                ));
            }
        }
        let values = captures
            .iter()
            .skip(1)
            .map(|capture| capture.map(|capture| capture.as_str()))
            .collect();
        let mut args = Args::new(written, values, definition.is_condition)?;
        let step = (definition.build)(&mut args)?;
        Ok(Step { is_condition: definition.is_condition, needs: args.needs, ..step })
    }

    fn advice(&self, text: &str) -> String {
        if let Some(odd) = text.chars().find(|c| ['“', '”', '‘', '’', '\u{a0}'].contains(c))
        {
            return format!("it holds the character {odd:?}; use plain quotes and spaces");
        }
        let pairs = Pairs::of(text);
        let examples =
            self.0.iter().map(|(_, definition, own)| (pairs.likeness(own), definition.example));
        match examples.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 >= LIKENESS) {
            Some((_, nearest)) => format!("the nearest is `{nearest}`"),
            None => "docs/steps.md lists the steps".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_reads_as_its_own_step_and_no_other() {
        let vocabulary = Vocabulary::standard().unwrap();
        for (_, definition, _) in &vocabulary.0 {
            let readings =
                vocabulary.0.iter().filter(|(regex, ..)| regex.is_match(definition.example));
            assert_eq!(
                readings.map(|(_, found, _)| found.example).collect::<Vec<_>>(),
                [definition.example]
            );
        }
    }

    #[test]
    fn the_step_reference_shows_every_step() {
        let reference = include_str!("../docs/steps.md");
        for (_, definition, _) in &Vocabulary::standard().unwrap().0 {
            assert!(
                reference.contains(&format!("`{}`", definition.example)),
                "{}",
                definition.example
            );
        }
    }
}
