//! Detecting YAML keys that have no value by mistake.
//!
//! YAML reads `{replicas:9}` as the key `replicas:9` with the value null. Null means "absent" in a
//! condition and "delete" in a patch, so such a step would hold, or do nothing, whatever happened.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};

use super::InputError;

/// Whether a plain key with nothing after its colon is accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptyValues {
    /// Generated manifests often have empty values, as in `annotations:`.
    Allowed,
    Refused,
}

/// A list or mapping that the parser is inside.
enum Level {
    List,
    /// A mapping, with the key that awaits its value and that key's line.
    Mapping(Option<(String, usize)>),
}

/// Reports the first key that wrongly has no value. Syntax errors are left to the code that reads
/// the YAML, which explains them better.
pub fn check(text: &str, empty_values: EmptyValues) -> Result<(), InputError> {
    let mut levels = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let (scalar, opened) = match &event {
            Event::Scalar(value, ..) => (value.as_ref(), None),
            Event::Alias(_) => ("", None),
            Event::MappingStart(..) => ("", Some(Level::Mapping(None))),
            Event::SequenceStart(..) => ("", Some(Level::List)),
            Event::MappingEnd | Event::SequenceEnd => {
                levels.pop();
                continue;
            }
            _ => continue,
        };
        if let Some(Level::Mapping(awaiting)) = levels.last_mut() {
            match awaiting.take() {
                None => *awaiting = Some((scalar.to_owned(), span.start.line())),
                Some((key, line)) if is_left_out(&event, &span, text) => {
                    advice(&key, empty_values).map_or(Ok(()), |advice| {
                        let message =
                            format!("YAML reads `{key}` as a key with no value; {advice}");
                        Err(InputError { line, message })
                    })?;
                }
                Some(_) => {}
            }
        }
        levels.extend(opened);
    }
    Ok(())
}

/// Whether the event is an omitted value. The parser reports one as a `~` that is not in the text.
fn is_left_out(event: &Event<'_>, span: &Span, text: &str) -> bool {
    matches!(event, Event::Scalar(value, ScalarStyle::Plain, ..) if value == "~")
        && span.slice(text) != Some("~")
}

/// How to fix a key that has no value, or `None` if the key is acceptable.
fn advice(key: &str, empty_values: EmptyValues) -> Option<String> {
    match key.split_once([':', '=', ' ']) {
        Some((name, value)) => Some(format!("write `{name}: {}`", value.trim_start())),
        None if empty_values == EmptyValues::Allowed => None,
        None => Some("give it one, or write `null` to say that it is absent".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_has_swallowed_its_value_is_always_refused() {
        for (yaml, advice) in [
            ("spec: {replicas:9}", "write `replicas: 9`"),
            ("spec: [{a: 1, team=red}]", "write `team: red`"),
            ("spec: {replicas 9, b: 1}", "write `replicas: 9`"),
        ] {
            let error = check(&format!("é: 1\n{yaml}"), EmptyValues::Allowed).unwrap_err();
            assert!(error.line == 2 && error.message.ends_with(advice), "{error:?}");
        }
    }

    #[test]
    fn a_value_that_is_left_out_is_told_from_a_null() {
        for yaml in ["a:", "a: {b}", "a: {b: }", "a:\nb: ~", "a:\n  b:\nc: 1", "a: #9"] {
            assert!(check(yaml, EmptyValues::Refused).is_err(), "{yaml}");
            assert_eq!(check(yaml, EmptyValues::Allowed), Ok(()), "{yaml}");
        }
        for yaml in ["é: ~", "a: {b: null, c: ''}", "a: [b:c]", "a: {}\nb: &x 1\nc: *x", "f:a: {}"]
        {
            assert_eq!(check(yaml, EmptyValues::Refused), Ok(()), "{yaml}");
        }
    }
}
