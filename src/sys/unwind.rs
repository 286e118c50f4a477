//! Catching a task's panic together with its message and place.

use std::{
    cell::{Cell, RefCell},
    panic::{self, AssertUnwindSafe},
    pin::pin,
    sync::Once,
    task::Poll,
};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: RefCell<String> = const { RefCell::new(String::new()) };
}

#[derive(Debug, thiserror::Error)]
#[error("panicked {0}")]
pub struct Panic(String);

/// A panic that is caught here is left for the caller to show. Others print as usual.
pub async fn catch<T>(task: impl Future<Output = T>) -> Result<T, Panic> {
    install_hook();
    let mut task = pin!(task);
    std::future::poll_fn(|context| {
        let outer = CATCHING.replace(true);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(context)));
        CATCHING.set(outer);
        polled.map_or_else(|_| Poll::Ready(Err(Panic(CAUGHT.take()))), |poll| poll.map(Ok))
    })
    .await
}

fn install_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location().filter(|_| CATCHING.get()) {
            Some(place) => CAUGHT
                .set(format!("at {place}: {}", info.payload_as_str().unwrap_or("(no message)"))),
            None => usual(info),
        }));
    });
}
