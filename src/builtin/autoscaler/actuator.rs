//! Carrying out a plan.

use k8s_openapi::api::core::v1::{ConfigMap, Node, ObjectReference, Pod};
use serde_json::json;

use super::{
    Settings,
    plan::{Action, DELETION_TAINT},
    provider::{Provider, ProviderError},
    status::{self, Status},
};
use crate::{
    api::{
        kube::{KubeError, Target},
        node::{NodeExt, taint},
    },
    builtin::{
        Environment, describe,
        events::{Events, Notice},
    },
};

const COMPONENT: &str = "cluster-autoscaler";
const STATUS_NAME: &str = "cluster-autoscaler-status";
const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";

#[derive(Debug, thiserror::Error)]
pub enum ActuatorError {
    #[error("Failed to resize node group {group}")]
    Resize { group: String, source: ProviderError },
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("Failed to write the status")]
    Status(#[from] serde_saphyr::SerializeError),
}

pub struct Actuator<'a> {
    env: &'a Environment,
    settings: &'a Settings,
    pub provider: Provider,
    events: Events,
    config_map: ObjectReference,
    written: Option<Status>,
}

impl<'a> Actuator<'a> {
    pub async fn start(
        env: &'a Environment,
        settings: &'a Settings,
        provider: Provider,
    ) -> Result<Self, ActuatorError> {
        let config_map = publish(env, settings, None).await?;
        Ok(Self {
            env,
            settings,
            provider,
            events: Events::new(COMPONENT),
            config_map,
            written: None,
        })
    }

    pub async fn perform(&mut self, action: &Action) -> Result<(), ActuatorError> {
        let failed =
            |group: &String, source| ActuatorError::Resize { group: group.clone(), source };
        match action {
            Action::Grow { group, from, to, max } => {
                self.env.log.info(0, format!("Scale-up: setting group {group} size to {to}"));
                let change = format!("{to} instead of {from} (max: {max})");
                self.announce(Notice::normal(
                    "ScaledUpGroup",
                    format!("Scale-up: setting group {group} size to {change}"),
                ))
                .await;
                let resized = self.provider.set_size(group, *to).await;
                self.announce(match &resized {
                    Ok(()) => Notice::normal(
                        "ScaledUpGroup",
                        format!("Scale-up: group {group} size set to {change}"),
                    ),
                    Err(error) => Notice::warning(
                        "FailedToScaleUpGroup",
                        format!("Scale-up failed for group {group}: {}", describe(error)),
                    ),
                })
                .await;
                resized.map_err(|error| failed(group, error))?;
            }
            Action::LowerTarget { group, to } => {
                self.provider.set_size(group, *to).await.map_err(|e| failed(group, e))?
            }
            Action::Remove { group, instances } => {
                self.provider.remove(group, instances).await.map_err(|e| failed(group, e))?
            }
            Action::SetDeletionTaint { node, present } => {
                self.set_deletion_taint(node, *present).await?
            }
            Action::Evict(pod) => self.evict(pod).await?,
            Action::Announce(None, notice) => self.announce(notice.clone()).await,
            Action::Announce(Some(about), notice) => {
                self.events.write(self.env, (**about).clone(), notice.clone()).await
            }
        }
        Ok(())
    }

    /// Writes only when something has changed, so that an idle loop writes nothing.
    pub async fn write_status(&mut self, status: Status) {
        if self.written.as_ref() != Some(&status) {
            match publish(self.env, self.settings, Some(&status)).await {
                Ok(config_map) => (self.config_map, self.written) = (config_map, Some(status)),
                Err(error) => self.env.log.error(describe(&error)),
            }
        }
    }

    async fn announce(&mut self, notice: Notice) {
        self.events.write(self.env, self.config_map.clone(), notice).await;
    }

    async fn set_deletion_taint(&self, node: &Node, present: bool) -> Result<(), KubeError> {
        let mut taints = node.taints().to_vec();
        taints.retain(|taint| taint.key != DELETION_TAINT);
        let since = self.env.actor.clock().timestamp().as_second().to_string();
        taints.extend(present.then(|| taint(DELETION_TAINT, &since, "NoSchedule")));
        self.env.kube.amend(node, json!({"spec": {"taints": taints}})).await.map(drop)
    }

    /// A refusal is no error: the next loop asks again, until the drain runs out of time.
    async fn evict(&self, pod: &Pod) -> Result<(), KubeError> {
        let own_grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let grace =
            own_grace.map(|seconds| seconds.min(self.settings.max_graceful_termination_sec.into()));
        self.env.kube.evict(pod, grace).await.map(drop)
    }
}

async fn publish(
    env: &Environment,
    settings: &Settings,
    status: Option<&Status>,
) -> Result<ObjectReference, ActuatorError> {
    let time = env.actor.clock().timestamp().strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string();
    let target = Target::new::<ConfigMap>(&settings.namespace, STATUS_NAME);
    let object = json!({
        "metadata": {"annotations": {LAST_UPDATED: time}},
        "data": {"status": status::render(status, &time)?},
    });
    let written = env.kube.apply(COMPONENT, &target, object).await?;
    Ok(ObjectReference {
        api_version: Some(target.resource.api_version),
        kind: Some(target.resource.kind),
        namespace: Some(target.key.namespace),
        name: Some(target.key.name),
        uid: written["metadata"]["uid"].as_str().map(str::to_owned),
        ..ObjectReference::default()
    })
}
