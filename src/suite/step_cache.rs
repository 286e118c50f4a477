//! A cache of built steps, which scenarios share, and a limit on the memory that they take.
//!
//! The limit is needed because ranges, YAML aliases, outlines and manifests can all expand a small
//! file enormously.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    sync::Arc,
};

use serde_json::Value;

use super::Source;
use crate::steps::{Attachment, InputError, Step, Vocabulary, WrittenStep};

/// The memory that any suite may take, however small its files are.
const BASE_BUDGET_BYTES: usize = 128 << 20;
/// The further memory that a suite may take, in bytes for each byte of its files.
const GROWTH: usize = 100;
/// The approximate memory that one parsed YAML value takes.
const VALUE_BYTES: usize = 200;
/// The charge for each fact of a step that is reused. A shared step takes no more memory, but the
/// lint spends time on its names in each scenario.
const REUSE_BYTES: usize = 20;

pub struct StepCache<'a> {
    pub vocabulary: &'a Vocabulary,
    /// The built steps, keyed by folder, text and attachment. The folder is in the key because a
    /// step may name a file beside its feature.
    steps: HashMap<(PathBuf, String, Attachment), Arc<Step>>,
    /// The hashes of the manifest files read so far, so that each adds to the budget only once.
    files: HashSet<u64>,
    hasher: RandomState,
    /// The bytes left in the budget, or `None` once it has been exceeded.
    budget: Option<usize>,
}

impl<'a> StepCache<'a> {
    pub fn new(vocabulary: &'a Vocabulary, sources: &[Source]) -> Self {
        let input: usize = sources.iter().map(|source| source.text.len()).sum();
        Self {
            vocabulary,
            steps: HashMap::new(),
            files: HashSet::new(),
            hasher: RandomState::new(),
            budget: Some(BASE_BUDGET_BYTES + GROWTH * input),
        }
    }

    /// Whether the memory budget has been exceeded, after which callers stop reading.
    pub fn is_full(&self) -> bool {
        self.budget.is_none()
    }

    /// Returns the cached step or builds it, and charges it to the budget.
    pub fn step(
        &mut self,
        source: &Source,
        text: &str,
        line: usize,
        attachment: &Attachment,
    ) -> Result<Arc<Step>, InputError> {
        self.charge(
            line,
            size_of::<super::PlacedStep>() + text.len() + attachment_bytes(attachment),
        )?;
        let key = (source.folder().to_owned(), text.to_owned(), attachment.clone());
        if let Some(step) = self.steps.get(&key).cloned() {
            return self.charge(line, step.facts.len() * REUSE_BYTES).map(|()| step);
        }
        let read = RefCell::new(Vec::new());
        let read_file = |path: &str| {
            source.read_beside(path).inspect(|text| {
                read.borrow_mut().push((self.hasher.hash_one(text), text.len()));
            })
        };
        let written =
            WrittenStep { text, line, attachment: attachment.clone(), read_file: &read_file };
        let step = Arc::new(self.vocabulary.build(&written)?);
        for (_, length) in read.take().into_iter().filter(|(hash, _)| self.files.insert(*hash)) {
            self.budget = self.budget.map(|budget| budget + GROWTH * length);
        }
        // A step keeps its YAML both to run and for the lint.
        let yaml: usize = step.drafts.iter().map(|draft| 2 * value_bytes(&draft.body)).sum();
        self.charge(line, step.table_size + yaml + step.facts.len() * VALUE_BYTES)?;
        // A step with settings stores their line numbers, so it can be shared only if the key has
        // those lines too, which is so for a table.
        if step.needs.settings().next().is_none() || matches!(attachment, Attachment::Table(_)) {
            self.steps.insert(key, step.clone());
        }
        Ok(step)
    }

    /// Subtracts `bytes` from the budget. Exceeding the budget is an error at `line`.
    fn charge(&mut self, line: usize, bytes: usize) -> Result<(), InputError> {
        self.budget = self.budget.and_then(|budget| budget.checked_sub(bytes));
        self.budget.map(drop).ok_or_else(|| InputError {
            line,
            message: format!(
                "with their ranges, examples and aliases written out, the features pass {} MiB and \
                 {GROWTH} times their own size here; use fewer rows, or run fewer files at once",
                BASE_BUDGET_BYTES >> 20
            ),
        })
    }
}

fn attachment_bytes(attachment: &Attachment) -> usize {
    match attachment {
        Attachment::None => 0,
        Attachment::Table(rows) => {
            rows.iter().flat_map(|row| &row.cells).map(|it| size_of_val(it) + it.len()).sum()
        }
        Attachment::DocString { text, .. } => text.len(),
    }
}

fn value_bytes(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(value_bytes).sum(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| key.len() + value_bytes(it)).sum()
            }
            _ => 0,
        }
}
