//! Adapting a scenario's claims and volumes, so that this cluster's binder takes them.

use k8s_openapi::api::core::v1::PersistentVolume;
use serde_json::{Value, json};

use super::Objects;
use crate::k8s::{
    claims::claim_specs,
    names::storage::{BIND_COMPLETED, DEFAULT_CLASS, IS_DEFAULT},
    object::Object,
};

impl Objects<'_> {
    pub(super) fn adapt_storage(&self, kind: &str, body: &mut Value) {
        match kind {
            "PersistentVolume" => forget_old_claim(body),
            "PersistentVolumeClaim" => self.unbind(body),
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

    /// Lets the binder bind a claim that names its volume. It takes a claim that says it is bound for
    /// lost, unless the volume is there and is reserved for nobody.
    fn unbind(&self, claim: &mut Value) {
        let Some(name) = claim["spec"]["volumeName"].as_str() else { return };
        let volume = self.testbed.context.reflectors.volumes.get("", name);
        let is_free = |it: &PersistentVolume| it.spec.iter().all(|spec| spec.claim_ref.is_none());
        if !volume.as_deref().is_some_and(is_free)
            && let Some(Value::Object(annotations)) = claim.pointer_mut("/metadata/annotations")
        {
            annotations.remove(BIND_COMPLETED);
        }
        // With the default class, the claim would not match a volume that has none.
        if claim["spec"]["storageClassName"].is_null() {
            claim["spec"]["storageClassName"] = json!("");
        }
    }
}

/// Removes the uid by which a pasted volume belongs to the claim of another cluster.
fn forget_old_claim(volume: &mut Value) {
    if let Some(Value::Object(reference)) = volume.pointer_mut("/spec/claimRef") {
        reference.retain(|field, _| field != "uid" && field != "resourceVersion");
    }
}
