//! Kubernetes events.

use k8s_openapi::api::core::v1::ObjectReference;

use super::{
    Definition, InputError,
    args::Args,
    definition::Built,
    facts::{Driver, Fact, Name},
};
use crate::{
    input::{manifest::ObjectRef, spelling::near_miss},
    judge::{Happening, Sighting},
    k8s::{client::Target, hpa, kinds::GroupKind, object::Object},
    record::{Change, View},
    world::{Requirement, StepError, WallClockCause, World},
};

/// The control plane sends these late and by the wall clock, so a stepped clock could outrun them.
const CONTROL_PLANE_REASONS: [&str; 14] = [
    "Scheduled",
    "FailedScheduling",
    "Preempted",
    "ScalingReplicaSet",
    "ReplicaSetCreateError",
    "SelectingAll",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "FailedCreate",
    "FailedDelete",
    "NoPods",
    "UnmanagedPods",
    "CalculateExpectedPodCountFailed",
    "OwnerRefInvalidNamespace",
];

/// The reasons of upstream's autoscaler.
const AUTOSCALER_REASONS: [&str; 11] = [
    "TriggeredScaleUp",
    "NotTriggerScaleUp",
    "ScaledUpGroup",
    "FailedToScaleUpGroup",
    "ScaleUpTimedOut",
    "ScaleUpFailed",
    "ScaleDown",
    "ScaleDownEmpty",
    "ScaleDownFailed",
    "DeleteUnregistered",
    "MaxNodesTotalReached",
];
const POD_REASONS: [&str; 5] =
    ["Scheduled", "FailedScheduling", "Preempted", "TriggeredScaleUp", "NotTriggerScaleUp"];
const HPA_REASONS: [&str; 9] = [
    "SuccessfulRescale",
    "FailedRescale",
    "FailedGetScale",
    "FailedGetResourceMetric",
    "FailedGetContainerResourceMetric",
    "FailedGetPodsMetric",
    "FailedGetObjectMetric",
    "FailedGetExternalMetric",
    "FailedComputeMetricsReplicas",
];
/// Upstream's autoscaler attaches these to its status ConfigMap.
const GROUP_REASONS: [&str; 4] =
    ["ScaledUpGroup", "FailedToScaleUpGroup", "ScaleUpTimedOut", "ScaleDownEmpty"];
/// The kinds that are neither pods nor their owners.
const POD_LESS_KINDS: [&str; 7] = [
    hpa::KIND,
    "Node",
    "Machine",
    "MachineSet",
    "ClusterAutoscaler",
    "MachineAutoscaler",
    "ConfigMap",
];

/// The reasons of Kubernetes' own controllers and of upstream's autoscaler.
pub fn known_reasons() -> impl Iterator<Item = &'static str> {
    CONTROL_PLANE_REASONS.into_iter().chain(AUTOSCALER_REASONS).chain(HPA_REASONS)
}

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::happening(
            "there is an? {text} event( for {object})?( containing {text})?",
            r#"there is a "NotTriggerScaleUp" event"#,
            "Optionally `for deployment \"web\"` or for any object, which takes in its pods, then \
             optionally `containing \"text\"`",
            |args| event(args, false),
        ),
        Definition::absence(
            "there (is|are) no {text} events?( for {object})?( containing {text})?",
            r#"there is no "ScaleDown" event"#,
            "Optionally `for deployment \"web\"` or for any object, which takes in its pods, then \
             optionally `containing \"text\"`. An object that it names must exist, or have \
             existed",
            |args| event(args, true),
        ),
    ]
}

fn event(args: &mut Args<'_>, is_absence: bool) -> Built {
    let reason = args.needle()?;
    let (object, text) = (args.optional(Args::object), args.optional(Args::needle).transpose()?);
    check_reason(args, &reason, object.as_ref())?;
    let fact = if is_absence { Fact::Denies } else { Fact::Names };
    args.facts.push(fact(Name::EventReason(reason.clone())));
    args.facts.extend(text.clone().map(Name::EventText).map(fact));
    if AUTOSCALER_REASONS.contains(&reason.as_str()) {
        args.facts.push(Fact::Expects(Driver::Autoscaler));
    }
    let is_late = CONTROL_PLANE_REASONS.contains(&reason.as_str());
    args.needs.require_if(is_late, Requirement::WallClock(WallClockCause::ControlPlaneEvents));
    args.happening_or_absence(is_absence, async move |world: &mut World| {
        let target = match &object {
            Some(object) => Some(locate(world, object, is_absence).await?),
            None => None,
        };
        let about = target.as_ref().map(|target| format!(" for {target}")).unwrap_or_default();
        let containing =
            text.as_ref().map(|text| format!(" containing \"{text}\"")).unwrap_or_default();
        let (reason, text) = (reason.clone(), text.clone());
        Ok(Happening::new(format!("{reason} events{about}{containing}"), move |change, view| {
            let Change::Event(event) = change else { return None };
            let involved = &event.involved_object;
            let concerns =
                |target: &Target| is_about(involved, target) || is_pod_of(involved, target, view);
            if !target.as_ref().is_none_or(concerns) {
                return None;
            }
            let [actual, message, name] = [&event.reason, &event.message, &involved.name]
                .map(|field| field.as_deref().unwrap_or_default());
            let shown = format!("{actual} for {name}: {message}");
            let is_match =
                actual == reason && text.as_ref().is_none_or(|text| message.contains(text));
            Some(if is_match { Sighting::Match(shown) } else { Sighting::Near(shown) })
        }))
    })
}

/// Refuses an event that nothing ever sends.
fn check_reason(
    args: &Args<'_>,
    reason: &str,
    object: Option<&ObjectRef>,
) -> Result<(), InputError> {
    let types = ["Normal", "Warning"];
    let kind = object.map(|object| object.kind.as_str());
    let problem = if types.contains(&reason) || near_miss(reason, types).is_some() {
        "is an event's type; name its reason, such as \"FailedScheduling\""
    } else if !reason.chars().all(|it| it.is_alphanumeric() || "_-.:".contains(it)) {
        "is no reason, which is one word; to search an event's message, add `containing \"text\"`"
    } else if HPA_REASONS.contains(&reason) && kind.is_some_and(|kind| kind != hpa::KIND) {
        "events are about HPAs; write `for HPA \"name\"`"
    } else if POD_REASONS.contains(&reason) && kind.is_some_and(|it| POD_LESS_KINDS.contains(&it)) {
        "events are about pods; name a Pod or a workload"
    } else if GROUP_REASONS.contains(&reason) && kind.is_some_and(|kind| kind != "ConfigMap")
        || AUTOSCALER_REASONS.contains(&reason) && matches!(kind, Some("MachineSet" | "Machine"))
    {
        "events are not attached to that kind; remove `for …`, and add `containing \"its name\"`"
    } else {
        return Ok(());
    };
    Err(args.error(format!("\"{reason}\" {problem}")))
}

/// No event is about a misspelt name, so an absence needs an object that exists or once did.
async fn locate(
    world: &mut World,
    object: &ObjectRef,
    must_be_known: bool,
) -> Result<Target, StepError> {
    let target = world.objects().locate(object).await?;
    if must_be_known && !world.view().objects_ever.contains(&(target.kind(), target.key.clone())) {
        return Err(StepError::missing(format!("there is no {target}")));
    }
    Ok(target)
}

fn is_about(involved: &ObjectReference, target: &Target) -> bool {
    let is_in_scope = target.key.namespace.is_empty()
        || involved.namespace.as_ref() == Some(&target.key.namespace);
    is_in_scope
        && involved.kind.as_ref() == Some(&target.resource.kind)
        && is_of_group(involved, target)
        && involved.name.as_ref() == Some(&target.key.name)
}

/// A reference with no `apiVersion`, as some recorders write for nodes, may be to any group.
fn is_of_group(involved: &ObjectReference, target: &Target) -> bool {
    let version = involved.api_version.as_deref().filter(|version| !version.is_empty());
    version.is_none_or(|version| {
        GroupKind::from_api_version(version, &target.resource.kind) == target.kind()
    })
}

fn is_pod_of(involved: &ObjectReference, Target { resource, key }: &Target, view: &View) -> bool {
    if involved.kind.as_deref() != Some("Pod")
        || involved.namespace.as_ref() != Some(&key.namespace)
    {
        return false;
    }
    let (name, is_deployment) =
        (key.name.as_str(), GroupKind::from(resource).to_string() == "Deployment");
    match involved.uid.as_ref().and_then(|uid| view.pods_ever.get(uid)) {
        Some(pod) if is_deployment => match view.deployment(key) {
            Ok(deployment) => View::belongs(pod, deployment),
            Err(_) => pod.owner_named("ReplicaSet").and_then(stem) == Some(name),
        },
        Some(pod) => pod.owner_named(&resource.kind) == Some(name),
        // An event can overtake its pod, which has the name of its owner and one suffix.
        None if POD_LESS_KINDS.contains(&resource.kind.as_str()) || resource.kind == "Pod" => false,
        None => {
            let owner = involved.name.as_deref().and_then(stem);
            (if is_deployment { owner.and_then(stem) } else { owner }) == Some(name)
        }
    }
}

fn stem(name: &str) -> Option<&str> {
    Some(name.rsplit_once('-')?.0)
}
