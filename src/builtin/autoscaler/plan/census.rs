//! Sorting a group's instances by how far they have come.

use std::collections::HashSet;

use super::{Planner, Round};
use crate::{
    api::{node::NodeExt, object::Object},
    builtin::{
        Fault,
        autoscaler::snapshot::{Group, InstanceState, NodeInfo, Snapshot},
    },
    clock::Moment,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub ready: usize,
    pub unready: usize,
    /// Registered, and expected to become ready.
    pub starting: usize,
    pub deleting: usize,
    pub unregistered: usize,
    pub long_unregistered: usize,
}

impl NodeCounts {
    pub fn registered(self) -> usize {
        self.ready + self.unready + self.starting + self.deleting
    }
}

#[derive(Default)]
pub struct Census {
    pub counts: NodeCounts,
    /// Instances that have had no node for longer than the provision time.
    pub overdue: Vec<String>,
    /// Instances that could not be launched, and why.
    pub failed: Vec<(String, String)>,
    /// The part of the target for which there is not even an instance.
    pub missing: usize,
}

impl Census {
    /// The nodes on their way, on which pending pods can count.
    pub fn upcoming(&self) -> usize {
        self.missing + self.counts.unregistered + self.counts.starting
    }
}

impl Planner {
    pub(super) fn take_census(
        &mut self,
        snapshot: &Snapshot,
        group: &Group,
        now: Moment,
    ) -> Census {
        let mut census = Census::default();
        for instance in &group.instances {
            let counts = &mut census.counts;
            match (&instance.state, snapshot.node_of(instance)) {
                (InstanceState::Deleting, node) => counts.deleting += usize::from(node.is_some()),
                (_, Some(node)) => {
                    let first_seen = self.ages.first_seen(node.node.id(), now);
                    match self.is_starting(group, node, first_seen, now) {
                        true => counts.starting += 1,
                        false if node.node.is_ready() => counts.ready += 1,
                        false => counts.unready += 1,
                    }
                }
                (InstanceState::Failed(why), None) => {
                    census.failed.push((instance.id.clone(), why.clone()))
                }
                (InstanceState::Live, None) => {
                    if now
                        >= self.ages.first_seen(&instance.id, now)
                            + self.settings.max_node_provision_time
                    {
                        counts.long_unregistered += 1;
                        census.overdue.push(instance.id.clone());
                    } else {
                        counts.unregistered += 1;
                    }
                }
            }
        }
        let present =
            group.instances.iter().filter(|instance| instance.state != InstanceState::Deleting);
        census.missing = (group.target as usize).saturating_sub(present.count());
        census
    }

    /// A young unready node is only on its way if a scale-up that is still under way brought it.
    /// Any other is broken, and pods must not wait for it.
    fn is_starting(&self, group: &Group, node: &NodeInfo, first_seen: Moment, now: Moment) -> bool {
        let is_young = now < first_seen + self.settings.max_node_startup_time;
        let growing_since = self.provisioning.get(&group.id).and_then(|p| p.growing_since());
        let is_awaited = growing_since.is_some_and(|since| first_seen > since);
        !node.node.is_ready()
            && is_young
            && (is_awaited || self.faults.has(Fault::UnreadyNodesCountAsUpcoming))
    }
}

/// All groups together, and the nodes outside them.
pub fn cluster_counts(round: &Round<'_>) -> NodeCounts {
    let mut total = NodeCounts::default();
    for counts in round.groups.iter().map(|view| view.census.counts) {
        total.ready += counts.ready;
        total.unready += counts.unready;
        total.starting += counts.starting;
        total.deleting += counts.deleting;
        total.unregistered += counts.unregistered;
        total.long_unregistered += counts.long_unregistered;
    }
    let instances = round.snapshot.groups.iter().flat_map(|group| &group.instances);
    let grouped: HashSet<_> = instances.filter_map(|instance| instance.node.as_ref()).collect();
    for (_, outsider) in round.snapshot.nodes.iter().filter(|(name, _)| !grouped.contains(name)) {
        *(if outsider.node.is_ready() { &mut total.ready } else { &mut total.unready }) += 1;
    }
    total
}
