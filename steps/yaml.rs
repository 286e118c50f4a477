//! YAML in doc strings and files.

use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{Attachment, InputError, args::Args};
use crate::world::{Manifest, ObjectRef};

/// What `kubectl get -o yaml` adds, and the API server would refuse or ignore.
const SERVER_METADATA: [&str; 5] =
    ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation"];

#[derive(Deserialize)]
#[serde(transparent)]
struct Document(Spanned<Value>);

/// Errors have the line within `text`.
fn documents(text: &str) -> Result<Vec<(usize, Value)>, InputError> {
    let documents: Vec<Document> = serde_saphyr::from_multiple(text).map_err(|error| {
        let message = error.without_snippet().to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        InputError {
            line: error.location().map_or(1, |place| place.line() as usize),
            message: format!("bad YAML: {message}"),
        }
    })?;
    Ok(documents
        .into_iter()
        .map(|Document(document)| (document.referenced.line() as usize, document.value))
        .collect())
}

fn manifests(text: &str) -> Result<Vec<Manifest>, InputError> {
    let mut manifests = Vec::new();
    for (line, mut document) in documents(text)? {
        let is_list = document["kind"] == "List";
        let objects =
            match document.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list) {
                Some(items) => std::mem::take(items),
                None => vec![document],
            };
        for object in objects {
            manifests.push(manifest(object).map_err(|field| InputError {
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

fn manifest(mut body: Value) -> Result<Manifest, &'static str> {
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let api_version = text(&body["apiVersion"]).ok_or("apiVersion")?;
    let kind = text(&body["kind"]).ok_or("kind")?;
    let name = text(&body["metadata"]["name"]).ok_or("metadata.name")?;
    let namespace = text(&body["metadata"]["namespace"]);
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()));
    }
    Ok(Manifest { api_version, object: ObjectRef { kind, namespace, name }, body })
}

impl Args<'_> {
    fn in_doc_string<T>(
        &self,
        read: impl FnOnce(&str) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let Attachment::DocString { text, line } = &self.written.attachment else {
            return read("");
        };
        read(text).map_err(|error| InputError { line: line + error.line, ..error })
    }

    /// The doc string as one mapping, which may be empty.
    pub fn mapping(&self) -> Result<Map<String, Value>, InputError> {
        self.in_doc_string(|text| match documents(text)?.as_mut_slice() {
            [] => Ok(Map::new()),
            [(_, Value::Object(mapping))] => Ok(std::mem::take(mapping)),
            [.., (line, _)] => Err(InputError {
                line: *line,
                message: "this must be one YAML mapping, of lines like `key: value`".to_owned(),
            }),
        })
    }

    pub fn manifests(&mut self) -> Result<Vec<Manifest>, InputError> {
        self.in_doc_string(manifests).inspect(|manifests| self.note_kinds(manifests))
    }

    pub fn manifests_in(&mut self, path: &str) -> Result<Vec<Manifest>, InputError> {
        let text = (self.written.read_file)(path);
        let text = text.map_err(|error| {
            self.error(format!(
                "could not read \"{path}\", which is looked for from the feature's folder: {error}"
            ))
        })?;
        let manifests = manifests(&text)
            .map_err(|error| self.error(format!("{path}:{}: {}", error.line, error.message)));
        manifests.inspect(|manifests| self.note_kinds(manifests))
    }

    fn note_kinds(&mut self, manifests: &[Manifest]) {
        // Making a namespace takes no controller; only deleting one does.
        for manifest in manifests.iter().filter(|manifest| manifest.object.kind != "Namespace") {
            self.needs.include_kind(&manifest.object.kind);
            self.note_content(&manifest.object, &manifest.body);
        }
    }

    /// Notes the fields that the controller-manager times by the wall.
    pub fn note_content(&mut self, object: &ObjectRef, body: &Value) {
        self.needs.hpa_behavior |=
            object.kind == "HorizontalPodAutoscaler" && !body["spec"]["behavior"].is_null();
        self.needs.wall_clock |=
            body["spec"]["minReadySeconds"].as_u64().is_some_and(|seconds| seconds > 0);
    }
}
