//! The cluster and its node groups at one moment, as the planner sees them.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    digest::{BudgetInfo, DaemonSetInfo, NodeInfo, Placement, PodInfo, QuotaInfo},
    fit::{ClusterContext, Equipment},
    group::Group,
    workload::WorkloadInfo,
};
use crate::k8s::object::Object;

/// The input of one planning loop.
#[derive(Default)]
pub struct Snapshot {
    pub groups: Vec<Group>,
    /// All nodes. A node's index is its `NodeId`, both here and in the simulation.
    pub nodes: Vec<NodeWithPods>,
    /// The pending pods: those that are unschedulable, or that the scheduler has yet to try.
    pub unplaced: Vec<Arc<PodInfo>>,
    /// The pods that no scheduler may try yet.
    pub gated: Vec<Arc<PodInfo>>,
    /// The controllers of pods, keyed by uid. Only the kinds that a setting needs are here.
    pub workloads: HashMap<String, Arc<WorkloadInfo>>,
    pub daemon_sets: Vec<Arc<DaemonSetInfo>>,
    pub budgets: Vec<Arc<BudgetInfo>>,
    pub quotas: Vec<QuotaInfo>,
    pub context: ClusterContext,
    /// The unparsed configuration of the priority expander. `None` if it is missing or not needed.
    pub priorities: Option<String>,
}

pub struct NodeWithPods {
    pub info: Arc<NodeInfo>,
    pub equipment: Arc<Equipment>,
    pub pods: Vec<Arc<PodInfo>>,
}

impl NodeWithPods {
    pub fn name(&self) -> &str {
        self.info.name()
    }

    /// The pods that a drain has yet to evict.
    pub fn movable(&self) -> impl Iterator<Item = &Arc<PodInfo>> {
        self.pods.iter().filter(|pod| !pod.is_daemon() && !pod.shape.is_terminating)
    }
}

impl Snapshot {
    /// Joins pods to their nodes, and nodes to their instances and equipment.
    pub fn new(
        mut groups: Vec<Group>,
        nodes: &[Arc<NodeInfo>],
        pods: Vec<Arc<PodInfo>>,
        context: ClusterContext,
    ) -> Self {
        let numbered = || nodes.iter().enumerate();
        let by_name: HashMap<_, _> = numbered().map(|(id, node)| (node.name(), id)).collect();
        let by_provider_id: HashMap<_, _> =
            numbered().filter_map(|(id, node)| Some((node.provider_id.as_ref()?, id))).collect();
        for instance in groups.iter_mut().flat_map(|group| &mut group.instances) {
            let named = || by_name.get(instance.node_name.as_deref()?);
            let identified = instance.provider_id.as_ref().and_then(|id| by_provider_id.get(id));
            instance.node = identified.or_else(named).copied();
        }

        let empty = |info: &Arc<NodeInfo>| NodeWithPods {
            info: info.clone(),
            equipment: Arc::new(context.equipment(info.name())),
            pods: Vec::new(),
        };
        let (mut nodes, mut unplaced) = (nodes.iter().map(empty).collect::<Vec<_>>(), Vec::new());
        let mut gated = Vec::new();
        for pod in pods {
            match &pod.placement {
                Placement::On(name) => {
                    if let Some(id) = by_name.get(name.as_str()) {
                        nodes[*id].pods.push(pod);
                    }
                }
                Placement::Unschedulable | Placement::Untried => unplaced.push(pod),
                Placement::Gated => gated.push(pod),
                Placement::Expected | Placement::Nowhere => {}
            }
        }
        Self { groups, nodes, unplaced, gated, context, ..Self::default() }
    }
}
