//! Changing the nodes and Machines that a group has now.

use std::time::Duration;

use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::Node,
};
use serde_json::{Value, json};

use super::{StepError, StepResult};
use crate::{
    k8s::{
        client::Target,
        node::{NodeExt, taint},
        object::Object,
    },
    sim::kubelet::KubeletOutage,
    world::objects::Objects,
};

/// An annotation of the nodes whose taints the API server will not change.
const LOCKED: &str = "plimsoll.dev/taints-locked";
const POLL: Duration = Duration::from_millis(20);

/// The handle for the nodes and the Machines of a group.
pub struct Nodes<'a> {
    pub(super) objects: Objects<'a>,
}

impl Nodes<'_> {
    fn require_nodes(&mut self, group: &str) -> Result<Vec<Node>, StepError> {
        let view = self.objects.driver.view();
        let nodes = view.nodes_of(view.group(group).map_err(StepError::missing)?);
        if nodes.is_empty() {
            return Err(StepError::missing(format!("node group \"{group}\" has no nodes")));
        }
        Ok(nodes.into_iter().cloned().collect())
    }

    pub async fn set_ready(&mut self, group: &str, ready: bool) -> StepResult {
        for node in self.require_nodes(group)?.iter().filter(|node| node.is_ready() != ready) {
            self.objects.testbed.simulators.kubelets.set_ready(node.name(), ready).await?;
        }
        Ok(())
    }

    /// Starts an outage of the kubelets of the group's nodes. `None` ends it.
    pub fn set_kubelet_outage(&mut self, group: &str, outage: Option<KubeletOutage>) -> StepResult {
        self.require_nodes(group)?.iter().for_each(|node| {
            self.objects.testbed.simulators.kubelets.set_outage(node.name(), outage)
        });
        Ok(())
    }

    pub async fn patch_nodes(&mut self, group: &str, patch: &Value) -> StepResult {
        let nodes = self.require_nodes(group)?.iter().map(Target::of).collect();
        self.objects.patch_each(nodes, patch).await
    }

    pub async fn patch_machines(&mut self, group: &str, patch: &Value) -> StepResult {
        let view = self.objects.driver.view();
        view.group(group).map_err(StepError::missing)?;
        let machines = view.machine_set(group).into_iter().flat_map(|set| view.machines_of(set));
        let machines: Vec<_> = machines.map(Target::of).collect();
        if machines.is_empty() {
            return Err(StepError::missing(format!("node group \"{group}\" has no Machines")));
        }
        self.objects.patch_each(machines, patch).await
    }

    pub async fn unlock_taints(&mut self, group: &str) -> StepResult {
        self.patch_nodes(group, &json!({"metadata": {"annotations": {LOCKED: null}}})).await
    }

    /// Makes the API server refuse any change to the taints of the group's nodes. Returns when that
    /// is enforced, which takes up to a second.
    pub async fn lock_taints(&mut self, group: &str) -> StepResult {
        let first = self.require_nodes(group)?.remove(0);
        self.patch_nodes(group, &json!({"metadata": {"annotations": {LOCKED: "true"}}})).await?;

        // A unique name tells this policy from an earlier scenario's, which may still be cached.
        let (kube, name) = (&self.objects.testbed.context.kube, format!("taints-{}", first.id()));
        let is_allowed = format!(
            "!('{LOCKED}' in oldObject.metadata.?annotations.orValue({{}})) \
             || object.spec.?taints == oldObject.spec.?taints"
        );
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]});
        let policy = json!({"spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": is_allowed, "message": "this node cannot be tainted"}],
        }});
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        kube.apply("plimsoll", &Target::new::<ValidatingAdmissionPolicy>("", &name), policy)
            .await?;
        kube.apply(
            "plimsoll",
            &Target::new::<ValidatingAdmissionPolicyBinding>("", &name),
            binding,
        )
        .await?;

        let trial = json!({"spec": {"taints": [taint(LOCKED, "", "NoSchedule")]}});
        while !kube.would_refuse(&Target::of(&first), trial.clone(), &name).await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
