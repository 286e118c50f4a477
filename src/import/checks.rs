//! The oracles that end an imported scenario.
//!
//! An oracle that a sound autoscaler could fail in this cluster is left out, and a note says why.

use std::collections::BTreeMap;

use super::{
    Context, DumpError,
    dump::NodeRecord,
    providers::{Fleet, Group},
    rows::{Row, Size},
    settings::{Settings, whole_minutes},
    sites::Sites,
    workloads::Workload,
};
use crate::{
    explore::{GROWTH, Oracle, Terms},
    k8s::{
        names::annotation,
        quantity::Resources,
        requests::requests,
        suitability::{objection, shortage},
    },
    time::duration::parse_go,
};

/// The minutes that a group whose launches fail may cost beside the time to provision.
const BACKOFF: u32 = 5;
/// The minutes in which a node is drained and gone.
const REMOVAL: u32 = 2;

pub struct Cluster<'a> {
    pub fleet: &'a Fleet,
    pub settings: &'a Settings,
    pub sites: &'a Sites,
    pub workloads: &'a [Workload<'a>],
    /// The rows for what single nodes have beside what their tables give them.
    pub differences: &'a [Row],
    pub has_hpas: bool,
}

impl Cluster<'_> {
    pub fn checks(&self, cx: &mut Context<'_>) -> Result<Vec<String>, DumpError> {
        let (dump, groups) = (cx.dump, &self.fleet.groups);
        let nodes_of =
            |group: &Group| Vec::from_iter(group.nodes.iter().map(|name| &dump.nodes[name]));
        let is_halted = self.is_ill(&Vec::from_iter(dump.nodes.values()));
        let is_broken = groups.iter().any(|group| group.failure.is_some());
        let is_excused = |group: &&Group| {
            group.failure.is_some() || group.may_be_full || self.is_ill(&nodes_of(group))
        };
        let excused =
            Vec::from_iter(groups.iter().filter(is_excused).map(|group| group.name.clone()));
        let has_cell = |column: &str| {
            self.differences.iter().any(|row| {
                row[0].1.contains('/') && row.iter().any(|it| it.0 == column && !it.1.is_empty())
            })
        };
        let floors = ["cores-total", "memory-total"]
            .iter()
            .any(|it| self.settings.get(it).is_some_and(|range| !range.starts_with("0:")));
        let keeps_nodes = floors
            || self.settings.get("scale-down-enabled") == Some("false")
            || groups.iter().any(|it| it.may_keep_nodes);
        let nodes_differ = ["labels", "taints", "allocatable"].into_iter().any(has_cell);
        let any_model = "a group's nodes differ, and an autoscaler may take any for its model";
        let has_misfits = self.note_misfits(cx)?;
        let halt = "so many nodes are unready that an autoscaler may stop";
        let reasons = [
            (Oracle::Served, is_halted, halt),
            (Oracle::Joined, is_halted, halt),
            (Oracle::Emptied, is_halted, halt),
            (
                Oracle::Served,
                excused.len() == groups.len(),
                "every group is unhealthy, fails to launch, or is near a limit",
            ),
            (Oracle::Settled, is_broken, "a group whose launches fail is tried again and again"),
            (Oracle::Joined, is_broken, "a group whose launches fail is tried again and again"),
            (Oracle::Emptied, keeps_nodes, "the settings may keep an empty node"),
            (
                Oracle::Emptied,
                self.daemons_fill_a_node(cx)?,
                "DaemonSets alone keep some nodes above the utilization threshold",
            ),
            (Oracle::Untainted, has_cell("state"), "some nodes are cordoned already"),
            (
                Oracle::Frugal,
                self.fleet.has_types,
                "a pool may rightly buy a node to replace another",
            ),
            (Oracle::Frugal, nodes_differ, any_model),
            (Oracle::Settled, nodes_differ && has_misfits, any_model),
        ];
        let terms = self.terms(cx, excused, is_broken);
        let mut steps = Vec::new();
        for oracle in Oracle::ALL.into_iter().filter(|it| *it != Oracle::Even) {
            match reasons.iter().find(|(own, applies, _)| *own == oracle && *applies) {
                Some((.., why)) => cx.notes.about(
                    &format!("These checks are left out, because {why}"),
                    format!("\"{}\"", oracle.names().1.to_lowercase()),
                ),
                None => steps.push((oracle, oracle.step(&terms))),
            }
        }
        if steps[0].0 == Oracle::Served {
            terms.excused.iter().for_each(|name| {
                cx.notes.about(
                    "No pod is owed a node of these groups, which are unhealthy, fail to \
                 launch, or are near a limit",
                    name,
                )
            });
            // An HPA, an eviction or a StatefulSet's next turn makes pods that did not wait at first.
            let makes_pods = self.has_hpas
                || dump.nodes.values().any(|it| !it.is_ready())
                || self
                    .workloads
                    .iter()
                    .any(|it| it.replicas > it.starts.len() && it.kind == "StatefulSet");
            if makes_pods {
                steps.insert(steps.len().min(2), steps[0].clone());
            }
        }
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }

    /// Names the pods that have no node and suit no group's next one, since a pass says nothing of
    /// them. Returns whether there are any.
    fn note_misfits(&self, cx: &mut Context<'_>) -> Result<bool, DumpError> {
        let mut has_any = false;
        for workload in
            self.workloads.iter().filter(|it| it.kind != "DaemonSet" && it.has_unplaced_pods())
        {
            let spec = workload.pod_spec()?;
            let wanted = requests(&spec);
            let is_suited = self.sites.next_nodes.iter().any(|(size, labels, taints)| {
                objection(&spec, labels, taints).is_none()
                    && shortage(&wanted, &size.allocatable).is_none()
            });
            if !is_suited {
                let note = "No group's next node suits the pods of these workloads, so no check \
                     asks for a node for them";
                cx.notes.about(note, &workload.key);
            }
            has_any |= !is_suited;
        }
        Ok(has_any)
    }

    /// Whether an autoscaler counts the node as unready.
    fn is_unready(&self, node: &NodeRecord) -> bool {
        !node.is_ready() || self.settings.is_starting(node)
    }

    fn is_ill(&self, nodes: &[&NodeRecord]) -> bool {
        let unready = nodes.iter().filter(|node| self.is_unready(node)).count() as f64;
        !self.fleet.has_types
            && unready > self.settings.number("ok-total-unready-count", 3.0)
            && unready * 100.0
                > nodes.len() as f64 * self.settings.number("max-total-unready-percentage", 45.0)
    }

    fn daemons_fill_a_node(&self, cx: &Context<'_>) -> Result<bool, DumpError> {
        let mut used = BTreeMap::<&str, Resources>::new();
        for workload in self.workloads.iter().filter(|it| {
            it.kind == "DaemonSet" || it.shape.annotations.contains_key(annotation::MIRROR)
        }) {
            let wanted = requests(&workload.pod_spec()?);
            workload
                .pods
                .iter()
                .filter_map(|(_, pod)| pod.node.as_deref())
                .for_each(|node| used.entry(node).or_default().add(&wanted));
        }
        let threshold = self.settings.number("scale-down-utilization-threshold", 0.5);
        let is_full = |name: &String| {
            let (used, all) = (
                used.get(&**name).cloned().unwrap_or_default(),
                Size::of(&cx.dump.nodes[name]).allocatable,
            );
            ["cpu", "memory"].iter().any(|it| used.get(it).share_of(all.get(it)) >= threshold)
        };
        let is_counted = !self.fleet.has_types
            && self.settings.get("ignore-daemonsets-utilization") != Some("true");
        Ok(is_counted && self.fleet.groups.iter().flat_map(|group| &group.nodes).any(is_full))
    }

    /// The oracles' times, from the cluster's own timers and its size.
    fn terms(&self, cx: &mut Context<'_>, excused: Vec<String>, is_broken: bool) -> Terms {
        let minutes = |name, default| self.settings.minutes(name, default);
        let own = self.fleet.groups.iter().map(|group| group.patience).max().unwrap_or_default();
        let delays = self
            .workloads
            .iter()
            .filter_map(|it| parse_go(it.shape.annotations.get(annotation::SCALE_UP_DELAY)?).ok());
        let delay = delays.map(whole_minutes).fold(minutes("new-pod-scale-up-delay", 0), u32::max);
        let broken =
            self.fleet.groups.iter().filter(|group| group.failure.is_some()).count() as u32;
        let scan = minutes("scan-interval", 1);
        let mut growth = GROWTH
            + delay
            + 10 * (scan.max(1) - 1)
            + broken * (minutes("max-node-provision-time", 15).max(own) + BACKOFF);
        // An autoscaler rightly waits for a node that is starting, and nothing lifts its taint.
        let starting =
            Vec::from_iter(cx.dump.nodes.iter().filter(|(_, it)| self.settings.is_starting(it)));
        for (name, _) in &starting {
            let note = "These nodes still had a start-up taint, and are taken to be stuck with it";
            cx.notes.about(note, &self.sites.all[*name].reference);
        }
        growth += if starting.is_empty() { 0 } else { minutes("max-node-startup-time", 15) };
        // With a limit on each scale-up, a large one takes many rounds.
        if let Some(most) = self
            .settings
            .get("max-nodes-per-scaleup")
            .and_then(|it| it.parse::<u32>().ok())
            .filter(|it| *it > 0)
        {
            growth += cx.dump.pods.values().filter(|pod| pod.node.is_none()).count() as u32 / most
                * scan.max(1);
        }
        let unneeded = minutes("scale-down-unneeded-time", 10).max(own);
        let has_unready = cx.dump.nodes.values().any(|node| self.is_unready(node));
        let wait = if has_unready {
            unneeded.max(minutes("scale-down-unready-time", 20))
        } else {
            unneeded
        };
        let rest = wait + minutes("scale-down-delay-after-add", 10) + 5 * scan.max(1);
        let nodes = self.fleet.groups.iter().map(|group| group.size(cx) as u32).sum::<u32>();
        let removals = nodes.saturating_mul(REMOVAL + minutes("scale-down-delay-after-delete", 0));
        let retries = if is_broken { 60 } else { 0 };
        Terms {
            growth,
            settling: (growth + 3 * rest + retries).saturating_add(removals),
            rest,
            excused,
            ..Terms::default()
        }
    }
}
