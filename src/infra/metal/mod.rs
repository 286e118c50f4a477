//! Bare-metal hosts, powered through Redfish BMCs.

mod bmc;
mod operator;
mod redfish;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use serde_json::json;

use super::{Context, InfraError};
use crate::api::{
    kube::{KubeError, Target},
    metal::BareMetalHost,
    names::MACHINE_NAMESPACE,
    object::Object,
};

#[derive(Clone)]
pub struct Hosts {
    context: Context,
    bmc: bmc::Bmc,
    /// By the host's uid.
    imaging_times: Arc<Mutex<HashMap<String, Duration>>>,
}

impl Hosts {
    pub(super) async fn start(context: &Context) -> Result<Self, InfraError> {
        let hosts = Self {
            context: context.clone(),
            bmc: bmc::Bmc::start(context).await?,
            imaging_times: Arc::default(),
        };
        let actor = context.clock.actor("the bare-metal operator");
        context.mirrors.hosts.wakes(&actor);
        context.simulate("bare-metal operator", actor, operator::Operator::new(hosts.clone())?);
        Ok(hosts)
    }

    /// How the names of the hosts of a MachineSet's first nodes begin.
    pub fn own_prefix(set: &str) -> String {
        format!("{set}-host-")
    }

    /// Racks a server, and registers it with its BMC's address and credentials.
    pub async fn add(&self, name: &str) -> Result<(), KubeError> {
        let (kube, secret) = (&self.context.kube, format!("{name}-bmc"));
        let system = self.bmc.add_system(name);
        let login = json!({"stringData": {"username": bmc::USERNAME, "password": system.password}});
        kube.create(&Target::new::<Secret>(MACHINE_NAMESPACE, &secret), login).await?;
        let bmc = json!({"address": system.address, "credentialsName": secret});
        let host = json!({"spec": {"online": false, "bootMACAddress": system.mac, "bmc": bmc}});
        kube.create(&Target::new::<BareMetalHost>(MACHINE_NAMESPACE, name), host).await?;
        Ok(())
    }

    pub(super) fn set_imaging_time(&self, host: &BareMetalHost, time: Duration) {
        self.imaging_times.lock().insert(host.id().to_owned(), time);
    }
}
