//! Facts that each step declares about itself, so that a mistake in a scenario is not blamed on the
//! subject.
//!
//! The lint reads these facts before a cluster starts. The runner compares the names among them
//! with the record when the scenario has ended.

use std::time::Duration;

use crate::{
    input::{manifest::ObjectRef, placement::NodeRef},
    judge::Count,
    k8s::{
        hpa,
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, annotation, taint},
        object::Key,
    },
    providers::GroupTable,
};

/// The kinds that no controller creates in a scenario's workload namespace.
pub const WORKLOAD_KINDS: [&str; 8] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "PodDisruptionBudget",
    hpa::KIND,
];
/// The kinds around the Machine API that the harness and the built-in components create only when a
/// step asks.
const MACHINE_API_KINDS: [&str; 4] =
    ["MachineSet", "MachineAutoscaler", "ClusterAutoscaler", "BareMetalHost"];

/// The taints of Kubernetes and of upstream's autoscaler that scenarios look for.
pub const UPSTREAM_TAINTS: [&str; 5] = [
    taint::TO_BE_DELETED,
    taint::DELETION_CANDIDATE,
    taint::UNSCHEDULABLE,
    taint::NOT_READY,
    taint::UNREACHABLE,
];

/// The annotations that upstream's autoscaler and operator read or write.
pub fn upstream_annotations() -> impl Iterator<Item = &'static str> {
    let own = [
        annotation::SAFE_TO_EVICT,
        annotation::SAFE_VOLUMES,
        "cluster-autoscaler.kubernetes.io/enable-ds-eviction",
        annotation::SCALE_DOWN_DISABLED,
        annotation::SCALE_UP_DELAY,
        annotation::MIN_SIZE,
        annotation::MAX_SIZE,
        annotation::MACHINE_AUTOSCALER,
        annotation::SKIP_DRAIN,
        annotation::CAPACITY_CPU,
        annotation::CAPACITY_MEMORY,
        annotation::CAPACITY_GPUS,
        annotation::CAPACITY_GPU_TYPE,
        annotation::CAPACITY_PODS,
        annotation::CAPACITY_LABELS,
        annotation::CAPACITY_TAINTS,
        annotation::LEGACY_CPU,
        annotation::LEGACY_MEMORY_MIB,
        annotation::LEGACY_GPUS,
    ];
    own.into_iter().chain(annotation::DELETE_MACHINE)
}

/// One thing that a step does, creates or relies on.
#[derive(Clone, Debug)]
pub enum Fact {
    /// The step changes the world or lets time pass.
    Acts,
    /// The step is a condition.
    Checks,
    /// The condition is watched until the scenario ends.
    Watches,
    /// The step lets a stated time pass.
    Waits,
    /// The step runs user code, which may create or check anything.
    RunsOwnCode,

    /// The step creates a node group with this initial size.
    MakesGroup {
        name: String,
        size: u32,
        table: GroupTable,
    },
    /// The step gives a group's nodes a label or a taint, with this key and value.
    MarksNodes(String, String),
    /// The step creates this object.
    Makes(ObjectRef),
    /// The step sends this object to see whether the API server takes it.
    Tries(ObjectRef),
    /// The step creates this many spare bare-metal hosts.
    MakesSpareHosts(u32),
    /// The step makes a MachineAutoscaler for each group of a table, now and later.
    MakesMachineAutoscalers,
    StartsAutoscaler,
    /// The step sets the custom or external metric with this name.
    SetsMetric(String),
    /// The step configures the spare hosts that later steps create.
    PreparesSpareHosts,
    /// The step makes this API call of the mock AWS fail, for one group or, with `None`, for all.
    FailsCalls(&'static str, Option<String>),
    /// The step undoes a `FailsCalls`.
    RestoresCalls(&'static str, Option<String>),
    /// The step selects by the label with this key and value.
    Selects(String, String),
    /// The step counts how often something has happened so far. The flag is true if it expects 0.
    Counts(bool),

    /// The step expects something with this name to exist.
    Names(Name),
    /// The step expects a table to have made this node.
    NamesNode(NodeRef),
    /// The step waits for this object to exist, so the subject may be what creates it.
    Awaits(ObjectRef),
    /// The step holds when nothing has this name, and so would hold with the name misspelt.
    Denies(Name),
    /// The step is meaningless unless an earlier step has provided this prerequisite.
    Requires(Prerequisite),
    /// The step checks the work of this component, so the scenario probably means to start it.
    Expects(TestedComponent),
    /// The step may change this group's size by itself.
    Resizes(String),
    /// The step waits for this group to reach this size. The duration is its `within`, if any.
    AwaitsSize(String, Count, Option<Duration>),
}

/// A name or text in a step that the author could have misspelt.
#[derive(Clone, Debug)]
pub enum Name {
    Group(String),
    Object(ObjectRef),
    EventReason(String),
    /// A text in an event's message.
    EventText(String),
    /// The reason of a condition in an HPA's status.
    HpaReason(String),
    Taint(String),
    MachineAnnotation(String),
    /// A text in a Machine's error message.
    MachineError(String),
    /// A command-line argument of the autoscaler.
    Argument(String),
    /// A text in the autoscaler's log.
    LogText(String),
    /// A regular expression for a line of the autoscaler's log.
    LogPattern(String),
    /// A field of a document, as its path of keys.
    Field(Document, Vec<String>),
}

/// The document that a step's YAML is compared with, or patches.
#[derive(Clone, Debug)]
pub enum Document {
    /// A Kubernetes object of this kind.
    OfKind(String),
    /// The YAML in the autoscaler's status ConfigMap.
    AutoscalerStatus,
    /// A response of a metrics API.
    Reply,
}

/// Something that an earlier step must have created or started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prerequisite {
    Group,
    Host,
    Autoscaler,
}

/// A component whose work a condition checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestedComponent {
    Autoscaler,
    Hpa,
    Webhooks,
}

impl ObjectRef {
    /// Guesses the object's namespace and name without a cluster. It is a guess because only the
    /// cluster knows whether a kind is namespaced.
    pub fn presumed_key(&self) -> Key {
        let default = match self.kind.as_str() {
            "ClusterAutoscaler" => return Key::new("", &self.name),
            kind if kind == "Machine" || MACHINE_API_KINDS.contains(&kind) => MACHINE_NAMESPACE,
            _ => WORKLOAD_NAMESPACE,
        };
        Key::new(self.namespace.as_deref().unwrap_or(default), &self.name)
    }

    /// Whether the harness and the built-in components make such an object only when a step asks.
    pub fn is_made_by_steps(&self) -> bool {
        let kind = self.kind.as_str();
        MACHINE_API_KINDS.contains(&kind)
            || WORKLOAD_KINDS.contains(&kind) && self.presumed_key().namespace == WORKLOAD_NAMESPACE
    }
}
