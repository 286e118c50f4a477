//! One scenario, run step by step.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use super::{
    Error, ErrorKind, Harness,
    runtime::{RUNTIME, within},
};
use crate::{session::Lease, steps::History, suite::Scenario};

/// A scenario that has been started on a cluster of its own. Only [`Self::finish`] says that it has
/// passed, because the invariants, and the steps that say that something never happens, cover the
/// whole scenario.
#[must_use = "a scenario has no verdict until `finish` is called"]
pub struct Session {
    scenario: Scenario,
    next_step: usize,
    /// The running scenario, or the error that has ended it. It is boxed because cucumber copies
    /// its `World` many times on the stack, of which a test's thread has only 2 MiB.
    state: Result<Box<Running>, Error>,
    kubeconfig: PathBuf,
    /// This comes last, so that the cluster has been given back before the pool is closed.
    _harness: Harness,
}

/// A scenario that has not ended.
struct Running {
    /// The engine that holds the world and runs one step. This file adds the position among the steps.
    session: crate::session::Session,
    lease: Lease,
}

impl Session {
    pub(super) fn new(
        harness: Harness,
        scenario: Scenario,
        lease: Lease,
        session: crate::session::Session,
    ) -> Self {
        let kubeconfig = lease.access().kubeconfig.clone();
        Self {
            scenario,
            next_step: 0,
            state: Ok(Box::new(Running { session, lease })),
            kubeconfig,
            _harness: harness,
        }
    }

    /// Runs the next step, and returns whether there was one. After an error the cluster has been
    /// given back, and every call returns that error again.
    pub async fn step(&mut self) -> Result<bool, Error> {
        let running = self.state.as_mut().map_err(|error| error.clone())?;
        let Some(placed) = self.scenario.steps.get(self.next_step) else { return Ok(false) };
        // If this future is dropped half-way, the next call runs the step again and skips nothing.
        within(running.session.step(self.next_step, placed)).await;
        self.next_step += 1;
        if running.session.has_ended() {
            self.conclude().await?;
        }
        Ok(true)
    }

    /// Runs the steps that are left, waits out the steps that say that something never happens,
    /// and gives the verdict.
    pub async fn finish(mut self) -> Result<(), Error> {
        while self.step().await? {}
        self.conclude().await
    }

    /// The path of a kubeconfig with every right in the scenario's cluster.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// What has happened so far. The error is the one that has ended the scenario.
    pub fn history(&mut self) -> Result<History, Error> {
        Ok(History::of(
            &mut self.state.as_mut().map_err(|error| error.clone())?.session.world.driver,
        ))
    }

    /// Does what [`Self::step`] does. If the caller's thread stands still for long after `since`,
    /// which would give the subject more time than the steps allow, the scenario gets no verdict.
    pub(crate) async fn step_promptly(&mut self, since: Instant) -> Result<bool, Error> {
        let running = self.state.as_mut().map_err(|error| error.clone())?;
        let watch = running.session.world.driver.stall_detector.watch_caller(since);
        tokio::select! {
            biased;
            () = within(watch) => unreachable!("the watch never ends"),
            result = self.step() => result,
        }
    }

    /// The index of the step that [`Self::step`] would run.
    pub(crate) fn next_step(&self) -> usize {
        self.next_step
    }

    /// Gets the verdict and gives the cluster back. From its start on, `state` is an error, so that
    /// nothing can go on with a scenario whose conclusion was cancelled.
    async fn conclude(&mut self) -> Result<(), Error> {
        let cut_short = Error::new(ErrorKind::Errored, "the session was cut short as it finished");
        let Running { session, mut lease } = *std::mem::replace(&mut self.state, Err(cut_short))?;
        let keeps_evidence_of_pass = false;
        let outcome = session.finish(&mut lease, Some(&self.scenario), keeps_evidence_of_pass);
        let outcome = within(Box::pin(outcome)).await;
        let Some(error) = Error::of(&self.scenario, outcome) else { return Ok(()) };
        self.state = Err(error.clone());
        Err(error)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // An emulator's container can be removed only within a runtime.
        let _runtime = RUNTIME.enter();
        self.state = Err(Error::new(ErrorKind::Errored, "the session was dropped"));
    }
}
