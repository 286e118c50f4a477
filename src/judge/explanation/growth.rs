//! What holds a group back from growing, whichever pod waits for it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use k8s_openapi::api::core::v1::Node;

use super::Situation;
use crate::{
    judge::oracles::{NextNodes, lack_of_room},
    k8s::node::NodeExt,
    record::{Change, Group, GroupFact},
    time::{Moment, duration::short},
};

/// What the record shows of one group's launches.
#[derive(Default)]
struct Launches<'a> {
    size: u32,
    machines: HashSet<&'a str>,
    last_failure: Option<(Moment, String)>,
}

impl Situation<'_> {
    /// Why each group would not grow now, or need not. A group that nothing holds back is left out.
    pub(super) fn brakes(&self, next_nodes: &NextNodes) -> BTreeMap<&str, String> {
        let launches = self.launches();
        let longest_backoff = self.timer("max-node-group-backoff-duration", 30);
        let brake = |group: Group<'_>| {
            let nodes = self.view.nodes_of(group);
            let failure = launches.get(group.name).and_then(|it| it.last_failure.as_ref());
            let backoff = failure.filter(|(at, _)| self.now < *at + longest_backoff);
            let backoff = backoff
                .map(|(at, what)| format!("may be backed off, since at {} {what}", short(*at)));
            let unready = nodes.iter().filter(|node| !node.is_ready()).count();
            let health = self.ill_health(&nodes).map(|why| format!("has {why}")).or_else(|| {
                (unready > 0).then(|| format!("has {unready} of {} nodes unready", nodes.len()))
            });
            let all = [
                lack_of_room(self.view, group, next_nodes),
                awaited(group, &nodes),
                backoff,
                health,
            ];
            let all = Vec::from_iter(all.into_iter().flatten());
            (!all.is_empty()).then(|| all.join(", and "))
        };
        self.view.groups().filter_map(|group| Some((group.name, brake(group)?))).collect()
    }

    /// What stops the autoscaler from changing any group.
    pub(super) fn standstill(&self) -> Option<String> {
        if self.view.autoscaler_args.is_none() {
            return Some("no autoscaler runs".to_owned());
        }
        let nodes = Vec::from_iter(self.view.nodes());
        self.ill_health(&nodes).map(|why| format!("the cluster has {why}"))
    }

    fn ill_health(&self, nodes: &[&Node]) -> Option<String> {
        let (unready, all) = (nodes.iter().filter(|node| !node.is_ready()).count(), nodes.len());
        let most = self.setting("ok-total-unready-count", 3);
        let percent = self.setting("max-total-unready-percentage", 45.0);
        let is_ill = unready > most && unready as f64 * 100.0 > all as f64 * percent;
        (is_ill && (self.has_capability)("cluster-health")).then(|| {
            format!(
                "{unready} of {all} nodes unready, which is above ok-total-unready-count={most} and \
                 max-total-unready-percentage={percent}"
            )
        })
    }

    fn launches(&self) -> BTreeMap<&str, Launches<'_>> {
        let (mut groups, mut joined) = (BTreeMap::<&str, Launches<'_>>::new(), HashSet::new());
        for entry in self.entries {
            match &entry.change {
                Change::Node(update) => joined.extend(update.object.provider_id()),
                Change::CloudCall(call) if call.desired_capacity.is_some() => {
                    for (group, error) in call.groups.iter().zip(call.error.iter().cycle()) {
                        let what = format!("the cloud refused {} with {error}", call.action);
                        groups.entry(group).or_default().last_failure = Some((entry.at, what));
                    }
                }
                Change::Group { name, facts } => {
                    let own = groups.entry(name).or_default();
                    for fact in facts {
                        let failure = own.observe(fact, &joined).map(|what| (entry.at, what));
                        own.last_failure = failure.or(own.last_failure.take());
                    }
                }
                _ => {}
            }
        }
        groups
    }
}

impl<'a> Launches<'a> {
    /// Says how a launch has come to nothing, if the fact shows that.
    fn observe(&mut self, fact: &'a GroupFact, joined: &HashSet<&str>) -> Option<String> {
        let has_joined = |id: &Option<String>| id.as_deref().is_some_and(|id| joined.contains(id));
        match fact {
            GroupFact::Machine(machine) => {
                self.machines.insert(&machine.name);
                (machine.state.as_deref() == Some("Failed") && !has_joined(&machine.provider_id))
                    .then(|| format!("{} failed", machine.label))
            }
            GroupFact::MachineGone(name) => {
                self.machines.remove(name.as_str());
                None
            }
            GroupFact::Removal { description, provider_id, .. } => {
                (!has_joined(provider_id)).then(|| format!("{description} with no node"))
            }
            GroupFact::Size { size, .. } => {
                let before = std::mem::replace(&mut self.size, *size);
                (*size < before && before as usize > self.machines.len())
                    .then(|| format!("its size went from {before} back to {size} with no launch"))
            }
            _ => None,
        }
    }
}

/// The nodes that the group has been asked for and lacks, with the states of their machines.
fn awaited(group: Group<'_>, nodes: &[&Node]) -> Option<String> {
    let lacking = (group.size as usize).checked_sub(nodes.len()).filter(|it| *it > 0)?;
    let ids: HashSet<_> = nodes.iter().filter_map(|node| node.provider_id()).collect();
    let coming =
        group.machines().filter(|it| it.provider_id.as_deref().is_none_or(|id| !ids.contains(id)));
    let states = BTreeSet::from_iter(coming.filter_map(|machine| machine.state.as_deref()));
    let states = if states.is_empty() { vec!["not launched"] } else { Vec::from_iter(states) };
    Some(format!("still lacks {lacking} of its {} nodes ({})", group.size, states.join(", ")))
}
