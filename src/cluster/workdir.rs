//! The private folder of one control plane.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "plimsoll-cluster-";
/// The file that is written once the folder is locked, so that a sweep never takes a new folder for
/// a stale one.
const MARKER: &str = "locked";
/// The preferred parent folder. etcd syncs every write, which costs nothing in memory.
const MEMORY_DISK: &str = "/dev/shm";
/// The free bytes that `MEMORY_DISK` must have to be used.
const ROOM_NEEDED: u64 = 1 << 30;

/// A private temporary folder, which is locked while in use and removed when dropped.
pub struct WorkDir {
    dir: TempDir,
    _lock: File,
}

impl WorkDir {
    /// Creates a folder, and removes the folders of runs that were killed.
    pub fn create() -> io::Result<Self> {
        let parent = parent();
        sweep(&parent);
        Self::create_in(&parent)
    }

    /// Removes the folders of runs that were killed, and returns how many there were.
    pub fn clean() -> usize {
        sweep(Path::new(MEMORY_DISK)) + sweep(&std::env::temp_dir())
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(dir.path())?;
        lock.lock()?;
        let workdir = Self { dir, _lock: lock };
        workdir.write(MARKER, "")?;
        Ok(workdir)
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Creates a file that only the user can read.
    pub fn create_file(&self, name: &str) -> io::Result<File> {
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.path().join(name))
    }

    pub fn write(&self, name: &str, content: &str) -> io::Result<()> {
        self.create_file(name)?.write_all(content.as_bytes())
    }
}

/// Chooses `MEMORY_DISK` if it is writable and has room, and otherwise the temporary folder.
fn parent() -> PathBuf {
    let disk = nix::sys::statvfs::statvfs(MEMORY_DISK);
    let roomy =
        disk.is_ok_and(|disk| disk.blocks_available() * disk.fragment_size() >= ROOM_NEEDED);
    let writable = nix::unistd::access(MEMORY_DISK, nix::unistd::AccessFlags::W_OK).is_ok();
    if roomy && writable { MEMORY_DISK.into() } else { std::env::temp_dir() }
}

/// Removes the work folders in `parent` that no run has locked, and counts them. Errors are
/// ignored: a folder that cannot be removed belongs to another user.
fn sweep(parent: &Path) -> usize {
    let mut removed = 0;
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        let ours =
            entry.file_name().to_string_lossy().starts_with(PREFIX) && path.join(MARKER).exists();
        if ours && File::open(&path).is_ok_and(|dir| dir.try_lock().is_ok()) {
            removed += usize::from(fs::remove_dir_all(path).is_ok());
        }
    }
    removed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_removes_only_folders_whose_run_is_gone() {
        let parent = tempfile::tempdir().unwrap();
        let live = WorkDir::create_in(parent.path()).unwrap();
        let stale = parent.path().join(format!("{PREFIX}stale"));
        fs::create_dir(&stale).unwrap();
        fs::write(stale.join(MARKER), "").unwrap();
        sweep(parent.path());
        assert!(live.path().exists());
        assert!(!stale.exists());
    }
}
