//! Finding gaps: what a real cluster would have done in a scenario, and the harness does not
//! simulate.

use k8s_openapi::api::core::v1::Pod;

use crate::{
    input::manifest::ObjectRef,
    judge::{CheckId, Count, Failure, StepCheck},
    k8s::{
        kinds::GroupKind,
        object::{Key, Object},
        pod::PodExt,
    },
    record::{Reflectors, View},
    sim::bmc::AddressError,
    steps::{
        Step,
        facts::{Fact, Name},
    },
    time::Pace,
    world::Needs,
};

/// Describes a gap that makes the failure of this step meaningless, if there is one.
pub fn find(
    view: &View,
    failed: &Step,
    failure: &Failure,
    needs: &Needs,
    pace: Pace,
) -> Option<String> {
    // An autoscaler that is told to bypass a scheduler must serve its pods though it does not run.
    let is_bypassed = |pod: &Pod| {
        let lists = needs.settings().filter(|(_, it)| it.name == "bypassed-scheduler-names");
        let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
        lists.flat_map(|(_, it)| it.value.split(',')).any(|name| Some(name) == scheduler)
    };
    let waiting = view.pods_ever.values().filter(|it| it.node_name().is_none());
    let awaits_bypassed = waiting.clone().any(|pod| is_bypassed(pod));
    let lacks_nodes = failed.facts.iter().any(|fact| match fact {
        Fact::AwaitsSize(name, Count::Exactly(least) | Count::AtLeast(least), _) => {
            view.group(name).is_ok_and(|group| (group.size as usize) < *least)
        }
        _ => false,
    });
    let is_named = |pod: &Pod| {
        let mut workloads = named(failed).filter_map(|it| {
            let kind = GroupKind::new(it.group.as_ref()?, it.bare_kind());
            view.workload(&kind, &it.presumed_key()).ok()
        });
        workloads.any(|workload| workload.owns(pod))
    };
    (waiting
        .filter(|pod| (lacks_nodes && !awaits_bypassed) || is_named(pod))
        .find_map(|pod| other_scheduler(pod)))
    .or_else(|| view.pods().filter(|pod| is_named(pod)).find_map(closed_gate))
    .or_else(|| {
        // A back-off can only make a step wait in vain, and only until the next pod is made.
        let has_waited = matches!(failure.check, CheckId::Step { check: StepCheck::Reached, .. });
        let is_replaced = view.pods().any(|pod| is_named(pod) && pod.is_unschedulable());
        let ever =
            view.pods_ever.values().filter(|_| pace.scale() > 1 && has_waited && !is_replaced);
        ever.filter(|pod| is_named(pod)).find_map(|pod| job_in_backoff(pod))
    })
    .or_else(|| host_without_server(failed, view))
}

/// Describes a pod that waits for a PersistentVolumeClaim which no step has made, if any.
pub fn missing_claim(view: &View) -> Option<String> {
    let is_missing = |pod: &&Pod| {
        scheduler_says(pod, "persistentvolumeclaim \"") && scheduler_says(pod, "\" not found")
    };
    let pod =
        view.pods().filter(|pod| pod.owner_named("StatefulSet").is_none()).find(is_missing)?;
    Some(format!("pod {} waits for a claim that no step has made; add the claim", pod.name()))
}

/// Describes a claim that a pod waits for, and whose class no step has made, if any.
pub fn missing_class(reflectors: &Reflectors, view: &View) -> Option<String> {
    view.pods().find(|pod| scheduler_says(pod, "unbound immediate"))?;
    reflectors.claims.all().iter().find_map(|claim| {
        let spec = claim.spec.as_ref().filter(|spec| spec.volume_name.is_none())?;
        let class = spec.storage_class_name.as_ref().filter(|name| !name.is_empty())?;
        reflectors.storage_classes.get("", class).is_none().then(|| {
            format!(
                "claim {} waits for the StorageClass \"{class}\", which no step has made; add the \
                 class, or remove storageClassName",
                claim.name()
            )
        })
    })
}

fn scheduler_says(pod: &Pod, text: &str) -> bool {
    let refusal = pod.condition("PodScheduled").and_then(|it| it.message.as_deref());
    refusal.is_some_and(|message| message.contains(text))
}

/// The objects that a step names.
fn named(step: &Step) -> impl Iterator<Item = &ObjectRef> {
    step.facts.iter().filter_map(|fact| match fact {
        Fact::Names(Name::Object(object)) => Some(object),
        _ => None,
    })
}

fn other_scheduler(pod: &Pod) -> Option<String> {
    let other =
        pod.spec.as_ref()?.scheduler_name.as_deref().filter(|it| *it != "default-scheduler")?;
    Some(format!("pod {} waits for the scheduler {other}, which does not run", pod.name()))
}

fn closed_gate(pod: &Pod) -> Option<String> {
    let gate = pod.readiness_gates().find(|gate| pod.condition(gate).is_none())?;
    pod.is_running().then(|| {
        format!(
            "pod {} waits for its readiness gate {gate}, whose controller does not run; \
             the step `… becomes ready` opens it",
            pod.name()
        )
    })
}

/// The Job controller replaces a pod that has failed only after 10 seconds of real time or more.
fn job_in_backoff(pod: &Pod) -> Option<String> {
    (pod.owner_named("Job").is_some() && pod.phase() == "Failed").then(|| {
        format!(
            "pod {} has failed, and on the scaled clock its Job's back-off keeps the real time; \
             run it with --time-scale 1",
            pod.name()
        )
    })
}

/// Describes a host that the failed step depends on, and whose BMC is not a simulated one.
fn host_without_server(failed: &Step, view: &View) -> Option<String> {
    let foreign = AddressError::Foreign.to_string();
    let is_awaited = |key: &Key| {
        named(failed).any(|it| it.presumed_key() == *key)
            || view.machines().any(|machine| machine.error_message().is_some())
    };
    let (key, _) = view.hosts.iter().find(|(key, host)| {
        host.status.as_ref().is_some_and(|it| it.error_message.contains(&foreign))
            && is_awaited(key)
    })?;
    Some(format!(
        "host \"{0}\" comes from a manifest and has a registration error, since no simulated server \
         answers at its BMC's address; add `host \"{0}\" is given a simulated BMC`",
        key.name
    ))
}
