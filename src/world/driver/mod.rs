//! Moving a scenario's clock, and feeding its record to the judge.
//!
//! The driver knows nothing of particular steps. It waits until no work is in flight, lets time
//! pass, and asks the judge's monitors until they have a verdict.

mod conditions;
mod controllers;
mod delays;
mod heartbeats;
mod invariants;
mod lifecycle;
mod polling;
mod programs;
mod quiescence;
mod stalls;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::api::{ApiResource, DynamicObject};
use tokio::sync::watch;

use self::{
    delays::Overtime, heartbeats::Heartbeats, polling::Pollers, quiescence::Quiescence,
    stalls::StallDetector,
};
use crate::{
    cluster::Access,
    judge::{Absences, Allowance, Entries, Invariants, Replay},
    k8s::{kinds::GroupKind, reflector::Reflector, tenancy},
    record::{Abort, Change, Entry, Role, View},
    sim::Context,
    subject::{Components, Paused},
    time::{
        Moment, Pace,
        timeouts::{HPA_ANSWER, TIMER_LATENESS},
    },
    world::{StepError, StepResult, Testbed},
};

/// Moves one scenario's clock, and checks its record against conditions and invariants.
pub struct Driver {
    context: Context,
    components: Arc<Components>,
    quiescence: Quiescence,
    /// The API version in which each followed kind is recorded.
    followed: BTreeMap<GroupKind, ApiResource>,
    pollers: Pollers,
    pub stall_detector: StallDetector,
    heartbeats: Option<Heartbeats>,
    /// A copy of the record's entries, which the judge reads without a lock.
    entries: Vec<Arc<Entry>>,
    /// The view of the cluster that is built from `entries`.
    replay: Replay,
    /// Signals each time that the record grows.
    growth: watch::Receiver<()>,
    allowance: Allowance,
    /// The happenings that steps have forbidden until the scenario ends.
    absences: Absences,
    invariants: Invariants,
    /// By how much the overtime of earlier holds has put the next condition off.
    shift: Overtime,
    /// How many holds have followed the last action, or the last change that a step waited for.
    holds_in_a_row: u32,
    pub progress: StepProgress,
}

/// How far a scenario's steps have come.
#[derive(Default)]
pub struct StepProgress {
    /// The index of the step that is running.
    pub step: usize,
    /// The pattern of that step's definition, or of the part of it that is running.
    pub pattern: Arc<str>,
    /// When each step so far began, in scenario time and in wall time.
    pub starts: Vec<(Moment, Instant)>,
    /// Caveats to report with a pass, each with the index of its step.
    pub remarks: Vec<(usize, String)>,
    /// How long the record was before a probe that has failed a step. The probe took the waiting pods.
    pub entries_before_probe: Option<usize>,
}

impl Driver {
    /// Makes the driver of a testbed. `latency` is the longest reaction time among the programs
    /// that the scenario starts.
    pub fn new(testbed: &Testbed, latency: Duration) -> Self {
        let Testbed { context, components, .. } = testbed;
        let allowance = Allowance::new(context.clock.pace(), latency);
        Self {
            context: context.clone(),
            components: components.clone(),
            quiescence: Quiescence::new(testbed),
            pollers: Pollers::default(),
            followed: BTreeMap::new(),
            stall_detector: StallDetector::start(context),
            heartbeats: None,
            entries: Vec::new(),
            replay: Replay::default(),
            growth: context.record.growth(),
            allowance,
            absences: Absences::new(allowance),
            invariants: Invariants::new(allowance.deadline),
            shift: Overtime::default(),
            holds_in_a_row: 0,
            progress: StepProgress::default(),
        }
    }

    pub fn now(&self) -> Moment {
        self.context.clock.now()
    }

    /// The record so far.
    pub fn entries(&mut self) -> &Entries {
        self.context.record.update_copy(&mut self.entries);
        &self.entries
    }

    /// The current state of the cluster and its node groups, according to the record.
    pub fn view(&mut self) -> &View {
        self.context.record.update_copy(&mut self.entries);
        self.replay.catch_up(&self.entries);
        self.replay.view()
    }

    pub fn begin_step(&mut self, index: usize) {
        self.progress.step = index;
        self.progress.starts.push((self.now(), Instant::now()));
    }

    /// From now on, records every object of this kind. Returns the kind in the API version in which
    /// it is recorded, which is the one that was asked for first.
    pub async fn follow_kind(&mut self, resource: &ApiResource) -> Result<ApiResource, StepError> {
        let (kube, kind) = (&self.context.kube, GroupKind::from(resource));
        if let Some(recorded) = self.followed.get(&kind) {
            return Ok(recorded.clone());
        }
        let reflector = Reflector::<DynamicObject>::of_resource(kube, resource.clone()).await;
        let (reflector, is_guest) =
            (reflector.map_err(StepError::from_scenario_write)?, kube.is_guest);
        self.quiescence.followed.insert(kind.clone(), reflector.clone());
        self.followed.insert(kind.clone(), resource.clone());
        self.context.record.follow(&reflector, move |mut update| {
            if is_guest {
                tenancy::hide_reservation(&mut Arc::make_mut(&mut update.object).data);
            }
            Change::Object { kind: kind.clone(), update }
        });
        Ok(resource.clone())
    }

    /// The kinds that [`Self::follow_kind`] has been called for.
    pub fn followed_kinds(&self) -> impl Iterator<Item = &GroupKind> {
        self.followed.keys()
    }

    /// Waits until nothing is in flight. A stepped clock stands still meanwhile.
    pub async fn settle(&mut self) -> StepResult {
        self.quiescence.settle().await
    }

    /// Waits until the cluster has taken a step in. A new HPA has then had its first status, for
    /// which a stepped clock moves on to the controller's next round.
    pub async fn end_step(&mut self) -> StepResult {
        self.settle().await?;
        while self.context.clock.watches_threads()
            && let Some((_, age)) = controllers::unanswered_hpa(&self.context)
            && age < HPA_ANSWER
        {
            self.advance(self.now() + HPA_ANSWER - age).await?;
        }
        Ok(())
    }

    /// Pauses the autoscaler for a step that changes the world, so that it sees the whole change at
    /// once. What the harness does from here to [`Self::end_action`] breaks no invariant.
    pub async fn begin_action(&mut self) -> Result<Paused, StepError> {
        let paused = self.components.pause_autoscaler().await;
        // If the autoscaler is in the middle of a loop, that loop ends first.
        self.settle().await?;
        self.context.kube.journal.open();
        self.context.record.update_copy(&mut self.entries);
        self.check_invariants(None)?;
        Ok(paused)
    }

    /// Waits for a step's change to settle, judges what the subject has done meanwhile, and resumes
    /// the autoscaler.
    pub async fn end_action(&mut self, _paused: Paused) -> StepResult {
        self.settle().await?;
        self.context.record.push(Change::Action);
        (self.shift, self.holds_in_a_row) = (Overtime::default(), 0);
        self.context.record.update_copy(&mut self.entries);
        self.check_invariants(Some(&self.context.kube.journal.close()))?;
        // The change may have rolled the autoscaler out anew.
        self.await_ready(Role::Autoscaler).await
    }

    pub async fn pass_time(&mut self, duration: Duration) -> StepResult {
        self.advance_to(self.now() + duration).await
    }

    /// Lets the subject react to what happened at `since`. A built-in component on the stepped clock
    /// needs no time for that, and a program may wait for a short timer.
    pub async fn allow_reaction(&mut self, since: Moment) -> StepResult {
        let timers =
            if self.components.subject.has_programs() { TIMER_LATENESS } else { Duration::ZERO };
        self.advance_to(since + self.allowance.hold.max(timers)).await
    }

    async fn advance_to(&mut self, moment: Moment) -> StepResult {
        while self.advance(moment).await? < moment {}
        Ok(())
    }

    /// Lets time move towards `limit`, until something may have happened. Returns the moment up to
    /// which `self.entries` is complete.
    async fn advance(&mut self, limit: Moment) -> Result<Moment, StepError> {
        let clock = self.context.clock.clone();
        let complete = if clock.pace() == Pace::Stepped {
            if self.quiescence.programs.is_some() {
                // A step may have set something going since the world was last quiet.
                self.settle().await?;
            }
            let has_arrived = self.quiescence.step(limit).await?;
            // Another timer may be due at this very moment.
            if has_arrived {
                clock.now()
            } else {
                clock.now().saturating_sub(Duration::from_nanos(1))
            }
        } else {
            tokio::select! {
                _ = self.growth.changed() => {}
                () = clock.reaches(Some(limit)) => {}
            }
            clock.now()
        };
        self.context.record.update_copy(&mut self.entries);
        self.absences.check(&self.entries)?;
        self.check_invariants(None)?;
        Ok(complete)
    }

    /// Ends a scenario whose steps have all held, once its absences have been watched long enough.
    pub async fn conclude(&mut self) -> StepResult {
        self.advance_to(self.absences.watch_until()).await?;
        if let Some(began) = self.absences.hold_began() {
            let mut overtime = Overtime::default();
            while let Some(extra) = self.overtime(began, &mut overtime)? {
                self.pass_time(extra).await?;
            }
        }
        let ran_a_program =
            self.await_components(|all| async move { all.conclude().await }).await?;
        self.settle().await?;
        self.context.record.update_copy(&mut self.entries);
        self.check_invariants(None)?;
        self.absences.check(&self.entries)?;
        if !ran_a_program && self.components.subject.has_programs() {
            return Err(StepError::Irrelevant);
        }
        Ok(())
    }

    /// On a scaled clock, probes the control plane from now until [`Self::confirm_verdict`].
    pub fn start_heartbeats(&mut self, cluster: &Access) {
        let is_scaled = self.context.clock.pace() != Pace::Stepped;
        self.heartbeats = is_scaled.then(|| Heartbeats::start(&self.context, cluster));
    }

    /// Fails if the control plane did not keep working throughout, since the verdict may then be
    /// its doing and not the subject's. If `has_failed`, the work that is outstanding must also
    /// finish.
    pub async fn confirm_verdict(&mut self, has_failed: bool) -> StepResult {
        if let Some(programs) = self.quiescence.programs.clone() {
            return self.confirm_stepped_verdict(&programs, has_failed).await;
        }
        let Some(heartbeats) = self.heartbeats.take() else { return Ok(()) };
        heartbeats.finish().await?;
        if has_failed {
            self.quiescence.await_backlog().await?;
        }
        match self.context.record.abort_reason() {
            Some(Abort::Harness(error)) => Err(StepError::Harness(error)),
            _ => Ok(()),
        }
    }
}
