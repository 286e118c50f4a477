//! Turning changes to MachineSets, Machines and MachineAutoscalers into facts about groups.

use kube::{ResourceExt, api::DynamicObject};

use crate::{
    k8s::{
        crds::{
            autoscaling::{MachineAutoscaler, MachineAutoscalerSpec},
            machine::{Machine, MachineSet, Phase},
        },
        kinds::GroupKind,
        names::{MACHINE_NAMESPACE, annotation},
        object::Object,
        reflector::Update,
    },
    providers::{
        ledger::Ledger,
        machine_api::{PROVIDER, controller::FINALIZER, strays::Strays},
    },
    record::{Bounds, BoundsOrigin, Change, GroupFact, GroupMachine},
};

/// A function that returns the changes to groups that follow from a change to a Machine API object.
pub fn translator(ledger: Ledger) -> impl FnMut(&Change) -> Vec<Change> {
    let mut strays = Strays::default();
    move |change| {
        let mut facts = match change {
            Change::MachineSet(update) => of_machine_set(update),
            Change::Machine(update) => of_machine(update, &ledger),
            Change::Object { kind, update } if kind.is::<MachineAutoscaler>() => {
                of_machine_autoscaler(update)
            }
            _ => Vec::new(),
        };
        facts.extend(strays.made_by(change).iter().filter_map(|machine| {
            let (group, machine) = summary(machine);
            GroupFact::taken_out(&machine, &group).map(|leak| (group, leak))
        }));
        Change::of_groups(&facts)
    }
}

/// The name of a MachineSet's group in the record. Steps name only the MachineSets in the usual
/// namespace, so any other is prefixed with its namespace.
fn group_name(namespace: &str, set: &str) -> String {
    if namespace == MACHINE_NAMESPACE { set.to_owned() } else { format!("{namespace}/{set}") }
}

fn of_machine_set(
    Update { before, object, deleted }: &Update<MachineSet>,
) -> Vec<(String, GroupFact)> {
    let mut facts = Vec::new();
    if *deleted {
        facts.push(GroupFact::Deleted);
    } else if before.as_ref().is_none_or(|before| before.spec.replicas != object.spec.replicas) {
        facts.push(GroupFact::Size {
            size: object.spec.replicas,
            id: object.id().to_owned(),
            provider: PROVIDER.0.name,
            is_addressable: object.ns() == MACHINE_NAMESPACE,
        });
    }
    let bounds = annotated_bounds(object).filter(|_| !deleted);
    if before.as_deref().and_then(annotated_bounds) != bounds {
        facts.push(GroupFact::Bounds { origin: BoundsOrigin::Annotation, bounds });
    }
    facts.extend(GroupFact::options(before.as_deref(), object, annotation::OPTIONS));
    facts.into_iter().map(|fact| (group_name(object.ns(), object.name()), fact)).collect()
}

fn annotated_bounds(set: &MachineSet) -> Option<Bounds> {
    let read = |key| set.annotation(key)?.parse().ok();
    read(annotation::MIN_SIZE).zip(read(annotation::MAX_SIZE))
}

fn of_machine(update: &Update<Machine>, ledger: &Ledger) -> Vec<(String, GroupFact)> {
    let Update { before, object, deleted } = update;
    let (old, new) = (before.as_deref().map(summary), summary(object));
    let mut facts = Vec::new();
    // A Machine counts as deleted from the request on. Its controller drains its node.
    if let Some(before) = before.as_ref().filter(|before| !before.is_deleting())
        && (*deleted || object.is_deleting())
    {
        let phase = before.phase().map(|phase| format!(" in phase {phase:?}")).unwrap_or_default();
        let description = format!("Machine {} was deleted{phase}", before.name());
        let provider_id = before.spec.provider_id.clone();
        facts.push((new.0.clone(), GroupFact::Removal { description, provider_id, drains: true }));
    }
    let skips_drain =
        |it: &Machine| it.is_deleting() && it.annotation(annotation::SKIP_DRAIN).is_some();
    if skips_drain(object) && !before.as_deref().is_some_and(skips_drain) {
        let fact = object.spec.provider_id.clone().map(GroupFact::DrainSkipped);
        facts.extend(fact.map(|fact| (new.0.clone(), fact)));
    }
    facts.extend(ledger.leak_of(update, FINALIZER).map(|leak| (new.0.clone(), leak)));
    if let Some((group, machine)) = old.clone().filter(|(group, _)| *deleted || *group != new.0) {
        let leak = GroupFact::taken_out(&machine, &group).filter(|_| !deleted);
        facts.extend(leak.map(|leak| (group.clone(), leak)));
        facts.push((group, GroupFact::MachineGone(machine.name)));
    }
    if !deleted && old.as_ref() != Some(&new) {
        facts.push((new.0, GroupFact::Machine(new.1)));
    }
    facts
}

/// The name of a Machine's group, which is empty if it has none, and what the record keeps of it.
fn summary(machine: &Machine) -> (String, GroupMachine) {
    let set = machine.owner_references().iter().find(|owner| {
        GroupKind::from_api_version(&owner.api_version, &owner.kind).is::<MachineSet>()
    });
    let phase = if machine.is_deleting() { Some(Phase::Deleting) } else { machine.phase() };
    let summary = GroupMachine {
        name: machine.name().to_owned(),
        group_id: set.map(|set| set.uid.clone()).unwrap_or_default(),
        label: format!("Machine {}", machine.name()),
        provider_id: machine.spec.provider_id.clone(),
        state: phase.map(|phase| format!("{phase:?}")),
    };
    (set.map(|set| group_name(machine.ns(), &set.name)).unwrap_or_default(), summary)
}

fn of_machine_autoscaler(update: &Update<DynamicObject>) -> Vec<(String, GroupFact)> {
    let before = update.before.as_deref().and_then(group_and_bounds);
    let after = group_and_bounds(&update.object).filter(|_| !update.deleted);
    if before == after {
        return Vec::new();
    }
    let lost = before.map(|(group, _)| (group, None));
    let changes = lost.into_iter().chain(after.map(|(group, bounds)| (group, Some(bounds))));
    changes
        .map(|(group, bounds)| (group, GroupFact::Bounds { origin: BoundsOrigin::Policy, bounds }))
        .collect()
}

/// The group that a MachineAutoscaler bounds, if any. One that is being deleted bounds none, so that
/// its end falls within the step that deletes it, however long its finalizer stays.
fn group_and_bounds(autoscaler: &DynamicObject) -> Option<(String, Bounds)> {
    let spec: MachineAutoscalerSpec =
        serde_json::from_value(autoscaler.data["spec"].clone()).ok()?;
    let target = &spec.scale_target_ref;
    (target.group_kind().is::<MachineSet>() && !autoscaler.is_deleting()).then(|| {
        (group_name(autoscaler.ns(), &target.name), (spec.min_replicas, spec.max_replicas))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{
        record::{Abort, Record, View},
        time::{Clock, Pace},
    };

    fn added<K: serde::de::DeserializeOwned>(object: Value) -> Update<K> {
        Update {
            before: None,
            object: Arc::new(serde_json::from_value(object).unwrap()),
            deleted: false,
        }
    }

    fn set(namespace: &str, uid: &str) -> Change {
        Change::MachineSet(added(
            json!({"metadata": {"name": "a", "namespace": namespace, "uid": uid}, "spec": {"replicas": 1}}),
        ))
    }

    fn machine(name: &str, api_version: &str, uid: &str) -> Change {
        let owner =
            json!({"apiVersion": api_version, "kind": "MachineSet", "name": "a", "uid": uid});
        let metadata =
            json!({"name": name, "namespace": MACHINE_NAMESPACE, "ownerReferences": [owner]});
        Change::Machine(added(json!({"metadata": metadata, "spec": {}})))
    }

    #[test]
    fn a_machine_autoscaler_bounds_only_a_machine_set_of_the_machine_api() {
        let bounds = |api_version: Value, kind: &str, deleted_at: Value| {
            let target = json!({"apiVersion": api_version, "kind": kind, "name": "a"});
            let object = json!({
                "metadata": {"namespace": MACHINE_NAMESPACE, "deletionTimestamp": deleted_at},
                "spec": {"minReplicas": 1, "maxReplicas": 2, "scaleTargetRef": target},
            });
            group_and_bounds(&serde_json::from_value(object).unwrap())
        };
        let (ours, found) = (json!("machine.openshift.io/v1beta1"), Some(("a".into(), (1, 2))));
        assert_eq!(bounds(ours.clone(), "MachineSet", Value::Null), found);
        assert_eq!(bounds(Value::Null, "MachineSet", Value::Null), found);
        assert_eq!(bounds(json!("cluster.x-k8s.io/v1"), "MachineSet", Value::Null), None);
        assert_eq!(bounds(ours.clone(), "MachineDeployment", Value::Null), None);
        assert_eq!(bounds(ours, "MachineSet", json!("2026-01-01T00:00:00Z")), None);
    }

    #[test]
    fn a_machine_set_with_the_name_of_another_providers_group_ends_the_scenario() {
        let record = Record::new(&Clock::new(Pace::Stepped));
        record.translate_with(translator(Ledger::default()));
        let size =
            GroupFact::Size { size: 1, id: "a".into(), provider: "aws", is_addressable: true };
        record.push(Change::Group { name: "a".into(), facts: vec![size] });
        record.push(set("elsewhere", "other"));
        assert!(record.abort_reason().is_none());
        record.push(set(MACHINE_NAMESPACE, "namesake"));
        assert!(matches!(record.abort_reason(), Some(Abort::Invalid(why)) if why.contains("aws")));
    }

    #[test]
    fn a_group_has_no_machines_of_its_namesakes() {
        let record = Record::new(&Clock::new(Pace::Stepped));
        record.translate_with(translator(Ledger::default()));
        for change in [
            set(MACHINE_NAMESPACE, "now"),
            set("elsewhere", "other"),
            machine("own", "machine.openshift.io/v1beta1", "now"),
            machine("of-an-earlier-set", "machine.openshift.io/v1beta1", "earlier"),
            machine("of-another-api", "cluster.x-k8s.io/v1beta1", "now"),
        ] {
            record.push(change);
        }
        let mut view = View::default();
        record.entries().iter().for_each(|entry| _ = view.apply(entry));
        assert_eq!(Vec::from_iter(view.groups().map(|group| group.name)), ["a"]);
        assert_eq!(view.group("a").unwrap().provider, "machine-api");
        assert_eq!(
            Vec::from_iter(view.group("a").unwrap().machines().map(|it| it.name.as_str())),
            ["own"]
        );
    }
}
