//! OpenShift's Machine API. A group is a MachineSet, whose Machines are in a cloud or on bare
//! metal.

mod cloud;
mod controller;
mod drain;
mod facts;
mod host_cache;
mod lifecycle;
mod metal;
mod objects;
mod sets;

use std::net::SocketAddr;

use serde_json::json;

use crate::{
    k8s::{client::Kube, names::annotation},
    providers::{ClientSettings, Descriptor, GroupSpec, NodeProvider, Provider, Work},
    record::Bounds,
    sim::{Context, Hosts, NewHost, Platform, Simulators},
};

pub const PROVIDER: Provider = Provider(&Descriptor {
    name: "machine-api",
    help: "MachineSets of OpenShift's Machine API",
    a_group: "a MachineSet",
    groups: "MachineSets",
    table_step: "machine sets on AWS:",
    columns: &[],
    check_name: objects::check_name,
    platform: None,
    group_kind: Some("MachineSet"),
    kinds: &["MachineSet", "Machine", "MachineAutoscaler", "ClusterAutoscaler"],
    operator_bounds: Some(objects::machine_autoscaler),
    is_served_by_harness: false,
    variables: &[],
    settings: &[],
    fixed_timers: &[],
    cloud_provider: "clusterapi",
    discovery: None,
    start,
});

struct MachineApi {
    kube: Kube,
    hosts: Hosts,
}

fn start<'a>(context: &'a Context, simulators: &'a Simulators) -> Work<'a, Box<dyn NodeProvider>> {
    let Simulators { kubelets, launches, hosts, .. } = simulators;
    context.record.translate_with(facts::translate);
    controller::start(context, kubelets, launches, hosts);
    let provider = MachineApi { kube: context.kube.clone(), hosts: hosts.clone() };
    Box::pin(async { Ok(Box::new(provider) as _) })
}

impl NodeProvider for MachineApi {
    fn prepare_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a, bool> {
        Box::pin(async {
            let hosts = if spec.hardware.platform == Platform::BareMetal { spec.size } else { 0 };
            for index in 0..hosts {
                let name = format!("{}{index}", Hosts::name_prefix_for_set(&spec.name));
                self.hosts.add(&name, NewHost::default()).await?;
            }
            Ok(hosts > 0)
        })
    }

    fn create_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a> {
        Box::pin(async {
            self.kube.create(&objects::target(&spec.name), objects::machine_set(spec)).await?;
            Ok(())
        })
    }

    /// Does nothing. The Machine API takes any size, so only the judge checks the bounds.
    fn enforce_bounds(&self, _: &str, _: Bounds) {}

    fn advertise_bounds<'a>(&'a self, group: &'a str, (min, max): Bounds) -> Work<'a> {
        Box::pin(async move {
            let annotations = json!({annotation::MIN_SIZE: min.to_string(), annotation::MAX_SIZE: max.to_string()});
            self.kube
                .merge(&objects::target(group), json!({"metadata": {"annotations": annotations}}))
                .await?;
            Ok(())
        })
    }

    fn port(&self) -> Option<u16> {
        None
    }

    fn client_settings(&self, _: SocketAddr) -> ClientSettings {
        ClientSettings::default()
    }
}
