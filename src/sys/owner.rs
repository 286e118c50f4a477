//! Marking what a run makes outside its process, so that another can tell when the run is gone.

use std::{fs, os::unix::fs::MetadataExt};

/// The boot, the namespace of process ids, the id, and the start time: ids alone are used again.
pub fn own() -> String {
    let pid = std::process::id().to_string();
    format!("{}/{pid}/{}", machine(), start_time(&pid).unwrap_or_default())
}

/// `None` for a run on another machine, or in another container.
pub fn is_gone(owner: &str) -> Option<bool> {
    let (pid, started) = owner.strip_prefix(&machine())?.strip_prefix('/')?.split_once('/')?;
    Some(start_time(pid).as_deref() != Some(started))
}

fn machine() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!(
        "{}/{}",
        boot.trim(),
        fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
    )
}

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
