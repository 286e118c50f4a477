//! The judge's rules, on made-up records.

mod explanations;
mod happenings;
mod interruptions;
mod invariants;
mod oracles;
mod pauses;
mod states;
mod story;

use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    record::{Change, Entry, GroupFact, Source},
    time::Moment,
};

const NANOSECOND: Duration = Duration::from_nanos(1);

fn s(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn entry(at: Moment, change: Change) -> Arc<Entry> {
    Arc::new(Entry { at, change, source: Source::Harness })
}

/// A fact about the group "a".
fn fact(at: Moment, fact: GroupFact) -> Arc<Entry> {
    entry(at, Change::Group { name: "a".to_owned(), facts: vec![fact] })
}

fn size(at: Moment, size: u32) -> Arc<Entry> {
    fact(at, GroupFact::Size { size, id: String::new(), provider: "any", is_addressable: true })
}

/// The start of a step on the stepped clock.
fn at(moment: Moment) -> Start {
    Start { began: moment, settled: moment, allowance: Allowance::default() }
}

/// The verdict when the whole record is there at once.
fn verdict(mut monitor: impl Monitor, entries: &Entries) -> Status {
    monitor.judge(entries, Some(Moment::MAX))
}

/// The verdict when the record grows as time moves on, by `stride` at most and never beyond what the
/// monitor asks for. Also returns the moment at which the verdict fell.
fn verdict_in_strides(
    mut monitor: impl Monitor,
    entries: &Entries,
    stride: Duration,
) -> (Status, Moment) {
    let mut now = Moment::ZERO;
    loop {
        let so_far = &entries[..entries.partition_point(|entry| entry.at <= now)];
        match monitor.judge(so_far, Some(now)) {
            Status::Pending { until } => {
                assert!(until > now, "the monitor would wait for ever");
                now = until.min(now + stride);
            }
            status => return (status, now),
        }
    }
}

/// "held", or the identity of the check that failed.
fn word(status: &Status) -> String {
    match status {
        Status::Held { .. } => "held".to_owned(),
        Status::Pending { .. } => "pending".to_owned(),
        Status::Failed(failure) => failure.check.to_string(),
    }
}
