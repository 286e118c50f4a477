//! Steps that check Kubernetes events.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;

use super::{
    Definition, InputError,
    args::Args,
    definition::BuildResult,
    facts::{Fact, Name, TestedComponent},
};
use crate::{
    input::{manifest::ObjectRef, spelling::near_miss},
    judge::{Happening, Sighting},
    k8s::{client::Target, hpa, kinds::GroupKind, object::Object, workload::is_of_deployment},
    participants::Stake,
    record::{Change, View},
    world::{Requirement, StepError, World},
};

/// The event reasons of the control plane. It sends these events after the changes that they tell of,
/// so a stepped clock must watch its threads, or it could outrun them.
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

/// The event reasons of the upstream Cluster Autoscaler.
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
/// The reasons of events that are always about a pod.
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
/// The reasons of events about node groups, which upstream attaches to its status ConfigMap.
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

/// The event reasons of Kubernetes' own controllers and of the upstream Cluster Autoscaler.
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

fn event(args: &mut Args<'_>, is_absence: bool) -> BuildResult {
    let reason = args.needle()?;
    let (object, text) = (args.optional(Args::object), args.optional(Args::needle).transpose()?);
    check_reason(args, &reason, object.as_ref())?;
    let fact = if is_absence { Fact::Denies } else { Fact::Names };
    args.facts.push(fact(Name::EventReason(reason.clone())));
    args.facts.extend(text.clone().map(Name::EventText).map(fact));
    if AUTOSCALER_REASONS.contains(&reason.as_str()) {
        args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
    }
    let is_late = CONTROL_PLANE_REASONS.contains(&reason.as_str());
    args.needs.require_if(is_late, Requirement::Stake(Stake::Programs));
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

/// Refuses a malformed reason, or a reason that is never reported for the object's kind.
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

/// Resolves the object that an event is about. An absence sets `must_be_known`, so that the object
/// must exist or have existed: a misspelt name has no events, and would always pass.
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
        && is_of_api_group(involved, target)
        && involved.name.as_ref() == Some(&target.key.name)
}

/// Whether the reference is to the target's API group. A reference with no `apiVersion`, as some
/// recorders write for nodes, matches any group.
fn is_of_api_group(involved: &ObjectReference, target: &Target) -> bool {
    let version = involved.api_version.as_deref().filter(|version| !version.is_empty());
    version.is_none_or(|version| {
        GroupKind::from_api_version(version, &target.resource.kind) == target.kind()
    })
}

/// Whether the event's object is a pod that belongs to the target workload.
fn is_pod_of(involved: &ObjectReference, Target { resource, key }: &Target, view: &View) -> bool {
    if involved.kind.as_deref() != Some("Pod")
        || involved.namespace.as_ref() != Some(&key.namespace)
    {
        return false;
    }
    let (name, kind) = (key.name.as_str(), GroupKind::from(resource));
    let (is_deployment, is_namesake) =
        (kind.to_string() == "Deployment", kind.to_string() != kind.kind);
    match involved.uid.as_ref().and_then(|uid| view.pods_ever.get(uid)) {
        Some(pod) if is_deployment => match view.deployment(key) {
            Ok(deployment) => is_of_deployment(pod, deployment),
            Err(_) => pod.owner_named("ReplicaSet").and_then(strip_name_suffix) == Some(name),
        },
        Some(pod) => pod.owner_references().iter().any(|owner| {
            owner.name == name
                && GroupKind::from_api_version(&owner.api_version, &owner.kind) == kind
        }),
        None if is_namesake => false,
        // An event can arrive before its pod is recorded, so derive the owner from the pod's name,
        // which is the owner's name and one suffix.
        None if POD_LESS_KINDS.contains(&resource.kind.as_str()) || resource.kind == "Pod" => false,
        None => {
            let owner = involved.name.as_deref().and_then(strip_name_suffix);
            (if is_deployment { owner.and_then(strip_name_suffix) } else { owner }) == Some(name)
        }
    }
}

/// Strips the last `-suffix` from a generated name, which leaves the name of the owner.
fn strip_name_suffix(name: &str) -> Option<&str> {
    Some(name.rsplit_once('-')?.0)
}
