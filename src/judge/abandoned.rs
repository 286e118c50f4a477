//! The invariant that no node stays tainted or cordoned for a removal that the subject has given up.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use crate::{
    k8s::{names::annotation::TAINTS_LOCKED, node::NodeExt, object::Object, pod::PodExt},
    record::{Change, Disruption, Entry, GroupFact, Reach, View},
    time::{
        Moment,
        duration::{parse_go, short},
        timeouts::ABANDONED_REMOVAL,
    },
};

/// The settings that tell an autoscaler to leave a marked node alone for a while.
const DELAYS: [&str; 3] =
    ["scan-interval", "node-delete-delay-after-taint", "node-deletion-batcher-interval"];

/// How long the scenario's settings let the autoscaler leave a marked node alone.
pub fn configured_delay(view: &View) -> Duration {
    DELAYS.into_iter().filter_map(|name| parse_go(view.setting(name)?).ok()).sum()
}

/// Times each removal from its last sign of progress.
#[derive(Default)]
pub struct AbandonmentRule {
    /// When the removal of each node that the subject has marked last moved, keyed by node name.
    progress: BTreeMap<String, Moment>,
    /// The provider ids of the machines that are going. Their provider has taken the removal over.
    going: HashSet<String>,
}

impl AbandonmentRule {
    /// Takes in an entry. `view` is from just before it.
    pub fn observe(&mut self, entry: &Entry, view: &View, is_of_step: bool) {
        let mut moved = |node: Option<&str>| {
            node.and_then(|name| self.progress.get_mut(name))
                .into_iter()
                .for_each(|it| *it = entry.at)
        };
        match &entry.change {
            Change::Pod(update) if update.deleted || update.object.is_deleting() => {
                moved(update.object.node_name())
            }
            // An eviction that a budget refuses shows that the drain goes on.
            Change::ApiCall(call) => {
                if let [.., "pods", name, "eviction"] = call.path.split('/').collect::<Vec<_>>()[..]
                {
                    view.pods()
                        .filter(|pod| pod.name() == name)
                        .for_each(|it| moved(it.node_name()));
                }
            }
            Change::Node(update) => {
                let node = &update.object;
                if update.deleted || !node.is_leaving() {
                    self.progress.remove(node.name());
                } else if !is_of_step && update.before.as_ref().is_none_or(|it| !it.is_leaving()) {
                    self.progress.insert(node.name().to_owned(), entry.at);
                } else if is_of_step {
                    moved(Some(node.name()));
                }
            }
            Change::Group { facts, .. } => {
                self.going.extend(facts.iter().filter_map(|fact| match fact {
                    GroupFact::Removal { provider_id, .. } => provider_id.clone(),
                    GroupFact::DrainSkipped(id) => Some(id.clone()),
                    _ => None,
                }));
            }
            Change::CloudCall(call) if call.error.is_none() => {}
            Change::Disruption(
                Disruption::Began(Reach::Elsewhere)
                | Disruption::Ended(Reach::Elsewhere)
                | Disruption::Call { reach: Reach::Elsewhere, .. },
            ) => {}
            Change::Autoscaler(_) | Change::Disruption(_) | Change::CloudCall(_) => {
                self.progress.values_mut().for_each(|it| *it = entry.at);
            }
            _ => {}
        }
    }

    /// Describes a node that should have gone or been released before `now`, with the moment when.
    pub fn overdue(&self, now: Moment, view: &View, grace: Duration) -> Option<(Moment, String)> {
        if self.progress.is_empty()
            || view.autoscaler_args.is_none()
            || view.disruption_reaches(Reach::Writes)
        {
            return None;
        }
        let patience = ABANDONED_REMOVAL + configured_delay(view);
        let late = self.progress.iter().filter(|(_, last)| **last + patience + grace < now);
        late.into_iter().find_map(|(name, last)| {
            let node = view.node(name)?;
            let is_held_up = self.going.contains(node.provider_id()?)
                || node.annotation(TAINTS_LOCKED).is_some()
                || view.pods_on(name).any(Object::is_deleting);
            view.group_of(node).filter(|_| !is_held_up)?;
            let mark = if node.is_cordoned() { "cordoned" } else { "tainted" };
            let seen = format!(
                "node {name} was still {mark}, {} after anything was done to remove it",
                short(patience)
            );
            Some((*last + patience + grace, seen))
        })
    }
}
