//! That no pod is evicted with nowhere to go.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Lapse, is_binding, is_eviction, is_owed_a_node, scan};
use crate::{
    judge::Entries,
    k8s::{
        names::taint::{DISRUPTED, TO_BE_DELETED},
        node::NodeExt,
        object::Object,
        pod::PodExt,
    },
    record::{Change, View},
    time::{
        Moment,
        duration::short,
        timeouts::{HOMELESSNESS, STALE_DECISION},
    },
};

/// An eviction after which the pod's controller has yet to have all its pods placed.
struct Eviction {
    pod: String,
    uid: String,
    node: String,
    at: Moment,
    /// When the evicted pod was gone, and so stood in no successor's way.
    gone: Option<Moment>,
    /// How many of the controller's pods had no node before.
    waited: usize,
}

/// The first eviction for a node's removal whose successor found no room, though nothing else had
/// changed since the autoscaler chose the node.
pub fn homeless_pod(entries: &Entries, now: Moment) -> Option<Lapse> {
    // Both are emptied by whatever may have taken the room that the autoscaler counted on.
    let mut chosen = HashMap::<String, Option<String>>::new();
    let mut evictions = HashMap::<String, Eviction>::new();
    let mut calm_since = Moment::ZERO;
    // The node whose cordon alone has ended the calm, and when. Its taint may yet follow.
    let mut cordon = None::<(String, Moment)>;
    let found = scan(entries, |_, entry, view| {
        if let Some(lapse) = overdue(&evictions, view, entry.at) {
            return Some(lapse);
        }
        let is_upset = match &entry.change {
            Change::Action | Change::Disruption(_) => true,
            Change::Node(update) => {
                let (node, before) = (&update.object, update.before.as_ref()?);
                let is_chosen = node.has_taint(TO_BE_DELETED) || node.has_taint(DISRUPTED);
                let is_calm = entry.at > calm_since + STALE_DECISION && !view.is_disrupted();
                let is_fresh = node.is_leaving() && !before.is_leaving() && is_calm;
                let is_cordoned_one = |(name, at): &mut (String, Moment)| {
                    is_chosen && name == node.name() && *at == calm_since
                };
                if is_fresh && !is_chosen {
                    cordon = Some((node.name().to_owned(), entry.at));
                } else if (is_fresh || cordon.take_if(is_cordoned_one).is_some()) && node.is_ready()
                {
                    chosen.insert(node.name().to_owned(), None);
                }
                let is_lost =
                    !node.is_ready() || update.deleted || (node.is_leaving() && !is_chosen);
                is_lost && before.is_ready() && !before.is_leaving()
            }
            Change::Pod(update) => {
                let (pod, owner) = (&update.object, owner_of(&update.object)?);
                if is_binding(update) && !pod.is_daemon() {
                    // Pods of one controller are alike, so their order makes no difference.
                    evictions.retain(|own, _| own == owner);
                    chosen
                        .retain(|_, bound| bound.get_or_insert_with(|| owner.to_owned()) == owner);
                }
                let node = pod.node_name().unwrap_or_default();
                if is_eviction(update)
                    && update.before.as_ref().is_some_and(|it| is_owed_a_node(it, view))
                    && chosen
                        .get(node)
                        .is_some_and(|bound| bound.as_deref().is_none_or(|it| it == owner))
                {
                    let waited =
                        evictions.get(owner).map_or(waiting(view, owner).count(), |it| it.waited);
                    let (pod, uid, node) = (pod.name().into(), pod.id().into(), node.into());
                    evictions.insert(
                        owner.to_owned(),
                        Eviction { pod, uid, node, at: entry.at, gone: None, waited },
                    );
                }
                if let Some(eviction) =
                    evictions.get_mut(owner).filter(|it| update.deleted && it.uid == pod.id())
                {
                    eviction.gone = Some(entry.at);
                }
                false
            }
            _ => false,
        };
        evictions.retain(|_, it| {
            !is_upset && it.gone.is_none_or(|gone| entry.at <= gone + HOMELESSNESS)
        });
        if is_upset {
            chosen.clear();
            calm_since = entry.at;
        }
        None
    });
    found.or_else(|| {
        let mut view = View::default();
        entries.iter().for_each(|entry| _ = view.apply(entry));
        overdue(&evictions, &view, now)
    })
}

fn overdue(evictions: &HashMap<String, Eviction>, view: &View, now: Moment) -> Option<Lapse> {
    evictions.iter().find_map(|(owner, Eviction { pod, node, at, gone, waited, .. })| {
        gone.filter(|gone| now > *gone + HOMELESSNESS)?;
        let refusal = waiting(view, owner).nth(*waited)?.condition("PodScheduled")?.message.as_ref()?;
        let time = short(HOMELESSNESS);
        Some((*at, format!("pod {pod} was evicted from {node}, and its successor had no node {time} later: {refusal}")))
    })
}

fn owner_of(pod: &Pod) -> Option<&str> {
    pod.owner_references().first().map(|owner| owner.uid.as_str())
}

fn waiting<'a>(view: &'a View, owner: &'a str) -> impl Iterator<Item = &'a Pod> {
    view.pods().filter(move |pod| {
        pod.is_active() && pod.is_unschedulable() && owner_of(pod) == Some(owner)
    })
}
