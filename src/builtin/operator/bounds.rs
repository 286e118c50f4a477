//! A MachineAutoscaler's bounds, as annotations on its MachineSet.

use kube::{Resource, ResourceExt};
use serde_json::json;

use super::Operator;
use crate::{
    api::{
        autoscaling::{MachineAutoscaler, TargetRef},
        kube::{KubeError, Target},
        names::annotation::{MACHINE_AUTOSCALER, MAX_SIZE, MIN_SIZE},
        object::Object,
    },
    builtin::events::Notice,
};

const FINALIZER: &str = "machinetarget.autoscaling.openshift.io";

impl Operator {
    pub(super) async fn reconcile_bounds(
        &mut self,
        autoscaler: &MachineAutoscaler,
    ) -> Result<(), KubeError> {
        let (kube, target) = (&self.env.kube, &autoscaler.spec.scale_target_ref);
        let is_held = autoscaler.finalizers().iter().any(|name| name == FINALIZER);
        let last = autoscaler.status.as_ref().and_then(|status| status.last_target_ref.as_ref());
        if let Some(last) = last.filter(|last| *last != target || autoscaler.is_deleting()) {
            self.release(autoscaler, last).await?;
        }
        if is_held == autoscaler.is_deleting() {
            return kube.set_finalizer(autoscaler, FINALIZER, !is_held).await.map(drop);
        }
        if autoscaler.is_deleting() {
            return Ok(());
        }
        if last != Some(target) {
            kube.merge_status(&Target::of(autoscaler), json!({"lastTargetRef": target})).await?;
        }
        if let Some(problem) = self.annotate(autoscaler).await? {
            self.events.write(&self.env, autoscaler.object_ref(&()), problem).await;
        }
        Ok(())
    }

    /// Returns what stands in the way, if anything does.
    async fn annotate(&self, autoscaler: &MachineAutoscaler) -> Result<Option<Notice>, KubeError> {
        let (spec, owner) = (&autoscaler.spec, autoscaler.key().to_string());
        let TargetRef { kind, name, .. } = &spec.scale_target_ref;
        if spec.max_replicas < spec.min_replicas {
            let message = "max replicas must be greater than or equal to min".to_owned();
            return Ok(Some(Notice::warning("FailedValidation", message)));
        }
        let Some(set) =
            self.machine_sets.get(autoscaler.ns(), name).filter(|_| kind == "MachineSet")
        else {
            return Ok(Some(Notice::warning(
                "FailedGetTarget",
                format!("there is no MachineSet for {kind} \"{name}\""),
            )));
        };
        if let Some(other) = set.annotation(MACHINE_AUTOSCALER).filter(|current| *current != owner)
        {
            return Ok(Some(Notice::warning(
                "FailedSetOwner",
                format!("{name} is already owned by {other}"),
            )));
        }
        let (min, max) = (spec.min_replicas.to_string(), spec.max_replicas.to_string());
        let wanted = [(MIN_SIZE, &min), (MAX_SIZE, &max), (MACHINE_AUTOSCALER, &owner)];
        if wanted.iter().any(|(key, value)| set.annotation(key) != Some(value)) {
            let annotations = json!({MIN_SIZE: min, MAX_SIZE: max, MACHINE_AUTOSCALER: owner});
            self.env.kube.amend(&*set, json!({"metadata": {"annotations": annotations}})).await?;
        }
        Ok(None)
    }

    async fn release(
        &self,
        autoscaler: &MachineAutoscaler,
        target: &TargetRef,
    ) -> Result<(), KubeError> {
        let owner = autoscaler.key().to_string();
        let set = self.machine_sets.get(autoscaler.ns(), &target.name);
        if let Some(set) = set.filter(|set| set.annotation(MACHINE_AUTOSCALER) == Some(&owner)) {
            let annotations = json!({MIN_SIZE: null, MAX_SIZE: null, MACHINE_AUTOSCALER: null});
            self.env.kube.amend(&*set, json!({"metadata": {"annotations": annotations}})).await?;
        }
        Ok(())
    }
}
