//! The scenario's record, as user-defined steps read it.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    input::manifest::ObjectRef,
    k8s::{hpa, kinds::GroupKind, reflector::Update},
    record::{ALWAYS_RECORDED, Change, Entry, GroupFact},
    world::Driver,
};

/// What has happened in a scenario so far. Times are scenario time since the scenario began.
pub struct History {
    entries: Vec<Arc<Entry>>,
    now: Duration,
    /// The kinds that steps have named. Each is recorded from the first step that names it.
    followed: Vec<GroupKind>,
}

/// One version of an object.
#[non_exhaustive]
pub struct ObjectChange {
    /// When the object changed to this version.
    pub at: Duration,
    /// The object, as the API server has it.
    pub object: Value,
    /// Whether the object was deleted, in which case `object` is its last state.
    pub is_deleted: bool,
}

/// The error for a group, component or kind that the record has no data on. An empty answer in its
/// place would let a misspelt name pass a check.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unrecorded(String);

impl History {
    pub(crate) fn of(driver: &mut Driver) -> Self {
        Self {
            entries: driver.entries().to_vec(),
            now: driver.now(),
            followed: driver.followed_kinds().cloned().collect(),
        }
    }

    /// The time at which this history was taken.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Each size that a node group has had, with the time from which it held.
    pub fn group_sizes(&self, group: &str) -> Result<Vec<(Duration, u32)>, Unrecorded> {
        let size = |fact: &GroupFact| match fact {
            GroupFact::Size { size, .. } => Some(*size),
            _ => None,
        };
        let sizes = self.collect(|change| match change {
            Change::Group { name, facts } if name == group => facts.iter().find_map(size),
            _ => None,
        });
        Some(sizes)
            .filter(|it| !it.is_empty())
            .ok_or_else(|| Unrecorded(format!("there has been no node group \"{group}\"")))
    }

    /// The lines that a component has logged, such as `autoscaler`, `operator` or `metrics`.
    pub fn log(&self, component: &str) -> Result<Vec<(Duration, String)>, Unrecorded> {
        let lines = self.collect(|change| match change {
            Change::Log(line) if *line.component.name == *component => Some(line.text.clone()),
            _ => None,
        });
        Some(lines)
            .filter(|it| !it.is_empty())
            .ok_or_else(|| Unrecorded(format!("no component \"{component}\" has logged anything")))
    }

    /// Every version of every object of a kind, which is written as in a step.
    ///
    /// Nodes, Pods, Deployments, HorizontalPodAutoscalers, Events, MachineSets, Machines and
    /// BareMetalHosts are always recorded. Any other kind is recorded from the first step that
    /// names it.
    pub fn changes(&self, kind: &str) -> Result<Vec<ObjectChange>, Unrecorded> {
        fn version<K: serde::Serialize>(update: &Update<K>) -> (Value, bool) {
            (json!(*update.object), update.deleted)
        }
        let wanted = ObjectRef::new(kind, None, "");
        let is_wanted = |own: &&GroupKind| {
            own.kind == wanted.bare_kind()
                && wanted.group.as_ref().is_none_or(|it| *it == own.group)
        };
        let is_always_recorded =
            wanted.kind == "Event" || ALWAYS_RECORDED.contains(&wanted.kind.as_str());
        let followed = match Vec::from_iter(self.followed.iter().filter(is_wanted))[..] {
            _ if is_always_recorded => None,
            [only] => Some(only),
            [] => {
                return Err(Unrecorded(format!(
                    "the kind {kind} is not recorded; name it in an earlier step"
                )));
            }
            _ => {
                return Err(Unrecorded(format!(
                    "several API groups have a kind {kind}; write it as {kind}.GROUP"
                )));
            }
        };
        let versions = self.collect(|change| match (change, wanted.kind.as_str()) {
            (Change::Object { kind, update }, _) if Some(kind) == followed => Some(version(update)),
            (Change::Node(update), "Node") => Some(version(update)),
            (Change::Pod(update), "Pod") => Some(version(update)),
            (Change::Deployment(update), "Deployment") => Some(version(update)),
            (Change::Hpa(update), hpa::KIND) => Some(version(update)),
            (Change::MachineSet(update), "MachineSet") => Some(version(update)),
            (Change::Machine(update), "Machine") => Some(version(update)),
            (Change::Host(update), "BareMetalHost") => Some(version(update)),
            (Change::Event(event), "Event") => Some((json!(**event), false)),
            _ => None,
        });
        Ok(versions
            .into_iter()
            .map(|(at, (object, is_deleted))| ObjectChange { at, object, is_deleted })
            .collect())
    }

    fn collect<T>(&self, read: impl Fn(&Change) -> Option<T>) -> Vec<(Duration, T)> {
        self.entries.iter().filter_map(|entry| Some((entry.at, read(&entry.change)?))).collect()
    }
}
