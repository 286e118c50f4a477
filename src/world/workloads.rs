//! Making, scaling and patching a scenario's Deployments.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::Patch;
use serde_json::{Value, json};

use super::{StepError, StepResult};
use crate::{
    k8s::{client::Target, object::Key, quantity::Amount},
    world::objects::Objects,
};

/// The name, and also the image, of the container in each Deployment that a step makes.
const CONTAINER: &str = "app";

pub struct DeploymentSpec {
    pub key: Key,
    pub replicas: u32,
    pub cpu: Amount,
    pub memory: Amount,
    /// A strategic merge patch for the pod template's `spec`.
    pub pod_spec: Option<Value>,
}

fn target(key: &Key) -> Target {
    Target::new::<Deployment>(&key.namespace, &key.name)
}

/// The handle for Deployments.
pub struct Workloads<'a> {
    pub(super) objects: Objects<'a>,
}

impl Workloads<'_> {
    pub async fn create_deployment(&mut self, spec: &DeploymentSpec) -> StepResult {
        let (kube, target) = (self.objects.testbed.context.kube.clone(), target(&spec.key));
        let labels = json!({"app": spec.key.name});
        let requests = json!({"cpu": spec.cpu.to_string(), "memory": spec.memory.to_string()});
        let container =
            json!({"name": CONTAINER, "image": CONTAINER, "resources": {"requests": requests}});
        // The Deployment is paused until it is patched, so that no pod has the unpatched template.
        let mut deployment = json!({"spec": {
            "paused": spec.pod_spec.is_some(),
            "replicas": spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        }});
        self.objects.adapt_to_run(&target, &mut deployment, false);
        kube.create(&target, deployment).await.map_err(StepError::from_scenario_write)?;
        if let Some(pod_spec) = &spec.pod_spec {
            let mut patch = json!({"spec": {"paused": false, "template": {"spec": pod_spec}}});
            self.objects.adapt_to_run(&target, &mut patch, true);
            kube.patch(&target, Patch::Strategic(patch))
                .await
                .map_err(StepError::from_scenario_write)?;
        }
        Ok(())
    }

    pub fn require_deployment(&mut self, key: &Key) -> Result<&Deployment, StepError> {
        self.objects.driver.view().deployment(key).map_err(StepError::missing)
    }

    pub async fn scale_deployment(&mut self, key: &Key, replicas: u32) -> StepResult {
        self.require_deployment(key)?;
        self.objects.testbed.context.kube.scale(&target(key), replicas).await?;
        Ok(())
    }

    pub async fn patch_pods(&mut self, key: &Key, patch: &Value) -> StepResult {
        let view = self.objects.driver.view();
        let pods = view.pods_of(view.deployment(key).map_err(StepError::missing)?);
        let pods: Vec<_> = pods.map(Target::of).collect();
        if pods.is_empty() {
            return Err(StepError::missing(format!("deployment \"{}\" has no pods", key.name)));
        }
        self.objects.patch_each(pods, patch).await
    }
}
