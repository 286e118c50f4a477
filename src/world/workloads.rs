//! Making a scenario's Deployments, and scaling and patching its workloads.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::Patch;
use serde_json::{Value, json};

use super::{StepError, StepResult};
use crate::{
    input::manifest::ObjectRef,
    k8s::{
        client::Target,
        object::{Key, Object},
        pod::PodExt,
        quantity::Amount,
        workload::Workload,
    },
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

/// The handle for workloads.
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

    /// Resolves a workload that must exist now.
    pub async fn require(&mut self, object: &ObjectRef) -> Result<(Target, Workload), StepError> {
        let target = self.objects.locate_workload(object).await?;
        let workload = self.objects.driver.view().workload(&target.kind(), &target.key);
        Ok((target, workload.map_err(StepError::missing)?))
    }

    pub async fn scale(&mut self, object: &ObjectRef, replicas: u32) -> StepResult {
        let (target, _) = self.require(object).await?;
        let kube = self.objects.testbed.kube();
        kube.require_ours(&target).await.map_err(StepError::from_scenario_write)?;
        match kube.scale(&target, replicas).await {
            Err(error) if error.code() == Some(404) => Err(StepError::Invalid(format!(
                "a {} cannot be scaled; patch it instead",
                object.kind
            ))),
            result => result.map(drop).map_err(StepError::from_scenario_write),
        }
    }

    /// Nominates the workload's unbound pods to the first node of the group.
    pub async fn nominate(&mut self, object: &ObjectRef, group: &str) -> StepResult {
        let (_, workload) = self.require(object).await?;
        let view = self.objects.driver.view();
        let nodes = view.nodes_of(view.group(group).map_err(StepError::missing)?);
        let no_node = || StepError::missing(format!("node group \"{group}\" has no nodes"));
        let status = json!({"nominatedNodeName": nodes.first().ok_or_else(no_node)?.name()});
        let pods: Vec<_> =
            view.pods_of(&workload).filter(|pod| pod.node_name().is_none()).collect();
        if pods.is_empty() || pods.iter().any(|pod| pod.condition("PodScheduled").is_some()) {
            return Err(StepError::Invalid(format!(
                "{} has no pod that waits for another scheduler; give it a schedulerName",
                object.label()
            )));
        }
        for pod in pods {
            self.objects.testbed.kube().merge_status(&Target::of(pod), status.clone()).await?;
        }
        Ok(())
    }

    pub async fn patch_pods(&mut self, object: &ObjectRef, patch: &Value) -> StepResult {
        let (_, workload) = self.require(object).await?;
        let pods: Vec<_> = self.objects.driver.view().pods_of(&workload).map(Target::of).collect();
        if pods.is_empty() {
            return Err(StepError::missing(format!("{} has no pods", object.label())));
        }
        self.objects.patch_each(pods, patch).await
    }
}
