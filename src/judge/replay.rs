//! Reading a record from its start, one entry at a time.

use std::sync::Arc;

use crate::{
    record::{Entry, View},
    time::Moment,
};

/// A record's entries so far, in the order of their moments.
pub type Entries = [Arc<Entry>];

/// A position in a record, and the view that the entries before that position add up to.
#[derive(Default)]
pub struct Replay {
    position: usize,
    view: View,
}

impl Replay {
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The entries that have been applied.
    pub(super) fn applied<'a>(&self, entries: &'a Entries) -> &'a Entries {
        &entries[..self.position]
    }

    /// The next entry, unless it is later than `limit`. It stays the next one until it is applied.
    pub(super) fn peek<'a>(&self, entries: &'a Entries, limit: Moment) -> Option<&'a Entry> {
        entries.get(self.position).map(Arc::as_ref).filter(|entry| entry.at <= limit)
    }

    /// Moves past the entry that [`Self::peek`] gave. Returns whether the view may have changed.
    pub(super) fn apply(&mut self, entry: &Entry) -> bool {
        self.position += 1;
        self.view.apply(entry)
    }

    /// Applies all remaining entries.
    pub fn catch_up(&mut self, entries: &Entries) {
        while let Some(entry) = self.peek(entries, Moment::MAX) {
            self.apply(entry);
        }
    }
}
