//! A step's wording, and the patterns in which it is written.

use std::sync::Arc;

use super::{
    Step,
    args::{Args, InputError},
};

pub type Built = Result<Step, InputError>;

pub const OWN_TOPIC: &str = "Your own steps";
const QUOTED: &str = r#""((?:[^"\\]|\\.)*)""#;

/// Each placeholder is one argument. They are loose on purpose: "3 CPUs" should be told what a
/// quantity is, not that the step is unknown.
const PLACEHOLDERS: [(&str, &str); 8] = [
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Table,
    DocString,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Action,
    /// A team's own code asserts something once.
    Check,
    /// The last three forms may end in `within …` or `for the next …`.
    State,
    Happening,
    Absence,
}

type Build = dyn Fn(&mut Args<'_>) -> Built + Send + Sync;

#[derive(Clone)]
pub struct Definition {
    /// A regular expression in which `(…)` only groups. Arguments are `{text}`, `{number}`,
    /// `{count}`, `{word}`, `{words}`, `{duration}`, `{object}`, `{pods}` and choices
    /// such as `{on|off}`.
    pub(super) pattern: Arc<str>,
    /// The pattern as a regular expression with one group for each argument, or why it is none.
    pub(super) expansion: Result<String, String>,
    /// Whether the colon before a table or a doc string may be left out.
    pub(super) has_optional_colon: bool,
    /// Offered to whoever writes something like it. A standard one stands in `examples/steps.feature`.
    pub example: &'static str,
    /// In Markdown, for `plimsoll steps` and the step reference.
    pub meaning: &'static str,
    pub topic: &'static str,
    pub form: Form,
    pub takes: Takes,
    pub build: Arc<Build>,
}

type Plain = fn(&mut Args<'_>) -> Built;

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
        build: Plain,
    ) -> Self {
        Self::new(Form::Action, pattern, example, meaning, Arc::new(build))
    }

    pub fn state(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: Plain,
    ) -> Self {
        Self::new(Form::State, pattern, example, meaning, Arc::new(build))
    }

    pub fn happening(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: Plain,
    ) -> Self {
        Self::new(Form::Happening, pattern, example, meaning, Arc::new(build))
    }

    pub fn absence(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: Plain,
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

    /// The regular expression for the whole step, with its ending and its colon.
    pub fn regex(&self) -> Result<String, String> {
        let ending = if self.has_ending() {
            expand("( {within|for the next} {duration})?")
        } else {
            String::new()
        };
        let colon = match self.takes {
            Takes::Nothing => "",
            Takes::Table | Takes::DocString if self.has_optional_colon => ":?",
            Takes::Table | Takes::DocString => ":",
        };
        Ok(format!("^{}{ending}{colon}$", self.expansion.clone()?))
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
