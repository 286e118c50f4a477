//! One report file on disk: whether it may be replaced, and the lock that reserves it for one run.
//!
//! The locks are the kernel's, so a run that is killed leaves none behind.

use std::{
    fs::{self, File, TryLockError},
    io::{Seek, Write},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use super::{Format, OutputError, error::at};

/// Linux follows no more links than this in one path.
const MOST_LINKS: u8 = 40;

/// What is already at a report's path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occupant {
    /// No file, or an empty one such as `mktemp` makes.
    Nothing,
    /// A report that Plimsoll wrote in this format.
    Ours,
    /// A pipe or a device such as `/dev/null`, which is written to and never removed.
    Stream,
    /// Anything else, which must not be overwritten.
    Foreign,
}

pub struct ReportFile {
    pub path: PathBuf,
    pub format: Format,
}

impl ReportFile {
    /// Finds out what is at the path. A file that cannot be read counts as foreign.
    fn occupant(&self) -> Occupant {
        match fs::metadata(&self.path) {
            _ if self.is_descriptor() => Occupant::Stream,
            Err(_) => Occupant::Nothing,
            Ok(it) if it.file_type().is_fifo() || it.file_type().is_char_device() => {
                Occupant::Stream
            }
            Ok(it) if !it.is_file() => Occupant::Foreign,
            Ok(it) if it.len() == 0 => Occupant::Nothing,
            Ok(_) => match self.format.recognises(&self.path) {
                Ok(true) => Occupant::Ours,
                _ => Occupant::Foreign,
            },
        }
    }

    /// Whether the path names an open descriptor, such as `/dev/stdout`. The shell may have pointed
    /// that at a log, which must not be emptied or removed.
    fn is_descriptor(&self) -> bool {
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|it| self.path.starts_with(it))
    }

    /// Whether the path is a pipe, a device or a descriptor, where what is written cannot be
    /// replaced.
    pub fn is_stream(&self) -> bool {
        self.occupant() == Occupant::Stream
    }

    /// Fails if writing here would destroy something that Plimsoll did not write.
    pub fn check(&self) -> Result<(), OutputError> {
        if self.occupant() == Occupant::Foreign {
            return Err(OutputError::Foreign { path: self.path.clone(), format: self.format });
        }
        Ok(())
    }

    /// Removes the file if Plimsoll wrote it. A link to it is the user's, and stays.
    pub fn discard(&self) -> Result<(), OutputError> {
        if self.occupant() != Occupant::Ours {
            return Ok(());
        }
        let _lock = self.lock(at(&self.path, |path| File::open(path))?)?;
        at(&self.path, |path| fs::remove_file(resolved(path)))
    }

    /// Opens the file, empty, and locks it for as long as it stays open.
    pub fn create(&self) -> Result<File, OutputError> {
        self.check()?;
        let file = at(&self.path, |path| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::options()
                .write(true)
                .append(self.is_descriptor())
                .create(true)
                .truncate(false)
                .open(path)
        })?;
        if self.is_stream() {
            return Ok(file);
        }
        let file = self.lock(file)?;
        at(&self.path, |_| file.set_len(0))?;
        Ok(file)
    }

    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<(), OutputError> {
        self.fill(&self.create()?, content.as_ref())
    }

    /// Replaces the content of the open file. If the write fails, the file is removed, so that no
    /// reader takes a part of a report for the whole.
    pub fn fill(&self, mut file: &File, content: &[u8]) -> Result<(), OutputError> {
        at(&self.path, |path| {
            let is_regular = file.metadata()?.is_file() && !self.is_descriptor();
            if is_regular {
                file.set_len(0)?;
                file.rewind()?;
            }
            file.write_all(content).inspect_err(|_| {
                if is_regular && is_at(file, path) {
                    _ = fs::remove_file(resolved(path));
                }
            })
        })
    }

    fn lock(&self, file: File) -> Result<File, OutputError> {
        lock(file, &self.path, self.format.option())
    }
}

/// Locks an open file or folder. Where the file system has no locks, the run goes on without one.
pub fn lock(file: File, path: &Path, option: &'static str) -> Result<File, OutputError> {
    // Another run may have replaced the file since it was opened.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !is_at(&file, path) {
        return Err(OutputError::InUse { path: path.to_owned(), option });
    }
    Ok(file)
}

/// Whether the path still leads to this open file.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    file.metadata().ok().map(identity) == fs::metadata(path).ok().map(identity)
}

/// The path without links or dots. Unlike `canonicalize`, it need not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    fn resolve(path: &Path, links_left: u8) -> PathBuf {
        let Some(parent) = path.parent() else { return path.to_owned() };
        let parent = resolve(parent, links_left);
        let Some(name) = path.file_name() else {
            return parent.parent().unwrap_or(&parent).to_owned();
        };
        match fs::read_link(parent.join(name)) {
            Ok(target) if links_left > 0 => resolve(&parent.join(target), links_left - 1),
            _ => parent.join(name),
        }
    }
    resolve(&std::path::absolute(path).unwrap_or_default(), MOST_LINKS)
}
