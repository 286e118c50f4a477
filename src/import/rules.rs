//! What the selectors, affinities, spreads and budgets of a dump read of labels.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::{
    dump::Dump,
    fields::{descendants, list, scalar},
    pod_spec::REQUIRED,
    policies::{BUDGET, QUOTA},
};
use crate::k8s::{
    names::label,
    object::{Labels, selects},
};

/// The labels that a controller gives each pod or revision, and would give again with other values.
const CONTROLLERS_LABELS: [&str; 8] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "controller-revision-hash",
    "controller-uid",
    "pod-template-generation",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

#[derive(Default)]
pub struct Rules {
    /// The keys of the labels, of pods, nodes or namespaces, that anything in the dump goes by.
    pub read_keys: BTreeSet<String>,
    /// The keys whose values are compared as numbers.
    pub compared_keys: BTreeSet<String>,
    /// The selectors that pick single pods or revisions, by a label of their controller's.
    fine_selectors: Vec<LabelSelector>,
    /// The selectors by which the imported namespaces' pods depend on those of others, each with the
    /// namespaces that it names. With none, it may select in any.
    far_selectors: Vec<(Vec<String>, LabelSelector)>,
}

impl Rules {
    /// `namespaces` are those that are imported, if not all are.
    pub fn of(dump: &Dump, namespaces: &[String]) -> Self {
        let mut rules = Self::default();
        rules.read_keys.extend([label::ACCELERATOR, label::AWS_ACCELERATOR].map(str::to_owned));
        let of_pods = dump.pods.iter().map(|(key, it)| (key, &it.template));
        let stated =
            dump.controllers.iter().filter_map(|((_, key), it)| Some((key, it.template.as_ref()?)));
        let specs =
            of_pods.chain(stated).map(|(key, it)| (namespaces.contains(&key.namespace), &it.spec));
        for (is_named, spec) in HashSet::<_>::from_iter(specs) {
            rules.add_pod(&spec.parse().unwrap_or_default(), is_named);
        }
        for (_, budget) in dump.all(BUDGET.0, BUDGET.1) {
            rules.add_pod_selector(&budget["spec"]["selector"]);
        }
        let keys = &mut rules.read_keys;
        dump.all(QUOTA.0, QUOTA.1).for_each(|(_, it)| collect_keys(&it["spec"]["selector"], keys));
        for (_, volume) in dump.all("", "PersistentVolume") {
            collect_keys(&volume["spec"]["nodeAffinity"], keys);
            let has_old_zone = volume["metadata"]["labels"][label::BETA_ZONE].is_string();
            keys.extend(has_old_zone.then(|| label::BETA_ZONE.to_owned()));
        }
        dump.all("storage.k8s.io", "StorageClass")
            .for_each(|(_, it)| collect_keys(&it["allowedTopologies"], keys));
        rules
    }

    fn add_pod(&mut self, spec: &Value, is_of_named_namespace: bool) {
        collect_keys(spec, &mut self.read_keys);
        descendants(spec, "labelSelector").into_iter().for_each(|it| self.add_pod_selector(it));
        let expressions = descendants(spec, "matchExpressions").into_iter().flat_map(list);
        let comparisons = expressions.filter(|it| it["operator"] == "Gt" || it["operator"] == "Lt");
        self.compared_keys.extend(comparisons.filter_map(|it| scalar(&it["key"])));
        let terms = descendants(spec, REQUIRED).into_iter().flat_map(list);
        for term in terms.filter(|_| is_of_named_namespace) {
            let named = match &term["namespaceSelector"] {
                Value::Null if list(&term["namespaces"]).is_empty() => continue,
                Value::Null => list(&term["namespaces"]),
                _ => &[],
            };
            let selector = LabelSelector::deserialize(&term["labelSelector"]).ok();
            self.far_selectors
                .extend(selector.map(|it| (named.iter().filter_map(scalar).collect(), it)));
        }
    }

    fn add_pod_selector(&mut self, selector: &Value) {
        let mut keys = BTreeSet::new();
        collect_keys(selector, &mut keys);
        if CONTROLLERS_LABELS.iter().any(|it| keys.contains(*it)) {
            self.fine_selectors.extend(LabelSelector::deserialize(selector));
        }
        self.read_keys.extend(keys);
    }

    /// The keys under which a pod keeps the labels of its real controller, if a selector needs them.
    pub fn other_keys(&self) -> Labels {
        let other = |key: &str| format!("example.com/{}", key.replace('/', "-"));
        let keys = CONTROLLERS_LABELS.iter().filter(|_| !self.fine_selectors.is_empty());
        keys.map(|key| ((*key).to_owned(), other(key))).collect()
    }

    /// The labels of a pod that any rule needs.
    pub fn needed(&self, labels: &Labels) -> Labels {
        let mut read = labels.clone();
        read.retain(|key, _| self.read_keys.contains(key));
        let mut lasting = read.clone();
        lasting.retain(|key, _| !CONTROLLERS_LABELS.contains(&&**key));
        let is_picked =
            self.fine_selectors.iter().any(|it| selects(it, &read) != selects(it, &lasting));
        if is_picked { read } else { lasting }
    }

    /// Whether a pod of an imported namespace must be near this pod of another, or away from it.
    pub fn depend_on(&self, namespace: &str, labels: &Labels) -> bool {
        self.far_selectors.iter().any(|(named, selector)| {
            (named.is_empty() || named.iter().any(|it| it == namespace))
                && selects(selector, labels)
        })
    }
}

/// Adds the key of each label that the selectors, affinities and spreads in a value read.
fn collect_keys(rules: &Value, keys: &mut BTreeSet<String>) {
    list(rules).iter().for_each(|item| collect_keys(item, keys));
    for (name, field) in rules.as_object().into_iter().flatten() {
        match name.as_str() {
            "key" | "topologyKey" => keys.extend(scalar(field)),
            "matchLabelKeys" | "mismatchLabelKeys" => {
                keys.extend(list(field).iter().filter_map(scalar))
            }
            "nodeSelector" | "matchLabels" => {
                keys.extend(field.as_object().into_iter().flat_map(|it| it.keys().cloned()))
            }
            "tolerations" => {}
            _ => collect_keys(field, keys),
        }
    }
}
