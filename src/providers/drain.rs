//! Emptying a node before its Machine goes.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::{
    k8s::{
        client::{KubeError, Target},
        node::NodeExt,
        object::Object,
        pod::PodExt,
    },
    sim::Context,
    time::{Alarm, Moment},
};

/// The grace period that the pods of an unreachable node are evicted with.
const UNREACHABLE_GRACE_SECONDS: i64 = 1;
/// How long those pods are then awaited: their grace period, and one second more.
const UNREACHABLE_WAIT: Duration = Duration::from_secs(2);

/// How far the removal of a deleted Machine has got.
pub enum Removal {
    Draining(Drain),
    /// The drain is over or was left out, and a hook may hold the server.
    Drained,
    /// The release of the server began at this moment.
    Releasing(Moment),
}

impl Removal {
    /// Begins the release of the server, unless that has begun. Returns when it began.
    pub fn release(&mut self, now: Moment) -> Moment {
        let since = if let Self::Releasing(since) = *self { since } else { now };
        *self = Self::Releasing(since);
        since
    }
}

/// The progress of one node's drain.
#[derive(Default)]
pub struct Drain {
    /// Since when every pod of the unreachable node has been evicted.
    evicted_since: Option<Moment>,
}

impl Drain {
    /// Cordons the node and evicts what disruption budgets allow. Returns whether the drain is
    /// over, which it is when the pods have gone. No kubelet would confirm that of an unreachable
    /// node's pods, so those are left behind.
    pub async fn advance(
        &mut self,
        context: &Context,
        node: &str,
        alarm: &mut Alarm,
    ) -> Result<bool, KubeError> {
        let Some(node) = context.reflectors.nodes.get("", node) else { return Ok(true) };
        if !node.is_cordoned() {
            let cordon = json!({"spec": {"unschedulable": true}});
            context.kube.merge(&Target::of(&*node), cordon).await?;
            return Ok(false);
        }
        let mut pods = context.reflectors.pods.all();
        pods.retain(|pod| pod.node_name() == Some(node.name()) && !pod.is_daemon());
        let is_unreachable = node.ready_status() == Some("Unknown");
        let grace = is_unreachable.then_some(UNREACHABLE_GRACE_SECONDS);
        let mut are_all_evicted = true;
        for pod in pods.iter().filter(|pod| !is_evicted(pod, grace)) {
            are_all_evicted &= context.kube.evict(&**pod, grace).await?;
        }
        self.evicted_since =
            (is_unreachable && are_all_evicted).then(|| self.evicted_since.unwrap_or(alarm.now()));
        Ok(pods.is_empty()
            || self.evicted_since.is_some_and(|since| alarm.is_due(since + UNREACHABLE_WAIT)))
    }
}

/// Whether the pod is on its way out, with a grace period of at most `grace` if that is given.
fn is_evicted(pod: &Pod, grace: Option<i64>) -> bool {
    pod.is_deleting() && (grace.is_none() || pod.metadata.deletion_grace_period_seconds <= grace)
}
