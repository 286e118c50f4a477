//! Decides whether a node can be removed.

use std::{collections::HashMap, sync::Arc};

use super::{Planner, Round};
use crate::{
    builtin::autoscaler::{
        digest::{BudgetInfo, PodInfo, PodOwner},
        fit::{NodeId, PodShape},
        snapshot::{NodeWithPods, Snapshot},
    },
    k8s::object::Object,
};

/// Why a node cannot be removed.
#[derive(Debug, thiserror::Error)]
pub enum UnremovableReason<'a> {
    #[error("node group min size reached")]
    GroupMinimum,
    #[error("minimal limit exceeded for [{0}]")]
    ClusterMinimum(String),
    #[error("its scale-down is disabled by an annotation")]
    Disabled,
    #[error(
        "{0} requested ({1:.0}% of allocatable) is not below the scale-down utilization threshold"
    )]
    Busy(&'static str, f64),
    #[error("pod {0} {1}")]
    Pod(&'a PodInfo, &'static str),
    #[error("its pods fit on no other nodes")]
    NoRoom,
    #[error("its pods were not evicted in time")]
    Timeout,
    #[error("pods remaining after timeout")]
    PodsRemain,
}

/// What is left of each disruption budget after the removals accepted so far.
pub struct Budgets<'a> {
    all: &'a [Arc<BudgetInfo>],
    /// The disruptions still allowed, in the order of `all`.
    left: Vec<i32>,
    /// A cache of the indices of the budgets that cover each pod shape, keyed by its address.
    covering: HashMap<usize, Vec<usize>>,
}

impl<'a> Budgets<'a> {
    pub fn new(all: &'a [Arc<BudgetInfo>]) -> Self {
        let left = all.iter().map(|budget| budget.disruptions_allowed).collect();
        Self { all, left, covering: HashMap::new() }
    }

    fn covering(&mut self, pod: &Arc<PodShape>) -> Vec<usize> {
        let find = || (0..self.all.len()).filter(|index| self.all[*index].covers(pod)).collect();
        self.covering.entry(Arc::as_ptr(pod).addr()).or_insert_with(find).clone()
    }

    /// Fails if a budget that covers one of `pods` has no disruption left. One disruption is enough
    /// for several pods, since a drain can evict them one by one.
    pub fn check<'p>(
        &mut self,
        mut pods: impl Iterator<Item = &'p Arc<PodInfo>>,
    ) -> Result<(), UnremovableReason<'p>> {
        let held =
            pods.find(|pod| self.covering(&pod.shape).iter().any(|index| self.left[*index] < 1));
        held.map_or(Ok(()), |pod| Err(UnremovableReason::Pod(pod, "has no disruption budget left")))
    }

    fn spend(&mut self, pod: &PodInfo) {
        self.covering(&pod.shape).into_iter().for_each(|index| self.left[index] -= 1);
    }
}

/// Whether the pod is in `kube-system` and is neither a DaemonSet pod nor a static pod.
pub fn is_system_pod(pod: &PodInfo) -> bool {
    !pod.is_daemon() && pod.shape.namespace == "kube-system"
}

impl Planner {
    /// The pods that a removal of the node would have to evict or to wait for. A terminating pod is
    /// among them until it is long overdue.
    pub(super) fn tenants<'a>(
        &self,
        node: &'a NodeWithPods,
    ) -> impl Iterator<Item = &'a Arc<PodInfo>> {
        node.pods.iter().filter(|pod| !pod.is_daemon() && !self.ages.is_overdue(pod))
    }

    /// Takes the node out of the simulation and moves its pods, or says why it cannot be removed.
    /// Only the pods in `leaving` can block the node's removal or need room.
    /// The caller must check the disruption budgets. `group` is an index into `round.groups`.
    pub(super) fn simulate_removal<'a>(
        &self,
        round: &mut Round<'a>,
        group: usize,
        id: NodeId,
        leaving: &[&'a Arc<PodInfo>],
    ) -> Result<(), UnremovableReason<'a>> {
        let node = &round.snapshot.nodes[id];
        if round.groups[group].removable_nodes == 0 {
            return Err(UnremovableReason::GroupMinimum);
        }
        if let Some(names) = round.limits.needed_for(&node.info.shape) {
            return Err(UnremovableReason::ClusterMinimum(names));
        }
        if node.info.is_scale_down_disabled {
            return Err(UnremovableReason::Disabled);
        }
        for pod in leaving.iter().filter(|pod| !self.is_expendable(pod)) {
            if self.has_too_few_replicas(round.snapshot, pod) {
                return Err(UnremovableReason::Pod(pod, "has too few replicas"));
            }
            if let Some(why) = self.blocking_reason(pod, &mut round.budgets) {
                return Err(UnremovableReason::Pod(pod, why));
            }
        }
        let pods = self.pods_to_move(round, id, leaving.iter().copied());
        round.simulation.attempt(|simulation| {
            simulation.drain(id);
            pods.iter().try_for_each(|pod| {
                simulation.place(pod, 0).map(drop).ok_or(UnremovableReason::NoRoom)
            })
        })?;
        round.simulation.remove(id);
        round.groups[group].removable_nodes -= 1;
        round.limits.note_removal(&node.info.shape);
        node.movable().for_each(|pod| round.budgets.spend(pod));
        Ok(())
    }

    /// The pods that need a new node if this one is removed: those of its own that are `leaving`, and
    /// those that the simulation has placed on it. The largest CPU request comes first.
    pub(super) fn pods_to_move<'p>(
        &self,
        round: &Round<'_>,
        id: NodeId,
        leaving: impl Iterator<Item = &'p Arc<PodInfo>>,
    ) -> Vec<Arc<PodShape>> {
        let (node, counts) =
            (&round.snapshot.nodes[id], |pod: &&Arc<PodInfo>| !self.is_expendable(pod));
        let brought = &round.simulation.node(id).pods()[node.pods.iter().filter(counts).count()..];
        let own = leaving.filter(counts).map(|pod| &pod.shape);
        let mut pods: Vec<_> = own.chain(brought).cloned().collect();
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.requests.get("cpu")));
        pods
    }

    /// Whether the pod's controller is below `--min-replica-count`. As in upstream, this overrules
    /// the pod's `safe-to-evict` annotation.
    fn has_too_few_replicas(&self, snapshot: &Snapshot, pod: &PodInfo) -> bool {
        let replicas =
            pod.controller.as_ref().and_then(|uid| snapshot.workloads.get(uid)?.replicas);
        replicas.is_some_and(|replicas| replicas < self.settings.min_replica_count)
    }

    /// Why the pod blocks the removal of its node, if it does.
    fn blocking_reason(&self, pod: &PodInfo, budgets: &mut Budgets<'_>) -> Option<&'static str> {
        let settings = &self.settings;
        let mut is_guarded_system_pod = || {
            settings.skip_nodes_with_system_pods
                && is_system_pod(pod)
                && self.ages.of(pod.id()) < settings.system_pod_timeout
                && budgets.covering(&pod.shape).is_empty()
        };
        match (pod.may_be_evicted, &pod.owner) {
            (Some(true), _) => None,
            (Some(false), _) => Some("is not safe to evict"),
            (_, PodOwner::Nobody) => Some("is not replicated"),
            (_, PodOwner::CustomController) if settings.skip_nodes_with_custom_controller_pods => {
                Some("has a custom controller")
            }
            _ if is_guarded_system_pod() => Some("is a system pod with no disruption budget"),
            _ if pod.has_local_storage && settings.skip_nodes_with_local_storage => {
                Some("has local storage")
            }
            _ => None,
        }
    }
}
