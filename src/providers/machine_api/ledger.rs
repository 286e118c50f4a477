//! What the controllers and the steps both know of the Machines, beside their objects.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::k8s::{crds::machine::Machine, object::Object};

/// The order in which Machines have appeared, and the failures that steps have given them.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    /// Each Machine's number, keyed by its uid. Their timestamps are too coarse to order them.
    numbers: HashMap<String, u32>,
    /// The uids of the Machines whose servers are lost.
    lost: HashSet<String>,
    /// The names of the MachineSets whose servers do not go.
    undeletable: HashSet<String>,
}

impl Ledger {
    /// Gives the next numbers to the Machines that have not been seen before.
    pub fn note(&self, machines: &[Arc<Machine>]) {
        let numbers = &mut self.0.lock().numbers;
        for machine in machines {
            let next = numbers.len() as u32 + 1;
            numbers.entry(machine.id().to_owned()).or_insert(next);
        }
    }

    /// The Machine's place in the order of creation, from 1.
    pub fn number(&self, machine: &Machine) -> u32 {
        self.0.lock().numbers.get(machine.id()).copied().unwrap_or(u32::MAX)
    }

    pub fn lose_server(&self, machine: &Machine) {
        self.0.lock().lost.insert(machine.id().to_owned());
    }

    pub fn has_lost_server(&self, machine: &Machine) -> bool {
        self.0.lock().lost.contains(machine.id())
    }

    pub fn set_deletable(&self, set: &str, is_deletable: bool) {
        let sets = &mut self.0.lock().undeletable;
        _ = if is_deletable { sets.remove(set) } else { sets.insert(set.to_owned()) };
    }

    pub fn is_deletable(&self, machine: &Machine) -> bool {
        machine.machine_set_name().is_none_or(|set| !self.0.lock().undeletable.contains(set))
    }
}
