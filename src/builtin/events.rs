//! Writing Kubernetes events, beside the loop that has them to tell.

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

/// A control loop finds the same thing every time; it is worth one event in this long.
const REPEAT_AFTER: Duration = Duration::from_secs(300);
/// Events beyond this many unwritten ones are dropped, so that a slow API server costs no memory.
const BACKLOG: usize = 5000;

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

pub struct Events {
    clock: Clock,
    queue: mpsc::Sender<(ObjectReference, Notice)>,
    writer: Waker,
    /// By the uid of the object.
    recent: HashMap<(Option<String>, Notice), Moment>,
    swept: Moment,
}

impl Events {
    /// The future does the writing. An event that cannot be written is logged, and stops nothing.
    pub fn start(
        env: &Environment,
        component: &'static str,
    ) -> (Self, impl Future<Output = Infallible> + use<>) {
        let (kube, log, clock) = (env.kube.clone(), env.log.clone(), env.actor.clock().clone());
        let (actor, (queue, mut queued)) =
            (clock.actor("the event writer"), mpsc::channel(BACKLOG));
        let events = Self {
            queue,
            writer: actor.waker(),
            recent: HashMap::new(),
            swept: clock.now(),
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

    pub fn send(&mut self, about: ObjectReference, notice: Notice) {
        let now = self.clock.now();
        let is_recent = |sent: &Moment| now < *sent + REPEAT_AFTER;
        if !is_recent(&self.swept) {
            self.recent.retain(|_, sent| is_recent(sent));
            self.swept = now;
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
