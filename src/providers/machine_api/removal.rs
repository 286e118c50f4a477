//! Removing a deleted Machine: its hooks, its drain, its server and its node, in that order.

use super::{
    controller::{Controller, FINALIZER},
    metal,
};
use crate::{
    k8s::{crds::machine::Machine, names::annotation, object::Object},
    providers::{cloud, drain::Removal},
    sim::{Platform, SimulatorError},
    time::Alarm,
};

impl Controller {
    /// Takes a deleted Machine one step on, and removes its finalizer after the last.
    pub(super) async fn remove(
        &mut self,
        machine: &Machine,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        if self.drain(machine, alarm).await?
            && !machine.has_pre_terminate_hook()
            && self.release(machine, alarm).await?
        {
            if self.instances.get(machine.id()).is_some_and(|server| server.has_joined) {
                self.kubelets.remove(machine.name()).await?;
            }
            self.instances.remove(machine.id());
            self.ledger.release_server(machine);
            self.context.kube.set_finalizer(machine, FINALIZER, false).await?;
        }
        Ok(())
    }

    /// Returns whether the drain is over. A `preDrain` hook holds only a drain that is to happen.
    async fn drain(
        &mut self,
        machine: &Machine,
        alarm: &mut Alarm,
    ) -> Result<bool, SimulatorError> {
        let Some(server) = self.instances.get_mut(machine.id()) else { return Ok(true) };
        let Removal::Draining(drain) = &mut server.removal else { return Ok(true) };
        let is_skipped = !server.has_joined || machine.annotation(annotation::SKIP_DRAIN).is_some();
        let is_over = is_skipped
            || (!machine.has_pre_drain_hook()
                && drain.advance(&self.context, machine.name(), alarm).await?);
        if is_over {
            server.removal = Removal::Drained;
        }
        Ok(is_over)
    }

    /// Gives the Machine's server back. Returns whether it has none any more.
    async fn release(
        &mut self,
        machine: &Machine,
        alarm: &mut Alarm,
    ) -> Result<bool, SimulatorError> {
        let is_deletable = self.ledger.is_deletable(machine.machine_set_name().unwrap_or_default());
        let Some(server) = self.instances.get_mut(machine.id()) else { return Ok(is_deletable) };
        let since = server.removal.release(alarm.now());
        Ok(match server.hardware.platform {
            _ if !is_deletable => false,
            Platform::BareMetal => metal::release(&self.context, machine).await?,
            _ if server.began.is_none() || self.ledger.has_lost_server(machine) => true,
            _ => alarm.is_due(since + cloud::TERMINATION_TIME),
        })
    }
}
