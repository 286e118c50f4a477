//! The status that a kubelet reports for a pod.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Container, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::{Value, json};

use super::{Outcome, restarts::Cycle, script::Script};
use crate::k8s::pod::{PodExt, is_sidecar};

/// How far a pod has got in its life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The init container of this index is running, or keeps failing.
    Initialising(usize, Cycle),
    Running {
        /// Whether its containers are ready.
        ready: bool,
        /// Whether all of its readiness gates are open.
        passes_gates: bool,
        /// The total number of restarts that steps have caused.
        restarts: usize,
        /// The index and the cycle of each container whose command ends again and again.
        cycles: Vec<(usize, Cycle)>,
    },
    Ended(Outcome),
    /// The kubelet has refused the pod for this reason.
    Rejected(String),
}

/// What the node-lifecycle controller writes to a pod whose node has stopped reporting.
pub fn unready(now: Timestamp) -> Value {
    json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": Time(now)}]})
}

pub fn status(pod: &Pod, stage: &Stage, script: &Script, now: Timestamp) -> Value {
    let now = Time(now);
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref()).unwrap_or(&now);
    let (ready, passes_gates, done) = match *stage {
        Stage::Initialising(index, _) => (false, false, index),
        Stage::Running { ready, passes_gates, .. } => (ready, passes_gates, usize::MAX),
        Stage::Ended(_) => (false, false, usize::MAX),
        Stage::Rejected(ref reason) => {
            let message = format!("Pod was rejected by its kubelet: {reason}");
            return json!({"phase": "Failed", "reason": reason, "message": message, "startTime": started});
        }
    };
    let (phase, exit_code, reason) = match *stage {
        Stage::Ended(Outcome::Succeeded) => ("Succeeded", Some(0), None),
        Stage::Ended(Outcome::Failed(code)) => ("Failed", Some(code), None),
        Stage::Ended(Outcome::DeadlineExceeded) => ("Failed", Some(137), Some("DeadlineExceeded")),
        Stage::Running { .. } => ("Running", None, None),
        _ => ("Pending", None, None),
    };

    let is_running = json!({"running": {"startedAt": started}});
    let is_waiting = json!({"waiting": {"reason": "PodInitializing"}});
    let exited = |code: i32, at: &Time| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({
            "terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": at},
        })
    };
    let is_done = exited(0, started);
    let state = match exit_code {
        Some(code) => exited(code, &now),
        None if phase == "Running" => is_running.clone(),
        None => is_waiting.clone(),
    };
    let is_backing_off = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let cycle_of = |name: &str| match stage {
        Stage::Initialising(index, cycle) if pod.init_containers()[*index].name == name => *cycle,
        Stage::Running { cycles, .. } => (cycles.iter())
            .find(|(index, _)| pod.containers()[*index].name == name)
            .map_or(Cycle::default(), |(_, cycle)| *cycle),
        _ => Cycle::default(),
    };
    let container = |container: &Container, state: &Value, ready: bool| {
        let cycle = cycle_of(&container.name);
        let state = if cycle.is_backing_off { &is_backing_off } else { state };
        json!({
            "name": container.name,
            "image": container.image,
            "imageID": "",
            "restartCount": script.restarts(pod, &container.name).count() + cycle.restarts,
            "ready": ready,
            "started": *state == is_running,
            "state": state,
        })
    };
    let init =
        pod.init_containers().iter().enumerate().map(|(index, init)| match index.cmp(&done) {
            std::cmp::Ordering::Less if is_sidecar(init) && exit_code.is_none() => {
                container(init, &is_running, true)
            }
            std::cmp::Ordering::Less => container(init, &is_done, true),
            std::cmp::Ordering::Equal => container(init, &is_running, false),
            std::cmp::Ordering::Greater => container(init, &is_waiting, false),
        });
    let main = pod.containers().iter().map(|own| container(own, &state, ready));

    let own = [
        ("PodScheduled", true),
        ("Initialized", phase != "Pending"),
        ("ContainersReady", ready),
        ("Ready", ready && passes_gates),
    ];
    let gates = pod.readiness_gates().filter(|_| passes_gates).map(|gate| (gate, true));
    let conditions = own.into_iter().chain(gates).map(|(kind, holds)| {
        let status = if holds { "True" } else { "False" };
        let unchanged = pod.condition(kind).filter(|condition| condition.status == status);
        let since = unchanged.and_then(|condition| condition.last_transition_time.as_ref());
        json!({"type": kind, "status": status, "lastTransitionTime": since.unwrap_or(&now)})
    });
    json!({
        "phase": phase,
        "reason": reason,
        "startTime": started,
        "conditions": conditions.collect::<Vec<_>>(),
        "initContainerStatuses": init.collect::<Vec<_>>(),
        "containerStatuses": main.collect::<Vec<_>>(),
    })
}
