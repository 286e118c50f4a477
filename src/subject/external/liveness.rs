//! Holding a running program to its probes: it must get ready, and then keep giving heartbeats.

use std::time::{Duration, Instant};

use super::{
    ProgramError, Site, Stage, Supervisor, child::Child, probes::Prober, sandbox::Sandbox,
};
use crate::{
    participants::{Defect, Membership},
    record::Crash,
    subject::{aggregation, file::Program},
    time::{
        duration::short,
        timeouts::{
            PROGRAM_SILENCE, PROGRAM_SPIN, PROGRAM_SPIN_PER_OBJECT, PROGRAM_START, STEPPED_SILENCE,
            WRAPPER_EXEC,
        },
    },
};

/// The wall time between one heartbeat and the probe for the next, on the scaled clock.
const HEARTBEAT_PAUSE: Duration = Duration::from_secs(1);
/// The same in scenario time, on the stepped clock.
pub const STEPPED_HEARTBEAT_PAUSE: Duration = Duration::from_secs(30);
const SPIN_POLL: Duration = Duration::from_secs(1);

/// One run of a program, with all that its probes need.
pub struct Liveness<'a> {
    pub supervisor: &'a Supervisor,
    pub site: &'a Site,
    pub program: &'a Program,
    pub sandbox: &'a Sandbox,
    pub child: &'a Child,
    pub prober: Prober<'a>,
}

impl Liveness<'_> {
    /// Waits for readiness and then for heartbeats. Returns once the program has been told to stop,
    /// and has given a heartbeat since, or was still starting.
    pub async fn watch(&self) -> Result<(), ProgramError> {
        let shared = &self.supervisor.0;
        match shared.stopping.run_until_cancelled(self.await_start()).await {
            Some(started) => started?,
            None => return Ok(()),
        }
        tracing::info!("the {} is ready", self.sandbox.component);
        let Some(membership) = self.child.membership() else {
            shared.stage.send_replace(Stage::Ready);
            return self.await_heartbeats().await;
        };
        membership.verify()?;
        shared.stage.send_replace(Stage::Ready);
        self.await_stepped_heartbeats().await?;
        Ok(membership.verify()?)
    }

    async fn await_start(&self) -> Result<(), ProgramError> {
        let Self { site, program, sandbox, prober, .. } = self;
        let limit = program.start_timeout.map_or(PROGRAM_START, |span| span.0);
        if let Some(membership) = self.child.membership() {
            self.await_exec(membership, limit).await?;
        }
        let start = async {
            prober.await_ready(program.ready.as_ref()).await;
            if sandbox.serves_metrics() {
                let (address, apis) = (prober.address().await?, &sandbox.metrics_apis);
                aggregation::register(&site.context, &sandbox.component, address, apis).await?;
            }
            prober.await_api_request().await;
            Ok(())
        };
        tokio::select! {
            started = start => started,
            () = site.start_limit(limit) => Err(match prober.unserved_api() {
                Some(mismatch) => ProgramError::Mismatch(mismatch),
                None => ProgramError::Crash(Crash::NeverReady, prober.why_not_ready(program.ready.as_ref(), limit)),
            }),
        }
    }

    /// Waits until the process is a Go program. One that sets to work as something else never will be.
    async fn await_exec(&self, membership: &Membership, limit: Duration) -> Result<(), Defect> {
        let works_already = async {
            self.prober.await_any_sign().await;
            // The sign may be of a command that a script runs before its `exec`.
            if self.child.is_shell() {
                tokio::time::sleep(WRAPPER_EXEC).await;
            }
        };
        tokio::select! {
            biased;
            () = membership.attached() => Ok(()),
            _ = tokio::time::timeout(limit, works_already) => Err(Defect::NotGo),
        }
    }

    async fn await_heartbeats(&self) -> Result<(), ProgramError> {
        let (shared, probe) = (&self.supervisor.0, self.program.heartbeat.as_ref());
        let limit = PROGRAM_SILENCE
            + Duration::from_secs(60) / self.site.time_scale()
            + self.program.latency.map_or(Duration::ZERO, |span| span.0);
        let (mut frozen, mut silence) = (shared.freeze_requested.subscribe(), Duration::ZERO);
        loop {
            _ = frozen.wait_for(|frozen| !frozen).await;
            let (is_last, began) = (shared.stopping.is_cancelled(), Instant::now());
            tokio::select! {
                () = self.prober.await_heartbeat(probe, true) => silence = Duration::ZERO,
                // The time that the program spends frozen does not count as silence.
                _ = frozen.changed() => {
                    silence += began.elapsed();
                    continue;
                }
                () = tokio::time::sleep(limit.saturating_sub(silence)) => return Err(self.hung(limit)),
            }
            if is_last {
                return Ok(());
            }
            _ = tokio::time::timeout(HEARTBEAT_PAUSE, shared.stopping.cancelled()).await;
        }
    }

    /// Silence is counted in scenario time, which stands while a program is frozen or short of CPU.
    async fn await_stepped_heartbeats(&self) -> Result<(), ProgramError> {
        let (shared, probe) = (&self.supervisor.0, self.program.heartbeat.as_ref());
        let clock = &self.site.context.clock;
        let limit = STEPPED_SILENCE + self.program.latency.map_or(Duration::ZERO, |span| span.0);
        loop {
            shared.last_heartbeat.send_replace(clock.now());
            let routine = async {
                clock.sleep(STEPPED_HEARTBEAT_PAUSE).await;
                self.prober.await_heartbeat(probe, false).await;
            };
            let next = async {
                let is_last = shared.stopping.run_until_cancelled(routine).await.is_none();
                if is_last {
                    self.prober.await_heartbeat(probe, true).await;
                }
                is_last
            };
            tokio::select! {
                biased;
                is_last = next => if is_last { return Ok(()) },
                () = clock.sleep(STEPPED_HEARTBEAT_PAUSE + limit) => return Err(self.hung(limit)),
            }
        }
    }

    fn hung(&self, limit: Duration) -> ProgramError {
        let lacking = self.prober.describe_failure(self.program.heartbeat.as_ref());
        ProgramError::Crash(Crash::Hung, format!("hangs: {lacking} for {}", short(limit)))
    }

    /// Resolves when the program keeps the stepped clock from going on.
    pub async fn obstruction(&self) -> ProgramError {
        let Some(membership) = self.child.membership() else { return std::future::pending().await };
        let spin = async {
            loop {
                tokio::time::sleep(SPIN_POLL).await;
                let reflectors = &self.site.context.reflectors;
                let objects = reflectors.pods.all().len() + reflectors.nodes.all().len();
                let limit = PROGRAM_SPIN + PROGRAM_SPIN_PER_OBJECT * objects as u32;
                if membership.cpu_time_since_quiet() > limit {
                    return limit;
                }
            }
        };
        tokio::select! {
            defect = Membership::defect_of(Some(membership)) => defect.into(),
            limit = spin => ProgramError::Crash(
                Crash::Hung,
                format!("spins: it has used {}s of CPU time without coming to rest; if it is meant to, use --clock scaled", limit.as_secs()),
            ),
        }
    }
}
