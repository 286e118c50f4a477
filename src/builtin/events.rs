//! Writing Kubernetes events in the background, so that a control loop does not wait for them.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use k8s_openapi::{
    api::core::v1::{Event, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Environment, describe};
use crate::{
    k8s::{client::Target, names::WORKLOAD_NAMESPACE},
    time::{Clock, Moment, Waker},
};

/// How long an identical event is suppressed. A control loop finds the same thing on every pass.
const REPEAT_AFTER: Duration = Duration::from_secs(300);
/// Events beyond this many unwritten ones are dropped, so that a slow API server costs no memory.
const QUEUE_CAPACITY: usize = 5000;

/// The type, reason and message of a Kubernetes event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason, message: message.into() }
    }

    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: true, reason, message: message.into() }
    }
}

/// An event recorder, which drops repeats and queues the other events for a writer task.
pub struct Events {
    clock: Clock,
    queue: mpsc::Sender<(ObjectReference, Notice)>,
    writer: Waker,
    /// When each recent event was queued, keyed by its object's uid and its content.
    recent: HashMap<(Option<String>, Notice), Moment>,
    /// When the expired entries were last removed from `recent`.
    last_pruned: Moment,
}

impl Events {
    /// Returns the recorder, and the future that writes its events, which the caller must poll. An
    /// event that cannot be written is logged, and stops nothing.
    pub fn start(
        env: &Environment,
        component: &'static str,
    ) -> (Self, impl Future<Output = Infallible> + use<>) {
        let (kube, log, clock) = (env.kube.clone(), env.log.clone(), env.actor.clock().clone());
        let (actor, (queue, mut queued)) =
            (clock.actor("the event writer"), mpsc::channel(QUEUE_CAPACITY));
        let events = Self {
            queue,
            writer: actor.waker(),
            recent: HashMap::new(),
            last_pruned: clock.now(),
            clock,
        };
        let writer = async move {
            loop {
                while let Ok((about, notice)) = queued.try_recv() {
                    let namespace = about.namespace.as_deref().unwrap_or(WORKLOAD_NAMESPACE);
                    let event = manifest(component, &about, &notice, actor.clock());
                    if let Err(error) =
                        kube.create(&Target::new::<Event>(namespace, ""), event).await
                    {
                        log.error(describe(&error));
                    }
                }
                actor.wait(None).await;
            }
        };
        (events, writer)
    }

    /// Queues an event about an object, unless it repeats a recent one or the queue is full.
    pub fn send(&mut self, about: ObjectReference, notice: Notice) {
        let now = self.clock.now();
        let is_recent = |sent: &Moment| now < *sent + REPEAT_AFTER;
        if !is_recent(&self.last_pruned) {
            self.recent.retain(|_, sent| is_recent(sent));
            self.last_pruned = now;
        }
        let key = (about.uid.clone(), notice);
        if !self.recent.get(&key).is_some_and(is_recent)
            && self.queue.try_send((about, key.1.clone())).is_ok()
        {
            self.recent.insert(key, now);
            self.writer.wake();
        }
    }
}

fn manifest(
    component: &str,
    about: &ObjectReference,
    notice: &Notice,
    clock: &Clock,
) -> serde_json::Value {
    let time = Time(clock.timestamp());
    json!({
        "metadata": {"generateName": format!("{}-", about.name.as_deref().unwrap_or(component))},
        "involvedObject": about,
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": component},
        "count": 1,
        "firstTimestamp": time,
        "lastTimestamp": time,
    })
}
