//! Conditions that are true or false at each moment.

use std::time::Duration;

use super::{DEFAULT_DEADLINE, HOLD, abridge};
use crate::{
    record::View,
    time::{Moment, Waker, duration::short},
    world::{Failure, FailureKind, StepError, StepResult, World},
};

pub struct Reading {
    pub holds: bool,
    pub seen: String,
}

/// The error says that something named is not there. That never counts as zero.
type Read = dyn Fn(&View) -> Result<Reading, String>;

pub struct State {
    expected: String,
    read: Box<Read>,
    /// Has what cannot be watched sampled at once.
    sampler: Option<Waker>,
}

impl State {
    pub fn new(
        expected: impl Into<String>,
        read: impl Fn(&View) -> Result<Reading, String> + 'static,
    ) -> Self {
        Self { expected: expected.into(), read: Box::new(read), sampler: None }
    }

    pub fn sampled_by(self, sampler: Waker) -> Self {
        Self { sampler: Some(sampler), ..self }
    }

    fn read(&self, view: &View) -> Reading {
        (self.read)(view).unwrap_or_else(|seen| Reading { holds: false, seen })
    }
}

impl World {
    /// The state is reached within `limit`, and then holds for a while.
    pub async fn expect_reached(&mut self, state: &State, limit: Duration) -> StepResult {
        let (stated, hold) = (self.now() + limit, self.hold_of(HOLD));
        if let Some(since) = self.follow(state, Some(limit), hold).await? {
            return self.note_if_late(since, stated);
        }
        let allowance = if hold > HOLD { " on this scaled clock" } else { "" };
        let when = format!("within {}, and then for {}{allowance}", short(limit), short(hold));
        Err(self.state_failure(FailureKind::Assertion, state, &when))
    }

    /// The state holds now, and at every moment of `duration`.
    pub async fn expect_held(&mut self, state: &State, duration: Duration) -> StepResult {
        let began = self.now();
        let hold = self.hold_of(duration);
        if self.follow(state, None, hold).await?.is_some() {
            return Ok(());
        }
        let when = format!("from {} to {}", short(began), short(began + hold));
        Err(self.state_failure(FailureKind::Assertion, state, &when))
    }

    /// Whether the state holds now, and has held ever since what it names came to exist.
    pub fn has_always_held(&self, state: &State) -> bool {
        let (mut view, entries) = (View::default(), self.context.record.entries());
        let readings = entries.iter().filter_map(|entry| {
            view.apply(entry).then(|| (state.read)(&view).ok())?.map(|reading| reading.holds)
        });
        readings.reduce(|so_far, holds| so_far && holds) == Some(true) && state.read(&view).holds
    }

    /// For a set-up step that ends when a state has come about.
    pub(in crate::world) async fn await_state(&mut self, state: &State) -> StepResult {
        if self.follow(state, Some(DEFAULT_DEADLINE), Duration::ZERO).await?.is_some() {
            return self.settle().await;
        }
        Err(self.state_failure(
            FailureKind::SetUp,
            state,
            &format!("within {}", short(DEFAULT_DEADLINE)),
        ))
    }

    /// Reads the state after each change. Returns when it became true, if that was within `limit`
    /// (or at once, with no limit) and it stayed so for `hold`. The view stops at the verdict.
    async fn follow(
        &mut self,
        state: &State,
        limit: Option<Duration>,
        hold: Duration,
    ) -> Result<Option<Moment>, StepError> {
        self.sample(state).await?;
        let deadline = limit.map(|limit| self.deadline_in(limit));
        let mut since = state.read(self.view()).holds.then(|| self.now());
        let mut complete = None;
        loop {
            let Some(goal) = since.map(|since| since + hold).or(deadline) else { return Ok(None) };
            if since.is_some() && hold.is_zero() {
                return Ok(since);
            }
            // A state that lasts exactly as long as a deadline's hold has held for that long.
            let is_open_ended = since.is_some() && limit.is_some();
            let last = goal - Duration::from_nanos(is_open_ended.into());
            if let Some(entry) = self.cursor.next_until(last) {
                if self.view.apply(&entry) {
                    let holds = state.read(&self.view).holds;
                    since = holds.then(|| since.unwrap_or(entry.at));
                }
            } else if complete >= Some(goal) {
                if since.is_none() || state.sampler.is_none() {
                    return Ok(since);
                }
                // One old reply must not carry a whole hold.
                self.sample(state).await?;
                if state.read(self.view()).holds {
                    return Ok(since);
                }
                (since, complete) = (None, None);
            } else {
                complete = Some(self.advance(goal).await?);
            }
        }
    }

    async fn sample(&mut self, state: &State) -> StepResult {
        state.sampler.iter().for_each(Waker::wake);
        self.settle().await
    }

    fn state_failure(&self, kind: FailureKind, state: &State, when: &str) -> StepError {
        let mut history: Vec<(Moment, String)> = Vec::new();
        let mut view = View::default();
        for entry in self.context.record.entries().iter().take(self.cursor.position()) {
            if !view.apply(entry) {
                continue;
            }
            // Before what the step names exists, there is nothing to tell.
            match (state.read)(&view) {
                Err(_) if history.is_empty() => {}
                reading => history.push((
                    entry.at,
                    reading.map_or_else(|missing| missing, |reading| reading.seen),
                )),
            }
        }
        let kind = if (state.read)(&self.view).is_err() { FailureKind::SetUp } else { kind };
        let failure =
            Failure::new(kind, format!("{} ({when})", state.expected), state.read(&self.view).seen);
        Failure { history: abridge(history), ..failure }.into()
    }
}
