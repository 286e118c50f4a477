//! Finding gaps: what a real cluster would have done in a scenario, and the harness does not
//! simulate.

use std::sync::Arc;

use k8s_openapi::api::{
    core::v1::{Container, PersistentVolume, PersistentVolumeClaim, Pod, Volume},
    storage::v1::StorageClass,
};

use super::changes;
use crate::{
    input::schema::{Draft, Purpose},
    judge::Count,
    k8s::{
        kinds::GroupKind,
        object::{Key, Object},
        pod::PodExt,
        quantity::Amount,
    },
    record::{Change, Entry, View},
    sim::bmc::AddressError,
    steps::{
        Step,
        facts::{Fact, Name},
    },
    time::timeouts::SLOW_POD_STOP,
};

/// Describes a gap that makes the verdict meaningless, if there is one. `failed` is the step that
/// has failed, or `None` after a pass.
pub fn find(entries: &[Arc<Entry>], view: &View, failed: Option<&Step>) -> Option<String> {
    let waiting = || view.pods_ever.values().map(Arc::as_ref).filter(|it| it.node_name().is_none());
    // This pod fits no node, so even "the group does not grow" would hold for the wrong reason.
    if let Some(pod) = waiting().filter(|pod| asks_for_disk(pod)).min_by_key(|pod| pod.name()) {
        return Some(format!(
            "pod {} requests ephemeral-storage, which simulated nodes do not have",
            pod.name()
        ));
    }
    let Some(failed) = failed else {
        // With nothing to bind it to, the claim would wait in a real cluster too.
        let could_bind = [GroupKind::of::<StorageClass>(), GroupKind::of::<PersistentVolume>()]
            .map(|it| view.objects_of(&it).count())
            != [0, 0];
        return waiting()
            .filter(|pod| could_bind && scheduler_says(pod, "unbound immediate"))
            .find_map(|pod| unbound_claim(pod, view));
    };
    let lacks_nodes = failed.facts.iter().any(|fact| match fact {
        Fact::AwaitsSize(name, Count::Exactly(least) | Count::AtLeast(least), _) => {
            view.group(name).is_ok_and(|group| (group.size as usize) < *least)
        }
        _ => false,
    });
    let is_named = |pod: &&Pod| {
        objects(failed).any(|key| view.deployment(&key).is_ok_and(|it| View::belongs(pod, it)))
    };
    (waiting().find_map(|pod| unbound_claim(pod, view)))
        .or_else(|| waiting().filter(|pod| lacks_nodes || is_named(pod)).find_map(other_scheduling))
        .or_else(|| slow_stop(entries))
        .or_else(|| failed.drafts.iter().find_map(awaited_end))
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

fn scheduler_says(pod: &Pod, text: &str) -> bool {
    let refusal = pod.condition("PodScheduled").and_then(|it| it.message.as_deref());
    refusal.is_some_and(|message| message.contains(text))
}

/// The keys of the objects that a step names.
fn objects(step: &Step) -> impl Iterator<Item = Key> {
    step.facts.iter().filter_map(|fact| match fact {
        Fact::Names(Name::Object(object)) => Some(object.presumed_key()),
        _ => None,
    })
}

fn asks_for_disk(pod: &Pod) -> bool {
    let containers = pod.containers().iter().chain(pod.init_containers());
    let mut requests = containers
        .filter_map(|it| it.resources.as_ref()?.requests.as_ref()?.get("ephemeral-storage"));
    requests.any(|request| request.0.parse() != Ok(Amount::ZERO))
}

/// Describes a volume of the pod that a real cluster would have provisioned or bound.
fn unbound_claim(pod: &Pod, view: &View) -> Option<String> {
    let would_be_bound = |volume: &&Volume| {
        let Some(source) = &volume.persistent_volume_claim else {
            return volume.ephemeral.is_some();
        };
        let Some(claim) = view.object(
            &GroupKind::of::<PersistentVolumeClaim>(),
            &Key::new(pod.ns(), &source.claim_name),
        ) else {
            // A StatefulSet makes its claims itself, so no step has put them in the record.
            return pod.owner_named("StatefulSet").is_some();
        };
        // With no class and no volume, a claim stays unbound in any cluster.
        let has_source = claim.data["spec"]["storageClassName"] != ""
            || view.objects_of(&GroupKind::of::<PersistentVolume>()).next().is_some();
        has_source && claim.annotation("pv.kubernetes.io/bind-completed").is_none()
    };
    let volume = pod.spec.as_ref()?.volumes.iter().flatten().find(would_be_bound)?;
    Some(format!(
        "pod {} waits for its volume {}, and nothing provisions or binds volumes; give the claim a \
         volumeName and the annotation pv.kubernetes.io/bind-completed",
        pod.name(),
        volume.name
    ))
}

/// Describes the pod's wait for another scheduler or for a ResourceClaim, if it has one.
fn other_scheduling(pod: &Pod) -> Option<String> {
    let (spec, name) = (pod.spec.as_ref()?, pod.name());
    match spec.scheduler_name.as_deref().filter(|it| *it != "default-scheduler") {
        Some(other) => {
            Some(format!("pod {name} waits for the scheduler {other}, which does not run"))
        }
        None => (spec.resource_claims.as_ref().filter(|claims| !claims.is_empty()))
            .map(|_| format!("pod {name} waits for a ResourceClaim, and no device driver runs")),
    }
}

/// Describes a deleted pod whose `preStop` hook would have delayed it in a real cluster.
fn slow_stop(entries: &[Arc<Entry>]) -> Option<String> {
    changes(entries).find_map(|change| {
        let Change::Pod(update) = change else { return None };
        let pod =
            Some(&update.object).filter(|pod| pod.is_deleting() && pod.node_name().is_some())?;
        let grace = pod.metadata.deletion_grace_period_seconds?;
        let seconds = pod.containers().iter().filter_map(pre_stop_seconds).max()?.min(grace);
        (seconds.unsigned_abs() > SLOW_POD_STOP.as_secs()).then(|| {
            format!(
                "pod {} would take {seconds}s to stop for its preStop hook, and simulated pods \
                 stop at once",
                pod.name()
            )
        })
    })
}

/// How long the container's `preStop` hook sleeps, by a `sleep` action or a `sleep` command.
fn pre_stop_seconds(container: &Container) -> Option<i64> {
    let hook = container.lifecycle.as_ref()?.pre_stop.as_ref()?;
    hook.sleep.as_ref().map(|sleep| sleep.seconds).or_else(|| {
        let command = hook.exec.as_ref()?.command.as_ref()?.join(" ");
        command.split_once("sleep ")?.1.split([' ', ';', 's']).next()?.parse().ok()
    })
}

/// Describes a step's wait for a Job or a Pod to finish, which simulated pods never do.
fn awaited_end(Draft { kind, body, purpose }: &Draft) -> Option<String> {
    let status = &body["status"];
    let awaits_end = match kind.as_str() {
        "Job" => {
            status["succeeded"].as_u64() > Some(0) || status.to_string().contains("\"Complete\"")
        }
        "Pod" => status["phase"] == "Succeeded" || status["phase"] == "Failed",
        _ => false,
    };
    (awaits_end && *purpose == Purpose::Pattern)
        .then(|| format!("it waits for a {kind} to end, and simulated pods never finish"))
}

/// Describes a host that the failed step depends on, and whose BMC is not a simulated one.
fn host_without_server(failed: &Step, view: &View) -> Option<String> {
    let foreign = AddressError::Foreign.to_string();
    let is_awaited = |key: &Key| {
        objects(failed).any(|named| named == *key)
            || view.machines().any(|machine| machine.error_message().is_some())
    };
    let (key, _) = view.hosts.iter().find(|(key, host)| {
        host.status.as_ref().is_some_and(|it| it.error_message.contains(&foreign))
            && is_awaited(key)
    })?;
    Some(format!(
        "host \"{}\" comes from a manifest, so no simulated server answers at its BMC's address; \
         use a spare host",
        key.name
    ))
}
