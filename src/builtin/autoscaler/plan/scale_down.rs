//! Removing nodes that have been unneeded for long enough: taint, drain, delete.

use std::{collections::HashMap, time::Duration};

use super::{
    Action, DELETION_TAINT, Planner, Round,
    removal::{Simulation, evictable},
};
use crate::{
    api::{node::NodeExt, object::Object, pod::PodExt},
    builtin::{
        autoscaler::snapshot::{Group, Instance, InstanceState, Machinery, NodeInfo, Snapshot},
        events::Notice,
    },
    clock::Moment,
};

#[derive(Default)]
pub struct Shrinking {
    pub last_scale_up: Option<Moment>,
    pub last_failure: Option<Moment>,
    last_removal: Option<Moment>,
    /// Both by node.
    unneeded_since: HashMap<String, Moment>,
    draining_since: HashMap<String, Moment>,
}

impl Shrinking {
    pub fn forget_candidates(&mut self) {
        self.unneeded_since.clear();
    }

    pub fn candidates_in(&self, group: &Group) -> usize {
        group
            .instances
            .iter()
            .filter_map(|instance| self.unneeded_since.get(instance.node.as_ref()?))
            .count()
    }
}

fn members<'a>(
    snapshot: &'a Snapshot,
    group: &'a Group,
) -> impl Iterator<Item = (&'a Instance, &'a NodeInfo)> {
    let live = group.instances.iter().filter(|instance| instance.state != InstanceState::Deleting);
    live.filter_map(|instance| Some((instance, snapshot.node_of(instance)?)))
}

impl Planner {
    /// `nodes` are those that take pods, with the pending pods that will land on them.
    pub(super) fn scale_down(&mut self, round: &mut Round<'_>, nodes: Vec<Machinery>) {
        // Until a drain's pods have landed elsewhere, the other nodes look emptier than they are.
        if self.follow_drains(round) || !self.settings.scale_down_enabled {
            return;
        }
        let (snapshot, now) = (round.snapshot, round.now);
        let mut simulation =
            Simulation { settings: &self.settings, budgets: &snapshot.budgets, nodes };
        let mut spare: Vec<_> =
            snapshot.groups.iter().map(|group| group.target.saturating_sub(group.min)).collect();
        let groups = snapshot.groups.iter().enumerate();
        let mut candidates: Vec<_> = groups
            .flat_map(|(index, group)| members(snapshot, group).map(move |(_, node)| (index, node)))
            .collect();
        let earlier = std::mem::take(&mut self.shrinking.unneeded_since);
        // Empty nodes first, since removing them disturbs nobody; then those whose timer runs.
        candidates.sort_by_key(|(_, node)| {
            (evictable(&node.machinery).next().is_some(), !earlier.contains_key(node.node.name()))
        });

        let mut due = Vec::new();
        for (group, node) in candidates {
            let name = node.node.name();
            let verdict = if spare[group] == 0 {
                Err("node group min size reached".to_owned())
            } else {
                simulation.remove(node)
            };
            if let Err(why) = verdict {
                self.log.info(4, format!("Node {name} unremovable: {why}"));
                continue;
            }
            spare[group] -= 1;
            self.log.info(4, format!("Node {name} may be removed"));
            let since = earlier.get(name).copied().unwrap_or(now);
            self.shrinking.unneeded_since.insert(name.to_owned(), since);
            let patience = if node.node.is_ready() {
                self.settings.scale_down_unneeded_time
            } else {
                self.settings.scale_down_unready_time
            };
            due.extend((now >= since + patience).then_some(node));
        }
        if !self.is_cooling_down(now) {
            self.begin_drains(round, &due);
        }
    }

    fn is_cooling_down(&self, now: Moment) -> bool {
        let within =
            |last: Option<Moment>, delay: Duration| last.is_some_and(|last| now < last + delay);
        within(self.shrinking.last_scale_up, self.settings.scale_down_delay_after_add)
            || within(self.shrinking.last_removal, self.settings.scale_down_delay_after_delete)
            || within(self.shrinking.last_failure, self.settings.scale_down_delay_after_failure)
    }

    /// Takes every empty node, and one that has pods.
    fn begin_drains(&mut self, round: &mut Round<'_>, due: &[&NodeInfo]) {
        for node in due {
            let (name, is_empty) = (node.node.name(), evictable(&node.machinery).next().is_none());
            let (reason, what) =
                if is_empty { ("ScaleDownEmpty", "empty node") } else { ("ScaleDown", "node") };
            let message = format!("Scale-down: removing {what} {name}");
            self.log.info(0, &message);
            self.shrinking.draining_since.insert(name.to_owned(), round.now);
            round.actions.push(Action::SetDeletionTaint { node: node.node.clone(), present: true });
            round.announce(Notice::normal(reason, message));
            round.announce_about(
                &*node.node,
                Notice::normal(
                    "ScaleDown",
                    "marked the node as toBeDeleted/unschedulable".to_owned(),
                ),
            );
            if !is_empty {
                break;
            }
        }
    }

    /// Moves each tainted node on. Returns whether there was any.
    fn follow_drains(&mut self, round: &mut Round<'_>) -> bool {
        let snapshot = round.snapshot;
        let earlier = std::mem::take(&mut self.shrinking.draining_since);
        let mut any = false;
        for group in &snapshot.groups {
            let mut emptied = Vec::new();
            let is_tainted = |node: &NodeInfo| {
                node.node.taints().iter().any(|taint| taint.key == DELETION_TAINT)
            };
            for (instance, node) in members(snapshot, group).filter(|(_, node)| is_tainted(node)) {
                any = true;
                let name = node.node.name();
                // A taint that we do not remember is an earlier process's.
                let since = earlier
                    .get(name)
                    .filter(|_| group.target as usize > group.min as usize + emptied.len());
                match since {
                    Some(_) if node.machinery.pods.iter().all(|pod| pod.pod.is_daemon()) => {
                        emptied.push(instance.id.clone())
                    }
                    Some(since) if !self.has_drain_failed(node, *since, round.now) => {
                        self.shrinking.draining_since.insert(name.to_owned(), *since);
                        for pod in evictable(&node.machinery) {
                            round.announce_about(
                                &*pod.pod,
                                Notice::normal(
                                    "ScaleDown",
                                    "deleting pod for node scale down".to_owned(),
                                ),
                            );
                            round.actions.push(Action::Evict(pod.pod.clone()));
                        }
                    }
                    _ => {
                        self.log.warn(format!("Releasing node {name}: it was not removed"));
                        self.shrinking.last_failure =
                            since.map(|_| round.now).or(self.shrinking.last_failure);
                        round.actions.push(Action::SetDeletionTaint {
                            node: node.node.clone(),
                            present: false,
                        });
                    }
                }
            }
            if !emptied.is_empty() {
                self.shrinking.last_removal = Some(round.now);
                round.actions.push(Action::Remove { group: group.id.clone(), instances: emptied });
            }
        }
        any
    }

    fn has_drain_failed(&self, node: &NodeInfo, since: Moment, now: Moment) -> bool {
        let all_evicted = evictable(&node.machinery).next().is_none();
        let grace = if all_evicted { self.settings.max_graceful_termination_sec } else { 0 };
        now >= since + self.settings.max_pod_eviction_time + Duration::from_secs(grace.into())
    }
}
