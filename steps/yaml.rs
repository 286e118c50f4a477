//! YAML in doc strings and files.

use serde_json::{Map, Value};

use super::{
    Attachment, InputError,
    args::{Args, LARGEST_NUMBER},
};
use crate::{
    api::{
        hpa,
        manifest::{Manifest, ObjectRef, documents},
        schema::Draft,
    },
    record::Role,
};

/// The fields of a `spec` that make a controller create as many objects.
const COUNTS: [&str; 3] = ["replicas", "minReplicas", "parallelism"];

impl Args<'_> {
    /// Refuses an object that would swamp the control plane.
    pub fn check_counts(&self) -> Result<(), InputError> {
        let specs = self.drafts.iter().filter(|draft| !draft.is_pattern);
        let mut counts = specs.flat_map(|draft| COUNTS.map(|field| (draft, field)));
        let is_huge = |(draft, field): &(&Draft, &str)| {
            draft.body["spec"][field].as_f64().is_some_and(|count| count > LARGEST_NUMBER.into())
        };
        counts.find(is_huge).map_or(Ok(()), |(draft, field)| {
            Err(self.error(format!(
                "spec.{field} of this {} is above the limit of {LARGEST_NUMBER}; lower it",
                draft.kind
            )))
        })
    }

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

    /// The doc string as one mapping that says something.
    pub fn fields(&self) -> Result<Value, InputError> {
        let mapping = Some(self.mapping()?).filter(|mapping| !mapping.is_empty());
        mapping
            .map(Value::Object)
            .ok_or_else(|| self.error("the doc string is empty; add the fields"))
    }

    pub fn manifests(&mut self) -> Result<Vec<Manifest>, InputError> {
        self.in_doc_string(Manifest::parse_all).inspect(|manifests| self.note_kinds(manifests))
    }

    pub fn manifests_in(&mut self, path: &str) -> Result<Vec<Manifest>, InputError> {
        let text = (self.written.read_file)(path);
        let text = text.map_err(|error| {
            self.error(format!(
                "could not read \"{path}\", which is looked for from the feature's folder: {error}"
            ))
        })?;
        let manifests = Manifest::parse_all(&text)
            .map_err(|error| self.error(format!("{path}:{}: {}", error.line, error.message)));
        manifests.inspect(|manifests| self.note_kinds(manifests))
    }

    fn note_kinds(&mut self, manifests: &[Manifest]) {
        // Making a namespace takes no controller; only deleting one does.
        for manifest in manifests.iter().filter(|manifest| manifest.object.kind != "Namespace") {
            self.needs.include_kind(&manifest.object.kind);
            self.needs.roles.extend(manifest.is_for_operator().then_some(Role::Operator));
            self.note_content(&manifest.object, &manifest.body);
        }
    }

    /// Keeps it for `lint`.
    pub fn draft(&mut self, kind: &str, body: Value, is_pattern: bool) {
        self.drafts.push(Draft { kind: kind.to_owned(), body, is_pattern });
    }

    /// Notes the fields that some program times by the wall.
    pub fn note_content(&mut self, object: &ObjectRef, body: &Value) {
        self.draft(&object.kind, body.clone(), false);
        self.needs.include_pods_of(body);
        if object.kind == hpa::KIND {
            self.needs.include_hpa(&body["spec"]);
        }
        self.needs.wall_clock |=
            body["spec"]["minReadySeconds"].as_u64().is_some_and(|seconds| seconds > 0);
    }
}
