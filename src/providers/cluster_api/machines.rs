//! A Machine's life: its server, its node, its failure and its removal.

use kube::{ResourceExt, api::DynamicObject};
use serde_json::json;

use super::{
    blueprint::Blueprint,
    controller::Controller,
    nodes,
    status::{self, Trouble},
    writes::{ensure, ensure_status},
};
use crate::{
    k8s::{
        cluster_api::{ClusterApiExt, annotation},
        object::Object,
    },
    providers::{
        cloud,
        drain::{Drain, Removal},
    },
    sim::{Launch, SimulatorError, kubelet::NodeConfig},
    time::{Alarm, Moment},
};

pub const FINALIZER: &str = "machine.cluster.x-k8s.io";

/// The server behind a Machine.
pub struct Server {
    /// The name of the Machine's group, which is empty if it has none.
    group: String,
    launch: Launch,
    began: Moment,
    /// What the server is made of, once the cloud has handed it over.
    blueprint: Option<Blueprint>,
    has_joined: bool,
    removal: Removal,
}

impl Controller {
    pub(super) async fn reconcile_machine(
        &mut self,
        machine: &DynamicObject,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let has_joined = self.servers.get(machine.id()).is_some_and(|server| server.has_joined);
        if has_joined && self.ledger.has_lost_server(machine) {
            self.kubelets.set_powered(machine.name(), false).await?;
        }
        let is_held = machine.finalizers().iter().any(|name| name == FINALIZER);
        match (machine.is_deleting(), is_held) {
            _ if self.watches.is_paused(machine) => Ok(()),
            (true, false) => Ok(()),
            (false, false) => self.set_finalizer(machine, true).await,
            (true, true) => {
                self.report(machine).await?;
                self.remove(machine, alarm).await
            }
            (false, true) => {
                self.provision(machine, alarm).await?;
                self.join(machine, alarm).await?;
                self.report(machine).await
            }
        }
    }

    /// Asks for the Machine's server, and gives the Machine its provider id once there is one.
    async fn provision(
        &mut self,
        machine: &DynamicObject,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let server = self.servers.entry(machine.id().to_owned()).or_insert_with(|| {
            let group = self.watches.group_of(machine).map(|it| it.name().to_owned());
            let group = group.unwrap_or_default();
            let (launch, removal) = (self.launches.of(&group), Removal::Draining(Drain::default()));
            Server {
                group,
                launch,
                began: alarm.now(),
                blueprint: None,
                has_joined: false,
                removal,
            }
        });
        let (launch, began) = (server.launch, server.began);
        if launch == Launch::Fails
            || launch.time_to_failure().is_some_and(|it| alarm.is_due(began + it))
        {
            self.ledger.lose_server(machine);
        }
        if self.ledger.has_lost_server(machine)
            || launch == Launch::Stalls
            || !alarm.is_due(began + launch.time_to_instance())
        {
            return Ok(());
        }
        if server.blueprint.is_none() {
            self.ledger.take_server(machine);
            let blueprint = self.blueprint_of(machine).await?;
            self.servers.entry(machine.id().to_owned()).and_modify(|it| it.blueprint = blueprint);
        }
        let blueprint = self.servers.get(machine.id()).and_then(|it| it.blueprint.as_ref());
        if let (Some(blueprint), None) = (blueprint, machine.provider_id()) {
            let id = cloud::provider_id(machine, &blueprint.hardware);
            ensure(&self.context.kube, machine, json!({"spec": {"providerID": id}})).await?;
        }
        Ok(())
    }

    /// Returns `None` if the scenario is invalid, or if the Machine's group is gone, in which case
    /// the Machine is about to be garbage-collected.
    async fn blueprint_of(
        &mut self,
        machine: &DynamicObject,
    ) -> Result<Option<Blueprint>, SimulatorError> {
        let (spec, group) = (machine.machine_spec(), self.watches.group_of(machine));
        let has_controller =
            machine.owner_references().iter().any(|it| it.controller == Some(true));
        let Some(group) = group.as_deref().or((!has_controller).then_some(machine)) else {
            return Ok(None);
        };
        let infrastructure =
            self.references.follow(machine.ns(), &spec["infrastructureRef"]).await?;
        let bootstrap =
            self.references.follow(machine.ns(), &spec["bootstrap"]["configRef"]).await?;
        let blueprint = Blueprint::new(
            spec,
            infrastructure.as_deref(),
            bootstrap.as_deref(),
            group.annotations(),
        );
        Ok(blueprint.inspect_err(|error| self.refuse(group, error)).ok())
    }

    /// Registers the node once its server has booted, and from then on keeps it in step.
    async fn join(
        &mut self,
        machine: &DynamicObject,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let Some(server) = self.servers.get_mut(machine.id()) else { return Ok(()) };
        let (Some(blueprint), Some(provider_id)) = (&server.blueprint, machine.provider_id())
        else {
            return Ok(());
        };
        if server.has_joined {
            return Ok(nodes::sync(&self.context, &self.watches, machine).await?);
        }
        let is_up = server.launch.time_to_join().is_some_and(|it| alarm.is_due(server.began + it));
        if !is_up || self.ledger.has_lost_server(machine) {
            return Ok(());
        }
        server.has_joined = true;
        let marks = nodes::first_marks(machine, blueprint);
        let config = NodeConfig {
            name: machine.name(),
            group: Some(server.group.as_str()).filter(|name| !name.is_empty()),
            provider_id,
            hardware: &blueprint.hardware,
            launch: server.launch,
            labels: &marks.labels,
            annotations: marks.annotations,
            taints: &marks.taints,
        };
        self.kubelets.register(config).await
    }

    async fn report(&self, machine: &DynamicObject) -> Result<(), SimulatorError> {
        let server = self.servers.get(machine.id());
        let obstacle = server.and_then(|server| self.obstacles.lock().get(&server.group).cloned());
        let trouble = match (self.ledger.has_lost_server(machine), machine.provider_id()) {
            (true, None) => Some(Trouble::Terminal("CreateError", "error launching instance")),
            (true, Some(_)) => Some(Trouble::Terminal("UpdateError", "the instance is gone")),
            (false, None) => obstacle.as_deref().map(Trouble::Passing),
            (false, Some(_)) => None,
        };
        let node = server.filter(|server| server.has_joined).map(|_| machine.name());
        let now = self.context.clock.timestamp().strftime("%FT%TZ").to_string();
        let status = status::of_machine(machine, node, trouble, &now);
        Ok(ensure_status(&self.context.kube, machine, status).await?)
    }

    /// Takes a deleted Machine through its hooks, its drain and the end of its server.
    async fn remove(
        &mut self,
        machine: &DynamicObject,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let has_hook = |prefix| machine.annotations().keys().any(|key| key.starts_with(prefix));
        if let Some(server) = self.servers.get_mut(machine.id()) {
            if let Removal::Draining(drain) = &mut server.removal {
                let needs_drain =
                    server.has_joined && machine.annotation(annotation::SKIP_DRAIN).is_none();
                if (server.has_joined && has_hook(annotation::PRE_DRAIN_HOOK))
                    || (needs_drain && !drain.advance(&self.context, machine.name(), alarm).await?)
                {
                    return Ok(());
                }
                server.removal = Removal::Drained;
            }
            if has_hook(annotation::PRE_TERMINATE_HOOK) {
                return Ok(());
            }
            let since = server.removal.release(alarm.now());
            let is_running = server.blueprint.is_some() && !self.ledger.has_lost_server(machine);
            if !self.ledger.is_deletable(&server.group)
                || (is_running && !alarm.is_due(since + cloud::TERMINATION_TIME))
            {
                return Ok(());
            }
            if server.has_joined {
                self.kubelets.remove(machine.name()).await?;
            }
        }
        self.ledger.release_server(machine);
        self.set_finalizer(machine, false).await?;
        self.servers.remove(machine.id());
        Ok(())
    }

    async fn set_finalizer(
        &self,
        machine: &DynamicObject,
        is_held: bool,
    ) -> Result<(), SimulatorError> {
        let others = machine.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_held.then_some(FINALIZER)).collect();
        ensure(&self.context.kube, machine, json!({"metadata": {"finalizers": finalizers}}))
            .await?;
        Ok(())
    }
}
