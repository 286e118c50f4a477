//! Steps that create, scale and patch Deployments, and count their pods.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{Definition, Step, args::Args, definition::BuildResult};
use crate::{
    input::schema::Purpose,
    k8s::{
        object::{Object, is_dns_name},
        pod::PodExt,
    },
    world::{DeploymentSpec, Requirement},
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
            "deployment {text} is scaled to {number}",
            r#"deployment "web" is scaled to 40"#,
            "Sets its number of replicas",
            |args| {
                let (key, replicas) = (args.deployment(), args.number()?);
                Step::new(async move |world| {
                    world.workloads().scale_deployment(&key, replicas).await
                })
            },
        ),
        Definition::action(
            "the pods? of deployment {text} (is|are) patched with",
            r#"the pods of deployment "web" are patched with:"#,
            "A merge patch on each pod that it has now, with no rollout",
            |args| {
                let (key, patch) = (args.deployment(), args.patch("Pod")?);
                Step::new(async move |world| world.workloads().patch_pods(&key, &patch).await)
            },
        )
        .with_doc_string(),
        Definition::state(
            "deployment {text} (has|have) {count} running pods? in node group {text}",
            r#"deployment "web" has 2 running pods in node group "a""#,
            "Those that run on that group's nodes",
            pods_in_group,
        ),
        Definition::state(
            "deployment {text} (has|have) {count} {running|pending|ready} pods?",
            r#"deployment "web" has 6 running pods"#,
            "Or `pending`, by phase, or `ready`; pods that are being deleted do not count",
            pods,
        ),
    ]
}

fn pods_in_group(args: &mut Args<'_>) -> BuildResult {
    let (key, count, group) = (args.deployment(), args.count()?, args.group());
    let noun = format!("running pods in \"{group}\"");
    args.counted(&format!("deployment \"{}\"", key.name), count, &noun, move |view| {
        let nodes = view.nodes_of(view.group(&group)?);
        let running = view.pods_of(view.deployment(&key)?).filter(|pod| pod.is_running());
        Ok(running
            .filter(|pod| nodes.iter().any(|node| pod.node_name() == Some(node.name())))
            .count())
    })
}

fn pods(args: &mut Args<'_>) -> BuildResult {
    let (key, count, word) = (args.deployment(), args.count()?, args.word());
    let counts: fn(&&Pod) -> bool = match word {
        "running" => |pod| pod.phase() == "Running",
        "pending" => |pod| pod.phase() == "Pending",
        _ => |pod| pod.is_ready(),
    };
    args.counted(
        &format!("deployment \"{}\"", key.name),
        count,
        &format!("{word} pods"),
        move |view| Ok(view.pods_of(view.deployment(&key)?).filter(counts).count()),
    )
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
