//! The custom resources that every cluster serves.
//!
//! The Rust types have the fields that the simulators and the built-in components use. Their CRDs
//! also get the passive fields: all the others that the real CRDs have, so that the output of
//! `oc get -o yaml` is accepted while a misspelt field is still refused.

pub mod autoscaling;
pub mod config;
mod embedded;
pub mod karpenter;
pub mod machine;
pub mod metal;
pub mod quota;
mod unsimulated;

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

pub use self::unsimulated::{unreported_field, unsimulated_field};

/// The passive fields of each kind, in the notation that the file describes.
static PASSIVE_FIELDS: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("passive-fields.yaml")).expect("the bundled file is YAML")
});

/// The CRDs that Plimsoll installs in every cluster, with their passive fields.
pub fn standard_crds() -> Vec<CustomResourceDefinition> {
    let crds = [
        machine::MachineSet::crd(),
        machine::Machine::crd(),
        metal::BareMetalHost::crd(),
        autoscaling::ClusterAutoscaler::crd(),
        autoscaling::MachineAutoscaler::crd(),
        config::Infrastructure::crd(),
        config::ClusterOperator::crd(),
    ];
    crds.into_iter().map(with_passive_fields).collect()
}

fn with_passive_fields(crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let Some(fields) = PASSIVE_FIELDS.get(&crd.spec.names.kind) else { return crd };
    let mut crd = json!(crd);
    let version = &mut crd["spec"]["versions"][0];
    extend(&mut version["schema"]["openAPIV3Schema"], fields);
    version["subresources"]["status"] = json!({});
    serde_json::from_value(crd).expect("the schema is still a schema")
}

/// Adds what `notation` describes to an OpenAPI schema, which may be null so far.
pub fn extend(schema: &mut Value, notation: &Value) {
    match notation {
        Value::Object(fields) => {
            schema["type"] = json!("object");
            for (name, field) in fields {
                let property = &mut schema["properties"][name];
                let is_new = property.is_null();
                extend(property, field);
                // Go clients write null for an empty time or list, and server-side apply keeps it.
                if is_new {
                    property["nullable"] = json!(true);
                }
            }
        }
        Value::Array(items) => {
            schema["type"] = json!("array");
            items.iter().for_each(|item| extend(&mut schema["items"], item));
        }
        Value::String(choices) if choices.contains('|') => {
            let mut all = schema["enum"].as_array().cloned().unwrap_or_default();
            all.extend(choices.strip_prefix('|').unwrap_or(choices).split('|').map(Value::from));
            (schema["type"], schema["enum"]) = (json!("string"), all.into());
        }
        name if name == "object" => {
            *schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        }
        name if name == "strings" => {
            *schema = json!({"type": "object", "additionalProperties": {"type": "string"}});
        }
        name if name == "count" => {
            *schema = json!({"type": "integer", "format": "int32", "minimum": 0})
        }
        name if name == "int-or-string" => *schema = json!({"x-kubernetes-int-or-string": true}),
        name => schema["type"] = name.clone(),
    }
}
