//! Why pods still wait and nodes still stand when a scenario ends.
//!
//! The reasons come from the record and the subject's settings, and from no autoscaler's log. So
//! they are there for any subject. They decide no verdict.

mod growth;
mod pods;
mod removal;

use std::{collections::BTreeMap, fmt::Write, sync::Arc, time::Duration};

use k8s_openapi::api::{
    core::v1::{Event, NodeSelector, Pod},
    policy::v1::PodDisruptionBudget,
};

use super::{Entries, oracles::NextNodes};
use crate::{
    k8s::{
        names::WORKLOAD_NAMESPACE,
        object::{Key, Object},
        quantity::Resources,
        requests::requests,
    },
    record::{Change, View},
    time::{Moment, duration::parse_go},
};

/// All that an explanation is made from.
pub struct Situation<'a> {
    pub entries: &'a Entries,
    pub view: &'a View,
    pub now: Moment,
    /// The next node of each group that a table has made.
    pub next_nodes: NextNodes,
    /// The minimum that the scenario has given each group.
    pub minimums: BTreeMap<String, u32>,
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
    /// The nodes that can reach each claim's volume, if not all can.
    pub volume_reach: BTreeMap<Key, NodeSelector>,
    pub has_capability: &'a dyn Fn(&str) -> bool,
}

/// Why some objects of one kind are as they are.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    pub noun: &'static str,
    pub names: Vec<String>,
    /// What follows "is" or "are". Its further lines go into details.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The pods, Machines and hosts that wait.
    pub stuck: Vec<Reason>,
    /// The groups' nodes, if an autoscaler has run.
    pub staying: Vec<Reason>,
}

impl Situation<'_> {
    pub fn explain(&self) -> Explanation {
        let view = self.view;
        let machines = view.machines().filter_map(|machine| {
            let why = format!("{:?}: {}", machine.phase()?, machine.error_message()?);
            Some((machine.name().to_owned(), why))
        });
        let hosts = view.hosts.values().filter_map(|host| {
            let message = &host.status.as_ref()?.error_message;
            let why = format!("{}, with a {}: {message}", host.state()?, host.error()?);
            Some((host.name().to_owned(), why))
        });
        let stuck = [
            gather("pod", self.waiting_pods()),
            gather("Machine", machines),
            gather("host", hosts),
        ];
        let staying = if view.autoscaler_has_run { self.staying_nodes() } else { Vec::new() };
        Explanation { stuck: stuck.concat(), staying: gather("node", staying) }
    }

    /// A setting, with the default that it has upstream.
    fn setting<T: std::str::FromStr>(&self, name: &str, default: T) -> T {
        self.view.setting(name).and_then(|value| value.parse().ok()).unwrap_or(default)
    }

    fn timer(&self, name: &str, default_minutes: u64) -> Duration {
        let given = self.view.setting(name).and_then(|value| parse_go(value).ok());
        given.unwrap_or(Duration::from_secs(60 * default_minutes))
    }

    /// The message of the last event that `is_wanted`, keyed by the uid of its object.
    fn last_events(&self, is_wanted: fn(&Event) -> bool) -> BTreeMap<&str, &str> {
        let events = self.entries.iter().filter_map(|entry| match &entry.change {
            Change::Event(event) if is_wanted(event) => {
                event.involved_object.uid.as_deref().zip(event.message.as_deref())
            }
            _ => None,
        });
        events.collect()
    }
}

/// Puts the objects together that have the same reason, in the order in which the reasons come.
fn gather(noun: &'static str, all: impl IntoIterator<Item = (String, String)>) -> Vec<Reason> {
    let (mut reasons, mut places) = (Vec::<Reason>::new(), BTreeMap::new());
    for (name, text) in all {
        let place = *places.entry(text.clone()).or_insert(reasons.len());
        if place == reasons.len() {
            reasons.push(Reason { noun, names: Vec::new(), text });
        }
        reasons[place].names.push(name);
    }
    reasons
}

fn name_of(pod: &Pod) -> String {
    if pod.ns() == WORKLOAD_NAMESPACE { pod.name().to_owned() } else { pod.key().to_string() }
}

fn requests_of(pod: &Pod) -> Resources {
    pod.spec.as_ref().map(requests).unwrap_or_default()
}

impl Explanation {
    /// The text for a report, with at most `most` reasons, names and details in each place.
    pub fn text(&self, most: usize) -> String {
        let mut text = String::new();
        for (title, reasons) in [("stuck:", &self.stuck), ("staying:", &self.staying)] {
            let mut lines = Vec::new();
            for Reason { noun, names, text } in reasons.iter().take(most) {
                let subject = match (&names[..], most) {
                    ([only], _) => format!("{noun} {only} is"),
                    (all, usize::MAX) => format!("{noun}s {} are", all.join(", ")),
                    (all, _) => format!("{noun} {} and {} more are", all[0], all.len() - 1),
                };
                let mut own = text.lines();
                lines.push(format!("{subject} {}", own.next().unwrap_or_default()));
                lines.extend(own.by_ref().take(most).map(|detail| format!("  {detail}")));
                lines.extend(remainder(own.count()).map(|it| format!("  {it}")));
            }
            lines.extend(remainder(reasons.len().saturating_sub(most)));
            for (place, line) in lines.iter().enumerate() {
                _ = writeln!(text, "{:<10}{line}", if place == 0 { title } else { "" });
            }
        }
        text
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.stuck.iter_mut().chain(&mut self.staying).map(|reason| &mut reason.text)
    }
}

/// The file in a scenario's folder of evidence that has the whole explanation.
pub const FILE_NAME: &str = "why.txt";

fn remainder(count: usize) -> Option<String> {
    (count > 0).then(|| format!("and {count} more, which the evidence has in {FILE_NAME}"))
}
