//! A generated scenario, in a form that can be varied and shrunk.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    oracle::Oracle,
    traits::{Place, Trait, mark},
};

pub const GROUP_NAMES: [&str; 3] = ["a", "b", "c"];
pub const WORKLOAD_NAMES: [&str; 3] = ["web", "batch", "db"];

/// The ids of the plain traits that the code builds a scenario's course from.
pub const WAIT: &str = "wait";
pub const ARRIVAL: &str = "arrival";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sketch {
    pub groups: Vec<Group>,
    pub workloads: Vec<Workload>,
    /// Its traits. The events among them are in the order in which they happen.
    pub picks: Vec<Pick>,
    /// The minutes that pass between the end of the failures and the first oracle.
    pub lull: u32,
    pub oracles: Vec<Oracle>,
    /// A last step, which states what another build made of the scenario.
    pub expectation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub name: &'static str,
    pub size: u32,
    pub min: u32,
    pub max: u32,
}

/// A workload is there before the autoscaler starts, unless an event is its arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Workload {
    pub name: &'static str,
    pub replicas: u32,
}

/// A trait in one scenario, with what it is about and how its choices are made.
#[derive(Clone, Debug, PartialEq)]
pub struct Pick {
    pub of: &'static Trait,
    pub group: Option<&'static str>,
    pub workload: Option<&'static str>,
    pub choices: BTreeMap<&'static str, usize>,
}

impl Pick {
    /// Whether it is an event that is more than load or time.
    fn is_mishap(&self) -> bool {
        self.of.of == Place::Event && self.of.words.is_some()
    }

    fn is_beside(&self, other: &Self) -> bool {
        (self.group.is_some() && self.group == other.group)
            || (self.workload.is_some() && self.workload == other.workload)
    }

    /// Whether `other` cannot be in a scenario that has this.
    fn excludes(&self, other: &Self) -> bool {
        let (own, their) = (self.of, other.of);
        let field = |text: &'static Option<String>| Some(text.as_ref()?.split(':').next());
        let overlaps = own.of == their.of
            && own.of != Place::Event
            && (own.of == Place::Cluster || self.is_beside(other))
            && (own.id == their.id
                || own.cells.keys().any(|key| their.cells.contains_key(key))
                || (own.kind.is_some() && their.kind.is_some())
                || (own.spec.is_some() && field(&own.spec) == field(&their.spec)));
        overlaps
            || own.not_with.iter().any(|name| their.is(name))
            || (self.is_beside(other) && own.not_beside.iter().any(|name| their.is(name)))
    }
}

impl Sketch {
    pub fn has(&self, name: &str) -> bool {
        self.picks.iter().any(|pick| pick.of.is(name))
    }

    pub fn picks_of(&self, place: Place) -> impl Iterator<Item = &Pick> {
        self.picks.iter().filter(move |pick| pick.of.of == place)
    }

    /// The ids of the traits that are worth a mention.
    pub fn notable(&self) -> BTreeSet<&'static str> {
        let worded = self.picks.iter().filter(|pick| pick.of.words.is_some());
        worded.map(|pick| pick.of.id.as_str()).collect()
    }

    /// This sketch without the mishaps that `other` does not have.
    pub fn with_mishaps_of(&self, other: &Self) -> Self {
        let mut calmer = self.clone();
        calmer.picks.retain(|pick| !pick.is_mishap() || other.has(&pick.of.id));
        calmer
    }

    /// Whether the scenario can run, and is fair to an autoscaler.
    pub fn is_sound(&self) -> bool {
        let is_valid = |it: &Group| it.min <= it.size && it.size <= it.max && it.max > 0;
        !self.groups.is_empty()
            && self.groups.iter().all(is_valid)
            && self.oracles.iter().all(|oracle| oracle.applies_to(self))
            && (0..self.picks.len()).all(|place| self.is_in_place(place))
    }

    fn is_in_place(&self, place: usize) -> bool {
        let (earlier, pick, later) =
            (&self.picks[..place], &self.picks[place], &self.picks[place + 1..]);
        let suits = |group: &Group| {
            (group.min > 0 || !pick.of.is(mark::NEEDS_NODE))
                && (group.size == 0 || !pick.of.is(mark::STARTS_EMPTY))
        };
        let is_premature = pick.of.of == Place::Event
            && later.iter().any(|it| it.of.is(ARRIVAL) && it.workload == pick.workload);
        pick.group.is_none_or(|name| self.groups.iter().any(|it| it.name == name && suits(it)))
            && pick.workload.is_none_or(|name| self.workloads.iter().any(|it| it.name == name))
            && !is_premature
            && !(pick.of.is(mark::EARLY) && earlier.iter().any(|it| it.of.is(WAIT)))
            && earlier.iter().all(|it| !it.excludes(pick) && !pick.excludes(it))
    }

    /// The minutes by which its traits may rightly hold an autoscaler up.
    pub fn patience(&self) -> u32 {
        self.picks.iter().map(|pick| pick.of.patience).sum()
    }

    /// The groups that never deliver a node.
    pub fn broken_groups(&self) -> impl Iterator<Item = &'static str> {
        self.picks.iter().filter(|pick| pick.of.is(mark::BROKEN)).filter_map(|pick| pick.group)
    }

    /// Two groups that an autoscaler must keep level, if there are such.
    pub fn twins(&self) -> Option<[&'static str; 2]> {
        let upsets =
            |pick: &Pick| pick.of.is(mark::UNEVEN) || pick.of.is(mark::BROKEN) || pick.is_mishap();
        let [a, b, ..] = self.groups[..] else { return None };
        let nature = |group: Group| {
            let own = self
                .picks
                .iter()
                .filter(|it| it.group == Some(group.name) && !it.of.is(mark::ALIKE));
            own.map(|pick| (&pick.of.id, &pick.choices)).collect::<BTreeSet<_>>()
        };
        let are_twins = a.min > 0 && b.min > 0 && nature(a) == nature(b);
        (are_twins && self.has(mark::BALANCING) && !self.picks.iter().any(upsets))
            .then_some([a.name, b.name])
    }
}
