//! Gathering a scenario's needs from its tags and its steps.

use super::PlacedStep;
use crate::{
    cluster::Version,
    input::{
        manifest::kind_defined_by,
        schema::{Draft, Purpose},
    },
    k8s::crds::{unreported_field, unsimulated_field},
    participants::Stake,
    providers::Provider,
    steps::facts::{Fact, Name},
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
    let drafts = steps.iter().flat_map(|placed| &placed.step.drafts);
    let own_kinds: Vec<_> =
        drafts.filter_map(|it| Some(kind_defined_by(&it.body)?.to_string())).collect();
    for placed in steps {
        let mut of_step = placed.step.needs.clone();
        // A kind whose CRD the scenario applies is the scenario's own, and no provider's.
        let owners = named_kinds(placed).filter(|kind| own_kinds.iter().any(|own| own == kind));
        for provider in owners.filter_map(Provider::of_kind).filter(|it| !(it.crds)().is_empty()) {
            of_step.waive(&Requirement::Provider(provider));
        }
        needs.include(&of_step);
    }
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

/// The kinds of the objects that the step makes or names.
fn named_kinds(placed: &PlacedStep) -> impl Iterator<Item = &str> {
    placed.step.facts.iter().filter_map(|fact| match fact {
        Fact::Makes(object)
        | Fact::Tries(object)
        | Fact::Awaits(object)
        | Fact::Names(Name::Object(object))
        | Fact::Denies(Name::Object(object)) => Some(object.kind.as_str()),
        _ => None,
    })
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
