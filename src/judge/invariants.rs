//! The rules that hold in every scenario, whatever its steps say.
//!
//! That no component crashes is one more such rule, which the component's supervisor enforces.

use std::time::Duration;

use super::{
    CheckId, Entries, Failure, Replay, authorship::Authorship, bounds::BoundsRule, drain::DrainRule,
};
use crate::{
    k8s::journal::Writes,
    time::{Moment, duration::short},
};

/// The name of one invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No node group is resized to beyond its minimum or maximum.
    Bounds,
    /// No machine is removed while pods that need an eviction run on it, or are still stopping.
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
        self.judge(entries, None)
    }

    /// Judges the entries that came while a step acted, and excuses those that are its doing.
    /// `writes` are the harness's own in that time.
    pub fn check_action(&mut self, entries: &Entries, writes: &Writes) -> Result<(), Box<Failure>> {
        self.judge(entries, Some(Authorship::new(writes)))
    }

    fn judge(
        &mut self,
        entries: &Entries,
        mut action: Option<Authorship<'_>>,
    ) -> Result<(), Box<Failure>> {
        while let Some(entry) = self.replay.peek(entries, Moment::MAX) {
            // The rules see the entry together with the view from just before it.
            let view = self.replay.view();
            let is_of_step = action.as_mut().is_some_and(|it| it.is_of_step(entry, view));
            let bounds = self.bounds.observe(entry, is_of_step);
            let drain = self.drain.observe(entry, view, is_of_step);
            let violation = bounds
                .filter(|_| !is_of_step)
                .map(|seen| (Invariant::Bounds, seen))
                .or(drain.map(|seen| (Invariant::Drain, seen)));
            self.replay.apply(entry);
            if let Some((invariant, seen)) = violation {
                let seen = format!("at {}: {seen}", short(entry.at));
                let check = CheckId::Invariant(invariant);
                return Err(Box::new(Failure::new(check, invariant.expected(), seen)));
            }
        }
        Ok(())
    }
}
