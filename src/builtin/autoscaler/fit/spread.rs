//! Topology spread constraints.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::TopologySpreadConstraint;

use super::{FilterFailure, FitResult, NodeShape, PodShape, Selector, require};
use crate::k8s::object::Labels;

/// A `TopologySpreadConstraint` with `whenUnsatisfiable: DoNotSchedule`.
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
    /// Converts a constraint of a pod with `own_labels`. Returns `None` for `ScheduleAnyway`, which
    /// filters out no node.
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
    fn domain<'a>(&self, pod: &PodShape, node: &'a NodeShape) -> Option<&'a String> {
        let takes_part = pod.spread.iter().all(|any| node.labels.contains_key(&any.topology_key))
            && (!self.honours_affinity || pod.selects(node))
            && (!self.honours_taints || pod.untolerated(node).is_none());
        node.labels.get(&self.topology_key).filter(|_| takes_part)
    }

    /// Whether `other` counts towards `pod`'s spread. As in the scheduler, an empty selector counts
    /// no pod.
    fn counts(&self, pod: &PodShape, other: &PodShape) -> bool {
        other.namespace == pod.namespace
            && !other.is_terminating
            && !self.pods.is_empty()
            && self.pods.matches(&other.labels)
    }
}

/// The number of matching pods in each domain, for each spread constraint of one pod.
pub struct Spread(Vec<Tally>);

/// The number of matching pods in each domain of one constraint.
#[derive(Default)]
struct Tally {
    by_domain: HashMap<String, usize>,
    /// How many domains have each number of pods, so that the minimum is quick to find.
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

    /// The fewest pods in any domain, or 0 if there are fewer domains than `min_domains`.
    fn least(&self, min_domains: usize) -> usize {
        let least = self.by_count.keys().next().filter(|_| self.by_domain.len() >= min_domains);
        least.copied().unwrap_or(0)
    }
}

impl Spread {
    pub fn new(pod: &PodShape) -> Self {
        Self(pod.spread.iter().map(|_| Tally::default()).collect())
    }

    /// Records the domains of `nodes`, so that a domain without pods counts too.
    pub fn note_nodes<'a>(
        &mut self,
        pod: &PodShape,
        nodes: impl Iterator<Item = &'a NodeShape> + Clone,
    ) {
        for (rule, tally) in pod.spread.iter().zip(&mut self.0) {
            nodes.clone().filter_map(|node| rule.domain(pod, node)).for_each(|d| tally.add(d, 0));
        }
    }

    /// Records that each of `nodes` runs a pod of the shape `other`.
    pub fn note_pods<'a>(
        &mut self,
        pod: &PodShape,
        other: &PodShape,
        nodes: impl Iterator<Item = &'a NodeShape> + Clone,
    ) {
        let rules = pod.spread.iter().zip(&mut self.0);
        for (rule, tally) in rules.filter(|(rule, _)| rule.counts(pod, other)) {
            nodes.clone().filter_map(|node| rule.domain(pod, node)).for_each(|d| tally.add(d, 1));
        }
    }

    pub fn check_fit(&self, pod: &PodShape, node: &NodeShape) -> FitResult {
        for (rule, tally) in pod.spread.iter().zip(&self.0) {
            let domain = node.labels.get(&rule.topology_key).ok_or(FilterFailure::SpreadLabel)?;
            let here = tally.by_domain.get(domain).copied().unwrap_or(0);
            let itself = usize::from(rule.pods.matches(&pod.labels));
            let most = tally.least(rule.min_domains) + rule.max_skew;
            require(here + itself <= most, FilterFailure::Spread)?;
        }
        Ok(())
    }
}
