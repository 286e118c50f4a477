//! Turning changes to Cluster API's objects into facts about groups.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::{ResourceExt, api::DynamicObject};
use parking_lot::Mutex;

use super::{PROVIDER, defaults, machines::FINALIZER};
use crate::{
    k8s::{
        cluster_api::{ClusterApiExt, Kind, annotation},
        object::Object,
        reflector::Update,
    },
    providers::ledger::Ledger,
    record::{Bounds, BoundsOrigin, Change, GroupFact, GroupMachine},
};

/// The name and the uid of a group. Both are empty for a Machine that is in none.
type GroupId = (String, String);

/// The sizes that the MachineDeployment controller is giving to sets, each with the set's uid.
pub type OwnResizes = Arc<Mutex<HashSet<(String, u32)>>>;

/// Remembers which group each MachineSet belongs to, since a Machine names only its set.
#[derive(Default)]
pub struct Translator {
    /// The group of each MachineSet, keyed by the set's uid.
    sets: HashMap<String, GroupId>,
    /// The size of each MachineSet that exists, keyed by its uid.
    set_sizes: HashMap<String, u32>,
    pub own_resizes: OwnResizes,
    pub ledger: Ledger,
    /// The group that each Machine was last reported in, keyed by the Machine's uid.
    reported: HashMap<String, (GroupId, Arc<DynamicObject>)>,
}

impl Translator {
    /// Returns the changes to groups that follow from one change to an object.
    pub fn translate(&mut self, change: &Change) -> Vec<Change> {
        let Change::Object { kind, update } = change else { return Vec::new() };
        let (kind, mut facts) = match Kind::of(kind) {
            Some(kind @ (Kind::MachineDeployment | Kind::MachinePool)) => (kind, of_group(update)),
            Some(kind @ Kind::MachineSet) => (kind, self.of_set(update)),
            Some(Kind::Machine) => return Change::of_groups(&self.of_machine(update)),
            Some(Kind::Cluster) | None => return Vec::new(),
        };
        let group = &update.object;
        facts.extend(defaults::refusal(kind, group).filter(|_| !update.deleted).map(|why| {
            let why = format!("{} \"{}\": {why}", kind.name(), group.name());
            (group.name().to_owned(), GroupFact::Malformed(why))
        }));
        Change::of_groups(&facts)
    }

    fn of_set(&mut self, update: &Update<DynamicObject>) -> Vec<(String, GroupFact)> {
        let set = &update.object;
        let deployment = controller(set, Kind::MachineDeployment);
        let mut facts = match &deployment {
            Some(deployment) => Vec::from_iter(self.of_owned_set(update, deployment)),
            None => of_group(update),
        };
        let group = deployment.unwrap_or_else(|| (set.name().to_owned(), set.id().to_owned()));
        if self.sets.insert(set.id().to_owned(), group.clone()) != Some(group) {
            // Each kind has a watch of its own, so a Machine can be seen before its set.
            let machines = self.reported.values().map(|(_, machine)| machine.clone());
            let mut machines: Vec<_> = machines.filter(|it| it.is_owned_by(&**set)).collect();
            machines.sort_by_key(|machine| machine.key());
            for object in machines {
                let before = Some(object.clone());
                facts.extend(self.of_machine(&Update { before, object, deleted: false }));
            }
        }
        facts
    }

    /// Reports a resize that has gone round the set's MachineDeployment.
    fn of_owned_set(
        &mut self,
        update: &Update<DynamicObject>,
        deployment: &GroupId,
    ) -> Option<(String, GroupFact)> {
        let (id, size) =
            (update.object.id().to_owned(), update.object.replicas().unwrap_or_default());
        let old = if update.deleted {
            self.set_sizes.remove(&id)
        } else {
            self.set_sizes.insert(id.clone(), size)
        };
        let old = old.filter(|old| *old != size && !self.own_resizes.lock().remove(&(id, size)))?;
        let parts = self.set_sizes.iter().filter(|(id, _)| self.sets.get(*id) == Some(deployment));
        let to = parts.fold(0, |sum: u32, (_, size)| sum.saturating_add(*size));
        let from = to.saturating_sub(size).saturating_add(old);
        Some((deployment.0.clone(), GroupFact::PartResized { from, to }))
    }

    fn of_machine(&mut self, update: &Update<DynamicObject>) -> Vec<(String, GroupFact)> {
        let Update { before, object, deleted } = update;
        let of_set =
            object.controller_id(Kind::MachineSet).and_then(|id| self.sets.get(id).cloned());
        let group = of_set.or_else(|| controller(object, Kind::MachinePool)).unwrap_or_default();
        let earlier = match deleted {
            true => self.reported.remove(object.id()),
            false => self.reported.insert(object.id().to_owned(), (group.clone(), object.clone())),
        };
        let (name, mut facts) = (group.0.clone(), Vec::new());
        let provider_id = object.provider_id().map(str::to_owned);
        // A Machine counts as deleted from the request on. Its controller drains its node.
        if before.as_ref().is_some_and(|it| !it.is_deleting()) && (*deleted || object.is_deleting())
        {
            let phase = object.phase().map(|it| format!(" in phase {it}")).unwrap_or_default();
            let description = format!("Machine {} was deleted{phase}", object.name());
            let provider_id = provider_id.clone();
            facts.push((
                name.clone(),
                GroupFact::Removal { description, provider_id, drains: true },
            ));
        }
        if skips_drain(object) && !before.as_deref().is_some_and(skips_drain) {
            facts.extend(provider_id.map(|id| (name.clone(), GroupFact::DrainSkipped(id))));
        }
        facts.extend(self.ledger.leak_of(update, FINALIZER).map(|leak| (name.clone(), leak)));
        let old = earlier.map(|(group, machine)| (summary(&machine, &group), group.0));
        let new = (summary(object, &group), name);
        if let Some((machine, group)) = old.clone().filter(|old| *deleted || old.1 != new.1) {
            let leak = GroupFact::taken_out(&machine, &group).filter(|_| !deleted);
            facts.extend(leak.map(|leak| (group.clone(), leak)));
            facts.push((group, GroupFact::MachineGone(machine.name)));
        }
        if !deleted && old.as_ref() != Some(&new) {
            facts.push((new.1, GroupFact::Machine(new.0)));
        }
        facts
    }
}

fn controller(object: &DynamicObject, kind: Kind) -> Option<GroupId> {
    let id = object.controller_id(kind)?;
    let owner = object.owner_references().iter().find(|owner| owner.uid == id)?;
    Some((owner.name.clone(), owner.uid.clone()))
}

fn of_group(
    Update { before, object, deleted }: &Update<DynamicObject>,
) -> Vec<(String, GroupFact)> {
    let size = object
        .replicas()
        .filter(|size| before.as_ref().and_then(|it| it.replicas()) != Some(*size));
    let size = size.map(|size| GroupFact::Size {
        size,
        id: object.id().to_owned(),
        provider: PROVIDER.0.name,
        is_addressable: true,
    });
    let bounds = annotated_bounds(object).filter(|_| !deleted);
    let bounds = (before.as_deref().and_then(annotated_bounds) != bounds)
        .then_some(GroupFact::Bounds { origin: BoundsOrigin::Annotation, bounds });
    let facts = if *deleted { Some(GroupFact::Deleted) } else { size }.into_iter().chain(bounds);
    let options = GroupFact::options(before.as_deref(), object, annotation::OPTIONS);
    facts.chain(options).map(|fact| (object.name().to_owned(), fact)).collect()
}

pub fn annotated_bounds(group: &DynamicObject) -> Option<Bounds> {
    let [min, max] =
        [annotation::MIN_SIZE, annotation::MAX_SIZE].map(|key| group.annotation(key)?.parse().ok());
    min.zip(max)
}

fn skips_drain(machine: &DynamicObject) -> bool {
    machine.is_deleting() && machine.annotation(annotation::SKIP_DRAIN).is_some()
}

fn summary(machine: &DynamicObject, (_, group_id): &GroupId) -> GroupMachine {
    GroupMachine {
        name: machine.name().to_owned(),
        group_id: group_id.clone(),
        label: format!("Machine {}", machine.name()),
        provider_id: machine.provider_id().map(str::to_owned),
        state: if machine.is_deleting() { Some("Deleting") } else { machine.phase() }
            .map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        record::{Record, View},
        time::{Clock, Pace},
    };

    /// The addition of an object whose uid is its name.
    fn added(kind: Kind, name: &str, owner: Option<(Kind, &str)>) -> Change {
        let owners = owner.map(|(kind, name)| {
            json!([{
                "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind.name(), "name": name,
                "uid": name, "controller": true,
            }])
        });
        let metadata = json!({"name": name, "uid": name, "ownerReferences": owners});
        let object = serde_json::from_value(json!({"metadata": metadata, "spec": {"replicas": 1}}));
        let update = Update { before: None, object: Arc::new(object.unwrap()), deleted: false };
        Change::Object { kind: kind.group_kind(), update }
    }

    #[test]
    fn a_machine_is_in_its_sets_deployment_whichever_is_seen_first() {
        let (record, mut translator) =
            (Record::new(&Clock::new(Pace::Stepped)), Translator::default());
        record.translate_with(move |change| translator.translate(change));
        for change in [
            added(Kind::Machine, "early", Some((Kind::MachineSet, "a-1"))),
            added(Kind::MachineSet, "a-1", Some((Kind::MachineDeployment, "a"))),
            added(Kind::Machine, "late", Some((Kind::MachineSet, "a-1"))),
            added(Kind::MachineDeployment, "a", None),
            added(Kind::MachineSet, "b", None),
            added(Kind::Machine, "of-set", Some((Kind::MachineSet, "b"))),
            added(Kind::MachinePool, "c", None),
            added(Kind::Machine, "of-pool", Some((Kind::MachinePool, "c"))),
        ] {
            record.push(change);
        }
        let mut view = View::default();
        record.entries().iter().for_each(|entry| _ = view.apply(entry));
        let groups = view.groups().map(|group| {
            let machines = Vec::from_iter(group.machines().map(|it| it.name.as_str()));
            format!("{}: {}", group.name, machines.join(" "))
        });
        assert_eq!(Vec::from_iter(groups), ["a: early late", "b: of-set", "c: of-pool"]);
    }
}
