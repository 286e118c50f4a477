//! Keeping a MachineSet at its size.

use std::sync::Arc;

use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectList},
    core::{Selector, SelectorExt},
};
use serde_json::{Value, json};

use super::{controller::FINALIZER, delete_policy};
use crate::{
    k8s::{
        client::{Kube, KubeError, Target},
        crds::machine::{Machine, MachineSet, MachineSetStatus},
        node::NodeExt,
        object::Object,
    },
    providers::ledger::Ledger,
    sim::{Context, missing_size_annotations},
};

/// Tells which Machines count towards a set's size.
pub(super) struct Membership<'a> {
    set: &'a MachineSet,
    /// The set's selector, unless it is empty, is invalid or misses the set's own template. Without
    /// one, a set has the Machines that it owns and adopts none.
    selector: Option<Selector>,
}

impl<'a> Membership<'a> {
    pub fn of(set: &'a MachineSet) -> Self {
        let selector = Selector::try_from(set.spec.selector.clone()).ok();
        let template = &set.spec.template.metadata.labels;
        Self { set, selector: selector.filter(|it| !it.selects_all() && it.matches(template)) }
    }

    pub fn includes(&self, machine: &Machine) -> bool {
        machine.is_owned_by(self.set)
            && !machine.is_deleting()
            && self.selector.as_ref().is_none_or(|it| it.matches(machine.labels()))
    }

    fn adopts(&self, machine: &Machine) -> bool {
        machine.ns() == self.set.ns()
            && !machine.is_deleting()
            && machine.owner_references().iter().all(|owner| owner.controller != Some(true))
            && self.selector.as_ref().is_some_and(|it| it.matches(machine.labels()))
    }
}

/// Creates or deletes Machines until the set has its size, and updates the set's status.
pub async fn reconcile(
    context: &Context,
    set: &MachineSet,
    machines: &[Arc<Machine>],
    ledger: &Ledger,
) -> Result<(), KubeError> {
    let (kube, membership) = (&context.kube, Membership::of(set));
    let orphans: Vec<_> = machines.iter().filter(|machine| membership.adopts(machine)).collect();
    for orphan in &orphans {
        let others = orphan.owner_references().iter().filter(|owner| owner.uid != set.id());
        let owners: Vec<_> = others.map(|owner| json!(owner)).chain([owner(set)]).collect();
        kube.optimistic_patch(&***orphan, json!({"metadata": {"ownerReferences": owners}})).await?;
    }
    // The adoptions bring about another pass, which counts these Machines.
    if !orphans.is_empty() {
        return Ok(());
    }
    let own: Vec<_> = machines.iter().filter(|machine| membership.includes(machine)).collect();
    let wanted = set.spec.replicas as usize;

    let provider_spec = &set.spec.template.spec.provider_spec.value;
    if let Some(annotations) = missing_size_annotations(provider_spec, set.annotations()) {
        kube.merge(&Target::of(set), json!({"metadata": {"annotations": annotations}})).await?;
    }
    for _ in own.len()..wanted {
        let template = &set.spec.template;
        let metadata = json!({
            "generateName": format!("{}-", set.name()),
            "labels": template.metadata.labels,
            "annotations": template.metadata.annotations,
            "ownerReferences": [owner(set)],
            "finalizers": [FINALIZER],
        });
        kube.create(
            &Target::new::<Machine>(set.ns(), ""),
            json!({"metadata": metadata, "spec": template.spec}),
        )
        .await?;
    }
    if own.len() > wanted {
        shrink(kube, &membership, ledger).await?;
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

/// The reference that makes the set a Machine's controller.
fn owner(set: &MachineSet) -> Value {
    let mut owner = json!(set.controller_owner_ref(&()));
    owner["blockOwnerDeletion"] = json!(true);
    owner
}

/// Deletes the set's surplus Machines. It lists them afresh, because an autoscaler marks its choice
/// just before it lowers the size, and our reflector of the Machines may lag that of the sets.
async fn shrink(
    kube: &Kube,
    membership: &Membership<'_>,
    ledger: &Ledger,
) -> Result<(), KubeError> {
    let set = membership.set;
    let listed: ObjectList<Machine> =
        kube.get_path(&Machine::url_path(&(), Some(set.ns()))).await?;
    let mut own: Vec<_> = listed.iter().filter(|machine| membership.includes(machine)).collect();
    let policy = set.spec.delete_policy.unwrap_or_default();
    own.sort_by_key(|machine| delete_policy::rank(machine, policy, ledger.number(*machine)));
    for machine in own.iter().take(own.len().saturating_sub(set.spec.replicas as usize)) {
        kube.delete(&Target::of(*machine), &DeleteParams::default()).await?;
    }
    Ok(())
}
