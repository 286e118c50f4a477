//! Removes a node: taints it, evicts its pods, waits for them to end, and deletes its instance.
//!
//! A drain is checked again in every loop, and cancelled if its node is needed again. Only the
//! taint and the cordon survive a restart of the autoscaler, and the new process removes them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{
    Action, Mark, Planner, Removal, Round,
    ages::TERMINATION_HEADROOM,
    removal::{Budgets, UnremovableReason},
};
use crate::{
    builtin::{
        autoscaler::{
            digest::{PodInfo, PodOwner, grace_period},
            drain_stages::DrainStages,
            fit::NodeId,
            group::{Group, Instance},
            snapshot::NodeWithPods,
        },
        events::Notice,
    },
    k8s::{names::taint::TO_BE_DELETED, object::Object},
    time::Moment,
};

/// The longest that an annotation on a drained node can delay its deletion.
const DELETION_DELAY_TIMEOUT: Duration = Duration::from_secs(120);

/// The progress of one node's removal.
pub struct Drain {
    /// The id of the node's group.
    pub group: String,
    /// When the node got the `ToBeDeleted` taint.
    tainted: Moment,
    /// Whether the node had no pods to evict when the drain began.
    was_empty: bool,
    /// The evictions, once they have begun after `--node-delete-delay-after-taint`.
    evictions: Option<Evictions>,
    /// When the node was first ready to be deleted.
    finished: Option<Moment>,
}

/// The evictions of one stage. A drain has only one stage, unless `--drain-priority-config` is set.
struct Evictions {
    stage: usize,
    began: Moment,
    /// The uids of the pods to evict and to wait for. Pods that arrive later are left out: they
    /// tolerate the taint, and would come back after every eviction.
    pods: HashSet<String>,
    /// When all of those pods were first seen to be terminating or gone.
    accepted: Option<Moment>,
    /// When all of them were first seen to be gone.
    ended: Option<Moment>,
}

impl Planner {
    /// Starts to drain as many of the `due` nodes as the limits on parallelism allow.
    pub(super) fn begin_drains(
        &mut self,
        round: &mut Round<'_>,
        due: Vec<(&Group, &NodeWithPods)>,
    ) {
        let due: Vec<_> = due
            .into_iter()
            .map(|(group, node)| (group, node, self.tenants(node).next().is_none()))
            .collect();
        let (settings, drains) = (&self.settings, &mut self.scale_down_state.drains);
        let mut occupied = drains.values().filter(|drain| !drain.was_empty).count();
        for (group, node, is_empty) in due {
            if drains.len() < settings.max_scale_down_parallelism
                && (is_empty || occupied < settings.max_drain_parallelism)
            {
                occupied += usize::from(!is_empty);
                let drain = Drain {
                    group: group.id.clone(),
                    tainted: round.now,
                    was_empty: is_empty,
                    evictions: None,
                    finished: None,
                };
                drains.insert(node.info.id().to_owned(), drain);
                round.actions.push(Action::Mark(node.info.clone(), Mark::Leaving { is_empty }));
                self.cooldowns.note_removal(&group.id, round.now);
            }
        }
    }

    /// Advances, finishes or cancels each drain that is in progress.
    pub(super) fn follow_drains(&mut self, round: &mut Round<'_>) {
        let mut earlier = std::mem::take(&mut self.scale_down_state.drains);
        for group in 0..round.groups.len() {
            // These nodes are already being deleted, by whatever cause, so their pods will take up
            // room on other nodes.
            for id in round.groups[group].census.deleting.clone() {
                let pods = self.pods_to_move(round, id, round.snapshot.nodes[id].movable());
                round.simulation.remove(id);
                pods.iter().for_each(|pod| _ = round.simulation.place(pod, 0));
            }
            self.follow_group(round, group, &mut earlier);
        }
    }

    /// Follows the drains of one group, taking each from `earlier`. A node that has the
    /// `ToBeDeleted` taint but no drain is released.
    fn follow_group(
        &mut self,
        round: &mut Round<'_>,
        index: usize,
        earlier: &mut HashMap<String, Drain>,
    ) {
        let (snapshot, group, mut drained) =
            (round.snapshot, round.groups[index].group, Vec::new());
        for (instance, id) in group.members() {
            let node = &snapshot.nodes[id];
            if !node.info.shape.has_taint(TO_BE_DELETED) {
                continue;
            }
            if let Some(mut drain) = earlier.remove(node.info.id()) {
                match self.advance(round, index, id, &mut drain) {
                    Ok(true) => {
                        drain.finished.get_or_insert(round.now);
                        drained.push((instance, node, drain));
                        continue;
                    }
                    Ok(false) => {
                        self.scale_down_state.drains.insert(node.info.id().to_owned(), drain);
                        continue;
                    }
                    Err(why) => {
                        let message = format!("failed to drain node {}: {why}", node.name());
                        self.log.warn(format_args!("Scale-down: {message}"));
                        round.announce_about(
                            &*node.info,
                            Notice::warning("ScaleDownFailed", message),
                        );
                        self.cooldowns.note_failure(&group.id, round.now);
                    }
                }
            }
            self.log
                .info(1, format_args!("Releasing taint {TO_BE_DELETED} on node {}", node.name()));
            round
                .actions
                .push(Action::Keep { group: group.id.clone(), instance: instance.id.clone() });
            round.actions.push(Action::Mark(node.info.clone(), Mark::None));
        }
        self.delete_drained(round, index, drained);
    }

    /// Deletes the group's drained nodes together, once the first of them has waited for
    /// `--node-deletion-batcher-interval`. Until then their drains stay in progress.
    fn delete_drained(
        &mut self,
        round: &mut Round<'_>,
        index: usize,
        drained: Vec<(&Instance, &NodeWithPods, Drain)>,
    ) {
        let view = &mut round.groups[index];
        let first = drained.iter().filter_map(|(_, _, drain)| drain.finished).min();
        let is_due =
            first.is_some_and(|it| round.now >= it + self.settings.node_deletion_batcher_interval);
        // A group that is short of instances would only lower its target, and keep these.
        if !is_due || view.is_resized || view.census.missing > 0 {
            let waiting = drained.into_iter().map(|(_, node, it)| (node.info.id().to_owned(), it));
            self.scale_down_state.drains.extend(waiting);
            return;
        }
        let instances = drained
            .iter()
            .map(|(instance, node, drain)| (instance.id.clone(), self.removal(node, drain)))
            .collect();
        self.cooldowns.note_removal(&view.group.id, round.now);
        view.is_resized = true;
        round.actions.push(Action::Remove { group: view.group.id.clone(), instances });
    }

    /// Checks that the node is still removable, and plans the evictions that are due. Returns
    /// whether its instance can be deleted now.
    fn advance<'a>(
        &self,
        round: &mut Round<'a>,
        group: usize,
        id: NodeId,
        drain: &mut Drain,
    ) -> Result<bool, UnremovableReason<'a>> {
        let (node, now) = (&round.snapshot.nodes[id], round.now);
        if drain.evictions.is_none() {
            Budgets::new(&round.snapshot.budgets).check(node.movable())?;
        }
        self.simulate_removal(round, group, id, &node.movable().collect::<Vec<_>>())?;
        // These pods have no successors yet, and other removals must leave room for them.
        let ending = self.tenants(node).filter(|pod| pod.shape.is_terminating);
        for pod in ending.filter(|pod| pod.owner == PodOwner::StatefulSet) {
            round.simulation.place(&pod.shape, 0);
        }
        if now < drain.tainted + self.settings.node_delete_delay_after_taint {
            return Ok(false);
        }

        let was_empty = drain.was_empty;
        let evictions =
            drain.evictions.get_or_insert_with(|| self.begin_evictions(round, node, was_empty, 0));
        let last_stage = self.settings.drain_priority_config.as_ref().map_or(0, DrainStages::last);
        while evictions.stage < last_stage
            && !node.pods.iter().any(|pod| evictions.pods.contains(pod.id()))
        {
            *evictions = self.begin_evictions(round, node, was_empty, evictions.stage + 1);
        }
        let left: Vec<_> =
            node.pods.iter().filter(|pod| evictions.pods.contains(pod.id())).collect();
        if left.iter().any(|pod| !pod.shape.is_terminating) {
            if now > evictions.began + self.settings.max_pod_eviction_time {
                return Err(UnremovableReason::Timeout);
            }
            let running = left.into_iter().filter(|pod| !pod.shape.is_terminating);
            round.actions.extend(running.cloned().map(Action::Evict));
            return Ok(false);
        }
        if let Some(longest) = left.iter().map(|pod| self.time_to_end(pod)).max() {
            let is_late = now >= *evictions.accepted.get_or_insert(now) + longest;
            return if is_late { Err(UnremovableReason::PodsRemain) } else { Ok(false) };
        }
        let ended = *evictions.ended.get_or_insert(now);
        Ok(!node.info.delays_deletion || now >= ended + DELETION_DELAY_TIMEOUT)
    }

    /// Notes the stage's pods to wait for, and plans the evictions that are asked for only once:
    /// those of DaemonSet pods, which no drain waits for, and those that cut a grace period short.
    fn begin_evictions(
        &self,
        round: &mut Round<'_>,
        node: &NodeWithPods,
        was_empty: bool,
        stage: usize,
    ) -> Evictions {
        let stages = self.settings.drain_priority_config.as_ref();
        let is_due = |pod: &PodInfo| {
            !pod.is_nominated && stages.is_none_or(|it| it.index_of(pod.shape.priority) == stage)
        };
        let by_default = match was_empty {
            true => self.settings.daemonset_eviction_for_empty_nodes,
            false => self.settings.daemonset_eviction_for_occupied_nodes,
        };
        let is_evicted = |pod: &&Arc<PodInfo>| match pod.owner {
            _ if !is_due(pod) => false,
            PodOwner::DaemonSet(_) => pod.may_be_evicted.unwrap_or(by_default),
            PodOwner::Kubelet => false,
            _ => pod.deletion_grace > Some(grace_period(self.settings.grace_seconds(pod))),
        };
        round.actions.extend(node.pods.iter().filter(is_evicted).cloned().map(Action::Evict));
        let pods = self.tenants(node).filter(|pod| is_due(pod));
        let pods = pods.map(|pod| pod.id().to_owned()).collect();
        Evictions { stage, began: round.now, pods, accepted: None, ended: None }
    }

    /// How long an evicted pod may take to be gone before the drain fails.
    fn time_to_end(&self, pod: &PodInfo) -> Duration {
        let seconds = self.settings.grace_limit(pod).unwrap_or(pod.grace_seconds);
        grace_period(seconds) + TERMINATION_HEADROOM
    }

    fn removal(&self, node: &NodeWithPods, drain: &Drain) -> Removal {
        let name = node.name().to_owned();
        match (drain.was_empty, self.is_working(node)) {
            (_, false) => Removal::Unready(name),
            (true, _) => Removal::Empty(name),
            (false, _) => Removal::Drained(name),
        }
    }
}
