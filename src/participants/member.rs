//! One participant: its clocks, its threads and its next timer.

use std::time::{Duration, Instant, SystemTime};

use nix::{sys::signal::Signal, unistd::Pid};
use tokio::sync::watch;

use super::{Stake, schedule};
use crate::{
    sys::{
        error::describe,
        raw,
        relatives::{self, Connections},
        threads::{Scan, Threads},
        vdso::{StandIn, TraceError},
    },
    time::{
        Moment,
        timeouts::{IMMINENT_TIMER, REAL_WAIT, TIMER_LATENESS},
    },
};

const MILLISECOND: Duration = Duration::from_millis(1);
/// How far a flowing clock is moved on when it is stopped. The program may read it while the harness
/// works out where to stop it, and must not then see it go back.
const STOPPING_DISTANCE: Duration = Duration::from_millis(100);

/// How a program takes part. The clock waits for each while it is at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// It keeps the real time.
    Bystander,
    /// Its date follows the scenario, and its timers do not. Programs age objects by the API
    /// server's timestamps, but moving its timers too would only make it do its chores.
    Date,
    /// Its date follows the scenario, and so do its timers if the scenario has this stake or more.
    /// It is one of the harness's own, whose timers are known to bear [some lateness](schedule).
    Timers(Stake),
    /// It is one of the subject's. Its date and its timers follow the scenario, and nothing is taken
    /// for granted of it.
    Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// The process is no Go program yet, and may be a script that will `exec` one.
    Starting,
    Following,
    Defective(Defect),
}

/// Why the clock cannot go on with a program. The text follows the program's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Defect {
    #[error("was stopped by a signal")]
    Stopped,
    #[error("is no Go program, and no script that ends in `exec` of one")]
    NotGo,
    #[error("could not be given the clock: {0}")]
    Untraceable(String),
    #[error("does not take its time from the clock that it was given")]
    OwnTime,
    #[error("ignores SIGURG, by which it is told that time has passed")]
    Deaf,
    #[error("works with another process, {0}, which keeps the real time")]
    Companion(String),
    #[error("waits in a system call, which keeps the real time")]
    RealWait,
    #[error("calls a server {0}, whose work cannot be seen")]
    Stranger(String),
}

/// The time of a scenario on the stepped clock.
#[derive(Clone, Copy)]
pub struct ScenarioTime {
    /// The date of the scenario's start, counted from 1970.
    pub epoch: Duration,
    pub now: Moment,
    pub stake: Stake,
}

impl ScenarioTime {
    /// The date that a program sees. For the controller-manager it is never a whole second: when a
    /// ReplicaSet shrinks, it divides by its youngest pod's age in milliseconds, and dies of a 0.
    fn date_for(self, part: Part) -> Duration {
        let date = self.epoch + self.now;
        match part {
            Part::Timers(Stake::Controllers) => {
                date.max(Duration::from_secs(date.as_secs()) + MILLISECOND)
            }
            _ => date,
        }
    }
}

pub struct Member {
    part: Part,
    status: watch::Sender<Status>,
    /// `None` until the process has a stand-in.
    process: Option<Attached>,
    /// Whether the harness has suspended the program, whose timers then wait.
    pub is_frozen: bool,
}

struct Attached {
    pid: Pid,
    stand_in: StandIn,
    threads: Threads,
    /// The CPU time at the start of the current look at all participants.
    cpu_time: Option<Duration>,
    /// The CPU time at the last call of [`Member::note_moment`].
    cpu_time_at_rest: Duration,
    /// The CPU time when the world was last quiet, with no request in flight either.
    cpu_time_when_quiet: Duration,
    /// Since when the program has waited for something that keeps the real time.
    waits_since: Option<Instant>,
    connections: Connections,
    /// `Some` while the program's timers follow the scenario.
    timers: Option<Timers>,
}

/// What is known of a program's timers.
struct Timers {
    /// What the program's monotonic clock showed at the scenario moment `joined`.
    origin: Duration,
    joined: Moment,
    /// When the program last did something that the harness could see.
    worked: Moment,
    /// When its next timer is due, and its CPU time when that was read.
    next: Option<(Moment, Duration)>,
    /// Whether its clock has moved since it was last made to read it. A timeout that it has given
    /// the kernel since may then count from an earlier time.
    is_behind: bool,
    /// Its CPU time when it was last signalled, until it is seen to have run.
    signalled_at: Option<Duration>,
}

impl Member {
    pub fn new(part: Part) -> (Self, watch::Receiver<Status>) {
        let (status, receiver) = watch::channel(Status::Starting);
        (Self { part, status, process: None, is_frozen: false }, receiver)
    }

    /// Takes the outcome of tracing the process, and sets the clocks of its stand-in.
    pub fn attach(
        &mut self,
        pid: Pid,
        stand_in: Result<StandIn, TraceError>,
        time: Option<ScenarioTime>,
        lead: Duration,
    ) {
        if let Ok(stand_in) = &stand_in {
            stand_in.date().flow_from(real_date() + lead);
        }
        let (stand_in, mut threads) =
            match stand_in.and_then(|it| Ok((it, Threads::of_process(pid)?))) {
                Ok(attached) => attached,
                // The process's owner learns of its exit, and has more to say of it.
                Err(TraceError::Ended) => return,
                Err(error) => return self.report(Defect::Untraceable(describe(&error))),
            };
        threads.watches_children = self.part == Part::Subject;
        self.process = Some(Attached {
            pid,
            stand_in,
            threads,
            cpu_time: None,
            cpu_time_at_rest: Duration::ZERO,
            cpu_time_when_quiet: Duration::ZERO,
            waits_since: None,
            connections: Connections::default(),
            timers: None,
        });
        time.into_iter().for_each(|time| self.stand(time));
        self.status.send_replace(Status::Following);
    }

    fn report(&self, defect: Defect) {
        if !self.is_defective() {
            self.status.send_replace(Status::Defective(defect));
        }
    }

    fn is_defective(&self) -> bool {
        matches!(*self.status.borrow(), Status::Defective(_))
    }

    /// Stops the program's clocks at the scenario's time.
    pub fn stand(&mut self, time: ScenarioTime) {
        let Some(process) = self.process.as_mut().filter(|_| self.part != Part::Bystander) else {
            return;
        };
        process.stand_in.date().stand_at(time.date_for(self.part));
        if self.part == Part::Subject
            || matches!(self.part, Part::Timers(least) if least <= time.stake)
        {
            let origin = process.stand_in.monotonic().read() + STOPPING_DISTANCE;
            process.stand_in.monotonic().stand_at(origin);
            process.timers = Some(Timers {
                origin,
                joined: time.now,
                worked: time.now,
                next: None,
                is_behind: true,
                signalled_at: None,
            });
        }
    }

    /// Moves the program's clocks on. It is not woken until a timer of it is due.
    pub fn advance(&mut self, time: ScenarioTime) {
        let Some(process) = self.process.as_mut().filter(|_| self.part != Part::Bystander) else {
            return;
        };
        process.stand_in.date().advance_to(time.date_for(self.part));
        if let Some(timers) = &mut process.timers {
            process.stand_in.monotonic().advance_to(timers.origin + (time.now - timers.joined));
            timers.is_behind = true;
        }
    }

    /// How far the program's date is ahead of the real one.
    pub fn lead(&self) -> Duration {
        let process = self.process.as_ref().filter(|_| self.part != Part::Bystander);
        let now = real_date();
        process.map_or(Duration::ZERO, |it| it.stand_in.date().read().saturating_sub(now))
    }

    /// Lets the program's clocks run at the wall's pace, with its date `lead` ahead of the real one.
    pub fn flow(&mut self, lead: Duration) {
        let Some(process) = self.process.as_mut().filter(|_| self.part != Part::Bystander) else {
            return;
        };
        process.stand_in.date().flow_from(real_date() + lead);
        if process.timers.take().is_some() {
            let hand = process.stand_in.monotonic();
            hand.flow_from(hand.read() + MILLISECOND);
            process.signal();
        }
    }

    pub fn begin_look(&mut self) {
        if let Some(process) = &mut self.process {
            process.cpu_time = process.threads.cpu_time();
        }
    }

    /// Whether each thread was asleep when it was read.
    pub fn sleeps(&mut self) -> bool {
        if self.is_defective() {
            return false;
        }
        let Some(process) = &mut self.process else { return false };
        let scan = process.cpu_time.map_or(Scan::Busy, |time| process.threads.scan(time));
        match scan {
            Scan::Asleep => process.waits_since = None,
            Scan::Busy => {}
            // Such a wait cannot be cut short, so the clock waits for it to end.
            Scan::Waiting => {
                if process.waits_since.get_or_insert_with(Instant::now).elapsed() > REAL_WAIT {
                    let defect = process.companion().unwrap_or(Defect::RealWait);
                    self.report(defect);
                }
            }
        }
        scan == Scan::Asleep
    }

    /// Whether no thread has run since [`Self::begin_look`].
    pub fn has_not_run(&self) -> bool {
        self.process.as_ref().is_some_and(|it| it.threads.cpu_time() == it.cpu_time)
    }

    /// Notes the next timer of a program that sleeps. Wakes the program instead, and returns `true`,
    /// if that timer is due or cannot be told. `friends` are the processes that the clock waits for.
    pub fn wake_if_needed(&mut self, time: ScenarioTime, friends: &[Pid]) -> bool {
        let Some(process) = self.process.as_mut().filter(|_| !self.is_frozen) else { return false };
        let (Some(timers), Some(cpu_time)) = (&mut process.timers, process.cpu_time) else {
            return false;
        };
        if timers.signalled_at.take() == Some(cpu_time)
            && !process.threads.have_handled(Signal::SIGURG)
        {
            let is_stopped = process.threads.is_stopped();
            self.report(if is_stopped { Defect::Stopped } else { Defect::Deaf });
            return true;
        }
        if self.part == Part::Subject && timers.next.is_none_or(|(_, read_at)| read_at != cpu_time)
        {
            let mut look = |epoll| process.connections.stranger(process.pid, epoll, friends);
            let stranger = process.threads.epolls().find_map(&mut look);
            if let Some(address) = stranger {
                self.report(Defect::Stranger(address));
                return true;
            }
        }
        match timers.next {
            Some((due, read_at)) if read_at == cpu_time && due > time.now => return false,
            _ if timers.is_behind => {}
            _ => {
                let shown = process.stand_in.monotonic().read() - timers.origin + timers.joined;
                // Go rounds its timeout down to milliseconds. A program that names no timeout is
                // woken as often as any timer's lateness allows.
                let timeout = process.threads.poll_timeout().map(|it| it + MILLISECOND);
                let due = shown + timeout.unwrap_or(TIMER_LATENESS - IMMINENT_TIMER);
                let due = Duration::from_millis(due.as_micros().div_ceil(1000) as u64);
                timers.next = Some((due, cpu_time));
                return false;
            }
        }
        (timers.next, timers.is_behind, timers.signalled_at) = (None, false, Some(cpu_time));
        process.signal();
        true
    }

    pub fn timer(&self) -> Option<Moment> {
        Some(self.process.as_ref().filter(|_| !self.is_frozen)?.timers.as_ref()?.next?.0)
    }

    pub fn wake(&self) -> Option<Moment> {
        let (worked, due) = (self.process.as_ref()?.timers.as_ref()?.worked, self.timer()?);
        // A subject may count short sleeps or ticks, so its timers' lateness would add up.
        Some(if self.part == Part::Subject { due } else { schedule::wake(worked, due) })
    }

    pub fn pid(&self) -> Option<Pid> {
        Some(self.process.as_ref()?.pid)
    }

    pub fn note_quiet(&mut self) {
        if let Some(process) = &mut self.process {
            process.cpu_time_when_quiet = process.cpu_time_at_rest;
        }
    }

    pub fn note_moment(&mut self, now: Moment, has_seen_work: bool) {
        let Some(process) = &mut self.process else { return };
        let cpu_time = process.cpu_time.unwrap_or_default();
        let has_run = std::mem::replace(&mut process.cpu_time_at_rest, cpu_time) != cpu_time;
        if let Some(timers) = process.timers.as_mut().filter(|_| has_run && has_seen_work) {
            timers.worked = now;
        }
    }

    pub fn cpu_time_since_quiet(&self) -> Duration {
        let used = |it: &Attached| it.threads.cpu_time()?.checked_sub(it.cpu_time_when_quiet);
        self.process.as_ref().and_then(used).unwrap_or_default()
    }

    pub fn has_defect(&mut self, is_thorough: bool) -> bool {
        let is_checked = self.part == Part::Subject && self.process.is_some();
        if let Some(Err(defect)) = (is_thorough && is_checked).then(|| self.verify()) {
            self.report(defect);
        }
        if !self.is_frozen && self.process.as_ref().is_some_and(|it| it.threads.is_stopped()) {
            self.report(Defect::Stopped);
        }
        self.is_defective()
    }

    pub fn verify(&mut self) -> Result<(), Defect> {
        if let Status::Defective(defect) = &*self.status.borrow() {
            return Err(defect.clone());
        }
        let process = self.process.as_ref().ok_or(Defect::NotGo)?;
        if !process.stand_in.is_used_by(process.pid) {
            return Err(Defect::OwnTime);
        }
        process.companion().map_or(Ok(()), Err)
    }
}

impl Attached {
    fn companion(&self) -> Option<Defect> {
        relatives::descendants(self.pid)
            .into_iter()
            .find_map(relatives::name_of)
            .map(Defect::Companion)
    }

    /// Interrupts the threads that wait for a timer. The Go runtime sends itself this signal to
    /// preempt goroutines, so it only reads the clock again, and fires the timers that are due.
    fn signal(&mut self) {
        self.threads.expect_to_run();
        for thread in self.threads.timekeepers() {
            _ = raw::signal_thread(self.pid, thread, Signal::SIGURG);
        }
    }
}

fn real_date() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
