//! Groups from the labels of the nodes, where no object stands for a group.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use super::{Fleet, Group, GroupNames, Template};
use crate::{
    import::{
        Context, dump::NodeRecord, fields::list, settings::autoscaler_flags,
        sites::is_control_plane, taints::lasting_taints,
    },
    k8s::{
        names::{STATUS_CONFIG_MAP, annotation, label},
        object::Labels,
    },
    record::Bounds,
    sim::Hardware,
};

/// GKE has one group for each zone of a pool.
const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
/// The labels by which managed services and installers name a node's group.
const GROUP_LABELS: [&str; 13] = [
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    GKE_POOL,
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "hypershift.openshift.io/nodePool",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "worker.gardener.cloud/pool",
    "ibm-cloud.kubernetes.io/worker-pool-name",
    "k8s.scaleway.com/pool-name",
    "hcloud/node-group",
];
/// A group in the autoscaler's status as releases before 1.30 wrote it.
const OLD_STATUS: &str = r"Name: +(\S+)\s+Health:[^\n]*minSize=([0-9]+), maxSize=([0-9]+)";

pub fn find(cx: &mut Context<'_>) -> Fleet {
    let mut alike = BTreeMap::<_, Vec<String>>::new();
    for (name, node) in cx.dump.nodes.iter().filter(|(_, node)| !is_control_plane(node)) {
        let given = |key: &str| node.labels.get(key).cloned().unwrap_or_default();
        let likeness = match group_name(node) {
            Some(group) if node.labels.contains_key(GKE_POOL) => (Some(group), given(label::ZONE)),
            Some(group) => (Some(group), String::new()),
            None => {
                let (cpu, taints) = (node.capacity.get("cpu"), lasting_taints(node));
                (
                    None,
                    format!(
                        "{} {} {cpu} {taints:?}",
                        given(label::ZONE),
                        given(label::INSTANCE_TYPE)
                    ),
                )
            }
        };
        alike.entry(likeness).or_default().push(name.clone());
    }
    let (known, mut names) = (known_bounds(cx), GroupNames::default());
    let mut group = |((named, _), nodes): ((Option<String>, _), Vec<String>)| {
        let name = names.of(cx, named.as_deref().unwrap_or("workers"));
        if named.is_none() {
            cx.notes.about(
                "No label names the group of these nodes, so those that are alike are taken \
                 for one",
                &name,
            );
        }
        // A cloud puts more around the name, as in `eksctl-CLUSTER-nodegroup-NAME-ID`. The surest match
        // has the fewest words after it, and then the fewest before.
        let rank = |id: &String| {
            let words = format!("-{}-", id.replace('/', "-"));
            let (_, rest) = words.rsplit_once(&format!("-{}-", named.as_ref()?))?;
            Some((rest.matches('-').count(), id.len()))
        };
        let matches = Vec::from_iter(known.keys().filter_map(|id| Some((rank(id)?, id))));
        let id = matches.iter().min().map(|(_, id)| *id);
        if matches.iter().any(|(_, other)| Some(known[*other]) != id.map(|it| known[it])) {
            let note = "Several of the autoscaler's groups have these names in theirs, so check \
                 the bounds of";
            cx.notes.about(note, &name);
        }
        let bounds = id.map(|id| known[id]);
        Group {
            name,
            id: id.cloned().or(named).unwrap_or_default(),
            replicas: nodes.len(),
            nodes,
            bounds,
            ..Group::default()
        }
    };
    let groups = Vec::from_iter(alike.into_iter().map(&mut group));
    for id in known.keys().filter(|id| groups.iter().all(|group| group.id != **id)) {
        let name = cx.names.of("group", id.rsplit('/').next().unwrap_or_default());
        cx.notes.about(
            "Left out, because no node shows what these groups of the autoscaler's are like",
            name,
        );
    }
    let per_group = GROUP_LABELS
        .iter()
        .chain(&label::AWS_PER_GROUP)
        .chain(&["topology.gke.io/zone", "topology.disk.csi.azure.com/zone"]);
    let is_present =
        |key: &&&str| cx.dump.nodes.values().any(|node| node.labels.contains_key(**key));
    Fleet {
        groups,
        per_group_labels: per_group.filter(is_present).map(|it| (*it).to_owned()).collect(),
        ..Fleet::default()
    }
}

/// One empty group for a dump that has none, so that there is something to scale.
pub fn invent(cx: &mut Context<'_>) -> Fleet {
    let usual = Hardware::default();
    let hardware = match cx.dump.nodes.values().next().map(|node| &node.capacity) {
        Some(own) if own.get("cpu") > Default::default() => {
            Hardware { cpu: own.get("cpu"), memory: own.get("memory"), ..usual }
        }
        _ => usual,
    };
    let template = Template { hardware: Some(hardware), labels: Labels::new(), taints: Vec::new() };
    let bounds = Some((0, (cx.dump.pods.len() as u32).max(super::GUESSED_MAXIMUM)));
    cx.notes.add("The dump shows no node group, so the group \"workers\" is made up; give it your own size and bounds");
    let groups = vec![Group { name: "workers".to_owned(), bounds, template, ..Group::default() }];
    Fleet { groups, is_invented: true, ..Fleet::default() }
}

fn group_name(node: &NodeRecord) -> Option<String> {
    // A Machine of OpenShift is named after its set, with a random ending.
    let of_machine =
        || Some(node.annotations.get(annotation::MACHINE)?.rsplit('/').next()?.rsplit_once('-')?.0);
    let labelled = GROUP_LABELS.iter().find_map(|key| node.labels.get(*key)).map(String::as_str);
    labelled.or_else(of_machine).filter(|it| !it.is_empty()).map(str::to_owned)
}

/// The bounds that the autoscaler's flags and its status give, keyed by its name for each group.
fn known_bounds(cx: &Context<'_>) -> BTreeMap<String, Bounds> {
    let mut known = BTreeMap::new();
    let mut add = |name: &str, min: &str, max: &str| {
        known.extend(min.parse().ok().zip(max.parse().ok()).map(|it| (name.to_owned(), it)))
    };
    for flag in autoscaler_flags(cx.dump).unwrap_or_default().iter().filter(|it| it.name == "nodes")
    {
        if let [min, max, .., name] = Vec::from_iter(flag.value.split(':'))[..] {
            add(name, min, max);
        }
    }
    let maps = cx.dump.all("", "ConfigMap").filter(|(key, _)| key.name == STATUS_CONFIG_MAP);
    let old_status = Regex::new(OLD_STATUS).expect("the pattern is valid");
    for text in maps.filter_map(|(_, map)| map["data"]["status"].as_str()) {
        for group in list(&serde_saphyr::from_str::<Value>(text).unwrap_or_default()["nodeGroups"])
        {
            let [min, max] = ["minSize", "maxSize"]
                .map(|it| group["health"][it].as_u64().unwrap_or_default().to_string());
            add(group["name"].as_str().unwrap_or_default(), &min, &max);
        }
        for found in old_status.captures_iter(text) {
            add(&found[1], &found[2], &found[3]);
        }
    }
    known
}
