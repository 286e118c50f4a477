//! What the controllers and the steps both know of the Machines, beside their objects.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;

use super::{TooFew, victims};
use crate::{
    k8s::{object::Object, reflector::Update},
    record::{Change, GroupFact, Record},
};

/// The order in which Machines have appeared, and the failures that steps have given them.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    /// Each Machine's number, keyed by its uid. Their timestamps are too coarse to order them.
    numbers: HashMap<String, u32>,
    /// The uids of the Machines whose servers have been asked for, and not given back.
    served: HashSet<String>,
    /// The uids of the Machines whose servers are lost.
    lost: HashSet<String>,
    /// The names of the groups whose servers do not go.
    undeletable: HashSet<String>,
}

impl Ledger {
    /// Gives the next numbers to the Machines that have not been seen before.
    pub fn note(&self, machines: &[Arc<impl Object>]) {
        let numbers = &mut self.0.lock().numbers;
        for machine in machines {
            let next = numbers.len() as u32 + 1;
            numbers.entry(machine.id().to_owned()).or_insert(next);
        }
    }

    /// The Machine's place in the order of creation, from 1.
    pub fn number(&self, machine: &impl Object) -> u32 {
        self.0.lock().numbers.get(machine.id()).copied().unwrap_or(u32::MAX)
    }

    pub fn take_server(&self, machine: &impl Object) {
        self.0.lock().served.insert(machine.id().to_owned());
    }

    /// The controller calls this before it lets the Machine go.
    pub fn release_server(&self, machine: &impl Object) {
        self.0.lock().served.remove(machine.id());
    }

    /// The leak, if this change takes the controller's finalizer off a Machine whose server runs.
    pub fn leak_of<M: Resource>(&self, update: &Update<M>, finalizer: &str) -> Option<GroupFact> {
        let is_held = |machine: &M| machine.finalizers().iter().any(|it| it == finalizer);
        let (machine, Entries { served, lost, .. }) = (&*update.object, &*self.0.lock());
        let is_let_go =
            update.before.as_deref().is_some_and(is_held) && (update.deleted || !is_held(machine));
        (is_let_go && served.contains(machine.id()) && !lost.contains(machine.id())).then(|| {
            GroupFact::Leak(format!(
                "Machine {} lost its finalizer while its server ran",
                machine.name()
            ))
        })
    }

    pub fn lose_server(&self, machine: &impl Object) {
        self.0.lock().lost.insert(machine.id().to_owned());
    }

    pub fn has_lost_server(&self, machine: &impl Object) -> bool {
        self.0.lock().lost.contains(machine.id())
    }

    /// Makes the `count` oldest of a group's `machines` lose their servers, leaving out those that
    /// have lost theirs or are being deleted. If there are too few, none does.
    pub fn fail_oldest<M: Object>(
        &self,
        record: &Record,
        group: &str,
        mut machines: Vec<Arc<M>>,
        count: usize,
        provider_id: impl Fn(&M) -> Option<&str>,
    ) -> Result<(), TooFew> {
        machines.retain(|machine| !machine.is_deleting() && !self.has_lost_server(&**machine));
        machines.sort_by_key(|machine| self.number(&**machine));
        for machine in victims::first(count, machines.iter())? {
            self.lose_server(&**machine);
            // No drain can stop the pods of a dead node, and that is not the subject's doing.
            if let Some(id) = provider_id(machine) {
                let facts = vec![GroupFact::DrainSkipped(id.to_owned())];
                record.push(Change::Group { name: group.to_owned(), facts });
            }
        }
        Ok(())
    }

    pub fn set_deletable(&self, group: &str, is_deletable: bool) {
        let groups = &mut self.0.lock().undeletable;
        _ = if is_deletable { groups.remove(group) } else { groups.insert(group.to_owned()) };
    }

    pub fn is_deletable(&self, group: &str) -> bool {
        !self.0.lock().undeletable.contains(group)
    }
}
