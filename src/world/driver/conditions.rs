//! Letting time pass until the judge has a verdict on a step's condition.

use std::time::Duration;

use super::{Driver, delays::Overtime};
use crate::{
    judge::{
        Count, Failure, Happening, HappeningMonitor, Monitor, Replay, Start, State, StateMonitor,
        Status, StepCheck, oracles::resizes,
    },
    time::{
        Moment,
        duration::short,
        timeouts::{HOLD, LARGEST_ALLOWANCE},
    },
    world::{StepError, StepResult},
};

impl Driver {
    /// Expects the state to be reached within `limit` and not before `earliest`, and then to hold for
    /// a while.
    pub async fn expect_reached(
        &mut self,
        state: &State,
        earliest: Option<Duration>,
        limit: Duration,
    ) -> StepResult {
        let (began, wait) = (self.began(), self.wait_left(earliest));
        let (late, first_held) = self
            .expect_state(state, &|start, replay| {
                StateMonitor::reached(state, limit, start, replay).not_before(start.earliest(wait))
            })
            .await?;
        self.note_if_early(earliest.map(|wait| began + wait), first_held);
        self.note_if_late(late)
    }

    /// Expects the state to hold now, and at every moment of `duration`.
    pub async fn expect_held(&mut self, state: &State, duration: Duration) -> StepResult {
        self.expect_state(state, &|start, replay| {
            StateMonitor::held(state, duration, start, replay)
        })
        .await
        .map(drop)
    }

    /// Waits for a state that an action is to bring about.
    pub async fn await_state(&mut self, state: &State) -> StepResult {
        self.expect_state(state, &|start, replay| StateMonitor::set_up(state, start, replay))
            .await?;
        self.settle().await
    }

    /// Expects the happening to have occurred as often as `count` says, within `limit` and not
    /// before `earliest`.
    pub async fn expect_happened(
        &mut self,
        happening: Happening,
        count: Count,
        earliest: Option<Duration>,
        limit: Duration,
    ) -> StepResult {
        let began = self.began();
        self.settle().await?;
        let start = self.start(began);
        let mut monitor = HappeningMonitor::counted(happening, count, limit, start)
            .not_before(start.earliest(self.wait_left(earliest)));
        let late = self.await_verdict(&mut monitor).await?;
        self.count_hold(&monitor);
        self.note_if_early(earliest.map(|wait| began + wait), monitor.met);
        self.note_if_late(late)
    }

    /// Expects the happening not to have occurred, and not to occur for `duration`. Later it may.
    pub async fn expect_not_yet(&mut self, happening: Happening, duration: Duration) -> StepResult {
        let mut monitor = HappeningMonitor::absent(happening, duration, self.now(), self.allowance);
        self.await_verdict(&mut monitor).await?;
        self.count_hold(&monitor);
        Ok(())
    }

    /// Expects the happening not to have occurred, and not to occur until the scenario ends.
    pub fn expect_never(&mut self, happening: Happening) -> StepResult {
        self.absences.forbid(
            happening,
            self.progress.step,
            self.progress.pattern.clone(),
            self.now(),
        );
        self.context.record.update_copy(&mut self.entries);
        Ok(self.absences.check(&self.entries)?)
    }

    /// The moment by which something must be so that has `limit` from now, with any allowance.
    pub fn deadline(&self, limit: Duration) -> Moment {
        self.now() + limit + self.allowance.deadline
    }

    /// Expects the groups' sizes to change for the last time within `limit`, and then to stay as
    /// they are for `rest`.
    pub async fn expect_rest(&mut self, limit: Duration, rest: Duration) -> StepResult {
        let (began, deadline) = (self.now(), self.deadline(limit));
        let mut overtime = Overtime::default();
        let mut hold = self.allowance.extend_hold(rest);
        loop {
            let resizes = resizes(self.entries());
            let last = resizes.last().map_or(began, |(at, ..)| began.max(*at));
            if last > deadline {
                let expected = format!(
                    "that the sizes settle (within {}, and then for {})",
                    short(limit),
                    short(rest)
                );
                let seen = format!("they still changed at {}", short(last));
                let sizes = resizes
                    .iter()
                    .map(|(at, name, size)| (*at, format!("\"{name}\" has size {size}")));
                let failure = Failure::new(StepCheck::Asserted, expected, seen);
                return Err(self.blame(failure.with_history(sizes.collect()).into(), &overtime));
            } else if self.now() >= last + hold {
                let Some(extra) = self.overtime(last, &mut overtime)? else {
                    self.shift.add(overtime);
                    self.holds_in_a_row = if last > began { 1 } else { self.holds_in_a_row + 1 };
                    return Ok(());
                };
                hold += extra;
            }
            self.advance_to(last + hold).await?;
        }
    }

    /// Restarts the time for which each absence is watched, so that it also follows an action.
    pub fn prolong_absences(&mut self) {
        self.absences.prolong(self.now());
    }

    /// When a condition that begins now would have begun with no overtime before it.
    fn began(&self) -> Moment {
        self.now().saturating_sub(self.shift.granted)
    }

    /// What is left of a `but not before`, since each hold's allowance has made its step begin later.
    /// [`Start::earliest`] takes off that of one hold.
    fn wait_left(&self, stated: Option<Duration>) -> Option<Duration> {
        let spent = self.allowance.hold * self.holds_in_a_row.saturating_sub(1);
        stated.map(|wait| wait.saturating_sub(spent))
    }

    fn count_hold(&mut self, monitor: &dyn Monitor) {
        self.holds_in_a_row += u32::from(monitor.hold_began().is_some());
    }

    fn start(&self, began: Moment) -> Start {
        Start { began, settled: self.now(), allowance: self.allowance }
    }

    /// Runs a state's monitor to its verdict. Returns how long after its deadline the state was
    /// reached, and when it first held.
    async fn expect_state<'a>(
        &mut self,
        state: &State,
        monitor: &dyn Fn(Start, Replay) -> StateMonitor<'a>,
    ) -> Result<(Duration, Option<Moment>), StepError> {
        let began = self.began();
        self.sample(state).await?;
        self.view();
        let mut monitor = monitor(self.start(began), std::mem::take(&mut self.replay));
        let late = loop {
            let late = self.await_verdict(&mut monitor).await?;
            if state.polled_path().is_none() {
                break late;
            }
            self.sample(state).await?;
            if monitor.confirm(self.entries()) {
                break late;
            }
        };
        self.count_hold(&monitor);
        let first_held = monitor.first_held;
        self.replay = monitor.into_replay();
        Ok((late, first_held))
    }

    /// Brings the record up to date for this state, with a fresh reply if the state needs one.
    async fn sample(&mut self, state: &State) -> StepResult {
        let Some(path) = state.polled_path() else { return self.settle().await };
        self.pollers.poll(&self.context, path);
        self.settle().await?;
        // A program may wait for a timer before it answers.
        while self.context.clock.watches_threads() && self.pollers.is_asking(path) {
            self.advance(self.now() + HOLD).await?;
        }
        Ok(())
    }

    /// Lets time pass until the monitor has a verdict. Returns how long after its stated deadline
    /// the condition was met.
    async fn await_verdict(&mut self, monitor: &mut dyn Monitor) -> Result<Duration, StepError> {
        let (entered, mut complete_until, mut overtime) = (self.now(), None, Overtime::default());
        self.entries();
        let late = loop {
            match monitor.judge(&self.entries, complete_until) {
                Status::Pending { until } => complete_until = Some(self.advance(until).await?),
                Status::Held { late } => {
                    let Some(began) = monitor.hold_began() else { break late };
                    let Some(extra) = self.overtime(began, &mut overtime)? else { break late };
                    monitor.prolong(extra);
                }
                Status::Failed(failure) => return Err(self.blame(failure, &overtime)),
            }
        };
        if late > self.allowance.deadline
            && let Some(doubt) = self.shift.doubt(&format!("it was {} late", short(late)))
        {
            return Err(doubt);
        }
        // What follows a condition that had to be waited for is timed from that condition.
        if monitor.hold_began().is_none_or(|began| began > entered) {
            (self.shift, self.holds_in_a_row) = (Overtime::default(), 0);
        }
        self.shift.add(overtime);
        Ok(late)
    }

    /// Adds a remark if a condition was `met` before the moment that its `but not before` states.
    fn note_if_early(&mut self, stated: Option<Moment>, met: Option<Moment>) {
        if let Some((stated, met)) = stated.zip(met).filter(|(stated, met)| met < stated) {
            let early = short(stated - met);
            let remark = format!("met {early} too early, within the scaled clock's allowance");
            self.progress.remarks.push((self.progress.step, remark));
        }
    }

    /// Adds a remark if a pass needed the allowance. A deadline only starts once the world is
    /// quiet, so a slow cluster can push it beyond any allowance, and then there is no verdict.
    fn note_if_late(&mut self, late: Duration) -> StepResult {
        if late > LARGEST_ALLOWANCE {
            return Err(StepError::harness(format!(
                "the condition was met {} after its deadline, but the cluster was too slow to tell \
                 whose delay that was; lower --time-scale or --jobs",
                short(late)
            )));
        }
        if !late.is_zero() {
            let remark = format!(
                "met {} after its deadline, within the scaled clock's allowance",
                short(late)
            );
            self.progress.remarks.push((self.progress.step, remark));
        }
        Ok(())
    }
}
