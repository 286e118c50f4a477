//! What a loop has found, for the status ConfigMap and the metrics.

use super::{GroupView, NodeCounts, Planner, Round};
use crate::{
    builtin::autoscaler::{
        digest::Placement,
        group::Group,
        status::{GroupStatus, ScaleUp, Section, Status},
    },
    k8s::{names::taint::TO_BE_DELETED, object::Object, quantity::Amount},
};

/// The values from one loop that the metrics need and the status does not have.
pub struct LoopStats {
    pub unschedulable_pods: usize,
    /// The CPU capacity of the nodes that do not have the `ToBeDeleted` taint.
    pub cores: Amount,
    /// The memory capacity of the same nodes.
    pub memory: Amount,
    pub is_cooling_down: bool,
    /// The error code of each scale-up that has failed since the last plan.
    pub failed_scale_ups: Vec<&'static str>,
}

impl Planner {
    pub(super) fn status(&self, round: &Round<'_>, counts: NodeCounts, is_healthy: bool) -> Status {
        let groups: Vec<_> =
            round.groups.iter().map(|view| self.group_status(round, view)).collect();
        let is_growing = groups.iter().any(|group| group.section.scale_up == ScaleUp::InProgress);
        let scale_up = if is_growing { ScaleUp::InProgress } else { ScaleUp::NoActivity };
        let candidates = self.scale_down_state.unneeded_since.len();
        Status { cluster: Section { is_healthy, counts, scale_up, candidates }, groups }
    }

    fn group_status(&self, round: &Round<'_>, view: &GroupView<'_>) -> GroupStatus {
        let Group { id, min, max, target, .. } = view.group;
        let uids = view.group.members().map(|(_, id)| round.snapshot.nodes[id].info.id());
        let section = Section {
            is_healthy: self.is_group_healthy(view),
            counts: view.census.counts(),
            scale_up: self
                .provisioning
                .get(id)
                .map_or(ScaleUp::NoActivity, |p| p.status(round.now)),
            candidates: uids
                .filter(|uid| self.scale_down_state.unneeded_since.contains_key(*uid))
                .count(),
        };
        GroupStatus { name: id.clone(), min: *min, max: *max, target: *target, section }
    }

    pub(super) fn stats(&mut self, round: &Round<'_>) -> LoopStats {
        let nodes = round.snapshot.nodes.iter().map(|node| &node.info.shape);
        let staying = nodes.filter(|node| !node.has_taint(TO_BE_DELETED));
        let total = |name| staying.clone().map(|node| node.capacity.get(name)).sum();
        let unplaced = round.snapshot.unplaced.iter();
        LoopStats {
            unschedulable_pods: unplaced
                .filter(|p| p.placement == Placement::Unschedulable)
                .count(),
            cores: total("cpu"),
            memory: total("memory"),
            is_cooling_down: self.is_cooling_down(round.now),
            failed_scale_ups: std::mem::take(&mut self.failed_scale_ups),
        }
    }
}
