//! The filters that look at one node alone.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;

use super::{Obstacle, Shape, Verdict, require};
use crate::k8s::{
    names::taint::UNSCHEDULABLE,
    node::{NodeExt, taint},
    object::{Labels, Object},
    quantity::{Amount, Resources},
    requests::in_scheduler_units,
};

/// All that the scheduler reads of a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machinery {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub is_cordoned: bool,
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl Machinery {
    pub fn of(node: &Node) -> Self {
        let status = node.status.as_ref();
        let allocatable = Resources::from_api(status.and_then(|s| s.allocatable.as_ref()));
        Self {
            name: node.name().to_owned(),
            labels: node.labels().clone(),
            taints: node.taints().to_vec(),
            is_cordoned: node.is_cordoned(),
            capacity: Resources::from_api(status.and_then(|s| s.capacity.as_ref())),
            allocatable: in_scheduler_units(&allocatable),
        }
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }
}

/// A node with pods on it.
#[derive(Clone, Debug)]
pub struct SimulatedNode {
    pub machinery: Arc<Machinery>,
    pods: Vec<Arc<Shape>>,
    requested: Resources,
}

impl SimulatedNode {
    pub fn new(machinery: Arc<Machinery>, pods: impl IntoIterator<Item = Arc<Shape>>) -> Self {
        let mut node = Self { machinery, pods: Vec::new(), requested: Resources::default() };
        pods.into_iter().for_each(|pod| node.push(pod));
        node
    }

    /// In the order in which they were placed.
    pub fn pods(&self) -> &[Arc<Shape>] {
        &self.pods
    }

    pub fn free(&self, resource: &str) -> Amount {
        self.machinery.allocatable.get(resource) - self.requested.get(resource)
    }

    pub(super) fn push(&mut self, pod: Arc<Shape>) {
        self.requested.add(&pod.requests);
        self.pods.push(pod);
    }

    pub(super) fn pop(&mut self) -> Option<Arc<Shape>> {
        self.pods.pop().inspect(|pod| self.requested.subtract(&pod.requests))
    }

    pub(super) fn admit(&self, pod: &Shape) -> Verdict {
        let node = &self.machinery;
        let ignores_cordon = || pod.tolerates(&taint(UNSCHEDULABLE, "", "NoSchedule"));
        require(!node.is_cordoned || ignores_cordon(), Obstacle::Cordon)?;
        if let Some(Taint { key, value, .. }) = pod.untolerated(node) {
            let (key, value) = (key.clone(), value.clone().unwrap_or_default());
            return Err(Obstacle::Taint { key, value });
        }
        require(pod.selects(node), Obstacle::NodeAffinity)?;

        let taken = || self.pods.iter().flat_map(|other| &other.ports);
        let clashes = pod.ports.iter().any(|port| taken().any(|other| port.clashes_with(other)));
        require(!clashes, Obstacle::Ports)?;

        let mut wanted = pod.requests.iter().filter(|(_, amount)| *amount > Amount::ZERO);
        match wanted.find(|(name, amount)| *amount > self.free(name)) {
            Some((name, _)) => Err(Obstacle::Resource(name.to_owned())),
            None => Ok(()),
        }
    }
}
