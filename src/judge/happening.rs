//! Conditions on things that occur, such as evictions. They are counted from the scenario's start.

use std::time::Duration;

use super::{Allowance, Count, Entries, Failure, Monitor, Replay, Start, Status, StepCheck};
use crate::{
    record::{Change, View},
    time::{Moment, duration::short, timeouts::HOLD},
};

/// What a [`Happening`] makes of one entry, with a line that describes the entry.
pub enum Sighting {
    /// The entry is an occurrence.
    Match(String),
    /// The entry is a near miss. It does not count, but a failure with no match lists it.
    Near(String),
}

impl Sighting {
    /// A match if `path` has all of `wanted` in their order, whatever lies between them.
    pub fn of_path<T: PartialEq>(wanted: &[T], path: &[T], text: String) -> Self {
        let mut rest = path.iter();
        let is_whole = wanted.iter().all(|stage| rest.any(|had| had == stage));
        if is_whole { Self::Match(text) } else { Self::Near(text) }
    }
}

/// Recognises occurrences. It sees each change once, in order, with the view just after that change.
type Matcher = dyn FnMut(&Change, &View) -> Option<Sighting>;

/// A kind of occurrence in the record, with the words that describe it.
pub struct Happening {
    /// The occurrences' name, in the plural: `machines of "a" deleted`.
    what: String,
    matcher: Box<Matcher>,
}

impl Happening {
    pub fn new(
        what: impl Into<String>,
        matcher: impl FnMut(&Change, &View) -> Option<Sighting> + 'static,
    ) -> Self {
        Self { what: what.into(), matcher: Box::new(matcher) }
    }
}

/// The occurrences of one happening in the part of the record that has been read.
pub(super) struct Tally {
    happening: Happening,
    replay: Replay,
    matches: Vec<(Moment, String)>,
    near_misses: Vec<(Moment, String)>,
}

impl Tally {
    pub fn new(happening: Happening) -> Self {
        Self { happening, replay: Replay::default(), matches: Vec::new(), near_misses: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.matches.len()
    }

    /// Reads on to the next occurrence, and returns its moment. It reads no entry after `limit`.
    pub fn next_match(&mut self, entries: &Entries, limit: Moment) -> Option<Moment> {
        while let Some(entry) = self.replay.peek(entries, limit) {
            self.replay.apply(entry);
            match (self.happening.matcher)(&entry.change, self.replay.view()) {
                Some(Sighting::Match(text)) => {
                    self.matches.push((entry.at, text));
                    return Some(entry.at);
                }
                Some(Sighting::Near(text)) => self.near_misses.push((entry.at, text)),
                None => {}
            }
        }
        None
    }

    /// Describes the occurrences so far as a failure. `wanted` is the count and its timing, in words.
    pub fn failure(&self, check: StepCheck, wanted: &str) -> Failure {
        let (seen, history) = match &self.matches[..] {
            [] => ("none".to_owned(), self.near_misses.clone()),
            [(at, only)] => (format!("at {}: {only}", short(*at)), Vec::new()),
            [(at, first), ..] => (
                format!("{}, the first at {}: {first}", self.count(), short(*at)),
                self.matches.clone(),
            ),
        };
        Failure::new(check, format!("{}: {wanted}", self.happening.what), seen)
            .with_history(history)
    }
}

/// Judges how often a [`Happening`] has occurred. A count with a ceiling must also last for a
/// while, so that 2 on the way to 3 does not pass for exactly 2.
pub struct HappeningMonitor {
    tally: Tally,
    count: Count,
    /// When the count was first satisfied, if it has been.
    pub met: Option<Moment>,
    /// The deadline until the count is satisfied, and from then on the end of the hold.
    until: Moment,
    /// The deadline as the step states it, with no allowance.
    stated: Moment,
    /// The moment before which the count must not be satisfied.
    earliest: Option<Moment>,
    /// A hold never starts before this moment, however long ago the count was satisfied.
    settled: Moment,
    hold: Duration,
    /// The check to report if there are too many occurrences.
    excess: StepCheck,
    /// The count and its timing, in words.
    wanted: String,
}

impl HappeningMonitor {
    /// The occurrences must satisfy `count` within `limit`.
    pub fn counted(happening: Happening, count: Count, limit: Duration, start: Start) -> Self {
        let mut monitor = Self {
            tally: Tally::new(happening),
            count,
            met: None,
            until: start.deadline(limit),
            stated: start.began + limit,
            earliest: None,
            settled: start.settled,
            hold: start.allowance.extend_hold(HOLD),
            excess: StepCheck::TooMany,
            wanted: format!("{count} (within {})", short(limit)),
        };
        monitor.note_count(Moment::ZERO);
        monitor
    }

    /// There must be no occurrence before `now`, or in the `duration` that follows.
    pub fn absent(
        happening: Happening,
        duration: Duration,
        now: Moment,
        allowance: Allowance,
    ) -> Self {
        let hold = allowance.extend_hold(duration);
        Self {
            tally: Tally::new(happening),
            count: Count::Exactly(0),
            met: Some(now),
            until: now + hold,
            stated: now,
            earliest: None,
            settled: now,
            hold,
            excess: StepCheck::Absent,
            wanted: format!("none (until {})", short(now + hold)),
        }
    }

    /// Also fails if the count is satisfied before `earliest`.
    pub fn not_before(self, earliest: Option<Moment>) -> Self {
        Self { earliest, ..self }
    }

    /// Starts the hold if the tally, which last changed at `at`, is the first to satisfy the count.
    fn note_count(&mut self, at: Moment) {
        if self.met.is_none() && self.count.admits(self.tally.count()) {
            (self.met, self.until) = (Some(at), at.max(self.settled) + self.hold);
        }
    }
}

impl Monitor for HappeningMonitor {
    fn hold_began(&self) -> Option<Moment> {
        self.count.ceiling().and(self.met).map(|met| met.max(self.settled))
    }

    fn prolong(&mut self, extra: Duration) {
        self.until += extra;
    }

    fn judge(&mut self, entries: &Entries, complete_until: Option<Moment>) -> Status {
        while let Some(at) = self.tally.next_match(entries, self.until) {
            self.note_count(at);
        }
        if let Some(earliest) = self.earliest.filter(|it| self.met.is_some_and(|met| met < *it)) {
            let wanted = format!("{} (not before {})", self.count, short(earliest));
            return Status::Failed(Box::new(self.tally.failure(StepCheck::TooEarly, &wanted)));
        }
        let failed = |check| Status::Failed(Box::new(self.tally.failure(check, &self.wanted)));
        let (ceiling, is_over) = (self.count.ceiling(), complete_until >= Some(self.until));
        match self.met {
            _ if ceiling.is_some_and(|ceiling| self.tally.count() > ceiling) => failed(self.excess),
            Some(met) if is_over || ceiling.is_none() => {
                Status::Held { late: met.saturating_sub(self.stated) }
            }
            None if is_over => failed(StepCheck::TooFew),
            _ => Status::Pending { until: self.until },
        }
    }
}
