//! Emptying a node before its Machine goes.

use serde_json::json;

use crate::{
    k8s::{
        client::{KubeError, Target},
        node::NodeExt,
        object::Object,
        pod::PodExt,
    },
    sim::Context,
};

/// Cordons the node and evicts what disruption budgets allow. Returns whether it is empty.
pub async fn drain(context: &Context, node: &str) -> Result<bool, KubeError> {
    let Some(node) = context.reflectors.nodes.get("", node) else { return Ok(true) };
    if !node.is_cordoned() {
        context.kube.merge(&Target::of(&*node), json!({"spec": {"unschedulable": true}})).await?;
        return Ok(false);
    }
    let mut pods = context.reflectors.pods.all();
    pods.retain(|pod| pod.node_name() == Some(node.name()) && !pod.is_daemon());
    for pod in pods.iter().filter(|pod| !pod.is_deleting()) {
        context.kube.evict(&**pod, None).await?;
    }
    Ok(pods.is_empty())
}
