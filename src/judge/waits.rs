//! How long a subject has paused in the middle of a removal, with nothing in the world to wait for.
//!
//! Upstream's autoscaler, for one, looks at a drain only every 5 seconds. No flag scales such a fixed
//! wait, so on a scaled clock it lasts for minutes, and a node outlives a hold that it should not.

use std::{ops::Range, time::Duration};

use super::{Entries, abandoned::configured_delay};
use crate::{
    k8s::{names::taint::DISRUPTED, node::NodeExt, object::Object},
    record::{Change, GroupFact, View},
    time::Moment,
};

/// The part of `hold` in which the removal of this node waited for the subject alone. Each wait
/// counts for `longest` at most, since a longer one is a removal that was given up.
pub fn wait_during(
    entries: &Entries,
    node: &str,
    hold: Range<Moment>,
    longest: Duration,
) -> Duration {
    let (mut view, mut removal) = (View::default(), Removal { node, ..Removal::default() });
    let (mut since, mut total) = (None, Duration::ZERO);
    let part = |from: Moment, to: Moment| {
        to.min(from + longest).min(hold.end).saturating_sub(from.max(hold.start))
    };
    for entry in entries {
        removal.observe(&entry.change, &view);
        view.apply(entry);
        match (since, removal.awaits_subject(&view)) {
            (None, true) => since = Some(entry.at + configured_delay(&view)),
            (Some(from), false) => (since, total) = (None, total + part(from, entry.at)),
            _ => {}
        }
    }
    total + since.map_or(Duration::ZERO, |from| part(from, hold.end))
}

/// What the view does not show of one node's removal.
#[derive(Default)]
struct Removal<'a> {
    node: &'a str,
    /// Whether the provider has taken the removal over.
    is_going: bool,
    /// The name of a pod on the node whose last eviction was refused.
    refused: Option<String>,
}

impl Removal<'_> {
    /// Takes in a change. `view` is from just before it.
    fn observe(&mut self, change: &Change, view: &View) {
        match change {
            Change::ApiCall(call) if call.status.is_none_or(|status| status >= 400) => {
                let pod = view.pods_on(self.node).find(|it| call.evicted_pod() == Some(it.name()));
                self.refused = pod.map(|it| it.name().to_owned()).or(self.refused.take());
            }
            Change::Group { facts, .. } => {
                let own = view.node(self.node).and_then(NodeExt::provider_id);
                self.is_going |= facts.iter().any(|fact| match fact {
                    GroupFact::Removal { provider_id: Some(id), .. } => own == Some(id),
                    _ => false,
                });
            }
            _ => {}
        }
    }

    fn awaits_subject(&self, view: &View) -> bool {
        let Some(node) = view.node(self.node).filter(|it| it.is_leaving()) else { return false };
        let awaits_pod = (view.pods_on(self.node))
            .any(|pod| pod.is_deleting() || self.refused.as_deref() == Some(pod.name()));
        // Karpenter marks a node before its successor has joined.
        let awaits_successor = node.has_taint(DISRUPTED)
            && view.groups().any(|group| {
                let ready = view.nodes_of(group).into_iter().filter(|it| it.is_ready());
                ready.count() < group.size as usize
            });
        let is_at_work = view.autoscaler_args.is_some() && !view.is_disrupted();
        is_at_work && !(self.is_going || awaits_pod || awaits_successor)
    }
}
