//! What must hold in every scenario, whatever its steps. That the subject does not crash is the
//! third such rule; whoever runs a component reports that.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::DynamicObject;

use super::{Failure, FailureKind, StepResult};
use crate::{
    k8s::{
        crds::{autoscaling::MachineAutoscalerSpec, machine::MachineSet},
        names::{annotation, taint},
        node::NodeExt,
        object::Object,
        pod::PodExt,
        reflector::Update,
    },
    record::{Change, Cursor, Entry, Record, View},
    time::{Moment, duration::short},
};

/// Below this priority, an autoscaler may by default ignore a pod.
const EXPENDABLE_BELOW: i32 = -10;

type Bounds = (u32, u32);
/// What was expected, and what was seen.
type Breach = (&'static str, String);

pub struct Invariants {
    cursor: Cursor,
    view: View,
    /// How long a subject may go on acting on bounds that have changed.
    grace: Moment,
    /// The bounds that the scenario gave each MachineSet. The subject's own annotations do not
    /// count: it could widen them, and a faulty operator writes wrong ones.
    by_machine_autoscaler: HashMap<String, Bounds>,
    by_annotation: HashMap<String, Bounds>,
    /// Each MachineSet's former bounds, and when they ended.
    former: HashMap<String, (Bounds, Moment)>,
    /// Pods that tolerate everything come back to a node that has been drained.
    latecomers: HashSet<String>,
    /// The nodes whose instances a step has ended. They go a little later.
    doomed: HashSet<String>,
}

impl Invariants {
    pub fn new(record: &Record, grace: Moment) -> Self {
        Self {
            cursor: Cursor::new(record),
            view: View::default(),
            grace,
            by_machine_autoscaler: HashMap::new(),
            by_annotation: HashMap::new(),
            former: HashMap::new(),
            latecomers: HashSet::new(),
            doomed: HashSet::new(),
        }
    }

    /// Judges what has been recorded since the last call. `declared` holds the tables' bounds.
    pub fn check(&mut self, declared: &BTreeMap<String, Bounds>) -> StepResult {
        while let Some(entry) = self.cursor.next_until(Moment::MAX) {
            let breach =
                self.beyond_bounds(&entry, declared).or_else(|| self.undrained(&entry.change));
            self.take_in(&entry);
            if let Some((expected, seen)) = breach {
                let seen = format!("at {}: {seen}", short(entry.at));
                return Err(Failure::new(FailureKind::Invariant, expected, seen).into());
            }
        }
        Ok(())
    }

    /// Passes over what has been recorded since the last call: a step did it, not the subject.
    pub fn excuse(&mut self) {
        while let Some(entry) = self.cursor.next_until(Moment::MAX) {
            if let Change::MachineSet(Update { before, object, .. }) = &entry.change
                && before.as_deref().and_then(annotated) != annotated(object)
            {
                self.retire_bounds(object.name(), entry.at);
                self.by_annotation.remove(object.name());
                self.by_annotation.extend(annotated(object).map(|b| (object.name().to_owned(), b)));
            }
            if let Change::InstanceTerminated { group, instance } = &entry.change {
                self.doomed.extend(self.node_of(group, instance).map(str::to_owned));
            }
            self.take_in(&entry);
        }
    }

    fn take_in(&mut self, entry: &Entry) {
        match &entry.change {
            Change::Object { kind, update } if kind == "MachineAutoscaler" => {
                let before = update.before.as_deref().and_then(target_and_bounds);
                let now = target_and_bounds(&update.object).filter(|_| !update.deleted);
                if before != now {
                    if let Some((target, _)) = before {
                        self.retire_bounds(&target, entry.at);
                        self.by_machine_autoscaler.remove(&target);
                    }
                    self.by_machine_autoscaler.extend(now);
                }
            }
            Change::Pod(Update { before, object, .. }) => {
                let is_new_here = before.as_ref().is_none_or(|pod| pod.node_name().is_none());
                let node = object.node_name().and_then(|name| self.view.node(name));
                if is_new_here && node.is_some_and(is_closed) {
                    self.latecomers.insert(object.id().to_owned());
                }
            }
            _ => {}
        }
        self.view.apply(entry);
    }

    fn bounds(&self, group: &str) -> Option<Bounds> {
        self.by_machine_autoscaler.get(group).or(self.by_annotation.get(group)).copied()
    }

    /// Of several changes in one step, the bounds before the first are those that were acted on.
    fn retire_bounds(&mut self, group: &str, at: Moment) {
        let is_recent = self.former.get(group).is_some_and(|(_, until)| at < *until + self.grace);
        if let Some(bounds) = self.bounds(group).filter(|_| !is_recent) {
            self.former.insert(group.to_owned(), (bounds, at));
        }
    }

    fn beyond_bounds(&self, entry: &Entry, declared: &BTreeMap<String, Bounds>) -> Option<Breach> {
        const EXPECTED: &str = "that no group is moved beyond its bounds";
        if let Change::BeyondBounds { group, from, to, bounds: (min, max) } = &entry.change {
            let seen = format!(
                "node group \"{group}\" was asked to go from {from} to {to}, and its bounds are {min} and {max}"
            );
            return Some((EXPECTED, seen));
        }
        let Change::MachineSet(Update { before: Some(before), object, .. }) = &entry.change else {
            return None;
        };
        let (name, from, to) = (object.name(), before.spec.replicas, object.spec.replicas);
        // A group that was beyond its bounds may move towards them.
        let leaves = |(min, max): Bounds| (to > max && to > from) || (to < min && to < from);
        let (min, max) =
            self.bounds(name).or(declared.get(name).copied()).filter(|b| leaves(*b))?;
        let former = self.former.get(name).filter(|(_, until)| entry.at < *until + self.grace);
        let seen = format!(
            "node group \"{name}\" went from {from} to {to}, and its bounds are {min} and {max}"
        );
        former.is_none_or(|(old, _)| leaves(*old)).then_some((EXPECTED, seen))
    }

    fn node_of(&self, group: &str, instance: &str) -> Option<&str> {
        let mut nodes = self.view.nodes_of(self.view.group(group).ok()?).into_iter();
        Some(nodes.find(|node| node.provider_id().is_some_and(|id| id.ends_with(instance)))?.name())
    }

    fn undrained(&self, change: &Change) -> Option<Breach> {
        let (node, fate) = match change {
            Change::Node(Update { object, deleted: true, .. })
                if !self.doomed.contains(object.name()) =>
            {
                (object.name(), format!("node {} was deleted", object.name()))
            }
            Change::InstanceTerminated { group, instance } => {
                (self.node_of(group, instance)?, format!("instance {instance} was terminated"))
            }
            _ => return None,
        };
        let pod = self
            .view
            .pods_on(node)
            .find(|pod| needs_eviction(pod) && !self.latecomers.contains(pod.id()))?;
        let seen = format!("{fate} while pod {} ran on it", pod.key());
        Some(("that no machine with running pods goes without a drain", seen))
    }
}

fn annotated(set: &MachineSet) -> Option<Bounds> {
    let read = |key| set.annotation(key)?.parse().ok();
    read(annotation::MIN_SIZE).zip(read(annotation::MAX_SIZE))
}

fn target_and_bounds(autoscaler: &DynamicObject) -> Option<(String, Bounds)> {
    let spec: MachineAutoscalerSpec =
        serde_json::from_value(autoscaler.data["spec"].clone()).ok()?;
    Some((spec.scale_target_ref.name, (spec.min_replicas, spec.max_replicas)))
}

fn is_closed(node: &Node) -> bool {
    node.is_cordoned() || node.taints().iter().any(|mark| mark.key == taint::TO_BE_DELETED)
}

fn needs_eviction(pod: &Pod) -> bool {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.is_running() && pod.is_ready() && !pod.is_daemon() && priority >= EXPENDABLE_BELOW
}
