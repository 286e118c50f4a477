//! Why a pod is Pending, and why no group gives it a node.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::{Event, Pod, PodSpec};
use kube::ResourceExt;

use super::{Situation, name_of, requests_of};
use crate::{
    judge::oracles::{NextNodes, NodeOutline, is_owed_a_node},
    k8s::{
        names::{annotation::SCALE_UP_DELAY, label::HOSTNAME},
        node::NodeExt,
        object::{Key, Object},
        pod::PodExt,
        suitability::{objection, selects, shortage},
        tenancy,
    },
    record::Group,
};

const SCHEDULER: &str = "default-scheduler";

impl Situation<'_> {
    /// The name of each Pending pod, with its reasons.
    pub(super) fn waiting_pods(&self) -> Vec<(String, String)> {
        let pending = self.view.pods().filter(|pod| pod.is_active() && pod.phase() == "Pending");
        let mut pending = pending.filter(|pod| !self.is_clusters_own(pod)).peekable();
        if pending.peek().is_none() {
            return Vec::new();
        }
        let next_nodes = self.next_nodes_with_daemons();
        let (brakes, said) = (self.brakes(&next_nodes), self.last_events(is_autoscalers_word));
        // The pods of one controller are alike, unless each has a volume of its own.
        let mut known = HashMap::new();
        let describe = |pod: &'_ Pod| {
            let owner =
                pod.owner_references().first().filter(|_| self.claims_of(pod).next().is_none());
            let kind = owner.map_or(pod.id(), |it| &it.uid).to_owned();
            let mut text = format!("Pending: {}", schedulers_reason(pod));
            if pod.is_unschedulable() && !pod.is_daemon() && self.view.autoscaler_has_run {
                text.extend(said.get(pod.id()).map(|it| format!("\nthe autoscaler said: {it}")));
                text +=
                    known.entry(kind).or_insert_with(|| self.details(pod, &next_nodes, &brakes));
            }
            (name_of(pod), text)
        };
        pending.map(describe).collect()
    }

    /// Whether a shared cluster's own DaemonSet has put the pod on a simulated node, where it never
    /// starts.
    fn is_clusters_own(&self, pod: &Pod) -> bool {
        let node = pod.node_name().and_then(|name| self.view.node(name));
        node.is_some_and(|node| tenancy::is_ours(&node.metadata))
            && pod.is_daemon()
            && !tenancy::is_of_scenario(&pod.metadata)
    }

    /// One line for what keeps the autoscaler from the pod, or else one for each group.
    fn details(
        &self,
        pod: &Pod,
        next_nodes: &NextNodes,
        brakes: &BTreeMap<&str, String>,
    ) -> String {
        if !is_owed_a_node(pod, self.view) {
            return "\nits priority is below expendable-pods-priority-cutoff".to_owned();
        }
        let delay = pod.annotation(SCALE_UP_DELAY).map(|it| format!("{SCALE_UP_DELAY}={it}"));
        let delay = delay.or_else(|| {
            let given = self.view.setting("new-pod-scale-up-delay")?;
            (!self.timer("new-pod-scale-up-delay", 0).is_zero())
                .then(|| format!("new-pod-scale-up-delay={given}"))
        });
        let of_group = |group: Group<'_>| {
            let node = next_nodes.get(group.name).zip(pod.spec.as_ref());
            let misfit = node.and_then(|(node, spec)| self.misfit(pod, spec, node));
            let (rank, why) = match (misfit, brakes.get(group.name), node) {
                (Some(misfit), ..) => (2, format!("has nodes with {misfit}")),
                (None, Some(brake), _) => (1, brake.clone()),
                (None, None, None) => (0, "has room, and its nodes are not known".to_owned()),
                (None, None, Some((_, spec))) => {
                    (0, format!("has room, and {}", suitability(spec)))
                }
            };
            (rank, format!("group \"{}\" {why}", group.name))
        };
        let mut groups = Vec::from_iter(self.view.groups().map(of_group));
        groups.sort();
        let delay = delay.map(|it| format!("a new pod waits for {it}"));
        let lines =
            self.standstill().into_iter().chain(delay).chain(groups.into_iter().map(|it| it.1));
        lines.map(|line| format!("\n{line}")).collect()
    }

    pub(super) fn misfit(&self, pod: &Pod, spec: &PodSpec, node: &NodeOutline) -> Option<String> {
        let lacking = || {
            let wanted = requests_of(pod);
            let name = shortage(&wanted, &node.allocatable)?;
            let (free, asked) = (node.allocatable.get(name), wanted.get(name));
            Some(format!("{free} of {name} for pods, and the pod asks for {asked}"))
        };
        let volume = || {
            let is_far = |claim: &Key| {
                self.volume_reach.get(claim).is_some_and(|it| !selects(it, &node.labels))
            };
            let claim = self.claims_of(pod).find(is_far)?;
            Some(format!("no way to the volume of claim {}", claim.name))
        };
        objection(spec, &node.labels, &node.taints).or_else(lacking).or_else(volume)
    }

    fn claims_of<'p>(&self, pod: &'p Pod) -> impl Iterator<Item = Key> + use<'p> {
        let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let claims = volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref());
        claims.map(|claim| Key::new(pod.ns(), &claim.claim_name))
    }

    /// Each group's next node, less what daemons take of one of its present nodes. For a group from
    /// a manifest, that present node stands in.
    fn next_nodes_with_daemons(&self) -> NextNodes {
        let next = |group: Group<'_>| {
            let nodes = self.view.nodes_of(group);
            let present = nodes.iter().find(|node| node.is_ready() && !node.is_leaving());
            let known = self.next_nodes.get(group.name).cloned();
            let mut next = known.or_else(|| present.map(|node| NodeOutline::of(node)))?;
            next.labels.insert(HOSTNAME.to_owned(), String::new());
            let pods = present.into_iter().flat_map(|node| self.view.pods_on(node.name()));
            for daemon in pods.filter(|pod| pod.is_daemon() && pod.is_active()) {
                next.allocatable.subtract(&requests_of(daemon));
            }
            Some((group.name.to_owned(), next))
        };
        self.view.groups().filter_map(next).collect()
    }
}

/// What can be said of a node that no taint, label, resource or volume keeps the pod from.
fn suitability(spec: &PodSpec) -> &'static str {
    let affinity = spec.affinity.as_ref();
    let has_rules = spec.topology_spread_constraints.is_some()
        || affinity.is_some_and(|it| it.pod_affinity.is_some() || it.pod_anti_affinity.is_some());
    match (has_rules, spec.resource_claims.is_some()) {
        (true, _) => "its nodes suit the pod, unless its spread or its pod affinity rules them out",
        (_, true) => "its nodes suit the pod, unless they lack its devices",
        _ => "its nodes suit the pod",
    }
}

fn schedulers_reason(pod: &Pod) -> String {
    let refusal = pod.condition("PodScheduled").and_then(|it| it.message.as_deref());
    let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
    match (pod.node_name(), refusal) {
        (Some(node), _) => format!("its containers have not started on {node}"),
        (None, Some(refusal)) => refusal.replace('\n', " "),
        (None, None) => format!("{} has not placed it", scheduler.unwrap_or("the scheduler")),
    }
}

fn is_autoscalers_word(event: &Event) -> bool {
    let source = event.source.as_ref().and_then(|it| it.component.as_deref());
    event.involved_object.kind.as_deref() == Some("Pod")
        && source
            .is_some_and(|it| !it.is_empty() && it != SCHEDULER && !it.ends_with("-controller"))
}
