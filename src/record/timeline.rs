//! The record, boiled down to what a chart shows. Times are scenario seconds.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::Event;
use serde::{Deserialize, Serialize};

use super::{Change, Entry, GroupFact, GroupMachine, Record, View};
use crate::k8s::{names::MACHINE_NAMESPACE, node::NodeExt, object::Object, pod::PodExt};

const MOST_SERIES: usize = 24;
const MOST_BARS: usize = 24;
const MOST_EVENTS: usize = 60;
/// The event reasons that the timeline omits, because they only repeat what the counts show.
const ROUTINE_EVENTS: [&str; 5] =
    ["Scheduled", "SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet", "FailedScheduling"];

/// The data behind one scenario's chart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Timeline {
    /// The numeric lanes: HPA replicas, pending pods, and each group's size and ready nodes.
    pub counts: Vec<Lane<u64>>,
    /// The state of each machine and host over time.
    pub states: Vec<Lane<String>>,
    pub events: Vec<EventMark>,
    /// How many lanes were left out for lack of room.
    pub more_lanes: usize,
    /// How many of the earliest events were left out for lack of room.
    pub more_events: usize,
}

/// One row of the chart: a labelled value that changes over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane<T> {
    pub label: String,
    /// Each value, with the time from which it held.
    pub values: Vec<(f64, T)>,
}

/// A Kubernetes event on the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventMark {
    pub at: f64,
    pub reason: String,
    pub object: String,
    pub message: String,
    pub is_warning: bool,
}

impl Timeline {
    /// The last state of something that no longer exists.
    pub const GONE: &str = "gone";
}

/// The lanes being built, keyed by rank and label. A lower rank comes first in the chart.
struct Lanes<T>(BTreeMap<(u8, String), Vec<(f64, T)>>);

impl<T: PartialEq> Lanes<T> {
    /// Adds a value to a lane. It replaces an earlier value with the same time.
    fn note(&mut self, rank: u8, label: String, at: f64, value: T) {
        let values = self.0.entry((rank, label)).or_default();
        if values.last().is_some_and(|(_, last)| *last == value) {
            return;
        }
        values.pop_if(|(since, _)| *since == at);
        if values.last().is_none_or(|(_, last)| *last != value) {
            values.push((at, value));
        }
    }

    /// Returns at most `most` lanes, and how many were left out. Lanes that changed are kept first.
    fn at_most(self, most: usize) -> (Vec<Lane<T>>, usize) {
        let (total, mut lanes): (_, Vec<_>) = (self.0.len(), self.0.into_iter().collect());
        lanes.sort_by_key(|(_, values)| values.len() < 2);
        lanes.truncate(most);
        let order = |(rank, _): &(u8, String), values: &[(f64, T)]| {
            (*rank, values.first().map(|(at, _)| at.to_bits()))
        };
        lanes.sort_by(|a, b| (order(&a.0, &a.1), &a.0).cmp(&(order(&b.0, &b.1), &b.0)));
        let lanes = lanes.into_iter().map(|((_, label), values)| Lane { label, values });
        (lanes.collect(), total.saturating_sub(most))
    }
}

impl Record {
    pub fn timeline(&self) -> Timeline {
        let (mut counts, mut states) = (Lanes(BTreeMap::new()), Lanes(BTreeMap::new()));
        let (mut view, mut events, mut said) = (View::default(), Vec::new(), HashSet::new());
        let mut labels = BTreeMap::new();
        for second in self.entries().chunk_by(|a, b| a.at.as_secs() == b.at.as_secs()) {
            let (at, mut has_changed) = (second[0].at.as_secs() as f64, false);
            for entry in second {
                has_changed |= view.apply(entry);
                note_state(&mut states, &mut labels, entry, at);
                if let Change::Event(event) = &entry.change {
                    let is_news = |mark: &EventMark| {
                        said.insert((
                            mark.reason.clone(),
                            mark.message.clone(),
                            second[0].at.as_secs() / 60,
                        ))
                    };
                    events.extend(mark(event, at).filter(is_news));
                }
            }
            if has_changed {
                note_counts(&mut counts, &view, at);
            }
        }
        let ((counts, more_counts), (states, more_states)) =
            (counts.at_most(MOST_SERIES), states.at_most(MOST_BARS));
        // The latest events are kept, since they are nearest to a failure.
        let more_events = events.len().saturating_sub(MOST_EVENTS);
        Timeline {
            counts,
            states,
            events: events.split_off(more_events),
            more_lanes: more_counts + more_states,
            more_events,
        }
    }
}

fn note_counts(lanes: &mut Lanes<u64>, view: &View, at: f64) {
    for group in view.groups() {
        let ready = view.nodes_of(group).into_iter().filter(|node| node.is_ready()).count();
        lanes.note(2, format!("Group {}: size", group.name), at, group.size.into());
        lanes.note(3, format!("Group {}: ready nodes", group.name), at, ready as u64);
    }
    let mut pods = view.pods().filter(|pod| pod.ns() != MACHINE_NAMESPACE).peekable();
    if pods.peek().is_some() || lanes.0.keys().any(|(rank, _)| *rank == 1) {
        let pending = pods.filter(|pod| pod.is_active() && pod.node_name().is_none()).count();
        lanes.note(1, "Pending pods".to_owned(), at, pending as u64);
    }
    for hpa in view.hpas.values() {
        // An HPA that has made no decision yet says 0.
        let decided = hpa
            .status
            .as_ref()
            .filter(|status| status.current_replicas.is_some() || status.last_scale_time.is_some());
        if let Some(status) = decided {
            let current = status.current_replicas.unwrap_or_default();
            let is_undecided = status.desired_replicas == 0 && status.last_scale_time.is_none();
            let replicas = if is_undecided { current } else { status.desired_replicas };
            lanes.note(
                0,
                format!("HPA {}: replicas", hpa.name()),
                at,
                replicas.unsigned_abs().into(),
            );
        }
    }
}

/// Adds an entry's change of state to the lane of its host or machine. `labels` has the label of
/// each machine so far, keyed by group and name.
fn note_state(
    lanes: &mut Lanes<String>,
    labels: &mut BTreeMap<(String, String), String>,
    entry: &Entry,
    at: f64,
) {
    let gone = |deleted: bool| deleted.then(|| Timeline::GONE.to_owned());
    match &entry.change {
        Change::Host(update) => {
            let host = &update.object;
            let error = host.error().map(|error| error.to_string());
            if let Some(state) =
                gone(update.deleted).or(error).or(host.state().map(|state| state.to_string()))
            {
                lanes.note(1, format!("Host {}", host.name()), at, state);
            }
        }
        Change::Group { name: group, facts } => {
            for fact in facts {
                let lane = match fact {
                    GroupFact::Machine(GroupMachine { name, label, state, .. }) => {
                        labels.insert((group.clone(), name.clone()), label.clone());
                        Some(label.clone()).zip(state.clone())
                    }
                    GroupFact::MachineGone(name) => {
                        labels.remove(&(group.clone(), name.clone())).zip(gone(true))
                    }
                    _ => None,
                };
                if let Some((label, state)) = lane {
                    lanes.note(0, label, at, state);
                }
            }
        }
        _ => {}
    }
}

fn mark(event: &Event, at: f64) -> Option<EventMark> {
    let about = &event.involved_object;
    let [reason, kind, name, message] = [&event.reason, &about.kind, &about.name, &event.message]
        .map(|field| field.clone().unwrap_or_default());
    let is_warning = event.type_.as_deref() == Some("Warning");
    (!ROUTINE_EVENTS.contains(&reason.as_str())).then(|| EventMark {
        at,
        reason,
        object: format!("{kind} {name}"),
        message,
        is_warning,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_keeps_the_values_that_lasted() {
        let mut lanes = Lanes(BTreeMap::new());
        for (at, value) in [(0.0, 5), (0.0, 1), (3.0, 1), (4.0, 2), (4.0, 1), (9.0, 3)] {
            lanes.note(0, "b".to_owned(), at, value);
        }
        lanes.note(0, "a".to_owned(), 0.0, 7);
        let changing = Lane { label: "b".to_owned(), values: vec![(0.0, 1), (9.0, 3)] };
        assert_eq!(lanes.at_most(1), (vec![changing], 1));
    }
}
