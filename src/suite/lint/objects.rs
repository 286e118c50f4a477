//! Finding unknown kinds and fields, and values of the wrong type, in the YAML of steps.

use std::{collections::HashSet, sync::Arc};

use super::Notes;
use crate::{
    input::{
        manifest::{CRD, ObjectRef, kind_defined_by},
        schema::Schemas,
    },
    k8s::kinds,
    steps::{Step, facts::Fact},
    subject::Subject,
    suite::Scenario,
};

#[derive(Default)]
pub struct Checker {
    schemas: Schemas,
    /// The steps that have passed, each with the custom kinds that were exempt. Many scenarios may
    /// share a step with large manifests, which is then checked only once.
    passed: HashSet<(*const Step, Vec<String>)>,
}

impl Checker {
    pub fn check(&mut self, scenario: &Scenario, subject: &Subject, notes: &mut Notes<'_>) {
        let drafts = scenario.steps.iter().flat_map(|placed| &placed.step.drafts);
        let of_subject = subject.manifests.iter().map(|it| (&it.object.kind, &it.body));
        // A kind whose CRD the scenario or the subject brings may have other fields than ours.
        let own_kinds: Vec<_> = (drafts.map(|draft| (&draft.kind, &draft.body)).chain(of_subject))
            .filter(|(kind, _)| *kind == CRD)
            .filter_map(|(_, body)| Some(kind_defined_by(body)?.to_string()))
            .collect();
        warn_of_unserved_kinds(scenario, subject, notes);
        for placed in scenario.steps.iter().filter(|placed| !placed.step.drafts.is_empty()) {
            let key = (Arc::as_ptr(&placed.step), own_kinds.clone());
            if self.passed.contains(&key) {
                continue;
            }
            let drafts = placed.step.drafts.iter().filter(|it| !own_kinds.contains(&it.kind));
            let errors: Vec<_> = drafts.flat_map(|draft| self.schemas.check(draft)).collect();
            self.passed.extend(errors.is_empty().then_some(key));
            errors.into_iter().for_each(|error| notes.error(placed.line, error));
        }
    }
}

/// Warns of an object whose API group belongs neither to Kubernetes, nor to a CRD that the harness,
/// a provider, the subject or the scenario brings.
fn warn_of_unserved_kinds(scenario: &Scenario, subject: &Subject, notes: &mut Notes<'_>) {
    if scenario.facts().any(|(_, fact)| matches!(fact, Fact::RunsOwnCode)) {
        return;
    }
    let bodies = scenario.drafts().map(|(_, draft)| &draft.body);
    let of_providers: Vec<_> =
        scenario.needs.providers().iter().flat_map(|it| (it.crds)()).collect();
    let of_providers: HashSet<_> = of_providers.iter().filter_map(kind_defined_by).collect();
    let brought = (bodies.chain(subject.manifests.iter().map(|it| &it.body)))
        .filter_map(|body| Some(kind_defined_by(body)?.group));
    let brought: HashSet<_> = brought.collect();
    for (line, fact) in scenario.facts() {
        if let Fact::Makes(object @ ObjectRef { group: Some(group), .. }) = fact
            && group.contains('.')
            && !group.ends_with(".k8s.io")
            && kinds::default_group(object.bare_kind()) != Some(group)
            && !brought.contains(group)
            && !of_providers.contains(&kinds::GroupKind::new(group, object.bare_kind()))
        {
            notes.warn(line, format!(
                "only an existing cluster can have the kind {}.{group}; elsewhere, apply its CRD \
                 first, and mind that no controller acts on it",
                object.bare_kind()
            ));
        }
    }
}
