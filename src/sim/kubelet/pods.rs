//! The life of a bound pod: init containers, running, eviction from a tainted node, removal.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, Preconditions};
use serde_json::json;

use super::{
    Kubelets,
    script::Script,
    status::{Stage, status},
};
use crate::{
    k8s::{
        client::{KubeError, Target, unless_stale},
        node::NodeExt,
        object::Object,
        pod::{PodExt, is_sidecar, tolerates},
        tenancy,
    },
    record::Abort,
    sim::{Simulator, SimulatorError},
    time::{Alarm, Moment},
};

const INIT_CONTAINER_TIME: Duration = Duration::from_secs(1);
const WRITES_AT_ONCE: usize = 16;

/// What the kubelets remember of one pod between passes.
#[derive(Default)]
struct PodState {
    /// The pod's place in the order in which pods started, and when it started.
    started: Option<(usize, Moment)>,
    /// The stage that was last written to the pod's status.
    reported: Option<Stage>,
    /// Since when the pod's node has had a NoExecute taint that will evict the pod.
    tainted: Option<Moment>,
}

/// The write that a pod needs in this pass.
enum Action {
    /// Writes the pod's status.
    Report(Stage),
    /// Deletes the pod with its usual grace period.
    Evict,
    /// Deletes the pod with no grace period.
    Remove,
    /// Removes the pod if the API server confirms that its node is gone. Our reflector of the nodes
    /// may only be late.
    RemoveIfNodeIsGone,
}

/// The control loop that does the kubelets' work for every bound pod.
pub struct PodWorker {
    kubelets: Kubelets,
    /// The state of each bound pod, keyed by uid.
    pod_states: HashMap<String, PodState>,
    /// The number of pods that have started so far.
    starts: usize,
    /// The names of all nodes that the reflector has ever shown.
    nodes_ever: HashSet<String>,
    /// A copy of the script, as it was when the pass began.
    script: Script,
}

impl Simulator for PodWorker {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let context = self.kubelets.context.clone();
        self.script = self.kubelets.script.lock().clone();
        let mut pods = context.reflectors.pods.all();
        let mut earlier = std::mem::take(&mut self.pod_states);
        let mut actions = Vec::new();
        let is_scenarios =
            |pod: &Pod| !context.kube.is_guest || tenancy::is_of_scenario(&pod.metadata);
        self.nodes_ever
            .extend(context.reflectors.nodes.all().iter().map(|node| node.name().to_owned()));
        for pod in &pods {
            let Some(node) = pod.node_name() else { continue };
            let mut state = earlier.remove(pod.id()).unwrap_or_default();
            let action = match context.reflectors.nodes.get("", node) {
                Some(node) if is_scenarios(pod) => self.next_action(pod, &node, &mut state, alarm),
                Some(_) => self.handle_foreign_pod(pod),
                None if is_scenarios(pod) || self.nodes_ever.contains(node) => {
                    Some(Action::RemoveIfNodeIsGone)
                }
                None => None,
            };
            actions.extend(action.map(|action| (pod.clone(), action)));
            self.pod_states.insert(pod.id().to_owned(), state);
        }

        // Only the scenario's running pods are metered. An existing cluster's own pods use nothing.
        pods.retain(|pod| pod.is_running() && is_scenarios(pod));
        pods.sort_by_key(|pod| self.pod_states.get(pod.id()).and_then(|state| state.started));
        self.kubelets.meters.lock().update(
            &pods,
            &self.script,
            alarm,
            context.clock.timestamp().as_millisecond(),
        );
        if let Some(runtime) = self.kubelets.runtime.get().and_then(Weak::upgrade) {
            runtime.run(&pods);
        }

        let writes: Vec<_> =
            actions.into_iter().map(|(pod, action)| self.perform(pod, action)).collect();
        Ok(stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).try_collect().await?)
    }
}

impl PodWorker {
    pub fn new(kubelets: Kubelets) -> Self {
        Self {
            kubelets,
            pod_states: HashMap::new(),
            starts: 0,
            nodes_ever: HashSet::new(),
            script: Script::default(),
        }
    }

    /// Handles a pod of an existing cluster that has landed on a simulated node. Such a pod is
    /// never started: once ready, it would get traffic and let a rollout retire a real replica. It
    /// stays Pending until its node goes.
    fn handle_foreign_pod(&self, pod: &Pod) -> Option<Action> {
        if pod.is_deleting() {
            return removal(pod);
        }
        // A group's nodes have room for the DaemonSets. Any other pod would sway the autoscaler.
        if pod.is_active() && !pod.is_daemon() {
            self.kubelets.context.record.abort(Abort::harness(format!(
                "the cluster's own pod {} has landed on the simulated node {}, where it cannot run; \
                 give it a node affinity against the label {}",
                pod.key(),
                pod.node_name().unwrap_or_default(),
                tenancy::LABEL
            )));
        }
        None
    }

    fn next_action(
        &mut self,
        pod: &Pod,
        node: &Node,
        state: &mut PodState,
        alarm: &mut Alarm,
    ) -> Option<Action> {
        if pod.is_deleting() {
            return removal(pod);
        }
        let toleration_time = toleration_time(pod, node);
        state.tainted = toleration_time.map(|_| state.tainted.unwrap_or(alarm.now()));
        if state
            .tainted
            .zip(toleration_time)
            .is_some_and(|(since, toleration_time)| alarm.is_due(since + toleration_time))
        {
            return Some(Action::Evict);
        }
        if pod.is_finished() || (state.started.is_none() && !node.is_ready()) {
            return None;
        }
        let (_, started) = *state.started.get_or_insert_with(|| {
            self.starts += 1;
            (self.starts, alarm.now())
        });
        let mut init = 0..pod.init_containers().len();
        let unfinished =
            init.find(|index| !alarm.is_due(started + INIT_CONTAINER_TIME * (*index as u32 + 1)));
        let since = started + INIT_CONTAINER_TIME * pod.init_containers().len() as u32;
        let stage =
            unfinished.map_or_else(|| self.running(pod, node, since, alarm), Stage::Initialising);
        (state.reported.replace(stage) != Some(stage)).then_some(Action::Report(stage))
    }

    /// The stage of a pod whose init containers finished at `since`. A readiness probe passes as
    /// soon as its initial delay is over.
    fn running(&self, pod: &Pod, node: &Node, since: Moment, alarm: &mut Alarm) -> Stage {
        let (mut ready, mut restarts) = (node.is_ready() && self.script.is_ready(pod), 0);
        for container in
            pod.init_containers().iter().filter(|init| is_sidecar(init)).chain(pod.containers())
        {
            let starts: Vec<_> = self.script.restarts(pod, &container.name).collect();
            restarts += starts.len();
            if let Some(delay) =
                container.readiness_probe.as_ref().and_then(|probe| probe.initial_delay_seconds)
            {
                ready &= alarm.is_due(
                    *starts.last().unwrap_or(&since)
                        + Duration::from_secs(delay.unsigned_abs().into()),
                );
            }
        }
        Stage::Running { ready, restarts }
    }

    async fn perform(&self, pod: Arc<Pod>, action: Action) -> Result<(), KubeError> {
        let context = &self.kubelets.context;
        let (kube, target) = (&context.kube, Target::of(&*pod));
        let grace_period_seconds = match action {
            Action::Report(stage) => {
                let patch = json!({
                    "metadata": {"uid": pod.id()},
                    "status": status(&pod, stage, &self.script, context.clock.timestamp()),
                });
                return unless_stale(kube.merge_subresource("status", &target, patch).await);
            }
            Action::Evict => None,
            Action::Remove => Some(0),
            Action::RemoveIfNodeIsGone => {
                let node = Target::new::<Node>("", pod.node_name().unwrap_or_default());
                let is_held = pod.metadata.deletion_grace_period_seconds == Some(0);
                let found = kube.get::<Node>(&node).await?;
                if kube.is_guest
                    && found.as_ref().is_some_and(|node| !tenancy::is_ours(&node.metadata))
                {
                    let why = format!(
                        "pod {} has landed on the real {node}; give it a node affinity that keeps it off",
                        pod.key()
                    );
                    context.record.abort(Abort::harness(why));
                }
                if is_held || found.is_some() {
                    return Ok(());
                }
                Some(0)
            }
        };
        let preconditions =
            Some(Preconditions { uid: pod.metadata.uid.clone(), resource_version: None });
        unless_stale(
            kube.delete(
                &target,
                &DeleteParams { grace_period_seconds, preconditions, ..Default::default() },
            )
            .await,
        )
    }
}

/// The action for a pod that is being deleted. There is none once its grace period is zero, because
/// only a finalizer keeps it then.
fn removal(pod: &Pod) -> Option<Action> {
    (pod.metadata.deletion_grace_period_seconds != Some(0)).then_some(Action::Remove)
}

/// How long the pod tolerates its node's NoExecute taints. `None` means for ever.
fn toleration_time(pod: &Pod, node: &Node) -> Option<Duration> {
    let taints = node.taints().iter().filter(|taint| taint.effect == "NoExecute");
    let limits =
        taints.filter_map(|taint| match pod.tolerations().iter().find(|t| tolerates(t, taint)) {
            Some(toleration) => toleration.toleration_seconds,
            None => Some(0),
        });
    limits
        .min()
        .map(|seconds| Duration::from_secs(seconds.clamp(0, i32::MAX.into()).unsigned_abs()))
}
