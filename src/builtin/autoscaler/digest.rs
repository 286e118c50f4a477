//! The little that the autoscaler keeps of each pod, node, DaemonSet, disruption budget and quota.

use std::{fmt, sync::Arc};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Node, Pod, Volume},
    policy::v1::PodDisruptionBudget,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};

use super::fit::{Machinery, Selector, Shape, Shapes};
use crate::k8s::{
    crds::quota::CapacityQuota,
    names::taint::NOT_READY,
    node::NodeExt,
    object::Object,
    pod::PodExt,
    quantity::{Amount, Resources},
    reflector::identity,
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const EXPENDABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DAEMON_EVICTION: &str = "cluster-autoscaler.kubernetes.io/enable-ds-eviction";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
/// On a node that we cordoned, so that nobody else's cordon is ever lifted.
pub const OUR_CORDON: &str = "autoscaler.plimsoll.dev/cordoned";
const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Debug, Resource)]
#[resource(inherit = Pod)]
pub struct PodInfo {
    metadata: ObjectMeta,
    pub shape: Arc<Shape>,
    pub whereabouts: Whereabouts,
    pub keeper: Keeper,
    /// What its annotation says of evicting it, if anything.
    pub may_be_evicted: Option<bool>,
    pub has_local_storage: bool,
    pub grace_seconds: i64,
    /// As written.
    pub scale_up_delay: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Whereabouts {
    /// Bound to this node, or preempting others on it.
    On(String),
    /// The scheduler has found no node for it.
    Unschedulable,
    /// The scheduler is about to try it.
    Untried,
    /// Finished, gated, or waiting for another scheduler.
    Nowhere,
}

/// Who makes a new pod when this one goes.
#[derive(Debug, PartialEq)]
pub enum Keeper {
    Nobody,
    /// One of Kubernetes' own controllers, on any node.
    Workload,
    CustomController,
    /// The DaemonSet of this uid, on the same node.
    DaemonSet(String),
    Kubelet,
}

impl PodInfo {
    pub fn new(pod: Pod, shapes: &mut Shapes) -> Self {
        let keeper = keeper(&pod);
        let is_daemon_set = matches!(keeper, Keeper::DaemonSet(_));
        let consent = pod.annotation(if is_daemon_set { DAEMON_EVICTION } else { SAFE_TO_EVICT });
        let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        Self {
            shape: shapes.share(Shape::of(&pod)),
            whereabouts: whereabouts(&pod),
            keeper,
            may_be_evicted: consent.and_then(|text| text.parse().ok()),
            has_local_storage: has_local_storage(&pod),
            grace_seconds: grace.unwrap_or(DEFAULT_GRACE_SECONDS),
            scale_up_delay: pod.annotation(SCALE_UP_DELAY).map(str::to_owned),
            metadata: identity(pod.metadata),
        }
    }

    /// It belongs to its node, and goes with it.
    pub fn is_daemon(&self) -> bool {
        matches!(self.keeper, Keeper::DaemonSet(_) | Keeper::Kubelet)
    }
}

impl fmt::Display for PodInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.ns(), self.name())
    }
}

fn whereabouts(pod: &Pod) -> Whereabouts {
    let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
    let is_ours = scheduler.is_none_or(|name| name == "default-scheduler");
    match pod.node_name().or(pod.nominated_node()) {
        _ if pod.is_finished() => Whereabouts::Nowhere,
        Some(node) => Whereabouts::On(node.to_owned()),
        None if pod.is_deleting() => Whereabouts::Nowhere,
        None if pod.is_unschedulable() => Whereabouts::Unschedulable,
        None if is_ours && pod.condition("PodScheduled").is_none() => Whereabouts::Untried,
        None => Whereabouts::Nowhere,
    }
}

fn keeper(pod: &Pod) -> Keeper {
    let controller = pod.owner_references().iter().find(|owner| owner.controller == Some(true));
    match controller.map(|owner| (owner.kind.as_str(), &owner.uid)) {
        Some(("DaemonSet", uid)) => Keeper::DaemonSet(uid.clone()),
        _ if pod.is_daemon() => Keeper::Kubelet,
        Some(("ReplicaSet" | "ReplicationController" | "StatefulSet" | "Job", _)) => {
            Keeper::Workload
        }
        Some(_) => Keeper::CustomController,
        None => Keeper::Nobody,
    }
}

fn has_local_storage(pod: &Pod) -> bool {
    let expendable = pod.annotation(EXPENDABLE_VOLUMES).unwrap_or_default();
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
    pub machinery: Arc<Machinery>,
    pub provider_id: Option<String>,
    pub is_ready: bool,
    pub is_scale_down_disabled: bool,
    pub has_our_cordon: bool,
}

impl NodeInfo {
    pub fn new(node: Node) -> Self {
        Self {
            machinery: Arc::new(Machinery::of(&node)),
            provider_id: node.provider_id().map(str::to_owned),
            // A new node keeps this taint for a moment after it has said that it is ready.
            is_ready: node.is_ready() && node.taints().iter().all(|taint| taint.key != NOT_READY),
            is_scale_down_disabled: node.annotation(SCALE_DOWN_DISABLED) == Some("true"),
            has_our_cordon: node.annotation(OUR_CORDON).is_some(),
            metadata: identity(node.metadata),
        }
    }
}

#[derive(Debug, Resource)]
#[resource(inherit = DaemonSet)]
pub struct DaemonSetInfo {
    metadata: ObjectMeta,
    /// That of the pod which it would put on a new node.
    pub shape: Arc<Shape>,
}

impl DaemonSetInfo {
    pub fn new(set: DaemonSet) -> Self {
        let template = set.spec.unwrap_or_default().template;
        let (mut metadata, mut spec) =
            (template.metadata.unwrap_or_default(), template.spec.unwrap_or_default());
        metadata.namespace.clone_from(&set.metadata.namespace);
        // A limit stands for a missing request, but the API server fills that in for pods only.
        let containers =
            spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
        for resources in containers.filter_map(|container| container.resources.as_mut()) {
            let requests = resources.requests.take().into_iter().flatten();
            resources.requests =
                Some(resources.limits.take().into_iter().flatten().chain(requests).collect());
        }
        let pod = Pod { metadata, spec: Some(spec), status: None };
        Self { shape: Arc::new(Shape::of(&pod)), metadata: identity(set.metadata) }
    }
}

#[derive(Debug, Resource)]
#[resource(inherit = PodDisruptionBudget)]
pub struct BudgetInfo {
    metadata: ObjectMeta,
    selector: Selector,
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

    pub fn covers(&self, pod: &Shape) -> bool {
        self.ns() == pod.namespace && self.selector.matches(&pod.labels)
    }
}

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

    /// Stands in for quotas that could not be read, and allows no node.
    pub fn unknown() -> Self {
        let limits = [(Self::NODES, Amount::ZERO)].into_iter().collect();
        Self {
            name: "quotas that cannot be read".to_owned(),
            selector: Selector::default(),
            limits,
        }
    }
}
