//! Running a component that is a program: its start, its probes and its end.

mod addresses;
mod child;
mod container;
mod liveness;
mod logs;
mod mismatch;
mod pod;
mod probes;
mod prometheus;
mod sandbox;
mod starvation;
mod unwatched;

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use futures::{FutureExt, future::FusedFuture};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::{
    child::Child,
    liveness::{Liveness, STEPPED_HEARTBEAT_PAUSE},
    mismatch::Mismatch,
    probes::Prober,
    sandbox::Sandbox,
};
pub use self::{
    starvation::{Starvation, Starved},
    unwatched::Unwatched,
};
use super::{SubjectError, aggregation, exits::Ending, file::Program};
use crate::{
    cluster::Access,
    gateway::Gateway,
    k8s::{metrics::MetricsApi, object::Labels},
    participants::{Defect, Participants},
    providers::{Provider, Providers},
    record::{Abort, Crash, Cursor},
    sim::{Context, Simulators},
    subject::Component,
    time::{
        Moment, Pace,
        duration::short,
        timeouts::{PROGRAM_SILENCE, PROGRAM_STOP},
    },
};

/// How long a program's output is still read after it has exited.
const LOG_DRAIN_TIME: Duration = Duration::from_millis(250);

/// The cluster, gateway, simulators and providers that one scenario's components run against.
#[derive(Clone)]
pub struct Site {
    pub context: Context,
    pub cluster: Access,
    pub gateway: Gateway,
    pub simulators: Simulators,
    pub providers: Providers,
    pub starvation: Starvation,
}

impl Site {
    fn time_scale(&self) -> u32 {
        self.context.clock.pace().scale()
    }

    /// The participants that a program joins, if the clock is stepped.
    fn participants(&self) -> Option<&Participants> {
        self.cluster.participants.as_ref().ok().filter(|_| self.context.clock.watches_threads())
    }

    /// Resolves when a program has had `limit` to start. On the stepped clock that much must have
    /// passed in wall time and in scenario time, so that a busy machine fails no program.
    pub(in crate::subject) async fn start_limit(&self, limit: Duration) {
        let clock = &self.context.clock;
        let scenario_time = async {
            if clock.watches_threads() {
                clock.sleep(limit).await;
            }
        };
        tokio::join!(tokio::time::sleep(limit), scenario_time);
    }
}

/// What a step or a pod adds to the subject file's definition when it starts a program.
#[derive(Clone, Default)]
pub struct Request {
    /// The provider to run for. Only the program that scales node groups has one.
    pub provider: Option<Provider>,
    /// The port for the program's admission webhooks. `None` leaves the webhooks off.
    pub webhook_port: Option<u16>,
    /// The metrics APIs that the program is to serve in this scenario.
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

/// Supervises one run of a program, and reports any failure of it to the record.
#[derive(Clone)]
pub struct Supervisor(Arc<Shared>);

/// The state that a supervisor's handles share with its task.
struct Shared {
    component: Component,
    request: Request,
    is_manual: bool,
    killing: CancellationToken,
    stage: watch::Sender<Stage>,
    stopping: CancellationToken,
    /// Whether the program has been asked to freeze.
    freeze_requested: watch::Sender<bool>,
    /// Whether the freeze has taken effect.
    is_frozen: watch::Sender<bool>,
    /// When the program last gave a heartbeat, on the stepped clock.
    last_heartbeat: watch::Sender<Moment>,
}

impl PartialEq for Supervisor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Why a run of a program has ended before it was asked to.
enum ProgramError {
    /// The program is at fault. The text completes a sentence that begins with its name.
    Crash(Crash, String),
    Harness(SubjectError),
    Mismatch(Mismatch),
    OffClock(Defect),
}

impl From<Defect> for ProgramError {
    fn from(defect: Defect) -> Self {
        match defect {
            Defect::Stopped => Self::Crash(Crash::Hung, format!("hangs: it {defect}")),
            defect => Self::OffClock(defect),
        }
    }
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
            component: component.clone(),
            request: request.clone(),
            is_manual,
            killing: CancellationToken::new(),
            stage: watch::Sender::new(Stage::Starting),
            stopping: CancellationToken::new(),
            last_heartbeat: watch::Sender::new(Moment::MAX),
            is_frozen: watch::Sender::new(false),
            freeze_requested: watch::Sender::new(false),
        }));
        let (this, site, tasks) = (supervisor.clone(), site.clone(), &site.context.tasks);
        tasks.spawn(async move {
            for previous in previous {
                previous.reaches(|stage| stage == Stage::Gone).await;
            }
            let since = Cursor::at_end(&site.context.record);
            let life = async {
                let sandbox = Sandbox::prepare(&site, &component, &request).await?;
                tracing::info!(
                    "starting the {}: {:?} {:?}",
                    component.id,
                    sandbox.command,
                    sandbox.args
                );
                if is_manual {
                    this.run_manually(&site, &sandbox).await
                } else {
                    this.run_program(&site, &component.program, &sandbox).await
                }
            };
            match life.await {
                Ok(()) => tracing::info!("the {} has stopped", component.id),
                Err(error) => site.context.record.abort(match error {
                    ProgramError::Crash(crash, how) => {
                        let was_ready = *this.0.stage.borrow() == Stage::Ready;
                        let at = site.context.clock.now();
                        Ending { component: component.id, since, was_ready, at }.abort(crash, how)
                    }
                    ProgramError::Mismatch(mismatch) => Abort::harness(mismatch),
                    ProgramError::OffClock(defect) => {
                        Abort::OffClock { program: format!("the {}", component.id), defect }
                    }
                    ProgramError::Harness(SubjectError::PrometheusOffClock(defect)) => {
                        Abort::OffClock { program: "Prometheus".to_owned(), defect }
                    }
                    ProgramError::Harness(error) => Abort::harness(error),
                }),
            }
            this.0.stage.send_replace(Stage::Gone);
        });
        supervisor
    }

    pub(in crate::subject) fn name(&self) -> &str {
        &self.0.component.id.name
    }

    /// Kills the program, and returns the supervisor of its next run.
    pub(in crate::subject) fn kill_and_restart(&self, site: &Site) -> Self {
        let Shared { component, request, is_manual, killing, .. } = &*self.0;
        killing.cancel();
        self.stop();
        Self::start(site, component.clone(), request.clone(), *is_manual, vec![self.clone()])
    }

    /// Waits until the program is ready or gone. If it has been told to stop, waits until it is
    /// gone.
    pub async fn steady(&self) {
        self.reaches(|stage| stage != Stage::Starting).await;
        if self.0.stopping.is_cancelled() {
            self.reaches(|stage| stage == Stage::Gone).await;
        }
    }

    /// Tells the program to stop. If it was ready, it must first give one more heartbeat, since a
    /// hung program could have passed a scenario that expects nothing to happen.
    pub fn stop(&self) {
        self.0.stopping.cancel();
        self.set_frozen(false);
    }

    /// If the program's heartbeat is overdue at `now`, waits until it comes or the program is gone.
    pub async fn overdue_heartbeat(&self, now: Moment) {
        let mut heartbeats = self.0.last_heartbeat.subscribe();
        let is_recent = |last: &Moment| now.saturating_sub(*last) < STEPPED_HEARTBEAT_PAUSE * 2;
        tokio::select! {
            _ = heartbeats.wait_for(is_recent) => {}
            () = self.reaches(|stage| stage == Stage::Gone) => {}
        }
    }

    /// Suspends the program until the guard is dropped, unless it is starting or stopping.
    pub async fn freeze(&self) -> Frozen {
        let frozen = Frozen(self.clone());
        self.set_frozen(true);
        let (mut asked, mut actual) =
            (self.0.freeze_requested.subscribe(), self.0.is_frozen.subscribe());
        tokio::select! {
            _ = actual.wait_for(|is_frozen| *is_frozen) => {}
            _ = asked.wait_for(|freeze_requested| !freeze_requested) => {}
            () = self.reaches(|stage| stage == Stage::Gone) => {}
        }
        frozen
    }

    fn set_frozen(&self, frozen: bool) {
        // A program that is starting or stopping has a deadline to meet, so it is never frozen.
        let is_steady = *self.0.stage.borrow() == Stage::Ready && !self.0.stopping.is_cancelled();
        self.0
            .freeze_requested
            .send_if_modified(|own| std::mem::replace(own, frozen && is_steady) != *own);
    }

    /// Freezes and thaws the child as requested. With no child, it only acknowledges each request.
    async fn apply_freezes(&self, child: Option<&Child>) -> Infallible {
        let mut asked = self.0.freeze_requested.subscribe();
        loop {
            let frozen = *asked.borrow_and_update();
            if frozen != *self.0.is_frozen.borrow() {
                // Cleared first, so that no caller takes the program for frozen while it thaws.
                self.0.is_frozen.send_replace(false);
                if let Some(child) = child {
                    child.set_frozen(frozen).await;
                }
                self.0.is_frozen.send_replace(frozen);
            }
            _ = asked.changed().await;
        }
    }

    async fn reaches(&self, wanted: impl Fn(Stage) -> bool) {
        _ = self.0.stage.subscribe().wait_for(|stage| wanted(*stage)).await;
    }

    /// Tells the user the command that starts the program, and waits for the order to stop.
    async fn run_manually(&self, site: &Site, sandbox: &Sandbox) -> Result<(), ProgramError> {
        if sandbox.serves_metrics() {
            aggregation::create_api_services(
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
        self.0.stopping.run_until_cancelled(self.apply_freezes(None)).await;
        Ok(())
    }

    /// Starts the program, probes it until it is told to stop, and then terminates it.
    async fn run_program(
        &self,
        site: &Site,
        program: &Program,
        sandbox: &Sandbox,
    ) -> Result<(), ProgramError> {
        let (child, output) = Child::start(site, program, sandbox).await?;
        let prober = Prober::new(site, sandbox, child.pod())?;
        let liveness = Liveness { supervisor: self, site, program, sandbox, child: &child, prober };

        let crash = async {
            // The last log lines usually explain an exit, so they are read first. The wait is
            // limited, since a child of the program may hold the pipe open.
            let log_drained = async {
                child.exited().await;
                tokio::time::sleep(LOG_DRAIN_TIME).await;
            };
            tokio::select! {
                read = logs::capture(output, &sandbox.component, &site.context.record) => read.map_err(|how| ProgramError::Crash(Crash::FloodedLog, how))?,
                () = log_drained => {}
            }
            // A process may close its own output. If the log of a running container or pod ends,
            // the connection broke, and the missing lines could make a step pass.
            if !matches!(child, Child::Process(..))
                && tokio::time::timeout(PROGRAM_SILENCE, child.exited()).await.is_err()
            {
                return Err(SubjectError::LogLost.into());
            }
            Err(ProgramError::Crash(
                Crash::Exited,
                format!("exited by itself ({})", child.exited().await),
            ))
        };
        let mut crash = std::pin::pin!(crash.fuse());
        let clock = &site.context.clock;
        let mut starvation = std::pin::pin!(async {
            let Some(process) = child.pid().filter(|_| clock.pace() != Pace::Stepped) else {
                return std::future::pending().await;
            };
            site.starvation.watch(sandbox.component.to_string(), process, clock).await
        });
        tokio::select! {
            biased;
            // This branch comes first, so that it follows the record before any line is captured.
            mismatch = mismatch::foreign_node(site, &sandbox.component) => return Err(ProgramError::Mismatch(mismatch)),
            () = self.0.killing.cancelled() => {
                child.kill().await;
                _ = tokio::time::timeout(PROGRAM_STOP, crash).await;
                return Ok(());
            }
            crashed = &mut crash => return crashed,
            error = liveness.obstruction() => return Err(error),
            watched = liveness.watch() => watched?,
            never = self.apply_freezes(Some(&child)) => match never {},
            never = &mut starvation => match never {},
        }
        // The output is still read, or a full pipe could keep the program from ending.
        let mut ending = std::pin::pin!(child.terminate(clock, PROGRAM_STOP));
        let has_ended = loop {
            tokio::select! {
                biased;
                has_ended = &mut ending => break has_ended?,
                error = liveness.obstruction() => return Err(error),
                _ = &mut crash => {}
                never = &mut starvation => match never {},
            }
        };
        if !has_ended {
            let how = format!("ignored SIGTERM for {}, and was killed", short(PROGRAM_STOP));
            return Err(ProgramError::Crash(Crash::IgnoredSigterm, how));
        }
        if !crash.is_terminated() {
            _ = tokio::time::timeout(PROGRAM_STOP, crash).await;
        }
        Ok(())
    }
}

/// A guard that keeps a program frozen until it is dropped.
pub struct Frozen(Supervisor);

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.set_frozen(false);
    }
}
