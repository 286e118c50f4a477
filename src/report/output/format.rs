//! Telling the files that Plimsoll wrote from anybody else's, by their content.
//!
//! A name proves nothing: `--out` may be a folder in which other tools leave a `junit.xml` too.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use regex::bytes::Regex;
use serde::{Deserialize, de::IgnoredAny};

use crate::record::Role;

/// How much of a file's beginning is compared with its pattern.
const HEAD_BYTES: u64 = 64 << 10;

const RESULTS_HEAD: &str = r#"\A\{"format":"plimsoll\.dev/results/"#;
const CONFORMANCE_HEAD: &str = r"\AapiVersion: plimsoll\.dev/\w+\nkind: ConformanceReport\n";
const HTML_HEAD: &str =
    r#"\A<!DOCTYPE html><html lang="en"><head>(<meta [^>]*>)+<title>Plimsoll: \d+ passed"#;
/// The pattern of our JUnit reports. JUnit has no field for its producer, so they are recognised by
/// their attributes, the order of those, and the layout.
const JUNIT_HEAD: &str = concat!(
    r#"\A<\?xml version="1\.0" encoding="UTF-8"\?>\n"#,
    r#"<testsuites tests="\d+" failures="\d+" errors="\d+" time="\d+\.\d{3}">\n"#,
    r#"(</testsuites>\z|  <testsuite name="[^"]*" timestamp="[0-9T:-]+Z"( file="[^"]*")? "#,
    r#"tests="\d+" failures="\d+" errors="\d+" skipped="\d+" time="\d+\.\d{3}">\n    <testcase name=)"#,
);

/// A kind of file that Plimsoll writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Results,
    Junit,
    Cucumber,
    Html,
    Conformance,
    SubjectLog,
}

impl Format {
    pub const ALL: [Self; 6] = [
        Self::Results,
        Self::Junit,
        Self::Cucumber,
        Self::Html,
        Self::Conformance,
        Self::SubjectLog,
    ];

    /// The file's name in `--out`.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Results => crate::report::results::FILE_NAME,
            Self::Junit => "junit.xml",
            Self::Cucumber => "cucumber.json",
            Self::Html => "report.html",
            Self::Conformance => "conformance.yaml",
            Self::SubjectLog => "subject.log",
        }
    }

    /// The command-line option that sets where the file goes.
    pub(super) fn option(self) -> &'static str {
        if self == Self::Junit { "--junit or --out" } else { "--out" }
    }

    /// Whether Plimsoll wrote this regular file, in this format.
    pub(super) fn recognises(self, path: &Path) -> io::Result<bool> {
        let file = BufReader::new(File::open(path)?);
        let pattern = match self {
            Self::Results => RESULTS_HEAD,
            Self::Junit => JUNIT_HEAD,
            Self::Html => HTML_HEAD,
            Self::Conformance => CONFORMANCE_HEAD,
            Self::Cucumber => return Ok(is_our_cucumber(file)),
            Self::SubjectLog => return Ok(is_subject_log(file)),
        };
        let mut head = Vec::new();
        file.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&head)))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Results => "results file",
            Self::Junit => "JUnit report",
            Self::Cucumber | Self::Html | Self::Conformance => "report",
            Self::SubjectLog => "log",
        })
    }
}

/// Whether Plimsoll wrote this `cucumber.json`. Cucumber itself gives each step a `match` with its
/// definition's place, and Plimsoll gives none.
fn is_our_cucumber(file: impl Read) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "the fields only have to be there")]
    struct Feature {
        uri: IgnoredAny,
        id: IgnoredAny,
        keyword: IgnoredAny,
        name: IgnoredAny,
        description: String,
        line: usize,
        elements: Vec<Scenario>,
    }
    #[derive(Deserialize)]
    struct Scenario {
        steps: Vec<Step>,
    }
    #[derive(Deserialize)]
    struct Step {
        r#match: Option<IgnoredAny>,
    }
    let is_ours = |feature: &Feature| {
        let mut steps = feature.elements.iter().flat_map(|scenario| &scenario.steps);
        feature.description.is_empty()
            && feature.line == 1
            && steps.all(|step| step.r#match.is_none())
    };
    serde_json::from_reader::<_, Vec<Feature>>(file).is_ok_and(|all| all.iter().all(is_ours))
}

/// Whether this is the log of `plimsoll up`, in which each line begins with the role that wrote it.
fn is_subject_log(file: impl BufRead) -> bool {
    let is_role = |word: &str| Role::ALL.iter().any(|role| role.key() == word);
    file.lines().all(|line| {
        line.is_ok_and(|line| line.split_once(": ").is_some_and(|(role, _)| is_role(role)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{cucumber, html, junit, results::Results};

    fn formats_of(content: impl AsRef<[u8]>) -> Vec<Format> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), content).unwrap();
        Format::ALL.into_iter().filter(|format| format.recognises(file.path()).unwrap()).collect()
    }

    fn stored(name: &str) -> std::path::PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
    }

    #[test]
    fn the_first_releases_files_are_ours() {
        for (name, format) in [
            ("results-v1.jsonl", Format::Results),
            ("conformance-v1.yaml", Format::Conformance),
            ("out-v1/junit.xml", Format::Junit),
            ("out-v1/cucumber.json", Format::Cucumber),
            ("out-v1/report.html", Format::Html),
        ] {
            assert_eq!(formats_of(std::fs::read(stored(name)).unwrap()), [format]);
        }
    }

    #[test]
    fn todays_reports_are_ours_even_with_no_scenario() {
        let whole = Results::read(&stored("results-v1.jsonl")).unwrap();
        let mut empty = whole.clone();
        empty.plan.scenarios.clear();
        let mut aborted = empty.clone();
        aborted.end.as_mut().unwrap().troubles.push("a \"trouble\"".to_owned());
        for results in [whole, empty, aborted] {
            for dialect in junit::Dialect::ALL {
                assert_eq!(formats_of(junit::render(&results, dialect).unwrap()), [Format::Junit]);
            }
            assert_eq!(formats_of(cucumber::render(&results).to_string()), [Format::Cucumber]);
            assert_eq!(formats_of(html::render(&results)), [Format::Html]);
        }
    }

    #[test]
    fn other_tools_files_are_not() {
        for text in [
            "Feature: f\n",
            "autoscaler: my notes\nand more of them\n",
            "apiVersion: plimsoll.dev/v1\nkind: Subject\n",
            "<!DOCTYPE html><html lang=\"en\"><head><title>Plimsoll: my notes</title>",
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <testsuites tests=\"1\" failures=\"0\" errors=\"0\" time=\"0.010\">\n  \
             <testsuite tests=\"1\" failures=\"0\" time=\"0.010\" name=\"example\">\n",
            r#"[{"uri":"a","id":"a","keyword":"Feature","name":"a","description":"","line":1,
                 "elements":[{"steps":[{"match":{"location":"a.rb:1"}}]}]}]"#,
        ] {
            assert_eq!(formats_of(text), [], "{text}");
        }
    }
}
