//! A MachineAutoscaler's bounds, as annotations on its MachineSet.

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::{Operator, validation};
use crate::{
    builtin::events::Notice,
    k8s::{
        client::{KubeError, Target},
        crds::{
            autoscaling::{MachineAutoscaler, TargetRef},
            machine::MachineSet,
        },
        names::{
            GPU_RESOURCE, annotation,
            annotation::{MACHINE_AUTOSCALER, MAX_SIZE, MIN_SIZE},
        },
        object::{Labels, Object, is_dns_name, labels},
    },
};

const FINALIZER: &str = "machinetarget.autoscaling.openshift.io";

impl Operator {
    /// Reconciles one MachineAutoscaler: its finalizer, its status and its target's annotations.
    pub(super) async fn reconcile_bounds(
        &mut self,
        autoscaler: &MachineAutoscaler,
    ) -> Result<(), KubeError> {
        let (kube, target) = (&self.env.kube, &autoscaler.spec.scale_target_ref);
        let has_finalizer = autoscaler.finalizers().iter().any(|name| name == FINALIZER);
        let last = autoscaler.status.as_ref().and_then(|status| status.last_target_ref.as_ref());
        if let Some(last) = last.filter(|last| *last != target || autoscaler.is_deleting()) {
            self.release(autoscaler, last).await?;
        }
        if has_finalizer == autoscaler.is_deleting() {
            return kube.set_finalizer(autoscaler, FINALIZER, !has_finalizer).await.map(drop);
        }
        if autoscaler.is_deleting() {
            return Ok(());
        }
        if last != Some(target) {
            kube.merge_status(&Target::of(autoscaler), json!({"lastTargetRef": target})).await?;
        }
        if let Some(notice) = self.annotate(autoscaler).await? {
            self.events.send(autoscaler.object_ref(&()), notice);
        }
        Ok(())
    }

    /// Writes the bounds to the target MachineSet. Returns the event to record, if any, which says
    /// what was updated or what stands in the way.
    async fn annotate(&self, autoscaler: &MachineAutoscaler) -> Result<Option<Notice>, KubeError> {
        let (spec, owner) = (&autoscaler.spec, autoscaler.key().to_string());
        let (kind, name) = (spec.scale_target_ref.group_kind(), &spec.scale_target_ref.name);
        let warning_event = |reason, message: String| Ok(Some(Notice::warning(reason, message)));
        if let Err(why) = validation::machine_autoscaler(autoscaler) {
            return warning_event(
                "FailedValidation",
                format!("MachineAutoscaler validation error: {why}"),
            );
        }
        if !kind.is::<MachineSet>() {
            return warning_event(
                "FailedGetTarget",
                format!("a {kind} cannot be scaled; name a MachineSet"),
            );
        }
        let Some(set) = self.machine_sets.get(autoscaler.ns(), name) else {
            // If the cache is only behind, the watch is about to wake the operator again.
            let target = Target::new::<MachineSet>(autoscaler.ns(), name);
            if is_dns_name(name) && self.env.kube.get::<Value>(&target).await?.is_some() {
                return Ok(None);
            }
            return warning_event("FailedGetTarget", format!("there is no MachineSet \"{name}\""));
        };
        if let Some(other) = set.annotation(MACHINE_AUTOSCALER).filter(|current| *current != owner)
        {
            return warning_event("FailedSetOwner", format!("{name} is already owned by {other}"));
        }

        let (min, max) = (spec.min_replicas.to_string(), spec.max_replicas.to_string());
        let mut wanted =
            labels([(MIN_SIZE, &*min), (MAX_SIZE, &max), (MACHINE_AUTOSCALER, &owner)]);
        wanted.extend(renamed_capacity(&set));
        if wanted.iter().all(|(key, value)| set.annotation(key) == Some(value)) {
            return Ok(None);
        }
        self.env.kube.optimistic_patch(&*set, json!({"metadata": {"annotations": wanted}})).await?;
        let message = format!("Updated MachineAutoscaler target: {}", set.key());
        Ok(Some(Notice::normal("SuccessfulUpdate", message)))
    }

    /// Removes the bounds and the owner annotation from a MachineSet, if `autoscaler` owns it.
    async fn release(
        &self,
        autoscaler: &MachineAutoscaler,
        target: &TargetRef,
    ) -> Result<(), KubeError> {
        let owner = autoscaler.key().to_string();
        let set = self.machine_sets.get(autoscaler.ns(), &target.name);
        if let Some(set) = set.filter(|set| set.annotation(MACHINE_AUTOSCALER) == Some(&owner)) {
            let annotations = json!({MIN_SIZE: null, MAX_SIZE: null, MACHINE_AUTOSCALER: null});
            self.env
                .kube
                .optimistic_patch(&*set, json!({"metadata": {"annotations": annotations}}))
                .await?;
        }
        Ok(())
    }
}

/// Returns upstream's capacity annotations for the values that a MachineSet states only under
/// OpenShift's old keys.
fn renamed_capacity(set: &MachineSet) -> Labels {
    let old = |key| set.annotation(key).map(str::to_owned);
    let gpus = old(annotation::LEGACY_GPUS);
    let renamed = [
        (annotation::CAPACITY_CPU, old(annotation::LEGACY_CPU)),
        (annotation::CAPACITY_MEMORY, old(annotation::LEGACY_MEMORY_MIB).map(|mib| mib + "Mi")),
        (annotation::CAPACITY_PODS, old(annotation::LEGACY_PODS)),
        (
            annotation::CAPACITY_GPU_TYPE,
            gpus.as_ref().filter(|n| *n != "0").map(|_| GPU_RESOURCE.to_owned()),
        ),
        (annotation::CAPACITY_GPUS, gpus),
    ];
    let lacking = renamed.into_iter().filter(|(key, _)| set.annotation(key).is_none());
    lacking.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
