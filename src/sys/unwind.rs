//! Catching a task's panic together with its message and source location.

use std::{
    any::Any,
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    sync::Once,
    task::Poll,
};

thread_local! {
    /// Whether this thread is polling a task inside `catch`.
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The source location of the panic that is being caught, as the panic hook saw it.
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// A panic that has been caught.
#[derive(Debug, thiserror::Error)]
#[error("panicked{}: {message}", place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default())]
pub struct Panic {
    /// The file and line, unless another library has replaced the panic hook, as cucumber does.
    place: Option<String>,
    pub message: String,
}

impl Panic {
    fn new(payload: &(dyn Any + Send)) -> Self {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        Self { place: LOCATION.take(), message: text.unwrap_or("(no message)").to_owned() }
    }
}

/// Runs `task`, and returns its panic as an error. That panic is not printed, but left for the
/// caller to show. Panics elsewhere print as usual.
pub async fn catch<T>(task: impl Future<Output = T>) -> Result<T, Panic> {
    install_hook();
    let mut task = pin!(task);
    std::future::poll_fn(|context| {
        let outer = CATCHING.replace(true);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(context)));
        CATCHING.set(outer);
        polled.map_or_else(|payload| Poll::Ready(Err(Panic::new(&*payload))), |poll| poll.map(Ok))
    })
    .await
}

/// Installs, once, a panic hook that notes the location of a caught panic instead of printing it.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location().filter(|_| CATCHING.get()) {
            Some(place) => LOCATION.set(Some(place.to_string())),
            None => usual(info),
        }));
    });
}
