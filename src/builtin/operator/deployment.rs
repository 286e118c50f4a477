//! The autoscaler's Deployment.

use k8s_openapi::api::apps::v1::Deployment;
use kube::Resource;
use serde_json::{Value, json};

use super::{COMPONENT, Operator, arguments::arguments};
use crate::api::{
    autoscaling::{CLUSTER_AUTOSCALER_NAME, ClusterAutoscaler},
    config::INFRASTRUCTURE_NAME,
    kube::{KubeError, Target},
    names::{AUTOSCALER_PROGRAM, MACHINE_NAMESPACE, label},
    object::Object,
};

/// What was last written, and the Deployment's uid and generation after it.
#[derive(PartialEq)]
pub struct Applied(Value, Value, Value);

impl Operator {
    /// The garbage collector removes the Deployment of a deleted ClusterAutoscaler.
    pub(super) async fn reconcile_deployment(&mut self) -> Result<(), KubeError> {
        let Some(autoscaler) =
            self.cluster_autoscalers.get("", CLUSTER_AUTOSCALER_NAME).filter(|a| !a.is_deleting())
        else {
            return Ok(());
        };
        let infrastructure = self.infrastructures.get("", INFRASTRUCTURE_NAME);
        let platform = infrastructure.as_ref().and_then(|infrastructure| infrastructure.platform());
        let wanted = manifest(&autoscaler, arguments(&autoscaler.spec, platform, &self.env.faults));

        let name = format!("{AUTOSCALER_PROGRAM}-{}", autoscaler.name());
        let current = self.deployments.get(MACHINE_NAMESPACE, &name);
        let current = current.map(|found| {
            Applied(wanted.clone(), json!(found.id()), json!(found.metadata.generation))
        });
        if current.is_none() || current != self.applied {
            let target = Target::new::<Deployment>(MACHINE_NAMESPACE, &name);
            let written = self.env.kube.apply(COMPONENT, &target, wanted.clone()).await?;
            self.env.log.info(0, format!("Applied {target}"));
            let metadata = &written["metadata"];
            self.applied =
                Some(Applied(wanted, metadata["uid"].clone(), metadata["generation"].clone()));
        }
        Ok(())
    }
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
