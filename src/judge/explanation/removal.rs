//! Why a group's node has not been removed.

use std::{collections::HashMap, str::FromStr};

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::ResourceExt;

use super::{Situation, name_of, requests_of};
use crate::{
    judge::oracles::{NodeOutline, is_owed_a_node, resizes},
    k8s::{
        names::annotation::{DO_NOT_DISRUPT, SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED},
        node::NodeExt,
        object::{Object, selects},
        pod::PodExt,
        quantity::Resources,
    },
    record::{Change, Group},
    time::{
        Moment,
        duration::{parse_go, short},
    },
};

/// The kinds whose pods every autoscaler knows to come back.
const CONTROLLERS: [&str; 4] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];
/// The reasons of the events by which autoscalers say that a node cannot go.
const REFUSALS: [&str; 3] = ["DisruptionBlocked", "Unconsolidatable", "ScaleDownFailed"];
/// The most nodes that are tried for each node's pods, so that a large cluster is explained quickly.
const MOST_HOMES: usize = 50;

/// A node with its pods, and the room that they leave.
struct Occupied<'a> {
    node: &'a Node,
    pods: Vec<&'a Pod>,
    room: NodeOutline,
}

impl Situation<'_> {
    /// The name of each node of a group, with the first thing that keeps it. The nodes that nothing
    /// keeps come first, and those that a bound or their load keeps come last.
    pub(super) fn staying_nodes(&self) -> Vec<(String, String)> {
        let mut all: HashMap<_, _> = (self.view.nodes())
            .map(|node| {
                (node.name(), Occupied { node, pods: Vec::new(), room: NodeOutline::of(node) })
            })
            .collect();
        for pod in self.view.pods().filter(|pod| !pod.is_finished()) {
            if let Some(home) = pod.node_name().and_then(|name| all.get_mut(name)) {
                home.room.allocatable.subtract(&requests_of(pod));
                home.pods.push(pod);
            }
        }
        let mut homes =
            Vec::from_iter(all.values().filter(|it| it.node.is_ready() && !it.node.is_leaving()));
        homes.sort_by_key(|it| (std::cmp::Reverse(it.room.allocatable.get("cpu")), it.node.name()));
        let is_refusal =
            |event: &Event| event.reason.as_deref().is_some_and(|it| REFUSALS.contains(&it));
        let (said, delay, calm) = (self.last_events(is_refusal), self.delay(), self.last_changes());
        let (standstill, mut reasons) = (self.standstill(), Vec::new());
        for group in self.view.groups() {
            let nodes = self.view.nodes_of(group);
            let of_group = standstill.clone().or_else(|| self.floor(group, nodes.len()));
            for own in nodes.iter().filter_map(|node| all.get(node.name())) {
                let ranked =
                    |rank, why: Option<String>| why.map(|why| (rank, format!("kept: {why}")));
                let found = ranked(3, of_group.clone())
                    .or_else(|| ranked(1, self.annotation_on(own.node)))
                    .or_else(|| ranked(2, self.load_on(group, own)))
                    .or_else(|| ranked(1, own.pods.iter().find_map(|pod| self.hold_of(pod))))
                    .or_else(|| {
                        own.node
                            .is_leaving()
                            .then(|| (1, "cordoned or tainted for its removal".to_owned()))
                    })
                    .or_else(|| ranked(2, self.homeless_pod(own, &homes)))
                    .or_else(|| ranked(2, delay.clone()))
                    .or_else(|| ranked(2, self.youth(group, own.node, calm.get(own.node.name()))));
                let unknown = "up, and no bound, setting, budget or annotation is known to keep it";
                let (rank, mut why) = found.unwrap_or((0, unknown.to_owned()));
                why.extend(
                    said.get(own.node.id()).map(|it| format!("\nthe autoscaler said: {it}")),
                );
                reasons.push((rank, own.node.name().to_owned(), why));
            }
        }
        reasons.sort();
        reasons.into_iter().map(|(_, name, why)| (name, why)).collect()
    }

    fn floor(&self, group: Group<'_>, nodes: usize) -> Option<String> {
        let Some((min, _)) = group.bounds else {
            return Some(format!(
                "group \"{}\" has no bounds, so no autoscaler manages it",
                group.name
            ));
        };
        let min = self.minimums.get(group.name).map_or(min, |own| min.max(*own));
        if !self.setting("scale-down-enabled", true) {
            return Some("scale-down-enabled is false".to_owned());
        } else if nodes <= min as usize {
            return Some(format!("group \"{}\" is at its minimum of {min}", group.name));
        }
        let own = self.view.nodes_of(group).first().map(|node| NodeOutline::of(node).capacity)?;
        [("cores-total", "cpu", 1.0), ("memory-total", "memory", f64::from(1 << 30))]
            .into_iter()
            .find_map(|(name, resource, unit)| {
                let least: f64 = self.view.setting(name)?.split(':').next()?.parse().ok()?;
                let all = self
                    .view
                    .nodes()
                    .map(|node| NodeOutline::of(node).capacity.get(resource).as_f64());
                (all.sum::<f64>() - own.get(resource).as_f64() < least * unit)
                    .then(|| format!("without it the cluster would be below the {least} of {name}"))
            })
    }

    fn annotation_on(&self, node: &Node) -> Option<String> {
        let heeded =
            [(SCALE_DOWN_DISABLED, "eviction-annotations"), (DO_NOT_DISRUPT, "do-not-disrupt")];
        let is_set = |(key, capability): &(&str, &str)| {
            node.annotation(key) == Some("true") && (self.has_capability)(capability)
        };
        heeded.into_iter().find(is_set).map(|(key, _)| format!("the node has the annotation {key}"))
    }

    /// A setting of which a group can have its own value.
    fn setting_of<T: FromStr>(&self, group: Group<'_>, name: &str, default: T) -> T {
        let own = group.option(name).and_then(|it| it.parse().ok());
        own.unwrap_or(self.setting(name, default))
    }

    fn load_on(
        &self,
        group: Group<'_>,
        Occupied { node, pods, .. }: &Occupied<'_>,
    ) -> Option<String> {
        const THRESHOLD: &str = "scale-down-utilization-threshold";
        let ignores_daemons = self.setting_of(group, "ignore-daemonsets-utilization", false);
        let is_ignored = |pod: &Pod| pod.is_daemon() && ignores_daemons;
        let (mut used, all) = (Resources::default(), NodeOutline::of(node).allocatable);
        pods.iter().filter(|pod| !is_ignored(pod)).for_each(|pod| used.add(&requests_of(pod)));
        let threshold = self.setting_of(group, THRESHOLD, 0.5);
        let is_high = |name: &&str| used.get(name).share_of(all.get(name)) >= threshold;
        let applies = node.is_ready() && (self.has_capability)("utilization-thresholds");
        let name = ["cpu", "memory"].into_iter().find(is_high).filter(|_| applies)?;
        Some(format!("pods request at least {threshold} of the {name}, which is the {THRESHOLD}"))
    }

    /// Why this pod keeps its node, if it does.
    fn hold_of(&self, pod: &Pod) -> Option<String> {
        if pod.is_daemon() || !pod.is_active() {
            return None;
        }
        let (claims, safety) = (self.has_capability, pod.annotation(SAFE_TO_EVICT));
        let mut budgets = self.budgets.iter().filter(|budget| {
            let selector = budget.spec.as_ref().and_then(|spec| spec.selector.as_ref());
            budget.ns() == pod.ns() && selector.is_some_and(|it| selects(it, pod.labels()))
        });
        let has_budget = budgets.clone().next().is_some();
        let spent =
            budgets.find(|it| it.status.as_ref().is_some_and(|it| it.disruptions_allowed == 0));
        let is_guarded =
            claims("protected-pods") && safety != Some("true") && is_owed_a_node(pod, self.view);
        let skips =
            |what: &str| is_guarded && self.setting(&format!("skip-nodes-with-{what}"), true);
        let why = match pod.owner_references().first() {
            _ if claims("eviction-annotations") && safety.is_some_and(|it| it != "true") => {
                format!("has the annotation {SAFE_TO_EVICT}={}", safety?)
            }
            _ if claims("do-not-disrupt") && pod.annotation(DO_NOT_DISRUPT) == Some("true") => {
                format!("has the annotation {DO_NOT_DISRUPT}")
            }
            _ if spent.is_some() => {
                format!("is under the budget {}, which allows no disruption", spent?.name())
            }
            None if is_guarded => "has no controller".to_owned(),
            Some(owner)
                if !CONTROLLERS.contains(&&*owner.kind) && skips("custom-controller-pods") =>
            {
                format!("belongs to a {}; see skip-nodes-with-custom-controller-pods", owner.kind)
            }
            _ if has_local_storage(pod) && skips("local-storage") => {
                "has local storage; see skip-nodes-with-local-storage".to_owned()
            }
            _ if pod.ns() == "kube-system" && !has_budget && skips("system-pods") => {
                "is in kube-system with no budget; see skip-nodes-with-system-pods".to_owned()
            }
            _ => return None,
        };
        Some(format!("pod {} {why}", name_of(pod)))
    }

    /// A pod for which the other nodes have no room, once the pods before it have moved.
    fn homeless_pod(&self, own: &Occupied<'_>, homes: &[&Occupied<'_>]) -> Option<String> {
        let others = homes.iter().filter(|it| it.node.name() != own.node.name());
        let mut rooms = Vec::new();
        let mut pods = own.pods.iter().filter(|pod| is_owed_a_node(pod, self.view));
        let pod = pods.find(|pod| {
            let Some(spec) = &pod.spec else { return false };
            if rooms.is_empty() {
                rooms.extend(others.clone().take(MOST_HOMES).map(|it| it.room.clone()));
            }
            let room = rooms.iter_mut().find(|room| self.misfit(pod, spec, room).is_none());
            let has_moved = room.map(|room| room.allocatable.subtract(&requests_of(pod))).is_some();
            let mut rest = others.clone().skip(MOST_HOMES);
            !has_moved && rest.all(|it| self.misfit(pod, spec, &it.room).is_some())
        })?;
        Some(format!("no other node has a place for pod {}", name_of(pod)))
    }

    /// The delay after the last change of a size, while it lasts.
    fn delay(&self) -> Option<String> {
        const DELAY: &str = "scale-down-delay-after-add";
        let (mut sizes, mut last) = (HashMap::new(), None);
        for (at, group, size) in resizes(self.entries) {
            if sizes.insert(group, size).is_some_and(|before| size > before) {
                last = Some(at);
            }
        }
        let at = last.filter(|at| self.now < *at + self.timer(DELAY, 10))?;
        (self.has_capability)("scale-down-delays")
            .then(|| format!("a group grew at {}, and {DELAY} has not passed", short(at)))
    }

    /// When each node last gained or lost a pod, joined or changed its readiness, or else when the
    /// autoscaler last started.
    fn last_changes(&self) -> HashMap<&str, Moment> {
        let mut changes = HashMap::new();
        for entry in self.entries {
            let node = match &entry.change {
                Change::Node(update) => {
                    let before = update.before.as_ref().map(|it| it.is_ready());
                    (before != Some(update.object.is_ready())).then(|| update.object.name())
                }
                Change::Pod(update) => {
                    let before = update.before.as_ref().and_then(|it| it.node_name());
                    update.object.node_name().filter(|_| update.deleted || before.is_none())
                }
                Change::Autoscaler(Some(_)) => {
                    changes.values_mut().for_each(|at| *at = entry.at);
                    None
                }
                _ => None,
            };
            changes.extend(node.map(|name| (name, entry.at)));
        }
        changes
    }

    fn youth(&self, group: Group<'_>, node: &Node, since: Option<&Moment>) -> Option<String> {
        let (name, minutes) = match node.is_ready() {
            true => ("scale-down-unneeded-time", 10),
            false => ("scale-down-unready-time", 20),
        };
        let own = group.option(name).and_then(|it| parse_go(it).ok());
        let time = own.unwrap_or(self.timer(name, minutes));
        (self.now < *since? + time)
            .then(|| format!("it has not been unneeded for the {} of {name}", short(time)))
    }
}

fn has_local_storage(pod: &Pod) -> bool {
    let exempt = pod.annotation(SAFE_VOLUMES).unwrap_or_default();
    let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.any(|volume| {
        let is_on_disk =
            volume.empty_dir.as_ref().is_some_and(|it| it.medium.as_deref() != Some("Memory"));
        (is_on_disk || volume.host_path.is_some()) && exempt.split(',').all(|it| it != volume.name)
    })
}
