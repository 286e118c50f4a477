//! The simulated node that stands for each real one, and the tables that make them.

mod differences;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Taint;

use super::{
    Context,
    dump::{Dump, NodeRecord},
    fields::list,
    names::{holds_address, unique},
    providers::{Fleet, Group},
    rows::{self, Row, Size},
    settings::Settings,
    taints::lasting_taints,
};
use crate::{
    cluster::CONTROL_PLANE_NODE,
    input::placement::NodeRef,
    k8s::{
        crds::karpenter::{CAPACITY_TYPE_LABEL, POOL_LABEL},
        names::label,
        object::{Key, Labels},
        quantity::Resources,
    },
};

/// The labels that have columns of their own, each with its old name.
const COLUMNS: [(&str, &str, &str); 2] = [
    ("zone", label::ZONE, label::BETA_ZONE),
    ("instance type", label::INSTANCE_TYPE, label::BETA_INSTANCE_TYPE),
];
/// The beginnings of the labels that are kept only if something reads them: old names, and the dozens
/// that describe hardware.
const MINOR_LABELS: [&str; 5] = [
    "beta.kubernetes.io/",
    "failure-domain.beta.",
    "feature.node.kubernetes.io/",
    "nvidia.com/",
    "cpu-",
];
/// One simulated node.
pub struct Site {
    pub reference: NodeRef,
    /// What its table gives it. The labels and the taints have their real names.
    pub size: Size,
    labels: Labels,
    taints: Vec<Taint>,
    /// What the pods that start on it request.
    pub used: Resources,
}

pub struct Sites {
    /// Each site, keyed by the real node's name.
    pub all: BTreeMap<String, Site>,
    pub group_rows: Vec<Row>,
    pub lone_rows: Vec<Row>,
    /// The keys of all taints that any node has or would have.
    pub taint_keys: BTreeSet<String>,
    /// The next node of each group, with the real names of labels and taints.
    pub next_nodes: Vec<(Size, Labels, Vec<Taint>)>,
    /// Whether the autoscaler picks a type for each node of a group.
    has_types: bool,
}

/// Takes the harness's own node out of a dump of `plimsoll up`, with its pods.
pub fn take_harness_node(dump: &mut Dump) -> Option<NodeRecord> {
    dump.nodes.get(CONTROL_PLANE_NODE)?.labels.get(label::HARNESS_NODE)?;
    dump.pods.retain(|_, pod| pod.node.as_deref() != Some(CONTROL_PLANE_NODE));
    dump.nodes.remove(CONTROL_PLANE_NODE)
}

pub fn is_control_plane(node: &NodeRecord) -> bool {
    [label::MASTER, label::CONTROL_PLANE].iter().any(|key| node.labels.contains_key(*key))
}

impl Sites {
    pub fn new(cx: &mut Context<'_>, fleet: &Fleet, settings: &Settings) -> Self {
        let of_templates = fleet.groups.iter().flat_map(|group| &group.template.taints);
        let taints = cx.dump.nodes.values().flat_map(|node| &node.taints).chain(of_templates);
        let taint_keys = taints.map(|it| it.key.clone()).collect();
        let mut sites = Self {
            all: BTreeMap::new(),
            group_rows: Vec::new(),
            lone_rows: Vec::new(),
            taint_keys,
            next_nodes: Vec::new(),
            has_types: fleet.has_types,
        };
        fleet.groups.iter().for_each(|group| sites.add_group(cx, group, settings));
        let mut taken =
            BTreeSet::from([CONTROL_PLANE_NODE, "pending", "anywhere"].map(str::to_owned));
        taken.extend(cx.names.hosts.values().cloned());
        for (real, node) in cx
            .dump
            .nodes
            .iter()
            .filter(|(name, _)| !sites.all.contains_key(*name))
            .collect::<Vec<_>>()
        {
            let (short, role) = (
                real.split('.').next().unwrap_or_default(),
                if is_control_plane(node) { "master" } else { "node" },
            );
            let is_hidden = cx.names.is_anonymous || holds_address(real);
            let name = unique(
                &if is_hidden { cx.names.stand_in(role, real) } else { short.to_owned() },
                63,
                &mut taken,
            );
            let (size, labels, taints) =
                (Size::of(node), shared_labels(cx, &[(real, node)]), lasting_taints(node));
            let mut row = Row::from([("name", name.clone())]);
            row.extend(describe(cx, Some(real), &size, &labels, &taints));
            sites.lone_rows.push(row);
            sites.add(
                cx,
                real,
                Site {
                    reference: NodeRef::Lone(name),
                    size,
                    labels,
                    taints,
                    used: Resources::default(),
                },
            );
        }
        sites
    }

    fn add(&mut self, cx: &mut Context<'_>, real: &str, site: Site) {
        let host = site.reference.to_string().replace('/', "-");
        let known = cx.dump.nodes[real]
            .labels
            .get(label::HOSTNAME)
            .map(String::as_str)
            .into_iter()
            .chain([real]);
        cx.names.hosts.extend(known.map(|name| (name.to_owned(), host.clone())));
        self.all.insert(real.to_owned(), site);
    }

    fn add_group(&mut self, cx: &mut Context<'_>, group: &Group, settings: &Settings) {
        let dump = cx.dump;
        // A node that has never been ready may lack the labels and the resources that its drivers add.
        let mut samples = Vec::from_iter(group.nodes.iter().map(|name| (name, &dump.nodes[name])));
        let has_ready = samples.iter().any(|(_, node)| node.is_ready());
        samples.retain(|(_, node)| node.is_ready() || !has_ready);
        let likeness = |node: &NodeRecord| {
            (node.capacity.get("cpu"), COLUMNS.map(|it| node.labels.get(it.1).cloned()))
        };
        let mut counts = BTreeMap::<_, usize>::new();
        samples.iter().for_each(|(_, node)| *counts.entry(likeness(node)).or_default() += 1);
        samples.sort_by_key(|(_, node)| std::cmp::Reverse(counts[&likeness(node)]));
        if counts.len() > 1 && !self.has_types {
            cx.notes.about(
                "The nodes of these groups differ in zone or size, and new ones are like \
                 the most common",
                &group.name,
            );
        }

        let hardware = group.template.hardware.clone().unwrap_or_default();
        let (size, mut labels, mut taints) = match samples.first() {
            Some((_, usual)) => {
                (Size::of(usual), shared_labels(cx, &samples), lasting_taints(usual))
            }
            None => {
                let labels =
                    hardware.advertised_labels().into_iter().chain(group.template.labels.clone());
                (Size::from(&hardware), labels.collect(), group.template.taints.clone())
            }
        };
        taints.retain(|own| {
            !settings.is_passing_taint(&own.key)
                && samples.iter().all(|(_, it)| it.taints.contains(own))
        });
        let (min, max) = group.bounds.unwrap_or_default();
        let numbers = [("size", group.size(cx) as u32), ("min", min), ("max", max)];
        let mut row = Row::from([("name", group.name.clone())]);
        row.extend(
            numbers
                .map(|(column, number)| (column, number.to_string()))
                .into_iter()
                .chain(group.own_cells.clone()),
        );
        if self.has_types {
            let is_own =
                |key: &String| rows::is_users_label(key) || cx.names.other_keys.contains_key(key);
            labels.retain(|key, _| is_own(key) && cx.rules.read_keys.contains(key));
            labels.extend(group.template.labels.clone());
            taints.clone_from(&group.template.taints);
            row.extend([
                ("labels", rows::labels(&mut cx.names, &labels)),
                ("taints", rows::taints(&mut cx.names, &taints)),
            ]);
        } else {
            row.extend(describe(cx, samples.first().map(|it| &**it.0), &size, &labels, &taints));
            if samples.is_empty() && group.template.hardware.is_some() && group.id.contains('/') {
                cx.notes.about(
                    "These groups have no node, so their size and labels are those that \
                     their objects state",
                    &group.name,
                );
            }
        }
        let (next_size, given) = group.next_node.clone().unwrap_or((size.clone(), Labels::new()));
        let platform = label::PLATFORM.map(|(key, it)| (key.to_owned(), it.to_owned()));
        let all = platform.into_iter().chain(given).chain(labels.clone()).collect();
        self.next_nodes.push((next_size, all, taints.clone()));
        cx.capabilities.extend((group.size(cx) == 0).then_some("scale-from-zero"));
        self.group_rows.push(row);
        for (place, real) in group.nodes.iter().enumerate() {
            let size = group
                .models
                .get(real)
                .map_or_else(|| size.clone(), |model| Size::of(&dump.nodes[model]));
            let reference = NodeRef::First(group.name.clone(), place + 1);
            self.add(
                cx,
                real,
                Site {
                    reference,
                    size,
                    labels: labels.clone(),
                    taints: taints.clone(),
                    used: Resources::default(),
                },
            );
        }
    }

    /// Whether the simulated node gets this label of the real one, if something reads it.
    pub fn keeps_label(&self, cx: &Context<'_>, key: &str) -> bool {
        let is_of_claim = key.starts_with("karpenter.") && !rows::is_users_label(key);
        !self.has_types
            || !is_of_claim
            || [POOL_LABEL, CAPACITY_TYPE_LABEL].contains(&key)
            || cx.names.other_keys.contains_key(key)
    }
}

/// The labels that all these nodes have. Where they differ, the first node's value counts if anything
/// reads it.
fn shared_labels(cx: &Context<'_>, nodes: &[(&String, &NodeRecord)]) -> Labels {
    let (name, first) = nodes[0];
    let mut labels = first.labels.clone();
    for (_, key, old) in COLUMNS {
        labels.extend(
            labels
                .get(old)
                .filter(|_| !labels.contains_key(key))
                .map(|it| (key.to_owned(), it.clone())),
        );
    }
    labels.retain(|key, value| {
        let is_read = cx.rules.read_keys.contains(key);
        let is_identity =
            name.split('.').next().is_some_and(|own| own.len() > 5 && value.contains(own));
        let agree = |agrees: &dyn Fn(&String) -> bool| {
            nodes.iter().all(|(_, it)| it.labels.get(key).is_some_and(agrees))
        };
        match key.as_str() {
            label::HOSTNAME => false,
            _ if COLUMNS.iter().any(|it| it.1 == key) => true,
            _ if is_read => agree(&|_| true),
            _ => {
                !is_identity
                    && !MINOR_LABELS.iter().any(|it| key.starts_with(it))
                    && agree(&|it| it == value)
            }
        }
    });
    labels
}

/// The cells for nodes like this one. `real` names a node whose limit on volumes they share.
fn describe(
    cx: &mut Context<'_>,
    real: Option<&str>,
    size: &Size,
    labels: &Labels,
    taints: &[Taint],
) -> Row {
    let (mut row, mut labels) = (size.cells(&mut cx.names), labels.clone());
    let limit = real
        .filter(|_| cx.dump.all("", "PersistentVolumeClaim").next().is_some())
        .and_then(|it| volume_limit(cx.dump, it));
    row.push(("volumes", limit.map(|it| it.to_string()).unwrap_or_default()));
    for (column, key, _) in COLUMNS {
        row.push((column, cx.names.value(key, &labels.remove(key).unwrap_or_default())));
    }
    labels.retain(|key, value| !label::PLATFORM.contains(&(key, value)));
    row.extend([
        ("labels", rows::labels(&mut cx.names, &labels)),
        ("taints", rows::taints(&mut cx.names, taints)),
    ]);
    row
}

fn volume_limit(dump: &Dump, node: &str) -> Option<u64> {
    let drivers = &dump.get("storage.k8s.io", "CSINode", &Key::new("", node))?["spec"]["drivers"];
    list(drivers)
        .iter()
        .filter_map(|it| it["allocatable"]["count"].as_u64())
        .min()
        .filter(|it| *it <= 100_000)
}
