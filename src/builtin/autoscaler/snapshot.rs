//! The cluster and its node groups at one moment, as the planner sees them.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::{
    core::v1::{Node, Pod, Taint},
    policy::v1::PodDisruptionBudget,
};
use kube::ResourceExt;

use super::fit;
use crate::api::{
    node::NodeExt,
    object::{Labels, Object},
    pod::PodExt,
    quantity::Resources,
};

pub struct Snapshot {
    pub groups: Vec<Group>,
    pub nodes: BTreeMap<String, NodeInfo>,
    /// The pods that the scheduler found no node for.
    pub pending: Vec<PodInfo>,
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub id: String,
    pub min: u32,
    pub max: u32,
    pub target: u32,
    pub instances: Vec<Instance>,
    /// A new node, as far as the provider can tell.
    pub advertised: Option<Machinery>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub node: Option<String>,
    pub state: InstanceState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstanceState {
    Live,
    Deleting,
    Failed(String),
}

/// A node that exists.
#[derive(Clone, Debug)]
pub struct NodeInfo {
    pub node: Arc<Node>,
    pub machinery: Machinery,
}

/// What decides whether a pod fits on a node, be that node real or imagined.
#[derive(Clone, Debug, Default)]
pub struct Machinery {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub pods: Vec<PodInfo>,
    pub requested: Resources,
}

#[derive(Clone, Debug)]
pub struct PodInfo {
    pub pod: Arc<Pod>,
    pub requests: Arc<Resources>,
}

impl PodInfo {
    pub fn new(pod: Arc<Pod>) -> Self {
        Self { requests: Arc::new(fit::requests(&pod)), pod }
    }

    pub fn priority(&self) -> i32 {
        self.pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default()
    }
}

impl Machinery {
    pub fn place(&mut self, pod: &PodInfo) {
        self.requested.add(&pod.requests);
        self.pods.push(pod.clone());
    }

    pub fn free(&self) -> Resources {
        let mut free = self.allocatable.clone();
        free.subtract(&self.requested);
        free
    }
}

impl NodeInfo {
    fn new(node: &Arc<Node>) -> Self {
        let status = node.status.as_ref();
        let machinery = Machinery {
            name: node.name().to_owned(),
            labels: node.labels().clone(),
            taints: node.taints().to_vec(),
            capacity: Resources::from_api(status.and_then(|status| status.capacity.as_ref())),
            allocatable: Resources::from_api(status.and_then(|status| status.allocatable.as_ref())),
            ..Machinery::default()
        };
        Self { node: node.clone(), machinery }
    }

    pub fn takes_pods(&self) -> bool {
        self.node.is_ready() && !self.node.is_cordoned()
    }
}

impl Snapshot {
    pub fn new(
        groups: Vec<Group>,
        nodes: &[Arc<Node>],
        pods: &[Arc<Pod>],
        budgets: Vec<Arc<PodDisruptionBudget>>,
    ) -> Self {
        let mut nodes: BTreeMap<_, _> =
            nodes.iter().map(|node| (node.name().to_owned(), NodeInfo::new(node))).collect();
        let mut pending = Vec::new();
        for pod in pods.iter().filter(|pod| !pod.is_finished()) {
            // A pod that is preempting others already has its room.
            match pod.node_name().or(pod.nominated_node()).and_then(|name| nodes.get_mut(name)) {
                Some(node) => node.machinery.place(&PodInfo::new(pod.clone())),
                None if pod.is_unschedulable() && pod.is_active() => {
                    pending.push(PodInfo::new(pod.clone()))
                }
                None => {}
            }
        }
        Self { groups, nodes, pending, budgets }
    }

    pub fn node_of(&self, instance: &Instance) -> Option<&NodeInfo> {
        self.nodes.get(instance.node.as_deref()?)
    }
}
