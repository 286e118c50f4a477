//! A node's condition Ready, and the taints that go with it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Node, Taint},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::{Value, json};

use super::{KubeletOutage, Kubelets};
use crate::{
    k8s::{
        client::{KubeError, Target, unless_stale},
        names::{
            annotation::TAINTS_LOCKED,
            taint::{NOT_READY, UNREACHABLE},
        },
        node::{NodeExt, taint},
        object::Object,
    },
    time::{Alarm, Moment},
};

/// How long a kubelet may be silent before its node is `Unknown`. This is the default of the
/// controller-manager's `--node-monitor-grace-period`.
const MONITOR_GRACE_PERIOD: Duration = Duration::from_secs(50);
/// The effects of the two taints that a node gets while it is not ready.
const EFFECTS: [&str; 2] = ["NoSchedule", "NoExecute"];

/// The status of a node's condition Ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    /// The kubelet reports that it cannot run pods.
    NotReady,
    /// The kubelet reports nothing.
    Unknown,
}

impl Health {
    pub fn of(node: &Node) -> Self {
        match node.ready_status() {
            Some("True") => Self::Ready,
            Some("False") => Self::NotReady,
            _ => Self::Unknown,
        }
    }

    pub fn taint_key(self) -> Option<&'static str> {
        match self {
            Self::Ready => None,
            Self::NotReady => Some(NOT_READY),
            Self::Unknown => Some(UNREACHABLE),
        }
    }
}

impl Kubelets {
    /// Switches the node's server off or on. While it is off, the kubelet starts, stops and
    /// reports nothing, and after a while the node is `Unknown`.
    pub async fn set_powered(&self, name: &str, is_on: bool) -> Result<(), KubeError> {
        if self.is_silent(name) != is_on {
            return Ok(());
        }
        let since = (!is_on).then(|| self.context.clock.now());
        self.update_node(name, |state| (state.silent_since, state.is_missed) = (since, false));
        self.set_outage(name, (!is_on).then_some(KubeletOutage::Unreachable));
        self.node_waker.wake();
        self.waker.wake();
        if is_on { self.set_health(name, Health::Ready).await } else { Ok(()) }
    }

    /// Whether the node's server is off.
    pub fn is_silent(&self, name: &str) -> bool {
        self.nodes.lock().get(name).is_some_and(|state| state.silent_since.is_some())
    }

    /// Has a running kubelet report its node as ready or not.
    pub async fn set_ready(&self, name: &str, is_ready: bool) -> Result<(), KubeError> {
        self.set_health(name, if is_ready { Health::Ready } else { Health::NotReady }).await
    }

    /// Marks a node `Unknown` once its kubelet has been silent for long enough.
    pub(super) async fn miss_heartbeats(
        &self,
        name: &str,
        silent_since: Moment,
        alarm: &mut Alarm,
    ) -> Result<(), KubeError> {
        if alarm.is_due(silent_since + MONITOR_GRACE_PERIOD) {
            self.update_node(name, |state| state.is_missed = true);
            self.set_health(name, Health::Unknown).await?;
        }
        Ok(())
    }

    async fn set_health(&self, name: &str, health: Health) -> Result<(), KubeError> {
        let kube = &self.context.kube;
        let Some(node) = self.own_node(name).await?.filter(|it| Health::of(it) != health) else {
            return Ok(());
        };
        // The status is written first, because the node-lifecycle controller would undo taints that
        // do not match it.
        let now = self.context.clock.timestamp();
        let mut status = json!({"conditions": conditions(health, now)});
        let before = node.status.iter().flat_map(|it| it.conditions.iter().flatten());
        for (old, new) in before.zip(status["conditions"].as_array_mut().into_iter().flatten()) {
            if new["type"] == old.type_ && new["status"] == old.status {
                new["lastTransitionTime"] = json!(old.last_transition_time);
            }
        }
        let patch = json!({"metadata": {"uid": node.metadata.uid}, "status": status});
        unless_stale(kube.merge_subresource("status", &Target::of(&node), patch).await)?;
        // The taints are one list, which others write too, so a conflict is retried.
        while let Some(node) = self.own_node(name).await? {
            match self.mend_taints(&node).await {
                Err(error) if error.is_stale() => continue,
                result => return result,
            }
        }
        Ok(())
    }

    /// Gives the node the taints that go with its condition Ready, and no others of those keys.
    pub(super) async fn mend_taints(&self, node: &Node) -> Result<(), KubeError> {
        let wanted: Vec<_> =
            Health::of(node).taint_key().into_iter().cycle().zip(EFFECTS).collect();
        let is =
            |taint: &Taint, (key, effect): (&str, &str)| taint.key == key && taint.effect == effect;
        let mut taints = node.taints().to_vec();
        taints.retain(|own| {
            ![NOT_READY, UNREACHABLE].contains(&own.key.as_str())
                || wanted.iter().any(|it| is(own, *it))
        });
        for (key, effect) in
            wanted.into_iter().filter(|it| !node.taints().iter().any(|own| is(own, *it)))
        {
            let time_added = Some(Time(self.context.clock.timestamp()));
            taints.push(Taint { time_added, ..taint(key, "", effect) });
        }
        if taints == node.taints() || node.annotation(TAINTS_LOCKED).is_some() {
            return Ok(());
        }
        self.context
            .kube
            .optimistic_patch(node, json!({"spec": {"taints": taints}}))
            .await
            .map(drop)
    }
}

pub(super) fn conditions(health: Health, since: Timestamp) -> Value {
    let ready = match health {
        Health::Ready => ("Ready", "True", "KubeletReady"),
        Health::NotReady | Health::Unknown => ("Ready", "False", "KubeletNotReady"),
    };
    let all = [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ready,
    ];
    json!(all.map(|(kind, status, reason)| {
        let (status, reason) = match health {
            Health::Unknown => ("Unknown", "NodeStatusUnknown"),
            _ => (status, reason),
        };
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "lastTransitionTime": Time(since),
            "lastHeartbeatTime": Time(since),
        })
    }))
}
