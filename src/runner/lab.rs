//! Running batches of scenarios on clusters that stay up in between, for a caller that decides
//! from each batch what to run next.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::{
    record::View,
    session::{Config, Outcome, Pool, PoolEvent, Session, SessionMode},
    suite::Scenario,
    world::StepError,
};

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    #[error("it was interrupted")]
    Interrupted,
    #[error(transparent)]
    Cluster(#[from] StepError),
}

/// The clusters of one subject.
pub struct Lab<'a> {
    pool: Pool,
    pub workers: usize,
    runtime: &'a Handle,
}

impl<'a> Lab<'a> {
    pub fn open(
        config: &Config,
        workers: usize,
        needs_metrics: bool,
        runtime: &'a Handle,
        interrupted: &CancellationToken,
    ) -> Result<Self, LabError> {
        let opening = Pool::open(config.clone(), workers, needs_metrics, interrupted.clone());
        let pool = runtime.block_on(interrupted.run_until_cancelled(opening));
        Ok(Self { pool: pool.ok_or(LabError::Interrupted)??, workers, runtime })
    }

    pub fn config(&self) -> &Config {
        &self.pool.config
    }

    /// Runs each scenario once, those with the longest `length` first, so that no worker is left
    /// with one while the others idle. `look` gets a scenario's place and its last view.
    pub fn run<T: Default + Send>(
        &self,
        scenarios: &[Arc<Scenario>],
        length: impl Fn(usize) -> u32,
        look: impl Fn(usize, &View) -> T + Sync,
    ) -> Result<Vec<(Outcome, T)>, LabError> {
        let mut queue = Vec::from_iter(0..scenarios.len());
        queue.sort_by_key(|it| (scenarios[*it].needs.stake(), length(*it)));
        let (queue, trials) = (Mutex::new(queue), Mutex::new(BTreeMap::new()));
        let next = || queue.lock().pop();
        let work = || {
            while let Some(place) = next() {
                let mut seen = T::default();
                let mut look = |view: &View| seen = look(place, view);
                let run =
                    self.runtime.block_on(Box::pin(self.run_one(&scenarios[place], &mut look)));
                if run.is_err() {
                    queue.lock().clear();
                }
                trials.lock().insert(place, run.map(|outcome| (outcome, seen)));
            }
        };
        // Steps are not `Send`, so each worker has a thread of its own.
        std::thread::scope(|scope| (0..self.workers).for_each(|_| _ = scope.spawn(work)));
        if self.pool.interrupted.is_cancelled() {
            return Err(LabError::Interrupted);
        }
        trials.into_inner().into_values().collect()
    }

    async fn run_one(
        &self,
        scenario: &Scenario,
        look: &mut dyn FnMut(&View),
    ) -> Result<Outcome, LabError> {
        let mut lease = self.pool.lease(&drop).await?.ok_or(LabError::Interrupted)?;
        let mode = SessionMode::Judged { fault: None };
        let mut session = match Session::start(&self.pool, &mut lease, &scenario.needs, mode).await
        {
            Ok(session) => session,
            Err(outcome) => return Ok(*outcome),
        };
        for (index, step) in scenario.steps.iter().enumerate() {
            session.step(index, step).await;
        }
        look(session.world.view());
        Ok(session.finish(&mut lease, Some(scenario), false).await)
    }

    /// Stops the clusters.
    pub fn close(&self, tell: &dyn Fn(PoolEvent)) {
        self.runtime.block_on(self.pool.close(tell));
    }
}
