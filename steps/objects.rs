//! Steps that apply, patch, delete and check Kubernetes objects of any kind.

use std::collections::BTreeSet;

use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{
    Definition, Step,
    args::Args,
    definition::BuildResult,
    facts::{Document, Fact, Name, TestedComponent},
    subset::difference,
};
use crate::{
    input::{
        manifest::{Manifest, ObjectRef},
        placement::{self, Start},
        schema::STATUS_PATCH,
    },
    judge::{Failure, Reading, State, StepCheck},
    k8s::{client::KubeError, names::annotation::STARTS_ON},
    sys::error::describe,
    world::{StepError, StepResult, World},
};

/// The phrases with which the API server reports a field that is not in the schema.
const UNKNOWN_FIELD: [&str; 2] = ["field not declared in schema", "unknown field"];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(these objects|this object)",
            "these objects:",
            "Any manifests, CRDs too. An unknown field is an error. A workload can say \
             [where its pods start](world.md#pods-that-start-in-place)",
            |args| args.manifests().and_then(|manifests| apply(args, manifests)),
        )
        .with_doc_string(),
        Definition::action(
            "the objects? in {text}",
            r#"the objects in "budget.yaml""#,
            "The path is relative to the feature",
            |args| {
                let path = args.text();
                args.manifests_in(&path).and_then(|manifests| apply(args, manifests))
            },
        ),
        Definition::action(
            "{object} is patched with",
            r#"MachineSet "a" is patched with:"#,
            "A merge patch, for any kind. A status cannot be patched",
            |args| {
                let object = args.object();
                let patch = args.patch(&object.kind)?;
                args.note_content(&object, &patch);
                if object.kind == "ClusterAutoscaler" {
                    args.needs.include_cluster_autoscaler(&patch["spec"]);
                }
                Step::new(async move |world| {
                    world.objects().patch(&object, patch.clone()).await?;
                    require_status(world, &object, &patch).await
                })
            },
        )
        .with_doc_string(),
        Definition::action(
            "{object} is deleted( in the {foreground})?",
            r#"ClusterAutoscaler "default" is deleted"#,
            "Any kind. Also `… is deleted in the foreground`",
            |args| {
                let object = args.object();
                let params = args
                    .optional(Args::word)
                    .map_or(DeleteParams::background(), |_| DeleteParams::foreground());
                Step::new(async move |world| world.objects().delete(&object, &params).await)
            },
        ),
        Definition::state(
            "{object} matches",
            r#"MachineSet "a" matches:"#,
            "Any kind. Maps are subsets, each listed element must match some element of the \
             list, `[]` and `{}` mean empty, and `null` means absent",
            matches,
        )
        .with_doc_string(),
        Definition::state(
            "{object} {exists|does not exist}",
            r#"MachineSet "a" exists"#,
            "Or `does not exist`",
            exists,
        ),
        Definition::happening(
            "(these objects are|this object is) rejected with {text}",
            r#"these objects are rejected with "Invalid value":"#,
            "Applies them, and expects the API server to refuse each",
            rejected,
        )
        .with_doc_string(),
        Definition::happening(
            "(these objects|this object) would be accepted with (no warning|the warning {text})",
            r#"these objects would be accepted with the warning "nvidia.com/gpu":"#,
            "Or `with no warning`. A dry run of each, which stores nothing",
            accepted,
        )
        .with_doc_string(),
    ]
}

fn apply(args: &mut Args<'_>, manifests: Vec<Manifest>) -> BuildResult {
    let mut nodes = BTreeSet::new();
    for manifest in &manifests {
        let starts = placement::of(manifest).map_err(|error| {
            args.error(format!(
                "the annotation {STARTS_ON} of {}: {error}",
                manifest.object.label()
            ))
        })?;
        nodes.extend(starts.into_iter().filter_map(|start| match start {
            Start::On(node) => Some(node),
            Start::Anywhere | Start::Pending => None,
        }));
    }
    args.note_made(&manifests);
    args.facts.extend(nodes.into_iter().map(Fact::NamesNode));
    Step::new(async move |world| world.groups().apply_with_pods_in_place(&manifests).await)
}

/// Fails if the patch set a `status` and the API server dropped it. The lint refuses a status for
/// the kinds that it knows, but some CRDs accept one and others drop it.
async fn require_status(world: &mut World, object: &ObjectRef, patch: &Value) -> StepResult {
    let Some(status) = patch.get("status") else { return Ok(()) };
    let (_, patched) = world.objects().require(object).await?;
    difference(status, &patched["status"])
        .map_or(Ok(()), |_| Err(StepError::Invalid(STATUS_PATCH.to_owned())))
}

fn matches(args: &mut Args<'_>) -> BuildResult {
    let object = args.object();
    let wanted = args.pattern(Document::OfKind(object.kind.clone()))?;
    args.prepared_state(async move |world: &mut World| {
        let (target, wanted) = (world.objects().locate(&object).await?, wanted.clone());
        Ok(State::new(format!("{target} has {wanted}"), move |view| {
            let mut actual = json!(
                view.object(&target.kind(), &target.key)
                    .ok_or_else(|| format!("there is no {target}"))?
            );
            // The API server omits `apiVersion` and `kind` from the items of a list.
            (actual["apiVersion"], actual["kind"]) =
                (json!(target.resource.api_version), json!(target.resource.kind));
            let difference = difference(&wanted, &actual);
            Ok(Reading {
                holds: difference.is_none(),
                seen: difference.unwrap_or_else(|| "it matches".to_owned()),
            })
        }))
    })
}

fn exists(args: &mut Args<'_>) -> BuildResult {
    let (object, wanted) = (args.possible_object(), args.word() == "exists");
    let named = object.clone();
    args.facts.push(if wanted { Fact::Awaits(named) } else { Fact::Denies(Name::Object(named)) });
    let words = |exists| if exists { "exists" } else { "does not exist" };
    args.prepared_state(async move |world: &mut World| {
        let target = world.objects().locate(&object).await?;
        Ok(State::new(format!("{target} {}", words(wanted)), move |view| {
            let exists = view.object(&target.kind(), &target.key).is_some();
            Ok(Reading { holds: exists == wanted, seen: format!("it {}", words(exists)) })
        }))
    })
}

/// Builds the step that applies each object and expects the API server to reject it.
fn rejected(args: &mut Args<'_>) -> BuildResult {
    let (text, manifests) = (args.needle()?, args.manifests()?);
    args.deadline()?;
    // These objects are invalid on purpose, so the lint must not check them.
    args.drafts.clear();
    args.facts.extend(manifests.iter().map(|manifest| Fact::Tries(manifest.object.clone())));
    Step::new(async move |world| {
        for manifest in &manifests {
            let seen = match world.objects().apply(manifest).await?.map_err(refusal) {
                Ok(()) => "it was accepted".to_owned(),
                Err(message) => match message? {
                    message if is_for_a_typo(&message, &text, world) => {
                        return Err(StepError::Invalid(format!(
                            "the object is rejected for a misspelt field: {message}"
                        )));
                    }
                    message if message.contains(&text) => continue,
                    message => format!("it was rejected with: {message}"),
                },
            };
            return Err(wrong_answer(manifest, &format!("rejected with \"{text}\""), seen));
        }
        Ok(())
    })
}

/// Whether the refusal is for an unknown field that the step does not ask about.
fn is_for_a_typo(message: &str, text: &str, world: &World) -> bool {
    let is_whole = |(place, _): (usize, &str)| {
        !message[place + text.len()..].starts_with(char::is_alphanumeric)
    };
    // A subject's own CRD may lack a real field. That is the subject's fault, and not a typo.
    let is_ours = world.testbed.components.subject.manifests.is_empty() || message.contains(text);
    UNKNOWN_FIELD.iter().any(|sign| message.contains(sign))
        && is_ours
        && !message.match_indices(text).any(is_whole)
}

fn accepted(args: &mut Args<'_>) -> BuildResult {
    let (text, manifests) = (args.optional(Args::needle).transpose()?, args.manifests()?);
    args.deadline()?;
    args.facts.extend(manifests.iter().map(|manifest| Fact::Tries(manifest.object.clone())));
    if manifests.iter().any(Manifest::is_for_operator) {
        args.facts.push(Fact::Expects(TestedComponent::Webhooks));
    }
    let wanted =
        text.as_ref().map_or("no warning".to_owned(), |it| format!("the warning \"{it}\""));
    Step::new(async move |world| {
        for manifest in &manifests {
            let seen = match (world.objects().dry_run(manifest).await?.map_err(refusal), &text) {
                (Ok(warnings), None) if warnings.is_empty() => continue,
                (Ok(warnings), Some(text)) if warnings.iter().any(|it| it.contains(text)) => {
                    continue;
                }
                (Ok(warnings), _) if warnings.is_empty() => "no warning".to_owned(),
                (Ok(warnings), _) => format!("the warning {}", warnings.join("; ")),
                (Err(message), _) => format!("it was rejected with: {}", message?),
            };
            return Err(wrong_answer(manifest, &format!("accepted with {wanted}"), seen));
        }
        Ok(())
    })
}

/// Extracts the API server's reason for rejecting an object. Any other error leaves the step with
/// no verdict.
fn refusal(error: KubeError) -> Result<String, StepError> {
    let message = error.status().map_or_else(|| describe(&error), |status| status.message.clone());
    match StepError::from_scenario_write(error) {
        StepError::Invalid(_) => Ok(message),
        no_answer => Err(no_answer),
    }
}

fn wrong_answer(Manifest { object, .. }: &Manifest, wanted: &str, seen: String) -> StepError {
    let expected = format!("that {} \"{}\" is {wanted}", object.kind, object.name);
    Failure::new(StepCheck::Answer, expected, seen).into()
}
