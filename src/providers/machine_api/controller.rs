//! The Machine API's controllers: MachineSets make Machines, and Machines become nodes.

use std::collections::HashMap;

use crate::{
    k8s::object::Object,
    providers::machine_api::{host_cache, sets},
    sim::{
        Context, Hardware, Hosts, Launch, Launches, Simulator, SimulatorError, kubelet::Kubelets,
        unless_stale,
    },
    time::{Alarm, Moment},
};

pub(super) const FINALIZER: &str = "machine.machine.openshift.io";

/// The server behind a Machine.
pub(super) struct MachineServer {
    pub hardware: Hardware,
    pub launch: Launch,
    /// When it was asked for, or when its host was claimed.
    pub began: Option<Moment>,
    /// When its host was last powered on, with a system to boot.
    pub booting_since: Option<Moment>,
    pub has_joined: bool,
    /// Its node is unready because its host is off.
    pub is_down: bool,
    pub ending_since: Option<Moment>,
}

/// An actuator's answer to a request for an instance.
pub(super) enum Provision {
    UnderWay,
    /// It cannot begin yet, for this reason.
    Blocked(&'static str),
    /// It never can.
    Invalid(String),
    Done {
        provider_id: String,
    },
}

pub(super) struct Controller {
    pub context: Context,
    pub kubelets: Kubelets,
    pub launches: Launches,
    pub hosts: Hosts,
    /// By the Machine's uid.
    pub instances: HashMap<String, MachineServer>,
    pub seniority: sets::Seniority,
    pub host_cache: host_cache::HostCache,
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
        host_cache: host_cache::HostCache::default(),
    };
    context.simulate("machine controllers", actor, controller);
}

impl Simulator for Controller {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let machines = self.context.reflectors.machines.all();
        self.seniority.note(&machines);
        for set in
            self.context.reflectors.machine_sets.all().iter().filter(|set| !set.is_deleting())
        {
            unless_stale(
                sets::reconcile(&self.context, set, &machines, &self.seniority)
                    .await
                    .map_err(SimulatorError::from),
            )?;
        }
        self.host_cache.update(self.context.reflectors.hosts.all(), self.hosts.lag(), alarm);
        for machine in &machines {
            unless_stale(self.reconcile(machine, alarm).await)?;
        }
        Ok(())
    }
}
