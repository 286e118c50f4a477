//! All that the scheduler reads of a pod.

use std::{
    collections::HashSet,
    hash::{Hash, Hasher},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{Pod, PodSpec, Taint, Toleration};
use kube::ResourceExt;

use super::{
    NodeShape,
    affinity::Term,
    resize::effective_spec,
    selector::{NodeSelector, Selector},
    spread::Constraint,
};
use crate::k8s::{
    object::{Labels, Object},
    pod::tolerates,
    ports::{HostPort, host_ports},
    quantity::Resources,
    requests::requests,
};

/// The fields of a pod that affect scheduling. Replicas have equal shapes, so a shape is stored
/// once and its pods are checked together.
#[derive(Debug, Default, PartialEq)]
pub struct PodShape {
    pub namespace: String,
    pub labels: Labels,
    pub priority: i32,
    pub never_preempts: bool,
    pub is_terminating: bool,
    pub requests: Resources,
    pub(super) tolerations: Vec<Toleration>,
    /// The pod's `nodeSelector`.
    node_labels: Selector,
    node_affinity: Option<NodeSelector>,
    pub(super) ports: Vec<HostPort>,
    pub(super) affinity: Vec<Term>,
    pub(super) anti_affinity: Vec<Term>,
    pub(super) spread: Vec<Constraint>,
    /// The names of the pod's PersistentVolumeClaims, including those of ephemeral volumes.
    pub(super) claims: Vec<String>,
    /// The names of the pod's ResourceClaims. `None` stands for one that has yet to be made from its
    /// template.
    pub(super) device_claims: Vec<Option<String>>,
}

impl Eq for PodShape {}

impl Hash for PodShape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.namespace, &self.labels, &self.requests, &self.node_affinity, &self.claims)
            .hash(state);
        self.device_claims.hash(state);
    }
}

impl PodShape {
    pub fn of(pod: &Pod) -> Self {
        let Some(spec) = &pod.spec else { return Self::default() };
        let (namespace, affinity) = (pod.ns(), spec.affinity.as_ref());
        let terms = |terms: Option<&Vec<_>>| {
            terms.into_iter().flatten().map(|term| Term::new(term, namespace)).collect()
        };
        let nodes = affinity.and_then(|a| a.node_affinity.as_ref()).and_then(|affinity| {
            affinity.required_during_scheduling_ignored_during_execution.as_ref()
        });
        let near = affinity.and_then(|a| a.pod_affinity.as_ref()).and_then(|affinity| {
            affinity.required_during_scheduling_ignored_during_execution.as_ref()
        });
        let apart = affinity.and_then(|a| a.pod_anti_affinity.as_ref()).and_then(|affinity| {
            affinity.required_during_scheduling_ignored_during_execution.as_ref()
        });
        let spread = spec.topology_spread_constraints.iter().flatten();
        Self {
            namespace: namespace.to_owned(),
            labels: pod.labels().clone(),
            priority: spec.priority.unwrap_or_default(),
            never_preempts: spec.preemption_policy.as_deref() == Some("Never"),
            is_terminating: pod.is_deleting(),
            requests: requests(&effective_spec(pod, spec)),
            tolerations: spec.tolerations.clone().unwrap_or_default(),
            node_labels: Selector::default().and_equal(spec.node_selector.iter().flatten()),
            node_affinity: nodes.map(NodeSelector::new),
            ports: host_ports(spec),
            affinity: terms(near),
            anti_affinity: terms(apart),
            spread: spread.filter_map(|rule| Constraint::new(rule, pod.labels())).collect(),
            claims: claims(pod.name(), spec),
            device_claims: device_claims(pod, spec),
        }
    }

    /// Whether the node matches the pod's `nodeSelector` and required node affinity.
    pub fn selects(&self, node: &NodeShape) -> bool {
        self.node_labels.matches(&node.labels)
            && self.node_affinity.as_ref().is_none_or(|own| own.matches(&node.name, &node.labels))
    }

    /// Whether both pods have the same `nodeSelector` and required node affinity.
    pub(super) fn selects_like(&self, other: &Self) -> bool {
        self.node_labels == other.node_labels && self.node_affinity == other.node_affinity
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| tolerates(toleration, taint))
    }

    /// The first taint that keeps the pod off the node, if there is one.
    pub fn untolerated<'a>(&self, node: &'a NodeShape) -> Option<&'a Taint> {
        let binding = |taint: &&Taint| taint.effect != "PreferNoSchedule";
        node.taints.iter().filter(binding).find(|taint| !self.tolerates(taint))
    }

    /// Whether placing another pod can make this one fit, through affinity or topology spread.
    pub fn depends_on_other_pods(&self) -> bool {
        !self.affinity.is_empty() || !self.spread.is_empty()
    }

    /// Whether the pod has any rule about where other pods are.
    pub fn has_topology_rules(&self) -> bool {
        self.depends_on_other_pods() || !self.anti_affinity.is_empty()
    }
}

fn claims(pod: &str, spec: &PodSpec) -> Vec<String> {
    let claims = spec.volumes.iter().flatten().filter_map(|volume| {
        let named = volume.persistent_volume_claim.as_ref().map(|claim| claim.claim_name.clone());
        named.or_else(|| volume.ephemeral.as_ref().map(|_| format!("{pod}-{}", volume.name)))
    });
    claims.collect()
}

fn device_claims(pod: &Pod, spec: &PodSpec) -> Vec<Option<String>> {
    let made = || pod.status.iter().flat_map(|own| own.resource_claim_statuses.iter().flatten());
    let claims = spec.resource_claims.iter().flatten().filter_map(|claim| {
        match made().find(|status| status.name == claim.name) {
            // A status with no name says that the pod needs no claim after all.
            Some(status) => status.resource_claim_name.clone().map(Some),
            None => Some(claim.resource_claim_name.clone()),
        }
    });
    claims.collect()
}

/// Interns pod shapes, so that equal shapes share one `Arc` and can be compared by address.
#[derive(Default)]
pub struct ShapeInterner {
    known: HashSet<Arc<PodShape>>,
    /// The size of `known` at which shapes that no pod uses are next dropped.
    sweep_at: usize,
}

impl ShapeInterner {
    pub fn intern(&mut self, shape: PodShape) -> Arc<PodShape> {
        if let Some(known) = self.known.get(&shape) {
            return known.clone();
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|shape| Arc::strong_count(shape) > 1);
            self.sweep_at = 2 * self.known.len();
        }
        let shape = Arc::new(shape);
        self.known.insert(shape.clone());
        shape
    }
}
