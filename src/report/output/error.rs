//! Why a report could not be written, or may not be.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::Format;

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("could not write {}; make room, or name another place with --out or --junit", path.display())]
    Write { path: PathBuf, source: io::Error },
    /// The path holds a file that Plimsoll did not write.
    #[error(
        "{} is no {format} of Plimsoll's, and would be overwritten; move it, or name another place with {}",
        path.display(),
        format.option()
    )]
    Foreign { path: PathBuf, format: Format },
    #[error("{} is no folder; name one with --out", .0.display())]
    NoFolder(PathBuf),
    #[error(
        "another run is writing to {}; wait for its end, or name another place with {option}",
        path.display()
    )]
    InUse { path: PathBuf, option: &'static str },
    /// `--junit` names a path that has another use, which `role` describes.
    #[error("{} is {role}, and would be overwritten; name another file with --junit", path.display())]
    JunitClash { path: PathBuf, role: &'static str },
}

impl OutputError {
    /// Whether the options named a wrong place. Otherwise the disk has failed.
    pub fn is_bad_usage(&self) -> bool {
        !matches!(self, Self::Write { .. })
    }
}

/// Does some work on a path, and names the path in the error.
pub fn at<T>(path: &Path, work: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, OutputError> {
    work(path).map_err(|source| OutputError::Write { path: path.to_owned(), source })
}
