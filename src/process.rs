//! A child process that cannot outlive the harness.

use std::{io, process::Stdio};

use nix::{sys::signal::Signal, unistd};
use tokio::{process::Command, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Dropping it kills the child.
pub struct Process {
    kill: DropGuard,
    reaper: JoinHandle<()>,
}

impl Process {
    /// `on_death` hears how the child ended, unless we ended it.
    ///
    /// The kernel kills the child when the calling *thread* ends, so call this on one that lasts.
    pub fn spawn(
        command: &mut Command,
        on_death: impl FnOnce(String) + Send + 'static,
    ) -> io::Result<Self> {
        bind_to_harness(command);
        let mut child = command.stdin(Stdio::null()).spawn()?;
        let kill = CancellationToken::new();
        let killed = kill.clone();
        let reaper = tokio::spawn(async move {
            match killed.run_until_cancelled(child.wait()).await {
                Some(status) => on_death(status.map_or_else(|e| e.to_string(), |s| s.to_string())),
                None => _ = child.kill().await,
            }
        });
        Ok(Self { kill: kill.drop_guard(), reaper })
    }

    pub async fn stop(self) {
        drop(self.kill);
        _ = self.reaper.await;
    }
}

/// Has the child killed when the harness dies, by SIGKILL too, and keeps Ctrl-C from reaching it.
fn bind_to_harness(command: &mut Command) {
    let harness = unistd::getpid();
    let before_exec = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        // The harness may have died before the request above took effect.
        if unistd::getppid() == harness { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    };
    command.process_group(0).kill_on_drop(true);
    // SAFETY: the closure only makes system calls; it neither allocates nor locks.
    #[expect(unsafe_code, reason = "no safe API runs code between fork and exec")]
    unsafe {
        command.pre_exec(before_exec);
    }
}
