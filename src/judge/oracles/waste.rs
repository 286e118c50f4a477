//! That no node is bought which nothing could use.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::Pod;

use super::{Lapse, is_binding, is_of_action};
use crate::{
    judge::Entries,
    k8s::{node::NodeExt, object::Object, pod::PodExt},
    record::{Change, Entry, GroupFact, View},
    time::{
        Moment,
        duration::short,
        timeouts::{STALE_DECISION, UNUSED_NODE},
    },
};

/// A machine that the subject has asked for, since when no step has changed anything.
struct Purchase {
    at: Moment,
    /// The uids of the pods that it may be for. It is empty once one of them no longer waits.
    waiting: HashSet<String>,
    provider_id: Option<String>,
    /// Its node's name, and when that joined.
    node: Option<(String, Moment)>,
}

/// A stretch of time in which pods need nodes, or machines are on their way.
#[derive(Default)]
struct Demand {
    /// The uids of the pods that have needed a node in it.
    pods: HashSet<String>,
    /// How many of the purchases have joined in it.
    nodes: usize,
    /// The names of the new nodes on which the scheduler put a pod while one of another workload
    /// waited. Such a node may have been bought for the latter, which then needs another.
    contested: HashSet<String>,
    /// Since when nothing has been needed or on its way.
    idle_since: Option<Moment>,
}

#[derive(Default)]
struct Ledger {
    /// The purchases, keyed by group and machine name.
    purchases: BTreeMap<(String, String), Purchase>,
    /// How many machines each group has yet to get for a growth that the subject asked for.
    ordered: BTreeMap<String, u32>,
    demand: Demand,
}

/// The first node that was one more than the pods which needed one, or that stood unused while all
/// those pods went on waiting.
pub fn wasted_node(entries: &Entries, now: Moment) -> Option<Lapse> {
    let (mut ledger, mut view) = (Ledger::default(), View::default());
    for (place, entry) in entries.iter().enumerate() {
        let found = ledger
            .unused(entry.at)
            .or_else(|| ledger.observe(entry, &view, || is_of_action(entries, place)));
        if found.is_some() {
            return found;
        }
        if view.apply(entry) || matches!(entry.change, Change::Disruption(_)) {
            ledger.follow_demand(entry.at, &view);
        }
    }
    ledger.unused(now)
}

/// Whether `other` waits for a node, and is of another workload than `pod`.
fn is_rival(other: &Pod, pod: &Pod) -> bool {
    let owners = &other.metadata.owner_references;
    other.node_name().is_none()
        && other.is_active()
        && !other.is_daemon()
        && other.id() != pod.id()
        && (owners.is_none() || *owners != pod.metadata.owner_references)
}

impl Ledger {
    fn observe(
        &mut self,
        entry: &Entry,
        view: &View,
        is_of_step: impl Fn() -> bool,
    ) -> Option<Lapse> {
        match &entry.change {
            Change::Action => (self.purchases, self.ordered) = Default::default(),
            // Some autoscalers must write to a new node before pods can use it.
            Change::Disruption(_) => self.purchases.values_mut().for_each(|it| it.waiting.clear()),
            Change::Group { name, facts } => {
                facts.iter().for_each(|fact| self.note_fact(entry, name, fact, view, &is_of_step));
            }
            Change::Pod(update) if !update.object.is_daemon() => {
                let pod = &update.object;
                for purchase in self.purchases.values_mut() {
                    let is_used = is_binding(update)
                        && purchase.node.as_ref().map(|it| &*it.0) == pod.node_name();
                    if is_used && view.pods().any(|other| is_rival(other, pod)) {
                        self.demand.contested.extend(pod.node_name().map(str::to_owned));
                    }
                    let is_served = is_binding(update) || update.deleted || !pod.is_active();
                    if is_used || (is_served && purchase.waiting.contains(pod.id())) {
                        purchase.waiting.clear();
                    }
                }
            }
            Change::Node(update) => {
                let node = &update.object;
                let mut purchases = self.purchases.values_mut();
                let purchase = purchases.find(|it| {
                    it.provider_id.is_some() && it.provider_id.as_deref() == node.provider_id()
                })?;
                if node.is_leaving() && node.is_ready() && !purchase.waiting.is_empty() {
                    let seen = format!(
                        "node {} was bought for pods that still waited when it was removed",
                        node.name()
                    );
                    return Some((purchase.at, seen));
                }
                if purchase.node.is_none() {
                    purchase.node = Some((node.name().to_owned(), entry.at));
                    self.demand.nodes += 1;
                    let (nodes, pods) = (self.demand.nodes, self.demand.pods.len());
                    let seen = format!(
                        "node {} made {nodes} new nodes, where the pods that needed one numbered {pods}",
                        node.name()
                    );
                    let is_surplus = nodes > pods + self.demand.contested.len();
                    return is_surplus.then_some((purchase.at, seen));
                }
            }
            _ => {}
        }
        None
    }

    fn note_fact(
        &mut self,
        entry: &Entry,
        name: &str,
        fact: &GroupFact,
        view: &View,
        is_of_step: impl Fn() -> bool,
    ) {
        let Ok(group) = view.group(name) else { return };
        let ordered = self.ordered.entry(name.to_owned()).or_default();
        match fact {
            GroupFact::Size { size, .. } if *size < group.size => {
                *ordered = ordered.saturating_sub(group.size - size)
            }
            GroupFact::Size { size, .. } if !is_of_step() && !view.may_grow_unasked(group) => {
                *ordered +=
                    size.saturating_sub(group.size.max(group.bounds.map_or(0, |(min, _)| min)));
            }
            GroupFact::Machine(machine) => {
                let key = (name.to_owned(), machine.name.clone());
                if *ordered > 0 && group.machines().all(|it| it.name != machine.name) {
                    *ordered -= 1;
                    let waiting = view.pods().filter(|pod| {
                        pod.is_active() && pod.node_name().is_none() && !pod.is_daemon()
                    });
                    let mut waiting: HashSet<_> = waiting.map(|pod| pod.id().to_owned()).collect();
                    // It may be for a pod that is being moved, or that a stale cache still shows.
                    if waiting != self.demand.pods || view.is_disrupted() {
                        waiting.clear();
                    }
                    self.purchases.insert(
                        key.clone(),
                        Purchase { at: entry.at, waiting, provider_id: None, node: None },
                    );
                }
                self.purchases
                    .entry(key)
                    .and_modify(|it| it.provider_id.clone_from(&machine.provider_id));
            }
            _ => {}
        }
    }

    fn follow_demand(&mut self, now: Moment, view: &View) {
        let is_displaced =
            |name| view.node(name).is_none_or(|node| node.is_leaving() || !node.is_ready());
        let needy = view.pods().filter(|pod| {
            !pod.is_daemon() && !pod.is_finished() && pod.node_name().is_none_or(is_displaced)
        });
        let needy: Vec<_> = needy.map(|pod| pod.id().to_owned()).collect();
        let is_coming = view.groups().any(|group| view.nodes_of(group).len() < group.size as usize);
        if self.demand.idle_since.is_some_and(|since| now > since + STALE_DECISION) {
            self.demand = Demand::default();
        }
        let is_idle = needy.is_empty() && !is_coming && !view.is_disrupted();
        self.demand.idle_since = is_idle.then(|| self.demand.idle_since.unwrap_or(now));
        self.demand.pods.extend(needy);
    }

    fn unused(&self, now: Moment) -> Option<Lapse> {
        self.purchases.values().filter(|it| !it.waiting.is_empty()).find_map(|purchase| {
            let (name, _) =
                purchase.node.as_ref().filter(|(_, joined)| now > *joined + UNUSED_NODE)?;
            let seen = format!(
                "node {name} was bought for pods that still waited {} after it had joined",
                short(UNUSED_NODE)
            );
            Some((purchase.at, seen))
        })
    }
}
