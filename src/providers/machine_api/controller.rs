//! The Machine API's controllers: MachineSets make Machines, and Machines become nodes.

use std::collections::HashMap;

use crate::{
    k8s::{crds::machine::MachineSpec, object::Object},
    providers::{
        drain::{Drain, Removal},
        ledger::Ledger,
        machine_api::{host_cache, node_link, sets},
    },
    sim::{
        Context, Hardware, Hosts, Launch, Launches, Simulator, SimulatorError, Simulators,
        kubelet::Kubelets, unless_stale,
    },
    time::{Alarm, Moment, Waker},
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
    /// Whether the node has been silenced because its host lost power.
    pub is_down: bool,
    /// The labels and taints that only the kubelet gave the node, so that nothing puts them back.
    pub of_kubelet: MachineSpec,
    pub removal: Removal,
}

impl MachineServer {
    pub fn new(hardware: Hardware, launch: Launch) -> Self {
        Self {
            hardware,
            launch,
            began: None,
            booting_since: None,
            has_joined: false,
            is_down: false,
            of_kubelet: MachineSpec::default(),
            removal: Removal::Draining(Drain::default()),
        }
    }
}

/// An actuator's answer to a request for an instance.
pub(super) enum Provision {
    UnderWay,
    /// Provisioning cannot begin yet, for this reason.
    Blocked(&'static str),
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
    pub ledger: Ledger,
    pub host_cache: host_cache::HostCache,
}

/// Starts the controllers, and returns what wakes them after a change to the ledger.
pub fn start(context: &Context, simulators: &Simulators, ledger: &Ledger) -> Waker {
    let Simulators { kubelets, launches, hosts, .. } = simulators;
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
        ledger: ledger.clone(),
        host_cache: host_cache::HostCache::default(),
    };
    let waker = actor.waker();
    context.simulate("machine controllers", actor, controller);
    waker
}

impl Simulator for Controller {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let machines = self.context.reflectors.machines.all();
        self.ledger.note(&machines);
        for set in
            self.context.reflectors.machine_sets.all().iter().filter(|set| !set.is_deleting())
        {
            unless_stale(
                sets::reconcile(&self.context, set, &machines, &self.ledger)
                    .await
                    .map_err(SimulatorError::from),
            )?;
        }
        self.host_cache.update(self.context.reflectors.hosts.all(), self.hosts.lag(), alarm);
        for machine in &machines {
            if let Some(server) = self.instances.get(machine.id()) {
                let linked = node_link::link(&self.context, machine, &server.of_kubelet).await;
                unless_stale(linked.map_err(SimulatorError::from))?;
            }
            unless_stale(self.reconcile(machine, alarm).await)?;
        }
        Ok(())
    }
}
