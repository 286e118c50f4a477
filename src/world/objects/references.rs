//! Checking a manifest's references. An object that is copied from another cluster may name an
//! owner or a node that exists only there. It would be deleted at once, and a scenario could pass
//! without it.

use k8s_openapi::api::core::v1::Node;
use serde_json::Value;

use super::{StepError, StepResult};
use crate::{
    input::manifest::{Manifest, ObjectRef},
    k8s::{client::Target, kinds::GroupKind},
    world::objects::Objects,
};

impl Objects<'_> {
    /// Refuses an object that names an owner or a node which the cluster lacks.
    pub(super) async fn check_references(&self, manifest: &Manifest) -> StepResult {
        let (kube, ObjectRef { kind, name, .. }) = (self.testbed.kube(), &manifest.object);
        let refuse = |needed: &Target, field: &str| {
            Err(StepError::Invalid(format!(
                "{kind} \"{name}\" belongs to a {needed} that is not in this cluster, so it would be \
                 deleted at once; remove its {field}"
            )))
        };
        for reference in
            manifest.body["metadata"]["ownerReferences"].as_array().into_iter().flatten()
        {
            // The garbage collector spares an object whose owner's kind it does not know.
            let Some(owner) = owner_of(manifest, reference).target(kube).await? else { continue };
            let found = kube.get::<Value>(&owner).await?;
            if found.is_none_or(|found| found["metadata"]["uid"] != reference["uid"]) {
                return refuse(&owner, "metadata.ownerReferences");
            }
        }
        let node = manifest.body["spec"]["nodeName"].as_str().filter(|name| !name.is_empty());
        match node.filter(|_| kind == "Pod").map(|name| Target::new::<Node>("", name)) {
            Some(node) if kube.get::<Value>(&node).await?.is_none() => {
                refuse(&node, "spec.nodeName")
            }
            _ => Ok(()),
        }
    }
}

/// A manifest with no body that names the owner in one of `dependant`'s owner references.
fn owner_of(dependant: &Manifest, reference: &Value) -> Manifest {
    let [api_version, kind, name] = ["apiVersion", "kind", "name"]
        .map(|field| reference[field].as_str().unwrap_or_default().to_owned());
    let kind = GroupKind::from_api_version(&api_version, &kind);
    let object = ObjectRef::of(kind, dependant.object.namespace.clone(), name);
    Manifest { api_version, object, body: Value::Null }
}
