//! The Go programs that take part in a local cluster's stepped clock.
//!
//! Each has a [stand-in](crate::sys::vdso) for the kernel's clock. While a scenario runs, their
//! clocks stand at the scenario's time. The scenario's driver moves that time only when every
//! thread of every program sleeps, and the harness's own tasks for this cluster do too.

mod member;
mod schedule;

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use nix::unistd::getpid;
use parking_lot::Mutex;
use tokio::{process::Command, sync::watch};

pub use self::member::{Defect, Part};
use self::member::{Member, ScenarioTime, Status};
use crate::{
    sys::{
        process::{Network, Process},
        runtime::Workers,
        threads::Backlog,
    },
    time::{Clock, Moment},
};

/// The programs of one local cluster, and those that run against it.
#[derive(Clone)]
pub struct Participants(Arc<Shared>);

struct Shared {
    /// The threads that run all of the harness's tasks for this cluster.
    workers: Arc<Workers>,
    backlog: Backlog,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    members: BTreeMap<u64, Member>,
    next_id: u64,
    /// The time of the scenario that runs on the stepped clock, if one does.
    time: Option<ScenarioTime>,
    /// How far the programs' date is ahead of the real one between scenarios.
    lead: Duration,
    /// How many scenarios have stopped the programs' clocks so far.
    scenarios: u64,
}

/// Which programs' timers a scenario on the stepped clock moves. The date always follows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stake {
    /// No program's timer matters, and the objects show when the control plane is done.
    #[default]
    Date,
    /// The timers of the subject, of the HPA controller and of Prometheus.
    Programs,
    /// Also those of the controller-manager, which has so many that it is costly to wake.
    Controllers,
}

impl Participants {
    pub fn new(workers: Arc<Workers>) -> Self {
        Self(Arc::new(Shared { workers, backlog: Backlog::open(), state: Mutex::default() }))
    }

    /// Starts a program, which takes part if there are `participants`.
    pub fn spawn_among(
        participants: Option<&Self>,
        network: Network,
        command: Command,
        part: Part,
    ) -> io::Result<(Process, Option<Membership>)> {
        match participants {
            Some(all) => all.spawn(network, command, part).map(|(process, it)| (process, Some(it))),
            None => Ok((Process::spawn_in(network, command)?, None)),
        }
    }

    /// Starts a program that takes part. The clock waits for it from now on.
    fn spawn(
        &self,
        network: Network,
        command: Command,
        part: Part,
    ) -> io::Result<(Process, Membership)> {
        let (member, status) = Member::new(part);
        let id = {
            let mut state = self.0.state.lock();
            state.next_id += 1;
            let id = state.next_id;
            state.members.insert(id, member);
            id
        };
        let membership = Membership { shared: Arc::downgrade(&self.0), id, status };
        let shared = membership.shared.clone();
        let process = Process::spawn_with_stand_in(network, command, move |pid, stand_in| {
            let Some(shared) = shared.upgrade() else { return };
            let State { members, time, lead, .. } = &mut *shared.state.lock();
            if let Some(member) = members.get_mut(&id) {
                member.attach(pid, stand_in, *time, *lead);
            }
        })?;
        Ok((process, membership))
    }

    /// How far the programs' date is ahead of the real one, while no scenario runs.
    pub fn lead(&self) -> Duration {
        self.0.state.lock().lead
    }

    /// Makes the programs follow a stepped clock, until the returned guard is dropped.
    pub fn follow(&self, clock: &Clock, stake: Stake) -> Following {
        let date = clock.timestamp().as_duration().unsigned_abs();
        let time = ScenarioTime { epoch: date - clock.now(), now: clock.now(), stake };
        let mut state = self.0.state.lock();
        state.time = Some(time);
        state.scenarios += 1;
        state.members.values_mut().for_each(|member| member.stand(time));
        let (shared, scenario) = (Arc::downgrade(&self.0), state.scenarios);
        clock.on_step(move |now| {
            let Some(shared) = shared.upgrade() else { return };
            let State { members, time, scenarios, .. } = &mut *shared.state.lock();
            if let Some(time) = time.as_mut().filter(|_| *scenarios == scenario) {
                time.now = now;
                members.values_mut().for_each(|member| member.advance(*time));
            }
        });
        Following(self.clone())
    }

    /// Whether every program and every task of the harness sleeps, with no timer overdue. A program
    /// whose timer has come due is woken here.
    pub fn are_at_rest(&self) -> bool {
        let Shared { workers, backlog, state } = &*self.0;
        let wakes = workers.wakes();
        if !workers.are_asleep() {
            return false;
        }
        let State { members, time: Some(time), .. } = &mut *state.lock() else { return true };
        members.values_mut().for_each(Member::begin_look);
        // Those that were started last are the likeliest to be at work.
        let all_sleep = members.values_mut().rev().all(Member::sleeps)
            && backlog.is_empty()
            && workers.are_asleep()
            && members.values().all(Member::has_not_run)
            && workers.wakes() == wakes;
        if !all_sleep {
            return false;
        }
        let friends: Vec<_> = members.values().filter_map(Member::pid).chain([getpid()]).collect();
        // Programs are woken one at a time, so that their order never depends on the CPU.
        !members.values_mut().any(|member| member.wake_if_needed(*time, &friends))
    }

    /// The moment at which the first program is to be woken.
    pub fn next_wake(&self) -> Option<Moment> {
        self.0.state.lock().members.values().filter_map(Member::wake).min()
    }

    /// The moment at which the first timer of a program is due, which may be before its wake.
    pub fn next_timer(&self) -> Option<Moment> {
        self.0.state.lock().members.values().filter_map(Member::timer).min()
    }

    /// Says whether anything has happened at this moment. If so, the programs that ran are at work,
    /// and their next timers fire on time.
    pub fn note_moment(&self, has_seen_work: bool) {
        let State { members, time: Some(time), .. } = &mut *self.0.state.lock() else { return };
        members.values_mut().for_each(|member| member.note_moment(time.now, has_seen_work));
    }

    /// Says that the world is quiet, so that no program has been spinning.
    pub fn note_quiet(&self) {
        self.0.state.lock().members.values_mut().for_each(Member::note_quiet);
    }

    /// Looks for a program that a signal has stopped, and returns whether there is a defect in any.
    /// If `is_thorough`, also checks the subject's as [`Membership::verify`] does.
    pub fn has_defect(&self, is_thorough: bool) -> bool {
        self.0
            .state
            .lock()
            .members
            .values_mut()
            .fold(false, |found, it| it.has_defect(is_thorough) | found)
    }
}

/// The guard of [`Participants::follow`]. Dropping it lets the programs' time flow again.
pub struct Following(Participants);

impl Drop for Following {
    fn drop(&mut self) {
        let mut state = self.0.0.state.lock();
        state.time = None;
        // The date never goes back. gRPC would take that for silence, and the API server would drop
        // its connections to etcd.
        let lead = state.members.values().map(Member::lead).max().unwrap_or_default();
        state.lead = lead;
        state.members.values_mut().for_each(|member| member.flow(lead));
    }
}

/// One program's place among the participants. The clock waits for the program until this is
/// dropped, even after it has exited.
pub struct Membership {
    shared: Weak<Shared>,
    id: u64,
    status: watch::Receiver<Status>,
}

impl Membership {
    /// Resolves when the process has become a Go program with a stand-in, or never will.
    pub async fn attached(&self) {
        _ = self.status.clone().wait_for(|status| *status != Status::Starting).await;
    }

    /// Resolves when the program turns out not to follow the clock, which then stands for good.
    /// It never resolves for a program that takes no part.
    pub fn defect_of(membership: Option<&Self>) -> impl Future<Output = Defect> + use<> {
        let status = membership.map(|it| it.status.clone());
        async move {
            let Some(mut status) = status else { return std::future::pending().await };
            loop {
                if let Status::Defective(defect) = &*status.borrow_and_update() {
                    return defect.clone();
                }
                if status.changed().await.is_err() {
                    return std::future::pending().await;
                }
            }
        }
    }

    /// Checks that a running program takes its time from the stand-in, and works alone.
    pub fn verify(&self) -> Result<(), Defect> {
        self.with_member(Member::verify).unwrap_or(Ok(()))
    }

    /// Says that the harness is about to suspend the program, or has just resumed it.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.with_member(|member| member.is_frozen = is_frozen);
    }

    /// The CPU time that the program has used since the world was last quiet.
    pub fn cpu_time_since_quiet(&self) -> Duration {
        self.with_member(|member| member.cpu_time_since_quiet()).unwrap_or_default()
    }

    fn with_member<T>(&self, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        self.shared.upgrade()?.state.lock().members.get_mut(&self.id).map(change)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.state.lock().members.remove(&self.id);
        }
    }
}
