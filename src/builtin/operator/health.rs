//! The operator's own health, on its ClusterOperator.

use serde_json::json;

use super::{COMPONENT, Operator, deployment::Rollout};
use crate::{
    builtin::describe,
    k8s::{
        client::{KubeError, Target},
        crds::config::{ClusterOperator, OperatorCondition},
        names::AUTOSCALER_PROGRAM,
    },
};

impl Operator {
    /// Sets the ClusterOperator's conditions from the result of reconciling the Deployment.
    pub(super) async fn report_health(
        &self,
        rollout: Result<&Rollout, &KubeError>,
    ) -> Result<(), KubeError> {
        let degraded_message = match rollout {
            Ok(Rollout::Invalid(why)) => Some(why.clone()),
            Err(error) if !error.is_stale() => Some(describe(error)),
            _ => None,
        };
        let current = self.cluster_operators.get("", AUTOSCALER_PROGRAM);
        let earlier =
            current.as_ref().and_then(|own| own.status.clone()).unwrap_or_default().conditions;
        let condition = |name: &str, holds: bool, reason: &str, message: Option<String>| {
            let status = if holds { "True" } else { "False" };
            let unchanged = earlier.iter().find(|old| old.name == name && old.status == status);
            let now = || format!("{:.0}", self.env.actor.clock().timestamp());
            OperatorCondition {
                name: name.to_owned(),
                status: status.to_owned(),
                reason: if holds { reason } else { "AsExpected" }.to_owned(),
                message: message.unwrap_or_default(),
                last_transition_time: unchanged
                    .map_or_else(now, |old| old.last_transition_time.clone()),
            }
        };
        let conditions = [
            condition("Available", true, "AsExpected", None),
            condition(
                "Progressing",
                matches!(rollout, Ok(Rollout::InProgress)),
                "SyncingResources",
                None,
            ),
            condition("Degraded", degraded_message.is_some(), "CheckAutoscaler", degraded_message),
        ];

        let (kube, target) =
            (&self.env.kube, Target::new::<ClusterOperator>("", AUTOSCALER_PROGRAM));
        if current.is_none() {
            kube.apply(COMPONENT, &target, json!({"spec": {}})).await?;
        }
        if earlier != conditions {
            kube.merge_status(&target, json!({"conditions": conditions})).await?;
        }
        Ok(())
    }
}
