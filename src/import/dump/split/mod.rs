//! Splitting a stream of YAML or JSON into the texts of single objects.
//!
//! One list can hold every pod of a cluster, which no parser could keep in memory. Most of its
//! bytes bear on nothing, and are dropped here before they cost any parsing.

mod json;
#[cfg(test)]
mod tests;
mod yaml;

use std::io::{self, BufRead, Read};

use super::LARGEST_OBJECT;

/// The lines around a container's log in the output of `kubectl cluster-info dump`.
const LOG_START: &[u8] = b"==== START logs for container ";
const LOG_END: &[u8] = b"==== END logs for container ";
/// The line with which older versions of kubectl end that output.
const FAREWELL: &[u8] = b"Cluster info dumped to ";

/// Whether nothing reads the field of this name.
fn is_unused(field: &[u8]) -> bool {
    matches!(
        field,
        b"addresses"
            | b"blockOwnerDeletion"
            | b"configMap"
            | b"containerStatuses"
            | b"dnsPolicy"
            | b"enableServiceLinks"
            | b"env"
            | b"envFrom"
            | b"generateName"
            | b"hostIP"
            | b"hostIPs"
            | b"image"
            | b"imagePullPolicy"
            | b"imagePullSecrets"
            | b"images"
            | b"initContainerStatuses"
            | b"lastProbeTime"
            | b"livenessProbe"
            | b"managedFields"
            | b"podIP"
            | b"podIPs"
            | b"projected"
            | b"qosClass"
            | b"readinessProbe"
            | b"secret"
            | b"securityContext"
            | b"selfLink"
            | b"serviceAccount"
            | b"serviceAccountName"
            | b"startTime"
            | b"startupProbe"
            | b"terminationMessagePath"
            | b"terminationMessagePolicy"
            | b"uid"
            | b"volumeMounts"
            | b"volumesAttached"
            | b"volumesInUse"
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Yaml,
    Json,
}

/// The text of one object.
#[derive(Debug, Default)]
pub struct Piece {
    /// It is cut off just past the size limit.
    pub text: Vec<u8>,
    pub line: usize,
    /// The kind that the object states, or else the one that its list gives it.
    pub kind: Option<String>,
    /// Like `kind`, but of the API version.
    pub api_version: Option<String>,
}

impl Piece {
    fn at(line: usize) -> Self {
        Self { line, ..Self::default() }
    }

    fn push(&mut self, bytes: &[u8]) {
        if self.text.len() <= LARGEST_OBJECT {
            self.text.extend_from_slice(bytes);
        }
    }

    fn note(&mut self, field: &[u8], value: &[u8]) {
        let value =
            || Some(String::from_utf8_lossy(value).trim_matches([' ', '"', '\'']).to_owned());
        match field {
            b"kind" => self.kind = value(),
            b"apiVersion" => self.api_version = value(),
            _ => {}
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SplitError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("what begins at line {0} is cut short")]
    CutShort(usize),
    #[error("what begins at line {0} is not JSON")]
    NotJson(usize),
}

/// Passes each object of the stream to `take`.
pub fn split(
    input: &mut dyn BufRead,
    take: &mut dyn FnMut(Piece, Syntax),
) -> Result<(), SplitError> {
    let is_json = matches!(input.fill_buf()?.trim_ascii_start(), [b'{' | b'[', ..]);
    let syntax = if is_json { Syntax::Json } else { Syntax::Yaml };
    let mut list = List { take: &mut |piece| take(piece, syntax), kindless: Vec::new() };
    if is_json { json::split(input, &mut list) } else { yaml::split(input, &mut list) }
}

/// Hands on the items of one list after another.
struct List<'a> {
    take: &'a mut dyn FnMut(Piece),
    /// The items that wait for their list to state its kind, which kubectl's YAML does last.
    kindless: Vec<Piece>,
}

impl List<'_> {
    fn add(&mut self, item: Piece, head: &Piece) {
        if item.kind.is_some() {
            return (self.take)(item);
        }
        self.kindless.push(item);
        if head.kind.is_some() && head.api_version.is_some() {
            self.end(head);
        }
    }

    fn end(&mut self, head: &Piece) {
        let kind =
            head.kind.as_deref().and_then(|it| it.strip_suffix("List")).filter(|it| !it.is_empty());
        for item in self.kindless.drain(..) {
            let api_version = item.api_version.or(head.api_version.clone());
            (self.take)(Piece { kind: kind.map(str::to_owned), api_version, ..item });
        }
    }
}

/// Reads a line, or as much of a long one as an object may have. It is empty at the stream's end.
fn read_line(input: &mut dyn BufRead, line: &mut Vec<u8>) -> io::Result<()> {
    line.clear();
    input.take(LARGEST_OBJECT as u64 + 1).read_until(b'\n', line).map(drop)
}

/// Reads on to the end of the log that began at line `number`, and returns its last line's number.
fn skip_log(input: &mut dyn BufRead, number: usize) -> Result<usize, SplitError> {
    let (mut line, end) = (Vec::new(), memchr::memmem::Finder::new(LOG_END));
    for last in number + 1.. {
        read_line(input, &mut line)?;
        // A log that ends with no line break has the mark in the middle of its last line.
        if end.find(&line).is_some() {
            return Ok(last);
        } else if line.is_empty() {
            break;
        }
    }
    Err(SplitError::CutShort(number))
}
