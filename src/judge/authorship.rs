//! Deciding which of the changes during a step's action are the step's doing.
//!
//! An operator, a pod and a program that is starting all go on working while a step acts, so the
//! time of a change does not say whose it is.

use std::collections::{HashMap, HashSet};

use crate::{
    k8s::{journal::Writes, node::NodeExt},
    record::{Change, Entry, GroupFact, Source, View},
};

/// Attributes the entries of one action, in their order.
pub struct Authorship<'a> {
    /// What the step and the simulators have written during the action.
    writes: &'a Writes,
    /// How many machines each group has yet to lose because the subject has shrunk it.
    surplus: HashMap<String, i64>,
    /// The provider ids of the machines that go because of the subject.
    removed: HashSet<String>,
}

impl<'a> Authorship<'a> {
    pub fn new(writes: &'a Writes) -> Self {
        Self { writes, surplus: HashMap::new(), removed: HashSet::new() }
    }

    /// Whether the harness made the change, and not in answer to the subject. `view` is from just
    /// before the entry.
    pub fn is_of_step(&mut self, entry: &Entry, view: &View) -> bool {
        let is_of_harness = match &entry.source {
            Source::Harness => true,
            Source::CloudClient => false,
            Source::Write(revision) => self.writes.explain(revision),
        };
        match &entry.change {
            Change::Node(update) if update.deleted => {
                let id = update.object.provider_id();
                is_of_harness && id.is_none_or(|id| !self.removed.contains(id))
            }
            Change::Group { name, facts } => {
                let (surplus, mut is_of_step) =
                    (self.surplus.entry(name.clone()).or_default(), is_of_harness);
                for fact in facts {
                    match fact {
                        GroupFact::Size { size, .. } if !is_of_harness => {
                            let before = view.group(name).map_or(0, |group| group.size);
                            *surplus += i64::from(before.saturating_sub(*size));
                        }
                        GroupFact::Removal { provider_id, .. }
                            if !is_of_harness || *surplus > 0 =>
                        {
                            (*surplus, is_of_step) = (*surplus - 1, false);
                            self.removed.extend(provider_id.clone());
                        }
                        _ => {}
                    }
                }
                is_of_step
            }
            _ => is_of_harness,
        }
    }
}
