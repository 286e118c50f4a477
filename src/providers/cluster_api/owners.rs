//! Keeping a MachineSet or a MachinePool at its size.

use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, ObjectList},
};
use serde_json::{Value, json};

use super::{
    controller::{Controller, owned_by},
    defaults::own_labels,
    machines::FINALIZER,
    status,
    watches::Shared,
    writes::{ensure, ensure_status, owner_reference},
};
use crate::{
    k8s::{
        client::{KubeError, Target, unless_stale},
        cluster_api::{ClusterApiExt, Kind, Version, annotation},
        object::{Key, Object, selects},
    },
    providers::victims::lot,
};

impl Controller {
    /// Creates or deletes Machines until `owner` has its size. A Machine that is being deleted still
    /// counts, so it is replaced only when it has gone.
    pub(super) async fn reconcile_owner(
        &self,
        kind: Kind,
        owner: &DynamicObject,
        machines: &[Shared],
    ) -> Result<(), KubeError> {
        let kube = &self.context.kube;
        if let Some(orphan) = machines.iter().find(|machine| adopts(owner, machine)) {
            // The adoption brings about another pass, which counts this Machine.
            let others = orphan.owner_references().iter().filter(|it| it.uid != owner.id());
            let owners: Vec<_> =
                others.map(|it| json!(it)).chain([owner_reference(owner)]).collect();
            let patch = json!({"metadata": {"ownerReferences": owners}});
            return ensure(kube, orphan, patch).await.map(drop);
        }
        let own = owned_by(owner, machines);
        if kind == Kind::MachinePool {
            self.watch_pool_template(owner, &own);
        }
        let counts = self.counts(owner, &own);
        let resource = Kind::Machine.resource(Version::default());
        for _ in counts.existing..counts.wanted {
            let target = Target { resource: resource.clone(), key: Key::new(owner.ns(), "") };
            kube.create(&target, new_machine(kind, owner)).await?;
        }
        let staying: Vec<_> = own.iter().filter(|machine| !machine.is_deleting()).collect();
        if staying.len() > counts.wanted as usize {
            return self.shrink(owner, counts.wanted).await;
        }
        for machine in staying {
            let patch = json!({
                "metadata": {
                    "labels": owner.template_metadata("labels"),
                    "annotations": owner.template_metadata("annotations"),
                },
                "spec": {"taints": owner.machine_spec()["taints"]},
            });
            unless_stale(ensure(kube, machine, patch).await)?;
        }
        if kind == Kind::MachinePool {
            let ids: Vec<_> = own.iter().filter_map(|machine| machine.provider_id()).collect();
            ensure(kube, owner, json!({"spec": {"providerIDList": ids}})).await?;
            return ensure_status(kube, owner, status::of_pool(owner, counts, &own)).await;
        }
        ensure_status(kube, owner, status::of_set(owner, counts)).await
    }

    /// Deletes the surplus Machines. It lists them afresh, because an autoscaler marks its choice
    /// just before it lowers the size, and our watch on the Machines may lag that on their owner.
    async fn shrink(&self, owner: &DynamicObject, size: u32) -> Result<(), KubeError> {
        let resource = Kind::Machine.resource(Version::default());
        let path = DynamicObject::url_path(&resource, Some(owner.ns()));
        let mut own = self.context.kube.get_path::<ObjectList<DynamicObject>>(&path).await?.items;
        own.retain(|machine| machine.is_owned_by(owner) && !machine.is_deleting());
        let spec = &owner.data["spec"];
        let order = spec["deletion"]["order"].as_str().or(spec["deletePolicy"].as_str());
        own.sort_by_key(|machine| {
            let is_marked = machine.annotation(annotation::DELETE_MACHINE).is_some();
            let is_healthy = self.is_available(machine) && machine.phase() != Some("Failed");
            rank(is_marked, is_healthy, order, self.ledger.number(machine))
        });
        for machine in own.iter().take(own.len().saturating_sub(size as usize)) {
            self.context.kube.delete(&machine.target(), &DeleteParams::default()).await?;
        }
        Ok(())
    }
}

/// The sort key for scaling down, lowest first. `number` is the Machine's place in the order of
/// creation. The real controller leaves a tie to the Machines' random names, for which the lot
/// stands in.
fn rank(is_marked: bool, is_healthy: bool, order: Option<&str>, number: u32) -> (u8, u32) {
    match order {
        _ if is_marked => (0, lot(number)),
        _ if !is_healthy => (1, lot(number)),
        Some("Oldest") => (2, number),
        Some("Newest") => (2, u32::MAX - number),
        _ => (2, lot(number)),
    }
}

/// Whether the Machine has no controller, and `owner` selects it. A MachinePool has no selector.
fn adopts(owner: &DynamicObject, machine: &DynamicObject) -> bool {
    machine.owner_references().iter().all(|it| it.controller != Some(true))
        && machine.ns() == owner.ns()
        && !machine.is_deleting()
        && serde_json::from_value(owner.data["spec"]["selector"].clone())
            .is_ok_and(|selector| selects(&selector, machine.labels()))
}

fn new_machine(kind: Kind, owner: &DynamicObject) -> Value {
    let cluster = owner.data["spec"]["clusterName"].as_str().unwrap_or_default();
    let mut labels = own_labels(kind, owner.name(), cluster);
    labels.extend(owner.template_metadata("labels"));
    let mut spec = owner.machine_spec().clone();
    spec["clusterName"] = json!(cluster);
    json!({
        "metadata": {
            "generateName": format!("{}-", owner.name()),
            "labels": labels,
            "annotations": owner.template_metadata("annotations"),
            "ownerReferences": [owner_reference(owner)],
            "finalizers": [FINALIZER],
        },
        "spec": spec,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_outweighs_bad_health_which_outweighs_the_order() {
        for order in [None, Some("Oldest"), Some("Newest")] {
            for (a, b) in [(1, 2), (2, 1)] {
                assert!(rank(true, true, order, a) < rank(false, false, order, b));
                assert!(rank(false, false, order, a) < rank(false, true, order, b));
            }
        }
        assert!(rank(false, true, Some("Oldest"), 1) < rank(false, true, Some("Oldest"), 2));
        assert!(rank(false, true, Some("Newest"), 2) < rank(false, true, Some("Newest"), 1));
    }
}
