//! The actuator for Machines on bare metal: it claims a host, and gives it back.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{ResourceExt, core::Selector};
use serde_json::{Value, json};

use crate::{
    k8s::{
        client::{KubeError, Target},
        crds::{
            machine::{Machine, Phase},
            metal::{BareMetalHost, HostState},
        },
        names::annotation,
        object::{Object, selects},
    },
    providers::machine_api::controller::{MachineServer, Provision},
    sim::{Context, Hosts},
    time::Alarm,
};

/// The image that a claimed host is given. Nothing downloads it.
const IMAGE: &str = "http://images.invalid/node.qcow2";

/// Claims a host for the Machine, and reports how far its provisioning has got. `seen` is the
/// controller's cache of hosts, which may not yet show the latest claims.
pub async fn provision(
    context: &Context,
    hosts: &Hosts,
    seen: &[Arc<BareMetalHost>],
    machine: &Machine,
    instance: &mut MachineServer,
    alarm: &mut Alarm,
) -> Result<Provision, KubeError> {
    if let Some(host) = seen.iter().find(|host| is_claimed_by(host, machine)) {
        let provider_id = format!("baremetalhost:///{}/{}", host.key(), host.id());
        return Ok(if has_system(host) {
            Provision::Done { provider_id }
        } else {
            Provision::UnderWay
        });
    }
    // The real actuator only logs a bad selector and tries again, so the Machine gets no error.
    let Ok(selector) = host_selector(&machine.spec.provider_spec.value) else {
        return Ok(Provision::UnderWay);
    };
    let Some(host) = choose(context, seen, machine, &selector) else {
        return Ok(Provision::Blocked("No available BareMetalHost found"));
    };
    let (target, key) = (Target::of(machine), host.key().to_string());
    if machine.annotation(annotation::HOST) != Some(&key) {
        context
            .kube
            .merge(&target, json!({"metadata": {"annotations": {annotation::HOST: key}}}))
            .await?;
        // The next Machine of this pass must see the choice.
        context.kube.freshness.catch_up().await;
    }

    hosts.set_imaging_time(host.name(), instance.launch.time_to_image());
    let consumer = json!({
        "apiVersion": target.resource.api_version,
        "kind": "Machine",
        "namespace": machine.ns(),
        "name": machine.name(),
    });
    let claim = json!({"spec": {"consumerRef": consumer, "image": {"url": IMAGE}, "online": true}});
    context.kube.optimistic_patch(host, claim).await?;
    instance.began = Some(alarm.now());
    Ok(Provision::UnderWay)
}

/// Picks a free host for the Machine. A choice is noted in an annotation on the Machine before the
/// claim is made, and stands while the host looks free.
fn choose<'a>(
    context: &Context,
    seen: &'a [Arc<BareMetalHost>],
    machine: &Machine,
    selector: &LabelSelector,
) -> Option<&'a BareMetalHost> {
    let free = || {
        let hosts = seen.iter().map(Arc::as_ref);
        hosts.filter(|host| {
            host.ns() == machine.ns() && host.is_free() && selects(selector, host.labels())
        })
    };
    let earlier =
        free().find(|host| machine.annotation(annotation::HOST) == Some(&host.key().to_string()));
    let machines = context.reflectors.machines.all();
    let seekers = machines.iter().filter(|it| it.phase() == Some(Phase::Provisioning));
    let chosen: HashSet<_> = seekers.filter_map(|it| it.annotation(annotation::HOST)).collect();
    // The real actuator picks at random. Taking a set's own hosts first keeps the spares spare.
    let own = Hosts::name_prefix_for_set(machine.machine_set_name().unwrap_or_default());
    let others = free().filter(|host| !chosen.contains(host.key().to_string().as_str()));
    earlier.or(others.min_by_key(|host| !host.name().starts_with(&own)))
}

/// Whether the Machine's host is powered on. `None` if the Machine has no provisioned host any
/// more.
pub fn power(context: &Context, machine: &Machine) -> Option<bool> {
    host_of(context, machine).filter(|host| has_system(host)).map(|host| host.is_powered_on())
}

/// Takes one step towards giving the Machine's host back. Returns whether it has no host any more.
pub async fn release(context: &Context, machine: &Machine) -> Result<bool, KubeError> {
    let Some(host) = host_of(context, machine) else { return Ok(true) };
    let is_in_use = match host.state() {
        Some(HostState::Provisioning | HostState::Provisioned | HostState::Deprovisioning) => true,
        Some(HostState::ExternallyProvisioned) => host.is_powered_on(),
        _ => false,
    };
    if host.wants_system() {
        let wiped = json!({"spec": {"image": null, "customDeploy": null, "online": false}});
        context.kube.optimistic_patch(&*host, wiped).await?;
    } else if !is_in_use {
        context.kube.optimistic_patch(&*host, json!({"spec": {"consumerRef": null}})).await?;
    }
    Ok(false)
}

/// Whether the host has an operating system on its disk.
fn has_system(host: &BareMetalHost) -> bool {
    matches!(host.state(), Some(HostState::Provisioned | HostState::ExternallyProvisioned))
}

fn host_of(context: &Context, machine: &Machine) -> Option<Arc<BareMetalHost>> {
    let mut hosts = context.reflectors.hosts.all().into_iter();
    hosts.find(|host| is_claimed_by(host, machine))
}

fn is_claimed_by(host: &BareMetalHost, machine: &Machine) -> bool {
    host.ns() == machine.ns() && host.consumer() == Some(machine.name())
}

/// Reads a provider spec's `hostSelector` as a label selector. Its operators are those of a
/// selector's text form, such as `in` and `!=`, in any letter case.
fn host_selector(spec: &Value) -> Result<LabelSelector, String> {
    let invalid = |error: &dyn std::error::Error| format!("hostSelector: {error}");
    let selector: Option<LabelSelector> =
        serde_json::from_value(spec["hostSelector"].clone()).map_err(|error| invalid(&error))?;
    let mut selector = selector.unwrap_or_default();
    for requirement in selector.match_expressions.iter_mut().flatten() {
        requirement.operator = match requirement.operator.to_lowercase().as_str() {
            "in" | "=" | "==" => "In",
            "notin" | "!=" => "NotIn",
            "exists" => "Exists",
            "!" => "DoesNotExist",
            other => return Err(format!("hostSelector: there is no operator {other}")),
        }
        .to_owned();
    }
    Selector::try_from(selector.clone()).map_err(|error| invalid(&error))?;
    Ok(selector)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::object::labels;

    #[test]
    fn a_host_selector_has_its_own_operators() {
        let admits = |operator| {
            let expression = json!({"key": "rack", "operator": operator, "values": ["a"]});
            let selector =
                host_selector(&json!({"hostSelector": {"matchExpressions": [expression]}}));
            selector.map(|selector| selects(&selector, &labels([("rack", "a")]))).ok()
        };
        assert_eq!(
            ["in", "In", "==", "!=", "near"].map(admits),
            [Some(true), Some(true), Some(true), Some(false), None]
        );
    }
}
