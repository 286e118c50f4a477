//! How full a node is, which decides whether it is a candidate for scale-down.

use super::{Planner, Round, removal::UnremovableReason};
use crate::{
    builtin::autoscaler::{
        digest::{PodInfo, PodOwner},
        fit::NodeId,
        group::Group,
    },
    k8s::{names::GPU_RESOURCE, quantity::Amount},
};

impl Planner {
    /// Fails unless the node's utilization is below the scale-down threshold. A node with GPUs is
    /// judged by its GPUs alone, one with devices by its fullest pool, and any other by the higher
    /// of its CPU and memory utilization.
    pub(super) fn check_utilization(
        &self,
        round: &Round<'_>,
        group: &Group,
        id: NodeId,
    ) -> Result<(), UnremovableReason<'static>> {
        let (settings, own) = (&self.settings, &group.overrides);
        let shape = &round.snapshot.nodes[id].info.shape;
        let has_label = shape.labels.contains_key(settings.cloud_provider.accelerator_label());
        let threshold = if has_label || shape.gpu_resource().is_some() {
            own.gpu_utilization_threshold.unwrap_or(settings.scale_down_gpu_utilization_threshold)
        } else {
            own.utilization_threshold.unwrap_or(settings.scale_down_utilization_threshold)
        };
        let check = |name, share: f64| match share < threshold {
            true => Ok(()),
            false => Err(UnremovableReason::Busy(name, share * 100.0)),
        };
        let check_requests = |name| check(name, self.requested_share(round, group, id, name));
        match (shape.gpu_resource(), round.simulation.device_utilization(id)) {
            (Some(gpus), _) => check_requests(gpus),
            (None, Some(share)) => check("devices", share),
            (None, None) if has_label => check_requests(GPU_RESOURCE),
            (None, None) => ["cpu", "memory"].into_iter().try_for_each(check_requests),
        }
    }

    /// The share of the resource that the node's pods request. What ignored daemons request is left
    /// out of the whole too. A pod that is long overdue to end counts for nothing.
    fn requested_share(&self, round: &Round<'_>, group: &Group, id: NodeId, name: &str) -> f64 {
        let (settings, node) = (&self.settings, &round.snapshot.nodes[id]);
        let is_ignored = |pod: &PodInfo| match pod.owner {
            PodOwner::DaemonSet(_) => (group.overrides.ignore_daemonsets_utilization)
                .unwrap_or(settings.ignore_daemonsets_utilization),
            PodOwner::Kubelet => settings.ignore_mirror_pods_utilization,
            _ => false,
        };
        let (mut ignored, mut overdue) = (Amount::ZERO, Amount::ZERO);
        for pod in node.pods.iter().filter(|pod| !self.is_expendable(pod)) {
            if is_ignored(pod) {
                ignored = ignored + pod.shape.requests.get(name);
            } else if self.ages.is_overdue(pod) {
                overdue = overdue + pod.shape.requests.get(name);
            }
        }
        let usable = node.info.shape.allocatable.get(name) - ignored;
        (usable - overdue - round.simulation.node(id).free(name)).share_of(usable)
    }
}
