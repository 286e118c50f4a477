//! Giving an unmodified Go program a clock that the harness sets.
//!
//! A Go program reads the time through the vDSO, whose address it takes from its auxiliary vector
//! when it starts. The harness traces the program up to that moment, maps a stand-in into it, and
//! points the vector at that. Nothing traces the program afterwards.

mod hand;
#[cfg(target_arch = "x86_64")]
mod inject;

use std::{
    fs::{self, File},
    io,
    path::Path,
    process::{Command, Stdio},
    sync::{LazyLock, atomic::Ordering},
};

use elf::{ElfStream, endian::AnyEndian};
use nix::{
    sys::{
        ptrace,
        signal::Signal,
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::Pid,
};

pub use self::hand::Hand;
use super::{
    error::describe,
    raw::{self, SharedWords},
    threads::Threads,
};

/// The name of the file in memory that holds a stand-in, as `/proc/PID/maps` shows it.
const FILE_NAME: &str = "plimsoll-clock";

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("it ended before it ran a Go program")]
    Ended,
    #[error("a system call of the tracer failed")]
    Call(#[from] nix::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the kernel gives programs no vDSO with a clock")]
    NoVdso,
    #[cfg(not(target_arch = "x86_64"))]
    #[error("the stand-in for the vDSO is written for x86-64 alone")]
    Architecture,
}

/// The harness's side of the stand-in in one process.
pub struct StandIn(SharedWords);

impl StandIn {
    /// The hand of `CLOCK_REALTIME`.
    pub fn date(&self) -> Hand<'_> {
        Hand(&self.0.words()[0])
    }

    /// The hand of `CLOCK_MONOTONIC`, by which a Go program's timers run.
    pub fn monotonic(&self) -> Hand<'_> {
        Hand(&self.0.words()[1])
    }

    /// Whether the process has taken the time from this stand-in, and still has it. A process loses
    /// its stand-in if it calls `exec` again.
    pub fn is_used_by(&self, process: Pid) -> bool {
        self.0.words()[3].load(Ordering::Relaxed) != 0
            && fs::read_to_string(format!("/proc/{process}/maps"))
                .is_ok_and(|maps| maps.contains(FILE_NAME))
    }
}

/// Whether the file is an executable that Go 1.13 or later has built.
fn is_go(path: &Path) -> bool {
    let file = File::open(path).ok().and_then(|it| ElfStream::<AnyEndian, _>::open_stream(it).ok());
    file.is_some_and(|mut file| matches!(file.section_header_by_name(".go.buildinfo"), Ok(Some(_))))
}

/// Follows a traced child through each `exec` until it is a Go program, and gives it a stand-in.
/// `prepare` gets the stand-in before the program's first instruction runs.
///
/// This blocks, and must be called by the thread that started the child. It does not reap it.
pub fn attach(child: Pid, prepare: impl FnOnce(Result<StandIn, TraceError>)) {
    prepare(await_go(child).and_then(|()| inject(child)));
    _ = ptrace::detach(child, None);
}

fn await_go(child: Pid) -> Result<(), TraceError> {
    loop {
        match next_stop(child)? {
            // A traced process gets this signal after each `exec`.
            Signal::SIGTRAP if is_go(format!("/proc/{child}/exe").as_ref()) => {
                return Ok(());
            }
            Signal::SIGTRAP => ptrace::cont(child, None)?,
            signal => ptrace::cont(child, signal)?,
        }
    }
}

/// Waits until the traced child stops, and returns the signal that it was about to get.
fn next_stop(child: Pid) -> Result<Signal, TraceError> {
    // An exit is only looked at, since its status belongs to whoever reaps the child.
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
    loop {
        match waitid(Id::Pid(child), flags) {
            Ok(WaitStatus::PtraceEvent(_, signal, _) | WaitStatus::Stopped(_, signal)) => {
                return Ok(signal);
            }
            Ok(_) => return Err(TraceError::Ended),
            Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

#[cfg(target_arch = "x86_64")]
use self::inject::inject;

#[cfg(not(target_arch = "x86_64"))]
fn inject(_: Pid) -> Result<StandIn, TraceError> {
    Err(TraceError::Architecture)
}

/// Why this machine cannot give programs a stand-in, if it cannot. The first call tries it out.
pub fn unavailability() -> Option<&'static str> {
    static FOUND: LazyLock<Option<String>> = LazyLock::new(|| {
        let error = try_on_a_shell().err()?;
        Some(format!("this machine does not let Plimsoll trace a program ({})", describe(&error)))
    });
    FOUND.as_deref()
}

fn try_on_a_shell() -> Result<(), TraceError> {
    let mut command = Command::new("/bin/sh");
    raw::prepare_child(command.stdin(Stdio::null()), true);
    let mut shell = command.spawn()?;
    let child = Pid::from_raw(shell.id() as i32);
    let tried = next_stop(child)
        .and_then(|_| inject(child))
        .and_then(|_| Ok(Threads::of_process(child)?.check_access()?));
    _ = shell.kill();
    // The shell's last stop is still unreported, and would be taken for its exit.
    _ = waitid(Id::Pid(child), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
    _ = shell.wait();
    tried
}
