//! Deciding which of the changes during a step's action are the step's doing.
//!
//! An operator, a pod and a program that is starting all go on working while a step acts, so the
//! time of a change does not say whose it is.

use std::collections::HashMap;

use crate::{
    k8s::journal::Writes,
    record::{Change, Entry, GroupFact, Source, View},
};

/// Attributes the entries of one action, in their order.
pub struct Authorship<'a> {
    /// What the step and the simulators have written during the action.
    writes: &'a Writes,
    /// How many machines each group has yet to lose because the subject has shrunk it. It is
    /// negative if the subject has removed machines, and has not yet shrunk the group to match.
    surplus: HashMap<String, i64>,
}

impl<'a> Authorship<'a> {
    pub fn new(writes: &'a Writes) -> Self {
        Self { writes, surplus: HashMap::new() }
    }

    /// Whether the harness made the change, and not in answer to the subject. `view` is from just
    /// before the entry.
    pub fn is_of_step(&mut self, entry: &Entry, view: &View) -> bool {
        let is_of_harness = match &entry.source {
            Source::Harness => true,
            Source::CloudClient => false,
            Source::Write(revision) => self.writes.explain(revision),
        };
        let Change::Group { name, facts } = &entry.change else { return is_of_harness };
        let (surplus, mut is_of_step) =
            (self.surplus.entry(name.clone()).or_default(), is_of_harness);
        let group = view.group(name).ok();
        for fact in facts {
            match fact {
                GroupFact::Size { size, .. } if !is_of_harness => {
                    let before = group.map_or(0, |group| group.size);
                    *surplus += i64::from(before.saturating_sub(*size));
                }
                GroupFact::Removal { .. } if !is_of_harness || *surplus > 0 => {
                    (*surplus, is_of_step) = (*surplus - 1, false);
                }
                GroupFact::Leak(_) => {
                    is_of_step &= !matches!(&entry.source, Source::Write(it) if self.writes.is_finalized_by_other(it));
                }
                // A new machine has replaced one that the subject removed.
                GroupFact::Machine(machine) if *surplus < 0 => {
                    let is_known = group
                        .is_some_and(|group| group.machines().any(|it| it.name == machine.name));
                    *surplus += i64::from(!is_known);
                }
                _ => {}
            }
        }
        is_of_step
    }
}
