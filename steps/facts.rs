//! What a step tells of itself, so that a slip in its scenario is not blamed on the subject.
//!
//! The lint reads these facts before a cluster starts. The runner compares the names among them
//! with the record when the scenario has ended.

use std::time::Duration;

use crate::{
    input::manifest::ObjectRef,
    judge::Count,
    k8s::{
        hpa,
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, annotation, taint},
        object::Key,
    },
    providers::GroupTable,
};

/// No controller makes an object of these kinds in the namespace that a scenario works in.
pub const WORKLOAD_KINDS: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicationController",
    "Job",
    "PodDisruptionBudget",
    hpa::KIND,
];
const MACHINE_API_KINDS: [&str; 4] =
    ["MachineSet", "MachineAutoscaler", "ClusterAutoscaler", "BareMetalHost"];

/// The taints of Kubernetes and of upstream's autoscaler that scenarios look for.
pub const UPSTREAM_TAINTS: [&str; 4] =
    [taint::TO_BE_DELETED, taint::DELETION_CANDIDATE, taint::UNSCHEDULABLE, taint::NOT_READY];

/// The annotations that upstream's autoscaler and operator read or write.
pub fn upstream_annotations() -> impl Iterator<Item = &'static str> {
    let own = [
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
        "cluster-autoscaler.kubernetes.io/enable-ds-eviction",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "cluster-autoscaler.kubernetes.io/pod-scale-up-delay",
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
    /// The step runs a team's own code, which may make or check anything.
    RunsOwnCode,

    MakesGroup {
        name: String,
        size: u32,
        table: GroupTable,
    },
    /// The step gives a group's nodes a label or a taint, with this key and value.
    MarksNodes(String, String),
    Makes(ObjectRef),
    /// The step sends this object to see whether the API server takes it.
    Tries(ObjectRef),
    MakesSpareHosts(u32),
    /// The step makes a MachineAutoscaler for each group of a table, now and later.
    MakesMachineAutoscalers,
    StartsAutoscaler,
    SetsMetric(String),
    /// The step sets something for the spare hosts of later steps.
    PreparesSpareHosts,
    /// The step makes a call of the mock AWS fail, for one group or for all.
    FailsCalls(&'static str, Option<String>),
    RestoresCalls(&'static str, Option<String>),
    /// The step selects by the label with this key and value.
    Selects(String, String),
    /// The step counts a happening so far. The flag says that it expects none.
    Counts(bool),

    /// The step needs what has this name.
    Names(Name),
    /// The step checks that this object comes to exist, so the subject may be its maker.
    Awaits(ObjectRef),
    /// The step holds when nothing has this name, and so would hold with the name misspelt.
    Denies(Name),
    /// The step means nothing unless an earlier one has made this.
    Requires(Prerequisite),
    /// The step's outcome is the work of this, so the scenario probably means to start it.
    Expects(Driver),
    /// The step may change this group's size by itself.
    Resizes(String),
    /// The step waits for this group to have such a size, with the deadline that it names.
    AwaitsSize(String, Count, Option<Duration>),
}

#[derive(Clone, Debug)]
pub enum Name {
    Group(String),
    Object(ObjectRef),
    EventReason(String),
    EventText(String),
    HpaReason(String),
    Taint(String),
    MachineAnnotation(String),
    MachineError(String),
    Argument(String),
    LogText(String),
    LogPattern(String),
    /// The keys that lead to a field.
    Field(Document, Vec<String>),
}

/// What a step compares YAML with, or patches.
#[derive(Clone, Debug)]
pub enum Document {
    OfKind(String),
    AutoscalerStatus,
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prerequisite {
    Group,
    Host,
    Autoscaler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Autoscaler,
    Hpa,
    Webhooks,
}

impl ObjectRef {
    /// Its address as far as that is known with no cluster, which alone knows whether the kind has
    /// namespaces.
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
