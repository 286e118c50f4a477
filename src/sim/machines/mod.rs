//! The Machine API's controllers: MachineSets make Machines, and Machines become nodes.

mod cloud;
mod drain;
mod lifecycle;
mod metal;
mod sets;
mod sight;

use std::collections::HashMap;

use super::{
    Context, Hardware, Hosts, InfraError, Launch, Launches, Simulator, kubelet::Kubelets,
    unless_stale,
};
use crate::{
    k8s::object::Object,
    time::{Alarm, Moment},
};

const FINALIZER: &str = "machine.machine.openshift.io";

/// The server behind a Machine.
struct Instance {
    hardware: Hardware,
    launch: Launch,
    /// When it was asked for, or when its host was claimed.
    began: Option<Moment>,
    /// When its host was last powered on, with a system to boot.
    booting_since: Option<Moment>,
    has_joined: bool,
    /// Its node is unready because its host is off.
    is_down: bool,
    ending_since: Option<Moment>,
}

/// An actuator's answer to a request for an instance.
enum Provision {
    UnderWay,
    /// It cannot begin yet, for this reason.
    Blocked(&'static str),
    /// It never can.
    Invalid(String),
    Done {
        provider_id: String,
    },
}

struct Controller {
    context: Context,
    kubelets: Kubelets,
    launches: Launches,
    hosts: Hosts,
    /// By the Machine's uid.
    instances: HashMap<String, Instance>,
    seniority: sets::Seniority,
    sight: sight::Sight,
}

pub fn start(context: &Context, kubelets: &Kubelets, launches: &Launches, hosts: &Hosts) {
    let actor = context.clock.actor("the machine controllers");
    let reflectors = &context.reflectors;
    reflectors.machine_sets.wakes(&actor);
    reflectors.machines.wakes(&actor);
    reflectors.nodes.wakes(&actor);
    reflectors.hosts.wakes(&actor);
    reflectors.pods.wakes(&actor);
    reflectors.budgets.wakes(&actor);
    let controller = Controller {
        context: context.clone(),
        kubelets: kubelets.clone(),
        launches: launches.clone(),
        hosts: hosts.clone(),
        instances: HashMap::new(),
        seniority: sets::Seniority::default(),
        sight: sight::Sight::default(),
    };
    context.simulate("machine controllers", actor, controller);
}

impl Simulator for Controller {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), InfraError> {
        let machines = self.context.reflectors.machines.all();
        self.seniority.note(&machines);
        for set in
            self.context.reflectors.machine_sets.all().iter().filter(|set| !set.is_deleting())
        {
            unless_stale(
                sets::reconcile(&self.context, set, &machines, &self.seniority)
                    .await
                    .map_err(InfraError::from),
            )?;
        }
        self.sight.update(self.context.reflectors.hosts.all(), self.hosts.lag(), alarm);
        for machine in &machines {
            unless_stale(self.reconcile(machine, alarm).await)?;
        }
        Ok(())
    }
}
