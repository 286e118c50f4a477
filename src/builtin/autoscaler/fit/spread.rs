//! Topology spread constraints.

use std::sync::Arc;

use k8s_openapi::api::core::v1::TopologySpreadConstraint;

use super::{
    FilterFailure, FitResult, NodeId, NodeShape, PodShape, Selector,
    affinity::Term,
    neighbours::{Counted, Neighbours, TallyId},
    require,
    tally::{Counts, Shortlist},
    topology::Scope,
};
use crate::k8s::object::Labels;

/// A `TopologySpreadConstraint` with `whenUnsatisfiable: DoNotSchedule`.
#[derive(Debug, PartialEq)]
pub struct Constraint {
    pods: Selector,
    topology_key: String,
    max_skew: usize,
    min_domains: usize,
    honours_affinity: bool,
    pub honours_taints: bool,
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

    /// Whether the node takes part in `pod`'s spread.
    pub fn admits(&self, pod: &PodShape, node: &NodeShape) -> bool {
        topology_keys(pod).all(|key| node.labels.contains_key(key))
            && (!self.honours_affinity || pod.selects(node))
            && (!self.honours_taints || pod.untolerated(node).is_none())
    }

    /// Whether this constraint of `pod` admits the same nodes as `other`, which is `other_pod`'s.
    pub fn admits_like(&self, pod: &PodShape, other: &Self, other_pod: &PodShape) -> bool {
        (self.honours_affinity, self.honours_taints)
            == (other.honours_affinity, other.honours_taints)
            && topology_keys(pod).eq(topology_keys(other_pod))
            && (!self.honours_affinity || pod.selects_like(other_pod))
            && (!self.honours_taints || pod.tolerations == other_pod.tolerations)
    }

    /// The number of pods at which a domain has no place for `pod`.
    fn ceiling(&self, pod: &PodShape, counts: Counts<'_>) -> usize {
        counts.least(self.min_domains)
            + self.max_skew
            + usize::from(!self.pods.matches(&pod.labels))
    }

    /// The pods that count towards `pod`'s spread. As in the scheduler, an empty selector counts no
    /// pod.
    fn counted(&self, pod: &PodShape) -> Counted {
        Counted::Staying(Term {
            pods: if self.pods.is_empty() { Selector::new(None) } else { self.pods.clone() },
            namespaces: vec![pod.namespace.clone()],
            namespace_selector: None,
            topology_key: self.topology_key.clone(),
        })
    }
}

fn topology_keys(pod: &PodShape) -> impl Iterator<Item = &String> {
    pod.spread.iter().map(|rule| &rule.topology_key)
}

/// The tally of each spread constraint of one pod.
pub struct Spread(Vec<TallyId>);

impl Spread {
    pub fn new(pod: &Arc<PodShape>, neighbours: &mut Neighbours<'_>) -> Self {
        let tally = |(index, rule): (usize, &Constraint)| {
            let scope =
                Scope { key: rule.topology_key.clone(), spread: Some((pod.clone(), index)) };
            neighbours.tally(scope, rule.counted(pod))
        };
        Self(pod.spread.iter().enumerate().map(tally).collect())
    }

    pub fn check_fit(
        &self,
        pod: &PodShape,
        (id, node): (NodeId, &NodeShape),
        neighbours: &Neighbours<'_>,
    ) -> FitResult {
        for (rule, tally) in pod.spread.iter().zip(&self.0) {
            let value = node.labels.get(&rule.topology_key).ok_or(FilterFailure::SpreadLabel)?;
            let counts = neighbours.counts(*tally);
            let domain =
                counts.topology.domain_of(id).or_else(|| counts.topology.domain_named(value));
            require(counts.of(domain) < rule.ceiling(pod, counts), FilterFailure::Spread)?;
        }
        Ok(())
    }

    /// The few domains outside which the pod fits on no node, if a constraint gives such.
    pub fn shortlist<'a>(
        &self,
        pod: &PodShape,
        neighbours: &'a Neighbours<'_>,
    ) -> Option<Shortlist<'a>> {
        pod.spread.iter().zip(&self.0).find_map(|(rule, tally)| {
            let counts = neighbours.counts(*tally);
            counts.few_below(rule.ceiling(pod, counts))
        })
    }
}
