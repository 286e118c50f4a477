//! Ctrl-C and SIGTERM.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use super::{Exit, say_on_stderr};

/// Handles SIGINT and SIGTERM. The first signal cancels `interrupted`, and a repeat of it exits at
/// once.
pub struct Signals {
    pub interrupted: CancellationToken,
    exit: Arc<OnceLock<Exit>>,
}

impl Signals {
    pub fn listen(runtime: &Runtime) -> io::Result<Self> {
        let _context = runtime.enter();
        let signals = Self { interrupted: CancellationToken::new(), exit: Arc::default() };
        for (kind, code) in [
            (SignalKind::interrupt(), Exit::Interrupted),
            (SignalKind::terminate(), Exit::Terminated),
        ] {
            let (mut stream, exit, interrupted) =
                (signal(kind)?, signals.exit.clone(), signals.interrupted.clone());
            runtime.spawn(async move {
                stream.recv().await;
                exit.get_or_init(|| code);
                interrupted.cancel();
                stream.recv().await;
                say_on_stderr("Not waiting for the clean-up; `plimsoll clean` finishes it.");
                std::process::exit(code as i32);
            });
        }
        Ok(signals)
    }

    /// The exit code for the signal that came, if one did.
    pub fn exit(&self) -> Option<Exit> {
        self.exit.get().copied()
    }
}
