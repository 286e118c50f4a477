//! Kubernetes events.

use k8s_openapi::api::core::v1::ObjectReference;

use super::{Definition, args::Args, definition::Built};
use crate::{
    api::{kube::Target, manifest::ObjectRef, object::Key},
    record::{Change, View},
    world::{
        StepError, World,
        judge::{Happening, Sighting},
    },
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

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::happening(
            "there is an? {text} event( for {object})?( containing {text})?",
            r#"there is a "NotTriggerScaleUp" event"#,
            "Optionally `for deployment \"web\"` (it and its pods) or for any object, then \
             optionally `containing \"text\"`",
            |args| event(args, false),
        ),
        Definition::absence(
            "there (is|are) no {text} events?( for {object})?( containing {text})?",
            r#"there is no "ScaleDown" event"#,
            "Optionally `for deployment \"web\"` (it and its pods) or for any object, then \
             optionally `containing \"text\"`. An object that it names must exist, or have \
             existed",
            |args| event(args, true),
        ),
    ]
}

fn event(args: &mut Args<'_>, is_absence: bool) -> Built {
    let reason = args.needle()?;
    let with_pods = args.written.text.contains(" for deployment \"");
    let (object, text) = (args.optional(Args::object), args.optional(Args::needle).transpose()?);
    args.needs.wall_clock |= CONTROL_PLANE_REASONS.contains(&reason.as_str());
    args.happening_or_absence(is_absence, async move |world: &mut World| {
        let target = match &object {
            Some(object) => Some(locate(world, object, is_absence || with_pods).await?),
            None => None,
        };
        let about = target.as_ref().map(|target| format!(" for {target}")).unwrap_or_default();
        let containing =
            text.as_ref().map(|text| format!(" containing \"{text}\"")).unwrap_or_default();
        let (reason, text) = (reason.clone(), text.clone());
        Ok(Happening::new(format!("{reason} events{about}{containing}"), move |change, view| {
            let Change::Event(event) = change else { return None };
            let involved = &event.involved_object;
            let concerns = |target: &Target| {
                is_about(involved, target) || (with_pods && is_pod_of(involved, &target.key, view))
            };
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

/// No event is about a misspelt name, so an absence needs an object that exists or once did.
async fn locate(
    world: &mut World,
    object: &ObjectRef,
    must_be_known: bool,
) -> Result<Target, StepError> {
    let target = world.locate(object).await?;
    if must_be_known
        && !world.view().objects_ever.contains(&(target.resource.kind.clone(), target.key.clone()))
    {
        return Err(StepError::missing(format!("there is no {target}")));
    }
    Ok(target)
}

fn is_about(involved: &ObjectReference, target: &Target) -> bool {
    let is_in_scope = target.key.namespace.is_empty()
        || involved.namespace.as_ref() == Some(&target.key.namespace);
    is_in_scope
        && involved.kind.as_ref() == Some(&target.resource.kind)
        && involved.name.as_ref() == Some(&target.key.name)
}

fn is_pod_of(involved: &ObjectReference, deployment: &Key, view: &View) -> bool {
    let pod = involved.uid.as_ref().and_then(|uid| view.pods_ever.get(uid));
    // An event can overtake its pod; the pod's name is then the deployment's and two suffixes.
    let by_name = || {
        involved.name.as_ref().and_then(|name| name.rsplitn(3, '-').nth(2))
            == Some(&deployment.name)
    };
    involved.kind.as_deref() == Some("Pod")
        && involved.namespace.as_ref() == Some(&deployment.namespace)
        && pod
            .zip(view.deployment(deployment).ok())
            .map_or_else(by_name, |(pod, deployment)| View::belongs(pod, deployment))
}
