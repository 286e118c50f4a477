//! Compact forms of pods, nodes, DaemonSets, disruption budgets and quotas, which hold only the
//! fields that the autoscaler reads.

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Node, Pod, Volume},
    policy::v1::PodDisruptionBudget,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};

use super::fit::{NodeShape, PodShape, Selector, ShapeInterner};
use crate::k8s::{
    crds::quota::CapacityQuota,
    names::taint::NOT_READY,
    node::NodeExt,
    object::Object,
    pod::PodExt,
    quantity::{Amount, Resources},
    reflector::identity,
};

/// The longest that a kubelet takes between making its Node and reporting its first status.
const REGISTRATION_TIME: Duration = Duration::from_secs(60);

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// The annotation that lists the local volumes whose data a pod can afford to lose.
const SAFE_TO_EVICT_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DAEMON_EVICTION: &str = "cluster-autoscaler.kubernetes.io/enable-ds-eviction";
/// The annotation with which a pod of another controller asks to be treated as a DaemonSet's.
const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
/// The prefix of the annotations with which other programs ask that a node's deletion wait.
const DELAY_DELETION: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
/// The annotation on a node that this autoscaler cordoned, so that it never lifts another's cordon.
pub const OUR_CORDON: &str = "autoscaler.plimsoll.dev/cordoned";
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// Kubernetes' default for `terminationGracePeriodSeconds`.
const DEFAULT_GRACE_SECONDS: i64 = 30;
/// The conditions that make a Ready node unready, each with the taint that follows it.
const IMPAIRMENTS: [(&str, &str); 2] = [
    ("DiskPressure", "node.kubernetes.io/disk-pressure"),
    ("NetworkUnavailable", "node.kubernetes.io/network-unavailable"),
];

#[derive(Clone, Debug, Resource)]
#[resource(inherit = Pod)]
pub struct PodInfo {
    metadata: ObjectMeta,
    pub shape: Arc<PodShape>,
    pub placement: Placement,
    pub owner: PodOwner,
    /// The uid of the pod's controller.
    pub controller: Option<String>,
    /// The name of the pod's scheduler, unless that is the default one.
    other_scheduler: Option<String>,
    /// The pod's `safe-to-evict` annotation, or `enable-ds-eviction` for a DaemonSet's pod. `None`
    /// if the annotation is absent or malformed.
    pub may_be_evicted: Option<bool>,
    /// Whether `safe-to-evict` is `on-completion`, so that the pod is waited for and never moved.
    pub runs_to_completion: bool,
    /// Whether the pod is only nominated for its node, and so has nothing there to evict.
    pub is_nominated: bool,
    /// Whether the pod has a `hostPath` or disk-backed `emptyDir` volume not marked safe to evict.
    pub has_local_storage: bool,
    pub grace_seconds: i64,
    /// The grace period that the pod's deletion has granted, if it is terminating.
    pub deletion_grace: Option<Duration>,
    /// The unparsed value of the pod's [`SCALE_UP_DELAY`] annotation.
    pub scale_up_delay: Option<String>,
}

/// Where a pod stands with the scheduler.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// The pod is bound to this node, or is nominated for it while it preempts other pods.
    On(String),
    /// The scheduler has found no node for the pod.
    Unschedulable,
    /// The pod's scheduler has not tried it yet.
    Untried,
    /// The pod is held back, as by a scheduling gate.
    Gated,
    /// The pod is a stand-in for one that its controller has yet to make.
    Expected,
    /// The pod needs no room: it is finished, or was deleted while pending.
    Nowhere,
}

/// What recreates a pod after it is deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum PodOwner {
    /// The pod has no controller.
    Nobody,
    /// A ReplicaSet, ReplicationController or Job, which recreates the pod on any node.
    Workload,
    /// A StatefulSet, which does so only once the old pod has ended.
    StatefulSet,
    CustomController,
    /// The DaemonSet with this uid, or a controller like one, which recreates the pod on the same
    /// node.
    DaemonSet(String),
    /// The kubelet, which runs the pod as a static pod.
    Kubelet,
}

impl PodInfo {
    pub fn new(pod: Pod, shapes: &mut ShapeInterner) -> Self {
        let owner = owner(&pod);
        let is_daemon_set = matches!(owner, PodOwner::DaemonSet(_));
        let consent = pod.annotation(if is_daemon_set { DAEMON_EVICTION } else { SAFE_TO_EVICT });
        let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let grace_seconds = grace.unwrap_or(DEFAULT_GRACE_SECONDS);
        let granted = pod.metadata.deletion_grace_period_seconds.unwrap_or(grace_seconds);
        let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
        let runs_to_completion = !is_daemon_set && consent == Some("on-completion");
        Self {
            shape: shapes.intern(PodShape::of(&pod)),
            placement: placement(&pod),
            owner,
            controller: controller(&pod).map(|owner| owner.uid.clone()),
            other_scheduler: scheduler.filter(|name| *name != DEFAULT_SCHEDULER).map(str::to_owned),
            may_be_evicted: match consent {
                Some(text) if is_daemon_set || runs_to_completion => Some(text == "true"),
                text => text.and_then(|text| text.parse().ok()),
            },
            runs_to_completion,
            is_nominated: pod.node_name().is_none(),
            has_local_storage: has_local_storage(&pod),
            grace_seconds,
            deletion_grace: pod.is_deleting().then(|| grace_period(granted)),
            scale_up_delay: pod.annotation(SCALE_UP_DELAY).map(str::to_owned),
            metadata: identity(pod.metadata),
        }
    }

    /// A stand-in for another replica. It has its controller's uid, and so its controller's age.
    pub fn stand_in(&self, number: usize) -> Self {
        let mut pod = Self { placement: Placement::Expected, ..self.clone() };
        pod.metadata.name = Some(format!("{}-copy-{number}", self.name()));
        pod.metadata.uid.clone_from(&self.controller);
        pod
    }

    /// Whether the pod is real and not a stand-in, so that it can have events.
    pub fn exists(&self) -> bool {
        self.placement != Placement::Expected
    }

    pub fn scheduler(&self) -> &str {
        self.other_scheduler.as_deref().unwrap_or(DEFAULT_SCHEDULER)
    }

    /// Whether this is a DaemonSet pod or a static pod, which is not moved when its node is
    /// removed.
    pub fn is_daemon(&self) -> bool {
        matches!(self.owner, PodOwner::DaemonSet(_) | PodOwner::Kubelet)
    }
}

impl fmt::Display for PodInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.ns(), self.name())
    }
}

/// Converts a grace period, capped so that adding it to a moment cannot overflow.
pub fn grace_period(seconds: i64) -> Duration {
    Duration::from_secs(seconds.clamp(0, u32::MAX.into()).unsigned_abs())
}

fn placement(pod: &Pod) -> Placement {
    let gates = pod.spec.as_ref().and_then(|spec| spec.scheduling_gates.as_ref());
    let reason = pod.condition("PodScheduled").and_then(|condition| condition.reason.as_deref());
    let is_held = gates.is_some_and(|it| !it.is_empty()) || reason.is_some_and(|it| !it.is_empty());
    match pod.node_name().or(pod.nominated_node().filter(|_| !pod.is_deleting())) {
        _ if pod.is_finished() => Placement::Nowhere,
        Some(node) => Placement::On(node.to_owned()),
        None if pod.is_deleting() => Placement::Nowhere,
        None if pod.is_unschedulable() => Placement::Unschedulable,
        None if is_held => Placement::Gated,
        None => Placement::Untried,
    }
}

fn controller(pod: &Pod) -> Option<&OwnerReference> {
    pod.owner_references().iter().find(|owner| owner.controller == Some(true))
}

fn owner(pod: &Pod) -> PodOwner {
    match controller(pod).map(|owner| (owner.kind.as_str(), &owner.uid)) {
        Some(("DaemonSet", uid)) => PodOwner::DaemonSet(uid.clone()),
        owner if pod.annotation(DAEMON_SET_POD) == Some("true") => {
            PodOwner::DaemonSet(owner.map(|(_, uid)| uid.clone()).unwrap_or_default())
        }
        _ if pod.is_daemon() => PodOwner::Kubelet,
        Some(("ReplicaSet" | "ReplicationController" | "Job", _)) => PodOwner::Workload,
        Some(("StatefulSet", _)) => PodOwner::StatefulSet,
        Some(_) => PodOwner::CustomController,
        None => PodOwner::Nobody,
    }
}

fn has_local_storage(pod: &Pod) -> bool {
    let expendable = pod.annotation(SAFE_TO_EVICT_VOLUMES).unwrap_or_default();
    let is_local = |volume: &Volume| {
        let on_disk = volume.empty_dir.as_ref().filter(|d| d.medium.as_deref() != Some("Memory"));
        (volume.host_path.is_some() || on_disk.is_some())
            && !expendable.split(',').any(|name| name == volume.name)
    };
    pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()).any(is_local)
}

#[derive(Debug, Resource)]
#[resource(inherit = Node)]
pub struct NodeInfo {
    metadata: ObjectMeta,
    pub shape: Arc<NodeShape>,
    pub provider_id: Option<String>,
    pub is_ready: bool,
    /// Whether the node has been unready ever since it registered.
    pub is_booting: bool,
    pub is_scale_down_disabled: bool,
    /// Whether the node has an annotation that asks for its deletion to wait.
    pub delays_deletion: bool,
    /// Whether the node has the [`OUR_CORDON`] annotation.
    pub has_our_cordon: bool,
}

impl NodeInfo {
    pub fn new(node: Node) -> Self {
        Self {
            shape: Arc::new(NodeShape::of(&node)),
            provider_id: node.provider_id().map(str::to_owned),
            is_ready: is_ready(&node),
            is_booting: is_booting(&node).unwrap_or(false),
            delays_deletion: node.annotations().keys().any(|key| key.starts_with(DELAY_DELETION)),
            is_scale_down_disabled: node.annotation(SCALE_DOWN_DISABLED) == Some("true"),
            has_our_cordon: node.annotation(OUR_CORDON).is_some(),
            metadata: identity(node.metadata),
        }
    }
}

/// A kubelet sets all its conditions when it registers, so a node that has never been ready has been
/// unready for just as long as it has had enough memory.
fn is_booting(node: &Node) -> Option<bool> {
    let since = |name: &str| {
        let mut all = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        Some(
            all.find(|it| it.type_ == name && it.status == "False")?
                .last_transition_time
                .as_ref()?
                .0,
        )
    };
    let (unready, created) = (since("Ready")?, node.creation_timestamp()?.0);
    Some(unready == since("MemoryPressure")? && unready <= created + REGISTRATION_TIME)
}

fn is_ready(node: &Node) -> bool {
    let has_taint = |key: &str| node.taints().iter().any(|taint| taint.key == key);
    let has_condition = |name: &str| {
        let mut all = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        all.any(|condition| condition.type_ == name && condition.status == "True")
    };
    // A new node keeps the not-ready taint for a moment after it has reported Ready.
    node.is_ready()
        && !has_taint(NOT_READY)
        && !IMPAIRMENTS.iter().any(|(name, key)| has_condition(name) || has_taint(key))
}

#[derive(Debug, Resource)]
#[resource(inherit = DaemonSet)]
pub struct DaemonSetInfo {
    metadata: ObjectMeta,
    /// The shape of the pod that the DaemonSet would put on a new node.
    pub shape: Arc<PodShape>,
}

impl DaemonSetInfo {
    pub fn new(set: DaemonSet) -> Self {
        let template = set.spec.unwrap_or_default().template;
        let (mut metadata, mut spec) =
            (template.metadata.unwrap_or_default(), template.spec.unwrap_or_default());
        metadata.namespace.clone_from(&set.metadata.namespace);
        // A missing request defaults to the limit. The API server applies that default to pods but
        // not to templates, so it is applied here.
        let containers =
            spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
        for resources in containers.filter_map(|container| container.resources.as_mut()) {
            let requests = resources.requests.take().into_iter().flatten();
            resources.requests =
                Some(resources.limits.take().into_iter().flatten().chain(requests).collect());
        }
        let pod = Pod { metadata, spec: Some(spec), status: None };
        Self { shape: Arc::new(PodShape::of(&pod)), metadata: identity(set.metadata) }
    }
}

/// The parts of a PodDisruptionBudget that the autoscaler reads.
#[derive(Debug, Resource)]
#[resource(inherit = PodDisruptionBudget)]
pub struct BudgetInfo {
    metadata: ObjectMeta,
    selector: Selector,
    /// The number of evictions allowed now, or 0 if the budget's status is missing or out of date.
    pub disruptions_allowed: i32,
}

impl BudgetInfo {
    pub fn new(budget: PodDisruptionBudget) -> Self {
        let status = budget.status.filter(|s| s.observed_generation >= budget.metadata.generation);
        Self {
            selector: Selector::new(budget.spec.and_then(|spec| spec.selector).as_ref()),
            disruptions_allowed: status.map_or(0, |status| status.disruptions_allowed),
            metadata: identity(budget.metadata),
        }
    }

    pub fn covers(&self, pod: &PodShape) -> bool {
        self.ns() == pod.namespace && self.selector.matches(&pod.labels)
    }
}

/// A CapacityQuota: limits on the total resources of the nodes that its selector matches.
pub struct QuotaInfo {
    pub name: String,
    pub selector: Selector,
    pub limits: Resources,
}

impl QuotaInfo {
    /// The resource that counts the nodes themselves.
    pub const NODES: &str = "nodes";

    pub fn new(CapacityQuota { metadata, spec }: CapacityQuota) -> Self {
        Self {
            name: format!("CapacityQuota/{}", metadata.name.unwrap_or_default()),
            selector: Selector::new(Some(&spec.selector)),
            limits: Resources::from_api(Some(&spec.limits.resources)),
        }
    }

    /// A quota that allows no new node, used in place of quotas that could not be read.
    pub fn unknown() -> Self {
        let limits = [(Self::NODES, Amount::ZERO)].into_iter().collect();
        Self {
            name: "quotas that cannot be read".to_owned(),
            selector: Selector::default(),
            limits,
        }
    }
}
