//! Steps that check what the resource metrics API reports for pods and nodes.

use std::collections::BTreeMap;

use kube::Resource;
use serde_json::Value;

use super::{Definition, args::Args, definition::BuildResult, replies::on_reply};
use crate::{
    judge::Reading,
    k8s::{
        metrics::{ALL_NODES, ALL_PODS},
        object::Object,
        quantity::Amount,
    },
    record::Role,
    world::{PodChoice, Requirement, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::state(
            "the metrics of {pods} shows? container {text} using( {at most})? {word} {CPU|memory}( {or nothing})?",
            r#"the metrics of deployment "web" show container "init" using 0 CPU"#,
            "Or `memory`; `at most` may precede the amount. In every pod, to the millicore. \
             An absent value is not 0, and passes only if `or nothing` follows",
            container_usage,
        ),
        Definition::state(
            "the metrics API lists {count} pods? of {object}( {with|without} container {text})?",
            r#"the metrics API lists 3 pods of deployment "web" with container "app""#,
            "Or `without container`, or neither. Deleted pods count too, if they are listed",
            listed_pods,
        ),
        Definition::state(
            "the metrics API lists {count} nodes? of {text}",
            r#"the metrics API lists 2 nodes of "a""#,
            "Nodes of that group",
            |args| {
                let (count, group) = (args.count()?, args.group());
                node_metrics_state(
                    args,
                    format!("nodes of \"{group}\" in the metrics: {count}"),
                    group,
                    move |items| {
                        let actual = items.iter().flatten().count();
                        Reading { holds: count.admits(actual), seen: format!("{actual} listed") }
                    },
                )
            },
        ),
        Definition::state(
            "the metrics of node group {text} shows? {word} {CPU|memory} in total",
            r#"the metrics of node group "a" show 1500m CPU in total"#,
            "Or `memory`. Every node must be listed",
            |args| {
                let (group, (wanted, resource)) = (args.group(), args.amount_and_resource()?);
                node_metrics_state(
                    args,
                    format!("the nodes of \"{group}\" together: {resource} {wanted}"),
                    group,
                    move |items| {
                        let usages = items
                            .iter()
                            .map(|item| usage(item.ok_or("a node is not listed")?, &resource));
                        match usages.sum::<Result<Amount, String>>() {
                            Ok(_) if items.is_empty() => {
                                Reading { holds: false, seen: "the group has no nodes".to_owned() }
                            }
                            Ok(total) => Reading {
                                holds: total == wanted,
                                seen: format!("{resource} {total}"),
                            },
                            Err(seen) => Reading { holds: false, seen },
                        }
                    },
                )
            },
        ),
    ]
}

/// Finds the item for a pod or node in a list from the metrics API.
fn item_of<'a, K: Resource>(list: &'a Value, object: &K) -> Option<&'a Value> {
    list["items"].as_array()?.iter().find(|item| {
        let metadata = &item["metadata"];
        metadata["name"] == object.name()
            && metadata["namespace"].as_str().unwrap_or_default() == object.ns()
    })
}

fn container_in<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
    item["containers"].as_array()?.iter().find(|container| container["name"] == name)
}

/// Reads an entry's usage of `resource`, rounded to thousandths, the precision that an HPA reads.
fn usage(entry: &Value, resource: &str) -> Result<Amount, String> {
    let text = entry["usage"][resource]
        .as_str()
        .ok_or_else(|| format!("it is listed with no {resource} value"))?;
    let amount = text
        .parse::<Amount>()
        .map_err(|_| format!("it is listed with the {resource} value {text}"))?;
    Ok(amount.to_nearest(Amount::from_millis(1)))
}

fn container_usage(args: &mut Args<'_>) -> BuildResult {
    let (choice, container, is_ceiling) =
        (args.known_pods()?, args.text(), args.optional(Args::word).is_some());
    let ((wanted, resource), may_lack) =
        (args.amount_and_resource()?, args.optional(Args::word).is_some());
    args.needs.require(Requirement::Role(Role::Metrics));
    args.prepared_state(async move |world: &mut World| {
        let chosen = world.pods().choose(&choice).await?;
        chosen.require_container(&container)?;
        let expected = format!(
            "container \"{container}\" in every pod of {}: {resource} {}{wanted}{}",
            chosen.name,
            if is_ceiling { "at most " } else { "" },
            if may_lack { " or nothing" } else { "" },
        );
        let (container, resource) = (container.clone(), resource.clone());
        Ok(on_reply(ALL_PODS, expected, move |view, list| {
            let read = |pod| {
                let item = item_of(list, pod)
                    .ok_or_else(|| format!("pod {} is not listed", Object::name(pod)));
                let entry = item.and_then(|item| {
                    container_in(item, &container)
                        .ok_or_else(|| "the container is not listed".to_owned())
                });
                match entry.map(|entry| usage(entry, &resource)) {
                    Ok(Ok(amount)) => Reading {
                        holds: amount == wanted || (is_ceiling && amount < wanted),
                        seen: format!("{resource} {amount}"),
                    },
                    Ok(Err(seen)) => Reading { holds: false, seen },
                    Err(seen) => Reading { holds: may_lack, seen },
                }
            };
            let worst = view.pods_in(&chosen.pods).map(read).min_by_key(|reading| reading.holds);
            Ok(worst
                .unwrap_or_else(|| Reading { holds: false, seen: "there are no pods".to_owned() }))
        }))
    })
}

fn listed_pods(args: &mut Args<'_>) -> BuildResult {
    let (count, choice) = (args.count()?, PodChoice::All(args.object()));
    let (with, container) = (args.word().to_owned(), args.optional(Args::text));
    let must_have = with == "with";
    args.needs.require(Requirement::Role(Role::Metrics));
    args.prepared_state(async move |world: &mut World| {
        let (chosen, container) = (world.pods().choose(&choice).await?, container.clone());
        container.iter().try_for_each(|name| chosen.require_container(name))?;
        let which = container
            .as_ref()
            .map(|name| format!(" {with} container \"{name}\""))
            .unwrap_or_default();
        Ok(on_reply(
            ALL_PODS,
            format!("pods of {} in the metrics{which}: {count}", chosen.name),
            move |view, list| {
                // Deleted pods count too, to catch a metrics pipeline that still lists them.
                let pods = view.pods_ever.values().filter(|pod| chosen.pods.contains(pod));
                let items: BTreeMap<_, _> =
                    pods.filter_map(|pod| Some((pod.key(), item_of(list, &**pod)?))).collect();
                let actual = items
                    .values()
                    .filter(|item| {
                        container
                            .as_ref()
                            .is_none_or(|name| container_in(item, name).is_some() == must_have)
                    })
                    .count();
                Ok(Reading { holds: count.admits(actual), seen: format!("{actual} listed") })
            },
        ))
    })
}

/// Builds a state step on the metrics of a group's nodes. `judge` gets one entry for each node,
/// which is `None` if the node is not listed. The state never holds while a deleted node is listed.
fn node_metrics_state(
    args: &mut Args<'_>,
    expected: String,
    group: String,
    judge: impl Fn(&[Option<&Value>]) -> Reading + Clone + Send + Sync + 'static,
) -> BuildResult {
    args.needs.require(Requirement::Role(Role::Metrics));
    args.prepared_state(async move |_: &mut World| {
        let (group, judge) = (group.clone(), judge.clone());
        Ok(on_reply(ALL_NODES, expected.clone(), move |view, list| {
            let nodes = view.nodes_of(view.group(&group)?);
            let mut names = list["items"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|item| item["metadata"]["name"].as_str());
            if let Some(gone) =
                names.find(|name| view.nodes_ever.contains(*name) && view.node(name).is_none())
            {
                return Ok(Reading {
                    holds: false,
                    seen: format!("node {gone} is gone, and still listed"),
                });
            }
            Ok(judge(&nodes.into_iter().map(|node| item_of(list, node)).collect::<Vec<_>>()))
        }))
    })
}
