//! The Tokio runtime on which the simulators and the subject run, whatever executor the caller has.

use std::sync::LazyLock;

use tokio::runtime::Runtime;

/// The shared runtime. It has threads of its own, so a caller that blocks does not stall a scenario's world.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Runtime::new().expect("the system can start threads"));

/// Polls `work` on the caller's thread, with its tasks, timers and sockets on [`RUNTIME`].
pub async fn within<T>(work: impl Future<Output = T>) -> T {
    crate::sys::runtime::within(RUNTIME.handle(), work).await
}
