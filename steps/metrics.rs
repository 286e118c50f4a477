//! Load, the metrics API and HPAs.

use super::{Definition, Step, args::Args, definition::Built};
use crate::{
    api::{
        metrics::PodMetrics,
        names::WORKLOAD_NAMESPACE,
        object::{Key, Object},
        quantity::Amount,
    },
    infra::kubelet::Load,
    record::{Role, View},
    world::{
        World,
        judge::{Reading, State},
    },
};

const HPA: &str = "HorizontalPodAutoscaler";

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "container {text} of deployment {text} uses {word} {CPU|memory}",
            r#"container "app" of deployment "web" uses 992m CPU"#,
            |args| {
                let (container, key, amount) =
                    (args.text(), args.key(WORKLOAD_NAMESPACE), args.quantity()?);
                let load =
                    if args.word() == "CPU" { Load::Cpu(amount) } else { Load::Memory(amount) };
                Step::new(async move |world| world.add_load(&key, Some(&container), load))
            },
        ),
        Definition::action(
            "deployment {text} has a total load of {word} CPUs?",
            r#"deployment "web" has a total load of 4 CPU"#,
            |args| {
                let (key, amount) = (args.key(WORKLOAD_NAMESPACE), args.quantity()?);
                Step::new(async move |world| world.add_load(&key, None, Load::TotalCpu(amount)))
            },
        ),
        Definition::action(
            "an? HPA for deployment {text} with {number} to {number} replicas? targeting {number}% CPU",
            r#"an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU"#,
            |args| {
                let (key, bounds, percent) =
                    (args.key(WORKLOAD_NAMESPACE), args.bounds()?, args.number()?);
                args.needs.include_kind(HPA);
                Step::new(async move |world| world.create_hpa(&key, bounds, percent).await)
            },
        ),
        Definition::condition(
            "HPA {text} has condition {word} {True|False|Unknown}( with reason {word})?",
            r#"HPA "web" has condition ScalingActive True with reason ValidMetricFound"#,
            hpa_condition,
        ),
        Definition::condition(
            "the metrics of deployment {text} shows? container {text} using {word} {CPU|memory}",
            r#"the metrics of deployment "web" show container "init" using 0 CPU"#,
            container_metrics,
        ),
    ]
}

fn hpa_condition(args: &mut Args<'_>) -> Built {
    let (key, kind, status) =
        (args.key(WORKLOAD_NAMESPACE), args.word().to_owned(), args.word().to_owned());
    let reason = args.optional(Args::word).map(str::to_owned);
    args.needs.include_kind(HPA);
    let expected = format!(
        "HPA \"{}\": {kind} {status} {}",
        key.name,
        reason.as_deref().unwrap_or("for any reason")
    );
    args.state(expected, move |view| {
        let hpa = view.hpas.get(&key).ok_or_else(|| format!("there is no HPA \"{}\"", key.name))?;
        let conditions = || hpa.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let found = conditions().find(|condition| condition.type_ == kind);
        let holds = found.is_some_and(|found| {
            found.status == status && (reason.is_none() || found.reason == reason)
        });
        let all: Vec<_> = conditions()
            .map(|c| {
                format!("{} {} {}", c.type_, c.status, c.reason.as_deref().unwrap_or_default())
            })
            .collect();
        // The message of a condition that is False says why.
        let why = conditions()
            .find(|c| c.type_ == "ScalingActive" && c.status == "False")
            .and_then(|c| c.message.as_ref());
        let seen = if all.is_empty() { "no conditions".to_owned() } else { all.join(", ") };
        Ok(Reading { holds, seen: why.map_or(seen.clone(), |why| format!("{seen} ({why})")) })
    })
}

fn container_metrics(args: &mut Args<'_>) -> Built {
    let (key, container, wanted) = (args.key(WORKLOAD_NAMESPACE), args.text(), args.quantity()?);
    let resource = args.word().to_lowercase();
    args.needs.roles.insert(Role::Metrics);
    args.prepared_state(async move |world: &mut World| {
        world.require_container(&key, Some(&container))?;
        world.observe_metrics();
        let expected = format!(
            "container \"{container}\" in every pod of \"{}\": {resource} {wanted}",
            key.name
        );
        let (key, container, resource) = (key.clone(), container.clone(), resource.clone());
        Ok(State::new(expected, move |view| read_usage(view, &key, &container, &resource, wanted)))
    })
}

fn read_usage(
    view: &View,
    deployment: &Key,
    container: &str,
    resource: &str,
    wanted: Amount,
) -> Result<Reading, String> {
    let pods = view.pods_of(view.deployment(deployment)?);
    let listed = match view.metrics.as_ref().ok_or("the metrics API has not been asked yet")? {
        Ok(listed) => listed,
        Err(error) => return Ok(Reading { holds: false, seen: error.clone() }),
    };
    let usage = |pod: &k8s_openapi::api::core::v1::Pod| {
        let is_its = |metrics: &&PodMetrics| {
            metrics.metadata.name == pod.metadata.name
                && metrics.metadata.namespace == pod.metadata.namespace
        };
        let metrics = listed
            .iter()
            .find(is_its)
            .ok_or_else(|| format!("pod {} is not listed", pod.name()))?;
        let entry = metrics
            .containers
            .iter()
            .find(|entry| entry.name == container)
            .ok_or("the container is not listed")?;
        let value = entry
            .usage
            .get(resource)
            .ok_or_else(|| format!("the container is listed with no {resource} value"))?;
        value.0.parse::<Amount>().map_err(|error| error.to_string())
    };
    let usages: Vec<_> = pods.map(usage).collect();
    let odd = usages.iter().find(|usage| **usage != Ok(wanted));
    let seen = match odd.or(usages.first()) {
        Some(Ok(amount)) => format!("{resource} {amount}"),
        Some(Err(why)) => why.clone(),
        None => "the deployment has no pods".to_owned(),
    };
    Ok(Reading { holds: odd.is_none() && !usages.is_empty(), seen })
}
