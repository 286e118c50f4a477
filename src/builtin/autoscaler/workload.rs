//! What the autoscaler reads of the controllers of pods: how many pods each one wants.

use k8s_openapi::api::{
    apps::v1::{ReplicaSet, StatefulSet},
    batch::v1::Job,
    core::v1::ReplicationController,
};
use kube::{Resource, api::ObjectMeta};

use crate::k8s::reflector::identity;

/// A ReplicaSet, ReplicationController, StatefulSet or Job. Only its metadata is ever read through
/// [`Resource`], so one inherited kind serves for all four.
#[derive(Debug, Resource)]
#[resource(inherit = ReplicaSet)]
pub struct WorkloadInfo {
    metadata: ObjectMeta,
    /// The count that `--min-replica-count` applies to. `None` for a StatefulSet or a Job.
    pub replicas: Option<usize>,
    /// How many pods a proactive scale-up expects the controller to run at once.
    pub expected_pods: usize,
}

/// Reads a count of a spec, which Kubernetes defaults to 1.
fn count(field: Option<i32>) -> usize {
    usize::try_from(field.unwrap_or(1)).unwrap_or(0)
}

impl WorkloadInfo {
    pub fn of_replica_set(set: ReplicaSet) -> Self {
        let replicas = count(set.spec.and_then(|spec| spec.replicas));
        Self { metadata: identity(set.metadata), replicas: Some(replicas), expected_pods: replicas }
    }

    /// Upstream does not scale up ahead of a ReplicationController.
    pub fn of_replication_controller(controller: ReplicationController) -> Self {
        let replicas = Some(count(controller.spec.and_then(|spec| spec.replicas)));
        Self { metadata: identity(controller.metadata), replicas, expected_pods: 0 }
    }

    /// An ordered StatefulSet makes each pod only when the one before is ready, so no more are
    /// expected of it.
    pub fn of_stateful_set(set: StatefulSet) -> Self {
        let spec = set.spec.filter(|it| it.pod_management_policy.as_deref() == Some("Parallel"));
        let expected_pods = spec.map_or(0, |spec| count(spec.replicas));
        Self { metadata: identity(set.metadata), replicas: None, expected_pods }
    }

    pub fn of_job(job: Job) -> Self {
        let spec = job.spec.unwrap_or_default();
        let succeeded = job.status.and_then(|status| status.succeeded).unwrap_or(0);
        let expected_pods = match spec.completions {
            _ if spec.suspend == Some(true) => 0,
            Some(all) => count(spec.parallelism).min(count(Some(all.saturating_sub(succeeded)))),
            // A work queue starts no more pods once one has succeeded.
            None if succeeded > 0 => 0,
            None => count(spec.parallelism),
        };
        Self { metadata: identity(job.metadata), replicas: None, expected_pods }
    }
}
