//! The folder of each kind cluster that Plimsoll has made. It is locked while a run uses the
//! cluster.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

const PREFIX: &str = "plimsoll-";
/// The file that marks a cluster as fit to be used again. It holds the id of the node image.
const KEPT: &str = "kept";

/// The locked folder of one kind cluster, which holds its configuration and its kubeconfig.
pub struct Home {
    /// The name of both the cluster and the folder.
    pub name: String,
    dir: PathBuf,
    _lock: File,
}

impl Home {
    pub fn create(cache: &Path) -> io::Result<Self> {
        let name = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 4]>()));
        let dir = std::path::absolute(cache.join("kind").join(&name))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        let lock = File::open(&dir)?;
        lock.lock()?;
        Ok(Self { name, dir, _lock: lock })
    }

    /// Yields the folders that no run is using, and locks each as it is yielded.
    pub fn idle(cache: &Path) -> impl Iterator<Item = Self> {
        fs::read_dir(cache.join("kind")).into_iter().flatten().flatten().filter_map(|entry| {
            // The cache may be any folder, and others' kind clusters must never be taken for ours.
            let is_ours = |name: &String| {
                name.strip_prefix(PREFIX).is_some_and(|id| id.len() == 8 && hex::decode(id).is_ok())
            };
            let name = entry.file_name().into_string().ok().filter(is_ours)?;
            let lock = File::open(entry.path()).ok().filter(|lock| lock.try_lock().is_ok())?;
            Some(Self { name, dir: std::path::absolute(entry.path()).ok()?, _lock: lock })
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Marks the cluster as reusable by later runs with the same node image.
    pub fn keep(&self, image_id: &str) -> io::Result<()> {
        fs::write(self.path(KEPT), image_id)
    }

    pub fn is_kept_for(&self, image_id: &str) -> bool {
        fs::read_to_string(self.path(KEPT)).is_ok_and(|kept| kept == image_id)
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.dir)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_folders_that_no_run_holds_are_idle() {
        let cache = tempfile::tempdir().unwrap();
        let (_held, left) =
            (Home::create(cache.path()).unwrap(), Home::create(cache.path()).unwrap().name);
        fs::create_dir(cache.path().join("kind/plimsoll-dev")).unwrap();
        assert_eq!(Home::idle(cache.path()).map(|home| home.name).collect::<Vec<_>>(), [left]);
    }
}
