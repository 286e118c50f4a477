//! Adding bare-metal hosts, and breaking them.

use std::time::Duration;

use serde_json::json;

use super::{StepError, StepResult};
use crate::{
    k8s::{client::Target, names::MACHINE_NAMESPACE, object::Key},
    sim::{NewHost, SimulatorError},
    world::Testbed,
};

/// The state of the spare hosts, which steps add apart from any group's first nodes.
#[derive(Default)]
pub struct SpareHosts {
    /// How many have been added, which gives the next one its name.
    count: u32,
    inspection_time: Duration,
}

/// The handle for bare-metal hosts.
pub struct BareMetal<'a> {
    pub(super) testbed: &'a Testbed,
    pub(super) spares: &'a mut SpareHosts,
}

impl BareMetal<'_> {
    /// Sets how long the spare hosts of later steps take to inspect.
    pub fn set_inspection_time(&mut self, time: Duration) {
        self.spares.inspection_time = time;
    }

    /// Makes the Machine controller's cache of the hosts lag by so much.
    pub fn set_cache_lag(&self, lag: Duration) {
        self.testbed.simulators.hosts.set_lag(lag);
    }

    pub async fn add_spare_hosts(&mut self, count: u32, new: NewHost) -> StepResult {
        let new = NewHost { inspection_time: self.spares.inspection_time, ..new };
        for _ in 0..count {
            self.testbed.simulators.hosts.add(&format!("spare-{}", self.spares.count), new).await?;
            self.spares.count += 1;
        }
        Ok(())
    }

    /// Gives a host from a manifest a simulated server, with a BMC in place of its real one.
    pub async fn give_bmc(&mut self, Key { namespace, name }: &Key) -> StepResult {
        let host = self.testbed.context.reflectors.hosts.get(namespace, name);
        let host =
            host.ok_or_else(|| StepError::missing(format!("there is no host \"{name}\"")))?;
        match self.testbed.simulators.hosts.give_bmc(&host).await {
            // The scenario may have made an immutable Secret of the name that the host's gets.
            Err(SimulatorError::Api(error)) => Err(StepError::from_scenario_write(error)),
            result => Ok(result?),
        }
    }

    pub async fn set_bmc_reachable(&mut self, host: &str, is_reachable: bool) -> StepResult {
        self.require_racked(host)?;
        let rack = &self.testbed.simulators.hosts.rack;
        if is_reachable {
            rack.connect(host).map_err(SimulatorError::from)?;
        } else {
            rack.disconnect(host).await;
        }
        Ok(())
    }

    /// Stores right or wrong BMC credentials for the host.
    pub async fn set_credentials(&mut self, host: &str, are_right: bool) -> StepResult {
        self.require_racked(host)?;
        Ok(self.testbed.simulators.hosts.store_credentials(host, are_right).await?)
    }

    pub fn set_fails_provisioning(&mut self, host: &str, fails: bool) -> StepResult {
        self.require_racked(host)?;
        self.testbed.simulators.hosts.set_fails_provisioning(host, fails);
        Ok(())
    }

    /// Has something other than a Machine claim each host that nothing has claimed.
    pub async fn take_free_hosts(&mut self) -> StepResult {
        let claim = json!({"spec": {"consumerRef": {"kind": "Reservation", "name": "elsewhere"}}});
        for host in self
            .testbed
            .context
            .reflectors
            .hosts
            .all()
            .iter()
            .filter(|host| host.spec.consumer_ref.is_none())
        {
            self.testbed.context.kube.merge(&Target::of(&**host), claim.clone()).await?;
        }
        Ok(())
    }

    /// Fails unless the host exists and has a simulated server behind it.
    fn require_racked(&self, host: &str) -> StepResult {
        match self.testbed.context.reflectors.hosts.get(MACHINE_NAMESPACE, host) {
            None => Err(StepError::missing(format!("there is no host \"{host}\""))),
            Some(_) if self.testbed.simulators.hosts.rack.has(host) => Ok(()),
            Some(_) => Err(StepError::Invalid(format!(
                "host \"{host}\" comes from a manifest, and has no simulated server; put \
                 `host \"{host}\" is given a simulated BMC` before this step"
            ))),
        }
    }
}
