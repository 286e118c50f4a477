//! A program in a container, which has this machine's network and this user, as a process would.

use std::{os::unix::fs::MetadataExt, time::Duration};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, Shared},
};
use nix::unistd::Pid;
use testcontainers::{
    ContainerAsync, GenericImage, ImageExt,
    bollard::{
        Docker,
        errors::Error,
        query_parameters::{KillContainerOptionsBuilder, LogsOptionsBuilder},
    },
    core::Mount,
    runners::AsyncRunner,
};
use tokio::net::unix::pipe::Receiver;
use tokio_util::task::AbortOnDropHandle;

use super::{
    logs,
    sandbox::{MOUNT, Sandbox},
};
use crate::{
    subject::SubjectError,
    sys::{containers, containers::EngineError},
};

/// A program's container, which is removed when this is dropped.
pub struct Container {
    engine: Docker,
    container: ContainerAsync<GenericImage>,
    /// Its first process, unless that had ended when the engine was asked.
    pub pid: Option<Pid>,
    /// Resolves to a description of how the container ended.
    end: Shared<BoxFuture<'static, String>>,
    _reader: AbortOnDropHandle<()>,
}

impl Container {
    pub async fn start(name: &str, sandbox: &Sandbox) -> Result<(Self, Receiver), SubjectError> {
        let (engine, config) = (
            containers::engine().await?,
            containers::inspect(name).await?.config.unwrap_or_default(),
        );
        // Arguments would replace the command of an image that has no entry point.
        let own =
            config.entrypoint.filter(|words| !words.is_empty()).or(config.cmd).unwrap_or_default();
        let mut words =
            if sandbox.command.is_empty() { own } else { sandbox.command.clone() }.into_iter();
        let (dir, image) = (sandbox.dir().metadata()?, containers::image(name));
        let request = containers::owned(image.with_entrypoint(&words.next().unwrap_or_default()))
            .with_cmd(words.chain(sandbox.args.clone()))
            .with_user(format!("{}:{}", dir.uid(), dir.gid()))
            .with_mount(Mount::bind_mount(sandbox.dir().to_string_lossy(), MOUNT))
            .with_host_config_modifier(|host| {
                (host.network_mode, host.publish_all_ports) =
                    (Some("host".to_owned()), Some(false));
                // The first process of a container ignores the signals that it has no handler for.
                host.init = Some(true);
            });
        let request = sandbox
            .env
            .iter()
            .fold(request, |request, (name, value)| request.with_env_var(name, value));
        // The start has its own task, because cancelling it would leave an untracked container.
        let container = tokio::spawn(request.start())
            .await
            .map_err(std::io::Error::from)?
            .map_err(EngineError::from)?;

        let details = engine.inspect_container(container.id(), None).await.ok();
        let pid = details.and_then(|it| i32::try_from(it.state?.pid?).ok());
        let pid = pid.filter(|pid| *pid > 0).map(Pid::from_raw);

        let options = LogsOptionsBuilder::new().follow(true).stdout(true).stderr(true).build();
        let (reader, output) = logs::pipe(
            engine
                .logs(container.id(), Some(options))
                .map(|frame| frame.ok().map(|frame| frame.into_bytes())),
        )?;
        let end =
            engine.wait_container(container.id(), None).boxed().into_future().map(|(end, _)| {
                match end {
                    Some(Ok(end)) => format!("exit status: {}", end.status_code),
                    Some(Err(Error::DockerContainerWaitError { code, .. })) => {
                        format!("exit status: {code}")
                    }
                    _ => "its container is gone".to_owned(),
                }
            });
        Ok((Self { end: end.boxed().shared(), engine, container, pid, _reader: reader }, output))
    }

    pub async fn exited(&self) -> String {
        self.end.clone().await
    }

    /// Pauses or resumes the container. Errors are ignored: the engine refuses only for a container
    /// that has ended, which is noticed elsewhere.
    pub async fn set_frozen(&self, frozen: bool) {
        _ = if frozen { self.container.pause().await } else { self.container.unpause().await };
    }

    /// Sends SIGTERM. Returns whether the container ended within `grace`.
    pub async fn terminate(&self, grace: Duration) -> bool {
        self.signal("SIGTERM").await;
        tokio::time::timeout(grace, self.exited()).await.is_ok()
    }

    pub async fn signal(&self, name: &str) {
        let signal = KillContainerOptionsBuilder::new().signal(name).build();
        _ = self.engine.kill_container(self.container.id(), Some(signal)).await;
    }
}
