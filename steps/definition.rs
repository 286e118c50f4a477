//! Step definitions, and the pattern language in which their wording is written.

use std::sync::Arc;

use super::{
    Step,
    args::{Args, InputError},
};

pub type BuildResult = Result<Step, InputError>;

/// The topic of every user-defined step, which also tells such a step from a standard one.
pub const OWN_TOPIC: &str = "Your own steps";
const QUOTED: &str = r#""((?:[^"\\]|\\.)*)""#;

/// The regular expression of each placeholder, which captures one argument. They are loose on
/// purpose, so that "3 CPUs" gets an error about quantities and not "undefined step".
pub(super) const PLACEHOLDERS: [(&str, &str); 8] = [
    ("text", QUOTED),
    ("number", r"(-?[0-9][^ ]*?|an?)"),
    ("count", r"((?:at least |at most )?(?:-?[0-9][^ ]*?|an?))"),
    ("word", r#"([^ ":]+)"#),
    ("words", r#"([^":]+?)"#),
    ("duration", r#"([^ ":]+(?: [a-z]+)?)"#),
    ("object", r#"([A-Za-z0-9]+(?:\.[a-z0-9.-]+)? "[^"]*")"#),
    (
        "pods",
        r#"((?:the pods? of |[0-9]+ pods? of )?[A-Za-z0-9]+(?:\.[a-z0-9.-]+)? "[^"]*"|that pod|those pods)"#,
    ),
];

/// The pattern of the words that may end a condition.
pub(super) const ENDING: &str = "{within|for the next} {duration}(, but not before {duration})?";

/// The attachment that a step requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Table,
    DocString,
}

/// Whether a step is an action or a condition, and how a condition is judged.
///
/// A state, a happening and an absence may end in `within …` or `for the next …`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The step changes the world or lets time pass.
    Action,
    /// An oracle or user code asserts something once.
    Check,
    /// A predicate on the cluster must become true, or stay true.
    State,
    /// Something must have occurred since the scenario began.
    Happening,
    /// Something must not occur.
    Absence,
}

type Build = dyn Fn(&mut Args<'_>) -> BuildResult + Send + Sync;

/// One entry of the vocabulary: a pattern, its documentation, and the function that builds a step.
#[derive(Clone)]
pub struct Definition {
    /// A regular expression in which `(…)` only groups. Arguments are `{text}`, `{number}`,
    /// `{count}`, `{word}`, `{words}`, `{duration}`, `{object}`, `{pods}` and choices
    /// such as `{on|off}`.
    pub(super) pattern: Arc<str>,
    /// The pattern as a regular expression with one group for each argument, or why it is invalid.
    pub(super) expansion: Result<String, String>,
    /// Whether the colon before a table or a doc string may be left out.
    pub(super) has_optional_colon: bool,
    /// A text that matches the pattern, suggested when an undefined step resembles it. The example
    /// of each standard step also appears in a feature in `examples`.
    pub example: &'static str,
    /// The step's description in Markdown, for `plimsoll steps` and the step reference.
    pub meaning: &'static str,
    /// The heading under which the step reference lists the step.
    pub topic: &'static str,
    pub form: Form,
    pub takes: Takes,
    pub build: Arc<Build>,
}

type BuildFn = fn(&mut Args<'_>) -> BuildResult;

impl Definition {
    pub(super) fn new(
        form: Form,
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: Arc<Build>,
    ) -> Self {
        Self {
            pattern: pattern.into(),
            expansion: Ok(expand(pattern)),
            has_optional_colon: false,
            example,
            meaning,
            topic: OWN_TOPIC,
            form,
            takes: Takes::Nothing,
            build,
        }
    }

    pub fn action(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: BuildFn,
    ) -> Self {
        Self::new(Form::Action, pattern, example, meaning, Arc::new(build))
    }

    pub fn check(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: BuildFn,
    ) -> Self {
        Self::new(Form::Check, pattern, example, meaning, Arc::new(build))
    }

    pub fn state(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: BuildFn,
    ) -> Self {
        Self::new(Form::State, pattern, example, meaning, Arc::new(build))
    }

    pub fn happening(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: BuildFn,
    ) -> Self {
        Self::new(Form::Happening, pattern, example, meaning, Arc::new(build))
    }

    pub fn absence(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: BuildFn,
    ) -> Self {
        Self::new(Form::Absence, pattern, example, meaning, Arc::new(build))
    }

    pub fn is_condition(&self) -> bool {
        self.form != Form::Action
    }

    pub fn with_table(self) -> Self {
        Self { takes: Takes::Table, ..self }
    }

    pub fn with_doc_string(self) -> Self {
        Self { takes: Takes::DocString, ..self }
    }

    /// Whether the step may end in `within …` or `for the next …`.
    pub fn has_ending(&self) -> bool {
        !matches!(self.form, Form::Action | Form::Check)
    }

    /// Whether the pattern is a Cucumber Expression. Only such a step has an optional colon.
    pub(super) fn is_cucumber_expression(&self) -> bool {
        self.has_optional_colon
    }

    /// The regular expression for the whole step, with its ending and its colon.
    pub fn regex(&self) -> Result<String, String> {
        let ending =
            if self.has_ending() { expand(&format!("( {ENDING})?")) } else { String::new() };
        Ok(format!("^{}{ending}{}$", self.expansion.clone()?, self.colon()))
    }

    /// The regular expression for the colon before a table or a doc string.
    pub(super) fn colon(&self) -> &'static str {
        match self.takes {
            Takes::Nothing => "",
            Takes::Table | Takes::DocString if self.has_optional_colon => ":?",
            Takes::Table | Takes::DocString => ":",
        }
    }
}

/// Turns a pattern into a regular expression.
pub(super) fn expand(pattern: &str) -> String {
    let pattern = pattern.replace('(', "(?:");
    let mut pieces = pattern.split(['{', '}']);
    let mut regex = pieces.next().unwrap_or_default().to_owned();
    while let (Some(name), Some(literal)) = (pieces.next(), pieces.next()) {
        match PLACEHOLDERS.iter().find(|(placeholder, _)| *placeholder == name) {
            Some((_, expansion)) => regex += expansion,
            None => regex += &format!("({name})"),
        }
        regex += literal;
    }
    regex
}
