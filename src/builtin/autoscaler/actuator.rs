//! Carries out a plan's actions through the cloud provider and the Kubernetes API.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use serde_json::json;

use super::{
    Settings,
    digest::{NodeInfo, OUR_CORDON, PodInfo},
    plan::{Action, Growth, Mark, Removal},
    providers::{Provider, ProviderError},
    series::Metrics,
};
use crate::{
    builtin::{
        Environment, describe,
        events::{Events, Notice},
    },
    k8s::{
        client::{KubeError, unless_stale},
        names::taint::{DELETION_CANDIDATE, TO_BE_DELETED},
        node::taint,
    },
};

#[derive(Debug, thiserror::Error)]
pub enum ActuatorError {
    #[error("Failed to change node group {group}")]
    Group { group: String, source: ProviderError },
    #[error(transparent)]
    Api(#[from] KubeError),
}

/// Performs the planner's actions, and records events and metrics for them.
pub struct Actuator<'a> {
    pub env: &'a Environment,
    pub settings: &'a Settings,
    pub metrics: &'a Metrics,
    pub provider: Provider,
    pub events: Events,
}

impl Actuator<'_> {
    /// Performs one action. Events about no particular object go on `status`, the status ConfigMap,
    /// and are dropped if there is none.
    pub async fn perform(
        &mut self,
        action: &Action,
        status: Option<&ObjectReference>,
    ) -> Result<(), ActuatorError> {
        let metrics = self.metrics;
        let in_group = |group: &String, result: Result<(), ProviderError>| {
            let result = result.inspect_err(|_| metrics.count_error("cloudProviderError"));
            result.map_err(|source| ActuatorError::Group { group: group.clone(), source })
        };
        let in_cluster = |result: Result<(), KubeError>| {
            Ok(result.inspect_err(|_| metrics.count_error("apiCallError"))?)
        };
        match action {
            Action::Grow(growth) => in_group(&growth.group, self.grow(growth, status).await),
            Action::LowerTarget { group, to } => {
                in_group(group, self.provider.set_size(group, *to).await)
            }
            Action::Remove { group, instances } => {
                in_group(group, self.remove(group, instances, status).await)
            }
            Action::Keep { group, instance } => {
                in_group(group, self.provider.keep(group, instance).await)
            }
            Action::Mark(node, mark) => in_cluster(self.mark(node, *mark, status).await),
            Action::Evict(pod) => in_cluster(self.evict(pod).await),
            Action::Announce(about, notice) => {
                self.announce(about.as_deref().or(status), notice.clone());
                Ok(())
            }
        }
    }

    fn announce(&mut self, about: Option<&ObjectReference>, notice: Notice) {
        if let Some(about) = about {
            self.events.send(about.clone(), notice);
        }
    }

    async fn grow(
        &mut self,
        growth: &Growth,
        status: Option<&ObjectReference>,
    ) -> Result<(), ProviderError> {
        let Growth { group, from, to, max, pod_event } = growth;
        let change = format!("{to} instead of {from} (max: {max})");
        self.env.log.info(0, format_args!("Scale-up: setting group {group} size to {to}"));
        self.announce(
            status,
            Notice::normal(
                "ScaledUpGroup",
                format!("Scale-up: setting group {group} size to {change}"),
            ),
        );
        if let Err(error) = self.provider.set_size(group, *to).await {
            let message = format!("Scale-up failed for group {group}: {}", describe(&error));
            self.announce(status, Notice::warning("FailedToScaleUpGroup", message));
            return Err(error);
        }
        self.announce(
            status,
            Notice::normal(
                "ScaledUpGroup",
                format!("Scale-up: group {group} size set to {change}"),
            ),
        );
        self.metrics.count_added(to - from);
        if let Some((pods, notice)) = pod_event {
            pods.iter().for_each(|pod| self.events.send(pod.object_ref(&()), notice.clone()));
        }
        Ok(())
    }

    async fn remove(
        &mut self,
        group: &str,
        instances: &[(String, Removal)],
        status: Option<&ObjectReference>,
    ) -> Result<(), ProviderError> {
        let ids: Vec<_> = instances.iter().map(|(id, _)| id.as_str()).collect();
        if let Err(error) = self.provider.remove(group, &ids).await {
            let message = format!("Failed to remove {}: {}", ids.join(", "), describe(&error));
            self.announce(status, Notice::warning("ScaleDownFailed", message));
            return Err(error);
        }
        for (id, removal) in instances {
            self.metrics.count_removed(removal);
            self.announce(
                status,
                match removal {
                    Removal::Unregistered => Notice::normal(
                        "DeleteUnregistered",
                        format!("Removed unregistered node {id}"),
                    ),
                    Removal::Empty(node) => Notice::normal(
                        "ScaleDownEmpty",
                        format!("Scale-down: empty node {node} removed"),
                    ),
                    Removal::Drained(node) | Removal::Unready(node) => Notice::normal(
                        "ScaleDown",
                        format!("Scale-down: node {node} removed with drain"),
                    ),
                },
            );
        }
        Ok(())
    }

    /// Sets the node's deletion taint and cordon to match `mark`. A conflict with a newer version
    /// of the node is not an error: the next loop decides again.
    async fn mark(
        &mut self,
        node: &NodeInfo,
        mark: Mark,
        status: Option<&ObjectReference>,
    ) -> Result<(), KubeError> {
        let since = self.env.actor.clock().timestamp().as_second().to_string();
        let mut taints = node.shape.taints.clone();
        taints.retain(|taint| ![TO_BE_DELETED, DELETION_CANDIDATE].contains(&taint.key.as_str()));
        taints.extend(match mark {
            Mark::None => None,
            Mark::Unneeded => Some(taint(DELETION_CANDIDATE, &since, "PreferNoSchedule")),
            Mark::Leaving { .. } => Some(taint(TO_BE_DELETED, &since, "NoSchedule")),
        });
        let mut patch = json!({"spec": {"taints": taints}});
        let cordons =
            matches!(mark, Mark::Leaving { .. }) && self.settings.cordon_node_before_terminating;
        let changes_cordon = if cordons { !node.shape.is_cordoned } else { node.has_our_cordon };
        if changes_cordon {
            patch["spec"]["unschedulable"] = json!(cordons.then_some(true));
            patch["metadata"]["annotations"] = json!({OUR_CORDON: cordons.then_some("true")});
        }

        let written = self.env.kube.optimistic_patch(node, patch).await;
        match (mark, &written) {
            (Mark::Leaving { is_empty }, Ok(_)) => {
                let (reason, what) =
                    if is_empty { ("ScaleDownEmpty", "empty node") } else { ("ScaleDown", "node") };
                let message = format!("Scale-down: removing {what} {}", node.shape.name);
                self.env.log.info(0, &message);
                self.announce(status, Notice::normal(reason, message));
                let notice =
                    Notice::normal("ScaleDown", "marked the node as toBeDeleted/unschedulable");
                self.events.send(node.object_ref(&()), notice);
            }
            (Mark::Leaving { .. }, Err(error)) if !error.is_stale() => {
                let message =
                    format!("failed to mark the node as toBeDeleted/unschedulable: {error}");
                self.events.send(node.object_ref(&()), Notice::warning("ScaleDownFailed", message));
            }
            _ => {}
        }
        unless_stale(written)
    }

    /// Evicts the pod. A refusal by a disruption budget is not an error: the next loop tries again,
    /// until the drain times out.
    async fn evict(&mut self, pod: &PodInfo) -> Result<(), KubeError> {
        let is_evicted = self.env.kube.evict(pod, Some(self.settings.grace_seconds(pod))).await?;
        self.metrics.count_eviction(is_evicted);
        if is_evicted {
            let notice = Notice::normal("ScaleDown", "deleting pod for node scale down");
            self.events.send(pod.object_ref(&()), notice);
        } else {
            self.env.log.info(1, format_args!("A disruption budget holds pod {pod} back"));
        }
        Ok(())
    }
}
