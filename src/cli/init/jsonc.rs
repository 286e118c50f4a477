//! Adding to JSON with comments, the format of VS Code's settings.
//!
//! The text is only ever inserted into, so that its comments, order and layout stay.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

const STRING: &str = r#""(?:[^"\\\n]|\\.)*""#;
const INDENT: &str = "    ";

/// A string, or else a comment or a byte-order mark. A string may hold what looks like a comment.
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"({STRING})|//[^\n]*|(?s:/\*.*?\*/)|\A\x{{feff}}")));
/// A string, or else a comma that is the last thing in its object or list.
static LAST_COMMA: LazyLock<Regex> = LazyLock::new(|| compile(&format!(r"{STRING}|,(\s*[\]}}])")));
/// A key with its colon, any other string, or a bracket.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"({STRING})\s*:\s*|{STRING}|[\[\]{{}}]")));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// The settings cannot be added to.
#[derive(Debug, thiserror::Error)]
pub enum JsoncError {
    #[error("it is not JSON")]
    Syntax(#[from] serde_json::Error),
    #[error("{0} is not an object")]
    NoObject(String),
}

/// The text of a settings file.
pub struct Document(String);

impl Document {
    /// Takes a file's text. One with no value in it gets an empty object.
    pub fn new(text: &str) -> Self {
        let mut document = Self(text.to_owned());
        if document.plain().trim().is_empty() {
            let is_in_line = !text.is_empty() && !text.ends_with('\n');
            document.0 += if is_in_line { "\n{}\n" } else { "{}\n" };
        }
        document
    }

    pub fn into_text(self) -> String {
        self.0
    }

    /// Gives the key at the end of `path` this value, unless it has one. Objects on the way to it
    /// are created.
    pub fn add_member(&mut self, path: &[&str], value: &Value) -> Result<(), JsoncError> {
        let mut name = "its top level".to_owned();
        for (depth, key) in path.iter().enumerate() {
            let (found, start) = self.find(&path[..depth])?.unwrap_or_default();
            if !found.as_object().ok_or(JsoncError::NoObject(name))?.contains_key(*key) {
                let value = if depth + 1 == path.len() { value } else { &json!({}) };
                self.insert(start, depth + 1, &format!("{}: {value}", json!(key)));
            }
            name = format!("`{key}`");
        }
        Ok(())
    }

    /// Adds an item to the list under a top-level key, if that has other items and lacks this one.
    pub fn extend_list(&mut self, key: &str, item: &Value) -> Result<(), JsoncError> {
        if let Some((Value::Array(items), start)) = self.find(&[key])?
            && !items.is_empty()
            && !items.contains(item)
        {
            self.insert(start, 2, &item.to_string());
        }
        Ok(())
    }

    /// The text as plain JSON, with spaces for all that JSON lacks, so that offsets and lines stay.
    fn plain(&self) -> String {
        let bare = COMMENT.replace_all(&self.0, |found: &Captures<'_>| match found.get(1) {
            Some(string) => string.as_str().to_owned(),
            None => found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
        });
        let without_comma = |found: &Captures<'_>| {
            found.get(1).map_or(found[0].to_owned(), |rest| format!(" {}", rest.as_str()))
        };
        LAST_COMMA.replace_all(&bare, without_comma).into_owned()
    }

    /// The value at a path of keys, and the offset at which it starts.
    fn find(&self, path: &[&str]) -> Result<Option<(Value, usize)>, JsoncError> {
        let plain = self.plain();
        let root: Value = serde_json::from_str(&plain)?;
        let mut start = plain.len() - plain.trim_start().len();
        // This holds the current key of each open object or list.
        let mut keys: Vec<Option<String>> = Vec::new();
        for token in TOKEN.captures_iter(&plain) {
            match (&token[0], token.get(1)) {
                ("{" | "[", _) => keys.push(None),
                ("}" | "]", _) => _ = keys.pop(),
                (_, Some(key)) => {
                    keys.pop();
                    keys.push(serde_json::from_str(key.as_str())?);
                    // The search goes on, because the last of two equal keys is the one that counts.
                    if keys.iter().map(Option::as_deref).eq(path.iter().copied().map(Some)) {
                        start = key.start() + token[0].len();
                    }
                }
                _ => {}
            }
        }
        let value = path.iter().try_fold(&root, |value, key| value.get(key));
        Ok(value.map(|value| (value.clone(), start)))
    }

    /// Makes `entry` the first one of the object or list whose bracket is at `start`.
    fn insert(&mut self, start: usize, depth: usize, entry: &str) {
        let (plain, after) = (self.plain(), start + 1);
        let newline = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let unit = plain.lines().find_map(|line| {
            let indent = &line[..line.len() - line.trim_start().len()];
            (!indent.is_empty() && line.trim_start().starts_with('"')).then_some(indent)
        });
        let line = |depth| newline.to_owned() + &unit.unwrap_or(INDENT).repeat(depth);
        let rest = plain[after..].trim_start();
        let is_one_line = !plain[after..plain.len() - rest.len()].contains('\n');
        let text = match (rest.starts_with(['}', ']']), is_one_line) {
            (true, true) => format!("{}{entry}{}", line(depth), line(depth - 1)),
            (true, false) => format!("{}{entry}", line(depth)),
            (false, true) => format!("{entry}, "),
            (false, false) => format!("{}{entry},", line(depth)),
        };
        self.0.insert_str(after, &text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str) -> Result<String, JsoncError> {
        let mut document = Document::new(text);
        document.add_member(&["a", "b"], &json!(1))?;
        document.extend_list("list", &json!("x"))?;
        Ok(document.into_text())
    }

    #[test]
    fn what_is_missing_is_added_once_in_the_files_own_layout() {
        for (before, after) in [
            ("", "{\n    \"a\": {\n        \"b\": 1\n    }\n}\n"),
            ("// é", "// é\n{\n    \"a\": {\n        \"b\": 1\n    }\n}\n"),
            (r#"{"a": {"b": 2}, "list": []}"#, r#"{"a": {"b": 2}, "list": []}"#),
            (
                r#"{"a": {"c": 2}, "list": ["y",],}"#,
                r#"{"a": {"b": 1, "c": 2}, "list": ["x", "y",],}"#,
            ),
            (r#"{"a": {"b": 0}, "a": {"c": 2}}"#, r#"{"a": {"b": 0}, "a": {"b": 1, "c": 2}}"#),
            (
                "\u{feff}{\r\n\t/* \"a\": {é} */\r\n\t\"z\": {\"a\": \"//,]\"}, // }\r\n}",
                "\u{feff}{\r\n\t\"a\": {\r\n\t\t\"b\": 1\r\n\t},\r\n\t/* \"a\": {é} */\r\n\t\"z\": {\"a\": \"//,]\"}, // }\r\n}",
            ),
        ] {
            assert_eq!(edited(before).unwrap(), after);
            assert_eq!(edited(after).unwrap(), after);
        }
    }

    #[test]
    fn what_cannot_be_added_to_is_refused() {
        for (text, why) in [
            ("// one\n{\"a\" 1}", "it is not JSON: expected `:` at line 2"),
            ("[]", "its top level is not an object"),
            (r#"{"a": []}"#, "`a` is not an object"),
        ] {
            let said = crate::sys::error::describe(&edited(text).unwrap_err());
            assert!(said.starts_with(why), "{said}");
        }
    }
}
