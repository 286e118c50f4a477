//! Prometheus' text format.

use std::fmt::Write;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4";

/// Why a `/metrics` page cannot be parsed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("line {0} of the page is not a sample")]
    Line(usize),
    #[error("the page ends within a line")]
    Cut,
}

/// One line of a `/metrics` page.
#[derive(Debug, PartialEq)]
pub struct Sample<'a> {
    pub name: &'a str,
    pub labels: Vec<(&'a str, &'a str)>,
    pub value: f64,
    pub timestamp_ms: Option<i64>,
}

impl<'a> Sample<'a> {
    /// The label's value, with its escapes as written.
    pub fn label(&self, name: &str) -> Option<&'a str> {
        self.labels.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }
}

/// Appends one sample to `page`. Label values are written as they are, so they must need no
/// escapes.
pub fn write(
    page: &mut String,
    name: &str,
    labels: &[(&str, &str)],
    value: f64,
    at_ms: Option<i64>,
) {
    let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
    let labels =
        if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
    let at_ms = at_ms.map(|at_ms| format!(" {at_ms}")).unwrap_or_default();
    _ = writeln!(page, "{name}{labels} {value}{at_ms}");
}

/// Whether `text` can name a metric or a label.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':')
}

/// Parses a whole page. One bad line fails it all, because on a damaged page even a well-formed
/// line may hold a wrong number.
pub fn parse(page: &str) -> Result<Vec<Sample<'_>>, Malformed> {
    if !page.is_empty() && !page.ends_with('\n') {
        return Err(Malformed::Cut);
    }
    let lines = page.lines().map(str::trim).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| sample(line).ok_or(Malformed::Line(number)))
        .collect()
}

/// The well-formed samples of `page` whose names start with `prefix`.
pub fn samples<'a>(page: &'a str, prefix: &'a str) -> impl Iterator<Item = Sample<'a>> {
    page.lines().filter(move |line| line.starts_with(prefix)).filter_map(sample)
}

fn sample(line: &str) -> Option<Sample<'_>> {
    let (name, mut rest) = line.split_at(line.find(['{', ' '])?);
    let mut labels = Vec::new();
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside;
        while !rest.starts_with('}') {
            let (key, quoted) = rest.split_once("=\"")?;
            let end = closing_quote(quoted)?;
            labels.push((key, &quoted[..end]));
            rest = quoted[end + 1..].trim_start_matches([',', ' ']);
        }
        rest = &rest[1..];
    }
    let mut fields = rest.split_whitespace();
    let value = fields.next()?.parse().ok()?;
    let timestamp_ms = fields.next().map(str::parse).transpose().ok()?;
    let is_sound =
        fields.next().is_none() && is_name(name) && labels.iter().all(|(key, _)| is_name(key));
    is_sound.then_some(Sample { name, labels, value, timestamp_ms })
}

/// Returns the index of the first `"` that is not escaped.
fn closing_quote(text: &str) -> Option<usize> {
    let mut escaped = false;
    text.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_labels_values_and_timestamps() {
        let page = "# HELP a_total x\na_total{k=\"v\",odd=\"}\\\",\"} 1.5e3 17\na_up 1\nb 2\n";
        let read: Vec<_> = samples(page, "a_").collect();
        assert_eq!(read.len(), 2);
        assert_eq!((read[0].label("k"), read[0].label("odd")), (Some("v"), Some("}\\\",")));
        assert_eq!((read[0].value, read[0].timestamp_ms), (1500.0, Some(17)));
        assert_eq!((read[1].name, read[1].value, read[1].timestamp_ms), ("a_up", 1.0, None));
    }

    #[test]
    fn one_bad_line_spoils_the_page() {
        assert_eq!(parse("# a\n\na 1\nb NaN 2\n").unwrap().len(), 2);
        for bad in ["<html> 1", "a{k=v} 1", "a 1 2 3", "a one", "a", "a{1=\"v\"} 1"] {
            assert_eq!(parse(&format!("a 1\n{bad}\n")), Err(Malformed::Line(2)), "{bad}");
        }
        assert_eq!(parse("a 1\nb 12"), Err(Malformed::Cut));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_line_panics(line in r#"[aé{}=",\\ 1]{0,24}"#) {
            let _ = sample(&line);
        }

        #[test]
        fn what_is_written_is_read(text in "[a-z./-]{0,6}", value: f64, at_ms: Option<i64>) {
            let (mut page, labels) = (String::new(), vec![("k", text.as_str())]);
            write(&mut page, "a", &labels, value, at_ms);
            prop_assert_eq!(parse(&page), Ok(vec![Sample { name: "a", labels, value, timestamp_ms: at_ms }]));
        }
    }
}
