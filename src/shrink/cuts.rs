//! The parts that can be cut out of a script.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::script::{Body, Line, Script};
use crate::{input::placement, k8s::names::annotation::STARTS_ON};

/// The kinds that others refer to by name, and that are of no use alone.
const SUPPORTING_KINDS: [&str; 5] =
    ["Namespace", "PriorityClass", "StorageClass", "PersistentVolume", "PersistentVolumeClaim"];
/// The fields without which the API server refuses an object, or which are needed if their parent is.
const REQUIRED_FIELDS: [&str; 14] = [
    "apiVersion",
    "containers",
    "effect",
    "image",
    "key",
    "kind",
    "metadata",
    "name",
    "operator",
    "selector",
    "spec",
    "template",
    "topologyKey",
    "values",
];
const REQUIRED_COLUMNS: [&str; 6] = ["name", "size", "min", "max", "node", "price"];
/// How deep in an object fields are cut. That reaches a container's single requests.
const DEEPEST_FIELD: usize = 8;

/// A part of the line with this index.
pub type Cut = (usize, Part);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Step,
    /// An object, or a row of a table.
    Entry(usize),
    /// One of the pods whose start an object's annotation names.
    Pod {
        object: usize,
        place: usize,
    },
    Column(usize),
    /// One item of a list in a cell.
    Item {
        row: usize,
        column: usize,
        place: usize,
    },
    Field {
        object: usize,
        pointer: String,
    },
}

/// One sort of part. A script is cut by one sort at a time, in the order of [`Grain::all`].
#[derive(Clone, Copy, Debug)]
pub enum Grain {
    Objects,
    UnusedObjects,
    Steps,
    Pods,
    Rows,
    Columns,
    Items,
    Fields(usize),
    SupportingObjects,
}

impl Grain {
    /// Objects come first, because they are what makes a trial slow.
    pub fn all() -> impl Iterator<Item = Self> {
        let coarse = [Self::Objects, Self::UnusedObjects, Self::Steps, Self::Pods, Self::Rows];
        let fields = (1..=DEEPEST_FIELD).map(Self::Fields);
        coarse.into_iter().chain(fields).chain([
            Self::SupportingObjects,
            Self::Columns,
            Self::Items,
        ])
    }

    /// The script's parts of this sort, but for the step whose origin is `kept`.
    pub fn cuts(self, script: &Script, kept: Option<usize>) -> Vec<Cut> {
        let mentions =
            if matches!(self, Self::UnusedObjects) { mentions(script) } else { HashMap::new() };
        let lines = script.lines.iter().enumerate().filter(|(_, line)| Some(line.origin) != kept);
        let cuts = lines.flat_map(|(at, line)| {
            self.parts(line, &mentions).into_iter().map(move |part| (at, part))
        });
        cuts.collect()
    }

    fn parts(self, line: &Line, mentions: &HashMap<&str, usize>) -> Vec<Part> {
        let objects = match &line.body {
            Body::Objects(all) => &all[..],
            Body::Mapping(only) if matches!(self, Self::Fields(_)) => std::slice::from_ref(only),
            _ => &[],
        };
        let those = |is_wanted: &dyn Fn(&Value) -> bool| {
            (0..objects.len()).filter(|it| is_wanted(&objects[*it])).map(Part::Entry).collect()
        };
        let supports = |object: &Value| SUPPORTING_KINDS.iter().any(|kind| object["kind"] == *kind);
        let is_unused = |object: &Value| {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            supports(object) && mentions.get(name).is_none_or(|count| *count == 0)
        };
        match (self, &line.body) {
            (Self::Steps, _) => vec![Part::Step],
            _ if line.is_fixed => Vec::new(),
            (Self::Objects, _) => those(&|object| !supports(object)),
            (Self::UnusedObjects, _) => those(&is_unused),
            (Self::SupportingObjects, _) => those(&supports),
            (Self::Pods, _) => (0..objects.len())
                .flat_map(|object| {
                    (0..starts(&objects[object]).len())
                        .map(move |place| Part::Pod { object, place })
                })
                .collect(),
            (Self::Fields(depth), _) => (0..objects.len())
                .flat_map(|object| {
                    let all = pointers(&objects[object], depth).into_iter();
                    all.map(move |pointer| Part::Field { object, pointer })
                })
                .collect(),
            (Self::Rows, Body::Table(rows)) => (1..rows.len()).map(Part::Entry).collect(),
            (Self::Rows, Body::Settings(rows)) => (0..rows.len()).map(Part::Entry).collect(),
            (Self::Columns, Body::Table(rows)) => (0..rows[0].len())
                .filter(|it| !REQUIRED_COLUMNS.contains(&rows[0][*it].to_lowercase().as_str()))
                .map(Part::Column)
                .collect(),
            (Self::Items, Body::Table(rows)) => items(rows),
            _ => Vec::new(),
        }
    }
}

/// How often each text stands in the objects that need no other, or in those that these need.
fn mentions(script: &Script) -> HashMap<&str, usize> {
    let objects = script.lines.iter().flat_map(|line| match &line.body {
        Body::Objects(all) => &all[..],
        Body::Mapping(only) => std::slice::from_ref(only),
        _ => &[],
    });
    let (supporting, mut pending): (Vec<_>, Vec<_>) =
        objects.partition(|it| SUPPORTING_KINDS.iter().any(|kind| it["kind"] == *kind));
    let mut named = HashMap::<_, Vec<_>>::new();
    for object in supporting {
        named
            .entry(object["metadata"]["name"].as_str().unwrap_or_default())
            .or_default()
            .push(object);
    }
    let mut counts = HashMap::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => {
                *counts.entry(text.as_str()).or_default() += 1;
                pending.extend(named.remove(text.as_str()).into_iter().flatten());
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values()),
            _ => {}
        }
    }
    counts
}

fn starts(object: &Value) -> Vec<placement::Start> {
    let text =
        object["metadata"]["annotations"][STARTS_ON].as_str().filter(|_| object["kind"] != "Pod");
    text.and_then(|text| placement::parse(text).ok()).unwrap_or_default()
}

/// The JSON pointer of each field or item at this depth that an object can do without.
fn pointers(value: &Value, depth: usize) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let is_only_item = value.as_array().is_some_and(|items| items.len() == 1);
    let of_child = |(key, child): (String, &Value)| {
        let own = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        match depth {
            1 if is_only_item || REQUIRED_FIELDS.contains(&key.as_str()) => Vec::new(),
            1 => vec![own],
            _ if key == "selector" => Vec::new(),
            _ => pointers(child, depth - 1).iter().map(|rest| format!("{own}{rest}")).collect(),
        }
    };
    children.into_iter().flat_map(of_child).collect()
}

fn items(rows: &[Vec<String>]) -> Vec<Part> {
    let mut parts = Vec::new();
    for (row, cells) in rows.iter().enumerate().skip(1) {
        for (column, cell) in cells.iter().enumerate() {
            let is_required = REQUIRED_COLUMNS.contains(&rows[0][column].to_lowercase().as_str());
            let count = if is_required || cell.is_empty() { 0 } else { cell.split(',').count() };
            parts.extend((0..count).map(|place| Part::Item { row, column, place }));
        }
    }
    parts
}

impl Script {
    /// The script without these parts, which are all of one grain.
    pub fn without(&self, cuts: &[Cut]) -> Self {
        let mut script = self.clone();
        let lines = std::mem::take(&mut script.lines).into_iter().enumerate();
        let of_line = |at| cuts.iter().filter(move |(own, _)| *own == at).map(|(_, part)| part);
        script.lines =
            lines.filter_map(|(at, line)| line.without(&of_line(at).collect())).collect();
        script
    }
}

impl Line {
    /// Returns `None` if nothing is left of the step.
    fn without(mut self, parts: &BTreeSet<&Part>) -> Option<Self> {
        // Later items of a list go first, so that the places of the earlier ones stay true.
        let mut parts = Vec::from_iter(parts.iter().copied().rev());
        parts.sort_by_key(|part| match part {
            Part::Field { pointer, .. } => std::cmp::Reverse(pointer.len()),
            _ => std::cmp::Reverse(0),
        });
        for part in parts {
            match (part, &mut self.body) {
                (Part::Step, _) => return None,
                (Part::Entry(place), Body::Objects(all)) => _ = all.remove(*place),
                (Part::Entry(place), Body::Table(rows) | Body::Settings(rows)) => {
                    _ = rows.remove(*place)
                }
                (Part::Column(place), Body::Table(rows)) => {
                    rows.iter_mut().for_each(|row| _ = row.remove(*place))
                }
                (Part::Item { row, column, place }, Body::Table(rows)) => {
                    let mut items = Vec::from_iter(rows[*row][*column].split(',').map(str::trim));
                    items.remove(*place);
                    rows[*row][*column] = items.join(", ");
                }
                (Part::Pod { object, place }, Body::Objects(all)) => {
                    remove_pod(&mut all[*object], *place)
                }
                (Part::Field { object, pointer }, Body::Objects(all)) => {
                    remove_field(&mut all[*object], pointer)
                }
                (Part::Field { pointer, .. }, Body::Mapping(only)) => remove_field(only, pointer),
                _ => {}
            }
        }
        match &self.body {
            Body::Objects(all) if all.is_empty() => None,
            Body::Table(rows) if rows.len() < 2 => None,
            Body::Settings(rows) if rows.is_empty() => {
                let words = self.words.trim_end_matches(':').trim_end_matches(" with").to_owned();
                Some(Self { words, body: Body::None, ..self })
            }
            _ => Some(self),
        }
    }
}

fn remove_pod(object: &mut Value, place: usize) {
    let mut all = starts(object);
    all.remove(place);
    match &all[..] {
        [] => remove_field(object, "/metadata/annotations/plimsoll.dev~1starts-on"),
        all => object["metadata"]["annotations"][STARTS_ON] = json!(placement::format(all)),
    }
    let count = if object["kind"] == "Job" { "parallelism" } else { "replicas" };
    object["spec"][count] = json!(object["spec"][count].as_u64().unwrap_or(1).saturating_sub(1));
}

fn remove_field(object: &mut Value, pointer: &str) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    match (object.pointer_mut(parent), key.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => {
            _ = fields.remove(&key.replace("~1", "/").replace("~0", "~"))
        }
        (Some(Value::Array(items)), Ok(place)) if place < items.len() => _ = items.remove(place),
        _ => {}
    }
}
