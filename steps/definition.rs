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
    ("object", r#"([A-Za-z0-9]+ "[^"]*")"#),
    ("pods", r#"((?:the pods? of |[0-9]+ pods? of )?[A-Za-z0-9]+ "[^"]*"|that pod|those pods)"#),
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
    /// These three are conditions, and may end in `within …` or `for the next …`.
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
    pub(super) pattern: String,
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
            pattern: pattern.to_owned(),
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

    pub fn regex(&self) -> String {
        let ending = if self.is_condition() { "( {within|for the next} {duration})?" } else { "" };
        let colon = if self.takes == Takes::Nothing { "" } else { ":" };
        let pattern = format!("^{}{ending}{colon}$", self.pattern).replace('(', "(?:");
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
}
