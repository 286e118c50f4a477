//! The autoscaler's Deployment.

use k8s_openapi::api::apps::v1::Deployment;
use kube::{Resource, api::Patch};
use serde_json::{Value, json};

use super::{Operator, arguments::arguments, validation};
use crate::{
    builtin::{Fault, events::Notice},
    k8s::{
        client::{KubeError, Target},
        crds::{
            autoscaling::{CLUSTER_AUTOSCALER_NAME, ClusterAutoscaler},
            config::INFRASTRUCTURE_NAME,
        },
        names::{AUTOSCALER_PROGRAM, MACHINE_NAMESPACE, label},
        object::Object,
    },
};

/// The manifest that was last written, and the Deployment's uid and generation after that write.
#[derive(PartialEq)]
pub struct Applied(Value, Value, Value);

/// The state of the rollout of the autoscaler's Deployment.
pub enum Rollout {
    /// The rollout is complete, or there is nothing to roll out.
    Done,
    InProgress,
    /// The ClusterAutoscaler is invalid, and whatever runs is left alone.
    Invalid(String),
}

impl Operator {
    /// Creates or updates the autoscaler's Deployment to match the ClusterAutoscaler. Removing the
    /// Deployment of a deleted ClusterAutoscaler is left to the garbage collector.
    pub(super) async fn reconcile_deployment(&mut self) -> Result<Rollout, KubeError> {
        let found = self.cluster_autoscalers.get("", CLUSTER_AUTOSCALER_NAME);
        let faults = &self.env.faults;
        let Some(autoscaler) =
            found.filter(|it| !it.is_deleting() || faults.has(Fault::DeletionTimestampIgnored))
        else {
            return Ok(Rollout::Done);
        };
        if let Err(why) = validation::cluster_autoscaler(&autoscaler) {
            let message = format!("ClusterAutoscaler validation error: {why}");
            self.events
                .send(autoscaler.object_ref(&()), Notice::warning("FailedValidation", &message));
            return Ok(Rollout::Invalid(message));
        }
        let name = format!("{AUTOSCALER_PROGRAM}-{}", autoscaler.name());
        let current = self.deployments.get(MACHINE_NAMESPACE, &name);
        let infrastructure = self.infrastructures.get("", INFRASTRUCTURE_NAME);
        let mut platform =
            infrastructure.as_ref().and_then(|infrastructure| infrastructure.platform());
        if faults.has(Fault::PlatformReadLate) && current.is_none() {
            platform = None;
        }
        let wanted = manifest(&autoscaler, arguments(&autoscaler.spec, platform, faults));

        let (kube, target) = (&self.env.kube, Target::new::<Deployment>(MACHINE_NAMESPACE, &name));
        let (written, reason, verb) = match current {
            None => (kube.create(&target, wanted.clone()).await?, "SuccessfulCreate", "Created"),
            Some(current) => {
                let seen = Applied(
                    wanted.clone(),
                    json!(current.id()),
                    json!(current.metadata.generation),
                );
                if self.applied == Some(seen) {
                    return Ok(progress(&current));
                }
                // Replace the whole pod spec, so that fields which others have added are removed.
                let mut patch = wanted.clone();
                patch["spec"]["template"]["spec"]["$patch"] = json!("replace");
                let written = kube.patch(&target, Patch::Strategic(patch)).await?;
                if written["metadata"]["generation"] == json!(current.metadata.generation) {
                    self.applied = Some(Applied::new(wanted, &written));
                    return Ok(progress(&current));
                }
                (written, "SuccessfulUpdate", "Updated")
            }
        };
        self.applied = Some(Applied::new(wanted, &written));
        let message = format!("{verb} ClusterAutoscaler deployment: {}", target.key);
        self.env.log.info(0, &message);
        self.events.send(autoscaler.object_ref(&()), Notice::normal(reason, message));
        Ok(Rollout::InProgress)
    }
}

impl Applied {
    fn new(wanted: Value, written: &Value) -> Self {
        let metadata = &written["metadata"];
        Self(wanted, metadata["uid"].clone(), metadata["generation"].clone())
    }
}

fn progress(deployment: &Deployment) -> Rollout {
    let is_done = deployment.status.as_ref().is_some_and(|status| {
        status.observed_generation == deployment.metadata.generation
            && [status.replicas, status.updated_replicas, status.available_replicas] == [Some(1); 3]
    });
    if is_done { Rollout::Done } else { Rollout::InProgress }
}

fn manifest(autoscaler: &ClusterAutoscaler, args: Vec<String>) -> Value {
    let labels = json!({"cluster-autoscaler": autoscaler.name(), "k8s-app": AUTOSCALER_PROGRAM});
    let mut owner = json!(autoscaler.controller_owner_ref(&()));
    owner["blockOwnerDeletion"] = json!(true);
    json!({
        "metadata": {"labels": labels, "ownerReferences": [owner]},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "priorityClassName": "system-cluster-critical",
                    "nodeSelector": {label::MASTER: ""},
                    "tolerations": [{
                        "key": label::MASTER,
                        "operator": "Exists",
                        "effect": "NoSchedule",
                    }],
                    "containers": [{
                        "name": AUTOSCALER_PROGRAM,
                        "image": AUTOSCALER_PROGRAM,
                        "command": [AUTOSCALER_PROGRAM],
                        "args": args,
                    }],
                },
            },
        },
    })
}
