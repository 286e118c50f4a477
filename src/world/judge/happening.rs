//! Things that happen, counted from the start of the scenario, and their absence.

use std::time::Duration;

use super::{Count, HOLD, abridge};
use crate::{
    record::{Change, Cursor, Record, View},
    time::{Moment, duration::short},
    world::{Failure, FailureKind, StepError, StepResult, World},
};

pub enum Sighting {
    Match(String),
    /// Not the thing, but what a reader would want to see in its place.
    Near(String),
}

/// Sees each change once, in order, with the view as it was just after it.
type Spot = dyn FnMut(&Change, &View) -> Option<Sighting>;

pub struct Happening {
    /// In the plural: "machines of "a" deleted".
    what: String,
    spot: Box<Spot>,
}

impl Sighting {
    /// A match if `path` has all of `wanted` in their order, whatever lies between them.
    pub fn of_path<T: PartialEq>(wanted: &[T], path: &[T], text: String) -> Self {
        let mut rest = path.iter();
        let is_whole = wanted.iter().all(|stage| rest.any(|had| had == stage));
        if is_whole { Self::Match(text) } else { Self::Near(text) }
    }
}

impl Happening {
    pub fn new(
        what: impl Into<String>,
        spot: impl FnMut(&Change, &View) -> Option<Sighting> + 'static,
    ) -> Self {
        Self { what: what.into(), spot: Box::new(spot) }
    }
}

/// A happening's occurrences so far.
struct Tally {
    happening: Happening,
    cursor: Cursor,
    view: View,
    matches: Vec<(Moment, String)>,
    near: Vec<(Moment, String)>,
}

impl Tally {
    fn new(happening: Happening, record: &Record) -> Self {
        Self {
            happening,
            cursor: Cursor::new(record),
            view: View::default(),
            matches: Vec::new(),
            near: Vec::new(),
        }
    }

    fn count_until(&mut self, limit: Moment) -> usize {
        while let Some(entry) = self.cursor.next_until(limit) {
            self.view.apply(&entry);
            match (self.happening.spot)(&entry.change, &self.view) {
                Some(Sighting::Match(text)) => self.matches.push((entry.at, text)),
                Some(Sighting::Near(text)) => self.near.push((entry.at, text)),
                None => {}
            }
        }
        self.matches.len()
    }

    fn failure(&self, count: &str, when: &str) -> Failure {
        let (seen, history) = match &self.matches[..] {
            [] => ("none".to_owned(), &self.near),
            [(at, only)] => (format!("at {}: {only}", short(*at)), &Vec::new()),
            [(at, first), ..] => (
                format!("{}, the first at {}: {first}", self.matches.len(), short(*at)),
                &self.matches,
            ),
        };
        let expected = format!("{}: {count} ({when})", self.happening.what);
        Failure {
            history: abridge(history.clone()),
            ..Failure::new(FailureKind::Assertion, expected, seen)
        }
    }
}

/// The absences that are being watched.
#[derive(Default)]
pub struct Absences {
    /// With the step that asked for each.
    standing: Vec<(usize, Tally)>,
    /// The scenario must go on until then.
    watch_until: Moment,
}

impl Absences {
    pub fn check(&mut self) -> StepResult {
        for (step, tally) in &mut self.standing {
            if tally.count_until(Moment::MAX) > 0 {
                return Err(Failure {
                    step: Some(*step),
                    ..tally.failure("none", "in the whole scenario")
                }
                .into());
            }
        }
        Ok(())
    }
}

impl World {
    /// A count with a ceiling must also hold for a while.
    pub async fn expect_happened(
        &mut self,
        happening: Happening,
        count: Count,
        limit: Duration,
    ) -> StepResult {
        let stated = self.now() + limit;
        self.settle().await?;
        let mut tally = Tally::new(happening, self.record());
        let hold = count.ceiling().map(|_| self.hold_of(HOLD));
        let (mut goal, mut is_reached, mut complete) = (self.deadline_in(limit), false, None);
        loop {
            let actual = tally.count_until(goal);
            if !is_reached && count.admits(actual) {
                self.note_if_late(
                    tally.matches.last().map_or(Moment::ZERO, |(at, _)| *at),
                    stated,
                )?;
                let Some(hold) = hold else { return Ok(()) };
                (goal, is_reached) = (self.now() + hold, true);
                continue;
            }
            let is_over = complete >= Some(goal);
            if count.ceiling().is_some_and(|ceiling| actual > ceiling) || (is_over && !is_reached) {
                return Err(tally
                    .failure(&count.to_string(), &format!("within {}", short(limit)))
                    .into());
            }
            if is_over {
                return Ok(());
            }
            complete = Some(self.advance(goal).await?);
        }
    }

    /// It has not happened, and does not until the scenario ends.
    pub fn expect_never(&mut self, happening: Happening) -> StepResult {
        self.absences.standing.push((self.step, Tally::new(happening, &self.context.record)));
        self.absences.watch_until = self.now() + self.hold_of(HOLD);
        self.absences.check()
    }

    /// The absences are watched for as long after a later action as after their own steps.
    pub fn prolong_absences(&mut self) {
        if !self.absences.standing.is_empty() {
            self.absences.watch_until = self.now() + self.hold_of(HOLD);
        }
    }

    /// It has not happened, and does not for `duration`. After that it may.
    pub async fn expect_not_yet(&mut self, happening: Happening, duration: Duration) -> StepResult {
        let mut tally = Tally::new(happening, self.record());
        let end = self.now() + self.hold_of(duration);
        let mut complete = None;
        while tally.count_until(end) == 0 {
            if complete >= Some(end) {
                return Ok(());
            }
            complete = Some(self.advance(end).await?);
        }
        Err(StepError::from(tally.failure("none", &format!("until {}", short(end)))))
    }

    /// Ends the scenario, once its absences have been watched for long enough.
    pub async fn conclude(&mut self) -> StepResult {
        self.advance_to(self.absences.watch_until).await?;
        let ran_a_program = self.components.conclude().await;
        self.settle().await?;
        self.invariants.check(&self.bounds)?;
        self.absences.check()?;
        if !ran_a_program && self.components.subject.external_roles().next().is_some() {
            return Err(StepError::Irrelevant);
        }
        Ok(())
    }
}
