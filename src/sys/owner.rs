//! Owner ids, which mark what a run creates outside its process, so that another run can tell when
//! the owner is gone.

use std::{fs, os::unix::fs::MetadataExt};

/// Returns this run's owner id: the boot id, the PID namespace, the PID and the process's start
/// time. A PID alone would not do, because PIDs are reused.
pub fn own() -> String {
    let pid = std::process::id().to_string();
    format!("{}/{pid}/{}", machine(), start_time(&pid).unwrap_or_default())
}

/// Whether the run with this owner id has ended. Returns `None` if that cannot be known, because
/// the run is from another machine, boot or container.
pub fn is_gone(owner: &str) -> Option<bool> {
    let (pid, started) = owner.strip_prefix(&machine())?.strip_prefix('/')?.split_once('/')?;
    Some(start_time(pid).as_deref() != Some(started))
}

/// Returns the boot id and the PID namespace, within which a PID has a meaning.
fn machine() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!(
        "{}/{}",
        boot.trim(),
        fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
    )
}

/// Returns when a process started, in clock ticks since boot, or `None` if it has ended.
fn start_time(pid: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.parse::<u32>().ok()?)).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let is_zombie = fields[0] == "Z";
    fields.get(19).filter(|_| !is_zombie).map(|time| (*time).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_is_known_to_have_ended_is_gone() {
        assert_eq!(is_gone(&own()), Some(false));
        assert_eq!(is_gone(&format!("{}0", own())), Some(true));
        assert_eq!(is_gone(&format!("another{}", own())), None);
    }
}
