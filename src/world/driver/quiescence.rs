//! Telling when nothing is in flight, which is when a stepped clock may move.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::api::DynamicObject;

use super::{controllers, programs::Programs};
use crate::{
    cluster::{SchedulerTracker, Version},
    k8s::{kinds::GroupKind, reflector::Reflector},
    sim::Context,
    time::{
        Moment, Pace,
        duration::short,
        timeouts::{BACKLOG, BACKOFF_ROUND, IMMINENT_TIMERS, STALL},
    },
    world::{StepError, StepResult, Testbed},
};

/// How often the scheduler's queues are polled. They cannot be watched.
const SCHEDULER_POLL: Duration = Duration::from_millis(3);
const BACKLOG_POLL: Duration = Duration::from_millis(20);
/// A wait that is longer than this is worth a line in the harness's log.
const LONG_WAIT: Duration = Duration::from_millis(500);

/// The version from which the scheduler ends a pod's backoff by the date, in whole seconds.
const BACKOFF_BY_DATE: Version = Version(33);

/// Work that has not ended yet, with a description of it for messages.
enum Outstanding {
    /// Work whose end a write or an actor will signal.
    Work(String),
    /// A request of a participant, whose end must be polled for.
    Request,
    /// Work of the scheduler, whose end must be polled for too.
    Scheduling(String),
    /// A program's timer, which is due at this moment.
    Timer(Moment),
    /// Nothing is known to be outstanding, but the threads must be looked at again.
    SecondLook,
}

/// Detects when the watches, the actors, the controllers and the scheduler are all at rest.
pub struct Quiescence {
    context: Context,
    scheduler: Arc<SchedulerTracker>,
    /// Whether the scheduler's backoff stands still with the clock.
    has_stepped_backoff: bool,
    /// `Some` if the clock watches threads.
    pub programs: Option<Programs>,
    /// The watches on the kinds that steps have named, whose garbage must be collected too.
    pub followed: BTreeMap<GroupKind, Reflector<DynamicObject>>,
    /// The count of writes and deliveries at which the world was last found quiet.
    quiet_at: Option<u64>,
}

impl Quiescence {
    pub fn new(Testbed { context, cluster, gateway, .. }: &Testbed) -> Self {
        let participants = cluster.participants.clone().ok();
        Self {
            programs: participants
                .filter(|_| context.clock.watches_threads())
                .map(|all| Programs::new(all, context.clone(), gateway.clone())),
            context: context.clone(),
            scheduler: cluster.scheduler.clone(),
            has_stepped_backoff: context.clock.pace() == Pace::Stepped
                && cluster.participants.is_ok()
                && cluster.version >= Some(BACKOFF_BY_DATE),
            followed: BTreeMap::new(),
            quiet_at: None,
        }
    }

    /// Waits until nothing is in flight. A stepped clock stands still meanwhile.
    pub async fn settle(&mut self) -> StepResult {
        let (mut activity, mut idle_signals) =
            (self.context.kube.freshness.activity(), self.context.clock.idle_signals());
        let (began, mut last_activity, mut last_awaited) =
            (Instant::now(), (0, Instant::now()), String::new());
        let mut last_round = began;
        let latest = self.context.clock.now() + IMMINENT_TIMERS;
        loop {
            if let Some(programs) = &self.programs {
                programs.await_rest().await;
            }
            let count = *activity.borrow_and_update();
            idle_signals.borrow_and_update();
            if count != last_activity.0 {
                last_activity = (count, Instant::now());
            }
            let outstanding = self.outstanding(count, latest).await?;
            if let Some(programs) = &self.programs {
                programs
                    .set_awaits_scheduler(matches!(outstanding, Some(Outstanding::Scheduling(_))));
            }
            let (what, patience) = match outstanding {
                // A write during the checks may have come after the check that would have shown it.
                None if *activity.borrow() != count => continue,
                None => {
                    self.quiet_at = Some(count);
                    self.programs.iter().for_each(|it| it.participants.note_quiet());
                    if began.elapsed() > LONG_WAIT {
                        tracing::debug!(
                            "settling took {:.1?}, and at the end {last_awaited}",
                            began.elapsed()
                        );
                    }
                    return self
                        .context
                        .record
                        .abort_reason()
                        .map_or(Ok(()), |reason| Err(reason.into()));
                }
                Some(Outstanding::SecondLook) => {
                    self.quiet_at = Some(count);
                    continue;
                }
                Some(Outstanding::Timer(due)) => {
                    self.context.clock.step(due);
                    continue;
                }
                Some(Outstanding::Work(what)) => (what, STALL),
                Some(Outstanding::Request) => {
                    ("the API server owes an answer".to_owned(), SCHEDULER_POLL)
                }
                Some(Outstanding::Scheduling(what)) => {
                    // After an error, such as a claim that its cache lacks, the scheduler waits for
                    // the date to move.
                    if self.has_stepped_backoff
                        && last_activity.1.max(last_round).elapsed() > BACKOFF_ROUND
                        && self.scheduler.has_pod_in_backoff().await?
                    {
                        self.context.clock.step(self.context.clock.now() + BACKOFF_ROUND);
                        last_round = Instant::now();
                    }
                    (what, SCHEDULER_POLL)
                }
            };
            if last_activity.1.elapsed() >= STALL {
                return Err(StepError::harness(format!(
                    "nothing has happened for {STALL:?}, and {what}"
                )));
            }
            last_awaited = what;
            tokio::select! {
                _ = activity.changed() => {}
                _ = idle_signals.changed() => {}
                () = tokio::time::sleep(patience) => {}
            }
        }
    }

    /// Waits for the work that is outstanding now. If that never finishes, a missed deadline was
    /// not the subject's fault. Later work does not count, since a subject may cause it without
    /// end.
    pub async fn await_backlog(&self) -> StepResult {
        let (began, mut undone) = (Instant::now(), self.backlog().await?);
        while let Some(what) = undone.first() {
            if began.elapsed() > BACKLOG {
                return Err(StepError::harness(format!(
                    "{} after a step failed, {what}",
                    short(BACKLOG)
                )));
            }
            tokio::time::sleep(BACKLOG_POLL).await;
            let now = self.backlog().await?;
            undone.retain(|what| now.contains(what));
        }
        Ok(())
    }

    /// Describes the outstanding work of the harness, the controllers and the scheduler.
    async fn backlog(&self) -> Result<Vec<String>, StepError> {
        let scheduling = self.scheduler.outstanding(false).await?;
        let all =
            [self.own_work(), controllers::outstanding(&self.context, &self.followed), scheduling];
        Ok(all.into_iter().flatten().collect())
    }

    /// `latest` is the moment up to which imminent timers count.
    async fn outstanding(
        &self,
        activity: u64,
        latest: Moment,
    ) -> Result<Option<Outstanding>, StepError> {
        if let Some(what) = self.own_work() {
            return Ok(Some(Outstanding::Work(what)));
        }
        if let Some(programs) = &self.programs {
            if programs.has_request_in_flight() {
                return Ok(Some(Outstanding::Request));
            }
            if let Some(due) = programs.imminent_timer().filter(|due| *due <= latest) {
                return Ok(Some(Outstanding::Timer(due)));
            }
        }
        // A tick that wrote nothing has given the control plane nothing to do.
        if self.quiet_at == Some(activity) {
            return Ok(None);
        }
        if let Some(what) = controllers::outstanding(&self.context, &self.followed) {
            return Ok(Some(Outstanding::Work(what)));
        }
        let is_stepped = self.context.clock.pace() == Pace::Stepped;
        let scheduling = self.scheduler.outstanding(is_stepped).await?;
        // The threads were looked at before these checks, and may have been given work since.
        let second_look = self.programs.as_ref().map(|_| Outstanding::SecondLook);
        Ok(scheduling.map(Outstanding::Scheduling).or(second_look))
    }

    /// Moves a stepped clock to the next timer, and waits until all is quiet again. Returns whether
    /// the clock has reached `limit`, with no timer left that is due by then.
    pub async fn step(&mut self, limit: Moment) -> Result<bool, StepError> {
        let wake = self.programs.as_ref().and_then(|it| it.participants.next_wake());
        let stop = wake.map_or(limit, |wake| wake.min(limit));
        let has_arrived = self.context.clock.step(stop) && stop == limit;
        self.settle().await?;
        Ok(has_arrived)
    }

    /// What the harness and the built-in components still have to do, if anything.
    fn own_work(&self) -> Option<String> {
        // The watches are checked first, because a delivered change has made its actors busy by
        // then.
        let lagging = self.context.kube.freshness.lagging();
        lagging
            .map(|kind| format!("a watch on {kind} is behind"))
            .or_else(|| self.context.clock.busy().map(|actor| format!("{actor} is still at work")))
    }
}
