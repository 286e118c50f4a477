//! Comparing the names that steps spell out with those in the record.

use std::collections::BTreeSet;

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::{
    changes,
    texts::{pattern_slip, text_slip},
};
use crate::{
    input::{
        manifest::ObjectRef,
        spelling::{is_near_miss, near_miss},
    },
    judge::Entries,
    k8s::{
        hpa,
        names::STATUS_CONFIG_MAP,
        node::NodeExt,
        object::{Key, Object},
    },
    record::{Change, GroupFact, LogLine, Role},
    steps::{
        facts::{Document, Fact, Name, UPSTREAM_TAINTS, upstream_annotations},
        known_reasons,
    },
    subject::Setting,
    suite::Scenario,
    time::duration,
};

/// The shortest key that counts as a part of a longer one. A shorter key may match by chance.
const SHORTEST_PART: usize = 6;

/// Describes a misspelt name in a step that expects something to be absent, if there is one. Such a
/// step would have passed whatever happened.
pub fn slip_behind_pass(facts: &[Fact], scenario: &Scenario, entries: &Entries) -> Option<String> {
    facts.iter().find_map(|fact| match fact {
        Fact::Denies(Name::Object(object)) => {
            // A scenario that names two objects of one name with their namespaces has not confused
            // them.
            let is_told_apart = |twin: &Key| {
                object.namespace.is_some() && scenario.facts().any(|(_, fact)| names(fact, twin))
            };
            object_slip(object, entries, is_told_apart)
        }
        Fact::Denies(name) => slip(name, entries),
        _ => None,
    })
}

/// Describes a wrong name that explains a step's failure, if there is one. With `has_programs`, an
/// object that no step made is no mistake, since the subject may be meant to make it.
pub fn slip_behind_failure(
    facts: &[Fact],
    scenario: &Scenario,
    entries: &Entries,
    is_set_up: bool,
    has_programs: bool,
) -> Option<String> {
    // A profile's names are the specification, so there a near miss is the subject's mistake.
    let is_of_profile = scenario.tagged("profile").next().is_some();
    facts.iter().find_map(|fact| match fact {
        Fact::Names(Name::Group(name)) if is_set_up => {
            let groups = groups(entries);
            let cure = near_miss(name, &groups).map_or("make it first".into(), |it| suggest(it));
            (!groups.contains(name.as_str()))
                .then(|| format!("the scenario has made no node group \"{name}\"; {cure}"))
        }
        Fact::Names(Name::Object(object)) | Fact::Awaits(object) if !is_of_profile => {
            let (kind, key) = (&object.kind, object.presumed_key());
            let is_unmade = || {
                let is_sought = is_set_up || matches!(fact, Fact::Awaits(_));
                is_sought
                    && object.is_made_by_steps()
                    && !changes(entries)
                        .filter_map(object_of)
                        .any(|it| it == (kind.clone(), key.clone()))
            };
            object_slip(object, entries, |_| object.namespace.is_some()).or_else(|| {
                (is_unmade() && !has_programs)
                    .then(|| format!("the scenario has made no {kind} \"{key}\"; make it first"))
            })
        }
        Fact::Names(name) if !is_of_profile && !is_upstreams(name) => slip(name, entries),
        _ => None,
    })
}

/// Whether upstream uses this name. If so it is spelt right, and a subject that differs is at
/// fault.
fn is_upstreams(name: &Name) -> bool {
    let is_annotation = |key: &String| upstream_annotations().any(|known| known == key);
    match name {
        Name::EventReason(reason) => known_reasons().any(|known| known == reason),
        Name::Taint(key) => UPSTREAM_TAINTS.contains(&key.as_str()),
        Name::Argument(text) => {
            text.starts_with("--") && Setting::from_arg(text).is_upstream_flag()
        }
        Name::MachineAnnotation(key) => is_annotation(key),
        Name::Field(_, path) => path.last().is_some_and(is_annotation),
        _ => false,
    }
}

fn suggest(name: &str) -> String {
    format!("write \"{name}\"")
}

/// Describes the mistake, if `name` never appears in the record but a similar name does.
fn slip(name: &Name, entries: &Entries) -> Option<String> {
    let (what, written, meant) = match name {
        Name::Group(_) | Name::Object(_) => return None,
        Name::EventReason(reason) => {
            let reasons = events(entries).filter_map(|event| event.reason.as_deref()).collect();
            ("event reason", reason, key_meant(reason, reasons, known_reasons())?)
        }
        Name::HpaReason(reason) => {
            ("reason", reason, near_miss(reason, hpa_reasons(entries))?.into())
        }
        Name::Taint(key) => ("taint", key, key_meant(key, taints(entries), UPSTREAM_TAINTS)?),
        Name::MachineAnnotation(key) => {
            let keys = machines(entries).flat_map(|machine| machine.annotations().keys());
            (
                "annotation",
                key,
                key_meant(key, keys.map(String::as_str).collect(), upstream_annotations())?,
            )
        }
        Name::Argument(argument) => ("argument", argument, argument_meant(argument, entries)?),
        Name::Field(document, path) => {
            let (key, meant) = field_meant(
                path,
                &documents(document, entries),
                matches!(document, Document::AutoscalerStatus),
            )?;
            ("field", key, meant)
        }
        Name::EventText(text) => {
            return text_slip(
                text,
                &events(entries).filter_map(|it| it.message.as_deref()).collect(),
            );
        }
        Name::MachineError(text) => {
            return text_slip(
                text,
                &machines(entries).filter_map(|it| it.error_message()).collect(),
            );
        }
        // A step may look for something in a line's header, which the messages lack.
        Name::LogText(text) if log(entries).any(|line| line.text.contains(text)) => return None,
        Name::LogText(text) => {
            let slip = text_slip(text, &log(entries).map(LogLine::message).collect())?;
            return Some(format!(
                "{slip}, or use a regular expression, with `(?-i)` first for an exact letter case"
            ));
        }
        Name::LogPattern(pattern) => {
            return pattern_slip(pattern, &log(entries).map(LogLine::message).collect());
        }
    };
    Some(format!(
        "the {what} \"{written}\" never appears in this scenario, but \"{meant}\" does; check its spelling"
    ))
}

/// The key among `known` that `key` was probably meant to be. A key is often written without its
/// prefix, and one of upstream's names only in part.
fn key_meant(
    key: &str,
    known: BTreeSet<&str>,
    upstreams: impl IntoIterator<Item = &'static str>,
) -> Option<String> {
    let upstreams: Vec<_> = upstreams.into_iter().collect();
    let is_whole_of = |name: &&&str| {
        name.split_once('/').is_some_and(|(_, rest)| rest == key)
            || name.contains(key)
                && upstreams.contains(name)
                && !upstreams.contains(&key)
                && key.len() >= SHORTEST_PART
    };
    let meant = near_miss(key, &known).or_else(|| known.iter().find(is_whole_of));
    meant.filter(|_| !known.contains(key)).map(|meant| (*meant).to_owned())
}

/// The autoscaler's argument that `argument` was probably meant to be, unless it matches one.
fn argument_meant(argument: &str, entries: &Entries) -> Option<String> {
    let (flag, value) = argument.split_once('=').map_or((argument, None), |(a, b)| (a, Some(b)));
    let lists = changes(entries).filter_map(|change| match change {
        Change::Autoscaler(arguments) => arguments.as_ref(),
        _ => None,
    });
    let mut meant = None;
    for list in lists {
        for (place, actual) in list.iter().enumerate() {
            let next = list.get(place + 1).filter(|next| !next.starts_with('-'));
            let (own_flag, own_value) =
                actual.split_once('=').unwrap_or((actual, next.map_or("true", String::as_str)));
            if actual == argument || (own_flag == flag && value.is_none()) {
                return None;
            }
            let is_alike = |value: &str| {
                let [ours, theirs] = [value, own_value].map(|it| duration::parse_go(it).ok());
                value == own_value
                    || is_near_miss(value, own_value)
                    || (ours.is_some() && ours == theirs)
            };
            if (own_flag == flag || is_near_miss(flag, own_flag)) && value.is_none_or(is_alike) {
                meant = Some(actual.clone());
            }
        }
    }
    meant
}

/// The first key on `path` that no document has had, and the key that was probably meant.
fn field_meant<'a>(
    path: &'a [String],
    documents: &[Value],
    is_status: bool,
) -> Option<(&'a String, String)> {
    let mut level: Vec<_> = documents.iter().collect();
    for key in path {
        let items = level.into_iter().flat_map(|value| match value {
            Value::Array(items) => items.as_slice(),
            other => std::slice::from_ref(other),
        });
        let maps: Vec<_> = items.filter_map(Value::as_object).collect();
        let keys = maps.iter().flat_map(|map| map.keys().map(String::as_str)).collect();
        if let Some(meant) = key_meant(key, keys, upstream_annotations()) {
            return Some((key, meant));
        }
        // A path written with dots is one key to YAML, and a top-level key may belong further down.
        let is_absent = !maps.iter().any(|map| map.contains_key(key));
        let first = key.split_once('.').map(|(first, _)| first);
        if let Some(first) =
            first.filter(|it| is_absent && maps.iter().any(|map| map.contains_key(*it)))
        {
            return Some((key, first.to_owned()));
        }
        let mut fields = maps
            .iter()
            .flat_map(|map| map.iter())
            .filter(|_| is_absent && is_status && key == &path[0]);
        if let Some((parent, _)) = fields.find(|(_, field)| field.get(key).is_some()) {
            return Some((key, format!("{parent}: {{{key}: …}}")));
        }
        level = maps.into_iter().filter_map(|map| map.get(key)).collect();
    }
    None
}

/// Every version of `document` in the record, as JSON.
fn documents(document: &Document, entries: &Entries) -> Vec<Value> {
    // The lint has checked these kinds' fields, except the keys of labels and annotations.
    let keys = |object: &kube::api::ObjectMeta| json!({"metadata": {"labels": object.labels, "annotations": object.annotations}});
    let read = |change: &Change| match (document, change) {
        (Document::OfKind(wanted), Change::Object { kind, update })
            if *wanted == kind.to_string() =>
        {
            Some(json!(*update.object))
        }
        (Document::OfKind(kind), Change::Node(it)) if kind == "Node" => {
            Some(keys(it.object.meta()))
        }
        (Document::OfKind(kind), Change::Pod(it)) if kind == "Pod" => Some(keys(it.object.meta())),
        (Document::OfKind(kind), Change::Machine(it)) if kind == "Machine" => {
            Some(keys(it.object.meta()))
        }
        (Document::AutoscalerStatus, Change::Object { update, .. })
            if update.object.name() == STATUS_CONFIG_MAP =>
        {
            serde_saphyr::from_str(update.object.data["data"]["status"].as_str()?).ok()
        }
        (Document::Reply, Change::Reply { reply, .. }) => reply.as_ref().as_ref().ok().cloned(),
        _ => None,
    };
    changes(entries).filter_map(read).collect()
}

/// Describes the mistake, if the object never existed but one of its kind has a similar name, or
/// the same name in another namespace.
fn object_slip(
    object: &ObjectRef,
    entries: &Entries,
    is_told_apart: impl Fn(&Key) -> bool,
) -> Option<String> {
    let (kind, wanted) = (&object.kind, object.presumed_key());
    let known: BTreeSet<_> = changes(entries)
        .filter_map(object_of)
        .filter_map(|(own_kind, key)| (own_kind == *kind).then_some(key))
        .collect();
    let is_in_place = |key: &Key| key.namespace.is_empty() || key.namespace == wanted.namespace;
    if known.iter().any(|key| key.name == wanted.name && is_in_place(key)) {
        return None;
    }
    let is_misplaced = |key: &Key| {
        key.name == wanted.name
            && (is_near_miss(&wanted.namespace, &key.namespace) || !is_told_apart(key))
    };
    let meant =
        known.iter().find(|key| is_misplaced(key) || is_near_miss(&wanted.name, &key.name))?;
    let written = if meant.namespace.is_empty() { wanted.name } else { wanted.to_string() };
    Some(format!(
        "there has never been a {kind} \"{written}\" in this scenario; {}",
        suggest(&meant.to_string())
    ))
}

/// Whether the fact refers to the object with this key.
fn names(fact: &Fact, key: &Key) -> bool {
    matches!(fact, Fact::Makes(it) | Fact::Awaits(it) | Fact::Names(Name::Object(it)) if it.presumed_key() == *key)
}

/// The kind and the key of the object that a change is about.
fn object_of(change: &Change) -> Option<(String, Key)> {
    let (kind, key) = match change {
        Change::Deployment(update) => ("Deployment", update.object.key()),
        Change::Hpa(update) => (hpa::KIND, update.object.key()),
        Change::Host(update) => ("BareMetalHost", update.object.key()),
        Change::MachineSet(update) => ("MachineSet", update.object.key()),
        Change::Machine(update) => ("Machine", update.object.key()),
        Change::Node(update) => ("Node", update.object.key()),
        Change::Pod(update) => ("Pod", update.object.key()),
        Change::Object { kind, update } => return Some((kind.to_string(), update.object.key())),
        _ => return None,
    };
    Some((kind.to_owned(), key))
}

fn groups(entries: &Entries) -> BTreeSet<&str> {
    let groups = changes(entries).filter_map(|change| match change {
        Change::Group { name, facts }
            if facts.iter().any(|it| matches!(it, GroupFact::Size { .. })) =>
        {
            Some(name.as_str())
        }
        _ => None,
    });
    groups.collect()
}

fn events(entries: &Entries) -> impl Iterator<Item = &k8s_openapi::api::core::v1::Event> {
    changes(entries).filter_map(|change| match change {
        Change::Event(event) => Some(&**event),
        _ => None,
    })
}

fn machines(entries: &Entries) -> impl Iterator<Item = &crate::k8s::crds::machine::Machine> {
    changes(entries).filter_map(|change| match change {
        Change::Machine(update) => Some(&*update.object),
        _ => None,
    })
}

/// The autoscaler's log lines.
fn log(entries: &Entries) -> impl Iterator<Item = &LogLine> {
    changes(entries).filter_map(|change| match change {
        Change::Log(line) if line.component.role == Role::Autoscaler => Some(line),
        _ => None,
    })
}

fn taints(entries: &Entries) -> BTreeSet<&str> {
    let taints = changes(entries).flat_map(|change| match change {
        Change::Node(update) => update.object.taints(),
        _ => &[],
    });
    taints.map(|taint| taint.key.as_str()).collect()
}

fn hpa_reasons(entries: &Entries) -> impl Iterator<Item = &str> {
    let conditions = changes(entries).filter_map(|change| match change {
        Change::Hpa(update) => update.object.status.as_ref()?.conditions.as_ref(),
        _ => None,
    });
    conditions.flatten().filter_map(|condition| condition.reason.as_deref())
}
