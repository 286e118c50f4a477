//! One run of a program, wherever it runs.

use std::time::Duration;

use nix::{sys::signal::Signal, unistd::Pid};
use tokio::net::unix::pipe::Receiver;

use super::{ProgramError, Site, container::Container, pod::DeployedPod, sandbox::Sandbox};
use crate::{
    participants::Membership,
    record::Crash,
    subject::{SubjectError, file::Program},
    sys::process::Process,
    time::Clock,
};

pub enum Child {
    /// A process, which has a membership on the stepped clock.
    Process(Process, Option<Membership>),
    Container(Box<Container>),
    Pod(Box<DeployedPod>),
}

impl Child {
    /// Starts the program. The returned pipe carries both its standard output and standard error.
    pub async fn start(
        site: &Site,
        program: &Program,
        sandbox: &Sandbox,
    ) -> Result<(Self, Receiver), ProgramError> {
        Ok(match (&program.deployment, &program.image) {
            (Some(deployment), image) => {
                let (pod, output) =
                    DeployedPod::start(site, &deployment.0, image.as_deref(), sandbox).await?;
                (Self::Pod(Box::new(pod)), output)
            }
            (None, Some(image)) => {
                let (container, output) = Container::start(image, sandbox).await?;
                (Self::Container(Box::new(container)), output)
            }
            (None, None) => {
                let (process, membership, output) =
                    sandbox.spawn(site.participants()).map_err(|error| {
                        ProgramError::Crash(
                            Crash::NeverReady,
                            format!("could not be started: {error}"),
                        )
                    })?;
                (Self::Process(process, membership), output)
            }
        })
    }

    pub fn pod(&self) -> Option<&DeployedPod> {
        match self {
            Self::Pod(pod) => Some(pod),
            _ => None,
        }
    }

    /// The program's first process. A pod's may be on another machine.
    pub fn pid(&self) -> Option<Pid> {
        match self {
            Self::Process(process, _) => Some(Pid::from_raw(process.pid())),
            Self::Container(container) => container.pid,
            Self::Pod(_) => None,
        }
    }

    pub fn membership(&self) -> Option<&Membership> {
        match self {
            Self::Process(_, membership) => membership.as_ref(),
            _ => None,
        }
    }

    /// Whether the program is a process that runs a shell, such as `sh` or `bash`.
    pub fn is_shell(&self) -> bool {
        let Self::Process(process, _) = self else { return false };
        let executable = std::fs::read_link(format!("/proc/{}/exe", process.pid()));
        executable.is_ok_and(|path| path.to_string_lossy().ends_with("sh"))
    }

    /// Waits for the program to end, and describes how it did.
    pub async fn exited(&self) -> String {
        match self {
            Self::Process(process, _) => process.exited().await,
            Self::Container(container) => container.exited().await,
            Self::Pod(pod) => pod.exited().await,
        }
    }

    /// Suspends or resumes the program. This does nothing to a pod, which cannot be suspended.
    pub async fn set_frozen(&self, frozen: bool) {
        match self {
            Self::Process(process, membership) => {
                // The clock must never find the process stopped without knowing why.
                membership.iter().for_each(|it| it.set_frozen(true));
                process.signal(if frozen { Signal::SIGSTOP } else { Signal::SIGCONT });
                membership.iter().for_each(|it| it.set_frozen(frozen));
            }
            Self::Container(container) => container.set_frozen(frozen).await,
            Self::Pod(_) => {}
        }
    }

    /// Ends the program with no warning. This does nothing to a pod, which no rule can kill.
    pub async fn kill(&self) {
        match self {
            Self::Process(process, _) => process.signal(Signal::SIGKILL),
            Self::Container(container) => container.signal("SIGKILL").await,
            Self::Pod(_) => {}
        }
    }

    /// Asks the program to end. Returns whether it did within `grace`.
    pub async fn terminate(&self, clock: &Clock, grace: Duration) -> Result<bool, SubjectError> {
        match self {
            Self::Process(process, None) => Ok(process.terminate(tokio::time::sleep(grace)).await),
            Self::Process(process, Some(membership)) => {
                membership.set_frozen(false);
                Ok(process.terminate(clock.sleep(grace)).await)
            }
            Self::Container(container) => Ok(container.terminate(grace).await),
            Self::Pod(pod) => pod.terminate(grace).await,
        }
    }
}
