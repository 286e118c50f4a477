//! A step's wording, and the patterns in which it is written.

use super::{
    Step,
    args::{Args, InputError},
};

pub type Built = Result<Step, InputError>;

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

#[derive(Clone)]
pub struct Definition {
    /// A regular expression in which `(…)` only groups. Arguments are `{text}`, `{number}`,
    /// `{count}`, `{word}`, `{words}`, `{duration}`, `{object}`, `{pods}` and choices
    /// such as `{on|off}`.
    pattern: &'static str,
    /// Offered to whoever writes something like it.
    pub example: &'static str,
    pub is_condition: bool,
    pub takes: Takes,
    pub build: fn(&mut Args<'_>) -> Built,
}

impl Definition {
    pub fn action(
        pattern: &'static str,
        example: &'static str,
        build: fn(&mut Args<'_>) -> Built,
    ) -> Self {
        Self { pattern, example, is_condition: false, takes: Takes::Nothing, build }
    }

    /// A condition may end in `within …` or `for the next …`.
    pub fn condition(
        pattern: &'static str,
        example: &'static str,
        build: fn(&mut Args<'_>) -> Built,
    ) -> Self {
        Self { is_condition: true, ..Self::action(pattern, example, build) }
    }

    pub fn with_table(self) -> Self {
        Self { takes: Takes::Table, ..self }
    }

    pub fn with_doc_string(self) -> Self {
        Self { takes: Takes::DocString, ..self }
    }

    pub fn regex(&self) -> String {
        let ending = if self.is_condition { "( {within|for the next} {duration})?" } else { "" };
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
