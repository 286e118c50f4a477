//! The status that a kubelet reports for a pod.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Container, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::{Value, json};

use super::script::Script;
use crate::k8s::pod::{PodExt, is_sidecar};

/// How far a pod has got in starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The init container of this index is running.
    Initialising(usize),
    Running {
        ready: bool,
        /// The total number of restarts of the pod's containers.
        restarts: usize,
    },
}

pub fn status(pod: &Pod, stage: Stage, script: &Script, now: Timestamp) -> Value {
    let now = Time(now);
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref()).unwrap_or(&now);
    let (running, ready, done) = match stage {
        Stage::Initialising(index) => (false, false, index),
        Stage::Running { ready, .. } => (true, ready, usize::MAX),
    };

    let is_running = json!({"running": {"startedAt": started}});
    let is_waiting = json!({"waiting": {"reason": "PodInitializing"}});
    let is_done = json!({
        "terminated": {
            "exitCode": 0,
            "reason": "Completed",
            "startedAt": started,
            "finishedAt": started,
        },
    });
    let container = |container: &Container, state: &Value, ready: bool| {
        json!({
            "name": container.name,
            "image": container.image,
            "imageID": "",
            "restartCount": script.restarts(pod, &container.name).count(),
            "ready": ready,
            "started": *state == is_running,
            "state": state,
        })
    };
    let init =
        pod.init_containers().iter().enumerate().map(|(index, init)| match index.cmp(&done) {
            std::cmp::Ordering::Less if is_sidecar(init) => container(init, &is_running, true),
            std::cmp::Ordering::Less => container(init, &is_done, true),
            std::cmp::Ordering::Equal => container(init, &is_running, false),
            std::cmp::Ordering::Greater => container(init, &is_waiting, false),
        });
    let main = pod
        .containers()
        .iter()
        .map(|c| container(c, if running { &is_running } else { &is_waiting }, ready));

    let own = [
        ("PodScheduled", true),
        ("Initialized", running),
        ("ContainersReady", ready),
        ("Ready", ready),
    ];
    let conditions = own.map(|(kind, holds)| {
        let status = if holds { "True" } else { "False" };
        let unchanged = pod.condition(kind).filter(|condition| condition.status == status);
        let since = unchanged.and_then(|condition| condition.last_transition_time.as_ref());
        json!({"type": kind, "status": status, "lastTransitionTime": since.unwrap_or(&now)})
    });
    json!({
        "phase": if running { "Running" } else { "Pending" },
        "startTime": started,
        "conditions": conditions,
        "initContainerStatuses": init.collect::<Vec<_>>(),
        "containerStatuses": main.collect::<Vec<_>>(),
    })
}
