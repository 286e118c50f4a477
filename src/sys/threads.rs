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
    time::{ClockId, clock_getcpuclockid},
    unistd::Pid,
};

/// The numbers of system calls on x86-64, which is the only architecture that has a stand-in.
mod call {
    pub const NANOSLEEP: i64 = 35;
    pub const WAIT4: i64 = 61;
    pub const FUTEX: i64 = 202;
    pub const RESTART: i64 = 219;
    pub const EPOLL_WAIT: i64 = 232;
    pub const WAITID: i64 = 247;
    pub const EPOLL_PWAIT: i64 = 281;
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// It runs, or is about to, or waits for the disk or for its tracer.
    Busy,
    /// It sleeps until another thread of its process wakes it.
    Parked,
    /// It sleeps until a socket is ready, or for at most this long.
    Polling(Option<Duration>),
    /// It sleeps for a moment, as the Go runtime does between two looks for work.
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
    /// A thread waits for a child process to end, and no thread is busy.
    AwaitingChild,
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
}

/// One thread, and what it was last seen doing.
pub struct Thread {
    pub id: Pid,
    /// The thread's `syscall` and `stat` files, which are kept open since they are read very often.
    call: File,
    stat: File,
    state: State,
}

impl Thread {
    pub fn open(process: Pid, id: Pid) -> io::Result<Self> {
        let open = |name| File::open(format!("/proc/{process}/task/{id}/{name}"));
        Ok(Self { id, call: open("syscall")?, stat: open("stat")?, state: State::Busy })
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
    match fields.next().and_then(|number| number.parse().ok()) {
        None => State::Busy,
        Some(call::FUTEX | call::RESTART) => State::Parked,
        Some(call::NANOSLEEP) => State::Napping,
        Some(call::WAIT4 | call::WAITID) => State::AwaitingChild,
        Some(call::EPOLL_WAIT | call::EPOLL_PWAIT) => {
            let timeout = fields.nth(3).and_then(|hex| u64::from_str_radix(hex.get(2..)?, 16).ok());
            // The argument is an `int` of milliseconds, and a negative one means for ever.
            let timeout = timeout.and_then(|timeout| u64::try_from(timeout as i32).ok());
            State::Polling(timeout.map(Duration::from_millis))
        }
        Some(_) => State::Blocked,
    }
}

/// The fields of a process's or a thread's `stat` file that follow its name.
fn stat_fields(folder: &str) -> Option<String> {
    let stat = fs::read(format!("{folder}/stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.to_owned())
}

impl Threads {
    pub fn of_process(process: Pid) -> io::Result<Self> {
        let (cpu, folder) = (clock_getcpuclockid(process)?, format!("/proc/{process}/task"));
        Ok(Self { process, cpu, folder: File::open(folder)?, threads: Vec::new(), asleep_at: None })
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
        let states = || self.threads.iter().map(|thread| thread.state);
        // The second thread is Go's monitor, which naps for long. Any other that naps while none
        // polls is about to poll, and would not be woken by a socket until it does.
        let is_changing_over = self.poller().is_none()
            && states().enumerate().any(|(index, state)| index != 1 && state == State::Napping);
        Ok(if is_changing_over || self.threads.is_empty() {
            Scan::Busy
        } else if states().any(|state| state == State::AwaitingChild) {
            Scan::AwaitingChild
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

    fn poller(&self) -> Option<&Thread> {
        self.threads.iter().find(|thread| matches!(thread.state, State::Polling(_)))
    }

    /// The shortest timeout with which a thread polled at the last scan. The Go runtime polls until
    /// its next timer is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.timed_pollers().map(|(_, timeout)| timeout).min()
    }

    fn timed_pollers(&self) -> impl Iterator<Item = (Pid, Duration)> {
        self.threads.iter().filter_map(|thread| match thread.state {
            State::Polling(timeout) => Some((thread.id, timeout?)),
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

    /// Whether a signal such as SIGSTOP has stopped the process.
    pub fn is_stopped(&self) -> bool {
        stat_fields(&format!("/proc/{}", self.process)).is_some_and(|it| it.starts_with('T'))
    }

    /// The name of another live process in the group that this process leads, if there is one.
    pub fn companion(&self) -> Option<String> {
        let group = self.process.to_string();
        fs::read_dir("/proc").ok()?.flatten().find_map(|entry| {
            let id = entry.file_name().into_string().ok()?;
            id.parse::<u32>().ok().filter(|_| id != group)?;
            let stat = stat_fields(&format!("/proc/{id}"))?;
            let is_member = !stat.starts_with('Z') && stat.split(' ').nth(2) == Some(&group);
            let name = is_member.then(|| fs::read_to_string(format!("/proc/{id}/comm")).ok())??;
            Some(name.trim_end().to_owned())
        })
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
    fn a_threads_call_tells_what_it_waits_for() {
        let ms = |count| State::Polling(Some(Duration::from_millis(count)));
        for (line, state) in [
            ("running\n", State::Busy),
            ("202 0xc000100148 0x80 0x0 0x0 0x0 0x0 0xc0001 0x47f3\n", State::Parked),
            ("281 0x4 0x7ffd 0x80 0x270f 0x0 0x0 0x7ffd 0x40ab\n", ms(9999)),
            ("232 0x4 0x7ffd 0x80 0x1 0x0 0x0 0x7ffd 0x40ab\n", ms(1)),
            ("281 0x4 0x7ffd 0x80 0xffffffffffffffff 0x0 0x0 0x1 0x2\n", State::Polling(None)),
            ("281 0x4 0x7ffd 0x80 0xffffffff 0x0 0x0 0x1 0x2\n", State::Polling(None)),
            ("247 0x3 0x9 0xc000 0x4 0x0 0x0 0x1 0x2\n", State::AwaitingChild),
            ("-1 0x7ffd 0x40ab\n", State::Blocked),
        ] {
            assert_eq!(parse(line), state, "{line}");
        }
    }
}
