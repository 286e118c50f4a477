//! Child processes that cannot outlive the harness, and the ports that they listen on.

use std::{
    io,
    net::Ipv4Addr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{LazyLock, mpsc},
    time::Duration,
};

use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{Signal, killpg},
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::{self, Pid},
};
use tokio::{
    net::TcpSocket,
    process::{Child, Command},
    runtime::Handle,
    sync::watch,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::task;

/// How often to check whether a signal has stopped a child.
const STOP_POLL: Duration = Duration::from_millis(100);

/// A child process and its process group. Dropping this value kills the whole group.
pub struct Process {
    group: Pid,
    /// The child's exit status as text, or `None` while it runs.
    exit: watch::Receiver<Option<String>>,
    /// A guard that kills the group when it is dropped.
    kill: Option<DropGuard>,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        bind_to_harness(&mut command);
        command.stdin(Stdio::null());
        let mut child = spawn_from_lasting_thread(command)?;
        let group = Pid::from_raw(
            child.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?,
        );
        let mut watchdog = watchdog(group)?;

        let ((report, exit), kill) = (watch::channel(None), CancellationToken::new());
        let killed = kill.clone();
        task::spawn(async move {
            killed.run_until_cancelled(child.wait()).await;
            _ = killpg(group, Signal::SIGKILL);
            let (status, _) = tokio::join!(child.wait(), watchdog.wait());
            report.send_replace(Some(status.map_or_else(|e| e.to_string(), |s| s.to_string())));
        });
        Ok(Self { group, exit, kill: Some(kill.drop_guard()) })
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
        let (child, exit) = (self.group, self.exit.clone());
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG;
        async move {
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

    /// Sends SIGTERM to the group, and returns whether the child exited within `grace`.
    pub async fn terminate(&self, grace: Duration) -> bool {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
        tokio::time::timeout(grace, self.exited()).await.is_ok()
    }

    pub async fn kill(mut self) {
        self.kill = None;
        self.exited().await;
    }
}

/// Spawns the command from one thread that lasts as long as the harness.
///
/// The parent-death signal comes when the *thread* that started a child ends. With one such thread
/// for all children, a child may be handed from thread to thread.
fn spawn_from_lasting_thread(mut command: Command) -> io::Result<Child> {
    type Request = Box<dyn FnOnce() + Send>;
    static REQUESTS: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (requests, inbox) = mpsc::channel::<Request>();
        std::thread::spawn(move || inbox.into_iter().for_each(|request| request()));
        requests
    });
    let (runtime, (reply, answer)) = (Handle::current(), mpsc::channel());
    _ = REQUESTS.send(Box::new(move || {
        let _runtime = runtime.enter();
        let child = command.spawn();
        // The command holds the child's ends of its pipes. A reader sees EOF only once they are
        // closed.
        drop(command);
        _ = reply.send(child);
    }));
    answer.recv().map_err(io::Error::other)?
}

/// Makes the kernel kill the child when the harness dies, even if that is by SIGKILL. The child
/// also gets its own process group, so that Ctrl-C does not reach it.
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

/// Starts a shell that kills the whole group when its pipe from the harness closes. The
/// parent-death signal kills only the child itself, and not the child's children.
fn watchdog(group: Pid) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("read _; kill -KILL -{group}")]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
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
