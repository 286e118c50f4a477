//! The rules that hold in every scenario, whatever its steps say.
//!
//! That no component crashes is one more such rule, which the component's supervisor enforces.

use std::time::Duration;

use super::{CheckId, Entries, Failure, Replay, bounds::BoundsRule, drain::DrainRule};
use crate::{
    record::Entry,
    time::{Moment, duration::short},
};

/// The name of one invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No node group is resized to beyond its minimum or maximum.
    Bounds,
    /// No machine is removed while pods that need an eviction run on it.
    Drain,
}

impl Invariant {
    fn expected(self) -> &'static str {
        match self {
            Self::Bounds => "that no group is moved beyond its bounds",
            Self::Drain => "that no machine with running pods goes without a drain",
        }
    }
}

/// Judges all invariants. Each entry of the record is either checked or excused, once.
pub struct Invariants {
    replay: Replay,
    bounds: BoundsRule,
    drain: DrainRule,
}

impl Invariants {
    /// `grace` is how long the subject may go on acting on bounds that a step has replaced.
    pub fn new(grace: Duration) -> Self {
        Self {
            replay: Replay::default(),
            bounds: BoundsRule::new(grace),
            drain: DrainRule::default(),
        }
    }

    /// Judges the new entries as the subject's doing.
    pub fn check(&mut self, entries: &Entries) -> Result<(), Box<Failure>> {
        while let Some(entry) = self.replay.peek(entries, Moment::MAX) {
            let bounds = self.bounds.observe(entry, false);
            let violation = bounds.map(|seen| (Invariant::Bounds, seen)).or_else(|| {
                Some((Invariant::Drain, self.drain.violation(&entry.change, self.replay.view())?))
            });
            self.observe(entry);
            if let Some((invariant, seen)) = violation {
                let seen = format!("at {}: {seen}", short(entry.at));
                let check = CheckId::Invariant(invariant);
                return Err(Box::new(Failure::new(check, invariant.expected(), seen)));
            }
        }
        Ok(())
    }

    /// Takes the new entries as a step's doing, so that none is held against the subject.
    pub fn excuse(&mut self, entries: &Entries) {
        while let Some(entry) = self.replay.peek(entries, Moment::MAX) {
            self.bounds.observe(entry, true);
            self.drain.excuse(&entry.change, self.replay.view());
            self.observe(entry);
        }
    }

    /// The drain rule sees the entry together with the view from just before it.
    fn observe(&mut self, entry: &Entry) {
        self.drain.observe(&entry.change, self.replay.view());
        self.replay.apply(entry);
    }
}
