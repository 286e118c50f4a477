//! Required affinity and anti-affinity between pods.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::PodAffinityTerm;

use super::{ClusterContext, FilterFailure, FitResult, NodeShape, PodShape, Selector, require};

/// A `PodAffinityTerm`: the pods that it selects, and the node label that defines its domains.
#[derive(Debug, PartialEq)]
pub struct Term {
    pods: Selector,
    namespaces: Vec<String>,
    namespace_selector: Option<Selector>,
    topology_key: String,
}

impl Term {
    /// Converts a term of a pod in `own_namespace`. `matchLabelKeys` is not read, because the API
    /// server has already folded it into the selector.
    pub fn new(term: &PodAffinityTerm, own_namespace: &str) -> Self {
        let mut namespaces = term.namespaces.clone().unwrap_or_default();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(own_namespace.to_owned());
        }
        Self {
            pods: Selector::new(term.label_selector.as_ref()),
            namespaces,
            namespace_selector: term.namespace_selector.as_ref().map(|s| Selector::new(Some(s))),
            topology_key: term.topology_key.clone(),
        }
    }

    fn matches(&self, pod: &PodShape, context: &ClusterContext) -> bool {
        let selects_namespace = |selector: &Selector| {
            let labels = context.namespaces.get(&pod.namespace);
            labels.map_or(selector.is_empty(), |labels| selector.matches(labels))
        };
        (self.namespaces.contains(&pod.namespace)
            || self.namespace_selector.as_ref().is_some_and(selects_namespace))
            && self.pods.matches(&pod.labels)
    }
}

/// A set of topology domains, stored as label values by topology key.
#[derive(Default)]
struct Domains(HashMap<String, HashSet<String>>);

impl Domains {
    fn add<'a>(&mut self, key: &str, nodes: impl Iterator<Item = &'a NodeShape>) {
        for value in nodes.filter_map(|node| node.labels.get(key)) {
            self.0.entry(key.to_owned()).or_default().insert(value.clone());
        }
    }

    /// Whether the node is in one of the domains of the topology key `key`.
    fn holds(&self, key: &str, node: &NodeShape) -> bool {
        self.0.get(key).zip(node.labels.get(key)).is_some_and(|(all, value)| all.contains(value))
    }

    fn holds_any(&self, node: &NodeShape) -> bool {
        self.0.keys().any(|key| self.holds(key, node))
    }
}

/// The topology domains that affinity and anti-affinity require or forbid for one pod.
#[derive(Default)]
pub struct AffinityDomains {
    /// The domains with a pod that matches all of this pod's affinity terms.
    affinity: Domains,
    /// The domains with a pod that matches one of this pod's anti-affinity terms.
    anti_affinity: Domains,
    /// The domains with a pod whose own anti-affinity matches this pod.
    existing_anti_affinity: Domains,
}

impl AffinityDomains {
    /// Records that each of `nodes` runs a pod of the shape `other`.
    pub fn note<'a>(
        &mut self,
        pod: &PodShape,
        other: &PodShape,
        nodes: impl Iterator<Item = &'a NodeShape> + Clone,
        context: &ClusterContext,
    ) {
        // An existing pod only counts if it matches all of the affinity terms by itself.
        if pod.affinity.iter().all(|term| term.matches(other, context)) {
            pod.affinity
                .iter()
                .for_each(|term| self.affinity.add(&term.topology_key, nodes.clone()));
        }
        for term in pod.anti_affinity.iter().filter(|term| term.matches(other, context)) {
            self.anti_affinity.add(&term.topology_key, nodes.clone());
        }
        for term in other.anti_affinity.iter().filter(|term| term.matches(pod, context)) {
            self.existing_anti_affinity.add(&term.topology_key, nodes.clone());
        }
    }

    pub fn check_fit(
        &self,
        pod: &PodShape,
        node: &NodeShape,
        context: &ClusterContext,
    ) -> FitResult {
        let terms = || pod.affinity.iter();
        // If no pod matches yet, a pod that matches its own terms may go to any node with the
        // topology labels. Otherwise pods with affinity to each other could never start.
        let is_first = || {
            self.affinity.0.is_empty()
                && terms().all(|term| {
                    node.labels.contains_key(&term.topology_key) && term.matches(pod, context)
                })
        };
        let is_near = terms().all(|term| self.affinity.holds(&term.topology_key, node));
        require(is_near || is_first(), FilterFailure::PodAffinity)?;
        require(!self.anti_affinity.holds_any(node), FilterFailure::PodAntiAffinity)?;
        require(!self.existing_anti_affinity.holds_any(node), FilterFailure::OthersAntiAffinity)
    }
}
