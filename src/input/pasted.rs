//! Detecting curly quotes and invisible characters, which come with text pasted from a ticket or a
//! word processor.
//!
//! Such characters look like plain ones, but a name that holds one matches nothing. A step that
//! asserts an absence would then always pass.

use serde_json::Value;

use super::manifest::InputError;

const OPENING: [char; 2] = ['“', '‘'];
const CLOSING: [char; 2] = ['”', '’'];
const CURLY_QUOTE: &str = "this line holds a curly quote; use a plain one";

/// An error message if the line holds a curly quote or an invisible character. This is for lines
/// that the program reads, and not for prose.
pub fn in_code(line: &str) -> Option<String> {
    let is_curly = line.contains(OPENING) || line.contains(CLOSING);
    unseen(line).or_else(|| is_curly.then(|| CURLY_QUOTE.to_owned()))
}

/// An error message if the line holds an invisible character or a non-breaking space.
pub fn unseen(line: &str) -> Option<String> {
    line.chars().find_map(|character| match character {
        '\u{a0}' | '\u{202f}' => {
            Some("this line holds a non-breaking space; use a plain one".to_owned())
        }
        '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some(format!(
            "this line holds the invisible character U+{:04X}; type the line anew",
            u32::from(character)
        )),
        _ => None,
    })
}

/// Refuses pasted characters in YAML's layout or around a value, where the parser would read them
/// as letters. They are allowed in prose, such as a CRD's descriptions.
pub fn check_yaml(text: &str) -> Result<(), InputError> {
    for (line, number) in text.lines().zip(1..) {
        let content = line.trim_start_matches([' ', '-']);
        let after_key =
            content.split_once(':').map_or("", |(_, rest)| rest.trim_start_matches(' '));
        let starts: String =
            [content, after_key].iter().filter_map(|it| it.chars().next()).collect();
        if let Some(message) = unseen(&starts).filter(|_| !content.starts_with('#')) {
            return Err(InputError { line: number, message });
        }
    }
    if !text.contains(OPENING) {
        return Ok(());
    }
    // A syntax error is reported later, by the caller that parses the text.
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_default();
    documents.iter().find_map(curly_quoted).map_or(Ok(()), |quoted| {
        let line = text.lines().position(|line| line.contains(quoted)).unwrap_or(0) + 1;
        Err(InputError { line, message: CURLY_QUOTE.to_owned() })
    })
}

/// The first key or string in the value that is wrapped in curly quotes.
fn curly_quoted(value: &Value) -> Option<&str> {
    // A comma or a colon between the quotes cuts the closing one off.
    let is_quoted = |text: &&str| {
        text.starts_with(OPENING) && (text.ends_with(CLOSING) || !text.contains(CLOSING))
    };
    match value {
        Value::String(text) => Some(text.as_str()).filter(is_quoted),
        Value::Array(items) => items.iter().find_map(curly_quoted),
        Value::Object(fields) => {
            let key = fields.keys().map(String::as_str).find(is_quoted);
            key.or_else(|| fields.values().find_map(curly_quoted))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_may_hold_them_in_prose_alone() {
        for line in
            ["b: “c”", "b: [“c, d”]", "“b”: c", "b: ‘c’", "b:\u{a0}c", "b: \u{200b}c", "\u{a0}b: c"]
        {
            let error = check_yaml(&format!("a: 1\n{line}\n")).unwrap_err();
            assert_eq!(error.line, 2, "{line}");
        }
        for line in ["b: “c” means 5\u{a0}GB", "# b:\u{a0}“c”", "b: it’s c"] {
            assert_eq!(check_yaml(line), Ok(()), "{line}");
        }
    }
}
