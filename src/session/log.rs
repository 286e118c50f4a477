//! The harness's own `tracing` log of one scenario, which goes into a failure's folder.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing::{Dispatch, Level};
use tracing_subscriber::{filter::Targets, fmt::time::uptime, layer::SubscriberExt};

pub const FILE_NAME: &str = "harness.log";
/// The size in bytes after which further lines are dropped.
const LARGEST: usize = 4 << 20;

/// One scenario's `tracing` subscriber and its output. Scenarios run side by side, so each has its
/// own.
pub struct HarnessLog {
    pub dispatch: Dispatch,
    buffer: Buffer,
}

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl HarnessLog {
    /// Starts an empty log, whose lines begin with the wall time since this call. Libraries' lines
    /// are left out, since they may quote requests with their credentials.
    pub fn new() -> Self {
        let buffer = Buffer::default();
        let writer = buffer.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_timer(uptime())
            .with_ansi(false)
            .with_writer(move || writer.clone());
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
        Self {
            dispatch: Dispatch::new(tracing_subscriber::registry().with(lines).with(own)),
            buffer,
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.buffer.0.lock()).into_owned()
    }
}

impl std::io::Write for Buffer {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let mut bytes = self.0.lock();
        if bytes.len() < LARGEST {
            bytes.extend_from_slice(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
