//! Writing Kubernetes events.

use std::{collections::HashMap, time::Duration};

use k8s_openapi::{
    api::core::v1::{Event, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::json;

use super::{Environment, describe};
use crate::{
    api::{kube::Target, names::WORKLOAD_NAMESPACE},
    clock::Moment,
};

/// A control loop finds the same thing every time; it is worth one event in this long.
const REPEAT_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &'static str, message: String) -> Self {
        Self { is_warning: false, reason, message }
    }

    pub fn warning(reason: &'static str, message: String) -> Self {
        Self { is_warning: true, reason, message }
    }
}

pub struct Events {
    component: &'static str,
    recent: HashMap<(Option<String>, Notice), Moment>,
}

impl Events {
    pub fn new(component: &'static str) -> Self {
        Self { component, recent: HashMap::new() }
    }

    /// An event that cannot be written is logged, and stops nothing.
    pub async fn write(&mut self, env: &Environment, about: ObjectReference, notice: Notice) {
        let clock = env.actor.clock();
        let now = clock.now();
        self.recent.retain(|_, written| now < *written + REPEAT_AFTER);
        let key = (about.uid.clone(), notice.clone());
        if self.recent.contains_key(&key) {
            return;
        }
        self.recent.insert(key, now);

        let target =
            Target::new::<Event>(about.namespace.as_deref().unwrap_or(WORKLOAD_NAMESPACE), "");
        let time = Time(clock.timestamp());
        let event = json!({
            "metadata": {
                "generateName": format!("{}-", about.name.as_deref().unwrap_or(self.component)),
            },
            "involvedObject": about,
            "type": if notice.is_warning { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "message": notice.message,
            "source": {"component": self.component},
            "count": 1,
            "firstTimestamp": time,
            "lastTimestamp": time,
        });
        if let Err(error) = env.kube.create(&target, event).await {
            env.log.error(describe(&error));
        }
    }
}
