//! The processes of a local control plane: starting them, and noticing their loss.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::{process::Command, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{ClusterError, programs::Programs, workdir::WorkDir};
use crate::{
    participants::{Defect, Membership, Part, Participants, Stake},
    sys::process::{Network, Process},
    time::timeouts::{CLUSTER_START, WRAPPER_EXEC},
};

const POLL: Duration = Duration::from_millis(20);
/// How many lines from the end of a program's log an error quotes.
const LOG_LINES: usize = 5;
/// The number of characters to which each quoted log line is cut.
const LOG_WIDTH: usize = 200;
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// The name of a second controller-manager, which runs only the HPA controller. Each scenario with
/// an HPA gets a new one, at its own time scale: an old one would pass an HPA's recommendations on
/// to the next HPA of the same name.
pub const HPA_CONTROLLER: &str = "kube-controller-manager (HPA)";

/// The running programs of the control plane, and what is needed to start more.
pub struct Children {
    programs: Programs,
    cores: Option<usize>,
    /// `None` if the programs are to keep the real time.
    participants: Option<Participants>,
    running: Mutex<Vec<Child>>,
    /// The first program that died or was stopped by a signal, and which of the two happened.
    first_loss: watch::Sender<Option<(&'static str, Loss)>>,
    pub dir: WorkDir,
}

/// How a program has ceased to do its work.
#[derive(Clone)]
enum Loss {
    Died { status: String },
    Stopped,
    OffClock(Defect),
}

struct Child {
    name: &'static str,
    /// The task that reports the program's loss. It is dropped first, so a death that we cause is
    /// not reported.
    monitor: AbortOnDropHandle<()>,
    process: Process,
    membership: Option<Membership>,
}

impl Children {
    pub fn new(
        programs: &Programs,
        cores: Option<usize>,
        participants: Option<Participants>,
        dir: WorkDir,
    ) -> Self {
        let (running, first_loss) = Default::default();
        Self { programs: programs.clone(), cores, participants, running, first_loss, dir }
    }

    pub fn spawn(&self, name: &'static str, args: &[String]) -> Result<(), ClusterError> {
        let spawn = || {
            let log = self.dir.create_file(&log_file(name))?;
            let program = if name == HPA_CONTROLLER { CONTROLLER_MANAGER } else { name };
            let mut command = Command::new(self.programs.path(program));
            command.args(args).current_dir(self.dir.path()).stdout(log.try_clone()?).stderr(log);
            // Go's garbage collection is a large part of these short-lived programs' work.
            command.env_clear().env("GOGC", "300");
            // Go's idle threads spin, on cores that the other clusters need.
            command.envs(self.cores.map(|cores| ("GOMAXPROCS", cores.to_string())));
            Participants::spawn_among(
                self.participants.as_ref(),
                Network::Any,
                command,
                part_of(name),
            )
        };
        let (process, membership) =
            spawn().map_err(|source| ClusterError::Spawn { name, source })?;
        let defect = Membership::defect_of(membership.as_ref());
        let (exited, stopped) = (process.exited(), process.stopped());
        let first_loss = self.first_loss.clone();
        let monitor = AbortOnDropHandle::new(tokio::spawn(async move {
            let loss = tokio::select! {
                status = exited => Loss::Died { status },
                () = stopped => Loss::Stopped,
                defect = defect => match defect {
                    Defect::Stopped => Loss::Stopped,
                    defect => Loss::OffClock(defect),
                },
            };
            first_loss.send_modify(|first| _ = first.get_or_insert((name, loss)));
        }));
        self.running.lock().push(Child { name, monitor, process, membership });
        Ok(())
    }

    /// Checks that each program follows the clock. One from `--bin-dir` may be a script that does
    /// not end in `exec`.
    pub async fn verify(&self) -> Result<(), String> {
        let began = Instant::now();
        loop {
            let defect =
                self.running.lock().iter().find_map(|Child { name, membership, .. }| {
                    Some((*name, membership.as_ref()?.verify().err()?))
                });
            match defect {
                // Nothing has waited for the controller-manager, which may not have begun to run.
                Some((CONTROLLER_MANAGER, _)) if began.elapsed() < WRAPPER_EXEC => {
                    tokio::time::sleep(POLL).await
                }
                Some((name, defect)) => return Err(format!("{name} {defect}")),
                None => return Ok(()),
            }
        }
    }

    /// Kills the programs whose names `chosen` accepts, newest first.
    pub async fn stop(&self, chosen: impl Fn(&str) -> bool) {
        let stopping: Vec<_> =
            self.running.lock().extract_if(.., |child| chosen(child.name)).collect();
        for Child { monitor, process, .. } in stopping.into_iter().rev() {
            drop(monitor);
            process.kill().await;
        }
    }

    /// Polls `is_ready` for the program `name`. Fails on a timeout, or if any program is lost.
    pub async fn wait_until_ready(
        &self,
        name: &'static str,
        is_ready: impl AsyncFn() -> bool,
    ) -> Result<(), ClusterError> {
        let began = Instant::now();
        while !is_ready().await {
            if began.elapsed() > CLUSTER_START {
                return Err(ClusterError::Slow { name, log: self.last_log_lines(name) });
            }
            if let Ok(failure) = tokio::time::timeout(POLL, self.failure()).await {
                return Err(failure);
            }
        }
        Ok(())
    }

    pub async fn failure(&self) -> ClusterError {
        let mut losses = self.first_loss.subscribe();
        let first = losses.wait_for(Option::is_some).await.ok().and_then(|first| first.clone());
        match first {
            Some((name, Loss::Died { status })) => {
                ClusterError::Died { name, status, log: self.last_log_lines(name) }
            }
            Some((name, Loss::Stopped)) => ClusterError::Stopped { name },
            Some((name, Loss::OffClock(defect))) => ClusterError::OffClock { name, defect },
            None => std::future::pending().await,
        }
    }

    pub fn last_log_lines(&self, name: &str) -> String {
        let log = std::fs::read(self.dir.path().join(log_file(name))).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<String> =
            log.lines().map(|line| line.chars().take(LOG_WIDTH).collect()).collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }
}

fn part_of(name: &str) -> Part {
    match name {
        "etcd" => Part::Bystander,
        CONTROLLER_MANAGER => Part::Timers(Stake::Controllers),
        HPA_CONTROLLER => Part::Timers(Stake::Programs),
        _ => Part::Date,
    }
}

fn log_file(program: &str) -> String {
    format!("{program}.log")
}
