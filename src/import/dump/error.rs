//! Why a dump cannot be read. No message quotes the dump's content, which may be secret.

use std::{fmt, io, sync::Arc};

use super::{
    LARGEST_OBJECT,
    files::{HIGHEST_RATIO, LARGEST_DUMP, MOST_FILES},
};

/// A line of a file, which may lie in an archive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error("{file} could not be read; check its path")]
    Unreadable { file: String, source: io::Error },
    #[error("{file} is cut short or damaged; copy it again")]
    Damaged { file: String, source: io::Error },
    #[error("{0} is packed in a form that is not read; unpack it, and name its folder")]
    OtherArchive(String),
    #[error(
        "{file} names the path {entry:?} outside itself, which no dump does; get it again from its source"
    )]
    Escaping { file: String, entry: String },
    #[error(
        "{0} unpacks beyond the limit of {gib} GiB, {MOST_FILES} files, or {HIGHEST_RATIO} times its own \
         size; if it is a true dump, unpack it without its logs, and name its folder",
        gib = LARGEST_DUMP >> 30
    )]
    TooLarge(String),
    #[error(
        "{0}: what begins here is cut short; take the dump again, or delete the file from this line on"
    )]
    CutShort(Origin),
    #[error(
        "{0}: what begins here is no valid {1}; restore it as kubectl wrote it, or take the dump again"
    )]
    Malformed(Origin, &'static str),
    #[error("{0}: this {1} has {2}; restore it as kubectl wrote it, or take the dump again")]
    BadField(Origin, String, &'static str),
    #[error("{0}: the object that begins here is past the limit of {mib} MiB; remove it", mib = LARGEST_OBJECT >> 20)]
    HugeObject(Origin),
    #[error(
        "{0} is no dump of a cluster: it holds no Kubernetes object that bears on scaling; name a \
         must-gather, or the output of `kubectl cluster-info dump` or `kubectl get -o yaml` with no prompt, \
         comment or Markdown fence around it"
    )]
    NoDump(String),
}
