//! Polling the metrics APIs, which cannot be watched.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use crate::{
    record::{Change, ErrorReply},
    sim::Context,
    sys::error::describe,
    time::{Waker, duration::short},
};

/// The polling interval, which is the one at which the HPA controller asks the metrics APIs.
const INTERVAL: Duration = Duration::from_secs(15);

/// The tasks that poll the metrics APIs, keyed by request path.
#[derive(Default)]
pub struct Pollers(BTreeMap<String, Poller>);

struct Poller {
    waker: Waker,
    /// Whether the task's last request has had no reply yet.
    is_asking: Arc<AtomicBool>,
}

impl Pollers {
    /// Requests `path` at once, and at intervals from now on. Each reply goes into the record.
    pub fn poll(&mut self, context: &Context, path: &str) {
        if let Some(poller) = self.0.get(path) {
            return poller.waker.wake();
        }
        let (kube, record, path) = (context.kube.clone(), context.record.clone(), path.to_owned());
        let actor = context.clock.actor("a reader of the metrics API");
        let is_asking = Arc::<AtomicBool>::default();
        self.0.insert(path.clone(), Poller { waker: actor.waker(), is_asking: is_asking.clone() });
        context.tasks.spawn(async move {
            loop {
                is_asking.store(true, Ordering::SeqCst);
                let reply = match actor.patiently(INTERVAL, kube.get_path(&path)).await {
                    Some(reply) => reply.map_err(|error| ErrorReply {
                        status: error.code(),
                        message: describe(&error),
                    }),
                    None => Err(ErrorReply {
                        status: None,
                        message: format!("there was no answer for {}", short(INTERVAL)),
                    }),
                };
                record.push(Change::Reply { path: path.clone(), reply: Arc::new(reply) });
                is_asking.store(false, Ordering::SeqCst);
                actor.wait(Some(actor.clock().now() + INTERVAL)).await;
            }
        });
    }

    /// Whether a request for `path` still waits for its reply.
    pub fn is_asking(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|poller| poller.is_asking.load(Ordering::SeqCst))
    }
}
