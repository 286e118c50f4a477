//! What `lint` finds beyond what every run checks first. A run leaves these to its cluster, which
//! may be newer than the schemas that we carry.

use std::collections::HashSet;

use super::Scenario;
use crate::{
    api::{manifest::CRD, schema::Schemas},
    subject::{Subject, owner_of_capability},
    text::Problem,
};

/// Unknown fields, and values of the wrong type.
pub fn object_problems(scenarios: &[Scenario], subject: &Subject) -> Vec<Problem> {
    let (mut problems, mut schemas, mut checked) = (Vec::new(), Schemas::default(), HashSet::new());
    for scenario in scenarios {
        let drafts = || {
            scenario
                .steps
                .iter()
                .flat_map(|placed| placed.step.drafts.iter().map(|draft| (placed.line, draft)))
        };
        let of_subject =
            subject.manifests.iter().map(|manifest| (&manifest.object.kind, &manifest.body));
        let crds = drafts().map(|(_, draft)| (&draft.kind, &draft.body)).chain(of_subject);
        let own_kinds: Vec<_> = crds
            .filter(|(kind, _)| *kind == CRD)
            .map(|(_, body)| &body["spec"]["names"]["kind"])
            .collect();
        for (line, draft) in
            drafts().filter(|(_, draft)| !own_kinds.iter().any(|kind| **kind == *draft.kind))
        {
            let news = schemas
                .check(draft)
                .into_iter()
                .filter(|message| checked.insert((&scenario.file, line, message.clone())));
            problems.extend(news.map(|message| Problem {
                file: scenario.file.clone(),
                line: Some(line),
                message,
            }));
        }
    }
    problems
}

/// What is allowed, and likely a slip.
pub fn doubts(scenarios: &[Scenario], subject: &Subject) -> Vec<Problem> {
    let mut doubts = Vec::new();
    for scenario in scenarios {
        let is_unknown =
            |name: &&str| owner_of_capability(name).is_none() && !subject.has_capability(name);
        doubts.extend(scenario.tagged("requires").filter(is_unknown).map(|name| Problem {
            file: scenario.file.clone(),
            line: Some(scenario.line),
            message: format!("the capability {name} is unknown, so this scenario would be unsupported; check its spelling, or give the --subject that claims it"),
        }));
    }
    doubts
}
