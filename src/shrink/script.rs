//! A scenario in a form that can be cut and written out again, with the files that it names.

use std::sync::LazyLock;

use cucumber::gherkin::StepType;
use regex::Regex;
use serde_json::Value;

use crate::{
    input::{
        manifest::{Manifest, documents},
        placement::{self, Start},
    },
    k8s::names::annotation::STARTS_ON,
    steps::{Attachment, facts::Fact},
    suite::{IMPORTED, PlacedStep, Scenario, Source, writing},
};

/// The beginnings of the tags that bear on how a scenario runs. The others would make the result
/// pass for its original, as an id does.
const KEPT_TAGS: [&str; 5] =
    ["requires:", "timer:", "since-kubernetes:", "no-autoscaler", IMPORTED];

static FILE_STEP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^the objects? in "(.*)"$"#).expect("the pattern is valid"));

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    tags: Vec<String>,
    title: String,
    pub lines: Vec<Line>,
}

/// One step.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The step's index in the original scenario.
    pub origin: usize,
    pub kind: StepType,
    pub words: String,
    pub body: Body,
    /// Whether the step is a condition or a team's own, whose text is not ours to change.
    pub is_fixed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    None,
    /// A table under a header.
    Table(Vec<Vec<String>>),
    /// A table with no header.
    Settings(Vec<Vec<String>>),
    Text(String),
    /// A spec or a patch.
    Mapping(Value),
    Objects(Vec<Value>),
}

impl Script {
    pub fn of(scenario: &Scenario, source: &Source) -> Self {
        let mut tags = scenario.tags.clone();
        tags.retain(|tag| KEPT_TAGS.iter().any(|kept| tag.starts_with(kept)));
        let lines = scenario.steps.iter().enumerate().map(|(at, step)| Line::of(at, step, source));
        Self { tags, title: scenario.name.clone(), lines: lines.collect() }
    }

    /// The whole feature file.
    pub fn text(&self, feature: &str, description: &str) -> String {
        let mut steps = Vec::from_iter(self.lines.iter().map(|line| (line.kind, line.text())));
        if let Some((first @ StepType::When, _)) = steps.first_mut() {
            *first = StepType::Given;
        }
        let scenario = writing::scenario(&self.tags, &self.title, &steps);
        format!("Feature: {feature}\n\n{}\n\n{scenario}", writing::description(description))
    }

    /// How many objects and rows of tables the steps have.
    pub fn objects_and_rows(&self) -> (usize, usize) {
        self.lines.iter().fold((0, 0), |(objects, rows), line| match &line.body {
            Body::Objects(all) => (objects + all.len(), rows),
            Body::Table(all) => (objects, rows + all.len() - 1),
            Body::Settings(all) => (objects, rows + all.len()),
            _ => (objects, rows),
        })
    }
}

impl Line {
    fn of(origin: usize, placed: &PlacedStep, source: &Source) -> Self {
        let is_own = placed.step.facts.iter().any(|fact| matches!(fact, Fact::RunsOwnCode));
        let (is_fixed, mut words) = (placed.step.is_condition || is_own, placed.words.clone());
        let objects = |text: &str| {
            let all = Manifest::parse_all(text).ok()?;
            Some(Body::Objects(all.into_iter().map(|manifest| unpinned(manifest.body)).collect()))
        };
        let mapping = |text: &str| match documents(text).ok()?.as_mut_slice() {
            [(_, only @ Value::Object(_))] => Some(Body::Mapping(only.take())),
            _ => None,
        };
        let body = match &placed.attachment {
            Attachment::None => {
                let path = FILE_STEP.captures(&placed.words).map(|it| it[1].replace("\\\"", "\""));
                let inlined = path.and_then(|path| objects(&source.read_beside(&path).ok()?));
                inlined.inspect(|_| "these objects:".clone_into(&mut words)).unwrap_or(Body::None)
            }
            Attachment::Table(rows) => {
                let rows = rows.iter().map(|row| row.cells.clone()).collect();
                match placed.step.needs.settings().next() {
                    Some(_) => Body::Settings(rows),
                    None => Body::Table(rows),
                }
            }
            Attachment::DocString { text, .. } if is_fixed => Body::Text(text.clone()),
            Attachment::DocString { text, .. } => {
                let all = words.contains("object").then(|| objects(text)).flatten();
                all.or_else(|| mapping(text)).unwrap_or_else(|| Body::Text(text.clone()))
            }
        };
        Self { origin, kind: placed.kind, words, body, is_fixed }
    }

    fn text(&self) -> String {
        let attachment = match &self.body {
            Body::None => return self.words.clone(),
            Body::Table(rows) | Body::Settings(rows) => writing::table(rows),
            Body::Text(text) => writing::doc_string(text),
            Body::Mapping(value) => {
                writing::doc_string(&writing::yaml(std::slice::from_ref(value)))
            }
            Body::Objects(objects) => writing::doc_string(&writing::yaml(objects)),
        };
        format!("{}\n{attachment}", self.words)
    }
}

/// Lets the object's pending pods start anywhere. They may well find a node in a smaller cluster, and
/// that alone must not make it invalid.
fn unpinned(mut object: Value) -> Value {
    let starts = object["metadata"]["annotations"][STARTS_ON].as_str().map(placement::parse);
    if let Some(Ok(mut starts)) = starts {
        starts.iter_mut().filter(|it| **it == Start::Pending).for_each(|it| *it = Start::Anywhere);
        object["metadata"]["annotations"][STARTS_ON] = placement::format(&starts).into();
    }
    object
}
