//! Counts each group's instances by state, and judges the health of groups and of the cluster.

use std::{collections::HashSet, time::Duration};

use super::{GroupView, Planner, Round};
use crate::{
    builtin::{
        Fault,
        autoscaler::{
            fit::NodeId,
            group::{Group, InstanceState},
            snapshot::{NodeWithPods, Snapshot},
        },
    },
    k8s::object::Object,
    time::Moment,
};

const STARTUP_TAINT_PREFIXES: [&str; 2] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];

/// The faults that await a lost node. The releases that had them did so during a backoff too.
const AWAITING_FAULTS: [Fault; 3] = [
    Fault::FailedNodesCountAsUpcoming,
    Fault::NoProviderIdNeverOverdue,
    Fault::UnreadyNodesCountAsUpcoming,
];

/// The number of nodes in each state, as the status ConfigMap reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub ready: usize,
    pub unready: usize,
    pub starting: usize,
    pub deleting: usize,
    pub unregistered: usize,
    /// Instances that have had no node for longer than the provision time.
    pub long_unregistered: usize,
}

impl NodeCounts {
    pub fn registered(self) -> usize {
        self.ready + self.unready + self.starting + self.deleting
    }
}

/// One group's instances, classified by their progress towards being a ready node.
#[derive(Default)]
pub struct Census {
    ready: usize,
    unready: usize,
    /// The nodes that have registered and are expected to become ready, sorted by id.
    pub starting: Vec<NodeId>,
    pub deleting: Vec<NodeId>,
    /// Instances that have no node yet.
    pub unregistered: usize,
    /// Instances that have had no node for longer than the provision time.
    pub overdue: Vec<String>,
    /// The id and error message of each instance that could not be launched.
    pub failed: Vec<(String, String)>,
    /// The number of instances by which the group falls short of its target.
    pub missing: usize,
    /// Whether the wait for the missing instances has timed out. The group's minimum size can keep
    /// the target up even then.
    is_missing_for_good: bool,
}

impl Census {
    /// The number of nodes on their way.
    pub fn upcoming(&self) -> usize {
        let awaited = if self.is_missing_for_good { 0 } else { self.missing };
        awaited + self.unregistered + self.starting.len()
    }

    /// The ids of the instances that will never be nodes.
    pub fn lost(&self) -> impl Iterator<Item = &String> {
        self.failed.iter().map(|(id, _)| id).chain(&self.overdue)
    }

    pub fn counts(&self) -> NodeCounts {
        NodeCounts {
            ready: self.ready,
            unready: self.unready,
            starting: self.starting.len(),
            deleting: self.deleting.len(),
            unregistered: self.unregistered,
            long_unregistered: self.overdue.len(),
        }
    }
}

impl Planner {
    pub(super) fn take_census(&self, snapshot: &Snapshot, group: &Group, now: Moment) -> Census {
        let (mut census, underequipped) = (Census::default(), self.underequipped(snapshot, group));
        for instance in &group.instances {
            match (&instance.state, instance.node) {
                (InstanceState::Deleting, node) => census.deleting.extend(node),
                (_, Some(id)) => match &snapshot.nodes[id] {
                    node if self.is_working(node) && !underequipped.contains(&id) => {
                        census.ready += 1
                    }
                    node if self.is_starting(group, node) => census.starting.push(id),
                    _ => census.unready += 1,
                },
                (InstanceState::Failed(why), None) => {
                    census.failed.push((instance.id.clone(), why.clone()));
                    if self.faults.has(Fault::FailedNodesCountAsUpcoming) {
                        census.unregistered += 1;
                    }
                }
                _ if self.faults.has(Fault::NoProviderIdNeverOverdue)
                    && instance.provider_id.is_none() =>
                {
                    census.unregistered += 1;
                }
                _ if self.ages.of(&instance.id) >= self.provision_time(group) => {
                    census.overdue.push(instance.id.clone());
                }
                _ => census.unregistered += 1,
            }
        }
        census.starting.sort_unstable();
        let present = group.instances.iter().filter(|i| i.state != InstanceState::Deleting);
        census.missing = (group.target as usize).saturating_sub(present.count());
        census.is_missing_for_good = self
            .provisioning
            .get(&group.id)
            .is_some_and(|p| p.has_given_up(self.provision_time(group), now));
        census
    }

    pub(super) fn provision_time(&self, group: &Group) -> Duration {
        group.overrides.max_node_provision_time.unwrap_or(self.settings.max_node_provision_time)
    }

    /// Whether the node is Ready, has no startup taint, and has the GPUs that its label promises.
    pub(super) fn is_working(&self, node: &NodeWithPods) -> bool {
        let shape = &node.info.shape;
        let awaits_gpus =
            shape.labels.contains_key(self.settings.cloud_provider.accelerator_label())
                && shape.gpu_resource().is_none()
                && node.equipment.devices.is_empty();
        let has_startup_taint = shape.taints.iter().any(|t| self.is_startup_taint(&t.key));
        node.info.is_ready && !awaits_gpus && !has_startup_taint
    }

    pub(super) fn is_startup_taint(&self, key: &str) -> bool {
        let mut prefixes = self.settings.startup_taint_prefixes();
        STARTUP_TAINT_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
            || prefixes.any(|prefix| key.starts_with(prefix))
            || self.settings.startup_taint.iter().any(|listed| listed == key)
    }

    /// Whether a node that is not working yet is expected to start. It must be young. If it is not
    /// even Ready, it must also come from a scale-up that is still in progress, or never have been
    /// ready; any other such node is broken, and pods must not wait for it.
    fn is_starting(&self, group: &Group, node: &NodeWithPods) -> bool {
        let growing_since = self.provisioning.get(&group.id).and_then(|p| p.growing_since());
        let is_awaited =
            growing_since.is_some_and(|since| self.ages.first_seen(node.info.id()) > since);
        self.ages.of(node.info.id()) < self.settings.max_node_startup_time
            && (node.info.is_ready
                || node.info.is_booting
                || is_awaited
                || self.faults.has(Fault::UnreadyNodesCountAsUpcoming))
    }

    /// Counts the nodes of all groups, and the nodes that are in no group.
    pub(super) fn count_cluster(&self, round: &Round<'_>) -> NodeCounts {
        let mut total = NodeCounts::default();
        for counts in round.groups.iter().map(|view| view.census.counts()) {
            total.ready += counts.ready;
            total.unready += counts.unready;
            total.starting += counts.starting;
            total.deleting += counts.deleting;
            total.unregistered += counts.unregistered;
            total.long_unregistered += counts.long_unregistered;
        }
        for id in ungrouped_nodes(round.snapshot) {
            let is_working = self.is_working(&round.snapshot.nodes[id]);
            *(if is_working { &mut total.ready } else { &mut total.unready }) += 1;
        }
        total
    }

    /// Whether the number of unready nodes is within the allowed count or the allowed percentage.
    pub(super) fn is_healthy(&self, unready: usize, total: usize) -> bool {
        unready <= self.settings.ok_total_unready_count
            || unready as f64 <= total as f64 * self.settings.max_total_unready_percentage / 100.0
    }

    /// Judges a group by the ready nodes that it lacks. Those of a scale-up in progress are excused,
    /// and so are lost instances, which backoff deals with.
    pub(super) fn is_group_healthy(&self, GroupView { group, census, .. }: &GroupView<'_>) -> bool {
        let requested = self.provisioning.get(&group.id).map_or(0, |it| it.requested_nodes());
        let excused = requested + census.overdue.len() + census.failed.len();
        let lacking = (group.target as usize).saturating_sub(census.ready + excused);
        if group.instances.is_empty() {
            return lacking == 0;
        }
        self.is_healthy(lacking, census.ready + census.unready + census.starting.len())
    }

    /// The number of the group's upcoming nodes that pending pods can count on. In a backoff those
    /// are only what is left of the scale-up in progress, so that another group gets its turn.
    pub(super) fn awaited_nodes(&self, view: &GroupView<'_>, now: Moment) -> usize {
        let trusts_backoff = !AWAITING_FAULTS.into_iter().any(|fault| self.faults.has(fault));
        let backed_off = self.provisioning.get(&view.group.id).filter(|it| it.is_backed_off(now));
        let left = backed_off.filter(|_| trusts_backoff).map(|it| it.requested_nodes());
        view.census.upcoming().min(left.unwrap_or(usize::MAX))
    }
}

/// The nodes that are in no group.
pub fn ungrouped_nodes(snapshot: &Snapshot) -> impl Iterator<Item = NodeId> {
    let instances = snapshot.groups.iter().flat_map(|group| &group.instances);
    let grouped: HashSet<_> = instances.filter_map(|instance| instance.node).collect();
    (0..snapshot.nodes.len()).filter(move |id| !grouped.contains(id))
}
