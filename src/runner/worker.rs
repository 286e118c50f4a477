//! One worker: it keeps a cluster, and takes jobs until there are none.

use std::{
    collections::{HashSet, VecDeque},
    rc::Rc,
    sync::{atomic::Ordering, mpsc::Sender},
};

use super::{Event, Job, Outcome, Run, Verdict, proof};
use crate::{
    cluster::{Choice, Cluster, Programs},
    sys::error::describe,
    world::StepError,
};

pub struct Worker<'a> {
    pub id: usize,
    pub run: &'a Run<'a>,
    programs: &'a Programs,
    events: Sender<Event>,
    cluster: Option<Rc<Cluster>>,
    /// A scenario has run on it since its last reset.
    is_used: bool,
    /// Those of the last scenario on this cluster.
    pub earlier_objects: HashSet<String>,
}

impl<'a> Worker<'a> {
    pub fn new(id: usize, run: &'a Run<'a>, programs: &'a Programs, events: Sender<Event>) -> Self {
        Self {
            id,
            run,
            programs,
            events,
            cluster: None,
            is_used: false,
            earlier_objects: HashSet::new(),
        }
    }

    pub fn tell(&self, event: Event) {
        // The listener outlives every worker.
        _ = self.events.send(event);
    }

    pub async fn work(mut self) {
        let run = self.run;
        let is_spare = self.id >= run.config.workers;
        let suits = |job: &usize| !is_spare || run.jobs[*job].scenario.needs.hpa;
        // The slow jobs come first, and mostly wait. So one worker begins with the busy ones.
        let goes_backwards =
            self.id == 0 && run.workers > run.config.workers && !run.config.keep_order;
        let take = || {
            let mut queue = run.queue.lock();
            match goes_backwards {
                true => queue.pop_back(),
                false => queue.iter().position(suits).and_then(|place| queue.remove(place)),
            }
        };
        while run.queue.lock().iter().any(suits) && !run.interrupted.is_cancelled() {
            let cluster = match self.clean_cluster().await {
                Ok(Some(cluster)) if !run.interrupted.is_cancelled() => cluster,
                Ok(_) => break,
                Err(error) => {
                    // The other workers' clusters would fail in the same way.
                    match (run.queue.lock().drain(..).count(), error) {
                        (0, StepError::Harness(why))
                            if !matches!(run.config.cluster, Choice::Local) =>
                        {
                            self.tell(Event::Untidy(why))
                        }
                        (0, _) => {}
                        (_, error) => self.tell(Event::Aborted(error)),
                    }
                    break;
                }
            };
            let Some(index) = take() else { break };
            let (policy, kubeconfig) = (run.config.policy, cluster.access().kubeconfig.clone());
            let outcome = policy.apply(&run.jobs[index], self.run_job(index, cluster).await);
            let keeps =
                policy.keeps(&outcome.verdict) && !run.has_kept.swap(true, Ordering::SeqCst);
            let stops = keeps || policy.stops_at(&outcome.verdict);
            let rest = if stops { std::mem::take(&mut *run.queue.lock()) } else { VecDeque::new() };
            self.tell(Event::Finished { job: index, outcome: Box::new(outcome) });
            rest.into_iter().for_each(|job| self.tell(Event::left_out(job)));
            if keeps {
                self.tell(Event::Idle { worker: self.id });
                self.tell(Event::Kept { kubeconfig });
                run.interrupted.cancelled().await;
            }
        }
        self.tell(Event::Idle { worker: self.id });
        self.discard_cluster().await;
    }

    async fn run_job(&mut self, index: usize, cluster: Rc<Cluster>) -> Outcome {
        let Job { scenario, must_catch, .. } = &self.run.jobs[index];
        if let Some(why) =
            self.run.config.lack_of_cluster(&scenario.needs, scenario.since, cluster.access())
        {
            return Outcome::new(Verdict::Skipped(why));
        }
        self.is_used = true;
        let is_cheap = matches!(*cluster, Cluster::Local(_));
        let outcome = Box::pin(self.run_scenario(index, cluster)).await;
        if is_cheap && matches!(outcome.verdict, Verdict::Error(_)) {
            self.discard_cluster().await;
        }
        match must_catch {
            Some(fault) => proof::judge(outcome, *fault, scenario.symptom.as_ref()),
            None => outcome,
        }
    }

    /// Resets the last cluster, or replaces it if that leaves anything behind.
    async fn clean_cluster(&mut self) -> Result<Option<Rc<Cluster>>, StepError> {
        let (run, is_used) = (self.run, std::mem::take(&mut self.is_used));
        if let Some(cluster) = self.cluster.clone() {
            let reset = tokio::select! {
                biased;
                () = run.interrupted.cancelled() => return Ok(None),
                lost = cluster.failure() => Err(lost),
                reset = async { if is_used { cluster.reset().await } else { Ok(()) } } => reset,
            };
            let Err(error) = reset else { return Ok(Some(cluster)) };
            self.tell(Event::Notice(format!(
                "Starting anew, because a reset failed: {}",
                describe(&error)
            )));
            self.discard_cluster().await;
        }
        self.tell(Event::StartingCluster { worker: self.id });
        let tell = |text| self.tell(Event::Notice(text));
        let cluster =
            run.config.start_cluster(self.programs, run.workers, run.interrupted, &tell).await?;
        self.cluster = cluster.map(Rc::new);
        Ok(self.cluster.clone())
    }

    async fn discard_cluster(&mut self) {
        if let Some(cluster) = self.cluster.take()
            && let Err(error) = cluster.stop().await
        {
            self.tell(Event::Untidy(describe(&error)));
        }
    }
}
