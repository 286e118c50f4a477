//! The steps that have been built so far, which scenarios share, and a limit on their memory.
//!
//! Ranges, aliases, outlines and manifests all let a few bytes stand for a great many.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    sync::Arc,
};

use serde_json::Value;

use super::Source;
use crate::steps::{Attachment, InputError, Step, Vocabulary, Written};

/// A suite may take this much memory, and [`GROWTH`] times the size of its files on top.
const ALLOWANCE: usize = 128 << 20;
const GROWTH: usize = 100;
/// This is roughly what a YAML value takes once it has been read.
const VALUE_BYTES: usize = 200;
/// A shared step takes no more memory, but the lint takes time over its names in each scenario.
const REUSE_BYTES: usize = 20;

pub struct StepCache<'a> {
    pub vocabulary: &'a Vocabulary,
    /// The folder is in the key because a step may name a file beside its feature.
    steps: HashMap<(PathBuf, String, Attachment), Arc<Step>>,
    /// The hashes of the manifest files, each of which earns its growth once.
    files: HashSet<u64>,
    hasher: RandomState,
    room: Option<usize>,
}

impl<'a> StepCache<'a> {
    pub fn new(vocabulary: &'a Vocabulary, sources: &[Source]) -> Self {
        let input: usize = sources.iter().map(|source| source.text.len()).sum();
        Self {
            vocabulary,
            steps: HashMap::new(),
            files: HashSet::new(),
            hasher: RandomState::new(),
            room: Some(ALLOWANCE + GROWTH * input),
        }
    }

    /// Once it is full, reading on would only take time.
    pub fn is_full(&self) -> bool {
        self.room.is_none()
    }

    pub fn step(
        &mut self,
        source: &Source,
        text: &str,
        line: usize,
        attachment: &Attachment,
    ) -> Result<Arc<Step>, InputError> {
        self.take(line, size_of::<super::PlacedStep>() + text.len() + length(attachment))?;
        let key = (source.folder().to_owned(), text.to_owned(), attachment.clone());
        if let Some(step) = self.steps.get(&key).cloned() {
            return self.take(line, step.facts.len() * REUSE_BYTES).map(|()| step);
        }
        let read = RefCell::new(Vec::new());
        let read_file = |path: &str| {
            source.read_beside(path).inspect(|text| {
                read.borrow_mut().push((self.hasher.hash_one(text), text.len()));
            })
        };
        let written = Written { text, line, attachment: attachment.clone(), read_file: &read_file };
        let step = Arc::new(self.vocabulary.build(&written)?);
        for (_, length) in read.take().into_iter().filter(|(hash, _)| self.files.insert(*hash)) {
            self.room = self.room.map(|room| room + GROWTH * length);
        }
        // A step keeps its YAML both to run and for the lint.
        let yaml: usize = step.drafts.iter().map(|draft| 2 * size(&draft.body)).sum();
        self.take(line, step.table_size + yaml + step.facts.len() * VALUE_BYTES)?;
        // Settings keep their lines, and only a table's lines are in the key.
        if step.needs.settings().next().is_none() || matches!(attachment, Attachment::Table(_)) {
            self.steps.insert(key, step.clone());
        }
        Ok(step)
    }

    fn take(&mut self, line: usize, bytes: usize) -> Result<(), InputError> {
        self.room = self.room.and_then(|room| room.checked_sub(bytes));
        self.room.map(drop).ok_or_else(|| InputError {
            line,
            message: format!(
                "with their ranges, examples and aliases written out, the features pass {} MiB and \
                 {GROWTH} times their own size here; use fewer rows, or run fewer files at once",
                ALLOWANCE >> 20
            ),
        })
    }
}

fn length(attachment: &Attachment) -> usize {
    match attachment {
        Attachment::None => 0,
        Attachment::Table(rows) => {
            rows.iter().flat_map(|row| &row.cells).map(|it| size_of_val(it) + it.len()).sum()
        }
        Attachment::DocString { text, .. } => text.len(),
    }
}

fn size(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + size(it)).sum(),
            _ => 0,
        }
}
