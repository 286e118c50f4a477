//! The public way to add a step.

use std::{path::Path, sync::Arc};

use serde_json::{Value, json};

use super::{
    Attachment, Definition, InputError, Row, Step, Written,
    args::Args,
    definition::{Built, Form},
    facts::Fact,
};
use crate::{
    input::manifest::ObjectRef,
    world::{
        StepError, World,
        judge::{Reading, State},
    },
};

const PLACEHOLDERS: [&str; 4] = ["text", "word", "number", "duration"];

/// A step of your own, for [`main_with`](crate::main_with).
///
/// Each constructor takes:
///
/// - a `pattern`, in which `{text}` is text in double quotes, `{word}` is one word, and `{number}`
///   and `{duration}` are as in the standard steps. All else stands for itself;
/// - an `example` that matches it, and its `meaning`, which `plimsoll steps` shows;
/// - a function, whose first parameter has the value of each placeholder.
///
/// Where one of these and a standard step both match, yours is taken.
pub struct OwnStep(Definition);

impl OwnStep {
    /// A step that stands for other steps, each with no keyword. The lines after a step's first
    /// are its table, if they begin with `|`, and else its doc string.
    ///
    /// It can follow `Then` if all of them can. An error is reported as bad input.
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
            // There is no telling when another client's writes have been answered.
            args.needs.wall_clock = true;
            args.facts.push(Fact::RunsOwnCode);
            let act = act.clone();
            Step::waiting(async move |world| {
                let (act, values, kubeconfig) =
                    (act.clone(), values.clone(), world.kubeconfig().to_owned());
                let acted = tokio::task::spawn_blocking(move || act(&values, &kubeconfig)).await;
                acted.unwrap_or_else(|panic| Err(panic.to_string())).map_err(StepError::Harness)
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
            args.needs.include_kind(kind);
            let (check, expected) = (check.clone(), args.written.text.to_owned());
            args.prepared_state(async move |world: &mut World| {
                world
                    .locate(&ObjectRef {
                        kind: kind.to_owned(),
                        namespace: None,
                        name: String::new(),
                    })
                    .await?;
                let (check, values) = (check.clone(), values.clone());
                Ok(State::new(&expected, move |view| {
                    let seen = check(
                        &values,
                        &view.objects_of(kind).map(|object| json!(object)).collect::<Vec<_>>(),
                    );
                    Ok(Reading {
                        holds: seen.is_ok(),
                        seen: seen.err().unwrap_or_else(|| "it holds".to_owned()),
                    })
                }))
            })
        })
    }

    fn new(
        form: Form,
        pattern: &str,
        example: &'static str,
        meaning: &'static str,
        build: impl Fn(&mut Args<'_>, Vec<String>) -> Built + Send + Sync + 'static,
    ) -> Self {
        let (pattern, placeholders) = translate(pattern);
        let build = move |args: &mut Args<'_>| {
            let values =
                placeholders.iter().map(|name| value(args, name)).collect::<Result<_, _>>()?;
            build(args, values)
        };
        Self(Definition::new(form, &pattern, example, meaning, Arc::new(build)))
    }

    pub(crate) fn into_definition(self) -> Definition {
        self.0
    }
}

/// The pattern as a [`Definition`] has it, and its placeholders.
fn translate(mut rest: &str) -> (String, Vec<&'static str>) {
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

fn value(args: &mut Args<'_>, placeholder: &str) -> Result<String, InputError> {
    Ok(match placeholder {
        "text" => args.text(),
        "number" => args.number()?.to_string(),
        "duration" => crate::time::duration::go(args.duration()?),
        _ => args.word().to_owned(),
    })
}

fn compose(args: &mut Args<'_>, texts: &[String]) -> Built {
    let (mut steps, line) = (Vec::new(), args.written.line);
    for whole in texts {
        let (text, rest) = whole.trim().split_once('\n').unwrap_or((whole.trim(), ""));
        let written = Written {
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
