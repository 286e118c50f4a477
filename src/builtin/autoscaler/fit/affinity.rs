//! Required affinity and anti-affinity between pods.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::PodAffinityTerm;

use super::{Machinery, Obstacle, Selector, Shape, Surroundings, Verdict, require};

/// Some pods, and the label whose values are the domains that they are near or apart in.
#[derive(Debug, PartialEq)]
pub struct Term {
    pods: Selector,
    namespaces: Vec<String>,
    namespace_selector: Option<Selector>,
    topology_key: String,
}

impl Term {
    /// The API server has already folded `matchLabelKeys` into a pod's selector.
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

    fn matches(&self, pod: &Shape, surroundings: &Surroundings) -> bool {
        let selects_namespace = |selector: &Selector| {
            let labels = surroundings.namespaces.get(&pod.namespace);
            labels.map_or(selector.is_empty(), |labels| selector.matches(labels))
        };
        (self.namespaces.contains(&pod.namespace)
            || self.namespace_selector.as_ref().is_some_and(selects_namespace))
            && self.pods.matches(&pod.labels)
    }
}

/// For each topology key, some of its values.
#[derive(Default)]
struct Domains(HashMap<String, HashSet<String>>);

impl Domains {
    fn add<'a>(&mut self, key: &str, nodes: impl Iterator<Item = &'a Machinery>) {
        for value in nodes.filter_map(|node| node.labels.get(key)) {
            self.0.entry(key.to_owned()).or_default().insert(value.clone());
        }
    }

    fn holds(&self, key: &str, node: &Machinery) -> bool {
        self.0.get(key).zip(node.labels.get(key)).is_some_and(|(all, value)| all.contains(value))
    }

    fn holds_any(&self, node: &Machinery) -> bool {
        self.0.keys().any(|key| self.holds(key, node))
    }
}

/// Where the pods are that one pod seeks, shuns, or is shunned by.
#[derive(Default)]
pub struct Neighbours {
    sought: Domains,
    shunned: Domains,
    shunning: Domains,
}

impl Neighbours {
    /// Takes in that each of `nodes` has a pod like `other`.
    pub fn note<'a>(
        &mut self,
        pod: &Shape,
        other: &Shape,
        nodes: impl Iterator<Item = &'a Machinery> + Clone,
        surroundings: &Surroundings,
    ) {
        // One and the same pod must satisfy every term.
        if pod.affinity.iter().all(|term| term.matches(other, surroundings)) {
            pod.affinity.iter().for_each(|term| self.sought.add(&term.topology_key, nodes.clone()));
        }
        for term in pod.anti_affinity.iter().filter(|term| term.matches(other, surroundings)) {
            self.shunned.add(&term.topology_key, nodes.clone());
        }
        for term in other.anti_affinity.iter().filter(|term| term.matches(pod, surroundings)) {
            self.shunning.add(&term.topology_key, nodes.clone());
        }
    }

    pub fn admit(&self, pod: &Shape, node: &Machinery, surroundings: &Surroundings) -> Verdict {
        let terms = || pod.affinity.iter();
        // The first of some pods that seek each other may go anywhere.
        let is_first = || {
            self.sought.0.is_empty()
                && terms().all(|term| {
                    node.labels.contains_key(&term.topology_key) && term.matches(pod, surroundings)
                })
        };
        let is_near = terms().all(|term| self.sought.holds(&term.topology_key, node));
        require(is_near || is_first(), Obstacle::PodAffinity)?;
        require(!self.shunned.holds_any(node), Obstacle::PodAntiAffinity)?;
        require(!self.shunning.holds_any(node), Obstacle::OthersAntiAffinity)
    }
}
