//! Polling the metrics APIs, which cannot be watched.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    record::{Change, ErrorReply},
    sim::Context,
    sys::error::describe,
    time::Waker,
};

/// The polling interval, which is the one at which the HPA controller asks the metrics APIs.
const INTERVAL: Duration = Duration::from_secs(15);

/// The tasks that poll the metrics APIs, keyed by request path.
#[derive(Default)]
pub struct Pollers(BTreeMap<String, Waker>);

impl Pollers {
    /// Requests `path` at once, and at intervals from now on. Each reply goes into the record.
    pub fn poll(&mut self, context: &Context, path: &str) {
        if let Some(poller) = self.0.get(path) {
            return poller.wake();
        }
        let (kube, record, path) = (context.kube.clone(), context.record.clone(), path.to_owned());
        let actor = context.clock.actor("a reader of the metrics API");
        self.0.insert(path.clone(), actor.waker());
        context.tasks.spawn(async move {
            loop {
                let reply = kube.get_path(&path).await;
                let reply = reply.map_err(|error| ErrorReply {
                    status: error.code(),
                    message: describe(&error),
                });
                record.push(Change::Reply { path: path.clone(), reply: Arc::new(reply) });
                actor.wait(Some(actor.clock().now() + INTERVAL)).await;
            }
        });
    }
}
