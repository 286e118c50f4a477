//! Topology spread constraints.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::TopologySpreadConstraint;

use super::{Machinery, Obstacle, Selector, Shape, Verdict, require};
use crate::k8s::object::Labels;

#[derive(Debug, PartialEq)]
pub struct Constraint {
    pods: Selector,
    topology_key: String,
    max_skew: usize,
    min_domains: usize,
    honours_affinity: bool,
    honours_taints: bool,
}

impl Constraint {
    /// `None` for a mere preference.
    pub fn new(rule: &TopologySpreadConstraint, own_labels: &Labels) -> Option<Self> {
        let keys = rule.match_label_keys.iter().flatten();
        let shared = keys.filter_map(|key| own_labels.get_key_value(key));
        (rule.when_unsatisfiable == "DoNotSchedule").then(|| Self {
            pods: Selector::new(rule.label_selector.as_ref()).and_equal(shared),
            topology_key: rule.topology_key.clone(),
            max_skew: rule.max_skew.unsigned_abs() as usize,
            min_domains: rule.min_domains.unwrap_or(1).unsigned_abs() as usize,
            honours_affinity: rule.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: rule.node_taints_policy.as_deref() == Some("Honor"),
        })
    }

    /// The node's domain, if the node takes part in `pod`'s spread.
    fn domain<'a>(&self, pod: &Shape, node: &'a Machinery) -> Option<&'a String> {
        let takes_part = pod.spread.iter().all(|any| node.labels.contains_key(&any.topology_key))
            && (!self.honours_affinity || pod.selects(node))
            && (!self.honours_taints || pod.untolerated(node).is_none());
        node.labels.get(&self.topology_key).filter(|_| takes_part)
    }

    /// The scheduler counts no pod for an empty selector.
    fn counts(&self, pod: &Shape, other: &Shape) -> bool {
        other.namespace == pod.namespace
            && !other.is_terminating
            && !self.pods.is_empty()
            && self.pods.matches(&other.labels)
    }
}

/// How the pods are spread, for each of one pod's constraints.
pub struct Spread(Vec<Tally>);

#[derive(Default)]
struct Tally {
    by_domain: HashMap<String, usize>,
    /// How many domains have each number of pods, so that the least is at hand.
    by_count: BTreeMap<usize, usize>,
}

impl Tally {
    fn add(&mut self, domain: &str, pods: usize) {
        let before = self.by_domain.get(domain).copied();
        if let Some(before) = before
            && let Some(others) = self.by_count.remove(&before).filter(|domains| *domains > 1)
        {
            self.by_count.insert(before, others - 1);
        }
        let after = before.unwrap_or(0) + pods;
        match self.by_domain.get_mut(domain) {
            Some(count) => *count = after,
            None => _ = self.by_domain.insert(domain.to_owned(), after),
        }
        *self.by_count.entry(after).or_default() += 1;
    }

    fn least(&self, min_domains: usize) -> usize {
        let least = self.by_count.keys().next().filter(|_| self.by_domain.len() >= min_domains);
        least.copied().unwrap_or(0)
    }
}

impl Spread {
    pub fn new(pod: &Shape) -> Self {
        Self(pod.spread.iter().map(|_| Tally::default()).collect())
    }

    pub fn note_nodes<'a>(
        &mut self,
        pod: &Shape,
        nodes: impl Iterator<Item = &'a Machinery> + Clone,
    ) {
        for (rule, tally) in pod.spread.iter().zip(&mut self.0) {
            nodes.clone().filter_map(|node| rule.domain(pod, node)).for_each(|d| tally.add(d, 0));
        }
    }

    /// Takes in that each of `nodes` has a pod like `other`.
    pub fn note_pods<'a>(
        &mut self,
        pod: &Shape,
        other: &Shape,
        nodes: impl Iterator<Item = &'a Machinery> + Clone,
    ) {
        let rules = pod.spread.iter().zip(&mut self.0);
        for (rule, tally) in rules.filter(|(rule, _)| rule.counts(pod, other)) {
            nodes.clone().filter_map(|node| rule.domain(pod, node)).for_each(|d| tally.add(d, 1));
        }
    }

    pub fn admit(&self, pod: &Shape, node: &Machinery) -> Verdict {
        for (rule, tally) in pod.spread.iter().zip(&self.0) {
            let domain = node.labels.get(&rule.topology_key).ok_or(Obstacle::SpreadLabel)?;
            let here = tally.by_domain.get(domain).copied().unwrap_or(0);
            let itself = usize::from(rule.pods.matches(&pod.labels));
            let most = tally.least(rule.min_domains) + rule.max_skew;
            require(here + itself <= most, Obstacle::Spread)?;
        }
        Ok(())
    }
}
