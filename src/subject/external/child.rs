//! One run of a program, wherever it runs.

use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::net::unix::pipe::Receiver;

use super::{ProgramError, Site, container::Container, pod::DeployedPod, sandbox::Sandbox};
use crate::{
    record::Crash,
    subject::{SubjectError, file::Program},
    sys::process::Process,
};

pub enum Child {
    Process(Process),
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
                let (process, output) = sandbox.spawn().map_err(|error| {
                    ProgramError::Crash(Crash::NeverReady, format!("could not be started: {error}"))
                })?;
                (Self::Process(process), output)
            }
        })
    }

    pub fn pod(&self) -> Option<&DeployedPod> {
        match self {
            Self::Pod(pod) => Some(pod),
            _ => None,
        }
    }

    /// Waits for the program to end, and describes how it did.
    pub async fn exited(&self) -> String {
        match self {
            Self::Process(process) => process.exited().await,
            Self::Container(container) => container.exited().await,
            Self::Pod(pod) => pod.exited().await,
        }
    }

    /// Suspends or resumes the program. This does nothing to a pod, which cannot be suspended.
    pub async fn set_frozen(&self, frozen: bool) {
        match self {
            Self::Process(process) => {
                process.signal(if frozen { Signal::SIGSTOP } else { Signal::SIGCONT })
            }
            Self::Container(container) => container.set_frozen(frozen).await,
            Self::Pod(_) => {}
        }
    }

    /// Asks the program to end. Returns whether it did within `grace`.
    pub async fn terminate(&self, grace: Duration) -> Result<bool, SubjectError> {
        match self {
            Self::Process(process) => Ok(process.terminate(grace).await),
            Self::Container(container) => Ok(container.terminate(grace).await),
            Self::Pod(pod) => pod.terminate(grace).await,
        }
    }
}
