//! The labels, annotations and taints that Cluster API puts on a Machine's node.

use k8s_openapi::api::core::v1::Taint;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{blueprint::Blueprint, deployments::has_template_of, watches::Watches};
use crate::{
    k8s::{
        client::KubeError,
        cluster_api::{ClusterApiExt, annotation, is_node_label, label},
        node::{NodeExt, taint},
        object::{Object, labels},
    },
    providers::node_marks::{self, NodeMarks},
    sim::Context,
};

/// Steers pods away from the nodes that a rollout is about to replace.
const OUTDATED_REVISION: &str = "node.cluster.x-k8s.io/outdated-revision";

/// All that a node has when it joins: what its kubelet gives it, and what its Machine does.
pub fn first_marks(machine: &DynamicObject, blueprint: &Blueprint) -> NodeMarks {
    let mut marks = marks(machine, |_| true);
    marks.labels = blueprint.labels.clone().into_iter().chain(marks.labels).collect();
    blueprint.taints.iter().for_each(|taint| marks.add_taint(taint));
    marks
}

/// Gives the Machine's node whatever it lacks of what Cluster API keeps on it.
pub async fn sync(
    context: &Context,
    watches: &Watches,
    machine: &DynamicObject,
) -> Result<(), KubeError> {
    let Some(node) = context.reflectors.nodes.get("", machine.name()) else { return Ok(()) };
    let mut marks = marks(machine, |taint| taint["propagation"] != "OnInitialization");
    let set = watches.owner_of(machine);
    let deployment = set.as_ref().and_then(|set| watches.owner_of(set));
    let is_outdated = set.zip(deployment).is_some_and(|(set, deployment)| {
        !has_template_of(&deployment, &set) && set.revision() < deployment.revision()
    });
    let (outdated, others): (Vec<_>, Vec<_>) =
        node.taints().iter().partition(|taint| taint.key == OUTDATED_REVISION);
    if is_outdated {
        marks.taints.push(taint(OUTDATED_REVISION, "", "PreferNoSchedule"));
    } else if !outdated.is_empty() {
        let patch = json!({"spec": {"taints": others}});
        return node_marks::patch(context, &node, patch).await;
    }
    marks.keep_on(context, &node).await
}

/// What the Machine gives its node, with those of its taints that `is_wanted` accepts.
fn marks(machine: &DynamicObject, is_wanted: impl Fn(&Value) -> bool) -> NodeMarks {
    let spec = machine.machine_spec();
    let mut own = machine.labels().clone();
    own.retain(|key, _| is_node_label(key));
    let annotations = labels([
        (annotation::MACHINE, machine.name()),
        (annotation::CLUSTER_NAMESPACE, machine.ns()),
        (label::CLUSTER_NAME, spec["clusterName"].as_str().unwrap_or_default()),
    ]);
    let taints = spec["taints"].as_array().into_iter().flatten().filter(|taint| is_wanted(taint));
    let taints = taints.filter_map(|it| serde_json::from_value::<Taint>(it.clone()).ok());
    NodeMarks { labels: own, annotations, taints: taints.collect() }
}
