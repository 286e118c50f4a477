//! Background tasks. Each is boxed, so that Tokio's task machinery is compiled once and not once
//! for each future, and each writes to the `tracing` log of the code that started it.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinHandle, JoinSet};
use tracing::{
    Dispatch,
    instrument::{WithDispatch, WithSubscriber},
};

type Task = WithDispatch<BoxFuture<'static, ()>>;

/// Starts a task that runs until it ends or is aborted.
pub fn spawn(task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(task.boxed().with_current_subscriber())
}

/// A set of tasks that are stopped together, such as those of one scenario.
#[derive(Clone)]
pub struct Tasks {
    running: Arc<Mutex<JoinSet<()>>>,
    /// The `tracing` subscriber that was current when the set was created.
    log: Dispatch,
}

impl Default for Tasks {
    fn default() -> Self {
        Self { running: Arc::default(), log: tracing::dispatcher::get_default(Dispatch::clone) }
    }
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let task: Task = task.boxed().with_subscriber(self.log.clone());
        self.running.lock().spawn(task)
    }

    /// Asks every task to stop, and does not wait for that.
    pub fn abort(&self) {
        self.running.lock().abort_all();
    }

    /// Stops every task, and returns when none of them runs any more.
    pub async fn stop(&self) {
        // A task may start another as it is stopped.
        loop {
            let mut tasks = std::mem::take(&mut *self.running.lock());
            if tasks.is_empty() {
                return;
            }
            tasks.shutdown().await;
        }
    }
}
