//! Finding the specs of PersistentVolumeClaims in the objects that hold or make them.

use serde_json::Value;

/// The spec of a PersistentVolumeClaim, or that of each claim template in any other object, patch or
/// bare pod spec.
pub fn claim_specs<'a>(kind: &str, body: &'a mut Value) -> Vec<&'a mut Value> {
    let (mut specs, mut pending) = (Vec::new(), vec![(kind == "PersistentVolumeClaim", body)]);
    let is_template = |key: &str| matches!(key, "volumeClaimTemplate" | "volumeClaimTemplates");
    while let Some((is_claim, value)) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items.iter_mut().map(|it| (is_claim, it))),
            Value::Object(fields) => match is_claim {
                true => specs.extend(fields.get_mut("spec").filter(|spec| spec.is_object())),
                false => pending.extend(fields.iter_mut().map(|(key, it)| (is_template(key), it))),
            },
            _ => {}
        }
    }
    specs
}
