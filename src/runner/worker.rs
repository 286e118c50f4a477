//! One worker, which takes jobs until there are none and runs each on a leased cluster.

use std::{
    collections::VecDeque,
    sync::{atomic::Ordering, mpsc::Sender},
};

use super::{Event, Job, Run, proof, slowdown_notice};
use crate::{
    cluster::Choice,
    session::{Lease, Outcome, PoolEvent, Session, SessionMode},
    sys::error::describe,
    world::{Requirement, StepError},
};

pub struct Worker<'a> {
    pub id: usize,
    pub run: &'a Run<'a>,
    pub events: Sender<Event>,
}

impl Worker<'_> {
    pub async fn work(&self) {
        let (Run { pool, queue, .. }, mut has_leased) = (self.run, false);
        while queue.lock().iter().any(|job| self.suits(*job)) && !pool.interrupted.is_cancelled() {
            has_leased = false;
            let mut lease = match pool.lease(&|event| self.relay(event)).await {
                Ok(Some(lease)) => lease,
                Ok(None) => break,
                Err(error) => {
                    self.abort_run(error);
                    break;
                }
            };
            has_leased = true;
            let Some(index) = self.take_job() else { break };
            let outcome = Box::pin(self.run_job(index, &mut lease)).await;
            self.report(index, outcome, &lease).await;
        }
        self.tell(Event::Idle { worker: self.id });
        if has_leased {
            pool.shrink(&|event| self.relay(event)).await;
        }
    }

    pub fn relay(&self, event: PoolEvent) {
        self.tell(match event {
            PoolEvent::StartingCluster => Event::StartingCluster { worker: self.id },
            PoolEvent::Notice(text) => Event::Notice(text),
            PoolEvent::CleanupFailed(text) => Event::CleanupFailed(text),
        });
    }

    fn tell(&self, event: Event) {
        // The listener outlives every worker.
        _ = self.events.send(event);
    }

    /// Whether this worker may take the job. A spare worker takes only scenarios with an HPA.
    fn suits(&self, job: usize) -> bool {
        self.id < self.run.schedule.workers
            || self.run.jobs[job].scenario.needs.has(&Requirement::HpaController)
    }

    fn take_job(&self) -> Option<usize> {
        let (Run { schedule, workers, pool, .. }, mut queue) = (self.run, self.run.queue.lock());
        if pool.interrupted.is_cancelled() {
            return None;
        }
        // The queue begins with the slow jobs, which mostly wait. So one worker starts from the
        // other end, with the CPU-bound jobs.
        if self.id == 0 && *workers > schedule.workers && !schedule.keep_order {
            return queue.pop_back();
        }
        let place = queue.iter().position(|job| self.suits(*job))?;
        queue.remove(place)
    }

    /// Gives up the remaining jobs, because the other workers' clusters would fail in the same way.
    fn abort_run(&self, error: StepError) {
        match (self.run.queue.lock().drain(..).count(), error) {
            (0, StepError::Harness(error))
                if !matches!(self.run.pool.config.cluster, Choice::Local) =>
            {
                self.tell(Event::CleanupFailed(describe(&error)))
            }
            (0, _) => {}
            (_, error) => self.tell(Event::Aborted(error)),
        }
    }

    async fn run_job(&self, job: usize, lease: &mut Lease) -> Outcome {
        let (Job { scenario, must_catch, .. }, policy) =
            (&self.run.jobs[job], self.run.schedule.policy);
        let mode = SessionMode::Judged { fault: *must_catch };
        let mut session = match Session::start(&self.run.pool, lease, &scenario.needs, mode).await {
            Ok(session) => session,
            Err(outcome) => return *outcome,
        };
        // Only now is it known which clock the subject's programs can follow.
        let notice = slowdown_notice(&self.run.pool.config, &scenario.needs);
        if let Some(notice) = notice.filter(|it| self.run.notices.lock().insert(it.clone())) {
            self.tell(Event::Notice(notice));
        }
        for (step, placed) in scenario.steps.iter().enumerate() {
            if session.has_ended() {
                break;
            }
            self.tell(Event::Step { worker: self.id, job, step });
            session.step(step, placed).await;
        }
        let outcome = session.finish(lease, Some(scenario), policy.keep_evidence).await;
        match must_catch {
            Some(fault) => proof::judge(outcome, *fault, scenario.symptom.as_ref()),
            None => outcome,
        }
    }

    /// Reports a job's outcome, and stops the run or keeps the cluster if the policy says so.
    async fn report(&self, job: usize, outcome: Outcome, lease: &Lease) {
        let (run, policy) = (self.run, self.run.schedule.policy);
        let outcome = policy.apply(&run.jobs[job], outcome);
        let keeps = policy.keeps(&outcome.verdict) && !run.has_kept.swap(true, Ordering::SeqCst);
        let stops = keeps || policy.stops_at(&outcome.verdict);
        let rest = if stops { std::mem::take(&mut *run.queue.lock()) } else { VecDeque::new() };
        self.tell(Event::Finished { job, outcome: Box::new(outcome) });
        rest.into_iter().for_each(|job| self.tell(Event::left_out(job)));
        if keeps {
            self.tell(Event::Idle { worker: self.id });
            self.tell(Event::Kept { kubeconfig: lease.access().kubeconfig.clone() });
            run.pool.interrupted.cancelled().await;
        }
    }
}
