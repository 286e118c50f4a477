//! Whether the controller-manager is done, judged by the objects that it keeps.
//!
//! Each rule holds only once its controller has seen the latest state and answered it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, ReplicaSet},
        autoscaling::v2::HorizontalPodAutoscaler,
        core::v1::{Node, Pod},
        policy::v1::PodDisruptionBudget,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{ResourceExt, api::DynamicObject};

use crate::{
    k8s::{
        crds::machine::{Machine, MachineSet},
        hpa,
        kinds::GroupKind,
        names::{annotation, taint},
        node::NodeExt,
        object::{Object, selects},
        pod::PodExt,
        reflector::{Reflector, Watchable},
        tenancy,
    },
    sim::Context,
};

/// What a controller still has to do, if anything. `followed` has the kinds that steps have named.
pub fn outstanding(
    context: &Context,
    followed: &BTreeMap<GroupKind, Reflector<DynamicObject>>,
) -> Option<String> {
    let reflectors = &context.reflectors;
    let (pods, sets) = (reflectors.pods.all(), reflectors.replica_sets.all());
    let behind = |kind: &str, name: &str| {
        format!("the controller-manager has yet to answer {kind} \"{name}\"")
    };
    if let Some(set) = sets.iter().find(|set| !is_replica_set_current(set, &pods)) {
        return Some(behind("ReplicaSet", set.name()));
    }
    if let Some(deployment) =
        reflectors.deployments.all().iter().find(|d| !is_deployment_current(d, &sets, &pods))
    {
        return Some(behind("Deployment", deployment.name()));
    }
    if let Some(budget) =
        reflectors.budgets.all().iter().find(|budget| !is_budget_current(budget, &pods))
    {
        return Some(behind("PodDisruptionBudget", budget.name()));
    }

    if let Some(node) = reflectors.nodes.all().iter().find(|node| !has_expected_taints(node)) {
        return Some(behind("Node", node.name()));
    }
    // Only an HPA's first status is awaited. The stepped clock must move for the controller to write
    // that, so there the driver waits for it at the end of the step.
    let hpas = reflectors.hpas.all();
    if !context.clock.watches_threads()
        && let Some(hpa) =
            hpas.iter().find(|own| own.name() != hpa::PROBE && !hpa::is_answered(own))
    {
        return Some(behind("HPA", hpa.name()));
    }

    let mut graph = OwnerGraph { is_guest: context.kube.is_guest, ..OwnerGraph::default() };
    graph.add(GroupKind::of::<Pod>(), &reflectors.pods);
    graph.add(GroupKind::of::<ReplicaSet>(), &reflectors.replica_sets);
    graph.add(GroupKind::of::<Deployment>(), &reflectors.deployments);
    graph.add(GroupKind::of::<MachineSet>(), &reflectors.machine_sets);
    graph.add(GroupKind::of::<Machine>(), &reflectors.machines);
    followed.iter().for_each(|(kind, reflector)| graph.add(kind.clone(), reflector));
    graph.garbage().map(|name| format!("the garbage collector has yet to deal with \"{name}\""))
}

/// The name and the age of the oldest HPA that has had no status yet, if there is one.
pub fn unanswered_hpa(Context { reflectors, clock, .. }: &Context) -> Option<(String, Duration)> {
    let age = |own: &Arc<HorizontalPodAutoscaler>| clock.since(own.creation_timestamp()?.0);
    let unanswered = reflectors.hpas.all().into_iter().filter(|own| !hpa::is_answered(own));
    let aged = unanswered.map(|own| (own.name().to_owned(), age(&own).unwrap_or_default()));
    aged.max_by_key(|(_, age)| *age)
}

/// Whether the node's `unschedulable` and `not-ready` taints agree with its state. The
/// node-lifecycle controller keeps them in step.
fn has_expected_taints(node: &Node) -> bool {
    let has = |key| node.taints().iter().any(|own| own.key == key && own.effect == "NoSchedule");
    // The API server refuses the controller too, so nothing is to be waited for.
    node.annotation(annotation::TAINTS_LOCKED).is_some()
        || has(taint::UNSCHEDULABLE) == node.is_cordoned()
            && !(has(taint::NOT_READY) && node.is_ready())
}

/// Whether the ReplicaSet's status reflects its latest spec and its pods.
fn is_replica_set_current(set: &ReplicaSet, pods: &[Arc<Pod>]) -> bool {
    let (Some(spec), Some(status)) = (&set.spec, &set.status) else { return false };
    let own: Vec<_> = pods.iter().filter(|pod| pod.is_owned_by(set) && pod.is_active()).collect();
    let is_stuck =
        status.conditions.iter().flatten().any(|condition| condition.type_ == "ReplicaFailure");
    set.is_deleting()
        || status.observed_generation == set.metadata.generation
            && (is_stuck || spec.replicas == Some(status.replicas))
            && status.replicas as usize == own.len()
            && status.ready_replicas.unwrap_or(0) as usize
                == own.iter().filter(|pod| pod.is_ready()).count()
}

/// Whether the Deployment's status sums up its ReplicaSets. The controller writes the status last,
/// so this shows that the rollout has taken its next step.
fn is_deployment_current(
    deployment: &Deployment,
    sets: &[Arc<ReplicaSet>],
    pods: &[Arc<Pod>],
) -> bool {
    let (Some(spec), Some(status)) = (&deployment.spec, &deployment.status) else { return false };
    let own: Vec<_> = sets.iter().filter(|set| set.is_owned_by(deployment)).collect();
    let sum = |count: fn(&ReplicaSet) -> Option<i32>| {
        own.iter().filter_map(|set| count(set)).sum::<i32>()
    };
    let is_leaving =
        |pod: &Arc<Pod>| pod.is_deleting() && own.iter().any(|set| pod.is_owned_by(&***set));
    let is_staffed = sum(|set| set.spec.as_ref()?.replicas) > 0 || spec.replicas == Some(0);
    deployment.is_deleting()
        || status.observed_generation == deployment.metadata.generation
            && status.replicas.unwrap_or(0) == sum(|set| Some(set.status.as_ref()?.replicas))
            && status.ready_replicas.unwrap_or(0) == sum(|set| set.status.as_ref()?.ready_replicas)
            && status.available_replicas.unwrap_or(0)
                == sum(|set| set.status.as_ref()?.available_replicas)
            && (is_staffed || spec.paused == Some(true) || pods.iter().any(is_leaving))
}

/// Whether the budget's status reflects its latest spec and counts its healthy pods.
fn is_budget_current(budget: &PodDisruptionBudget, pods: &[Arc<Pod>]) -> bool {
    let (Some(spec), Some(status)) = (&budget.spec, &budget.status) else { return false };
    let is_covered = |pod: &&Arc<Pod>| {
        pod.ns() == budget.ns() && spec.selector.as_ref().is_some_and(|s| selects(s, pod.labels()))
    };
    let healthy =
        pods.iter().filter(is_covered).filter(|pod| pod.is_ready() && !pod.is_deleting()).count();
    status.observed_generation == budget.metadata.generation
        && status.current_healthy as usize == healthy
}

/// The watched objects, and who owns whom.
#[derive(Default)]
struct OwnerGraph {
    /// Whether this is a guest cluster. Its own objects are skipped, since we may not see their
    /// owners.
    is_guest: bool,
    /// The watched kinds. A missing owner counts as deleted only if its kind is among them.
    kinds: HashSet<GroupKind>,
    /// The objects, keyed by uid.
    members: HashMap<String, Member>,
}

struct Member {
    /// Whether the object belongs to the scenario.
    is_ours: bool,
    name: String,
    is_deleting: bool,
    finalizers: Vec<String>,
    /// The kind and uid of each owner, and whether this member blocks its deletion.
    owners: Vec<(GroupKind, String, bool)>,
}

impl OwnerGraph {
    fn add<K: Watchable>(&mut self, kind: GroupKind, reflector: &Reflector<K>) {
        self.kinds.insert(kind);
        self.members.extend(
            reflector
                .all()
                .iter()
                .map(|object| (object.id().to_owned(), Member::new(object.meta()))),
        );
    }

    /// The name of an object that the garbage collector has yet to delete or finalise, if any.
    fn garbage(&self) -> Option<&str> {
        let is_finalising = |member: &Member, name| {
            member.is_deleting && member.finalizers.iter().any(|f| f == name)
        };
        let is_gone = |(kind, uid, _): &(GroupKind, String, bool)| match self.members.get(uid) {
            Some(owner) => is_finalising(owner, "foregroundDeletion"),
            None => self.kinds.contains(kind),
        };
        let is_blocked = |uid: &String| {
            self.members
                .values()
                .flat_map(|m| &m.owners)
                .any(|(_, owner, blocks)| *blocks && owner == uid)
        };
        let is_due = |(uid, member): &(&String, &Member)| {
            (!member.is_deleting && !member.owners.is_empty() && member.owners.iter().all(is_gone))
                || (is_finalising(member, "foregroundDeletion") && !is_blocked(uid))
                || is_finalising(member, "orphan")
        };
        self.members
            .iter()
            .filter(|(_, member)| member.is_ours || !self.is_guest)
            .find(is_due)
            .map(|(_, member)| member.name.as_str())
    }
}

impl Member {
    fn new(meta: &ObjectMeta) -> Self {
        let owners = meta.owner_references.iter().flatten();
        Self {
            is_ours: tenancy::is_of_scenario(meta),
            name: meta.name.clone().unwrap_or_default(),
            is_deleting: meta.deletion_timestamp.is_some(),
            finalizers: meta.finalizers.clone().unwrap_or_default(),
            owners: owners
                .map(|o| {
                    (
                        GroupKind::from_api_version(&o.api_version, &o.kind),
                        o.uid.clone(),
                        o.block_owner_deletion == Some(true),
                    )
                })
                .collect(),
        }
    }
}
