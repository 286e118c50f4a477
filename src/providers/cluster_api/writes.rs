//! Writing to Cluster API's objects only what they lack, so that the controllers come to rest.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::k8s::{
    client::{Kube, KubeError},
    cluster_api::ClusterApiExt,
    object::Object,
};

/// Applies a merge patch, unless it would change nothing. Returns whether it was sent. It conflicts
/// if the object has changed since it was read.
pub async fn ensure(
    kube: &Kube,
    object: &DynamicObject,
    mut patch: Value,
) -> Result<bool, KubeError> {
    let is_needed = changes(&patch, &json!(object));
    if is_needed {
        patch["metadata"]["resourceVersion"] = json!(object.metadata.resource_version);
        kube.merge(&object.target(), patch).await?;
    }
    Ok(is_needed)
}

/// Merges `status` into the object's, unless that would change nothing.
pub async fn ensure_status(
    kube: &Kube,
    object: &DynamicObject,
    status: Value,
) -> Result<(), KubeError> {
    if changes(&status, &object.data["status"]) {
        kube.merge_status(&object.target(), status).await?;
    }
    Ok(())
}

/// The reference that makes `owner` the controller of another object.
pub fn owner_reference(owner: &DynamicObject) -> Value {
    let resource = owner.target().resource;
    json!({
        "apiVersion": format!("{}/{}", resource.group, owner.shape().name()),
        "kind": resource.kind,
        "name": owner.name(),
        "uid": owner.id(),
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

/// Whether a merge patch has anything that `current` lacks. An empty object or list counts as none.
fn changes(patch: &Value, current: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, value)| changes(value, &current[name])),
        Value::Array(items) if items.is_empty() && current.is_null() => false,
        other => other != current,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_that_only_removes_what_is_absent_changes_nothing() {
        let current = json!({"a": {"b": 1, "c": 2}});
        assert!(!changes(&json!({"a": {"b": 1}, "d": {"e": null}, "f": []}), &current));
        assert!(changes(&json!({"a": {"c": null}}), &current));
        assert!(changes(&json!({"d": {"e": 0}}), &current));
    }
}
