//! The scenario clock, which simulators, built-in components and steps all read.
//!
//! A *stepped* clock stands still until its owner calls [`Clock::step`], which the owner does
//! only when the world is quiet. A *scaled* clock runs by itself, faster than the wall.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

/// Scenario time since the scenario began.
pub type Moment = Duration;

/// How scenario time advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Time stands still between calls of [`Clock::step`].
    Stepped,
    /// This many scenario seconds pass in one wall second.
    Scaled(u32),
}

impl Pace {
    /// The factor by which to divide the timers of a program that runs on wall time.
    pub fn scale(self) -> u32 {
        match self {
            Self::Scaled(scale) => scale,
            Self::Stepped => 1,
        }
    }
}

/// A shared handle to the clock of one scenario.
#[derive(Clone)]
pub struct Clock(Arc<Shared>);

struct Shared {
    pace: Pace,
    began: Instant,
    /// The date and time at which the scenario began.
    epoch: Timestamp,
    state: Mutex<State>,
    /// Signals each time that an actor parks or ends.
    parked: watch::Sender<()>,
    on_step: OnceLock<Box<dyn Fn(Moment) + Send + Sync>>,
    /// Whether a stepped clock waits for all that runs, and not only for its actors.
    watches_threads: bool,
}

#[derive(Default)]
struct State {
    /// The current time of a stepped clock.
    stepped_to: Moment,
    actors: BTreeMap<u64, ActorSlot>,
    next_actor: u64,
}

/// What the clock knows of one actor.
struct ActorSlot {
    name: &'static str,
    activity: Activity,
    notify: Arc<Notify>,
    /// `Some` while a [`Held`] guard suspends the actor's timer. The flag says whether the timer
    /// has come due meanwhile.
    held: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Busy,
    /// The actor was woken while busy, so its next wait returns at once.
    BusyAgain,
    /// The actor waits to be woken, or for the moment `until` if there is one.
    Parked {
        until: Option<Moment>,
    },
}

impl Clock {
    pub fn new(pace: Pace) -> Self {
        Self::with(pace, Timestamp::now(), false)
    }

    /// Makes a stepped clock for a control plane whose date is `lead` ahead of the real one. If it
    /// `watches_threads`, its owner moves it only while every task and program sleeps.
    pub fn stepped(lead: Duration, watches_threads: bool) -> Self {
        // The API's timestamps are whole seconds, so from such a start they are cut alike in every
        // run. It is a second away at least, so that the control plane's date has not passed it.
        let date = Timestamp::now() + lead;
        let epoch = Timestamp::from_second(date.as_second() + 2).unwrap_or(date);
        Self::with(Pace::Stepped, epoch, watches_threads)
    }

    fn with(pace: Pace, epoch: Timestamp, watches_threads: bool) -> Self {
        Self(Arc::new(Shared {
            pace,
            began: Instant::now(),
            epoch,
            state: Mutex::default(),
            parked: watch::Sender::default(),
            on_step: OnceLock::new(),
            watches_threads,
        }))
    }

    /// Whether the clock waits for all that runs. A task then needs to be no busy actor while it
    /// waits for an answer, and can give up on one after some scenario time.
    pub fn watches_threads(&self) -> bool {
        self.0.watches_threads
    }

    /// From now on, tells `listener` of each moment that the clock is stepped to, before any actor
    /// can read it. A clock has one listener.
    pub fn on_step(&self, listener: impl Fn(Moment) + Send + Sync + 'static) {
        self.0.on_step.get_or_init(|| Box::new(listener));
    }

    /// Waits for `duration` of scenario time, in a task that the clock need not wait for.
    pub async fn sleep(&self, duration: Duration) {
        self.actor("a timer").sleep(duration).await;
    }

    pub fn pace(&self) -> Pace {
        self.0.pace
    }

    pub fn now(&self) -> Moment {
        match self.0.pace {
            Pace::Stepped => self.0.state.lock().stepped_to,
            Pace::Scaled(scale) => self.0.began.elapsed() * scale,
        }
    }

    /// The time to stamp on logs, statuses and samples. On a scaled clock it is the wall's,
    /// because wall-clock programs compare it with their own.
    pub fn timestamp(&self) -> Timestamp {
        let elapsed = match self.0.pace {
            Pace::Stepped => self.now(),
            Pace::Scaled(_) => self.0.began.elapsed(),
        };
        self.0.epoch.saturating_add(elapsed).unwrap_or(Timestamp::MAX)
    }

    /// The scenario time since `then`, a value of [`Clock::timestamp`]. Returns `None` if `then` is
    /// in the future.
    pub fn since(&self, then: Timestamp) -> Option<Duration> {
        let elapsed = self.timestamp().duration_since(then).try_into().ok()?;
        Some(match self.0.pace {
            Pace::Stepped => elapsed,
            Pace::Scaled(_) => self.during(elapsed),
        })
    }

    /// The scenario time that passes during `wall` time spent working.
    pub fn during(&self, wall: Duration) -> Duration {
        match self.0.pace {
            Pace::Stepped => Duration::ZERO,
            Pace::Scaled(scale) => wall * scale,
        }
    }

    /// Resolves when a scaled clock reaches `moment`. Never resolves on a stepped clock, or for
    /// `None`.
    pub async fn reaches(&self, moment: Option<Moment>) {
        match (self.0.pace, moment) {
            (Pace::Scaled(scale), Some(moment)) => {
                let wall = moment / scale + Duration::from_nanos(1);
                tokio::time::sleep_until((self.0.began + wall).into()).await;
            }
            _ => std::future::pending().await,
        }
    }

    /// Adds an actor. It counts as busy from now until it first waits.
    pub fn actor(&self, name: &'static str) -> Actor {
        let mut state = self.0.state.lock();
        state.next_actor += 1;
        let (id, notify) = (state.next_actor, Arc::new(Notify::new()));
        state.actors.insert(
            id,
            ActorSlot { name, activity: Activity::Busy, notify: notify.clone(), held: None },
        );
        Actor(Arc::new(Registration { waker: Waker { clock: self.clone(), id }, notify }))
    }

    /// Returns the name of one busy actor, or `None` if all are parked.
    pub fn busy(&self) -> Option<&'static str> {
        let state = self.0.state.lock();
        let mut actors = state.actors.values();
        actors.find(|slot| !matches!(slot.activity, Activity::Parked { .. })).map(|slot| slot.name)
    }

    /// Signals each time that an actor parks or ends.
    pub fn idle_signals(&self) -> watch::Receiver<()> {
        self.0.parked.subscribe()
    }

    /// Advances a stepped clock to the next timer, wakes that one actor and returns `false`. If no
    /// timer is due by `limit`, advances to `limit` and returns `true`.
    ///
    /// Timers that are due together fire one per call, oldest actor first, so that their order
    /// never depends on the CPU.
    pub fn step(&self, limit: Moment) -> bool {
        let state = &mut *self.0.state.lock();
        let timers = state.actors.values_mut().filter_map(|slot| match slot.activity {
            Activity::Parked { until: Some(due) } if due <= limit => Some((due, slot)),
            _ => None,
        });
        let next = timers.min_by_key(|(due, _)| *due);
        let moment = next.as_ref().map_or(limit, |(due, _)| *due);
        if moment > state.stepped_to {
            state.stepped_to = moment;
            self.0.on_step.get().into_iter().for_each(|listener| listener(moment));
        }
        next.map(|(_, slot)| slot.wake()).is_none()
    }

    fn with_slot<T>(&self, id: u64, change: impl FnOnce(&mut ActorSlot) -> T) -> Option<T> {
        self.0.state.lock().actors.get_mut(&id).map(change)
    }
}

impl ActorSlot {
    fn wake(&mut self) {
        if matches!(self.activity, Activity::Parked { .. }) {
            self.activity = Activity::Busy;
            self.notify.notify_one();
        } else {
            self.activity = Activity::BusyAgain;
        }
    }
}

/// A task's registration with the clock. A stepped clock stands still while any actor is busy. An
/// actor counts as busy whenever it is not in [`Actor::wait`], until its last clone is dropped.
#[derive(Clone)]
pub struct Actor(Arc<Registration>);

/// What the clones of an actor share. Dropping it removes the actor from the clock.
struct Registration {
    waker: Waker,
    notify: Arc<Notify>,
}

impl Actor {
    pub fn clock(&self) -> &Clock {
        &self.0.waker.clock
    }

    pub fn waker(&self) -> Waker {
        self.0.waker.clone()
    }

    /// Parks until the given moment, if any, or until woken.
    pub async fn wait(&self, until: Option<Moment>) {
        let (clock, id) = (self.clock(), self.0.waker.id);
        let parked = clock.with_slot(id, |slot| {
            let parks = slot.activity != Activity::BusyAgain;
            slot.activity = if parks { Activity::Parked { until } } else { Activity::Busy };
            parks
        });
        if parked != Some(true) {
            return;
        }
        clock.0.parked.send_replace(());
        let mut is_due = false;
        loop {
            tokio::select! {
                () = self.0.notify.notified() => {}
                () = clock.reaches(until), if !is_due => {
                    is_due = true;
                    clock.with_slot(id, |slot| match &mut slot.held {
                        Some(is_overdue) => *is_overdue = true,
                        None => slot.activity = Activity::Busy,
                    });
                }
            }
            // The notification may be left over from a wake that raced an earlier timer.
            if clock.with_slot(id, |slot| slot.activity) != Some(Activity::Parked { until }) {
                return;
            }
        }
    }

    /// Waits for an answer. A clock that watches threads may move meanwhile, and then the result is
    /// `None` after `limit`. Any other clock sets no limit.
    pub async fn patiently<T>(
        &self,
        limit: Duration,
        answer: impl Future<Output = T>,
    ) -> Option<T> {
        if !self.clock().watches_threads() {
            return Some(answer.await);
        }
        let answer = tokio::select! {
            biased;
            answer = answer => Some(answer),
            () = self.sleep(limit) => None,
        };
        self.clock().with_slot(self.0.waker.id, |slot| slot.activity = Activity::Busy);
        answer
    }

    /// Pauses between two polls for something that a program or the API server is to do. The API
    /// server's timers are real, and a program's may follow a clock that watches threads.
    pub async fn pause(&self, wall: Duration) {
        tokio::time::sleep(wall).await;
        if self.clock().watches_threads() {
            self.sleep(wall * 10).await;
        }
    }

    /// Parks for the whole of `duration`.
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.clock().now() + duration).await;
    }

    pub async fn sleep_until(&self, until: Moment) {
        self.wait(Some(until)).await;
        while self.clock().now() < until {
            self.wait(Some(until)).await;
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let clock = &self.waker.clock;
        clock.0.state.lock().actors.remove(&self.waker.id);
        clock.0.parked.send_replace(());
    }
}

/// A handle with which other tasks wake an actor.
#[derive(Clone)]
pub struct Waker {
    clock: Clock,
    id: u64,
}

impl Waker {
    /// Wakes the actor. It already counts as busy when this returns, so the world never looks quiet
    /// between a cause and its effect.
    pub fn wake(&self) {
        self.clock.with_slot(self.id, ActorSlot::wake);
    }

    /// Suspends the actor's timer on a scaled clock, until the returned guard is dropped.
    pub fn hold(&self) -> Held {
        self.clock.with_slot(self.id, |slot| slot.held = Some(false));
        Held(self.clone())
    }
}

/// The guard of [`Waker::hold`]. Dropping it wakes the actor if its timer came due meanwhile.
pub struct Held(Waker);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.clock.with_slot(self.0.id, |slot| {
            if slot.held.take() == Some(true) {
                slot.wake();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn timers_fire_one_at_a_time_in_order() {
        let clock = Clock::new(Pace::Stepped);
        let actors = [("late", 2), ("first", 1), ("second", 1)].map(|(n, at)| (clock.actor(n), at));
        let mut waits = actors.each_ref().map(|(actor, at)| actor.wait(Some(MINUTE * *at)).boxed());
        assert!(waits.iter_mut().all(|wait| wait.now_or_never().is_none()));
        assert_eq!(clock.busy(), None);

        assert!(!clock.step(MINUTE));
        assert_eq!((clock.now(), clock.busy()), (MINUTE, Some("first")));
        assert_eq!(waits.each_mut().map(|w| w.now_or_never().is_some()), [false, true, false]);
        assert!(!clock.step(MINUTE));
        assert!(clock.step(MINUTE + MINUTE / 2));
        assert_eq!(clock.now(), MINUTE + MINUTE / 2);
    }

    #[test]
    fn a_wake_during_work_is_not_lost() {
        let clock = Clock::new(Pace::Stepped);
        let actor = clock.actor("worker");
        actor.waker().wake();
        assert!(actor.wait(None).now_or_never().is_some());
        assert_eq!(clock.busy(), Some("worker"));
        assert!(actor.wait(None).now_or_never().is_none());
        assert_eq!(clock.busy(), None);
    }

    #[test]
    fn an_actor_is_busy_until_its_last_clone_is_gone() {
        let clock = Clock::new(Pace::Stepped);
        let supervisor = clock.actor("component");
        drop(supervisor.clone());
        assert_eq!(clock.busy(), Some("component"));
        drop(supervisor);
        assert_eq!(clock.busy(), None);
    }

    #[tokio::test]
    async fn a_held_actor_wakes_when_it_is_let_go() {
        let clock = Clock::new(Pace::Scaled(60_000));
        let actor = clock.actor("sleeper");
        let (held, mut sleep) = (actor.waker().hold(), actor.sleep(MINUTE).boxed());
        tokio::select! {
            () = &mut sleep => panic!("it woke while it was held"),
            () = clock.reaches(Some(MINUTE * 20)) => assert_eq!(clock.busy(), None),
        }
        drop(held);
        sleep.await;
    }

    #[tokio::test]
    async fn a_scaled_clock_wakes_its_actors_by_itself() {
        let clock = Clock::new(Pace::Scaled(60_000));
        clock.actor("sleeper").sleep(MINUTE).await;
        assert!(clock.now() >= MINUTE);
    }
}
