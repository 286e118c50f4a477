//! Finding the definition of a step as it is written.

use regex::{Captures, Regex};

use super::{
    Attachment, Definition, InputError, Step, WrittenStep,
    args::Args,
    definition::{OWN_TOPIC, Takes},
    facts::Fact,
    likeness::Bigrams,
    ranges,
};
use crate::record::Role;

/// How similar an undefined step must be to an example for the error to suggest that example.
const SUGGESTION_SIMILARITY: f64 = 0.5;
/// How similar a line of description must be to an example to count as a mistyped step.
const MISTYPED_STEP_SIMILARITY: f64 = 0.75;

/// All step definitions, each with its compiled pattern and the bigrams of its example.
pub struct Vocabulary(Vec<(Regex, Definition, Bigrams)>);

/// A step's definition cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("the step `{example}` is badly defined: {problem}")]
pub struct DefinitionError {
    example: &'static str,
    problem: String,
}

impl Vocabulary {
    #[cfg(test)]
    pub fn standard() -> Result<Self, DefinitionError> {
        Self::with(Vec::new())
    }

    /// Compiles the standard steps and the user-defined steps in `more`.
    pub fn with(more: Vec<Definition>) -> Result<Self, DefinitionError> {
        let examples: Vec<_> = more.iter().map(|definition| definition.example).collect();
        let compiled = super::definitions().into_iter().chain(more).map(|definition| {
            let regex = definition
                .regex()
                .and_then(|text| Regex::new(&text).map_err(|error| error.to_string()));
            let regex = regex
                .map_err(|problem| DefinitionError { example: definition.example, problem })?;
            let pairs = Bigrams::of(definition.example);
            Ok((regex, definition, pairs))
        });
        let vocabulary = Self(compiled.collect::<Result<_, _>>()?);
        let unclear = examples.into_iter().find(|example| !vocabulary.matches_only_itself(example));
        let problem = "its example must match its pattern, and no other step's".to_owned();
        unclear.map_or(Ok(vocabulary), |example| Err(DefinitionError { example, problem }))
    }

    /// Whether an example matches its own definition and no other.
    fn matches_only_itself(&self, example: &str) -> bool {
        self.matching_definitions(example)
            .iter()
            .map(|(_, definition)| definition.example)
            .eq([example])
    }

    /// Finds the definitions that match `text`. A user-defined step hides any standard one, so that
    /// a new standard step cannot break it.
    fn matching_definitions<'a>(&self, text: &'a str) -> Vec<(Captures<'a>, &Definition)> {
        let mut found: Vec<_> = self
            .0
            .iter()
            .filter_map(|(regex, definition, _)| Some((regex.captures(text)?, definition)))
            .collect();
        if found.iter().any(|(_, definition)| definition.topic == OWN_TOPIC) {
            found.retain(|(_, definition)| definition.topic == OWN_TOPIC);
        }
        found
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.0.iter().map(|(_, definition, _)| definition)
    }

    /// Whether the text is one of the steps.
    pub fn defines(&self, text: &str) -> bool {
        self.0.iter().any(|(regex, ..)| regex.is_match(text))
    }

    /// Builds one regular expression, with no capture groups, that matches exactly the texts that
    /// [`Self::defines`] accepts.
    pub fn union(&self) -> Result<Regex, regex::Error> {
        let all: Vec<_> = self.0.iter().map(|(regex, ..)| format!("(?:{regex})")).collect();
        // Captures would only make the automaton larger, and their names may clash.
        let capture = Regex::new(r"(?<kept>\\.|\[[^\]]*\]|\(\?[^P])|\((\?P<\w+>)?")?;
        let plain = |found: &Captures<'_>| {
            found.name("kept").map_or("(?:", |kept| kept.as_str()).to_owned()
        };
        Regex::new(&capture.replace_all(&all.join("|"), plain))
    }

    /// Whether the text is a step, or is close enough to an example to be a mistyped one.
    pub fn resembles(&self, text: &str) -> bool {
        let pairs = Bigrams::of(text);
        self.0.iter().any(|(regex, _, example)| {
            regex.is_match(text) || pairs.similarity(example) >= MISTYPED_STEP_SIMILARITY
        })
    }

    /// Finds the step's one definition, reads its arguments, and returns it ready to run.
    pub fn build(&self, written: &WrittenStep<'_>) -> Result<Step, InputError> {
        let error = |message: String| InputError { line: written.line, message };
        let found = self.matching_definitions(written.text);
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
        let rows = match &written.attachment {
            Attachment::Table(rows) => ranges::expand(rows)?,
            _ => Vec::new(),
        };
        let mut args = Args::new(self, written, values, &rows, definition.has_ending())?;
        let step = (definition.build)(&mut args)?;
        args.check_counts()?;
        // A composed step already has the facts of its parts, in their order.
        if !args.facts.iter().any(|fact| matches!(fact, Fact::Acts | Fact::Checks)) {
            let starts_autoscaler = args.needs.starts(Role::Autoscaler);
            args.facts.extend(starts_autoscaler.then_some(Fact::StartsAutoscaler));
            args.facts.push(if definition.is_condition() { Fact::Checks } else { Fact::Acts });
        }
        Ok(Step {
            pattern: definition.pattern.clone(),
            is_condition: step.is_condition || definition.is_condition(),
            facts: args.facts,
            table_size: step.table_size + ranges::size(&rows),
            needs: args.needs,
            drafts: args.drafts,
            ..step
        })
    }

    /// The hint for an undefined step: the most similar example, or how to list the steps.
    fn advice(&self, text: &str) -> String {
        let pairs = Bigrams::of(text);
        let examples =
            self.0.iter().map(|(_, definition, own)| (pairs.similarity(own), definition.example));
        match examples
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|best| best.0 >= SUGGESTION_SIMILARITY)
        {
            Some((_, nearest)) => format!("the nearest is `{nearest}`"),
            None => "`plimsoll steps` lists the steps".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_reads_as_its_own_step_and_no_other() {
        let vocabulary = Vocabulary::standard().unwrap();
        for definition in vocabulary.definitions() {
            assert!(vocabulary.matches_only_itself(definition.example), "{}", definition.example);
        }
        let union = vocabulary.union().unwrap();
        assert!(vocabulary.definitions().all(|it| union.is_match(it.example)));
        assert!(!union.is_match("the autoscaler is walking") && union.captures_len() == 1);
    }
}
