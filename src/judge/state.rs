//! Conditions that are true or false at each moment, such as "the group has 3 nodes".

use std::time::Duration;

use super::{Entries, Failure, Monitor, Replay, Start, Status, StepCheck};
use crate::{
    record::View,
    time::{
        Moment,
        duration::short,
        timeouts::{DEFAULT_DEADLINE, HOLD},
    },
};

/// What a state shows in one view of the cluster.
pub struct Reading {
    pub holds: bool,
    /// What was there, for a failure's message: "ready nodes 2".
    pub seen: String,
}

/// Reads a state from a view. The error says which named object does not exist. A state does not
/// hold while its object is missing, so a misspelt name never counts as zero.
type Read = dyn Fn(&View) -> Result<Reading, String>;

/// A predicate on the cluster, with the words that describe it.
pub struct State {
    expected: String,
    read: Box<Read>,
    polled_path: Option<String>,
}

impl State {
    pub fn new(
        expected: impl Into<String>,
        read: impl Fn(&View) -> Result<Reading, String> + 'static,
    ) -> Self {
        Self { expected: expected.into(), read: Box::new(read), polled_path: None }
    }

    /// Marks the state as one that reads the replies to `path` of a metrics API. Such an API cannot
    /// be watched, so its replies are in the record only if the harness polls it.
    pub fn polling(self, path: &str) -> Self {
        Self { polled_path: Some(path.to_owned()), ..self }
    }

    pub fn polled_path(&self) -> Option<&str> {
        self.polled_path.as_deref()
    }

    /// Whether the state holds after the last entry, and has held whenever its object existed.
    pub fn has_always_held(&self, entries: &Entries) -> bool {
        let mut view = View::default();
        let readings = entries.iter().filter_map(|entry| {
            view.apply(entry).then(|| (self.read)(&view).ok())?.map(|reading| reading.holds)
        });
        readings.reduce(|so_far, holds| so_far && holds) == Some(true) && self.holds(&view)
    }

    fn holds(&self, view: &View) -> bool {
        (self.read)(view).is_ok_and(|reading| reading.holds)
    }

    /// What the state showed after each entry, from when its object first existed.
    fn history(&self, entries: &Entries) -> Vec<(Moment, String)> {
        let (mut view, mut history) = (View::default(), Vec::new());
        for entry in entries {
            if !view.apply(entry) {
                continue;
            }
            match (self.read)(&view) {
                Err(_) if history.is_empty() => {}
                Ok(Reading { seen, .. }) | Err(seen) => history.push((entry.at, seen)),
            }
        }
        history
    }
}

/// Judges a [`State`]. It reads the state after every entry, so the briefest lapse restarts a hold.
///
/// Each constructor takes a replay of the record up to the step's start.
pub struct StateMonitor<'a> {
    state: &'a State,
    replay: Replay,
    /// The start of the unbroken period in which the state now holds.
    since: Option<Moment>,
    /// When the state first held during this step.
    pub first_held: Option<Moment>,
    /// `None` if the state must hold from the start.
    deadline: Option<Deadline>,
    /// The moment before which the state must not hold at all.
    earliest: Option<Moment>,
    hold: Duration,
    /// The check to report if the state fails, and the words for its timing.
    check: StepCheck,
    timing: String,
}

#[derive(Clone, Copy)]
struct Deadline {
    /// The deadline as the step states it.
    stated: Moment,
    /// The deadline with the scaled clock's allowance.
    enforced: Moment,
}

impl Deadline {
    fn new(start: Start, limit: Duration) -> Self {
        Self { stated: start.began + limit, enforced: start.deadline(limit) }
    }
}

impl<'a> StateMonitor<'a> {
    /// The state must be reached within `limit`, and then last for [`HOLD`].
    pub fn reached(state: &'a State, limit: Duration, start: Start, replay: Replay) -> Self {
        let hold = start.allowance.extend_hold(HOLD);
        let allowance = if hold > HOLD { " on this scaled clock" } else { "" };
        Self {
            deadline: Some(Deadline::new(start, limit)),
            hold,
            timing: format!("within {}, and then for {}{allowance}", short(limit), short(hold)),
            ..Self::new(state, StepCheck::Reached, start, replay)
        }
    }

    /// The state must hold now, and at every moment of `duration`, including the last.
    pub fn held(state: &'a State, duration: Duration, start: Start, replay: Replay) -> Self {
        let hold = start.allowance.extend_hold(duration);
        Self {
            hold,
            timing: format!("from {} to {}", short(start.settled), short(start.settled + hold)),
            ..Self::new(state, StepCheck::Held, start, replay)
        }
    }

    /// An action waits for the state, which must come within the default deadline and need not last.
    pub fn set_up(state: &'a State, start: Start, replay: Replay) -> Self {
        Self {
            deadline: Some(Deadline::new(start, DEFAULT_DEADLINE)),
            timing: format!("within {}", short(DEFAULT_DEADLINE)),
            ..Self::new(state, StepCheck::SetUp, start, replay)
        }
    }

    fn new(state: &'a State, check: StepCheck, start: Start, replay: Replay) -> Self {
        let since = state.holds(replay.view()).then_some(start.settled);
        let (deadline, hold, timing) = (None, Duration::ZERO, String::new());
        Self {
            state,
            replay,
            since,
            first_held: since,
            deadline,
            earliest: None,
            hold,
            check,
            timing,
        }
    }

    /// Also fails if the state holds at any moment before `earliest`, however briefly.
    pub fn not_before(self, earliest: Option<Moment>) -> Self {
        Self { earliest, ..self }
    }

    /// Checks a polled state that has just held against a fresh reply at the end of `entries`, so
    /// that one old reply cannot carry a whole hold. If it returns `false`, judging must go on.
    pub fn confirm(&mut self, entries: &Entries) -> bool {
        self.replay.catch_up(entries);
        self.since = self.since.filter(|_| self.state.holds(self.replay.view()));
        self.since.is_some()
    }

    /// Gives the replay back. It stands where the verdict fell.
    pub fn into_replay(self) -> Replay {
        self.replay
    }

    fn passed(&self, since: Moment) -> Status {
        let late = self.deadline.map(|deadline| since.saturating_sub(deadline.stated));
        Status::Held { late: late.unwrap_or_default() }
    }

    fn failed(&self, entries: &Entries) -> Status {
        let (check, seen) = match (self.state.read)(self.replay.view()) {
            Ok(reading) => (self.check, reading.seen),
            Err(missing) => (StepCheck::Missing, missing),
        };
        let expected = format!("{} ({})", self.state.expected, self.timing);
        let history = self.state.history(self.replay.applied(entries));
        Status::Failed(Box::new(Failure::new(check, expected, seen).with_history(history)))
    }
}

impl Monitor for StateMonitor<'_> {
    fn hold_began(&self) -> Option<Moment> {
        self.since.filter(|_| !self.hold.is_zero())
    }

    fn prolong(&mut self, extra: Duration) {
        self.hold += extra;
    }

    fn judge(&mut self, entries: &Entries, complete_until: Option<Moment>) -> Status {
        loop {
            if let Some(earliest) = self.earliest.filter(|it| self.since.is_some_and(|at| at < *it))
            {
                self.check = StepCheck::TooEarly;
                self.timing = format!("not before {}", short(earliest));
                return self.failed(entries);
            }
            // `until` is when the verdict falls if nothing changes, and `last` is the latest moment
            // at which an entry can change it.
            let (until, last) = match (self.since, self.deadline) {
                (None, None) => return self.failed(entries),
                (None, Some(deadline)) => (deadline.enforced, deadline.enforced),
                (Some(since), _) if self.hold.is_zero() => return self.passed(since),
                (Some(since), None) => (since + self.hold, since + self.hold),
                // A reached state that ends exactly with its hold has lasted long enough.
                (Some(since), Some(_)) => {
                    (since + self.hold, since + self.hold - Duration::from_nanos(1))
                }
            };
            let Some(entry) = self.replay.peek(entries, last) else {
                return match self.since {
                    _ if complete_until < Some(until) => Status::Pending { until },
                    Some(since) => self.passed(since),
                    None => self.failed(entries),
                };
            };
            if self.replay.apply(entry) {
                let holds = self.state.holds(self.replay.view());
                self.since = holds.then(|| self.since.unwrap_or(entry.at));
                self.first_held = self.first_held.or(self.since);
            }
        }
    }
}
