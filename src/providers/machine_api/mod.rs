//! OpenShift's Machine API. A group is a MachineSet, whose Machines are in a cloud or on bare
//! metal.

mod cloud;
mod controller;
mod delete_policy;
mod facts;
mod host_cache;
mod lifecycle;
mod metal;
mod node_link;
mod objects;
mod removal;
mod sets;
mod strays;

use std::net::SocketAddr;

use kube::ResourceExt;
use serde_json::json;

pub use self::objects::target;
use crate::{
    k8s::{
        crds::machine::Phase,
        names::{MACHINE_NAMESPACE, annotation},
        object::{Labels, Object},
    },
    providers::{
        ClientSettings, Descriptor, GroupSpec, NodeProvider, Provider, TooFew, Victims, Work,
        ledger::Ledger,
    },
    record::Bounds,
    sim::{Context, Hardware, Hosts, NewHost, Platform, Simulators},
    time::Waker,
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
    crds: Vec::new,
    has_minimum: true,
    operator_bounds: Some(objects::machine_autoscaler),
    is_served_by_harness: false,
    variables: &[],
    settings: &[],
    object_settings: &[],
    fixed_timers: &[],
    cloud_provider: "clusterapi",
    discovery: None,
    start,
});

struct MachineApi {
    context: Context,
    hosts: Hosts,
    ledger: Ledger,
    /// Wakes the controllers.
    waker: Waker,
}

fn start<'a>(context: &'a Context, simulators: &'a Simulators) -> Work<'a, Box<dyn NodeProvider>> {
    let ledger = Ledger::default();
    context.record.translate_with(facts::translator(ledger.clone()));
    let waker = controller::start(context, simulators, &ledger);
    let provider =
        MachineApi { context: context.clone(), hosts: simulators.hosts.clone(), ledger, waker };
    Box::pin(async { Ok(Box::new(provider) as _) })
}

impl NodeProvider for MachineApi {
    fn announce_group(&self, _: &GroupSpec) {}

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
            self.context
                .kube
                .create(&objects::target(&spec.name), objects::machine_set(spec))
                .await?;
            Ok(())
        })
    }

    /// Does nothing. The Machine API takes any size, so only the judge checks the bounds.
    fn enforce_bounds(&self, _: &str, _: Bounds) {}

    fn advertise_bounds<'a>(&'a self, group: &'a str, (min, max): Bounds) -> Work<'a> {
        Box::pin(async move {
            let annotations = json!({annotation::MIN_SIZE: min.to_string(), annotation::MAX_SIZE: max.to_string()});
            self.context
                .kube
                .merge(&objects::target(group), json!({"metadata": {"annotations": annotations}}))
                .await?;
            Ok(())
        })
    }

    fn apply_settings<'a>(&'a self, _: &'a Labels) -> Work<'a> {
        Box::pin(async { Ok(()) })
    }

    fn fail_machines(
        &self,
        group: &str,
        Victims { count, are_new }: Victims,
    ) -> Result<(), TooFew> {
        let set = self.context.reflectors.machine_sets.get(MACHINE_NAMESPACE, group);
        let mut machines = self.context.reflectors.machines.all();
        machines.retain(|machine| {
            set.as_deref().is_some_and(|set| machine.is_owned_by(set))
                && machine.phase() != Some(Phase::Failed)
                && (!are_new || machine.node_name().is_none())
        });
        self.ledger.fail_oldest(&self.context.record, group, machines, count, |it| {
            it.spec.provider_id.as_deref()
        })?;
        self.waker.wake();
        Ok(())
    }

    fn set_deletable(&self, group: &str, is_deletable: bool) {
        self.ledger.set_deletable(group, is_deletable);
        self.waker.wake();
    }

    fn describe_next_node(&self, spec: &mut GroupSpec) {
        if let Some(set) = self.context.reflectors.machine_sets.get(MACHINE_NAMESPACE, &spec.name) {
            let machine = &set.spec.template.spec;
            (spec.labels, spec.taints) = (machine.metadata.labels.clone(), machine.taints.clone());
            let of_provider_spec =
                Hardware::from_provider_spec(&machine.provider_spec.value, set.annotations());
            spec.hardware = of_provider_spec.unwrap_or_else(|_| spec.hardware.clone());
        }
    }

    fn port(&self) -> Option<u16> {
        None
    }

    fn client_settings(&self, _: Option<SocketAddr>) -> ClientSettings {
        ClientSettings::default()
    }
}
