//! Removing a node: taint it, evict its pods, wait for them to end, delete its instance.
//!
//! A drain is checked afresh in every loop, and called off when its node is needed again. Nothing
//! of it outlives the process but the taint, and the next process lifts that.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    Action, Mark, Planner, Removal, Round,
    removal::{Budgets, Hindrance},
};
use crate::{
    builtin::{
        autoscaler::{
            digest::{Keeper, PodInfo},
            fit::NodeId,
            snapshot::NodeWithPods,
        },
        events::Notice,
    },
    k8s::{names::taint::TO_BE_DELETED, object::Object},
    time::Moment,
};

/// How long past its grace period a pod that will not end may hold its node.
const HEADROOM: Duration = Duration::from_secs(30);

pub struct Drain {
    tainted: Moment,
    was_empty: bool,
    evictions: Option<Evictions>,
}

struct Evictions {
    began: Moment,
    /// By uid, when each pod was first seen ending. A pod that comes later tolerates the taint,
    /// and would come back as often as it was evicted.
    pods: HashMap<String, Option<Moment>>,
}

impl Planner {
    pub(super) fn begin_drains(&mut self, round: &mut Round<'_>, due: Vec<&NodeWithPods>) {
        let (settings, drains) = (&self.settings, &mut self.shrinking.drains);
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
                self.shrinking.last_removal = Some(round.now);
            }
        }
    }

    pub(super) fn follow_drains(&mut self, round: &mut Round<'_>) {
        let mut earlier = std::mem::take(&mut self.shrinking.drains);
        for group in 0..round.groups.len() {
            // Whoever is deleting these, their pods will take what room they find.
            for id in round.groups[group].census.deleting.clone() {
                let pods = self.pods_to_move(round, id);
                round.simulation.remove(id);
                pods.iter().for_each(|pod| _ = round.simulation.place(pod, 0));
            }
            self.follow_group(round, group, &mut earlier);
        }
    }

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
            if !node.info.machinery.has_taint(TO_BE_DELETED) {
                continue;
            }
            if let Some(mut drain) = earlier.remove(node.info.id()) {
                match self.advance(round, index, id, &mut drain) {
                    // A group that lacks instances would only lower its target, and keep this one.
                    Ok(true)
                        if !round.groups[index].is_resized
                            && round.groups[index].census.missing == 0 =>
                    {
                        instances.push((instance.id.clone(), self.finish(round, node, &drain)));
                        continue;
                    }
                    Ok(_) => {
                        self.shrinking.drains.insert(node.info.id().to_owned(), drain);
                        continue;
                    }
                    Err(why) => {
                        let message = format!("failed to drain node {}: {why}", node.name());
                        self.log.warn(format_args!("Scale-down: {message}"));
                        round.announce_about(
                            &*node.info,
                            Notice::warning("ScaleDownFailed", message),
                        );
                        self.shrinking.last_failure = Some(round.now);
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
            self.shrinking.last_removal = Some(round.now);
            round.groups[index].is_resized = true;
            round.actions.push(Action::Remove { group: group.id.clone(), instances });
        }
    }

    /// Returns whether the node can go now.
    fn advance<'a>(
        &self,
        round: &mut Round<'a>,
        group: usize,
        id: NodeId,
        drain: &mut Drain,
    ) -> Result<bool, Hindrance<'a>> {
        let (node, now) = (&round.snapshot.nodes[id], round.now);
        if drain.evictions.is_none() {
            Budgets::new(&round.snapshot.budgets).check(node.movable())?;
        }
        self.vacate(round, group, id)?;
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
            return Err(Hindrance::Timeout);
        }
        round.actions.extend(running);
        Ok(false)
    }

    fn time_to_end(&self, pod: &PodInfo) -> Duration {
        let seconds = self.settings.grace_seconds(pod).clamp(0, u32::MAX.into());
        Duration::from_secs(seconds.unsigned_abs()) + HEADROOM
    }

    /// DaemonSet pods serve the others to the last, and nobody waits for them.
    fn finish(&self, round: &mut Round<'_>, node: &NodeWithPods, drain: &Drain) -> Removal {
        let by_default = match drain.was_empty {
            true => self.settings.daemonset_eviction_for_empty_nodes,
            false => self.settings.daemonset_eviction_for_occupied_nodes,
        };
        let is_evicted = |pod: &&Arc<PodInfo>| {
            matches!(pod.keeper, Keeper::DaemonSet(_)) && pod.may_be_evicted.unwrap_or(by_default)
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
