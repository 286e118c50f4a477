//! The life of a bound pod: admission, init containers, running, finishing, stopping and removal.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Container, Node, Pod};
use kube::api::{DeleteParams, Patch, Preconditions};
use serde_json::{Value, json};

use super::{
    Kubelets, Outcome, admission,
    attachments::Attachments,
    commands,
    restarts::Cycle,
    script::{SHORTEST_RUN, Script},
    status::{Stage, status, unready},
    taint_eviction::toleration_time,
};
use crate::{
    k8s::{
        client::{KubeError, Target, unless_stale},
        names::annotation::STARTS_ON,
        node::NodeExt,
        object::Object,
        pod::{PodExt, is_sidecar},
        quantity::Resources,
        requests::requests,
        tenancy,
    },
    record::{Abort, Change},
    sim::{Simulator, SimulatorError},
    time::{Alarm, Moment},
};

const INIT_CONTAINER_TIME: Duration = Duration::from_secs(1);
/// How long a kubelet takes to reject a pod. With no delay, a controller that replaces the pod would
/// keep a stepped clock from ever moving.
const REJECTION_TIME: Duration = Duration::from_secs(5);
/// How long a pod with no time to stop of its own is terminating, where a program watches it.
const BRIEF_STOP: Duration = Duration::from_secs(1);
/// How long a pod that names a missing node waits for the pod garbage collector.
const ORPHAN_TIME: Duration = Duration::from_secs(60);
/// The exit code of a process that SIGTERM has ended.
const TERMINATED: i32 = 143;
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
    /// Since when the pod has had no room on its node, or has had no node.
    homeless: Option<Moment>,
    /// When the kubelet began to stop the pod.
    stopping: Option<Moment>,
    /// What the pod takes of its node, from its admission on.
    requests: Resources,
    /// The time to stop that the record has for the pod.
    stop_time: Duration,
}

/// The write that a pod needs in this pass.
enum Action {
    /// Writes the pod's status.
    Report(Stage),
    /// Marks a pod of a dead node as not ready.
    MarkUnready,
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
    /// What the admitted pods request, keyed by node. It is filled only in a pass that may admit one.
    used: HashMap<String, Resources>,
    /// The pods that have been admitted, and have not finished.
    admitted: Vec<Arc<Pod>>,
    attachments: Attachments,
}

impl Simulator for PodWorker {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let context = self.kubelets.context.clone();
        self.script = self.kubelets.script.lock().clone();
        let mut pods = context.reflectors.pods.all();
        self.sum_requests(&pods);
        let is_starting = |pod: &&Pod| pod.node_name().is_some() && pod.phase() == "Pending";
        let starting: Vec<_> = pods.iter().map(Arc::as_ref).filter(is_starting).collect();
        self.attachments.refresh(&context, &starting).await?;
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
                // No scheduler has placed this pod, so its controller would at once make another.
                None if pod.condition("PodScheduled").is_none()
                    && pod.is_active()
                    && is_scenarios(pod)
                    && !context.reflectors.foreign.has_node(node) =>
                {
                    let since = *state.homeless.get_or_insert(alarm.now());
                    alarm.is_due(since + ORPHAN_TIME).then_some(Action::RemoveIfNodeIsGone)
                }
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
            used: HashMap::new(),
            admitted: Vec::new(),
            attachments: Attachments::default(),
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

    fn sum_requests(&mut self, pods: &[Arc<Pod>]) {
        let state = |pod: &Pod| self.pod_states.get(pod.id()).filter(|it| it.started.is_some());
        let bound = || pods.iter().filter(|pod| !pod.is_finished() && pod.node_name().is_some());
        self.used = (bound().filter(|pod| state(pod).is_none()))
            .filter_map(|pod| Some((pod.node_name()?.to_owned(), Resources::default())))
            .collect();
        self.admitted.clear();
        for (pod, state) in bound().filter_map(|pod| Some((pod, state(pod)?))) {
            if let Some(used) = pod.node_name().and_then(|node| self.used.get_mut(node)) {
                used.add(&state.requests);
            }
            self.admitted.push(pod.clone());
        }
    }

    fn next_action(
        &mut self,
        pod: &Arc<Pod>,
        node: &Node,
        state: &mut PodState,
        alarm: &mut Alarm,
    ) -> Option<Action> {
        if !pod.is_deleting() && !self.kubelets.control_plane.evicts_on_time {
            let time = toleration_time(pod, node, self.kubelets.has_node(node.name()));
            state.tainted = time.map(|_| state.tainted.unwrap_or(alarm.now()));
            if state.tainted.zip(time).is_some_and(|(since, time)| alarm.is_due(since + time)) {
                return Some(Action::Evict);
            }
        }
        if self.kubelets.is_silent(node.name()) {
            state.reported = None;
            return (pod.is_ready() && !node.is_ready()).then_some(Action::MarkUnready);
        }
        if pod.is_finished() {
            return removal(pod).filter(|_| pod.is_deleting());
        }
        if pod.is_deleting() {
            self.note_stop_time(pod, state);
            return self.stop(pod, state, alarm);
        }
        if state.started.is_none() {
            if !node.is_ready() || self.awaits_volume(pod) {
                return None;
            }
            if let Err(reason) = self.admit(pod, node, state, alarm.now()) {
                let since = *state.homeless.get_or_insert(alarm.now());
                let is_due = alarm.is_due(since + REJECTION_TIME);
                return is_due.then(|| state.report(Stage::Rejected(reason))).flatten();
            }
        }
        self.note_stop_time(pod, state);
        let (_, started) = state.started?;
        let stage = (self.outcome(pod, started, alarm).map(Stage::Ended))
            .or_else(|| self.initialising(pod, started, alarm))
            .unwrap_or_else(|| self.running(pod, node, initialised(pod, started), alarm));
        state.report(stage)
    }

    /// Whether a volume of the pod is still attached to another node.
    fn awaits_volume(&self, pod: &Pod) -> bool {
        let others = self.admitted.iter().map(Arc::as_ref);
        let elsewhere = others.filter(|it| it.node_name() != pod.node_name());
        !starts_in_place(pod)
            && self.attachments.hold_up(&self.kubelets.context.reflectors, pod, elsewhere)
    }

    /// The stage of a pod that `started` then, until its init containers have all finished.
    fn initialising(&self, pod: &Pod, started: Moment, alarm: &mut Alarm) -> Option<Stage> {
        let failing = commands::failing_init(pod).filter(|_| !self.script.overrides_commands(pod));
        pod.init_containers().iter().enumerate().find_map(|(index, init)| {
            let since = started + INIT_CONTAINER_TIME * index as u32;
            if failing == Some(index) {
                let cycle = self.cycle(pod, init, since, alarm).unwrap_or_default();
                return Some(Stage::Initialising(index, cycle));
            }
            let is_done = alarm.is_due(since + INIT_CONTAINER_TIME);
            (!is_done).then(|| Stage::Initialising(index, Cycle::default()))
        })
    }

    /// The cycle of a container that first started at `since`, if it keeps being restarted.
    fn cycle(
        &self,
        pod: &Pod,
        container: &Container,
        since: Moment,
        alarm: &mut Alarm,
    ) -> Option<Cycle> {
        let run = commands::repeated_run(pod, container)?.max(SHORTEST_RUN);
        (!self.script.overrides_commands(pod)).then(|| Cycle::of(since, run, |at| alarm.is_due(at)))
    }

    /// Tells the record how long a pod that has started would take to stop.
    fn note_stop_time(&self, pod: &Pod, state: &mut PodState) {
        let stop_time = state.started.map_or(Duration::ZERO, |_| self.script.stop_time(pod));
        if std::mem::replace(&mut state.stop_time, stop_time) != stop_time {
            let change = Change::StopTime { pod: pod.id().to_owned(), time: stop_time };
            self.kubelets.context.record.push(change);
        }
    }

    /// Starts the pod if it fits. The error is the reason for its rejection.
    fn admit(
        &mut self,
        pod: &Arc<Pod>,
        node: &Node,
        state: &mut PodState,
        now: Moment,
    ) -> Result<(), String> {
        let wanted = pod.spec.as_ref().map(requests).unwrap_or_default();
        let used = self.used.entry(node.name().to_owned()).or_default();
        admission::rejection(pod, &wanted, node, used).map_or(Ok(()), Err)?;
        if !starts_in_place(pod) {
            let all = self.admitted.iter().map(Arc::as_ref);
            let neighbours = all.filter(|it| it.node_name() == pod.node_name());
            admission::rejection_of_newcomer(pod, node, neighbours).map_or(Ok(()), Err)?;
        }
        used.add(&wanted);
        self.admitted.push(pod.clone());
        self.starts += 1;
        (state.started, state.requests) = (Some((self.starts, now)), wanted);
        Ok(())
    }

    /// How the pod has ended by itself, if it has.
    fn outcome(&self, pod: &Pod, started: Moment, alarm: &mut Alarm) -> Option<Outcome> {
        let deadline = pod.spec.as_ref()?.active_deadline_seconds.map(|seconds| {
            (started + Duration::from_secs(seconds.unsigned_abs()), Outcome::DeadlineExceeded)
        });
        let ends = self.script.end(pod, initialised(pod, started)).into_iter().chain(deadline);
        let (moment, outcome) = ends.min_by_key(|(moment, _)| *moment)?;
        alarm.is_due(moment).then_some(outcome)
    }

    /// Handles a pod that is being deleted. It goes when it has stopped, or is killed at the end of
    /// its grace period.
    fn stop(&self, pod: &Pod, state: &mut PodState, alarm: &mut Alarm) -> Option<Action> {
        let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or_default();
        let is_brief = state.stop_time.is_zero()
            && state.started.is_some()
            && self.kubelets.control_plane.has_watching_program;
        let time = if is_brief { BRIEF_STOP } else { state.stop_time };
        let end = *state.stopping.get_or_insert(alarm.now())
            + time.min(Duration::from_secs(grace.unsigned_abs()));
        let outcome = state.started.and_then(|(_, started)| self.outcome(pod, started, alarm));
        if outcome.is_none() && !alarm.is_due(end) {
            if is_brief {
                let mut last = self.kubelets.brief_stops_end.lock();
                *last = end.max(*last);
            }
            return None;
        }
        // The last status is seen only if a finalizer, such as a Job's, keeps the pod.
        match pod.metadata.finalizers.as_ref().is_some_and(|all| !all.is_empty()) {
            true => state.report(Stage::Ended(outcome.unwrap_or(Outcome::Failed(TERMINATED)))),
            false => removal(pod),
        }
    }

    /// The stage of a pod whose init containers finished at `since`. A readiness probe passes as
    /// soon as its initial delay is over.
    fn running(&self, pod: &Pod, node: &Node, since: Moment, alarm: &mut Alarm) -> Stage {
        let verdict = self.script.readiness(pod);
        let (mut ready, mut restarts) = (node.is_ready() && verdict != Some(false), 0);
        let cycles: Vec<_> = (pod.containers().iter().enumerate())
            .filter_map(|(index, it)| Some((index, self.cycle(pod, it, since, alarm)?)))
            .collect();
        ready &= !cycles.iter().any(|(_, cycle)| cycle.is_backing_off);
        for container in
            pod.init_containers().iter().filter(|init| is_sidecar(init)).chain(pod.containers())
        {
            let starts: Vec<_> = self.script.restarts(pod, &container.name).collect();
            restarts += starts.len();
            if let Some(delay) =
                container.readiness_probe.as_ref().and_then(|probe| probe.initial_delay_seconds)
            {
                let own =
                    cycles.iter().find(|(at, _)| pod.containers()[*at].name == container.name);
                let latest = starts.into_iter().chain(own.map(|(_, cycle)| cycle.start)).max();
                let delay = Duration::from_secs(delay.unsigned_abs().into());
                ready &= alarm.is_due(latest.unwrap_or(since) + delay);
            }
        }
        let is_open = |gate| pod.condition(gate).is_some_and(|it| it.status == "True");
        let passes_gates = verdict == Some(true) || pod.readiness_gates().all(is_open);
        Stage::Running { ready, passes_gates, restarts, cycles }
    }

    /// Writes a status with a strategic patch, which keeps the conditions that others have written.
    async fn write(&self, pod: &Pod, status: Value) -> Result<(), KubeError> {
        let patch = Patch::Strategic(json!({"metadata": {"uid": pod.id()}, "status": status}));
        let kube = &self.kubelets.context.kube;
        unless_stale(kube.patch_subresource("status", &Target::of(pod), patch).await)
    }

    async fn perform(&self, pod: Arc<Pod>, action: Action) -> Result<(), KubeError> {
        let context = &self.kubelets.context;
        let (kube, target) = (&context.kube, Target::of(&*pod));
        let now = context.clock.timestamp();
        let grace_period_seconds = match action {
            Action::Report(stage) => {
                return self.write(&pod, status(&pod, &stage, &self.script, now)).await;
            }
            Action::MarkUnready => return self.write(&pod, unready(now)).await,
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

/// Whether the pod stands for one that was already running when the scenario began.
fn starts_in_place(pod: &Pod) -> bool {
    pod.annotation(STARTS_ON).is_some() && pod.annotation(STARTS_ON) == pod.node_name()
}

/// When the init containers of a pod that `started` then have all finished.
fn initialised(pod: &Pod, started: Moment) -> Moment {
    started + INIT_CONTAINER_TIME * pod.init_containers().len() as u32
}

/// The action for a pod that has stopped. There is none once its grace period is zero, because only
/// a finalizer keeps it then.
fn removal(pod: &Pod) -> Option<Action> {
    (pod.metadata.deletion_grace_period_seconds != Some(0)).then_some(Action::Remove)
}

impl PodState {
    /// The action that writes this stage, unless it is the one that was written last.
    fn report(&mut self, stage: Stage) -> Option<Action> {
        (self.reported.replace(stage.clone()).as_ref() != Some(&stage))
            .then_some(Action::Report(stage))
    }
}
