//! Seeing in `/proc` whether a process and its descendants want a core, and how much they have had.

use std::{fs, time::Duration};

use nix::unistd::Pid;

use super::relatives;

/// The unit of the CPU times in a `stat` file, which Linux keeps fixed for programs.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// One look at a process and its descendants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    /// Whether a thread runs, or waits for a core.
    pub is_runnable: bool,
    /// The CPU time so far, with that of the children which have ended.
    pub cpu_time: Duration,
}

impl Load {
    pub fn of_family(process: Pid) -> Self {
        let family = [vec![process], relatives::descendants(process)].concat();
        Self {
            is_runnable: family.iter().any(|it| has_runnable_thread(*it)),
            cpu_time: family.iter().filter_map(|it| cpu_time(*it)).sum(),
        }
    }
}

fn has_runnable_thread(process: Pid) -> bool {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let mut stats = threads.filter_map(|thread| relatives::stat_fields_in(&thread.path()));
    stats.any(|stat| stat.starts_with('R'))
}

/// Adds up the fields `utime`, `stime`, `cutime` and `cstime`.
fn cpu_time(process: Pid) -> Option<Duration> {
    let stat = relatives::stat_fields(process)?;
    stat.split(' ').skip(11).take(4).map(|ticks| Some(CLOCK_TICK * ticks.parse().ok()?)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_works_is_runnable_and_uses_cpu_time() {
        let look = || Load::of_family(nix::unistd::getpid());
        let before = look();
        assert!(before.is_runnable);
        assert!((0..1_000_000).any(|_| look().cpu_time > before.cpu_time));
    }
}
