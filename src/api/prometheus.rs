//! Reading Prometheus' text format.

/// One line of a `/metrics` page.
#[derive(Debug, PartialEq)]
pub struct Sample<'a> {
    pub name: &'a str,
    labels: Vec<(&'a str, &'a str)>,
    pub value: f64,
    pub timestamp_ms: Option<i64>,
}

impl<'a> Sample<'a> {
    /// The label's value, with its escapes as written.
    pub fn label(&self, name: &str) -> Option<&'a str> {
        self.labels.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }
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
    Some(Sample { name, labels, value, timestamp_ms })
}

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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_line_panics(line in r#"[aé{}=",\\ 1]{0,24}"#) {
            let _ = sample(&line);
        }
    }
}
