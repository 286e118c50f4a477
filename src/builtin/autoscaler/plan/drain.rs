//! Removes a node: taints it, evicts its pods, waits for them to end, and deletes its instance.
//!
//! A drain is checked again in every loop, and cancelled if its node is needed again. Only the
//! taint and the cordon survive a restart of the autoscaler, and the new process removes them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    Action, Mark, Planner, Removal, Round,
    removal::{Budgets, UnremovableReason},
};
use crate::{
    builtin::{
        autoscaler::{
            digest::{PodInfo, PodOwner},
            fit::NodeId,
            snapshot::NodeWithPods,
        },
        events::Notice,
    },
    k8s::{names::taint::TO_BE_DELETED, object::Object},
    time::Moment,
};

/// How long after its grace period a pod that is still terminating may delay its node's removal.
const TERMINATION_HEADROOM: Duration = Duration::from_secs(30);

/// The progress of one node's removal.
pub struct Drain {
    /// When the node got the `ToBeDeleted` taint.
    tainted: Moment,
    /// Whether the node had no pods to evict when the drain began.
    was_empty: bool,
    /// The evictions, once they have begun after `--node-delete-delay-after-taint`.
    evictions: Option<Evictions>,
}

struct Evictions {
    began: Moment,
    /// The pods to evict, keyed by uid, with the time at which each was first seen terminating.
    /// Pods that arrive later are left out: they tolerate the taint, and would come back after
    /// every eviction.
    pods: HashMap<String, Option<Moment>>,
}

impl Planner {
    /// Starts to drain as many of the `due` nodes as the limits on parallelism allow.
    pub(super) fn begin_drains(&mut self, round: &mut Round<'_>, due: Vec<&NodeWithPods>) {
        let (settings, drains) = (&self.settings, &mut self.scale_down_state.drains);
        let mut occupied = drains.values().filter(|drain| !drain.was_empty).count();
        for node in due {
            let is_empty = node.is_empty();
            if drains.len() < settings.max_scale_down_parallelism
                && (is_empty || occupied < settings.max_drain_parallelism)
            {
                occupied += usize::from(!is_empty);
                let drain = Drain { tainted: round.now, was_empty: is_empty, evictions: None };
                drains.insert(node.info.id().to_owned(), drain);
                round.actions.push(Action::Mark(node.info.clone(), Mark::Leaving { is_empty }));
                self.scale_down_state.last_removal = Some(round.now);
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
                let pods = self.pods_to_move(round, id);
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
        let (snapshot, group, mut instances) =
            (round.snapshot, round.groups[index].group, Vec::new());
        for (instance, id) in group.members() {
            let node = &snapshot.nodes[id];
            if !node.info.shape.has_taint(TO_BE_DELETED) {
                continue;
            }
            if let Some(mut drain) = earlier.remove(node.info.id()) {
                match self.advance(round, index, id, &mut drain) {
                    // Wait while the group is short of instances: it would only lower its target,
                    // and keep this instance.
                    Ok(true)
                        if !round.groups[index].is_resized
                            && round.groups[index].census.missing == 0 =>
                    {
                        instances.push((instance.id.clone(), self.finish(round, node, &drain)));
                        continue;
                    }
                    Ok(_) => {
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
                        self.scale_down_state.last_failure = Some(round.now);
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
        if !instances.is_empty() {
            self.scale_down_state.last_removal = Some(round.now);
            round.groups[index].is_resized = true;
            round.actions.push(Action::Remove { group: group.id.clone(), instances });
        }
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
        self.simulate_removal(round, group, id)?;
        if now < drain.tainted + self.settings.node_delete_delay_after_taint {
            return Ok(false);
        }

        let tenants = || node.pods.iter().filter(|pod| !pod.is_daemon());
        let evictions = drain.evictions.get_or_insert_with(|| Evictions {
            began: now,
            pods: tenants().map(|pod| (pod.id().to_owned(), None)).collect(),
        });
        let (mut running, mut is_any_ending) = (Vec::new(), false);
        for pod in tenants() {
            match evictions.pods.get_mut(pod.id()) {
                Some(since) if pod.shape.is_terminating => {
                    is_any_ending |= now < *since.get_or_insert(now) + self.time_to_end(pod);
                }
                Some(_) => running.push(Action::Evict(pod.clone())),
                None => {}
            }
        }
        if running.is_empty() {
            return Ok(!is_any_ending);
        }
        if now > evictions.began + self.settings.max_pod_eviction_time {
            return Err(UnremovableReason::Timeout);
        }
        round.actions.extend(running);
        Ok(false)
    }

    /// How long to wait for an evicted pod to terminate.
    fn time_to_end(&self, pod: &PodInfo) -> Duration {
        let seconds = self.settings.grace_seconds(pod).clamp(0, u32::MAX.into());
        Duration::from_secs(seconds.unsigned_abs()) + TERMINATION_HEADROOM
    }

    /// Evicts the node's DaemonSet pods where the settings or their annotations ask for it, and
    /// returns the reason for the removal. They go last because other pods rely on them, and the
    /// drain does not wait for them.
    fn finish(&self, round: &mut Round<'_>, node: &NodeWithPods, drain: &Drain) -> Removal {
        let by_default = match drain.was_empty {
            true => self.settings.daemonset_eviction_for_empty_nodes,
            false => self.settings.daemonset_eviction_for_occupied_nodes,
        };
        let is_evicted = |pod: &&Arc<PodInfo>| {
            matches!(pod.owner, PodOwner::DaemonSet(_)) && pod.may_be_evicted.unwrap_or(by_default)
        };
        round.actions.extend(node.pods.iter().filter(is_evicted).cloned().map(Action::Evict));
        let name = node.name().to_owned();
        match (drain.was_empty, self.is_working(&node.info)) {
            (_, false) => Removal::Unready(name),
            (true, _) => Removal::Empty(name),
            (false, _) => Removal::Drained(name),
        }
    }
}
