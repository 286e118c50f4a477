//! When a subject has paused in the middle of a removal, with nothing in the world to wait for.
//!
//! Upstream's autoscaler, for one, looks at a drain only every 5 seconds. No flag scales such a fixed
//! wait, so on a scaled clock it lasts for minutes, and a node outlives a hold that it should not.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use k8s_openapi::api::core::v1::Node;

use super::abandoned::configured_delay;
use crate::{
    k8s::{
        names::taint::{DISRUPTED, TO_BE_DELETED},
        node::NodeExt,
        object::Object,
    },
    record::{Change, Entry, GroupFact, Reach, View},
    time::Moment,
};

/// The pauses in all removals of one scenario.
#[derive(Default)]
pub struct Pauses {
    /// The removals that the subject has begun and no provider has taken over, by node name.
    removals: BTreeMap<String, Removal>,
    ended: Vec<Range<Moment>>,
}

struct Removal {
    /// The end of the wait after the mark that the scenario's settings ask for.
    due: Moment,
    paused_since: Option<Moment>,
}

impl Pauses {
    /// Takes in an entry. `view` is from just after it.
    pub(super) fn observe(&mut self, entry: &Entry, view: &View, is_of_step: bool) {
        match &entry.change {
            Change::Node(update) if update.deleted || !update.object.is_leaving() => {
                self.end(update.object.name(), entry.at);
            }
            Change::Node(update) if !is_of_step => {
                if marks(&update.object) > update.before.as_deref().map_or(0, marks) {
                    let new =
                        Removal { due: entry.at + configured_delay(view), paused_since: None };
                    self.removals.entry(update.object.name().to_owned()).or_insert(new);
                }
            }
            Change::Group { facts, .. } => {
                for fact in facts {
                    if let GroupFact::Removal { provider_id: Some(id), .. } = fact
                        && let Some(node) = view.node_with_provider_id(id)
                    {
                        self.end(node.name(), entry.at);
                    }
                }
            }
            Change::Node(_) | Change::Pod(_) | Change::Autoscaler(_) | Change::Disruption(_) => {}
            _ => return,
        }
        for (node, removal) in &mut self.removals {
            if awaits_subject(node, view) {
                removal.paused_since.get_or_insert(entry.at.max(removal.due));
            } else {
                self.ended.extend(removal.paused_since.take().map(|since| since..entry.at));
            }
        }
    }

    fn end(&mut self, node: &str, at: Moment) {
        let since = self.removals.remove(node).and_then(|it| it.paused_since);
        self.ended.extend(since.map(|since| since..at));
    }

    /// The part of `hold` in which any removal paused. A pause counts for `longest` at most, since
    /// a longer one is a removal that was given up.
    pub fn during(&self, hold: Range<Moment>, longest: Duration) -> Duration {
        let open = self.removals.values().filter_map(|it| Some(it.paused_since?..hold.end));
        let mut pauses: Vec<_> = self.ended.iter().cloned().chain(open).collect();
        pauses.sort_by_key(|pause| pause.start);
        let (mut total, mut counted_to) = (Duration::ZERO, hold.start);
        for pause in pauses {
            let end = pause.end.min(pause.start + longest).min(hold.end);
            total += end.saturating_sub(pause.start.max(counted_to));
            counted_to = counted_to.max(end);
        }
        total
    }
}

/// How many of the marks of a removal the node has.
fn marks(node: &Node) -> usize {
    let marks = [node.is_cordoned(), node.has_taint(TO_BE_DELETED), node.has_taint(DISRUPTED)];
    marks.into_iter().filter(|has| *has).count()
}

fn awaits_subject(name: &str, view: &View) -> bool {
    // Karpenter marks a node before its successor has joined.
    let awaits_successor = view.node(name).is_some_and(|node| node.has_taint(DISRUPTED))
        && view.groups().any(|group| {
            let ready = view.nodes_of(group).into_iter().filter(|it| it.is_ready());
            ready.count() < group.size as usize
        });
    let can_act = view.autoscaler_args.is_some() && !view.disruption_reaches(Reach::Writes);
    can_act && !awaits_successor && !view.pods_on(name).any(Object::is_deleting)
}
