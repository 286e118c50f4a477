//! Finding names in YAML that are near misses of a name that the scenario defines, or that the
//! upstream autoscaler reads.
//!
//! A pod with a misspelt selector fits no node, and an HPA with a misspelt metric never acts. A
//! name that is far from all others may be meant to be missing, so it is left alone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Notes;
use crate::{
    input::{schema::Purpose, spelling::near_miss},
    k8s::{
        names::{annotation::STARTS_ON, label},
        quantity::Amount,
    },
    steps::{
        amount_of,
        facts::{Fact, upstream_annotations},
    },
    suite::{IMPORTED, Scenario},
};

/// The well-known node labels, which a scenario may select by without defining them.
const NODE_LABELS: [&str; 6] =
    [label::HOSTNAME, label::OS, label::ARCH, label::ZONE, label::REGION, label::INSTANCE_TYPE];
const WORKER: &str = "node-role.kubernetes.io/worker";

/// The set of names that a name belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope<'a> {
    /// The keys of labels and taints, which this check treats as one set.
    Key,
    /// The values of the label or taint with this key.
    ValueOf(&'a str),
    Annotation,
    Metric,
    Scheduler,
    /// The names of the objects of this kind.
    Kind(&'a str),
}

type Name<'a> = (Scope<'a>, &'a str);

/// What a walk over a scenario's YAML has collected.
#[derive(Default)]
struct Found<'a> {
    /// The names that the YAML defines, in labels and taints.
    given: Vec<Name<'a>>,
    /// The names that the YAML refers to.
    used: Vec<Name<'a>>,
    /// Warnings about memory quantities that seem to have the wrong unit.
    odd_amounts: Vec<String>,
}

pub fn check(scenario: &Scenario, notes: &mut Notes<'_>) {
    let (mut found, mut used) = (Found::default(), Vec::new());
    for (line, draft) in scenario.drafts().filter(|(_, it)| it.purpose != Purpose::Pattern) {
        found.walk(&draft.body);
        used.extend(found.used.drain(..).map(|name| (line, name)));
        found.odd_amounts.drain(..).for_each(|warning| notes.warn(line, warning));
    }
    for (line, fact) in scenario.facts() {
        if let Fact::Selects(key, value) = fact {
            used.extend(pair(key, Some(value)).map(|name| (line, name)));
        }
    }
    if used.is_empty() {
        return;
    }
    let known = known_names(scenario, found.given);
    for (line, (scope, written)) in used {
        if let Some(meant) = known.get(&scope).and_then(|names| near_miss(written, names)) {
            let problem = format!("nothing in this scenario is named \"{written}\"");
            match scenario.tags.iter().any(|tag| tag == IMPORTED) {
                true => notes.warn(line, format!("{problem}, but something is named \"{meant}\"")),
                false => notes.error(line, format!("{problem}; write \"{meant}\"")),
            }
        } else if written == WORKER && !known[&Scope::Key].contains(WORKER) {
            let advice = "add it to a group's `labels`";
            notes.warn(line, format!("no node has the label {WORKER} by itself; {advice}"));
        }
    }
}

/// Groups by scope the given `names`, the well-known names, and those that the steps define.
fn known_names<'a>(
    scenario: &'a Scenario,
    mut names: Vec<Name<'a>>,
) -> BTreeMap<Scope<'a>, BTreeSet<&'a str>> {
    names.extend(NODE_LABELS.map(|key| (Scope::Key, key)));
    names.extend(upstream_annotations().map(|key| -> Name<'a> { (Scope::Annotation, key) }));
    names.push((Scope::Annotation, STARTS_ON));
    names.push((Scope::Scheduler, "default-scheduler"));
    for (_, fact) in scenario.facts() {
        match fact {
            Fact::MarksNodes(key, value) => names.extend(pair(key, Some(value))),
            Fact::SetsMetric(name) => names.push((Scope::Metric, name)),
            Fact::MakesGroup { name, .. } => names.push((Scope::Kind("MachineSet"), name)),
            Fact::Makes(object) => {
                names.push((Scope::Kind(&object.kind), &object.name));
                // The step that makes a Deployment labels its pods `app=NAME`.
                if object.kind == "Deployment" {
                    names.extend(pair("app", Some(&object.name)));
                }
            }
            _ => {}
        }
    }
    let mut known = BTreeMap::<_, BTreeSet<_>>::new();
    names.into_iter().for_each(|(scope, name)| _ = known.entry(scope).or_default().insert(name));
    known
}

impl<'a> Found<'a> {
    fn walk(&mut self, value: &'a Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.walk(item));
        for (name, field) in value.as_object().into_iter().flatten() {
            let mut uses = |scope, name: &'a Value| {
                self.used.extend(name.as_str().map(|name| (scope, name)));
            };
            match name.as_str() {
                "topologyKey" => uses(Scope::Key, field),
                "schedulerName" => uses(Scope::Scheduler, field),
                "claimName" => uses(Scope::Kind("PersistentVolumeClaim"), field),
                "priorityClassName" => uses(Scope::Kind("PriorityClass"), field),
                "storageClassName" => uses(Scope::Kind("StorageClass"), field),
                "metric" => uses(Scope::Metric, &field["name"]),
                "scaleTargetRef" | "describedObject" => {
                    uses(Scope::Kind(field["kind"].as_str().unwrap_or_default()), &field["name"]);
                }
                "annotations" => {
                    let keys = field.as_object().into_iter().flat_map(|map| map.keys());
                    self.used.extend(keys.map(|key| (Scope::Annotation, key.as_str())));
                }
                "labels" | "taints" => self.given.extend(pairs(field)),
                "nodeSelector" | "matchLabels" | "matchExpressions" | "tolerations" => {
                    self.used.extend(pairs(field));
                }
                "requests" | "limits" => self.odd_amounts.extend(odd_memory(&field["memory"])),
                _ => self.walk(field),
            }
        }
    }
}

/// Returns a warning if a memory quantity seems to have the wrong unit. It is no error, because
/// real manifests do ask for `128m` of memory and Kubernetes accepts that.
fn odd_memory(amount: &Value) -> Option<String> {
    let text = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
    text.parse::<Amount>().ok().and(amount_of("memory", &text).err())
}

/// The names in one label or taint: its key, and its value if it has one.
fn pair<'a>(key: &'a str, value: Option<&'a str>) -> impl Iterator<Item = Name<'a>> {
    [(Scope::Key, key)].into_iter().chain(value.map(|value| (Scope::ValueOf(key), value)))
}

/// Reads a map, or a list of entries with a `key` and a `value` or `values`.
fn pairs(field: &Value) -> impl Iterator<Item = Name<'_>> {
    let of_map = field.as_object().into_iter().flatten().map(|(key, it)| (key.as_str(), it));
    let of_list = field.as_array().into_iter().flatten().flat_map(|entry| {
        let values = entry["values"].as_array().into_iter().flatten().chain([&entry["value"]]);
        values.filter_map(|value| Some((entry["key"].as_str()?, value)))
    });
    of_map.chain(of_list).flat_map(|(key, value)| pair(key, value.as_str()))
}
