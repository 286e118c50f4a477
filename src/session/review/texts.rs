//! Texts and regular expressions that narrowly miss a line of a log, an event or an error.

use std::collections::BTreeSet;

use regex::Regex;

use crate::input::spelling::nearly_contains;

/// Fragments which suggest that a text was meant as a regular expression.
const REGEX_MARKERS: [&str; 10] = [".*", ".+", "]+", "]*", "\\d", "\\w", "\\s", "|", "^", "$"];

/// Why no line contains `text`, if one nearly does.
pub fn text_slip(text: &str, lines: &BTreeSet<&str>) -> Option<String> {
    if lines.iter().any(|line| line.contains(text)) {
        return None;
    }
    let as_regex =
        REGEX_MARKERS.iter().any(|marker| text.contains(marker)).then(|| text.to_owned());
    let as_glob = text.contains('*').then(|| regex::escape(text).replace("\\*", ".*"));
    let readings = compiled(as_regex.into_iter().chain(as_glob));
    let is_near =
        |line: &&&str| nearly_contains(line, text) || readings.iter().any(|it| it.is_match(line));
    let line = lines.iter().find(is_near)?;
    Some(format!(
        "nothing contains \"{text}\", but this nearly does: {line}; write the text exactly"
    ))
}

/// Why no line matches `pattern`, if one would with the pattern read as its author may have meant.
pub fn pattern_slip(pattern: &str, lines: &BTreeSet<&str>) -> Option<String> {
    let regex = Regex::new(pattern).ok()?;
    if lines.iter().any(|line| regex.is_match(line)) {
        return None;
    }
    let escaping = |marks: [&str; 2]| {
        marks.iter().fold(pattern.to_owned(), |text, it| text.replace(it, &regex::escape(it)))
    };
    let readings = [
        (regex::escape(pattern), "as plain text; write `contains`, or escape its brackets"),
        (escaping(["(", ")"]), "with its parentheses as text; write `\\(` and `\\)`"),
        (escaping(["[", "]"]), "with its brackets as text; write `\\[` and `\\]`"),
        (pattern.replace("\\\\", "\\"), "with single backslashes; do not double them"),
        (pattern.trim_matches('/').to_owned(), "without its slashes; remove them"),
        (format!("(?i){pattern}"), "in another letter case; correct it, or begin it with `(?-i)`"),
    ];
    readings.into_iter().filter(|(reading, _)| reading != pattern).find_map(|(reading, cure)| {
        let regex = compiled([reading]).pop()?;
        let line = lines.iter().find(|line| regex.is_match(line))?;
        Some(format!("no line matches \"{pattern}\", but \"{line}\" does {cure}"))
    })
}

/// Compiles the valid patterns, except those that match the empty text and so any line.
fn compiled(patterns: impl IntoIterator<Item = String>) -> Vec<Regex> {
    let regexes = patterns.into_iter().filter_map(|pattern| Regex::new(&pattern).ok());
    regexes.filter(|regex| !regex.is_match("")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines() -> BTreeSet<&'static str> {
        ["Final plan: [{a 1->3 (max: 5)}]", "Estimated 2 nodes needed", "0 unremovable"].into()
    }

    #[test]
    fn an_expression_or_a_glob_written_as_text_is_a_slip() {
        for text in ["Estimated [0-9]+ nodes", "Estimated * needed", "estimated 2"] {
            assert!(text_slip(text, &lines()).is_some(), "{text}");
        }
        for text in ["Estimated 2", "Estimated 3 nodes", "Removable", "plan: [{b 1->3"] {
            assert_eq!(text_slip(text, &lines()), None, "{text}");
        }
    }

    #[test]
    fn an_expression_that_matches_when_read_another_way_is_a_slip() {
        for (pattern, cure) in [
            ("1->3 (max: 5)", "as plain text"),
            ("plan: .* (max: 5)", "parentheses"),
            (r"Estimated \\d+", "backslashes"),
            ("/Estimated.*/", "slashes"),
            ("^estimated", "letter case"),
        ] {
            assert!(pattern_slip(pattern, &lines()).unwrap().contains(cure), "{pattern}");
        }
        for pattern in [r"Estimated \d+", "(?-i)^estimated", "Estimated (3|4) nodes", "^nodes"] {
            assert_eq!(pattern_slip(pattern, &lines()), None, "{pattern}");
        }
    }
}
