//! Reading a program's output into the record, in bounded memory.

use futures::{Stream, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe::{self, Receiver},
};
use tokio_util::task::AbortOnDropHandle;

use crate::record::{Change, ComponentId, LogLine, Record};

/// The most output that one run of a program may write. Upstream at verbosity 4 writes about a
/// hundredth of this in a scenario.
const MOST_BYTES: usize = 64 << 20;
const MOST_LINES: usize = 250_000;
/// The length in bytes at which a line is split.
const LONGEST_LINE: u64 = 1 << 20;

/// Copies a stream into a pipe, so that it reads like a process's output, up to the first `None`.
pub fn pipe<B: AsRef<[u8]> + Send + 'static>(
    chunks: impl Stream<Item = Option<B>> + Send + 'static,
) -> std::io::Result<(AbortOnDropHandle<()>, Receiver)> {
    let ((mut input, output), mut chunks) = (pipe::pipe()?, chunks.boxed());
    let pump = tokio::spawn(async move {
        while let Some(Some(chunk)) = chunks.next().await
            && input.write_all(chunk.as_ref()).await.is_ok()
        {}
    });
    Ok((AbortOnDropHandle::new(pump), output))
}

/// Adds each line of `output` to the record until the output ends. Fails if there is too much.
pub async fn capture(
    output: Receiver,
    component: &ComponentId,
    record: &Record,
) -> Result<(), String> {
    let (mut output, mut line, mut bytes) = (BufReader::new(output), Vec::new(), 0);
    for _ in 0..MOST_LINES {
        // Reading a buffered line never yields. Without this call a flood of lines would hog the
        // thread, and could stall the scenario's timers.
        tokio::task::coop::consume_budget().await;
        line.clear();
        match (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return Ok(()),
            Ok(length) => bytes += length,
        }
        if bytes > MOST_BYTES {
            return Err(format!("floods its log: it wrote more than {} MiB", MOST_BYTES >> 20));
        }
        record.push(Change::Log(LogLine::new(
            component.clone(),
            String::from_utf8_lossy(&line).trim_end().to_owned(),
        )));
    }
    Err(format!("floods its log: it wrote {MOST_LINES} lines"))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::time::{Clock, Pace};

    #[tokio::test]
    async fn a_flood_lets_other_tasks_run() {
        const LINES: usize = 2000;
        let record = Record::new(&Clock::new(Pace::Stepped));
        let (mut input, output) = pipe::pipe().unwrap();
        input.write_all("y\n".repeat(LINES).as_bytes()).await.unwrap();
        drop(input);
        output.readable().await.unwrap();

        let component = crate::record::Role::Autoscaler.into();
        let mut capturing = capture(output, &component, &record).boxed();
        assert!(futures::poll!(&mut capturing).is_pending(), "it read all in one turn");
        assert!((1..LINES / 4).contains(&record.entries().len()));
        capturing.await.unwrap();
        assert_eq!(record.entries().len(), LINES);
    }
}
