//! Adapting a scenario's claims and volumes, so that this cluster's binder takes them.

use serde_json::{Value, json};

use super::Objects;
use crate::{
    input::manifest::Manifest,
    k8s::{
        claims::claim_specs,
        client::{KubeError, Target},
        names::storage::{BIND_COMPLETED, DEFAULT_CLASS, IS_DEFAULT},
        object::Object,
    },
};

impl Objects<'_> {
    pub(super) fn adapt_storage(&self, kind: &str, body: &mut Value) {
        match kind {
            "PersistentVolume" => forget_old_claim(body),
            "PersistentVolumeClaim" => self.adapt_claim(body),
            _ => {}
        }
        // The default class of somebody else's cluster would make real disks.
        let classes = self.testbed.context.reflectors.storage_classes.all();
        if self.testbed.kube().is_guest
            && classes.iter().all(|class| class.annotation(IS_DEFAULT) != Some("true"))
        {
            for spec in claim_specs(kind, body) {
                if spec["storageClassName"].is_null() {
                    spec["storageClassName"] = json!(DEFAULT_CLASS);
                }
            }
        }
    }

    /// Mends a claim that names its volume. The binder takes one that says it is bound for lost, if
    /// that volume is not there yet.
    fn adapt_claim(&self, claim: &mut Value) {
        let Some(name) = claim["spec"]["volumeName"].as_str() else { return };
        if self.testbed.context.reflectors.volumes.get("", name).is_none()
            && let Some(Value::Object(annotations)) = claim.pointer_mut("/metadata/annotations")
        {
            annotations.remove(BIND_COMPLETED);
        }
        // With the default class, the claim would not match a volume that has none.
        if claim["spec"]["storageClassName"].is_null() {
            claim["spec"]["storageClassName"] = json!("");
        }
    }

    /// Frees the volume of a claim that says it is bound, if that is reserved for it by name alone.
    /// The binder would take the missing uid for that of another claim.
    pub(super) async fn free_volume_of(&self, claim: &Manifest) -> Result<(), KubeError> {
        let volume = (claim.body["spec"]["volumeName"].as_str())
            .filter(|_| !claim.body["metadata"]["annotations"][BIND_COMPLETED].is_null())
            .and_then(|name| self.testbed.context.reflectors.volumes.get("", name));
        if let Some(volume) = volume
            && let Some(reserved) = volume.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref())
            && (reserved.name.as_ref(), &reserved.uid) == (Some(&claim.object.name), &None)
        {
            let patch = json!({"spec": {"claimRef": null}});
            self.testbed.kube().merge(&Target::of(&*volume), patch).await?;
        }
        Ok(())
    }
}

/// Removes the uid by which a pasted volume belongs to the claim of another cluster.
fn forget_old_claim(volume: &mut Value) {
    if let Some(Value::Object(reference)) = volume.pointer_mut("/spec/claimRef") {
        reference.retain(|field, _| field != "uid" && field != "resourceVersion");
    }
}
