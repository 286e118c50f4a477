//! Reading a program's output into the record, in bounded memory.

use futures::{Stream, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe::{
        Receiver, {self},
    },
};
use tokio_util::task::AbortOnDropHandle;

use crate::record::{Change, ComponentId, LogLine, Record};

/// For one run of a program. Upstream at verbosity 4 writes about a hundredth of this in a scenario.
const MOST_BYTES: usize = 64 << 20;
const MOST_LINES: usize = 250_000;
/// A longer line is kept as several.
const LONGEST_LINE: u64 = 1 << 20;

/// Makes a stream look like a process's output. It ends at the first `None`.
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

/// Returns at the end of the output. The error says that there was too much of it.
pub async fn capture(
    output: Receiver,
    component: &ComponentId,
    record: &Record,
) -> Result<(), String> {
    let (mut output, mut line, mut bytes) = (BufReader::new(output), Vec::new(), 0);
    for _ in 0..MOST_LINES {
        // A line that is in the buffer already is read without a wait. Without this a flood would
        // keep its thread to the end, and the scenario's timers could stand still meanwhile.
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
