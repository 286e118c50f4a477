//! Selectors and tolerations that narrowly miss a label or a taint of the scenario.
//!
//! A pod with one fits no node, and a budget with one protects no pod.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Notes;
use crate::{
    api::{names::label, schema::Purpose, spelling::near_miss},
    steps::facts::Fact,
    suite::Scenario,
};

const NODE_LABELS: [&str; 6] =
    [label::HOSTNAME, label::OS, label::ARCH, label::ZONE, label::REGION, label::INSTANCE_TYPE];

/// The values that each key of a label or a taint is given.
type Marks<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;
/// A key, and its value if one is named.
type Pair<'a> = (&'a str, Option<&'a str>);

pub fn check(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut given, mut selected) = (Vec::new(), Vec::new());
    for (line, draft) in scenario.drafts().filter(|(_, it)| it.purpose != Purpose::Pattern) {
        let mut own = Vec::new();
        collect(&draft.body, &mut given, &mut own);
        selected.extend(own.into_iter().map(|pair| (line, pair)));
    }
    if selected.is_empty() {
        return;
    }
    let mut marks: Marks<'_> = NODE_LABELS.map(|key| (key, BTreeSet::new())).into();
    let of_steps = scenario.facts().filter_map(|(_, fact)| match fact {
        Fact::MarksNodes(key, value) => Some((key.as_str(), Some(value.as_str()))),
        Fact::Makes(it) if it.kind == "Deployment" => Some(("app", Some(it.name.as_str()))),
        _ => None,
    });
    for (key, value) in of_steps.chain(given) {
        marks.entry(key).or_default().extend(value);
    }
    for (line, (key, value)) in selected {
        let of_key = near_miss(key, marks.keys()).map(|meant| (key, *meant));
        let of_value = || Some((value?, *near_miss(value?, marks.get(key)?)?));
        if let Some((written, meant)) = of_key.or_else(of_value) {
            let cure = format!("write \"{meant}\"");
            notes.error(
                line,
                format!("no label or taint of this scenario has \"{written}\"; {cure}"),
            );
        }
    }
}

fn collect<'a>(value: &'a Value, given: &mut Vec<Pair<'a>>, selected: &mut Vec<Pair<'a>>) {
    value.as_array().into_iter().flatten().for_each(|item| collect(item, given, selected));
    for (name, field) in value.as_object().into_iter().flatten() {
        match name.as_str() {
            "labels" | "taints" => given.extend(pairs(field)),
            "nodeSelector" | "matchLabels" | "matchExpressions" | "tolerations" => {
                selected.extend(pairs(field));
            }
            "topologyKey" => selected.extend(field.as_str().map(|key| (key, None))),
            _ => collect(field, given, selected),
        }
    }
}

/// Reads a map, or a list of entries with a `key` and a `value` or `values`.
fn pairs(field: &Value) -> impl Iterator<Item = Pair<'_>> {
    let of_map = field.as_object().into_iter().flatten();
    let of_list = field.as_array().into_iter().flatten().flat_map(|entry| {
        let values = entry["values"].as_array().into_iter().flatten().chain([&entry["value"]]);
        values.filter_map(|value| Some((entry["key"].as_str()?, value.as_str())))
    });
    of_map.map(|(key, value)| (key.as_str(), value.as_str())).chain(of_list)
}
