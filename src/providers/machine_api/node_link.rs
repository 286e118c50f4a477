//! Keeping a Machine's labels, annotations and taints on its node.

use crate::{
    k8s::{
        client::KubeError,
        crds::machine::{Machine, MachineSpec},
        node::NodeExt,
        object::Labels,
    },
    providers::node_marks::NodeMarks,
    sim::Context,
};

/// Gives the Machine's node whatever it lacks of the Machine's spec, apart from what is in
/// `exempt`.
pub async fn link(
    context: &Context,
    machine: &Machine,
    exempt: &MachineSpec,
) -> Result<(), KubeError> {
    let (spec, nodes) = (&machine.spec, &context.reflectors.nodes);
    let node = machine.node_name().and_then(|name| nodes.get("", name));
    let Some(node) = node.filter(|node| node.provider_id() == spec.provider_id.as_deref()) else {
        return Ok(());
    };
    let without = |wanted: &Labels, exempt: &Labels| {
        let mut wanted = wanted.clone();
        wanted.retain(|key, value| exempt.get(key) != Some(value));
        wanted
    };
    let marks = NodeMarks {
        labels: without(&spec.metadata.labels, &exempt.metadata.labels),
        annotations: without(&spec.metadata.annotations, &exempt.metadata.annotations),
        taints: spec.taints.iter().filter(|it| !exempt.taints.contains(it)).cloned().collect(),
    };
    marks.keep_on(context, &node).await
}
