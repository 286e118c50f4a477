//! Child processes that cannot outlive the harness, and the ports that they listen on.

use std::{
    io::{self, Read},
    net::Ipv4Addr,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Stdio,
    sync::mpsc,
    time::Duration,
};

use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{self, Signal, killpg},
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::Pid,
};
use tokio::{
    net::TcpSocket,
    process::{Child, Command},
    runtime::Handle,
    sync::watch,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    loopback, raw, relatives, task,
    vdso::{self, StandIn, TraceError},
};

type OnAttach = Box<dyn FnOnce(Pid, Result<StandIn, TraceError>) + Send>;

/// How often to check whether a signal has stopped a child.
const STOP_POLL: Duration = Duration::from_millis(100);

/// The most bytes that [`output_within`] reads.
const LARGEST_OUTPUT: u64 = 1 << 20;

/// The addresses that a child can listen on, and can call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Any,
    Loopback,
}

impl Network {
    /// Checks that this machine can keep a child to these addresses.
    pub fn check(self) -> io::Result<()> {
        let trial = std::thread::Builder::new().spawn(move || self.enter())?;
        trial.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn enter(self) -> io::Result<()> {
        if self == Self::Loopback { loopback::confine_this_thread() } else { Ok(()) }
    }
}

/// A child process and its process group. Dropping this value kills the whole group.
pub struct Process {
    group: Pid,
    /// The child's exit status as text, or `None` while it runs.
    exit: watch::Receiver<Option<String>>,
    /// Cancelled once nothing traces the child.
    untraced: CancellationToken,
    /// A guard that kills the group when it is dropped.
    kill: Option<DropGuard>,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::spawn_in(Network::Any, command)
    }

    pub fn spawn_in(network: Network, command: Command) -> io::Result<Self> {
        Self::start(network, command, None)
    }

    /// Like [`Self::spawn`], and gives the child a stand-in for its clock as soon as it is a Go
    /// program. `attached` learns the outcome before the program runs, on another thread.
    pub fn spawn_with_stand_in(
        network: Network,
        command: Command,
        attached: impl FnOnce(Pid, Result<StandIn, TraceError>) + Send + 'static,
    ) -> io::Result<Self> {
        Self::start(network, command, Some(Box::new(attached)))
    }

    fn start(
        network: Network,
        mut command: Command,
        attached: Option<OnAttach>,
    ) -> io::Result<Self> {
        // With a process group of its own, the child is out of the reach of Ctrl-C.
        command.process_group(0).kill_on_drop(true).stdin(Stdio::null());
        raw::prepare_child(command.as_std_mut(), attached.is_some());
        let untraced = CancellationToken::new();
        let (mut child, group) =
            spawn_from_own_thread(network, command, attached, untraced.clone())?;
        let mut watchdog = watchdog(group)?;

        let ((report, exit), kill) = (watch::channel(None), CancellationToken::new());
        let (killed, detached) = (kill.clone(), untraced.clone());
        task::spawn(async move {
            // A wait for a traced child would take its stops away from the tracer.
            let mut exited = async || {
                detached.cancelled().await;
                child.wait().await
            };
            if killed.run_until_cancelled(exited()).await.is_none() {
                // A descendant may have left the group.
                for descendant in relatives::descendants(group) {
                    _ = signal::kill(descendant, Signal::SIGKILL);
                }
            }
            _ = killpg(group, Signal::SIGKILL);
            let (status, _) = tokio::join!(exited(), watchdog.wait());
            report.send_replace(Some(status.map_or_else(|e| e.to_string(), |s| s.to_string())));
        });
        Ok(Self { group, exit, untraced, kill: Some(kill.drop_guard()) })
    }

    pub fn pid(&self) -> i32 {
        self.group.as_raw()
    }

    /// Resolves to the child's exit status, as text.
    pub fn exited(&self) -> impl Future<Output = String> + use<> {
        let mut exit = self.exit.clone();
        async move {
            exit.wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|status| status.clone())
                .unwrap_or_default()
        }
    }

    /// Resolves once a signal has stopped the child, even if another has continued it since.
    pub fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let (child, exit, untraced) = (self.group, self.exit.clone(), self.untraced.clone());
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG;
        async move {
            untraced.cancelled().await;
            // Once the child has exited, its PID may be reused by another child.
            while exit.borrow().is_none() {
                if let Ok(WaitStatus::Stopped(..) | WaitStatus::Continued(_)) =
                    waitid(Id::Pid(child), flags)
                {
                    return;
                }
                tokio::time::sleep(STOP_POLL).await;
            }
            std::future::pending().await
        }
    }

    /// Sends a signal to the whole process group, unless the child has exited.
    pub fn signal(&self, signal: Signal) {
        // Once the child has exited, the group's id may be reused by an unrelated process.
        if self.exit.borrow().is_none() {
            _ = killpg(self.group, signal);
        }
    }

    /// Sends SIGTERM to the group, and returns whether the child exited before `grace` ended.
    pub async fn terminate(&self, grace: impl Future<Output = ()>) -> bool {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
        tokio::select! {
            biased;
            _ = self.exited() => true,
            () = grace => false,
        }
    }

    pub async fn kill(mut self) {
        self.kill = None;
        self.exited().await;
    }
}

/// Spawns the command from a thread that lasts as long as the child does.
///
/// The parent-death signal comes when the *thread* that started a child ends, and only that thread
/// may trace it. With a thread of its own, a child may be handed from thread to thread.
fn spawn_from_own_thread(
    network: Network,
    mut command: Command,
    attached: Option<OnAttach>,
    untraced: CancellationToken,
) -> io::Result<(Child, Pid)> {
    let (runtime, (reply, answer)) = (Handle::current(), mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        let untraced = untraced.drop_guard();
        let child = {
            let _runtime = runtime.enter();
            network.enter().and_then(|()| command.spawn())
        };
        // The command holds the child's ends of its pipes. A reader sees EOF only once they are
        // closed.
        drop(command);
        let pid = child.as_ref().ok().and_then(Child::id).map(|id| Pid::from_raw(id as i32));
        _ = reply.send(child.and_then(|child| Ok((child, pid.ok_or(io::ErrorKind::NotFound)?))));
        let Some(pid) = pid else { return };
        if let Some(attached) = attached {
            vdso::attach(pid, |stand_in| attached(pid, stand_in));
        }
        drop(untraced);
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        while waitid(Id::Pid(pid), flags) == Err(nix::Error::EINTR) {}
    })?;
    answer.recv().map_err(io::Error::other)?
}

/// Starts a shell that kills the whole group when its pipe from the harness closes. The
/// parent-death signal kills only the child itself, and not the child's children.
fn watchdog(group: Pid) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("read _; kill -KILL -{group}")]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Runs a command to its end, or for `limit` at most, and returns the start of all that it printed.
/// This blocks.
pub fn output_within(mut command: std::process::Command, limit: Duration) -> io::Result<Vec<u8>> {
    let (reader, writer) = io::pipe()?;
    command.process_group(0).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    raw::prepare_child(&mut command, false);
    let mut child = command.spawn()?;
    drop(command);
    let (report, output) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = Vec::new();
        _ = report.send(reader.take(LARGEST_OUTPUT).read_to_end(&mut output).map(|_| output));
    });
    let output = output.recv_timeout(limit);
    _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
    child.wait()?;
    output.map_err(io::Error::other)?
}

/// Finds an executable: relative to `folder` if `name` has a slash, and otherwise on PATH.
pub fn find_executable(name: &str, folder: &Path) -> Option<PathBuf> {
    let folders = match name.contains('/') {
        true => vec![folder.to_owned()],
        false => std::env::split_paths(&std::env::var_os("PATH")?).collect(),
    };
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| is_executable(path))?;
    std::path::absolute(found).ok()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
}

/// Raises the limit on open files to the hard limit. Each simulated node has a port, and many
/// systems allow only 1,024 open files by default.
pub fn raise_open_file_limit() {
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
}

/// A reserved loopback port, which is bound but not listened on. The kernel gives it to nobody
/// else, yet a child can listen on it with `SO_REUSEADDR`, which nearly every server sets.
pub struct Port {
    pub number: u16,
    _socket: TcpSocket,
}

impl Port {
    pub fn reserve() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self { number: socket.local_addr()?.port(), _socket: socket })
    }
}
