//! Deciding where each imported pod starts.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::json;

use super::{
    Context, DumpError,
    dump::{Dump, NodeRecord, Owner},
    pod_spec,
    rows::Size,
    sites::Sites,
    taints::{is_going, lasting_taints},
    workloads::{Shape, Workload},
};
use crate::{
    input::placement::Start,
    k8s::{
        names::{WORKLOAD_NAMESPACE, annotation},
        object::{Key, labels},
        quantity::{Amount, Resources},
        requests::requests,
        suitability::{objection, shortage},
    },
};

impl Workload<'_> {
    pub fn pod_spec(&self) -> Result<PodSpec, DumpError> {
        let flaw = "rules of scheduling that are not valid";
        PodSpec::deserialize(self.shape.spec())
            .map_err(|_| DumpError::BadField(self.origin.clone(), "pod".to_owned(), flaw))
    }
}

/// The nodes that the scenario opens to pods, by leaving out their terminating pods or the taint of
/// their removal. Each has the room that its other pods leave.
fn freed_nodes(dump: &Dump) -> Vec<(&NodeRecord, Resources)> {
    let homes = dump.pods.values().filter(|it| it.is_terminating).filter_map(|it| it.node.as_ref());
    let going = dump.nodes.iter().filter(|(_, node)| is_going(node)).map(|(name, _)| name);
    let known = homes.chain(going).filter_map(|name| Some((name, dump.nodes.get(name)?)));
    let mut freed =
        BTreeMap::from_iter(known.map(|(name, node)| (name, (node, Size::of(node).allocatable))));
    for pod in dump.pods.values().filter(|it| !it.is_terminating && !it.has_ended) {
        if let Some((_, room)) = pod.node.as_ref().and_then(|name| freed.get_mut(name)) {
            room.subtract(&requests(&serde_json::from_str(&pod.template.spec).unwrap_or_default()));
        }
    }
    freed.into_values().collect()
}

/// Fills in each workload's starts. The workloads that are left out give way to one pod on each node,
/// which takes the room that theirs took.
pub fn place(
    cx: &mut Context<'_>,
    workloads: &mut Vec<Workload<'_>>,
    sites: &mut Sites,
) -> Result<(), DumpError> {
    let (dump, mut ballast) = (cx.dump, BTreeMap::<&str, (Resources, _)>::new());
    let (mut movable, sizes) =
        (Vec::new(), BTreeMap::from_iter(dump.nodes.iter().map(|(name, it)| (name, Size::of(it)))));
    let freed = freed_nodes(dump);
    for workload in workloads.iter_mut().filter(|it| it.kind != "DaemonSet" || it.is_left_out) {
        let spec = workload.pod_spec()?;
        let wanted = requests(&spec);
        let is_kept = |key: &String| sites.keeps_label(cx, key);
        let can_select = spec.node_selector.iter().flatten().all(|(key, _)| is_kept(key));
        // What has kept such pods waiting is not in the scenario.
        let may_run = dump.nodes.is_empty()
            || workload.has_terminating_pods
            || freed.iter().any(|(node, room)| {
                objection(&spec, &node.labels, &lasting_taints(node)).is_none()
                    && shortage(&wanted, room).is_none()
            })
            || spec.resource_claims.is_some()
            || spec.scheduler_name.as_ref().is_some_and(|it| it != "default-scheduler");
        for (_, pod) in &workload.pods {
            let home = pod
                .node
                .as_ref()
                .and_then(|name| Some((dump.nodes.get_key_value(name)?, sites.all.get_mut(name)?)));
            let start = match home {
                None if pod.node.is_none() && pod.is_unschedulable && !may_run => Start::Pending,
                None => Start::Anywhere,
                Some(((name, node), site)) => {
                    let mut free = sizes[name].allocatable.clone();
                    free.subtract(&site.used);
                    let is_selected = spec
                        .node_selector
                        .iter()
                        .flatten()
                        .all(|(key, it)| node.labels.get(key) == Some(it));
                    if shortage(&wanted, &free).is_some()
                        || !(workload.is_left_out || can_select && is_selected)
                    {
                        Start::Anywhere
                    } else {
                        site.used.add(&wanted);
                        if workload.is_left_out {
                            ballast
                                .entry(name)
                                .or_insert((Resources::default(), workload.origin.clone()))
                                .0
                                .add(&wanted);
                        }
                        Start::On(site.reference.clone())
                    }
                }
            };
            match start {
                Start::Anywhere if !workload.is_left_out && dump.nodes.is_empty() => {
                    cx.notes.add("The dump has no nodes, so every pod starts anywhere");
                }
                Start::Anywhere if !workload.is_left_out && pod.node.is_none() => {
                    cx.notes.about(
                        "The pending pods of these workloads may find a node at once, since \
                         they waited for something that passes or is not simulated",
                        &workload.key,
                    );
                }
                Start::Anywhere if !workload.is_left_out => {
                    cx.notes.about(
                        "Some pods of these workloads start anywhere, because their node is \
                         not in the dump, or would not admit them now",
                        &workload.key,
                    );
                }
                Start::Pending if workload.is_left_out => {
                    cx.notes.add("The pending pods of the other namespaces are left out")
                }
                _ => {}
            }
            workload.starts.push(start);
        }
        if workload.kind != "StatefulSet" {
            workload.starts.sort();
        }
        movable.extend(
            (!workload.is_left_out && !workload.shape.annotations.contains_key(annotation::MIRROR))
                .then_some(spec),
        );
    }
    // A static pod cannot be scheduled.
    workloads.retain(|it| {
        let is_static = it.shape.annotations.contains_key(annotation::MIRROR);
        let is_stranded = is_static && it.has_unplaced_pods();
        !it.is_left_out && !is_stranded
    });
    for (name, (taken, origin)) in ballast {
        let (node, reference) = (&dump.nodes[name], &sites.all[name].reference);
        let is_lone = matches!(reference, crate::input::placement::NodeRef::Lone(_));
        if is_lone
            && movable.iter().all(|spec| objection(spec, &node.labels, &node.taints).is_some())
        {
            continue;
        }
        let taken: Resources =
            taken.iter().filter(|(name, it)| *name != "pods" && *it > Amount::ZERO).collect();
        let spec = json!({
            "containers": [{"name": "others", "resources": {"requests": taken.to_api()}}],
            "tolerations": [{"operator": "Exists"}],
            "priorityClassName": "system-node-critical",
        });
        let annotations =
            labels([(annotation::SAFE_TO_EVICT, "false"), (annotation::DO_NOT_DISRUPT, "true")]);
        let key = Key::new(
            WORKLOAD_NAMESPACE,
            &format!("others-on-{}", reference.to_string().replace('/', "-")),
        );
        cx.notes.about(
            "These pods take the room of those that are left out, and keep their nodes",
            &key.name,
        );
        workloads.push(Workload {
            kind: "Pod",
            source: (WORKLOAD_NAMESPACE, Owner { kind: "Pod".to_owned(), name: key.name.clone() }),
            key,
            controller: None,
            shape: Shape::new(
                annotations.clone(),
                &pod_spec::lean(&spec, &annotations).unwrap_or_default(),
            ),
            origin,
            pods: Vec::new(),
            replicas: 1,
            starts: vec![Start::On(reference.clone())],
            has_terminating_pods: false,
            is_left_out: false,
        });
    }
    Ok(())
}
