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
    /// When the instance was requested, or when the bare-metal host was claimed.
    pub began: Option<Moment>,
    /// When the provisioned bare-metal host was last powered on. `None` while it is off.
    pub booting_since: Option<Moment>,
    /// Whether the server's node has registered.
    pub has_joined: bool,
    /// Whether the node has been made unready because its host lost power.
    pub is_down: bool,
    /// When the release of the server began, after any drain.
    pub ending_since: Option<Moment>,
}

/// An actuator's answer to a request for an instance.
pub(super) enum Provision {
    UnderWay,
    /// Provisioning cannot begin yet, for this reason.
    Blocked(&'static str),
    /// Provisioning can never succeed, for this reason.
    Invalid(String),
    Done {
        provider_id: String,
    },
}

/// The MachineSet and Machine controllers, as one control loop.
pub(super) struct Controller {
    pub context: Context,
    pub kubelets: Kubelets,
    pub launches: Launches,
    pub hosts: Hosts,
    /// The server behind each Machine, keyed by the Machine's uid.
    pub instances: HashMap<String, MachineServer>,
    pub creation_order: sets::CreationOrder,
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
        creation_order: sets::CreationOrder::default(),
        host_cache: host_cache::HostCache::default(),
    };
    context.simulate("machine controllers", actor, controller);
}

impl Simulator for Controller {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let machines = self.context.reflectors.machines.all();
        self.creation_order.note(&machines);
        for set in
            self.context.reflectors.machine_sets.all().iter().filter(|set| !set.is_deleting())
        {
            unless_stale(
                sets::reconcile(&self.context, set, &machines, &self.creation_order)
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
