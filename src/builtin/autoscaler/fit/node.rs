//! The filters that need only one node: cordon, taints, node affinity, host ports and resources.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;

use super::{AttachLimits, FilterFailure, FitResult, Inventory, PodShape, require};
use crate::k8s::{
    names::{GPU_RESOURCE, taint::UNSCHEDULABLE},
    node::{NodeExt, taint},
    object::{Labels, Object},
    quantity::{Amount, Resources},
    requests::in_scheduler_units,
};

/// The resources under which GPUs of the various makers appear.
const GPU_RESOURCES: [&str; 5] =
    [GPU_RESOURCE, "amd.com/gpu", "gpu.intel.com/xe", "habana.ai/gaudi", "microsoft.com/directx"];

/// All that the scheduler reads of a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeShape {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub is_cordoned: bool,
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl NodeShape {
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

    /// The resource under which the node offers GPUs, if it has any.
    pub fn gpu_resource(&self) -> Option<&'static str> {
        GPU_RESOURCES.into_iter().find(|name| self.allocatable.get(name) > Amount::ZERO)
    }
}

/// What a node's drivers publish outside the Node: in its CSINode and its ResourceSlices.
#[derive(Clone, Debug, Default)]
pub struct Equipment {
    pub attach_limits: AttachLimits,
    pub devices: Inventory,
}

/// A node with pods on it.
#[derive(Clone, Debug)]
pub struct SimulatedNode {
    pub shape: Arc<NodeShape>,
    pub(super) equipment: Arc<Equipment>,
    pods: Vec<Arc<PodShape>>,
    requested: Resources,
}

impl SimulatedNode {
    pub fn new(
        shape: Arc<NodeShape>,
        equipment: Arc<Equipment>,
        pods: impl IntoIterator<Item = Arc<PodShape>>,
    ) -> Self {
        let mut node = Self { shape, equipment, pods: Vec::new(), requested: Resources::default() };
        pods.into_iter().for_each(|pod| node.push(pod));
        node
    }

    /// The node's pods, in the order in which they were placed.
    pub fn pods(&self) -> &[Arc<PodShape>] {
        &self.pods
    }

    pub fn free(&self, resource: &str) -> Amount {
        self.shape.allocatable.get(resource) - self.requested.get(resource)
    }

    pub(super) fn push(&mut self, pod: Arc<PodShape>) {
        self.requested.add(&pod.requests);
        self.pods.push(pod);
    }

    pub(super) fn pop(&mut self) -> Option<Arc<PodShape>> {
        self.pods.pop().inspect(|pod| self.requested.subtract(&pod.requests))
    }

    pub(super) fn check_fit(&self, pod: &PodShape) -> FitResult {
        let node = &self.shape;
        let ignores_cordon = || pod.tolerates(&taint(UNSCHEDULABLE, "", "NoSchedule"));
        require(!node.is_cordoned || ignores_cordon(), FilterFailure::Cordon)?;
        if let Some(Taint { key, value, .. }) = pod.untolerated(node) {
            let (key, value) = (key.clone(), value.clone().unwrap_or_default());
            return Err(FilterFailure::Taint { key, value });
        }
        require(pod.selects(node), FilterFailure::NodeAffinity)?;

        let taken = || self.pods.iter().flat_map(|other| &other.ports);
        let clashes = pod.ports.iter().any(|port| taken().any(|other| port.clashes_with(other)));
        require(!clashes, FilterFailure::Ports)?;

        let mut wanted = pod.requests.iter().filter(|(_, amount)| *amount > Amount::ZERO);
        match wanted.find(|(name, amount)| *amount > self.free(name)) {
            Some((name, _)) => Err(FilterFailure::Resource(name.to_owned())),
            None => Ok(()),
        }
    }
}
