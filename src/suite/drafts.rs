//! What the objects that a scenario spells out ask of the simulation.

use super::Scenario;
use crate::{
    input::schema::{Draft, Purpose},
    k8s::crds::{unreported_field, unsimulated_field},
};

impl Scenario {
    /// Why the scenario must be skipped, if it relies on a real field that is not simulated.
    pub fn unsimulated_field(&self) -> Option<String> {
        self.drafts().find_map(|(line, Draft { kind, body, purpose })| {
            let field = match purpose {
                Purpose::Pattern => unreported_field(kind, body),
                Purpose::Object | Purpose::Patch => unsimulated_field(kind, body),
            };
            Some(format!("line {line} uses a {kind}'s {}, which is real but not simulated", field?))
        })
    }

    pub fn makes_kind(&self, kind: &str) -> bool {
        self.drafts().any(|(_, draft)| draft.purpose == Purpose::Object && draft.kind == kind)
    }

    /// Each draft, with the line of its step.
    pub(super) fn drafts(&self) -> impl Iterator<Item = (usize, &Draft)> {
        let steps = self.steps.iter();
        steps.flat_map(|placed| placed.step.drafts.iter().map(|draft| (placed.line, draft)))
    }
}
