//! Logging in klog's text format.

use std::{fmt::Display, panic::Location, sync::Arc};

use crate::time::Clock;

/// A component's logger, which stamps each line with the scenario clock and passes it to a sink.
#[derive(Clone)]
pub struct Log {
    clock: Clock,
    sink: Arc<dyn Fn(String) + Send + Sync>,
    /// The highest level that [`Log::info`] writes, like klog's `-v`.
    pub verbosity: u32,
}

impl Log {
    pub fn new(clock: &Clock, sink: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { clock: clock.clone(), sink: Arc::new(sink), verbosity: 0 }
    }

    #[track_caller]
    pub fn info(&self, level: u32, message: impl Display) {
        if level <= self.verbosity {
            self.write('I', message);
        }
    }

    #[track_caller]
    pub fn warn(&self, message: impl Display) {
        self.write('W', message);
    }

    #[track_caller]
    pub fn error(&self, message: impl Display) {
        self.write('E', message);
    }

    #[track_caller]
    fn write(&self, severity: char, message: impl Display) {
        let (place, now) = (Location::caller(), self.clock.timestamp());
        let file = place.file().rsplit('/').next().unwrap_or_default();
        let (time, pid) = (now.strftime("%m%d %H:%M:%S%.6f"), std::process::id());
        (self.sink)(format!("{severity}{time} {pid:7} {file}:{}] {message}", place.line()));
    }
}
