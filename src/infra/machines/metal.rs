//! The actuator for Machines on bare metal: it claims a host, and gives it back.

use std::sync::Arc;

use serde_json::json;

use super::{Instance, Provision};
use crate::{
    api::{
        kube::{KubeError, Target},
        machine::Machine,
        metal::{BareMetalHost, HostState},
        names::annotation,
        object::Object,
    },
    clock::Alarm,
    infra::{Context, Hosts},
};

const IMAGE: &str = "http://images.invalid/node.qcow2";

pub async fn provision(
    context: &Context,
    hosts: &Hosts,
    machine: &Machine,
    instance: &mut Instance,
    alarm: &mut Alarm,
) -> Result<Provision, KubeError> {
    if let Some(host) = host_of(context, machine) {
        return Ok(match host.state() {
            Some(HostState::Provisioned) => Provision::Done {
                provider_id: format!("baremetalhost:///{}/{}", host.key(), host.id()),
            },
            _ => Provision::UnderWay,
        });
    }
    let is_free = |host: &Arc<BareMetalHost>| {
        host.ns() == machine.ns()
            && host.state() == Some(HostState::Available)
            && host.consumer().is_none()
            && !host.has_error()
            && !host.is_deleting()
    };
    // The real actuator picks at random. Taking a set's own hosts first keeps the spares spare.
    let own = Hosts::own_prefix(machine.set_name().unwrap_or_default());
    let free = context.mirrors.hosts.all().into_iter().filter(is_free);
    let Some(host) = free.min_by_key(|host| !host.name().starts_with(&own)) else {
        return Ok(Provision::Blocked("No available BareMetalHost found"));
    };

    hosts.set_imaging_time(&host, instance.launch.time_to_image());
    let target = Target::of(machine);
    let consumer = json!({
        "apiVersion": target.resource.api_version,
        "kind": "Machine",
        "namespace": machine.ns(),
        "name": machine.name(),
    });
    context
        .kube
        .amend(
            &*host,
            json!({"spec": {"consumerRef": consumer, "image": {"url": IMAGE}, "online": true}}),
        )
        .await?;
    instance.began = Some(alarm.now());
    context
        .kube
        .merge(
            &target,
            json!({"metadata": {"annotations": {annotation::HOST: host.key().to_string()}}}),
        )
        .await?;
    // The next Machine of this pass must see the claim.
    context.kube.freshness.catch_up().await;
    Ok(Provision::UnderWay)
}

pub fn has_power(context: &Context, machine: &Machine) -> bool {
    host_of(context, machine).is_some_and(|host| host.is_powered_on())
}

/// Returns whether the host is free again.
pub async fn release(context: &Context, machine: &Machine) -> Result<bool, KubeError> {
    let Some(host) = host_of(context, machine) else { return Ok(true) };
    if host.spec.image.is_some() {
        context.kube.amend(&*host, json!({"spec": {"image": null, "online": false}})).await?;
    } else if host.state() == Some(HostState::Available) {
        context.kube.amend(&*host, json!({"spec": {"consumerRef": null}})).await?;
    }
    Ok(false)
}

fn host_of(context: &Context, machine: &Machine) -> Option<Arc<BareMetalHost>> {
    let mut hosts = context.mirrors.hosts.all().into_iter();
    hosts.find(|host| host.ns() == machine.ns() && host.consumer() == Some(machine.name()))
}
