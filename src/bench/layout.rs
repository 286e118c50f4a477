//! The benchmark's cluster: full nodes in similar groups, and a tenth as many pending pods as
//! running ones.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::{
    cluster::{ClusterError, LocalCluster},
    k8s::{
        client::{Kube, KubeError, Target},
        crds::machine::{Machine, MachineSet},
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, annotation, label},
        object::labels,
    },
};

const GROUPS: u32 = 4;
/// The number of pods in each workload, which is also the number that fills a node.
const REPLICAS: u32 = 30;
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const WRITES_AT_ONCE: usize = 8;

/// The size of the benchmark's cluster.
#[derive(Clone, Copy)]
pub struct Layout {
    pub nodes: u32,
}

impl Layout {
    /// The number of running pods.
    pub fn running(self) -> u32 {
        self.nodes * REPLICAS
    }

    /// The number of pending pods.
    pub fn pending(self) -> u32 {
        self.running() / 10
    }

    pub async fn build(self, cluster: &LocalCluster) -> Result<(), ClusterError> {
        let (kube, mut sets) = (&cluster.access.kube, Vec::new());
        for group in 0..GROUPS {
            sets.push(self.create_set(kube, group).await?);
        }
        let nodes =
            (0..self.nodes).map(|node| create_node(kube, node, &sets[(node % GROUPS) as usize]));
        stream::iter(nodes).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;

        // Creating the pods through the API would take minutes. So two model pods go through it,
        // and copies of them are written straight to etcd.
        let (running, pending) = (model_pod(kube, true).await?, model_pod(kube, false).await?);
        let pods = (0..self.running() + self.pending()).map(|index| {
            let is_running = index < self.running();
            let mut pod = if is_running { running.clone() } else { pending.clone() };
            let app = format!("app-{}", index / REPLICAS);
            let (name, metadata) = (format!("{app}-{index}"), &mut pod["metadata"]);
            metadata["name"] = json!(name);
            metadata["uid"] = json!(format!("00000000-0000-4000-8000-{index:012}"));
            metadata["resourceVersion"] = Value::Null;
            metadata["labels"]["app"] = json!(app);
            metadata["ownerReferences"][0]["name"] = json!(app);
            metadata["ownerReferences"][0]["uid"] = json!(app);
            if is_running {
                pod["spec"]["nodeName"] = json!(node_name(index % self.nodes));
            }
            (format!("/registry/pods/{WORKLOAD_NAMESPACE}/{name}"), pod)
        });
        cluster.store(pods).await?;
        // A watch has seen all those pods once it has seen this later write.
        model_pod(kube, false).await?;
        kube.freshness.catch_up().await;
        Ok(())
    }

    async fn create_set(self, kube: &Kube, group: u32) -> Result<Value, KubeError> {
        let (name, size) = (format!("group-{group}"), (self.nodes + GROUPS - 1 - group) / GROUPS);
        let own = json!({label::MACHINE_SET: name});
        let bounds =
            json!({annotation::MIN_SIZE: "1", annotation::MAX_SIZE: self.nodes.to_string()});
        let set = json!({
            "metadata": {"annotations": bounds},
            "spec": {"replicas": size, "selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}}},
        });
        let target = Target::new::<MachineSet>(MACHINE_NAMESPACE, &name);
        kube.create(&target, set).await?;
        kube.merge_status(&target, json!({"replicas": size, "readyReplicas": size})).await
    }
}

fn node_name(index: u32) -> String {
    format!("node-{index}")
}

async fn create_node(kube: &Kube, index: u32, set: &Value) -> Result<(), KubeError> {
    let (name, provider_id) = (node_name(index), format!("simulated:///{index}"));
    let owner = json!({
        "apiVersion": set["apiVersion"],
        "kind": set["kind"],
        "name": set["metadata"]["name"],
        "uid": set["metadata"]["uid"],
        "controller": true,
    });
    let machine = Target::new::<Machine>(MACHINE_NAMESPACE, &name);
    let metadata =
        json!({"labels": set["spec"]["selector"]["matchLabels"], "ownerReferences": [owner]});
    kube.create(&machine, json!({"metadata": metadata, "spec": {"providerID": provider_id}}))
        .await?;
    let status = json!({"phase": "Running", "nodeRef": {"kind": "Node", "name": name}});
    kube.merge_status(&machine, status).await?;

    let zone = format!("zone-{}", index % GROUPS);
    let own = [(label::HOSTNAME, name.as_str()), (label::ZONE, &zone)];
    let capacity = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO});
    let node = json!({
        "metadata": {
            "labels": labels(label::PLATFORM.into_iter().chain(own)),
            "annotations": {annotation::MACHINE: machine.key.to_string()},
        },
        "spec": {"providerID": provider_id},
        "status": {"capacity": capacity, "allocatable": capacity, "conditions": [ready]},
    });
    kube.create(&Target::new::<Node>("", &name), node).await.map(drop)
}

/// A pod as the API server stores it, with its defaults and its managed fields.
async fn model_pod(kube: &Kube, is_running: bool) -> Result<Value, KubeError> {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "app", "uid": "app", "controller": true});
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "260m", "memory": "1Gi"}}});
    let pod = json!({
        "metadata": {"labels": {"app": "app"}, "ownerReferences": [owner]},
        "spec": {"containers": [container], "nodeName": is_running.then(|| node_name(0))},
    });
    let status = if is_running {
        let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
            .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": LONG_AGO}));
        json!({"phase": "Running", "conditions": conditions})
    } else {
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]})
    };
    let target = Target::new::<Pod>(WORKLOAD_NAMESPACE, "model");
    kube.create(&target, pod).await?;
    let stored = kube.merge_status(&target, status).await?;
    kube.delete(&target, &DeleteParams::default().grace_period(0)).await?;
    Ok(stored)
}
