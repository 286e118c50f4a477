//! The public API for user-defined steps.

mod call;
mod expression;
mod history;

use std::{path::Path, sync::Arc};

use serde_json::{Value, json};

pub use self::{
    call::Call,
    history::{History, ObjectChange, Unrecorded},
};
use self::{
    call::{CallResult, OwnCode},
    expression::Expression,
};
use crate::{
    input::manifest::ObjectRef,
    judge::{Reading, State},
    steps::{
        Attachment, Definition, InputError, Row, Step, WrittenStep,
        args::Args,
        definition::{BuildResult, Form, Takes},
        facts::Fact,
    },
    world::{Requirement, StepError, World},
};

/// The placeholders that a user's pattern may have, unless it is a Cucumber Expression.
const PLACEHOLDERS: [&str; 4] = ["text", "word", "number", "duration"];

/// A step of your own, for [`main_with`](crate::main_with) or a [`Harness`](crate::Harness).
///
/// Each constructor takes a pattern, an `example` that matches it, the `meaning` that `plimsoll
/// steps` shows, and a function. There are two languages for the pattern:
///
/// - [`Self::act`] and [`Self::check`] take a Cucumber Expression, with `{int}`, `{float}`,
///   `{word}`, `{string}`, `{}`, optional text in parentheses, and alternatives divided by a slash.
/// - For the others, `{text}` is text in double quotes, `{word}` is one word, and `{number}` and
///   `{duration}` are as in the standard steps. All else stands for itself. The function's first
///   parameter has the value of each placeholder.
///
/// Where one of these and a standard step both match, yours is taken.
pub struct OwnStep(Definition);

impl OwnStep {
    /// A step that stands for other steps, each with no keyword. The lines after a step's first
    /// are its table, if they begin with `|`, and else its doc string.
    ///
    /// The step can follow `Then` if all of its parts can. An error is reported as bad input.
    pub fn composed(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        steps: impl Fn(&[String]) -> Result<Vec<String>, String> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Form::Action, pattern, example, meaning, move |args, values| {
            compose(args, &steps(&values).map_err(|why| args.error(why))?)
        })
    }

    /// A step that runs your code, with the path of the cluster's kubeconfig. It may block.
    ///
    /// Its scenario runs on the scaled clock. An error means that there is no verdict.
    pub fn action(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        act: impl Fn(&[String], &Path) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let act = Arc::new(act);
        Self::new(Form::Action, pattern, example, meaning, move |args, values| {
            note_own_action(args);
            let act = act.clone();
            Step::waiting(async move |world| {
                let (act, values, kubeconfig) =
                    (act.clone(), values.clone(), world.testbed.cluster.kubeconfig.clone());
                let acted = tokio::task::spawn_blocking(move || act(&values, &kubeconfig)).await;
                acted.map_err(StepError::harness)?.map_err(StepError::harness)?;
                world.driver.prolong_absences();
                Ok(())
            })
        })
    }

    /// A condition on all objects of one `kind`, which is judged after each change to them and may
    /// end in `within …` or `for the next …`. While it does not hold, return what is seen instead.
    pub fn state(
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        kind: &'static str,
        check: impl Fn(&[String], &[Value]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let check = Arc::new(check);
        Self::new(Form::State, pattern, example, meaning, move |args, values| {
            let object = ObjectRef::new(kind, None, "");
            args.needs.include_kind(&object.kind);
            let (check, expected) = (check.clone(), args.written.text.to_owned());
            args.prepared_state(async move |world: &mut World| {
                let kind = world.objects().locate(&object).await?.kind();
                let (check, values) = (check.clone(), values.clone());
                Ok(State::new(&expected, move |view| {
                    let seen = check(
                        &values,
                        &view.objects_of(&kind).map(|object| json!(object)).collect::<Vec<_>>(),
                    );
                    Ok(Reading {
                        holds: seen.is_ok(),
                        seen: seen.err().unwrap_or_else(|| "it holds".to_owned()),
                    })
                }))
            })
        })
    }

    /// A step that runs your async code to change something. Its scenario runs on the scaled clock.
    ///
    /// An error or a panic means that there is no verdict.
    pub fn act(
        expression: &str,
        example: &'static str,
        meaning: &'static str,
        act: impl AsyncFn(&Call) -> CallResult + Send + Sync + 'static,
    ) -> Self {
        Self::of_expression(Form::Action, expression, example, meaning, Arc::new(act))
    }

    /// A step that runs your async code once, to assert on the record or on anything else.
    ///
    /// A panic, such as a failed `assert!`, fails the scenario. An error means that the check could
    /// not be made, so that there is no verdict.
    pub fn check(
        expression: &str,
        example: &'static str,
        meaning: &'static str,
        check: impl AsyncFn(&Call) -> CallResult + Send + Sync + 'static,
    ) -> Self {
        Self::of_expression(Form::Check, expression, example, meaning, Arc::new(check))
    }

    /// Makes a step of [`Self::act`] or [`Self::check`] require a table, passed as [`Call::table`].
    pub fn with_table(self) -> Self {
        self.taking(Takes::Table)
    }

    /// Makes a step of [`Self::act`] or [`Self::check`] require a doc string, passed as
    /// [`Call::doc_string`].
    pub fn with_doc_string(self) -> Self {
        self.taking(Takes::DocString)
    }

    fn taking(mut self, takes: Takes) -> Self {
        // The optional colon marks a step of `act` or `check`, since no other step has one.
        if !self.0.has_optional_colon {
            self.0.expansion =
                Err("only `Step::act` and `Step::check` are given a table or a doc string"
                    .to_owned());
        }
        Self(Definition { takes, ..self.0 })
    }

    fn of_expression(
        form: Form,
        text: &str,
        example: &'static str,
        meaning: &'static str,
        code: Arc<dyn OwnCode>,
    ) -> Self {
        let expression = Expression::parse(text);
        let expansion = expression.as_ref().map(|it| it.regex.clone()).map_err(String::clone);
        let build = move |args: &mut Args<'_>| {
            let values =
                expression.as_ref().map_err(|problem| args.error(problem))?.values(args.rest());
            if form == Form::Action {
                note_own_action(args);
            }
            call::step(args, values, form, code.clone())
        };
        let definition = Definition::new(form, text, example, meaning, Arc::new(build));
        Self(Definition { expansion, has_optional_colon: true, ..definition })
    }

    fn new(
        form: Form,
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: impl Fn(&mut Args<'_>, Vec<String>) -> BuildResult + Send + Sync + 'static,
    ) -> Self {
        let (escaped, placeholders) = escape_pattern(pattern);
        let build = move |args: &mut Args<'_>| {
            let values =
                placeholders.iter().map(|name| value(args, name)).collect::<Result<_, _>>()?;
            build(args, values)
        };
        let definition = Definition::new(form, &escaped, example, meaning, Arc::new(build));
        Self(Definition { pattern: pattern.into(), ..definition })
    }

    pub(crate) fn into_definition(self) -> Definition {
        self.0
    }
}

/// Notes that the step runs user code. The harness cannot tell when the cluster has reacted to
/// another client's writes, so the scenario cannot use the stepped clock.
fn note_own_action(args: &mut Args<'_>) {
    args.needs.require(Requirement::OwnCode);
    args.facts.push(Fact::RunsOwnCode);
}

/// Escapes the punctuation in a user's pattern for [`Definition`], and lists its placeholders.
fn escape_pattern(mut rest: &str) -> (String, Vec<&'static str>) {
    let (mut pattern, mut placeholders) = (String::new(), Vec::new());
    while let Some(next) = rest.chars().next() {
        let placeholder =
            PLACEHOLDERS.into_iter().find(|name| rest.starts_with(&format!("{{{name}}}")));
        let (piece, after) =
            rest.split_at(placeholder.map_or(next.len_utf8(), |name| name.len() + 2));
        match placeholder {
            None if next.is_ascii_punctuation() => pattern += &format!("\\x{:02x}", next as u8),
            _ => pattern += piece,
        }
        placeholders.extend(placeholder);
        rest = after;
    }
    (pattern, placeholders)
}

/// Takes the next argument, and returns it as the text that the user's function receives.
fn value(args: &mut Args<'_>, placeholder: &str) -> Result<String, InputError> {
    Ok(match placeholder {
        "text" => args.text(),
        "number" => args.number()?.to_string(),
        "duration" => crate::time::duration::go(args.duration()?),
        _ => args.word().to_owned(),
    })
}

/// Builds one step that runs the steps in `texts` in order.
fn compose(args: &mut Args<'_>, texts: &[String]) -> BuildResult {
    let (mut steps, line) = (Vec::new(), args.written.line);
    for whole in texts {
        let (text, rest) = whole.trim().split_once('\n').unwrap_or((whole.trim(), ""));
        let written = WrittenStep {
            text,
            line,
            attachment: attachment(rest, line),
            read_file: args.written.read_file,
        };
        let step = args.vocabulary.build(&written);
        let mut step =
            step.map_err(|error| args.error(format!("in its part `{text}`: {}", error.message)))?;
        args.needs.include(&step.needs);
        args.drafts.append(&mut step.drafts);
        args.facts.append(&mut step.facts);
        steps.push(step);
    }
    if steps.is_empty() {
        return Err(args.error("this step stands for no steps, so it would do nothing"));
    }
    let is_condition = steps.iter().all(|step| step.is_condition);
    let table_size = steps.iter().map(|step| step.table_size).sum();
    let step = Step::waiting(async move |world| {
        for step in &steps {
            step.run(world).await?;
        }
        Ok(())
    });
    Ok(Step { is_condition, table_size, ..step? })
}

/// Reads the lines under one part of a composed step as its table or doc string.
fn attachment(text: &str, line: usize) -> Attachment {
    let row = |row: &str| Row {
        line,
        cells: row
            .trim()
            .split_terminator('|')
            .skip(1)
            .map(|cell| cell.trim().to_owned())
            .collect(),
    };
    match text.trim_start().chars().next() {
        None => Attachment::None,
        Some('|') => Attachment::Table(text.lines().map(row).collect()),
        Some(_) => Attachment::DocString { text: text.to_owned(), line },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        steps::Vocabulary,
        suite::{self, Source},
    };

    fn problem(pattern: &str, parts: &'static [&str], step: &str) -> String {
        let own = OwnStep::composed(pattern, "a (big) 3", "", |values| {
            Ok(parts.iter().map(|it| it.replace('N', &values[0])).collect())
        });
        let source = Source::on_disk(Path::new("t"), format!("Feature: f\nScenario: s\n{step}\n"));
        match Vocabulary::with(vec![own.into_definition()]).map(|it| suite::load(&[source], &it)) {
            Ok(loaded) => loaded.err().map_or(String::new(), |problems| problems[0].to_string()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_composed_step_is_checked_as_its_parts_are() {
        const CHECK: &str = "the node groups have sizes:\n| name | size |\n| a | N |";
        let pattern = "a (big) {number}";
        assert_eq!(problem(pattern, &[CHECK], "Then a (big) 2"), "");
        assert!(
            problem(pattern, &[CHECK], "Then a (big) 2x")
                .contains("t:3: \"2x\" is not a whole number")
        );
        assert!(
            problem(pattern, &["N minutes pass", CHECK], "Then a (big) 2")
                .contains("checks nothing")
        );
        assert!(
            problem(pattern, &["N minuets"], "Then a (big) 2")
                .contains("in its part `2 minuets`: undefined")
        );
        assert!(problem(pattern, &[], "Then a (big) 2").contains("would do nothing"));
        assert!(problem("a (big) {count}", &[CHECK], "Then a (big) 2").contains("badly defined"));
    }
}
