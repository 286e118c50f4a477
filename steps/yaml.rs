//! Reading the YAML that a step has in its doc string or names as a file.

use serde_json::{Map, Value};

use super::{
    Attachment, InputError,
    args::{Args, MAX_NUMBER},
    facts::{Document, Fact, Name},
    subset::leaves,
    valueless::{self, EmptyValues},
};
use crate::{
    input::{
        manifest::{Manifest, ObjectRef, documents},
        schema::{Draft, Purpose},
    },
    k8s::{hpa, names::AUTOSCALER_PROGRAM, pod::containers_in},
    participants::Stake,
    record::Role,
    world::Requirement,
};

/// The fields of a `spec` that tell a controller how many objects to create.
const COUNTS: [&str; 3] = ["replicas", "minReplicas", "parallelism"];

impl Args<'_> {
    /// Refuses an object that would swamp the control plane.
    pub fn check_counts(&self) -> Result<(), InputError> {
        let specs = self.drafts.iter().filter(|draft| draft.purpose != Purpose::Pattern);
        let mut counts = specs.flat_map(|draft| COUNTS.map(|field| (draft, field)));
        let is_huge = |(draft, field): &(&Draft, &str)| {
            draft.body["spec"][field].as_f64().is_some_and(|count| count > MAX_NUMBER.into())
        };
        counts.find(is_huge).map_or(Ok(()), |(draft, field)| {
            Err(self.error(format!(
                "spec.{field} of this {} is above the limit of {MAX_NUMBER}; lower it",
                draft.kind
            )))
        })
    }

    /// Calls `read` on the doc string, and turns an error's line into a line of the feature file.
    fn in_doc_string<T>(
        &self,
        read: impl FnOnce(&str) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let Attachment::DocString { text, line } = &self.written.attachment else {
            return read("");
        };
        read(text).map_err(|error| InputError { line: line + error.line, ..error })
    }

    /// Parses the doc string as one mapping, which may be empty.
    pub fn mapping(&self) -> Result<Map<String, Value>, InputError> {
        self.in_doc_string(|text| valueless::check(text, EmptyValues::Allowed))?;
        self.in_doc_string(|text| match documents(text)?.as_mut_slice() {
            [] => Ok(Map::new()),
            [(_, Value::Object(mapping))] => Ok(std::mem::take(mapping)),
            [.., (line, _)] => Err(InputError {
                line: *line,
                message: "this must be one YAML mapping, of lines like `key: value`".to_owned(),
            }),
        })
    }

    /// Parses the doc string as one mapping, which must not be empty.
    pub fn fields(&self) -> Result<Value, InputError> {
        let mapping = Some(self.mapping()?).filter(|mapping| !mapping.is_empty());
        mapping
            .map(Value::Object)
            .ok_or_else(|| self.error("the doc string is empty; add the fields"))
    }

    /// Parses the doc string as a pattern that `document` must match.
    pub fn pattern(&mut self, document: Document) -> Result<Value, InputError> {
        self.partial(document, Purpose::Pattern)
    }

    /// Parses the doc string as a merge patch for objects of this kind.
    pub fn patch(&mut self, kind: &str) -> Result<Value, InputError> {
        self.partial(Document::OfKind(kind.to_owned()), Purpose::Patch)
    }

    /// Parses the doc string as a pattern or a patch, and notes its fields for the spelling checks.
    /// Null has a meaning in both, so it must be written out.
    fn partial(&mut self, document: Document, purpose: Purpose) -> Result<Value, InputError> {
        let fields = self.fields()?;
        self.in_doc_string(|text| valueless::check(text, EmptyValues::Refused))?;
        if let Document::OfKind(kind) = &document {
            self.draft(kind, fields.clone(), purpose);
        }
        let mut leaves = leaves(&fields);
        leaves.sort();
        leaves.dedup();
        for (path, may_be_absent) in leaves {
            let field = Name::Field(document.clone(), path);
            match may_be_absent {
                true => self.facts.push(Fact::Denies(field)),
                false if purpose == Purpose::Pattern => self.facts.push(Fact::Names(field)),
                false => {}
            }
        }
        Ok(fields)
    }

    pub fn manifests(&mut self) -> Result<Vec<Manifest>, InputError> {
        self.in_doc_string(read_manifests).inspect(|manifests| self.note_kinds(manifests))
    }

    /// Reads the manifests in a file, whose path is relative to the feature's folder.
    pub fn manifests_in(&mut self, path: &str) -> Result<Vec<Manifest>, InputError> {
        let text = (self.written.read_file)(path);
        let text = text.map_err(|error| {
            self.error(format!(
                "could not read \"{path}\", which is looked for from the feature's folder: {error}"
            ))
        })?;
        let manifests = read_manifests(&text)
            .map_err(|error| self.error(format!("{path}:{}: {}", error.line, error.message)));
        manifests.inspect(|manifests| self.note_kinds(manifests))
    }

    /// Notes what the manifests require of the scenario, and keeps them for the lint.
    fn note_kinds(&mut self, manifests: &[Manifest]) {
        // Making a namespace takes no controller; only deleting one does.
        for manifest in manifests.iter().filter(|manifest| manifest.object.kind != "Namespace") {
            self.needs.include_kind(&manifest.object.kind);
            self.needs.require_if(manifest.is_for_operator(), Requirement::Role(Role::Operator));
            self.draft(&manifest.object.kind, manifest.body.clone(), Purpose::Object);
            self.note_content(&manifest.object, &manifest.body);
        }
    }

    /// Notes that the step creates these objects. A step that only tests whether the API server
    /// accepts them does not call this.
    pub fn note_made(&mut self, manifests: &[Manifest]) {
        for Manifest { object, body, .. } in manifests {
            self.facts.push(Fact::Makes(object.clone()));
            if object.kind == "ClusterAutoscaler" {
                self.needs.include_cluster_autoscaler(&body["spec"]);
            }
            // A kubelet starts the autoscaler for any pod that asks for its program.
            if containers_in(body).iter().any(|container| container["name"] == AUTOSCALER_PROGRAM) {
                self.facts.push(Fact::StartsAutoscaler);
            }
        }
    }

    /// Keeps an object, patch or pattern for the lint to check.
    pub fn draft(&mut self, kind: &str, body: Value, purpose: Purpose) {
        self.needs.require_if(purpose == Purpose::Object, Requirement::ObjectOf(kind.to_owned()));
        if kind == "CapacityQuota" && purpose != Purpose::Pattern {
            self.needs.include_quota(&body, purpose == Purpose::Patch);
        }
        self.drafts.push(Draft { kind: kind.to_owned(), body, purpose });
    }

    /// Notes the requirements that follow from an object's fields, such as those that some
    /// controller has a timer for.
    pub fn note_content(&mut self, object: &ObjectRef, body: &Value) {
        self.needs.include_pods_of(body);
        self.needs.include_timers_of(&object.kind, body);
        if object.kind == hpa::KIND {
            self.needs.include_hpa(&body["spec"]);
        }
        let waits = body["spec"]["minReadySeconds"].as_u64().is_some_and(|seconds| seconds > 0);
        self.needs.require_if(waits, Requirement::Stake(Stake::Controllers));
    }
}

fn read_manifests(text: &str) -> Result<Vec<Manifest>, InputError> {
    let manifests = Manifest::parse_all(text)?;
    valueless::check(text, EmptyValues::Allowed).map(|()| manifests)
}
