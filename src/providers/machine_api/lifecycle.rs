//! A Machine's phases.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{cloud, controller::Controller, metal};
use crate::{
    k8s::{
        client::Target,
        crds::machine::{Machine, Phase},
        names::annotation,
        node::NodeExt,
        object::Object,
    },
    providers::machine_api::controller::{FINALIZER, MachineServer, Provision},
    record::Abort,
    sim::{Hardware, HardwareError, Launch, Platform, SimulatorError, kubelet::NodeConfig},
    time::Alarm,
};

const LAUNCH_ERROR: &str = "error launching instance";

impl Controller {
    pub(super) async fn reconcile(
        &mut self,
        machine: &Machine,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let is_held = machine.metadata.finalizers.iter().flatten().any(|name| name == FINALIZER);
        let is_lost = self.ledger.has_lost_server(machine);
        if is_lost && self.instances.get(machine.id()).is_some_and(|server| server.has_joined) {
            self.kubelets.set_powered(machine.name(), false).await?;
        }
        match (machine.is_deleting(), is_held, machine.phase()) {
            (true, false, _) | (false, true, Some(Phase::Failed | Phase::Deleting)) => Ok(()),
            (true, true, Some(Phase::Deleting)) => self.remove(machine, alarm).await,
            (true, true, _) => {
                let status =
                    json!({"phase": Phase::Deleting, "errorReason": null, "errorMessage": null});
                self.report(machine, status).await
            }
            (false, false, _) => {
                Ok(self.context.kube.set_finalizer(machine, FINALIZER, true).await.map(drop)?)
            }
            (false, true, _) if is_lost && machine.spec.provider_id.is_some() => {
                self.report(machine, lost_instance()).await
            }
            (false, true, _) if is_lost => self.report(machine, failure(LAUNCH_ERROR)).await,
            (false, true, None) => {
                self.report(machine, json!({"phase": Phase::Provisioning})).await
            }
            (false, true, Some(Phase::Provisioning)) => self.provision(machine, alarm).await,
            (false, true, Some(Phase::Provisioned | Phase::Running)) => {
                self.run(machine, alarm).await
            }
        }
    }

    async fn provision(
        &mut self,
        machine: &Machine,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let known = self.instances.get(machine.id()).map(|instance| instance.hardware.clone());
        let hardware = match known.map(Ok).or_else(|| self.hardware_of(machine)) {
            None => return Ok(()),
            Some(Ok(hardware)) => hardware,
            Some(Err(error @ HardwareError::Malformed { .. })) => {
                return self.report(machine, failure(&error.to_string())).await;
            }
            Some(Err(error @ HardwareError::UnknownSize(_))) => {
                let (kind, name) = machine
                    .machine_set_name()
                    .map_or(("Machine", machine.name()), |set| ("MachineSet", set));
                self.context.record.abort(Abort::Invalid(format!("{kind} \"{name}\": {error}")));
                return Ok(());
            }
        };
        let launch = self.launches.of(machine.machine_set_name().unwrap_or_default());
        let new = MachineServer::new(hardware, launch);
        let instance = self.instances.entry(machine.id().to_owned()).or_insert(new);
        if instance.began.is_none() {
            instance.launch = launch;
        }
        let provision = match (instance.launch, instance.hardware.platform) {
            (Launch::Fails, _) => {
                return self.report(machine, failure(LAUNCH_ERROR)).await;
            }
            (Launch::Stalls, _) => Provision::UnderWay,
            (_, Platform::BareMetal) => {
                metal::provision(
                    &self.context,
                    &self.hosts,
                    self.host_cache.hosts(),
                    machine,
                    instance,
                    alarm,
                )
                .await?
            }
            _ => cloud::provision(machine, instance, alarm),
        };

        if instance.began.is_some() {
            self.ledger.take_server(machine);
        }

        let obstacle =
            if let Provision::Blocked(message) = provision { Some(message) } else { None };
        if machine.error_message() != obstacle {
            let reason = obstacle.map(|_| "InsufficientResources");
            self.report(machine, json!({"errorReason": reason, "errorMessage": obstacle})).await?;
        }
        if let Provision::Done { provider_id } = provision {
            self.context
                .kube
                .merge(&Target::of(machine), json!({"spec": {"providerID": provider_id}}))
                .await?;
            self.report(machine, json!({"phase": Phase::Provisioned})).await?;
        }
        Ok(())
    }

    /// Works out the Machine's hardware. Returns `None` if the Machine's set is gone, in which case
    /// the Machine is about to be garbage-collected.
    fn hardware_of(&self, machine: &Machine) -> Option<Result<Hardware, HardwareError>> {
        let set = match machine.machine_set_name() {
            Some(name) => Some(self.context.reflectors.machine_sets.get(machine.ns(), name)?),
            None => None,
        };
        let annotations = set.as_ref().map_or(machine.annotations(), |set| set.annotations());
        Some(Hardware::from_provider_spec(&machine.spec.provider_spec.value, annotations))
    }

    /// Reconciles a provisioned Machine, whose node joins once the server has booted. On bare
    /// metal, the node is unready while its host is off.
    async fn run(&mut self, machine: &Machine, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let Some(instance) = self.instances.get_mut(machine.id()) else { return Ok(()) };
        let failure_time = instance.began.zip(instance.launch.time_to_failure());
        if failure_time.is_some_and(|(began, time)| alarm.is_due(began + time)) {
            self.ledger.lose_server(machine);
            return self.report(machine, lost_instance()).await;
        }
        let time_to_join = instance.launch.time_to_join();
        if instance.hardware.platform != Platform::BareMetal {
            let is_up = instance
                .began
                .zip(time_to_join)
                .is_some_and(|(began, time)| alarm.is_due(began + time));
            return self.join(machine, is_up).await;
        }

        let power = metal::power(&self.context, machine);
        let has_power = power == Some(true);
        instance.booting_since = has_power.then(|| instance.booting_since.unwrap_or(alarm.now()));
        let boot_time = time_to_join.map(|time| time - instance.launch.time_to_image());
        let is_up = instance
            .booting_since
            .zip(boot_time)
            .is_some_and(|(since, time)| alarm.is_due(since + time));
        if instance.has_joined && instance.is_down == is_up {
            instance.is_down = !is_up;
            self.kubelets.set_powered(machine.name(), is_up).await?;
        }
        match power {
            Some(_) => self.join(machine, is_up).await,
            None => self.report(machine, lost_instance()).await,
        }
    }

    /// Registers the node once its server is up, and then sets the Machine's `nodeRef`.
    async fn join(&mut self, machine: &Machine, is_up: bool) -> Result<(), SimulatorError> {
        let (Some(instance), Some(provider_id), Some(Phase::Provisioned)) =
            (self.instances.get_mut(machine.id()), &machine.spec.provider_id, machine.phase())
        else {
            return Ok(());
        };
        if is_up && !instance.has_joined {
            instance.has_joined = true;
            // A table's labels and taints mean the same on every provider, so a step can remove them.
            if Hardware::is_of_table(&machine.spec.provider_spec.value) {
                instance.of_kubelet = machine.spec.clone();
            }
            let mut annotations = machine.spec.metadata.annotations.clone();
            annotations.insert(annotation::MACHINE.to_owned(), machine.key().to_string());
            let config = NodeConfig {
                name: machine.name(),
                group: machine.machine_set_name(),
                provider_id,
                hardware: &instance.hardware,
                launch: instance.launch,
                labels: &machine.spec.metadata.labels,
                annotations,
                taints: &machine.spec.taints,
            };
            return self.kubelets.register(config).await;
        }
        match self.context.reflectors.nodes.get("", machine.name()) {
            Some(node) if node.provider_id() == Some(provider_id) => {
                let link = json!({"kind": "Node", "name": node.name(), "uid": node.id()});
                self.report(machine, json!({"phase": Phase::Running, "nodeRef": link})).await
            }
            _ => Ok(()),
        }
    }

    async fn report(&self, machine: &Machine, status: Value) -> Result<(), SimulatorError> {
        self.context.kube.merge_status(&Target::of(machine), status).await?;
        Ok(())
    }
}

/// The status of a Machine that has failed for good.
fn failure(message: &str) -> Value {
    json!({"phase": Phase::Failed, "errorReason": "InvalidConfiguration", "errorMessage": message})
}

/// The status of a Machine whose server has gone behind its back. Such an error has no reason.
fn lost_instance() -> Value {
    json!({"phase": Phase::Failed, "errorReason": null, "errorMessage": "can't find created instance"})
}
