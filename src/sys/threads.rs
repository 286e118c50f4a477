//! Seeing in `/proc` whether the threads of a process are all asleep, and for how long.
//!
//! The threads cannot be read at one instant. So a caller reads [`Threads::cpu_time`] before and
//! after [`Threads::scan`]: if that has not changed, no thread ran in between to wake another.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    time::Duration,
};

use nix::{
    sys::signal::Signal,
    time::{ClockId, clock_getcpuclockid},
    unistd::Pid,
};

use super::relatives;

/// The numbers of system calls on x86-64, which is the only architecture that has a stand-in.
mod call {
    pub const POLL: i64 = 7;
    pub const SELECT: i64 = 23;
    pub const NANOSLEEP: i64 = 35;
    pub const SOCKET: i64 = 41;
    pub const WAIT4: i64 = 61;
    pub const FUTEX: i64 = 202;
    pub const RESTART: i64 = 219;
    pub const CLOCK_NANOSLEEP: i64 = 230;
    pub const EPOLL_WAIT: i64 = 232;
    pub const WAITID: i64 = 247;
    pub const PSELECT: i64 = 270;
    pub const PPOLL: i64 = 271;
    pub const EPOLL_PWAIT: i64 = 281;
}

/// The place among a Go program's threads of its monitor, which naps for long and does no work.
const MONITOR: usize = 1;

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// It runs, or is about to, or waits for the disk or for its tracer.
    Busy,
    /// It sleeps until another thread of its process wakes it.
    Parked,
    /// It sleeps until a socket is ready, or for at most the `timeout`.
    Polling {
        epoll: u64,
        timeout: Option<Duration>,
    },
    /// It sleeps for some real time, as the Go runtime does between two looks for work.
    Napping,
    AwaitingChild,
    /// It sleeps in some other system call.
    Blocked,
}

/// What a scan of a process has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scan {
    Asleep,
    Busy,
    /// No thread is busy, but one waits for a child process or for real time to pass.
    Waiting,
}

/// The threads of one process.
pub struct Threads {
    process: Pid,
    cpu: ClockId,
    /// The folder that lists the threads. Its link count tells when their number changes.
    folder: File,
    threads: Vec<Thread>,
    /// The CPU time before the last scan, if that scan found every thread asleep.
    asleep_at: Option<Duration>,
    /// Whether each scan looks for child processes, even if no thread waits for one.
    pub watches_children: bool,
}

/// One thread, and what it was last seen doing.
pub struct Thread {
    pub id: Pid,
    /// The thread's `syscall` and `stat` files, which are kept open since they are read very often.
    call: File,
    stat: File,
    /// Its `children` file, which some kernels lack.
    children: Option<File>,
    state: State,
}

impl Thread {
    pub fn open(process: Pid, id: Pid) -> io::Result<Self> {
        let open = |name| File::open(format!("/proc/{process}/task/{id}/{name}"));
        Ok(Self {
            id,
            call: open("syscall")?,
            stat: open("stat")?,
            children: open("children").ok(),
            state: State::Busy,
        })
    }

    /// Reads what the thread is doing now, and returns whether it is busy.
    ///
    /// Neither file is enough by itself. `stat` shows a thread as asleep when it only prepares to
    /// sleep, and `syscall` does so while another core has yet to act on its wake-up.
    pub fn is_busy(&mut self) -> io::Result<bool> {
        let mut line = [0; 256];
        let length = self.call.read_at(&mut line, 0)?;
        self.state = parse(&String::from_utf8_lossy(&line[..length]));
        Ok(self.state == State::Busy || self.has_been_woken()?)
    }

    fn has_live_child(&self) -> bool {
        let mut list = [0; 4096];
        let length = self.children.as_ref().and_then(|it| it.read_at(&mut list, 0).ok());
        let list = String::from_utf8_lossy(&list[..length.unwrap_or(0)]);
        relatives::parse_children(&list).any(relatives::is_alive)
    }

    /// Like [`Self::is_busy`], for a thread that was asleep and has not run since.
    fn has_been_woken(&mut self) -> io::Result<bool> {
        let mut line = [0; 64];
        let length = self.stat.read_at(&mut line, 0)?;
        let name_end = line[..length].iter().rposition(|byte| *byte == b')');
        if !matches!(name_end.and_then(|end| line.get(end + 2)), Some(b'S' | b'T')) {
            self.state = State::Busy;
        }
        Ok(self.state == State::Busy)
    }
}

/// Reads a line of a thread's `syscall` file: `running`, or a call's number and its arguments.
fn parse(line: &str) -> State {
    let mut fields = line.split_whitespace();
    let Some(number) = fields.next().and_then(|it| it.parse().ok()) else { return State::Busy };
    let arguments: [u64; 5] = std::array::from_fn(|_| {
        fields.next().and_then(|hex| u64::from_str_radix(hex.get(2..)?, 16).ok()).unwrap_or(0)
    });
    // Such a timeout is an `int`, and a negative one means for ever.
    let milliseconds = |it: u64| u64::try_from(it as i32).ok().map(Duration::from_millis);
    match number {
        call::FUTEX | call::RESTART => State::Parked,
        call::EPOLL_WAIT | call::EPOLL_PWAIT => {
            State::Polling { epoll: arguments[0], timeout: milliseconds(arguments[3]) }
        }
        // The harness is making that socket, for a program that it keeps on loopback.
        call::SOCKET => State::Busy,
        call::WAIT4 | call::WAITID => State::AwaitingChild,
        call::NANOSLEEP | call::CLOCK_NANOSLEEP => State::Napping,
        call::POLL if milliseconds(arguments[2]).is_some() => State::Napping,
        // The other calls take a pointer to their timeout.
        call::PPOLL if arguments[2] != 0 => State::Napping,
        call::SELECT | call::PSELECT if arguments[4] != 0 => State::Napping,
        _ => State::Blocked,
    }
}

/// Whether a thread's `status` file shows a handler for the signal, and the signal not pending.
fn has_handled(status: &str, signal: Signal) -> bool {
    let is_in = |mask: &str| {
        let digits = status.lines().find_map(|line| line.strip_prefix(mask))?;
        Some(u64::from_str_radix(digits.trim(), 16).ok()? >> (signal as u32 - 1) & 1 == 1)
    };
    (is_in("SigCgt:"), is_in("SigPnd:")) == (Some(true), Some(false))
}

impl Threads {
    pub fn of_process(process: Pid) -> io::Result<Self> {
        let (cpu, folder) = (clock_getcpuclockid(process)?, format!("/proc/{process}/task"));
        Ok(Self {
            process,
            cpu,
            folder: File::open(folder)?,
            threads: Vec::new(),
            asleep_at: None,
            watches_children: false,
        })
    }

    /// Fails if this machine does not show us what the threads are doing.
    pub fn check_access(&mut self) -> io::Result<()> {
        self.cpu.now()?;
        self.try_scan(Duration::ZERO).map(drop)
    }

    /// The CPU time that all threads have used. `None` once the process is gone.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.cpu.now().ok().map(Duration::from)
    }

    /// Looks at the threads. `cpu_time` is the one that the caller has just read.
    pub fn scan(&mut self, cpu_time: Duration) -> Scan {
        let scan = self.try_scan(cpu_time).unwrap_or_else(|_| {
            // A thread has ended, so the list is out of date.
            self.threads.clear();
            Scan::Busy
        });
        self.asleep_at = (scan == Scan::Asleep).then_some(cpu_time);
        scan
    }

    fn try_scan(&mut self, cpu_time: Duration) -> io::Result<Scan> {
        // If no thread has run since all were asleep, none can have woken a parked one. Only the
        // main thread may have been woken by a signal.
        let has_run = self.asleep_at != Some(cpu_time);
        if has_run && self.folder.metadata()?.nlink() != 2 + self.threads.len() as u64 {
            self.list()?;
        }
        // A thread that was busy most likely still is.
        if let Some(thread) = self.threads.iter_mut().find(|thread| thread.state == State::Busy)
            && thread.is_busy()?
        {
            return Ok(Scan::Busy);
        }
        for (index, thread) in self.threads.iter_mut().enumerate() {
            let is_busy = match has_run {
                true => thread.is_busy()?,
                false => {
                    (index == 0 || thread.state != State::Parked) && thread.has_been_woken()?
                }
            };
            if is_busy {
                return Ok(Scan::Busy);
            }
        }
        let waits = |(index, thread): (usize, &Thread)| {
            thread.state == State::AwaitingChild
                || (thread.state == State::Napping && index != MONITOR)
                || (has_run && self.watches_children && thread.has_live_child())
        };
        Ok(if self.threads.is_empty() {
            Scan::Busy
        } else if self.threads.iter().enumerate().any(waits) {
            Scan::Waiting
        } else {
            Scan::Asleep
        })
    }

    /// Lists the threads anew, oldest first.
    fn list(&mut self) -> io::Result<()> {
        self.threads.clear();
        for entry in fs::read_dir(format!("/proc/{}/task", self.process))? {
            let id = entry?.file_name().to_string_lossy().parse().map_err(io::Error::other)?;
            self.threads.push(Thread::open(self.process, Pid::from_raw(id))?);
        }
        Ok(())
    }

    /// The descriptors on which threads polled at the last scan.
    pub fn epolls(&self) -> impl Iterator<Item = u64> {
        self.threads.iter().filter_map(|thread| match thread.state {
            State::Polling { epoll, .. } => Some(epoll),
            _ => None,
        })
    }

    /// The shortest timeout with which a thread polled at the last scan. The Go runtime polls until
    /// its next timer is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.timed_pollers().map(|(_, timeout)| timeout).min()
    }

    fn timed_pollers(&self) -> impl Iterator<Item = (Pid, Duration)> {
        self.threads.iter().filter_map(|thread| match thread.state {
            State::Polling { timeout, .. } => Some((thread.id, timeout?)),
            _ => None,
        })
    }

    /// The threads that may be waiting for a timer. Before Go 1.14 that was not the poller.
    pub fn timekeepers(&self) -> Vec<Pid> {
        match self.poll_timeout() {
            Some(_) => self.timed_pollers().map(|(id, _)| id).collect(),
            None => self.threads.iter().map(|thread| thread.id).collect(),
        }
    }

    /// Makes the next scan read every thread, whatever the CPU time is by then.
    pub fn expect_to_run(&mut self) {
        self.asleep_at = None;
    }

    /// Whether the signal has reached a handler in each of the [timekeepers](Self::timekeepers).
    /// The CPU time cannot always tell: on a virtual machine the kernel deducts the time that the
    /// host has taken, which now and then leaves nothing of a short run.
    pub fn have_handled(&self, signal: Signal) -> bool {
        self.timekeepers().into_iter().all(|thread| {
            fs::read_to_string(format!("/proc/{}/task/{thread}/status", self.process))
                .is_ok_and(|status| has_handled(&status, signal))
        })
    }

    /// Whether a signal such as SIGSTOP has stopped the process.
    pub fn is_stopped(&self) -> bool {
        relatives::stat_fields(self.process).is_some_and(|it| it.starts_with('T'))
    }
}

/// The kernel's queues of packets that have been sent over loopback and not yet delivered. On a
/// busy machine a packet can wait there while both its sender and its receiver sleep.
pub struct Backlog(Option<File>);

impl Backlog {
    /// The column of `softnet_stat` that has a core's queue length, from Linux 5.10 on.
    const COLUMN: usize = 11;

    pub fn open() -> Self {
        Self(File::open("/proc/net/softnet_stat").ok())
    }

    pub fn is_empty(&self) -> bool {
        let mut page = [0; 16 << 10];
        let length = self.0.as_ref().and_then(|file| file.read_at(&mut page, 0).ok()).unwrap_or(0);
        let page = String::from_utf8_lossy(&page[..length]);
        let mut lengths = page.lines().filter_map(|line| line.split(' ').nth(Self::COLUMN));
        lengths.all(|length| length.bytes().all(|digit| digit == b'0'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_that_is_ignored_or_still_pending_has_not_been_handled() {
        let handled = |pending: u64, caught: u64| {
            has_handled(
                &format!("SigPnd:\t{pending:016x}\nSigCgt:\t{caught:016x}\n"),
                Signal::SIGURG,
            )
        };
        let urgent = 0x40_0000;
        assert!(handled(!urgent, urgent));
        assert!(!handled(urgent, urgent) && !handled(0, !urgent));
    }

    #[test]
    fn a_threads_call_tells_what_it_waits_for() {
        let polling =
            |ms: Option<u64>| State::Polling { epoll: 4, timeout: ms.map(Duration::from_millis) };
        for (line, state) in [
            ("running\n", State::Busy),
            ("202 0xc000100148 0x80 0x0 0x0 0x0 0x0 0xc0001 0x47f3\n", State::Parked),
            ("281 0x4 0x7ffd 0x80 0x270f 0x0 0x0 0x7ffd 0x40ab\n", polling(Some(9999))),
            ("232 0x4 0x7ffd 0x80 0x1 0x0 0x0 0x7ffd 0x40ab\n", polling(Some(1))),
            ("281 0x4 0x7ffd 0x80 0xffffffffffffffff 0x0 0x0 0x1 0x2\n", polling(None)),
            ("281 0x4 0x7ffd 0x80 0xffffffff 0x0 0x0 0x1 0x2\n", polling(None)),
            ("247 0x3 0x9 0xc000 0x4 0x0 0x0 0x1 0x2\n", State::AwaitingChild),
            ("270 0x0 0x0 0x0 0x0 0xc000 0x0 0x1 0x2\n", State::Napping),
            ("270 0x1 0xc000 0x0 0x0 0x0 0x0 0x1 0x2\n", State::Blocked),
            ("7 0xc000 0x1 0x3e8 0x0 0x0 0x0 0x1 0x2\n", State::Napping),
            ("7 0xc000 0x1 0xffffffff 0x0 0x0 0x0 0x1 0x2\n", State::Blocked),
            ("-1 0x7ffd 0x40ab\n", State::Blocked),
        ] {
            assert_eq!(parse(line), state, "{line}");
        }
    }
}
