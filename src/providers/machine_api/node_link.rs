//! Keeping a Machine's labels, annotations and taints on its node.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    k8s::{
        client::KubeError,
        crds::machine::{Machine, MachineSpec},
        node::NodeExt,
        object::{Labels, Object},
    },
    sim::Context,
};

/// Gives the Machine's node whatever it lacks of the Machine's spec, apart from what is in
/// `exempt`. Nothing is ever taken off a node.
pub async fn link(
    context: &Context,
    machine: &Machine,
    exempt: &MachineSpec,
) -> Result<(), KubeError> {
    let node = machine.node_name().and_then(|name| context.reflectors.nodes.get("", name));
    let Some(node) = node.filter(|node| {
        !node.is_deleting() && node.provider_id() == machine.spec.provider_id.as_deref()
    }) else {
        return Ok(());
    };
    let Some(patch) = missing(&node, &machine.spec, exempt) else { return Ok(()) };
    match context.kube.optimistic_patch(&*node, patch).await {
        // The real controller only logs it if a label is invalid or admission objects.
        Err(error) if matches!(error.code(), Some(400 | 403 | 422)) => Ok(()),
        result => result.map(drop),
    }
}

/// The patch that gives a node what it lacks, if it lacks anything.
fn missing(node: &Node, spec: &MachineSpec, exempt: &MachineSpec) -> Option<Value> {
    let lacking = |wanted: &Labels, present: &Labels, exempt: &Labels| {
        let mut lacking = wanted.clone();
        lacking.retain(|key, value| [present, exempt].iter().all(|it| it.get(key) != Some(value)));
        lacking
    };
    let labels = lacking(&spec.metadata.labels, node.labels(), &exempt.metadata.labels);
    let annotations =
        lacking(&spec.metadata.annotations, node.annotations(), &exempt.metadata.annotations);
    let mut taints = node.taints().to_vec();
    for taint in spec.taints.iter().filter(|taint| !exempt.taints.contains(taint)) {
        // A taint whose value alone differs counts as present.
        if !taints.iter().any(|it: &Taint| it.key == taint.key && it.effect == taint.effect) {
            taints.push(taint.clone());
        }
    }
    let is_complete =
        labels.is_empty() && annotations.is_empty() && taints.len() == node.taints().len();
    (!is_complete).then(|| {
        json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"taints": taints}})
    })
}
