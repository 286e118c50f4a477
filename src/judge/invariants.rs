//! The rules that hold in every scenario, whatever its steps say.
//!
//! That no component crashes is one more such rule, which the component's supervisor enforces.

use std::time::Duration;

use super::{
    CheckId, Entries, Failure, Pauses, Replay, abandoned::AbandonmentRule, authorship::Authorship,
    bounds::BoundsRule, drain::DrainRule, repetition::RepetitionRule,
};
use crate::{
    k8s::journal::Writes,
    record::{Change, Entry, GroupFact},
    time::{Moment, duration::short},
};

/// The name of one invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No node group is resized to beyond its minimum or maximum.
    Bounds,
    /// No machine is removed while pods that need an eviction run on it, or are still stopping.
    Drain,
    /// No machine leaves its group while its server goes on running.
    Leak,
    /// No group is written as its provider's admission webhooks would not let it be.
    Admission,
    /// No node stays tainted or cordoned for a removal that has been given up.
    Abandonment,
    /// No request whose reply was lost is counted twice.
    Repetition,
}

/// A broken invariant, by whose doing it is.
#[derive(Debug)]
pub enum Violation {
    BySubject(Box<Failure>),
    /// A step has made something that no cluster would hold, so the scenario is invalid.
    ByStep(String),
}

impl Invariant {
    fn expected(self) -> &'static str {
        match self {
            Self::Bounds => "that no group is moved beyond its bounds",
            Self::Drain => "that no machine with running pods goes without a drain",
            Self::Leak => "that no machine leaves its group with its server still running",
            Self::Admission => "that no group is written in a form that its webhooks refuse",
            Self::Abandonment => "that no node stays marked for a removal that was given up",
            Self::Repetition => "that no request is counted twice",
        }
    }

    fn broken(self, at: Moment, seen: &str) -> Violation {
        let seen = format!("at {}: {seen}", short(at));
        Violation::BySubject(Box::new(Failure::new(
            CheckId::Invariant(self),
            self.expected(),
            seen,
        )))
    }
}

/// Judges all invariants. Each entry of the record is either checked or excused, once.
pub struct Invariants {
    replay: Replay,
    bounds: BoundsRule,
    drain: DrainRule,
    abandonment: AbandonmentRule,
    repetition: RepetitionRule,
    /// These break no invariant. They are noted here, where it is known who has marked a node.
    pub pauses: Pauses,
    grace: Duration,
}

impl Invariants {
    /// `grace` is how long the subject may go on acting on bounds that a step has replaced.
    pub fn new(grace: Duration) -> Self {
        Self {
            replay: Replay::default(),
            bounds: BoundsRule::new(grace),
            drain: DrainRule::default(),
            abandonment: AbandonmentRule::default(),
            repetition: RepetitionRule::default(),
            pauses: Pauses::default(),
            grace,
        }
    }

    /// Judges the new entries as the subject's doing. The record is complete until `now`.
    pub fn check(&mut self, entries: &Entries, now: Moment) -> Result<(), Violation> {
        self.judge(entries, None)?;
        self.check_deadlines(now)
    }

    /// Judges the entries that came while a step acted, and excuses those that are its doing.
    /// `writes` are the harness's own in that time.
    pub fn check_action(&mut self, entries: &Entries, writes: &Writes) -> Result<(), Violation> {
        self.judge(entries, Some(Authorship::new(writes)))
    }

    fn judge(
        &mut self,
        entries: &Entries,
        mut action: Option<Authorship<'_>>,
    ) -> Result<(), Violation> {
        while let Some(entry) = self.replay.peek(entries, Moment::MAX) {
            self.check_deadlines(entry.at)?;
            // The rules see the entry together with the view from just before it.
            let view = self.replay.view();
            let is_of_step = action.as_mut().is_some_and(|it| it.is_of_step(entry, view));
            let bounds =
                self.bounds.observe(entry, view.is_disrupted(), is_of_step).filter(|_| !is_of_step);
            let drain = self.drain.observe(entry, view, is_of_step);
            let repetition = self.repetition.observe(entry, view, is_of_step, self.grace);
            self.abandonment.observe(entry, view, is_of_step);
            self.replay.apply(entry);
            // Only a scaled clock has a grace, and only there can a pause decide a verdict.
            if !self.grace.is_zero() {
                self.pauses.observe(entry, self.replay.view(), is_of_step);
            }
            let found = [
                (Invariant::Bounds, bounds),
                (Invariant::Drain, drain),
                (Invariant::Repetition, repetition),
            ];
            if let Some((invariant, Some(seen))) = found.into_iter().find(|it| it.1.is_some()) {
                return Err(invariant.broken(entry.at, &seen));
            }
            check_reported(entry, is_of_step)?;
        }
        Ok(())
    }

    fn check_deadlines(&self, now: Moment) -> Result<(), Violation> {
        let view = self.replay.view();
        if let Some((at, seen)) = self.bounds.overdue(now).filter(|_| !view.is_disrupted()) {
            return Err(Invariant::Bounds.broken(at, &seen));
        }
        let abandoned = self.abandonment.overdue(now, view, self.grace);
        abandoned.map_or(Ok(()), |(at, seen)| Err(Invariant::Abandonment.broken(at, &seen)))
    }
}

/// Judges the violations that only a provider can recognise, and so reports as facts.
fn check_reported(entry: &Entry, is_of_step: bool) -> Result<(), Violation> {
    let Change::Group { facts, .. } = &entry.change else { return Ok(()) };
    facts.iter().try_for_each(|fact| match (fact, is_of_step) {
        (GroupFact::Leak(how), false) => Err(Invariant::Leak.broken(entry.at, how)),
        (GroupFact::Malformed(why), false) => Err(Invariant::Admission.broken(entry.at, why)),
        (GroupFact::Malformed(why), true) => Err(Violation::ByStep(why.clone())),
        _ => Ok(()),
    })
}
