//! One worker: it keeps a control plane, and takes jobs until there are none.

use std::{collections::HashSet, rc::Rc, sync::mpsc::Sender};

use super::{Event, Run, Verdict, proof};
use crate::cluster::{ClusterError, LocalCluster, Programs};

pub struct Worker<'a> {
    pub id: usize,
    pub run: &'a Run<'a>,
    programs: &'a Programs,
    events: Sender<Event>,
    cluster: Option<Rc<LocalCluster>>,
    /// Those of the last scenario on this cluster.
    pub earlier_objects: HashSet<String>,
}

impl<'a> Worker<'a> {
    pub fn new(id: usize, run: &'a Run<'a>, programs: &'a Programs, events: Sender<Event>) -> Self {
        Self { id, run, programs, events, cluster: None, earlier_objects: HashSet::new() }
    }

    pub fn tell(&self, event: Event) {
        // The listener outlives every worker.
        _ = self.events.send(event);
    }

    pub async fn work(mut self) {
        let run = self.run;
        let is_spare = self.id >= run.config.workers;
        let suits = |job: &usize| !is_spare || run.jobs[*job].scenario.needs.hpa;
        let take = || {
            let mut queue = run.queue.lock();
            queue.iter().position(suits).and_then(|place| queue.remove(place))
        };
        while run.queue.lock().iter().any(suits) {
            let cluster = match run.interrupted.run_until_cancelled(self.clean_cluster()).await {
                Some(Ok(cluster)) => cluster,
                Some(Err(error)) => {
                    // The other workers' control planes would fail in the same way.
                    if run.queue.lock().drain(..).count() > 0 {
                        self.tell(Event::Aborted(error.into()));
                    }
                    break;
                }
                None => break,
            };
            let Some(index) = take() else { break };
            let mut outcome = self.run_scenario(index, cluster).await;
            if let Verdict::Error(_) = outcome.verdict {
                self.discard_cluster().await;
            }
            if let Some(fault) = run.jobs[index].must_catch {
                outcome = proof::judge(outcome, fault, run.jobs[index].scenario.symptom.as_ref());
            }
            self.tell(Event::Finished { job: index, outcome: Box::new(outcome) });
        }
        self.tell(Event::Idle { worker: self.id });
        self.discard_cluster().await;
    }

    /// Resets the last control plane, or replaces it if that leaves anything behind.
    async fn clean_cluster(&mut self) -> Result<Rc<LocalCluster>, ClusterError> {
        if let Some(cluster) = self.cluster.clone() {
            let is_clean = tokio::select! {
                biased;
                _ = cluster.failure() => false,
                reset = cluster.reset() => reset.is_ok(),
            };
            if is_clean {
                return Ok(cluster);
            }
            self.discard_cluster().await;
        }
        let config = self.run.config;
        self.tell(Event::StartingCluster { worker: self.id });
        let cluster = Rc::new(LocalCluster::start(self.programs, &config.subject.manifests).await?);
        Ok(self.cluster.insert(cluster).clone())
    }

    async fn discard_cluster(&mut self) {
        if let Some(cluster) = self.cluster.take() {
            cluster.stop().await;
        }
    }
}
