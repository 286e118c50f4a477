//! Noticing a Machine that its set still owns, and no longer selects. The set replaces such a
//! Machine, and never removes it.

use std::{collections::BTreeMap, sync::Arc};

use super::sets::Membership;
use crate::{
    k8s::{
        crds::machine::{Machine, MachineSet},
        object::Object,
        reflector::Update,
    },
    record::Change,
};

/// The sets and the Machines as the record has them, keyed by uid.
#[derive(Default)]
pub struct Strays {
    sets: BTreeMap<String, Arc<MachineSet>>,
    machines: BTreeMap<String, Arc<Machine>>,
}

impl Strays {
    /// The Machines that this change to labels or to a selector has left astray.
    pub fn made_by(&mut self, change: &Change) -> Vec<Arc<Machine>> {
        match change {
            Change::Machine(update) => {
                let Some(old) = note(&mut self.machines, update) else { return Vec::new() };
                let new = &update.object;
                let has_strayed =
                    self.sets.values().any(|set| is_astray(set, new) && !is_astray(set, &old));
                Vec::from_iter(has_strayed.then(|| new.clone()))
            }
            Change::MachineSet(update) => {
                let Some(old) = note(&mut self.sets, update) else { return Vec::new() };
                let machines = self.machines.values();
                machines
                    .filter(|it| is_astray(&update.object, it) && !is_astray(&old, it))
                    .cloned()
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_astray(set: &MachineSet, machine: &Machine) -> bool {
    machine.is_owned_by(set) && !machine.is_deleting() && !Membership::of(set).includes(machine)
}

/// Takes the update in. Returns the object as it was, if it has changed and still exists.
fn note<K: Object>(all: &mut BTreeMap<String, Arc<K>>, update: &Update<K>) -> Option<Arc<K>> {
    if update.deleted {
        all.remove(update.object.id());
        return None;
    }
    all.insert(update.object.id().to_owned(), update.object.clone())
}
