//! What must hold in every scenario, whatever its steps. That the subject does not crash is the
//! third such rule; whoever runs a component reports that.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Pod;

use super::{Failure, FailureKind, StepResult};
use crate::{
    api::{
        machine::MachineSet, mirror::Update, names::annotation, node::NodeExt, object::Object,
        pod::PodExt,
    },
    clock::{Moment, duration::short},
    record::{Change, Cursor, Entry, Record, View},
};

/// Below this priority, an autoscaler may by default ignore a pod.
const EXPENDABLE_BELOW: i32 = -10;

type Bounds = (u32, u32);

pub struct Invariants {
    cursor: Cursor,
    view: View,
    /// How long a subject may go on acting on bounds that have changed.
    grace: Moment,
    /// Each MachineSet's former bounds, and when they ended.
    former: HashMap<String, (Bounds, Moment)>,
}

impl Invariants {
    pub fn new(record: &Record, grace: Moment) -> Self {
        Self { cursor: Cursor::new(record), view: View::default(), grace, former: HashMap::new() }
    }

    /// Judges what has been recorded since the last call. `declared` holds the tables' bounds.
    pub fn check(&mut self, declared: &BTreeMap<String, Bounds>) -> StepResult {
        while let Some(entry) = self.cursor.next_until(Moment::MAX) {
            let breach = self.breach(&entry, declared);
            self.take_in(&entry);
            if let Some((expected, seen)) = breach {
                return Err(Failure::new(
                    FailureKind::Assertion,
                    expected,
                    format!("at {}: {seen}", short(entry.at)),
                )
                .into());
            }
        }
        Ok(())
    }

    /// Passes over what has been recorded since the last call: a step did it, not the subject.
    pub fn excuse(&mut self) {
        while let Some(entry) = self.cursor.next_until(Moment::MAX) {
            self.take_in(&entry);
        }
    }

    fn take_in(&mut self, entry: &Entry) {
        self.view.apply(&entry.change);
        if let Change::MachineSet(Update { before: Some(before), object, .. }) = &entry.change
            && let Some(old) = annotated(before).filter(|old| annotated(object) != Some(*old))
        {
            self.former.insert(object.name().to_owned(), (old, entry.at));
        }
    }

    fn breach(
        &self,
        entry: &Entry,
        declared: &BTreeMap<String, Bounds>,
    ) -> Option<(&'static str, String)> {
        let undrained = |node: &str, fate: &str| {
            let pod = self.view.pods_on(node).find(|pod| needs_eviction(pod))?;
            Some((
                "that no machine with running pods goes without a drain",
                format!("{fate} while pod {} ran on it", pod.key()),
            ))
        };
        match &entry.change {
            Change::MachineSet(Update { before: Some(before), object, deleted: false }) => {
                let (name, from, to) = (object.name(), before.spec.replicas, object.spec.replicas);
                // A group that was beyond its bounds may move towards them.
                let leaves =
                    |(min, max): Bounds| (to > max && to > from) || (to < min && to < from);
                let (min, max) = annotated(before)
                    .or(declared.get(name).copied())
                    .filter(|bounds| leaves(*bounds))?;
                let was_allowed = self
                    .former
                    .get(name)
                    .is_some_and(|(old, until)| entry.at < *until + self.grace && !leaves(*old));
                let seen = format!(
                    "node group \"{name}\" went from {from} to {to}, and its bounds are {min} and {max}"
                );
                (!was_allowed).then_some(("that no group is moved beyond its bounds", seen))
            }
            Change::Node(update) if update.deleted => undrained(
                update.object.name(),
                &format!("node {} was deleted", update.object.name()),
            ),
            Change::InstanceTerminated { group, instance } => {
                let nodes = self.view.nodes_of(self.view.group(group).ok()?);
                let node = nodes
                    .iter()
                    .find(|node| node.provider_id().is_some_and(|id| id.ends_with(instance)))?;
                undrained(node.name(), &format!("instance {instance} was terminated"))
            }
            _ => None,
        }
    }
}

fn annotated(set: &MachineSet) -> Option<Bounds> {
    Some((
        set.annotation(annotation::MIN_SIZE)?.parse().ok()?,
        set.annotation(annotation::MAX_SIZE)?.parse().ok()?,
    ))
}

fn needs_eviction(pod: &Pod) -> bool {
    let priority = pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or_default();
    pod.is_running() && pod.is_ready() && !pod.is_daemon() && priority >= EXPENDABLE_BELOW
}
