//! `junit.xml`: a suite for each feature, a case for each scenario.
//!
//! A `<failure>` blames the subject. An `<error>` says that there is no verdict on the subject. The
//! JUnit crates write attributes that Jenkins' schema refuses, so this module uses quick-xml
//! directly. That schema also refuses a case's `file` and `line`, which other CI systems read, so
//! there are two [`Dialect`]s.

use std::{collections::HashSet, io};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::{
    VerdictKind,
    results::{Case, PlannedScenario, Results},
};

type Xml = Writer<Vec<u8>>;

/// Which readers a JUnit report is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The report is valid under the schema of Jenkins' xUnit plugin. Only suites have a `file`.
    Strict,
    /// Each scenario's case also has its `file` and its `line`.
    WithLocations,
}

impl Dialect {
    pub const ALL: [Self; 2] = [Self::Strict, Self::WithLocations];
}

struct Test {
    name: String,
    /// The scenario's file and line, if the dialect has them.
    location: Option<(String, usize)>,
    verdict: VerdictKind,
    message: String,
    text: String,
    seconds: f64,
}

struct Suite<'a> {
    name: String,
    file: Option<&'a str>,
    tests: Vec<Test>,
}

pub fn render(results: &Results, dialect: Dialect) -> io::Result<Vec<u8>> {
    let mut taken = HashSet::new();
    let features = results.features().into_iter().map(|cases| Suite {
        // CI tools identify a case by its suite's name and its own, so features with the same name
        // need different suite names.
        name: match cases[0].planned {
            PlannedScenario { feature, .. } if taken.insert(feature) => feature.clone(),
            PlannedScenario { feature, file, .. } => format!("{feature} ({file})"),
        },
        file: Some(&cases[0].planned.file),
        tests: cases.iter().map(|case| test(case, dialect)).collect(),
    });
    let troubles = results.troubles().iter().zip(1..).map(|(trouble, number)| Test {
        name: format!("The run itself ({number})"),
        location: None,
        verdict: VerdictKind::Error,
        message: trouble.clone(),
        text: trouble.clone(),
        seconds: 0.0,
    });
    let own = Suite { name: "Plimsoll".to_owned(), file: None, tests: troubles.collect() };
    let suites: Vec<_> = features.chain(Some(own).filter(|own| !own.tests.is_empty())).collect();

    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let mut attributes = totals(&suites.iter().flat_map(|suite| &suite.tests).collect::<Vec<_>>());
    attributes.retain(|(name, _)| *name != "skipped");
    element(&mut xml, "testsuites", &attributes).write_inner_content(|xml| {
        suites.iter().try_for_each(|suite| write_suite(xml, suite, &results.plan.began))
    })?;
    Ok(xml.into_inner())
}

fn test(case: &Case<'_>, dialect: Dialect) -> Test {
    Test {
        name: case.planned.name.clone(),
        location: (dialect == Dialect::WithLocations)
            .then(|| (case.planned.file.clone(), case.planned.line)),
        verdict: case.last.verdict,
        message: case.last.headline.clone(),
        text: case.full_details(),
        seconds: case.last.wall_seconds,
    }
}

/// The child element of `<testcase>` that stands for a verdict. A pass has none.
fn tag(verdict: VerdictKind) -> Option<&'static str> {
    match verdict {
        VerdictKind::Passed => None,
        VerdictKind::Failed => Some("failure"),
        VerdictKind::Error
        | VerdictKind::Invalid
        | VerdictKind::NotRun
        | VerdictKind::Inconclusive => Some("error"),
        VerdictKind::Skipped
        | VerdictKind::Unsupported
        | VerdictKind::FailedAsExpected
        | VerdictKind::LeftOut => Some("skipped"),
    }
}

fn totals(tests: &[&Test]) -> Vec<(&'static str, String)> {
    let count =
        |wanted| tests.iter().filter(|test| tag(test.verdict) == Some(wanted)).count().to_string();
    vec![
        ("tests", tests.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        ("time", format!("{:.3}", tests.iter().fold(0.0, |sum, test| sum + test.seconds))),
    ]
}

fn write_suite(xml: &mut Xml, suite: &Suite<'_>, began: &str) -> io::Result<()> {
    let mut attributes = vec![("name", suite.name.clone()), ("timestamp", began.to_owned())];
    attributes.extend(suite.file.map(|file| ("file", file.to_owned())));
    attributes.extend(totals(&suite.tests.iter().collect::<Vec<_>>()));
    element(xml, "testsuite", &attributes)
        .write_inner_content(|xml| {
            suite.tests.iter().try_for_each(|test| write_test(xml, &suite.name, test))
        })
        .map(drop)
}

fn write_test(xml: &mut Xml, class: &str, test: &Test) -> io::Result<()> {
    let mut attributes = vec![
        ("name", test.name.clone()),
        ("classname", class.to_owned()),
        ("time", format!("{:.3}", test.seconds)),
    ];
    if let Some((file, line)) = &test.location {
        attributes.extend([("file", file.clone()), ("line", line.to_string())]);
    }
    let case = element(xml, "testcase", &attributes);
    let (tag, attributes) = match tag(test.verdict) {
        Some(tag) => {
            (tag, vec![("type", test.verdict.word().to_owned()), ("message", test.message.clone())])
        }
        None if test.text.is_empty() => return case.write_empty().map(drop),
        None => ("system-out", Vec::new()),
    };
    let text = xml_safe(&test.text);
    case.write_inner_content(|xml| {
        element(xml, tag, &attributes).write_text_content(BytesText::new(&text)).map(drop)
    })
    .map(drop)
}

fn element<'a>(
    xml: &'a mut Xml,
    tag: &'static str,
    attributes: &[(&str, String)],
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    let add = |element: quick_xml::ElementWriter<'a, _>, (name, value): &(&str, String)| {
        element.with_attribute((*name, xml_safe(value).as_str()))
    };
    attributes.iter().fold(xml.create_element(tag), add)
}

/// Replaces the characters that XML cannot represent with U+FFFD.
fn xml_safe(text: &str) -> String {
    text.replace(
        |c: char| (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}
