//! The logs of containers. Only the autoscaler's container runs a program, so the rest have none.

use std::{collections::HashMap, convert::Infallible};

use axum::body::Body;
use futures::{StreamExt, stream};

use crate::{
    k8s::names::AUTOSCALER_PROGRAM,
    record::{Change, Cursor, Record, Role},
    time::Moment,
};

/// Returns a container's log, and honours the query parameters `tailLines` and `follow`.
pub fn of(container: &str, record: &Record, query: &HashMap<String, String>) -> Body {
    if container != AUTOSCALER_PROGRAM {
        return Body::empty();
    }
    let read = |cursor: &mut Cursor| {
        let entries = std::iter::from_fn(|| cursor.next_until(Moment::MAX));
        let lines = entries.filter_map(|entry| match &entry.change {
            Change::Log(line) if line.component.role == Role::Autoscaler => {
                Some(format!("{}\n", line.text))
            }
            _ => None,
        });
        lines.collect::<Vec<_>>()
    };
    let (mut cursor, growth) = (Cursor::new(record), record.growth());
    let lines = read(&mut cursor);
    let tail = query.get("tailLines").and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    let so_far = lines[lines.len().saturating_sub(tail)..].concat();
    if query.get("follow").is_none_or(|follow| follow != "true") {
        return Body::from(so_far);
    }
    let later = stream::unfold((cursor, growth), move |(mut cursor, mut growth)| async move {
        growth.changed().await.ok()?;
        Some((read(&mut cursor).concat(), (cursor, growth)))
    });
    Body::from_stream(stream::iter([so_far]).chain(later).map(Ok::<_, Infallible>))
}
