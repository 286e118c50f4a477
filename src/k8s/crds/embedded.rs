//! The schemas of the Kubernetes types that our CRDs embed. k8s-openapi could derive them, but
//! only along with those of all its other types, which take a minute to compile.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

pub fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn label_selector(_: &mut SchemaGenerator) -> Schema {
    let mut requirement = strings(&["key", "operator"]);
    requirement["values"] = json!({"type": "array", "items": {"type": "string"}});
    json_schema!({"type": "object", "properties": {
        "matchLabels": {"type": "object", "additionalProperties": {"type": "string"}},
        "matchExpressions": {
            "type": "array",
            "items": {"type": "object", "properties": requirement, "required": ["key", "operator"]},
        },
    }})
}

pub fn taints(_: &mut SchemaGenerator) -> Schema {
    let mut taint = strings(&["effect", "key", "value"]);
    taint["timeAdded"] = json!({"type": "string", "format": "date-time"});
    json_schema!({
        "type": "array",
        "items": {"type": "object", "properties": taint, "required": ["effect", "key"]},
    })
}

/// The schema of an `Option<ObjectReference>`.
pub fn object_reference(_: &mut SchemaGenerator) -> Schema {
    let fields = ["apiVersion", "fieldPath", "kind", "name", "namespace", "resourceVersion", "uid"];
    json_schema!({"type": "object", "nullable": true, "properties": strings(&fields)})
}

/// The `properties` of an object whose fields are all strings.
fn strings(fields: &[&str]) -> Value {
    let mut properties = Value::Null;
    fields.iter().for_each(|field| properties[field] = json!({"type": "string"}));
    properties
}
