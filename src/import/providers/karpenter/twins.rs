//! Further pools for the pending pods that a real pool could serve and its simulation cannot.
//!
//! A real pool gives each node any labels and any size that its requirements allow. A simulated one has
//! one set of labels and a few types, so with it alone no autoscaler would owe such a pod a node.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{NodeSelectorRequirement as Rule, PodSpec};
use serde::Deserialize;
use serde_json::Value;

use super::{API, Fleet, Group, GroupNames, Template, Type, allowed, guess_type};
use crate::{
    import::{Context, rows},
    k8s::{
        crds::karpenter::{CAPACITY_TYPE_LABEL, MIN_SIZE, POOL_LABEL},
        names::label,
        object::{Key, Labels, labels},
        quantity::{Amount, Resources},
        requests::requests,
        suitability::{holds, objection, shortage},
    },
    providers::karpenter::{ON_DEMAND, TYPES_COLUMN},
    sim::Hardware,
};

/// The most CPUs of a type that is guessed. Each comes with 4Gi.
const MOST_CPUS: i64 = 128;
/// The CPUs that a guessed type has for daemons.
const SPARE_CPUS: i64 = 2;
/// The words in the keys of the requirements that bound a node's size.
const SIZE_WORDS: [&str; 5] = ["instance-type", "-cpu", "-memory", "-size", "sku-name"];

pub fn add(
    cx: &mut Context<'_>,
    fleet: &mut Fleet,
    types: &mut BTreeMap<String, Type>,
    names: &mut GroupNames,
) {
    let waiting = cx.dump.pods.values().filter(|it| it.node.is_none() && !it.has_ended);
    let specs = BTreeSet::from_iter(waiting.map(|it| &it.template.spec));
    let real_pools = fleet.groups.len();
    for pod in specs.into_iter().filter_map(|it| serde_json::from_str::<PodSpec>(it).ok()) {
        if fleet.groups.iter().any(|group| serves(cx, group, &pod)) {
            continue;
        }
        let twin = fleet.groups[..real_pools].iter().find_map(|it| twin(cx, it, &pod, types));
        if let Some(mut twin) = twin {
            twin.name = names.of(cx, &twin.id);
            let note = "These pools stand for nodes that a real pool could launch for a pending \
                 pod, and had not";
            cx.notes.about(note, &twin.name);
            fleet.groups.push(twin);
        }
    }
    // A pod that selects a pool by its name must find that pool's twins too.
    if fleet.groups.len() > real_pools && cx.rules.read_keys.contains(POOL_LABEL) {
        cx.names.other_keys.insert(POOL_LABEL.to_owned(), "example.com/nodepool".to_owned());
        for group in &mut fleet.groups {
            group.template.labels.insert(POOL_LABEL.to_owned(), group.id.clone());
        }
    }
}

/// The labels that the simulated pool's next node is sure to have.
fn next_labels(cx: &Context<'_>, group: &Group) -> Labels {
    let mut all = labels(label::PLATFORM);
    let nodes = Vec::from_iter(group.nodes.iter().map(|name| &cx.dump.nodes[name].labels));
    let shared = nodes.first().into_iter().flat_map(|first| first.iter()).filter(|(key, value)| {
        is_pools_own(cx, key) && nodes.iter().all(|it| it.get(*key) == Some(value))
    });
    all.extend(shared.map(|(key, value)| (key.clone(), value.clone())));
    all.extend(group.next_node.iter().flat_map(|(_, given)| given.clone()));
    all.extend(group.template.labels.clone());
    all
}

/// Whether a simulated pool can give its nodes this label.
fn is_pools_own(cx: &Context<'_>, key: &str) -> bool {
    rows::is_users_label(key) || cx.names.other_keys.contains_key(key)
}

fn serves(cx: &Context<'_>, group: &Group, pod: &PodSpec) -> bool {
    objection(pod, &next_labels(cx, group), &group.template.taints).is_none()
        && group
            .next_node
            .iter()
            .all(|(size, _)| shortage(&requests(pod), &size.allocatable).is_none())
}

/// An empty pool like `group`, whose next node is one that the real pool could launch for the pod.
fn twin(
    cx: &mut Context<'_>,
    group: &Group,
    pod: &PodSpec,
    types: &mut BTreeMap<String, Type>,
) -> Option<Group> {
    let pool = cx.dump.get(API, "NodePool", &Key::new("", &group.id))?;
    // A pool in a dump of `plimsoll up` has no more to give than the dump shows.
    if group.may_be_full || pool["metadata"]["annotations"][MIN_SIZE].is_string() {
        return None;
    }
    let rules = Vec::<Rule>::deserialize(&pool["spec"]["template"]["spec"]["requirements"]);
    let rules = rules.unwrap_or_default();
    let wished = terms(pod).into_iter().find_map(|term| wished_labels(group, &rules, &term))?;
    let mut all = next_labels(cx, group);
    all.extend(wished.clone());
    if objection(pod, &all, &group.template.taints).is_some() {
        return None;
    }
    let name = pick_type(&rules, pool, &all, &wished, &requests(pod), types)?;
    let usual_zone = || types.values().find_map(|it| it.zones.first()).cloned();
    let zone = (all.get(label::ZONE).cloned())
        .or_else(|| allowed(pool, label::ZONE).into_iter().next())
        .or_else(usual_zone)?;
    types.get_mut(&name)?.zones.insert(zone.clone());
    let (size, given) = types[&name].next_node(&name, &group.id, Some(&zone));
    let mut own = all.clone();
    own.retain(|key, _| is_pools_own(cx, key) && cx.rules.read_keys.contains(key));
    all.extend(given);
    Some(Group {
        id: group.id.clone(),
        bounds: group.bounds.map(|(_, max)| (0, max)),
        template: Template { hardware: None, labels: own, taints: group.template.taints.clone() },
        own_cells: vec![
            (TYPES_COLUMN, cx.names.value(label::INSTANCE_TYPE, &name)),
            ("zone", cx.names.value(label::ZONE, &zone)),
        ],
        next_node: Some((size, all)),
        ..Group::default()
    })
}

/// The pod's rules on a node's labels, once for each term of its affinity.
fn terms(pod: &PodSpec) -> Vec<Vec<Rule>> {
    let selected = Vec::from_iter(pod.node_selector.iter().flatten().map(|(key, value)| Rule {
        key: key.clone(),
        operator: "In".to_owned(),
        values: Some(vec![value.clone()]),
    }));
    let affinity = pod.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
    match affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()) {
        Some(required) => (required.node_selector_terms.iter())
            .map(|term| {
                selected.iter().chain(term.match_expressions.iter().flatten()).cloned().collect()
            })
            .collect(),
        None => vec![selected],
    }
}

/// A value that the pod and the pool both allow, for each label that the pod reads and the pool can choose.
fn wished_labels(group: &Group, of_pool: &[Rule], of_pod: &[Rule]) -> Option<Labels> {
    let mut wished = Labels::new();
    for Rule { key, operator, .. } in of_pod {
        let of_cloud = [label::ZONE, label::ARCH, label::INSTANCE_TYPE, CAPACITY_TYPE_LABEL];
        let is_open = of_pool.iter().any(|it| it.key == *key)
            || of_cloud.contains(&&**key)
            || key.starts_with("karpenter.") && rows::is_users_label(key);
        if !is_open || operator == "DoesNotExist" || group.template.labels.contains_key(key) {
            continue;
        }
        let rules = Vec::from_iter(of_pod.iter().chain(of_pool).filter(|it| it.key == *key));
        let named = rules.iter().flat_map(|rule| rule.values.iter().flatten()).flat_map(|value| {
            let near =
                value.parse::<i32>().into_iter().map(i64::from).flat_map(|it| [it + 1, it - 1]);
            [value.clone()].into_iter().chain(near.map(|it| it.to_string()))
        });
        let is_allowed =
            |value: &String| rules.iter().all(|it| holds(it, &labels([(&**key, &**value)])));
        let usual = (key == CAPACITY_TYPE_LABEL).then(|| ON_DEMAND.to_owned());
        match named.chain(usual).find(is_allowed) {
            Some(value) => _ = wished.insert(key.clone(), value),
            None if operator == "In" => return None,
            None => {}
        }
    }
    Some(wished)
}

/// The name of a type with room for `wanted`: a known one, or else a new one if the pool may have such.
fn pick_type(
    rules: &[Rule],
    pool: &Value,
    all: &Labels,
    wished: &Labels,
    wanted: &Resources,
    types: &mut BTreeMap<String, Type>,
) -> Option<String> {
    let (listed, architecture) = (allowed(pool, label::INSTANCE_TYPE), all.get(label::ARCH)?);
    let is_bounded = rules.iter().any(|rule| SIZE_WORDS.iter().any(|it| rule.key.contains(it)));
    let is_right = |(name, own): &(&String, &Type)| {
        let is_allowed =
            !is_bounded || listed.contains(name) || all.get(label::INSTANCE_TYPE) == Some(name);
        is_allowed
            && wished.get(label::INSTANCE_TYPE).is_none_or(|it| it == *name)
            && own.architecture() == architecture
            && shortage(wanted, &own.size.allocatable).is_none()
    };
    if let Some((name, _)) =
        types.iter().filter(is_right).max_by_key(|(_, it)| it.size.allocatable.get("cpu"))
    {
        return Some(name.clone());
    } else if is_bounded || wished.contains_key(label::INSTANCE_TYPE) {
        return None;
    }
    let with = |cpus: i64| Hardware {
        cpu: Amount::whole(cpus),
        memory: Amount::whole(cpus << 32),
        ..Hardware::default()
    };
    let mut sizes = (2..=MOST_CPUS.ilog2()).map(|power| 1 << power);
    let cpus =
        sizes.find(|cpus| shortage(wanted, &with(cpus - SPARE_CPUS).allocatable()).is_none())?;
    Some(guess_type(types, &with(cpus), Some(architecture)))
}
