//! Checking YAML against the schemas of the common kinds, with no cluster.

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Value, json};

use super::spelling::is_near_miss;
use crate::k8s::{crds::standard_crds, quantity::Amount};

/// The error message for a patch that sets `status`.
pub const STATUS_PATCH: &str =
    "the API server ignores a patch of the status; remove it, and use a step that has the effect";

/// An object or a part of one, as a step spells it out.
#[derive(Clone)]
pub struct Draft {
    pub kind: String,
    pub body: Value,
    pub purpose: Purpose,
}

/// What a step does with its [`Draft`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The draft is sent to make an object.
    Object,
    /// The draft is sent to change an existing object.
    Patch,
    /// The draft is compared with an object.
    Pattern,
}

/// The fields of Kubernetes' common kinds, by type. A test writes the file from the API server's
/// OpenAPI document, because k8s-openapi's own schemas take a minute to compile.
const KUBERNETES_FIELDS: &str = include_str!("kubernetes-fields.json");

/// The schemas of the common kinds, which are built when the first draft is checked.
#[derive(Default)]
pub struct Schemas {
    /// The API version and the schema of each kind.
    kinds: HashMap<String, (String, Value)>,
    /// The schemas that a `$ref` can name.
    types: Value,
}

/// The schema of a field in [`KUBERNETES_FIELDS`]: a type's name, `[item]` or `{"*": value}`.
fn field_schema(notation: &Value) -> Value {
    match notation {
        Value::Array(item) => json!({"type": "array", "items": field_schema(&item[0])}),
        Value::Object(map) => {
            json!({"type": "object", "additionalProperties": field_schema(&map["*"])})
        }
        Value::String(name) if name.starts_with(char::is_uppercase) => json!({"$ref": name}),
        name => json!({"type": name}),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl Schemas {
    fn fill(&mut self) {
        let known: Value = KUBERNETES_FIELDS.parse().expect("the bundled file is JSON");
        for (name, fields) in entries(&known["types"]) {
            self.types[name]["type"] = json!("object");
            for (field, notation) in entries(fields) {
                self.types[name]["properties"][field] = field_schema(notation);
            }
        }
        for (kind, version) in entries(&known["kinds"]) {
            let version = version.as_str().unwrap_or_default().to_owned();
            self.kinds.insert(kind.clone(), (version, json!({"$ref": kind})));
        }
        let metadata = json!({"$ref": "ObjectMeta"});
        for crd in standard_crds().into_iter().map(|crd| crd.spec) {
            for version in &crd.versions {
                let mut schema = json!(version.schema)["openAPIV3Schema"].take();
                for (name, field) in
                    [("metadata", metadata.clone()), ("apiVersion", json!({})), ("kind", json!({}))]
                {
                    schema["properties"][name] = field;
                }
                self.kinds.insert(
                    crd.names.kind.clone(),
                    (format!("{}/{}", crd.group, version.name), schema),
                );
            }
        }
    }

    /// Returns a message for each mistake in a draft. The fields of an unknown kind or version are
    /// not checked.
    pub fn check(&mut self, draft: &Draft) -> Vec<String> {
        if self.kinds.is_empty() {
            self.fill();
        }
        let Some((version, schema)) = self.kinds.get(&draft.kind) else {
            let is_near = |known: &&String| is_near_miss(&draft.kind, known);
            let slip = self.kinds.keys().find(is_near);
            return Vec::from_iter(
                slip.map(|known| format!("the kind {} is unknown; write {known}", draft.kind)),
            );
        };
        let mut validator = Validator { types: &self.types, draft, problems: Vec::new() };
        if draft.purpose == Purpose::Patch && draft.body.get("status").is_some() {
            validator.report("status", Some(STATUS_PATCH.to_owned()));
        }
        if draft.body.get("apiVersion").is_none_or(|own| own == version) {
            validator.value(&draft.body, schema, "");
        }
        validator.problems
    }
}

/// One pass over a draft and its schema, which collects the mismatches.
struct Validator<'a> {
    types: &'a Value,
    draft: &'a Draft,
    problems: Vec<String>,
}

impl Validator<'_> {
    fn value(&mut self, value: &Value, schema: &Value, path: &str) {
        let schema = schema["$ref"].as_str().map_or(schema, |name| &self.types[name]);
        match (value, schema["type"].as_str()) {
            (Value::Null, _) => {}
            (Value::Object(fields), Some("object")) => {
                // Keys such as `$patch` are directives of a strategic merge patch, and not fields.
                for (name, field) in fields.iter().filter(|(name, _)| !name.starts_with('$')) {
                    self.field(name, field, schema, path);
                }
            }
            (Value::Array(items), Some("array")) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(item, &schema["items"], &format!("{path}[{index}]"));
                }
            }
            _ => {
                let fault = mismatch(value, schema);
                let hide = |fault: String| match self.draft.kind.as_str() {
                    "Secret" => fault.replacen(&value.to_string(), "its value", 1),
                    _ => fault,
                };
                self.report(path, fault.map(hide));
            }
        }
    }

    fn field(&mut self, name: &str, value: &Value, object: &Value, path: &str) {
        let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        match object["properties"].get(name).or(object.get("additionalProperties")) {
            Some(schema) => self.value(value, schema, &path),
            None if object["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => {
                let known =
                    object["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
                let nearest = known.min_by_key(|known| strsim::osa_distance(known, name));
                self.report(
                    &path,
                    nearest.map(|nearest| {
                        format!("there is no such field; the nearest is `{nearest}`")
                    }),
                );
            }
        }
    }

    fn report(&mut self, path: &str, fault: Option<String>) {
        self.problems.extend(fault.map(|fault| format!("{} {path}: {fault}", self.draft.kind)));
    }
}

/// An error message if the value does not have the schema's type, pattern or one of its choices.
fn mismatch(value: &Value, schema: &Value) -> Option<String> {
    let wanted = match (value, schema["type"].as_str()) {
        (Value::Number(_), Some("quantity")) => return None,
        (Value::String(text), Some("quantity")) => {
            return text
                .trim_start_matches('-')
                .parse::<Amount>()
                .err()
                .map(|error| error.to_string());
        }
        _ if schema["x-kubernetes-int-or-string"] == true => return None,
        (Value::String(text), Some("string")) => {
            let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
            match (pattern.filter(|pattern| !pattern.is_match(text)), schema["enum"].as_array()) {
                (Some(pattern), _) => format!("text that matches {pattern}"),
                (_, Some(choices)) if !choices.contains(value) => {
                    format!("one of {}", schema["enum"])
                }
                _ => return None,
            }
        }
        (_, Some("string")) => "text in quotes".to_owned(),
        (_, Some("integer")) if !value.is_i64() => "a whole number".to_owned(),
        (_, Some("number")) if !value.is_number() => "a number".to_owned(),
        (_, Some("boolean")) if !value.is_boolean() => "true or false".to_owned(),
        (_, Some("array")) => "a list".to_owned(),
        (_, Some("object")) => "a mapping".to_owned(),
        _ => return None,
    };
    Some(format!("{value} will not do; write {wanted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(kind: &str, yaml: &str, purpose: Purpose) -> String {
        let draft =
            Draft { kind: kind.to_owned(), body: serde_saphyr::from_str(yaml).unwrap(), purpose };
        Schemas::default().check(&draft).join("\n")
    }

    #[test]
    fn a_fault_is_named_with_its_path() {
        for (kind, yaml, fault) in [
            (
                "Deployment",
                "spec: {replica: 1}",
                "Deployment spec.replica: there is no such field; the nearest is `replicas`",
            ),
            ("Deployment", "spec: {replicas: two}", "write a whole number"),
            (
                "Pod",
                "spec: {containers: [{resources: {limits: {cpu: 2 cores}}}]}",
                "containers[0].resources.limits.cpu",
            ),
            ("Pod", "spec: {containers: {name: a}}", "write a list"),
            ("MachineSet", "metadata: {labels: {a: 1}}", "write text in quotes"),
            ("ClusterAutoscaler", "spec: {maxNodeProvisionTime: an hour}", "text that matches"),
            ("Secret", "stringData: {pin: 12345678}", "stringData.pin: its value will not do"),
            ("Deploymnet", "{}", "write Deployment"),
        ] {
            assert!(
                problems(kind, yaml, Purpose::Object).contains(fault),
                "{yaml}: {}",
                problems(kind, yaml, Purpose::Object)
            );
        }
        let of_pattern = |yaml| problems("MachineSet", yaml, Purpose::Pattern);
        assert!(of_pattern("status: {readyReplica: null}").contains("`readyReplicas`"));
        assert!(of_pattern("spec: {replicas: '3'}").contains("write a whole number"));
        assert!(problems("Pod", "status: {phase: Failed}", Purpose::Patch).contains(STATUS_PATCH));
    }

    #[test]
    fn what_a_cluster_takes_is_no_fault() {
        for (kind, yaml) in [
            ("PodDisruptionBudget", "spec: {maxUnavailable: 1, minAvailable: 50%, selector: null}"),
            (
                "Pod",
                "spec: {containers: [{$patch: delete, resources: {limits: {cpu: 0.5, memory: 1e9}}}]}",
            ),
            (
                "HorizontalPodAutoscaler",
                "{apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 1}}",
            ),
            ("Machine", "spec: {providerSpec: {value: {any: thing}}}"),
            ("Widget", "any: thing"),
        ] {
            assert_eq!(problems(kind, yaml, Purpose::Object), "");
        }
    }
}
