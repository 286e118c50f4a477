//! Knowing that the scheduler is done.
//!
//! "Every pod is bound or unschedulable" is also true just before the scheduler hears of a new
//! node. So the tracker counts the changes that can help a waiting pod, and compares its counts
//! with those on the scheduler's own metrics page.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{Node, Pod};
use parking_lot::Mutex;

use crate::{
    k8s::{
        client::{Kube, KubeError},
        node::NodeExt,
        object::Object,
        pod::PodExt,
        reflector::{Reflector, Update},
    },
    wire::prometheus,
};

/// How long the counts must stay the same before they are adopted.
const SETTLE_TIME: std::time::Duration = std::time::Duration::from_millis(200);
/// The scheduler's longest backoff is 10 seconds, and it looks at that queue once a second.
const LONGEST_RETRY: std::time::Duration = std::time::Duration::from_secs(12);
const RETRY_POLL: std::time::Duration = std::time::Duration::from_millis(10);
/// The scheduler's metric that counts the cluster events that it has handled.
const HANDLED_EVENTS_METRIC: &str = "scheduler_event_handling_duration_seconds_count";
/// The scheduler's metric for the number of pods in each of its queues.
const PENDING_PODS_METRIC: &str = "scheduler_pending_pods";

/// Counts of cluster events, keyed by the scheduler's name for the event. The name is in lower
/// case, since its case varies between versions.
type Counts = BTreeMap<String, u64>;

#[derive(Debug, thiserror::Error)]
pub enum SchedulerError {
    #[error("could not ask the scheduler")]
    Request(#[from] reqwest::Error),
    #[error("could not ask the scheduler through the API server")]
    Proxy(#[from] kube::Error),
    #[error(
        "this scheduler does not count the events that it handles, which the stepped clock needs; use --clock scaled"
    )]
    NoCounts,
}

/// How to reach the scheduler's metrics and health pages.
pub enum Scheduler {
    /// The scheduler is called directly, at this base URL.
    Direct(reqwest::Client, String),
    /// The scheduler is called through this proxy path of the API server.
    Proxied(kube::Client, String),
}

/// Tells whether the scheduler has caught up, by comparing our counts of events with its own.
pub struct SchedulerTracker {
    /// The way to the scheduler, or `None` if it cannot be asked. The clock cannot be stepped then.
    scheduler: Option<Scheduler>,
    pods: Reflector<Pod>,
    _nodes: Reflector<Node>,
    /// The counts that the scheduler must reach, from the changes that our own watches have seen.
    expected: Arc<Mutex<Counts>>,
    /// The counts that the scheduler is known to have reached.
    confirmed: Mutex<Counts>,
}

impl SchedulerTracker {
    /// Starts counting changes to nodes and pods. The tracker must start before the cluster changes,
    /// and last as long as the scheduler.
    pub async fn start(kube: &Kube, scheduler: Option<Scheduler>) -> Result<Self, KubeError> {
        let (nodes, pods) = tokio::try_join!(Reflector::start(kube), Reflector::start(kube))?;
        let expected = Arc::<Mutex<Counts>>::default();
        count(&nodes, &expected, node_events);
        count(&pods, &expected, pod_events);
        Ok(Self { scheduler, pods, _nodes: nodes, expected, confirmed: Mutex::default() })
    }

    /// Takes over the counts of a scheduler that was there before us, at a moment when neither
    /// its counts nor ours are moving.
    pub async fn adopt_counts(&self) -> Result<(), SchedulerError> {
        let mut last = None;
        while self.scheduler.is_some() {
            let handled = handled(&self.page().await?);
            let now = (self.expected.lock().clone(), handled);
            if last.replace(now.clone()) == Some(now.clone()) {
                *self.expected.lock() = now.1;
                break;
            }
            tokio::time::sleep(SETTLE_TIME).await;
        }
        Ok(())
    }

    /// Describes what the scheduler still has to do, if anything. Unless `exact` is set, it is
    /// enough that the scheduler has tried every pod once.
    pub async fn outstanding(&self, exact: bool) -> Result<Option<String>, SchedulerError> {
        let pods = self.pods.all();
        let waiting: Vec<_> = pods.iter().filter(|pod| is_waiting(pod)).collect();
        if waiting.is_empty() {
            return Ok(None);
        }
        if let Some(pod) = waiting.iter().find(|pod| expects_attempt(pod, &pods)) {
            return Ok(Some(format!("the scheduler has yet to place pod {}", pod.key())));
        }

        if !exact {
            return Ok(None);
        }
        let expected = self.expected.lock().clone();
        if *self.confirmed.lock() != expected {
            let handled = handled(&self.page().await?);
            // The control-plane node was added before the scheduler was ready, so a scheduler that
            // counts events has counted that one.
            if !handled.contains_key("nodeadd") {
                return Err(SchedulerError::NoCounts);
            }
            if let Some((event, _)) =
                expected.iter().find(|(event, n)| handled.get(*event) < Some(n))
            {
                return Ok(Some(format!("the scheduler has yet to handle an event ({event})")));
            }
            *self.confirmed.lock() = expected;
        }
        // A page is not one snapshot, so the queues are read after the counts.
        let page = self.page().await?;
        let (at_rest, in_turn): (Vec<_>, Vec<_>) = prometheus::samples(&page, PENDING_PODS_METRIC)
            .partition(|queue| matches!(queue.label("queue"), Some("unschedulable" | "gated")));
        let [at_rest, in_turn] = [at_rest, in_turn]
            .map(|queues| queues.iter().map(|queue| queue.value).sum::<f64>() as usize);
        // An unbound pod that a finalizer keeps stays in its queue until its next turn.
        let leaving = pods.iter().filter(|pod| pod.node_name().is_none() && pod.is_deleting());
        let is_done =
            in_turn == 0 && (waiting.len()..=waiting.len() + leaving.count()).contains(&at_rest);
        Ok((!is_done).then(|| "the scheduler is trying pods again".to_owned()))
    }

    /// Waits until the scheduler has tried every waiting pod against the cluster as it is now. One
    /// that cannot be asked is given the time of its longest backoff.
    pub async fn await_retries(&self) -> Result<(), SchedulerError> {
        let began = std::time::Instant::now();
        while began.elapsed() < LONGEST_RETRY {
            match self.outstanding(true).await {
                Ok(None) => break,
                Ok(Some(_)) | Err(SchedulerError::NoCounts) => tokio::time::sleep(RETRY_POLL).await,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Whether a pod waits in the scheduler's backoff queue.
    pub async fn has_pod_in_backoff(&self) -> Result<bool, SchedulerError> {
        let page = self.page().await?;
        let mut queues = prometheus::samples(&page, PENDING_PODS_METRIC);
        Ok(queues.any(|queue| queue.label("queue") == Some("backoff") && queue.value > 0.0))
    }

    /// Waits until the scheduler is done. This is for tests that have no `World` to do the waiting.
    #[cfg(test)]
    pub async fn settle(&self) -> Result<(), SchedulerError> {
        while self.outstanding(true).await?.is_some() {
            tokio::time::sleep(std::time::Duration::from_millis(3)).await;
        }
        Ok(())
    }

    /// Returns when the scheduler has answered, or at once if it cannot be asked.
    pub async fn ping(&self) -> Result<(), SchedulerError> {
        match self.scheduler {
            Some(_) => self.get("healthz").await.map(drop),
            None => Ok(()),
        }
    }

    async fn page(&self) -> Result<String, SchedulerError> {
        self.get("metrics").await
    }

    async fn get(&self, page: &str) -> Result<String, SchedulerError> {
        match self.scheduler.as_ref().ok_or(SchedulerError::NoCounts)? {
            Scheduler::Direct(client, url) => {
                let reply = client.get(format!("{url}/{page}")).send().await?;
                Ok(reply.error_for_status()?.text().await?)
            }
            Scheduler::Proxied(client, path) => {
                let request = http::Request::get(format!("{path}/{page}"));
                let request = request.body(Vec::new()).map_err(kube::Error::HttpError)?;
                Ok(client.request_text(request).await?)
            }
        }
    }
}

/// Reads the counts of handled events from the scheduler's metrics page.
fn handled(page: &str) -> Counts {
    let mut counts = Counts::new();
    for sample in prometheus::samples(page, HANDLED_EVENTS_METRIC) {
        let name = sample.label("event").unwrap_or_default().to_lowercase();
        // Kubernetes 1.31 has other names for the updates of a node.
        let name = match name.as_str() {
            "nodetaintchange" | "nodespecunschedulablechange" => "nodeupdatenodetaint",
            "nodelabelchange" => "nodeupdatenodelabel",
            "nodeallocatablechange" => "nodeupdatenodeallocatable",
            other => other,
        };
        *counts.entry(name.to_owned()).or_default() += sample.value as u64;
    }
    counts
}

/// Whether the pod is waiting for the default scheduler to bind it.
fn is_waiting(pod: &Pod) -> bool {
    let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
    pod.node_name().is_none() && pod.is_active() && scheduler == Some("default-scheduler")
}

/// Whether the scheduler has never tried the pod, or has nominated a node for it on which no pod is
/// terminating any more.
fn expects_attempt(pod: &Pod, pods: &[Arc<Pod>]) -> bool {
    let is_leaving = |node| pods.iter().any(|p| p.node_name() == Some(node) && p.is_deleting());
    // The scheduler holds back a pod whose ResourceClaim is missing, and writes no condition.
    let may_be_held = pod.spec.as_ref().is_some_and(|spec| spec.resource_claims.is_some());
    pod.condition("PodScheduled").is_none() && !may_be_held
        || pod.nominated_node().is_some_and(|node| !is_leaving(node))
}

/// The scheduler's names for events, each with whether an update amounts to that event.
type SchedulerEvents = Vec<(&'static str, bool)>;

/// Adds to `counts` the scheduler events that each update of the reflector amounts to.
fn count<K>(
    reflector: &Reflector<K>,
    counts: &Arc<Mutex<Counts>>,
    events: fn(&Update<K>) -> SchedulerEvents,
) where
    K: crate::k8s::reflector::Watchable,
{
    let counts = counts.clone();
    reflector.listen(move |update| {
        for (event, _) in events(update).into_iter().filter(|(_, happened)| *happened) {
            *counts.lock().entry(event.to_owned()).or_default() += 1;
        }
    });
}

fn node_events(update: &Update<Node>) -> SchedulerEvents {
    let (new, Some(old)) = (&update.object, &update.before) else {
        return vec![("nodeadd", !update.deleted)];
    };
    if update.deleted {
        return vec![("nodedelete", true)];
    }
    let allocatable = |node: &Node| node.status.as_ref().and_then(|s| s.allocatable.clone());
    vec![
        ("nodeupdatenodetaint", old.taints() != new.taints()),
        ("nodeupdatenodetaint", old.is_cordoned() && !new.is_cordoned()),
        ("nodeupdatenodelabel", old.metadata.labels != new.metadata.labels),
        ("nodeupdatenodeallocatable", allocatable(old) != allocatable(new)),
    ]
}

fn pod_events(update: &Update<Pod>) -> SchedulerEvents {
    let holds_room = |pod: &Pod| pod.node_name().is_some() && !pod.is_finished();
    let held = update.before.as_deref().is_some_and(holds_room);
    let holds = !update.deleted && holds_room(&update.object);
    vec![("assignedpodadd", holds && !held), ("assignedpoddelete", held && !holds)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_events_of_kubernetes_1_31_count_as_those_of_later_versions() {
        let counts = |events: &[(&str, u32)]| {
            let line = |(name, count): &(&str, u32)| {
                format!("{HANDLED_EVENTS_METRIC}{{event=\"{name}\"}} {count}\n")
            };
            handled(&events.iter().map(line).collect::<String>())
        };
        let old = [
            ("NodeTaintChange", 2),
            ("NodeSpecUnschedulableChange", 1),
            ("NodeLabelChange", 4),
            ("NodeAllocatableChange", 5),
        ];
        let new = [
            ("NodeUpdateNodeTaint", 3),
            ("NodeUpdateNodeLabel", 4),
            ("NodeUpdateNodeAllocatable", 5),
        ];
        assert_eq!(counts(&old), counts(&new));
        assert_eq!(counts(&old)["nodeupdatenodetaint"], 3);
    }
}
