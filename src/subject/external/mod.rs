//! Running a component that is a program: its start, its probes and its end.

mod addresses;
mod child;
mod container;
mod logs;
mod mismatch;
mod pod;
mod probes;
mod prometheus;
mod sandbox;

mod unwatched;

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::unwatched::Unwatched;
use self::{child::Child, mismatch::Mismatch, probes::Prober, sandbox::Sandbox};
use super::{SubjectError, aggregation, file::Program};
use crate::{
    cluster::Access,
    gateway::Gateway,
    k8s::{metrics::MetricsApi, object::Labels},
    providers::{Provider, Providers},
    record::{Abort, Crash},
    sim::{Context, Simulators},
    subject::Component,
    time::{
        duration::short,
        timeouts::{PROGRAM_SILENCE, PROGRAM_START, PROGRAM_STOP},
    },
};

const HEARTBEAT_PAUSE: Duration = Duration::from_secs(1);
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Where the programs of one scenario run.
#[derive(Clone)]
pub struct Site {
    pub context: Context,
    pub cluster: Access,
    pub gateway: Gateway,
    pub simulators: Simulators,
    pub providers: Providers,
}

impl Site {
    fn time_scale(&self) -> u32 {
        self.context.clock.pace().scale()
    }
}

/// What a step or a pod adds to the subject file's words.
#[derive(Clone, Default)]
pub struct Request {
    pub provider: Option<Provider>,
    /// Where it is to serve its admission webhooks, if it is to.
    pub webhook_port: Option<u16>,
    /// The metrics APIs that it is to serve in this scenario.
    pub metrics_apis: BTreeSet<MetricsApi>,
    pub args: Vec<String>,
    pub env: Labels,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Starting,
    Ready,
    Gone,
}

/// One run of a program. All that goes wrong with it is reported to the record.
#[derive(Clone)]
pub struct Supervisor(Arc<Shared>);

struct Shared {
    stage: watch::Sender<Stage>,
    stopping: CancellationToken,
    /// What is asked for, and what has come about.
    is_frozen: watch::Sender<bool>,
    stands_still: watch::Sender<bool>,
}

impl PartialEq for Supervisor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Why a run of a program has ended before it was asked to.
enum ProgramError {
    /// The program is at fault. The text completes a sentence about it.
    Crash(Crash, String),
    Harness(SubjectError),
    Mismatch(Mismatch),
}

impl<E: Into<SubjectError>> From<E> for ProgramError {
    fn from(error: E) -> Self {
        Self::Harness(error.into())
    }
}

impl Supervisor {
    /// Starts the component once all of `previous` are gone.
    pub(in crate::subject) fn start(
        site: &Site,
        component: Component,
        request: Request,
        is_manual: bool,
        previous: Vec<Self>,
    ) -> Self {
        let supervisor = Self(Arc::new(Shared {
            stage: watch::Sender::new(Stage::Starting),
            stopping: CancellationToken::new(),

            stands_still: watch::Sender::new(false),
            is_frozen: watch::Sender::new(false),
        }));
        let (this, site, tasks) = (supervisor.clone(), site.clone(), &site.context.tasks);
        tasks.spawn(async move {
            for previous in previous {
                previous.reaches(|stage| stage == Stage::Gone).await;
            }
            let life = async {
                let sandbox = Sandbox::prepare(&site, &component, &request).await?;
                tracing::info!(
                    "starting the {}: {:?} {:?}",
                    component.id,
                    sandbox.command,
                    sandbox.args
                );
                if is_manual {
                    this.leave_to_user(&site, &sandbox).await
                } else {
                    this.live(&site, &component.program, &sandbox).await
                }
            };
            match life.await {
                Ok(()) => tracing::info!("the {} has stopped", component.id),
                Err(error) => site.context.record.abort(match error {
                    ProgramError::Crash(crash, how) => {
                        Abort::Crash { component: component.id, crash, how }
                    }
                    ProgramError::Mismatch(mismatch) => Abort::harness(mismatch),
                    ProgramError::Harness(error) => Abort::harness(error),
                }),
            }
            this.0.stage.send_replace(Stage::Gone);
        });
        supervisor
    }

    /// Waits until it is ready, or, once it has been told to stop, until it is gone.
    pub async fn steady(&self) {
        self.reaches(|stage| stage != Stage::Starting).await;
        if self.0.stopping.is_cancelled() {
            self.reaches(|stage| stage == Stage::Gone).await;
        }
    }

    /// One that was ready must first show that it still is alive, since its silence until now may
    /// have passed for good behaviour.
    pub fn stop(&self) {
        self.0.stopping.cancel();
        self.set_frozen(false);
    }

    pub async fn freeze(&self) -> Frozen {
        let frozen = Frozen(self.clone());
        self.set_frozen(true);
        let (mut asked, mut actual) =
            (self.0.is_frozen.subscribe(), self.0.stands_still.subscribe());
        tokio::select! {
            _ = actual.wait_for(|stands_still| *stands_still) => {}
            _ = asked.wait_for(|is_frozen| !is_frozen) => {}
            () = self.reaches(|stage| stage == Stage::Gone) => {}
        }
        frozen
    }

    fn set_frozen(&self, frozen: bool) {
        // One that is starting or stopping is on a deadline.
        let is_steady = *self.0.stage.borrow() == Stage::Ready && !self.0.stopping.is_cancelled();
        self.0
            .is_frozen
            .send_if_modified(|own| std::mem::replace(own, frozen && is_steady) != *own);
    }

    /// With no child, there is nothing to hold.
    async fn obey_freezes(&self, child: Option<&Child>) -> Infallible {
        let mut asked = self.0.is_frozen.subscribe();
        loop {
            let frozen = *asked.borrow_and_update();
            if frozen != *self.0.stands_still.borrow() {
                // Nobody may take it for still while it thaws.
                self.0.stands_still.send_replace(false);
                if let Some(child) = child {
                    child.set_frozen(frozen).await;
                }
                self.0.stands_still.send_replace(frozen);
            }
            _ = asked.changed().await;
        }
    }

    async fn reaches(&self, wanted: impl Fn(Stage) -> bool) {
        _ = self.0.stage.subscribe().wait_for(|stage| wanted(*stage)).await;
    }

    async fn leave_to_user(&self, site: &Site, sandbox: &Sandbox) -> Result<(), ProgramError> {
        if sandbox.serves_metrics() {
            aggregation::announce(
                &site.context,
                &sandbox.component,
                site.context.expose(sandbox.port.number).await?,
                &sandbox.metrics_apis,
            )
            .await?;
        }
        site.context.record.push(crate::record::Change::Notice(format!(
            "Start the {} with:\n  {}",
            sandbox.component,
            sandbox.shell_command()
        )));
        self.0.stage.send_replace(Stage::Ready);
        self.0.stopping.run_until_cancelled(self.obey_freezes(None)).await;
        Ok(())
    }

    async fn live(
        &self,
        site: &Site,
        program: &Program,
        sandbox: &Sandbox,
    ) -> Result<(), ProgramError> {
        let (child, output) = Child::start(site, program, sandbox).await?;
        let prober = Prober::new(site, sandbox, child.pod())?;

        let crash = async {
            // Its last words usually say why, so they are read first; but not for ever, since
            // something that it started may hold the pipe open.
            let last_words = async {
                child.exited().await;
                tokio::time::sleep(LAST_WORDS).await;
            };
            tokio::select! {
                read = logs::capture(output, &sandbox.component, &site.context.record) => read.map_err(|how| ProgramError::Crash(Crash::FloodedLog, how))?,
                () = last_words => {}
            }
            // A process may close its output. Any other log that ends has been cut, and silence would pass for proof.
            if !matches!(child, Child::Process(_))
                && tokio::time::timeout(PROGRAM_SILENCE, child.exited()).await.is_err()
            {
                return Err(SubjectError::LogLost.into());
            }
            Err(ProgramError::Crash(
                Crash::Exited,
                format!("exited by itself ({})", child.exited().await),
            ))
        };
        tokio::pin!(crash);
        tokio::select! {
            biased;
            // It comes first, so that it is reading the record before the first line is captured.
            mismatch = mismatch::foreign_node(site, &sandbox.component) => return Err(ProgramError::Mismatch(mismatch)),
            crashed = &mut crash => return crashed,
            watched = self.watch(site, program, sandbox, &prober) => watched?,
            never = self.obey_freezes(Some(&child)) => match never {},
        }
        // Its output is still read, or a full pipe could keep it from ending.
        let (has_ended, _) =
            tokio::join!(child.terminate(PROGRAM_STOP), tokio::time::timeout(PROGRAM_STOP, crash));
        if has_ended? {
            Ok(())
        } else {
            Err(ProgramError::Crash(
                Crash::IgnoredSigterm,
                format!("ignored SIGTERM for {}, and was killed", short(PROGRAM_STOP)),
            ))
        }
    }

    /// Returns when it has been told to stop, and the program has shown since then that it is alive.
    async fn watch(
        &self,
        site: &Site,
        program: &Program,
        sandbox: &Sandbox,
        prober: &Prober<'_>,
    ) -> Result<(), ProgramError> {
        let limit = program.start_timeout.map_or(PROGRAM_START, |span| span.0);
        let start = async {
            prober.first(program.ready.as_ref()).await;
            if sandbox.serves_metrics() {
                aggregation::register(
                    &site.context,
                    &sandbox.component,
                    prober.address().await?,
                    &sandbox.metrics_apis,
                )
                .await?;
            }
            prober.contact().await;
            Ok::<_, ProgramError>(())
        };
        let Some(started) =
            self.0.stopping.run_until_cancelled(tokio::time::timeout(limit, start)).await
        else {
            return Ok(());
        };
        started.map_err(|_| match prober.unserved_api() {
            Some(mismatch) => ProgramError::Mismatch(mismatch),
            None => ProgramError::Crash(
                Crash::NeverReady,
                prober.why_not_ready(program.ready.as_ref(), limit),
            ),
        })??;
        tracing::info!("the {} is ready", sandbox.component);
        self.0.stage.send_replace(Stage::Ready);

        let limit = PROGRAM_SILENCE
            + Duration::from_secs(60) / site.time_scale()
            + program.latency.map_or(Duration::ZERO, |span| span.0);
        let (mut frozen, mut silence) = (self.0.is_frozen.subscribe(), Duration::ZERO);
        loop {
            _ = frozen.wait_for(|frozen| !frozen).await;
            let (is_last, began) = (self.0.stopping.is_cancelled(), std::time::Instant::now());
            tokio::select! {
                () = prober.next(program.heartbeat.as_ref()) => silence = Duration::ZERO,
                // The time in which we hold it still is not held against it.
                _ = frozen.changed() => {
                    silence += began.elapsed();
                    continue;
                }
                () = tokio::time::sleep(limit.saturating_sub(silence)) => {
                    let lacking = prober.lacking(program.heartbeat.as_ref());
                    return Err(ProgramError::Crash(Crash::Hung, format!("hangs: {lacking} for {}", short(limit))));
                }
            }
            if is_last {
                return Ok(());
            }
            _ = tokio::time::timeout(HEARTBEAT_PAUSE, self.0.stopping.cancelled()).await;
        }
    }
}

/// The program runs again when this is dropped.
pub struct Frozen(Supervisor);

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.set_frozen(false);
    }
}
