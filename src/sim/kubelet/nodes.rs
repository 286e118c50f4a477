//! Registering nodes, and their readiness.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Node, Taint},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::api::{DeleteParams, Preconditions};
use serde_json::{Value, json};

use super::Kubelets;
use crate::{
    cluster,
    k8s::{
        client::{KubeError, Target, unless_stale},
        names,
        names::label,
        node::{NodeExt, taint},
        object::Labels,
        tenancy,
    },
    sim::{Hardware, Launch, SimulatorError},
};

/// How long a group's first nodes claim to have been ready when they register.
const EXISTING_NODE_AGE: Duration = Duration::from_secs(3600);

/// The description of a node that is to be registered.
pub struct NodeConfig<'a> {
    pub name: &'a str,
    /// The node group that the node belongs to, if any.
    pub group: Option<&'a str>,
    pub provider_id: &'a str,
    pub hardware: &'a Hardware,
    pub launch: Launch,
    pub labels: &'a Labels,
    pub annotations: Labels,
    pub taints: &'a [Taint],
}

impl Kubelets {
    pub async fn register(&self, config: NodeConfig<'_>) -> Result<(), SimulatorError> {
        let address = self.serve(config.name).await?;
        let mut labels = config.hardware.node_labels();
        labels.insert(label::HOSTNAME.to_owned(), config.name.to_owned());
        labels.extend(config.labels.clone());
        let now = self.context.clock.timestamp();
        let ready_since =
            if config.launch == Launch::Existing { now - EXISTING_NODE_AGE } else { now };
        let capacity = config.hardware.capacity().to_api();
        let node = json!({
            "metadata": {"labels": labels, "annotations": config.annotations},
            "spec": {"providerID": config.provider_id, "taints": config.taints},
            "status": {
                "capacity": capacity,
                "allocatable": capacity,
                "conditions": conditions(true, ready_since),
                "addresses": [
                    {"type": "InternalIP", "address": address.ip()},
                    {"type": "Hostname", "address": config.name},
                ],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
                "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64"},
            },
        });
        Ok(cluster::register_node(&self.context.kube, config.name, node).await?)
    }

    /// Gives a node that has no kubelet an endpoint, so that its pods have logs and metrics.
    pub async fn adopt(&self, name: &str) -> Result<(), SimulatorError> {
        let address = self.serve(name).await?;
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": address.ip()}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
        });
        self.context.kube.merge_status(&Target::new::<Node>("", name), status).await?;
        Ok(())
    }

    /// Stops the node's endpoint and deletes its Node, because its machine is gone.
    pub async fn remove(&self, name: &str) -> Result<(), KubeError> {
        if let Some(endpoint) = self.endpoints.lock().remove(name) {
            endpoint.server.abort();
        }
        let Some(node) = self.own_node(name).await? else { return Ok(()) };
        let preconditions =
            Some(Preconditions { uid: node.metadata.uid.clone(), resource_version: None });
        let params = DeleteParams { preconditions, ..DeleteParams::default() };
        unless_stale(self.context.kube.delete(&Target::of(&node), &params).await)
    }

    /// Fetches the Node, unless it belongs to an existing cluster and not to the harness. A real
    /// node may have the name of a simulated one that has gone, or that never joined.
    async fn own_node(&self, name: &str) -> Result<Option<Node>, KubeError> {
        let kube = &self.context.kube;
        let node = kube.get::<Node>(&Target::new::<Node>("", name)).await?;
        Ok(node.filter(|node| !kube.is_guest || tenancy::is_ours(&node.metadata)))
    }

    /// Switches the node's server off or on, which silences its kubelet or brings it back.
    pub async fn set_powered(&self, name: &str, is_on: bool) -> Result<(), KubeError> {
        self.set_ready(name, is_on).await
    }

    /// Sets the node's Ready condition, and adds or removes its not-ready taints.
    pub async fn set_ready(&self, name: &str, ready: bool) -> Result<(), KubeError> {
        let kube = &self.context.kube;
        let Some(node) = self.own_node(name).await?.filter(|node| node.is_ready() != ready) else {
            return Ok(());
        };
        // The status is written first, because a real cluster's node-lifecycle controller would
        // undo taints that do not match it.
        let status = json!({"conditions": conditions(ready, self.context.clock.timestamp())});
        let patch = json!({"metadata": {"uid": node.metadata.uid}, "status": status});
        unless_stale(kube.merge_subresource("status", &Target::of(&node), patch).await)?;
        // The taints are one list, which the subject writes too, so a conflict is retried.
        while let Some(node) = self.own_node(name).await? {
            let mut taints = node.taints().to_vec();
            taints.retain(|taint| taint.key != names::taint::NOT_READY);
            if !ready {
                taints.extend(
                    ["NoSchedule", "NoExecute"]
                        .map(|effect| taint(names::taint::NOT_READY, "", effect)),
                );
            }
            match kube.optimistic_patch(&node, json!({"spec": {"taints": taints}})).await {
                Err(error) if error.is_stale() => continue,
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}

fn conditions(ready: bool, since: Timestamp) -> Value {
    let condition = |kind: &str, status: &str, reason: &str| {
        let since = Time(since);
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "lastTransitionTime": since,
            "lastHeartbeatTime": since,
        })
    };
    json!([
        condition("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        condition("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        condition("PIDPressure", "False", "KubeletHasSufficientPID"),
        if ready {
            condition("Ready", "True", "KubeletReady")
        } else {
            condition("Ready", "False", "KubeletNotReady")
        },
    ])
}
