//! Steps that create Deployments, scale and patch workloads, and count their pods.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{Definition, Step, args::Args, definition::BuildResult};
use crate::{
    input::{manifest::ObjectRef, schema::Purpose},
    judge::{Count, Reading, State},
    k8s::{
        object::{Object, is_dns_name},
        pod::PodExt,
    },
    record::View,
    world::{DeploymentSpec, Requirement, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "a deployment {text} with {number} replicas? requesting {word} CPUs? and {word}",
            r#"a deployment "web" with 6 replicas requesting 3 CPU and 1Gi"#,
            "One container, named `app`. Pods are labelled `app=web`",
            |args| create(args, None),
        ),
        Definition::action(
            "a deployment {text} with {number} replicas? requesting {word} CPUs? and {word}, \
             and this pod spec",
            r#"a deployment "web" with 6 replicas requesting 3 CPU and 1Gi, and this pod spec:"#,
            "A strategic merge patch on the pod spec. An init container runs for 1 second, \
             and a readiness probe passes after its `initialDelaySeconds`",
            |args| create(args, Some(Value::Object(args.mapping()?))),
        )
        .with_doc_string(),
        Definition::action(
            "{object} is scaled to {number}",
            r#"deployment "web" is scaled to 40"#,
            "Sets the number of replicas of any kind that can be scaled",
            |args| {
                let (object, replicas) = (args.object(), args.number()?);
                Step::new(async move |world| world.workloads().scale(&object, replicas).await)
            },
        ),
        Definition::action(
            "the pods? of {object} (is|are) patched with",
            r#"the pods of deployment "web" are patched with:"#,
            "A merge patch on each pod that it has now, with no rollout",
            |args| {
                let (object, patch) = (args.workload()?, args.patch("Pod")?);
                Step::new(async move |world| world.workloads().patch_pods(&object, &patch).await)
            },
        )
        .with_doc_string(),
        Definition::action(
            "the pods? of {object} (is|are) nominated to a node of {text}",
            r#"the pods of deployment "web" are nominated to a node of "a""#,
            "Sets `nominatedNodeName` on those that have no node, as another scheduler would",
            |args| {
                let (object, group) = (args.workload()?, args.group());
                Step::new(async move |world| world.workloads().nominate(&object, &group).await)
            },
        ),
        Definition::state(
            "{object} (has|have) {count} running pods? in node group {text}",
            r#"deployment "web" has 2 running pods in node group "a""#,
            "Those that run on that group's nodes",
            pods_in_group,
        ),
        Definition::state(
            "{object} (has|have) {count} {running|pending|ready|terminating|finished|failed} pods?",
            r#"deployment "web" has 6 running pods"#,
            "Of [any workload](scenarios.md#pods). Or `pending`, `finished` or `failed`, by phase, or \
             `ready`. A pod that is being deleted counts only as `terminating`",
            pods,
        ),
    ]
}

fn pods_in_group(args: &mut Args<'_>) -> BuildResult {
    let (object, count, group) = (args.workload()?, args.count()?, args.group());
    let noun = format!("running pods in \"{group}\"");
    counted_pods(args, object, count, noun, move |view, pods| {
        let nodes = view.nodes_of(view.group(&group)?);
        let is_there = |pod: &Pod| nodes.iter().any(|node| pod.node_name() == Some(node.name()));
        Ok(pods.iter().filter(|pod| pod.is_running() && is_there(pod)).count())
    })
}

fn pods(args: &mut Args<'_>) -> BuildResult {
    let (object, count, word) = (args.workload()?, args.count()?, args.word());
    let counts: fn(&Pod) -> bool = match word {
        "running" => |pod| pod.is_running(),
        "pending" => |pod| pod.is_active() && pod.phase() == "Pending",
        "ready" => |pod| pod.is_active() && pod.is_ready(),
        "terminating" => |pod| pod.is_deleting(),
        "finished" => |pod| !pod.is_deleting() && pod.phase() == "Succeeded",
        _ => |pod| !pod.is_deleting() && pod.phase() == "Failed",
    };
    counted_pods(args, object, count, format!("{word} pods"), move |_, pods| {
        Ok(pods.iter().filter(|pod| counts(pod)).count())
    })
}

/// Builds a state on the number that `read` makes of all the workload's pods.
fn counted_pods(
    args: &Args<'_>,
    object: ObjectRef,
    count: Count,
    noun: String,
    read: impl Fn(&View, &[&Pod]) -> Result<usize, String> + Clone + Send + Sync + 'static,
) -> BuildResult {
    args.prepared_state(async move |world: &mut World| {
        let target = world.objects().locate_workload(&object).await?;
        let (kind, noun, read) = (target.kind(), noun.clone(), read.clone());
        Ok(State::new(format!("{}: {noun} {count}", object.label()), move |view| {
            let workload = view.workload(&kind, &target.key)?;
            let pods: Vec<_> = view.pods().filter(|pod| workload.owns(pod)).collect();
            let actual = read(view, &pods)?;
            Ok(Reading { holds: count.admits(actual), seen: format!("{noun} {actual}") })
        }))
    })
}

fn create(args: &mut Args<'_>, pod_spec: Option<Value>) -> BuildResult {
    if let Some(spec) = &pod_spec {
        args.needs.include_pods_of(spec);
        args.draft("Pod", serde_json::json!({"spec": spec}), Purpose::Object);
    }
    args.needs.require(Requirement::Pods);
    let (key, replicas) = (args.new_deployment(), args.number()?);
    if !is_dns_name(&key.name) {
        return Err(args.error(format!(
            "\"{}\" cannot name a Deployment; use lower-case letters, digits and hyphens",
            key.name
        )));
    }
    let (cpu, memory) = (args.amount_of("CPU")?, args.amount_of("memory")?);
    let spec = DeploymentSpec { key, replicas, cpu, memory, pod_spec };
    Step::new(async move |world| world.workloads().create_deployment(&spec).await)
}
