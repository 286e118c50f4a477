//! Keeping a MachineSet at its size.

use std::{collections::HashMap, sync::Arc};

use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectList},
    core::Selector,
};
use serde_json::json;

use crate::{
    k8s::{
        client::{Kube, KubeError, Target},
        crds::machine::{DeletePolicy, Machine, MachineSet, MachineSetStatus},
        names::annotation,
        node::NodeExt,
        object::Object,
    },
    providers::machine_api::controller::FINALIZER,
    sim::{Context, missing_size_annotations},
};

/// The order in which Machines have appeared, by uid. Their timestamps are too coarse to tell.
#[derive(Default)]
pub struct CreationOrder(HashMap<String, i64>);

impl CreationOrder {
    /// Gives the next numbers to the Machines that have not been seen before.
    pub fn note(&mut self, machines: &[Arc<Machine>]) {
        for machine in machines {
            let next = self.0.len() as i64;
            self.0.entry(machine.id().to_owned()).or_insert(next);
        }
    }

    fn of(&self, machine: &Machine) -> i64 {
        self.0.get(machine.id()).copied().unwrap_or(i64::MAX)
    }
}

/// Creates or deletes Machines until the set has its size, and updates the set's status.
pub async fn reconcile(
    context: &Context,
    set: &MachineSet,
    machines: &[Arc<Machine>],
    creation_order: &CreationOrder,
) -> Result<(), KubeError> {
    let kube = &context.kube;
    let own: Vec<_> = machines.iter().filter(|m| m.is_owned_by(set) && !m.is_deleting()).collect();
    let wanted = set.spec.replicas as usize;

    let provider_spec = &set.spec.template.spec.provider_spec.value;
    if let Some(annotations) = missing_size_annotations(provider_spec, set.annotations()) {
        kube.merge(&Target::of(set), json!({"metadata": {"annotations": annotations}})).await?;
    }
    for _ in own.len()..wanted {
        let template = &set.spec.template;
        let mut owner = json!(set.controller_owner_ref(&()));
        owner["blockOwnerDeletion"] = json!(true);
        let metadata = json!({
            "generateName": format!("{}-", set.name()),
            "labels": template.metadata.labels,
            "annotations": template.metadata.annotations,
            "ownerReferences": [owner],
            "finalizers": [FINALIZER],
        });
        kube.create(
            &Target::new::<Machine>(set.ns(), ""),
            json!({"metadata": metadata, "spec": template.spec}),
        )
        .await?;
    }
    if own.len() > wanted {
        shrink(kube, set, creation_order).await?;
    }

    let nodes =
        own.iter().filter_map(|machine| context.reflectors.nodes.get("", machine.node_name()?));
    let ready = nodes.filter(|node| node.is_ready()).count() as u32;
    let status = MachineSetStatus {
        replicas: own.len() as u32,
        ready_replicas: ready,
        available_replicas: ready,
        observed_generation: set.metadata.generation.unwrap_or_default(),
        label_selector: Selector::try_from(set.spec.selector.clone())
            .unwrap_or_default()
            .to_string(),
    };
    if own.len() == wanted && set.status.as_ref() != Some(&status) {
        kube.merge_status(&Target::of(set), json!(status)).await?;
    }
    Ok(())
}

/// Deletes the set's surplus Machines. It lists them afresh, because an autoscaler marks its choice
/// just before it lowers the size, and our reflector of the Machines may lag that of the sets.
async fn shrink(
    kube: &Kube,
    set: &MachineSet,
    creation_order: &CreationOrder,
) -> Result<(), KubeError> {
    let listed: ObjectList<Machine> =
        kube.get_path(&Machine::url_path(&(), Some(set.ns()))).await?;
    let mut own: Vec<_> =
        listed.iter().filter(|m| m.is_owned_by(set) && !m.is_deleting()).collect();
    own.sort_by_key(|machine| deletion_rank(machine, set, creation_order));
    for machine in own.iter().take(own.len().saturating_sub(set.spec.replicas as usize)) {
        kube.delete(&Target::of(*machine), &DeleteParams::default()).await?;
    }
    Ok(())
}

/// The sort key for scaling down, lowest first: Machines marked for deletion, then those with an
/// error, then the rest. The set's delete policy orders each of those classes.
fn deletion_rank(machine: &Machine, set: &MachineSet, creation_order: &CreationOrder) -> (u8, i64) {
    let is_marked = annotation::DELETE_MACHINE.iter().any(|key| machine.annotation(key).is_some());
    let kind = match (is_marked, machine.error_message()) {
        (true, _) => 0,
        (_, Some(_)) => 1,
        _ => 2,
    };
    let place = match set.spec.delete_policy.unwrap_or_default() {
        DeletePolicy::Random => machine.node_name().is_some().into(),
        DeletePolicy::Newest => -creation_order.of(machine),
        DeletePolicy::Oldest => creation_order.of(machine),
    };
    (kind, place)
}
