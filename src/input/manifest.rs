//! Objects of any kind, as users write them in YAML.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::{ApiResource, GroupVersion};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{pasted, removed};
use crate::k8s::{
    client::{Kube, KubeError, Target},
    kinds::{self, GroupKind},
    names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE},
    object::Key,
};

pub const CRD: &str = "CustomResourceDefinition";
/// The API groups whose objects go in the Machines' namespace by default.
const MACHINE_GROUPS: [&str; 3] = [kinds::MACHINE_API, kinds::BARE_METAL_API, kinds::OPERATOR_API];
/// The metadata fields that `kubectl get -o yaml` adds, and the API server would refuse or ignore.
const SERVER_METADATA: [&str; 5] =
    ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation"];
/// The error message for a document that exceeds the limits of the YAML parser.
const YAML_LIMITS: &str = "it is past the limits of 250,000 values, 64 levels, 1,024 documents or \
                           10 aliases for each anchor; split it, or use fewer aliases";

/// A mistake at a line of some text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    pub line: usize,
    pub message: String,
}

impl From<serde_saphyr::Error> for InputError {
    fn from(error: serde_saphyr::Error) -> Self {
        let message = match is_past_a_limit(&error) {
            true => YAML_LIMITS.to_owned(),
            false => error.without_snippet().to_string(),
        };
        let message = message.split(" at line ").next().unwrap_or_default().to_owned();
        Self { line: error.location().map_or(1, |place| place.line() as usize), message }
    }
}

fn is_past_a_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error;
    match error.without_snippet() {
        Error::AliasError { error, .. } => is_past_a_limit(error),
        error => matches!(error, Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. }),
    }
}

/// An object as a step names it: `Kind "name"`, `Kind "namespace/name"` or `Kind.group "name"`.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    /// The kind as [`GroupKind`] displays it, so a namesake in another API group never equals it.
    pub kind: String,
    /// The API group, or `None` if it must be looked up in the cluster.
    pub group: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    /// Builds a reference. `kind` is a bare name, or is followed by a dot and its API group.
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let (namespace, name) = (namespace.map(str::to_owned), name.to_owned());
        let known = || Some((kind, kinds::default_group(kind)?));
        match kind.split_once('.').or_else(known) {
            Some((kind, group)) => Self::of(GroupKind::new(group, kind), namespace, name),
            None => Self { kind: kind.to_owned(), group: None, namespace, name },
        }
    }

    pub fn of(kind: GroupKind, namespace: Option<String>, name: String) -> Self {
        Self { kind: kind.to_string(), group: Some(kind.group), namespace, name }
    }

    /// What a message calls the object, in the words of the steps.
    pub fn label(&self) -> String {
        let kind = if self.kind == "Deployment" { "deployment" } else { &self.kind };
        format!("{kind} \"{}\"", self.name)
    }

    /// The kind without its API group.
    pub fn bare_kind(&self) -> &str {
        self.kind.split('.').next().unwrap_or_default()
    }

    /// The object's address, with its kind's default namespace if the reference names none.
    pub fn target(&self, resource: ApiResource, is_namespaced: bool) -> Target {
        let namespace = match &self.namespace {
            _ if !is_namespaced => "",
            Some(namespace) => namespace,
            None if MACHINE_GROUPS.contains(&resource.group.as_str()) => MACHINE_NAMESPACE,
            None => WORKLOAD_NAMESPACE,
        };
        Target { key: Key::new(namespace, &self.name), resource }
    }
}

/// One object from a user's YAML.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub api_version: String,
    pub object: ObjectRef,
    pub body: Value,
}

impl Manifest {
    pub fn with_spec(target: &Target, spec: Value) -> Self {
        let namespace =
            Some(target.key.namespace.clone()).filter(|namespace| !namespace.is_empty());
        let object = ObjectRef::of(target.kind(), namespace, target.key.name.clone());
        Self {
            api_version: target.resource.api_version.clone(),
            object,
            body: serde_json::json!({"spec": spec}),
        }
    }

    /// Reads one or more objects, or a `List` of them.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, InputError> {
        let mut manifests = Vec::new();
        for (line, mut document) in documents(text)? {
            let is_list = document["kind"] == "List";
            let objects =
                match document.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list) {
                    Some(items) => std::mem::take(items),
                    None => vec![document],
                };
            for object in objects {
                if let Some(message) = removed::refusal(&object) {
                    return Err(InputError { line, message });
                }
                manifests.push(Self::new(object).map_err(|field| InputError {
                    line,
                    message: format!("this object has no {field}; add it"),
                })?);
            }
        }
        if manifests.is_empty() {
            return Err(InputError {
                line: 1,
                message: "there are no objects here; add one".to_owned(),
            });
        }
        Ok(manifests)
    }

    /// Reads one object, and drops its server-set metadata. The error is the name of a missing
    /// field.
    fn new(mut body: Value) -> Result<Self, &'static str> {
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let api_version = text(&body["apiVersion"]).ok_or("apiVersion")?;
        let kind = text(&body["kind"]).ok_or("kind")?;
        let name = text(&body["metadata"]["name"]).ok_or("metadata.name")?;
        let namespace = text(&body["metadata"]["namespace"]);
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()));
        }
        let object =
            ObjectRef::of(GroupKind::from_api_version(&api_version, &kind), namespace, name);
        Ok(Self { api_version, object, body })
    }

    /// The object's address, or `None` if the cluster does not serve its kind.
    pub async fn target(&self, kube: &Kube) -> Result<Option<Target>, KubeError> {
        let Ok(version) = self.api_version.parse::<GroupVersion>() else { return Ok(None) };
        let root = if version.group.is_empty() { "api" } else { "apis" };
        let listed = match kube
            .get_path::<APIResourceList>(&format!("/{root}/{}", self.api_version))
            .await
        {
            Err(error) if error.code() == Some(404) => return Ok(None),
            listed => listed?.resources,
        };
        let found = listed
            .iter()
            .find(|found| found.kind == self.object.bare_kind() && !found.name.contains('/'));
        Ok(found.map(|found| {
            self.object.target(
                ApiResource::from_gvk_with_plural(&version.with_kind(&found.kind), &found.name),
                found.namespaced,
            )
        }))
    }

    /// Whether the autoscaler operator is what acts on this object.
    pub fn is_for_operator(&self) -> bool {
        matches!(self.object.kind.as_str(), "ClusterAutoscaler" | "MachineAutoscaler")
    }

    /// The error message for a cluster that does not serve this object's kind.
    pub fn unknown_kind(&self) -> String {
        let (kind, version) = (self.object.bare_kind(), &self.api_version);
        removed::advice(version, kind).unwrap_or_else(|| {
            format!(
                "the cluster has no kind {kind} in {version}; check both, or apply its CRD first"
            )
        })
    }
}

/// The kind that the body of a CRD defines.
pub fn kind_defined_by(crd: &Value) -> Option<GroupKind> {
    Some(GroupKind::new(crd["spec"]["group"].as_str()?, crd["spec"]["names"]["kind"].as_str()?))
}

/// Parses each YAML document in the text, and pairs it with the line on which it begins.
pub fn documents(text: &str) -> Result<Vec<(usize, Value)>, InputError> {
    pasted::check_yaml(text)?;
    let documents: Vec<Spanned<Value>> = serde_saphyr::from_multiple(text).map_err(|error| {
        let error = InputError::from(error);
        InputError { message: format!("bad YAML: {}", error.message), ..error }
    })?;
    Ok(documents
        .into_iter()
        .map(|document| (document.referenced.line() as usize, document.value))
        .collect())
}
