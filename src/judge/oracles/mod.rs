//! Checks that need no expected value, since they hold of any sound autoscaler.
//!
//! Each is lenient where the record leaves doubt, because the search blames the subject for what
//! they find. `docs/reference/oracles.md` says what each excuses.

mod disturbances;
mod evenness;
mod homeless;
mod leftovers;
mod limits;
mod waste;

pub use self::{
    disturbances::{Protection, broken_budget, evicted_despite},
    evenness::uneven_growth,
    homeless::homeless_pod,
    leftovers::{empty_nodes, marked_nodes, missing_nodes},
    limits::{NextNodes, NodeOutline, exceeded_limit, has_had_room, lack_of_room},
    waste::wasted_node,
};
use k8s_openapi::api::core::v1::Pod;

use crate::{
    k8s::{pod::PodExt, reflector::Update},
    record::{Change, Entry, Group, GroupFact, View},
    time::Moment,
};

/// An autoscaler may by default ignore a pod whose priority is below this.
pub(super) const EXPENDABLE_BELOW: i32 = -10;

/// What an oracle has found, and when that happened.
pub type Lapse = (Moment, String);

/// Whether the autoscaler has to find this pod a node.
pub fn is_owed_a_node(pod: &Pod, view: &View) -> bool {
    let cutoff = view.setting("expendable-pods-priority-cutoff").and_then(|it| it.parse().ok());
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.is_active() && !pod.is_daemon() && priority >= cutoff.unwrap_or(EXPENDABLE_BELOW)
}

/// Each change of a group's size so far, with its moment and the group's name.
pub fn resizes(entries: &super::Entries) -> Vec<(Moment, String, u32)> {
    let mut sizes = std::collections::HashMap::new();
    let resize = |entry: &'_ Entry| {
        let Change::Group { name, facts } = &entry.change else { return None };
        let size = facts.iter().find_map(size_in)?;
        (sizes.insert(name.clone(), size) != Some(size)).then(|| (entry.at, name.clone(), size))
    };
    entries.iter().map(|it| &**it).filter_map(resize).collect()
}

fn size_in(fact: &GroupFact) -> Option<u32> {
    match fact {
        GroupFact::Size { size, .. } => Some(*size),
        _ => None,
    }
}

/// The group that the entry makes larger, as it was before, and its new size.
fn growth<'a>(entry: &Entry, view: &'a View) -> Option<(Group<'a>, u32)> {
    let Change::Group { name, facts } = &entry.change else { return None };
    let size = facts.iter().find_map(size_in)?;
    view.group(name).ok().filter(|group| size > group.size).map(|group| (group, size))
}

/// Whether the entry at this place is among those that a step's action made. They come at the
/// moment of the action, and before its end.
fn is_of_action(entries: &super::Entries, place: usize) -> bool {
    let mut rest = entries[place..].iter().take_while(|it| it.at == entries[place].at);
    rest.any(|it| matches!(it.change, Change::Action))
}

/// Whether this change ends a pod that ran, through the eviction API.
fn is_eviction(Update { before, object, deleted }: &Update<Pod>) -> bool {
    let reason = object.condition("DisruptionTarget").and_then(|it| it.reason.as_deref());
    before.as_ref().is_some_and(|it| it.is_running())
        && (*deleted || !object.is_active())
        && reason == Some("EvictionByEvictionAPI")
}

/// Whether this change gives a pod its node.
fn is_binding(Update { before, object, .. }: &Update<Pod>) -> bool {
    object.node_name().is_some() && before.as_ref().is_none_or(|it| it.node_name().is_none())
}

/// Shows each entry to `look` with the view from just before it, until that finds something.
fn scan<T>(
    entries: &super::Entries,
    mut look: impl FnMut(usize, &Entry, &View) -> Option<T>,
) -> Option<T> {
    let mut view = View::default();
    entries.iter().enumerate().find_map(|(place, entry)| {
        let found = look(place, entry, &view);
        view.apply(entry);
        found
    })
}
