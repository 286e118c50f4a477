//! Gathering a scenario's needs from its tags and its steps.

use super::PlacedStep;
use crate::{
    cluster::Version,
    input::schema::{Draft, Purpose},
    k8s::crds::{unreported_field, unsimulated_field},
    participants::Stake,
    subject::FixedTimer,
    world::{Needs, Requirement},
};

/// Combines the requirements of a scenario's tags and steps. `since` is the latest version that its
/// `@since-kubernetes:` tags name.
pub fn gather(tags: &[String], since: Option<Version>, steps: &[PlacedStep]) -> Needs {
    let tagged = |prefix| tags.iter().filter_map(move |tag| tag.strip_prefix(prefix));
    let mut needs = Needs::default();
    for name in tagged("requires:") {
        needs.require(Requirement::Capability(name.to_owned()));
    }
    steps.iter().for_each(|placed| needs.include(&placed.step.needs));
    for name in tagged("timer:") {
        needs.require(match FixedTimer::named(name) {
            Some(timer) => Requirement::FixedTimer(timer),
            None => Requirement::DefaultTimer(name.to_owned()),
        });
    }
    needs.require_if(
        steps.iter().any(awaits_progress_deadline),
        Requirement::Stake(Stake::Controllers),
    );
    let rest = [since.map(Requirement::Kubernetes), steps.iter().find_map(first_unsimulated_field)];
    rest.into_iter().flatten().for_each(|requirement| needs.require(requirement));
    needs
}

/// Whether the step asks about a Deployment's conditions, one of which changes when its progress
/// deadline passes.
fn awaits_progress_deadline(placed: &PlacedStep) -> bool {
    let mut drafts = placed.step.drafts.iter().filter(|draft| draft.purpose == Purpose::Pattern);
    drafts.any(|draft| draft.kind == "Deployment" && !draft.body["status"]["conditions"].is_null())
}

/// Finds the first field in the step's YAML that the simulators do not act on or report.
///
/// The step cannot note this itself: the requirement holds a line, and one parsed step is shared by
/// all lines with the same text.
fn first_unsimulated_field(placed: &PlacedStep) -> Option<Requirement> {
    placed.step.drafts.iter().find_map(|Draft { kind, body, purpose }| {
        let field = match purpose {
            Purpose::Pattern => unreported_field(kind, body),
            Purpose::Object | Purpose::Patch => unsimulated_field(kind, body),
        }?;
        Some(Requirement::UnsimulatedField { line: placed.line, kind: kind.clone(), field })
    })
}
