//! Finds the unneeded nodes, and picks those that have been unneeded long enough to be removed.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::{Action, Mark, Planner, Round, census::ungrouped_nodes, drain::Drain};
use crate::{
    builtin::{
        Fault,
        autoscaler::{digest::NodeInfo, fit::NodeId, group::Group, snapshot::NodeWithPods},
    },
    k8s::{
        names::taint::{DELETION_CANDIDATE, TO_BE_DELETED},
        object::Object,
    },
    time::Moment,
};

/// The scale-down state that lasts from loop to loop. Its maps and its set are keyed by node uid.
#[derive(Default)]
pub struct ScaleDownState {
    /// When this process first found each unneeded node to be unneeded.
    pub unneeded_since: HashMap<String, Moment>,
    /// How long each node had already been unneeded at startup, according to its soft taint.
    inherited: HashMap<String, Duration>,
    pub drains: HashMap<String, Drain>,
    /// The nodes that this process may have tainted.
    marked: HashSet<String>,
}

impl Planner {
    /// Resumes the unneeded timers of an earlier autoscaler process, from the timestamps in its
    /// soft taints. `age_of` gives the time that has passed since a timestamp.
    pub fn inherit_timers(
        &mut self,
        nodes: &[Arc<NodeInfo>],
        age_of: impl Fn(Timestamp) -> Option<Duration>,
    ) {
        if self.faults.has(Fault::SoftTaintTimeUnread) {
            return;
        }
        let timer = |node: &Arc<NodeInfo>| {
            let taint = node.shape.taints.iter().find(|taint| taint.key == DELETION_CANDIDATE)?;
            let age = age_of(Timestamp::from_second(taint.value.as_ref()?.parse().ok()?).ok()?)?;
            (age < self.settings.node_deletion_candidate_ttl).then(|| (node.id().to_owned(), age))
        };
        self.scale_down_state.inherited = nodes.iter().filter_map(timer).collect();
    }

    pub(super) fn scale_down(&mut self, round: &mut Round<'_>, is_healthy: bool) {
        let earlier = std::mem::take(&mut self.scale_down_state.unneeded_since);
        if is_healthy && self.settings.scale_down_enabled {
            let due = self.find_unneeded(round, &earlier);
            if !round.is_amid_burst && !self.is_cooling_down(round.now) {
                self.begin_drains(round, due);
            }
        }
        let ScaleDownState { inherited, unneeded_since, .. } = &mut self.scale_down_state;
        inherited.retain(|uid, _| unneeded_since.contains_key(uid));
        self.mark_unneeded(round);
        self.release_ungrouped_nodes(round);
    }

    /// Simulates the removal of all underused nodes together, and records which are unneeded.
    /// Returns those that have been unneeded long enough, with their groups. `earlier` is the last
    /// loop's `unneeded_since`.
    fn find_unneeded<'a>(
        &mut self,
        round: &mut Round<'a>,
        earlier: &HashMap<String, Moment>,
    ) -> Vec<(&'a Group, &'a NodeWithPods)> {
        let (snapshot, now) = (round.snapshot, round.now);
        let since = |node: &NodeWithPods| earlier.get(node.info.id()).copied().unwrap_or(now);
        let awaits_completion =
            |node: &NodeWithPods| node.movable().any(|pod| pod.runs_to_completion);
        let mut candidates = self.underused(round);
        // Try empty nodes first, since removing them disturbs no pod, and then the nodes that have
        // been unneeded longest. A node that has to wait for a pod's completion comes last.
        candidates.sort_by_cached_key(|(_, id)| {
            let node = &snapshot.nodes[*id];
            (awaits_completion(node), self.tenants(node).next().is_some(), since(node))
        });

        let mut due = Vec::new();
        for (group, id) in candidates {
            let (node, name) = (&snapshot.nodes[id], snapshot.nodes[id].name());
            let leaving: Vec<_> =
                self.tenants(node).filter(|pod| !pod.runs_to_completion).collect();
            let verdict = round.budgets.check(leaving.iter().copied());
            if let Err(why) =
                verdict.and_then(|()| self.simulate_removal(round, group, id, &leaving))
            {
                self.log.info(4, format_args!("Node {name} unremovable: {why}"));
                continue;
            }
            self.log.info(4, format_args!("Node {name} may be removed"));
            self.scale_down_state.unneeded_since.insert(node.info.id().to_owned(), since(node));
            let inherited = self.scale_down_state.inherited.get(node.info.id()).copied();
            if now + inherited.unwrap_or_default()
                >= since(node) + self.required_unneeded_time(round.groups[group].group, node)
                && !awaits_completion(node)
            {
                due.push((round.groups[group].group, node));
            }
        }
        due
    }

    /// The nodes below the utilization threshold, each with the index of its group.
    fn underused(&self, round: &Round<'_>) -> Vec<(usize, NodeId)> {
        let mut underused = Vec::new();
        for (index, view) in round.groups.iter().enumerate() {
            let (id, is_rolling_out) = (&view.group.id, view.group.overrides.is_rolling_out);
            if is_rolling_out || self.is_group_cooling_down(id, round.now) {
                let what = if is_rolling_out { "rollout" } else { "delay" };
                self.log.info(
                    4,
                    format_args!("Skipping scale down on node group {id} during its {what}"),
                );
                continue;
            }
            for (_, id) in view.group.members() {
                let node = &round.snapshot.nodes[id];
                if node.info.shape.has_taint(TO_BE_DELETED)
                    || view.census.starting.binary_search(&id).is_ok()
                    || !(self.settings.scale_down_unready_enabled || self.is_working(node))
                {
                    continue;
                }
                match self.check_utilization(round, view.group, id) {
                    Ok(()) => underused.push((index, id)),
                    Err(why) => {
                        self.log.info(4, format_args!("Node {} unremovable: {why}", node.name()))
                    }
                }
            }
        }
        underused
    }

    /// How long the node must be unneeded before it is removed.
    fn required_unneeded_time(&self, group: &Group, node: &NodeWithPods) -> Duration {
        if self.is_working(node) {
            group.overrides.unneeded_time.unwrap_or(self.settings.scale_down_unneeded_time)
        } else {
            group.overrides.unready_time.unwrap_or(self.settings.scale_down_unready_time)
        }
    }

    /// Puts the soft taint on unneeded nodes, to steer new pods away, and takes it off all others.
    fn mark_unneeded(&self, round: &mut Round<'_>) {
        if self.faults.has(Fault::SoftTaintOutlivesCandidates)
            && self.scale_down_state.unneeded_since.is_empty()
        {
            return;
        }
        let snapshot = round.snapshot;
        let mut allowance = self.settings.max_bulk_soft_taint_count;
        for (_, id) in snapshot.groups.iter().flat_map(Group::members) {
            let node = &snapshot.nodes[id].info;
            if node.shape.has_taint(TO_BE_DELETED)
                || self.scale_down_state.drains.contains_key(node.id())
            {
                continue;
            }
            let is_unneeded = self.scale_down_state.unneeded_since.contains_key(node.id());
            match (is_unneeded, node.shape.has_taint(DELETION_CANDIDATE)) {
                (true, false) if allowance > 0 => {
                    allowance -= 1;
                    round.actions.push(Action::Mark(node.clone(), Mark::Unneeded));
                }
                (false, true) => round.actions.push(Action::Mark(node.clone(), Mark::None)),
                // Someone else removed the hard taint and so ended the drain. Lift our cordon too.
                _ if node.has_our_cordon => {
                    round.actions.push(Action::Mark(node.clone(), Mark::None))
                }
                _ => {}
            }
        }
    }

    /// Removes this autoscaler's taints and cordon from nodes that are no longer in any of its
    /// groups. Deletion taints on other ungrouped nodes stay, since they may be another
    /// autoscaler's.
    fn release_ungrouped_nodes(&mut self, round: &mut Round<'_>) {
        let ScaleDownState { marked, unneeded_since, drains, .. } = &mut self.scale_down_state;
        let earlier = std::mem::replace(
            marked,
            unneeded_since.keys().chain(drains.keys()).cloned().collect(),
        );
        for node in ungrouped_nodes(round.snapshot).map(|id| &round.snapshot.nodes[id].info) {
            let is_tainted =
                [TO_BE_DELETED, DELETION_CANDIDATE].iter().any(|key| node.shape.has_taint(key));
            if node.has_our_cordon || (is_tainted && earlier.contains(node.id())) {
                self.log.info(
                    1,
                    format_args!("Releasing node {}: it is in no node group", node.name()),
                );
                marked.insert(node.id().to_owned());
                round.actions.push(Action::Mark(node.clone(), Mark::None));
            }
        }
    }
}
