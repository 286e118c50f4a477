//! Simulated bare-metal hosts: adding them, the timings and failures that a scenario gives them,
//! and their operator.

mod bmc_session;
mod operator;
mod states;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    Context, SimulatorError,
    bmc::{Address, BmcConnection, Connector, Emulator, Login, Protocol, Rack, mac_address},
};
use crate::{
    k8s::{
        client::{KubeError, Target},
        crds::metal::BareMetalHost,
        names::MACHINE_NAMESPACE,
        object::Object,
    },
    record::Change,
};

const FINALIZER: &str = "baremetalhost.metal3.io";

/// The settings of a host that a scenario adds.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewHost {
    /// The protocol and the IP version by which its BMC is reached.
    pub connection: BmcConnection,
    pub is_unreachable: bool,
    pub has_wrong_credentials: bool,
    pub inspection_time: Duration,
}

/// How long a host's inspection and imaging take, and whether its provisioning fails.
#[derive(Clone, Copy, Default)]
struct HostBehaviour {
    inspection_time: Duration,
    /// How long the host stays in the state `provisioning`, while its image is written.
    imaging_time: Duration,
    fails_provisioning: bool,
}

/// A handle to the scenario's bare-metal hosts.
#[derive(Clone)]
pub struct Hosts {
    /// The simulated servers and their BMCs, which the BareMetalHost objects describe.
    pub rack: Rack,
    context: Context,
    connector: Connector,
    /// Each host's behaviour, keyed by host name.
    behaviours: Arc<Mutex<HashMap<String, HostBehaviour>>>,
    /// How late the Machine controller sees changes to the hosts.
    lag: Arc<Mutex<Duration>>,
}

impl Hosts {
    pub(super) async fn start(
        context: &Context,
        emulator: Option<&Emulator>,
    ) -> Result<Self, SimulatorError> {
        let hosts = Self {
            rack: Rack::start(context, emulator).await?,
            context: context.clone(),
            connector: Connector::new(Some(&context.credentials.authority_der))?,
            behaviours: Arc::default(),
            lag: Arc::default(),
        };
        let actor = context.clock.actor("the bare-metal operator");
        context.reflectors.hosts.wakes(&actor);
        context.reflectors.secrets.wakes(&actor);
        context.simulate("bare-metal operator", actor, operator::Operator::new(hosts.clone()));
        Ok(hosts)
    }

    /// The name prefix of the hosts behind the nodes that a MachineSet begins the scenario with.
    pub fn name_prefix_for_set(set: &str) -> String {
        format!("{set}-host-")
    }

    /// Racks a server, and registers it with its BMC's address and credentials.
    pub async fn add(&self, name: &str, new: NewHost) -> Result<(), SimulatorError> {
        let (slot, address) = self.rack_server(name, new.connection).await?;
        if new.is_unreachable {
            self.rack.disconnect(name).await;
        }
        self.change_behaviour(name, |behaviour| behaviour.inspection_time = new.inspection_time);
        let bmc = self.bmc_details(name, &address, !new.has_wrong_credentials).await?;
        let host = json!({
            "metadata": {"finalizers": [FINALIZER]},
            "spec": {"online": false, "bootMACAddress": mac_address(slot), "bmc": bmc},
        });
        self.context
            .kube
            .create(&Target::new::<BareMetalHost>(MACHINE_NAMESPACE, name), host)
            .await?;
        Ok(())
    }

    /// Racks a server for a host from a manifest, unless it has one, and points the host at that
    /// server's BMC. Only the scheme of the address that it had is read, for the protocol.
    pub async fn give_bmc(&self, host: &BareMetalHost) -> Result<(), SimulatorError> {
        let pasted = host.spec.bmc.as_ref().map(|bmc| Protocol::nearest_to(&bmc.address));
        let connection = BmcConnection { protocol: pasted.unwrap_or_default(), is_ipv6: false };
        let address = match self.rack.address_of(host.name()) {
            Some(address) => address,
            None => self.rack_server(host.name(), connection).await?.1,
        };
        let bmc = self.bmc_details(host.name(), &address, true).await?;
        self.context.kube.merge(&Target::of(host), json!({"spec": {"bmc": bmc}})).await?;
        Ok(())
    }

    /// Adds a server to the rack. Returns its slot and its BMC's address.
    async fn rack_server(
        &self,
        name: &str,
        connection: BmcConnection,
    ) -> Result<(u32, Address), SimulatorError> {
        let (slot, address) = self.rack.add(name, connection).await?;
        // The power state is recorded now, because the operator may never reach this BMC.
        let client = self.connector.connect(&address, &self.rack.login, false).await?;
        self.context
            .record
            .push(Change::Power { host: name.to_owned(), on: client.is_on().await? });
        client.close().await;
        Ok((slot, address))
    }

    /// Stores a host's credentials, and returns the `spec.bmc` that names them and `address`.
    async fn bmc_details(
        &self,
        name: &str,
        address: &Address,
        has_right_credentials: bool,
    ) -> Result<Value, KubeError> {
        self.store_credentials(name, has_right_credentials).await?;
        // The operator must find the Secret when it finds the host.
        self.context.kube.freshness.catch_up().await;
        Ok(json!({
            "address": address.to_string(),
            "credentialsName": secret_name(name),
            "disableCertificateVerification": address.has_tls,
        }))
    }

    /// Writes the host's BMC Secret, with either the right password or a wrong one.
    pub async fn store_credentials(&self, host: &str, are_right: bool) -> Result<(), KubeError> {
        let Login { username, password } =
            if are_right { self.rack.login.clone() } else { Login::random() };
        let secret = json!({"stringData": {"username": username, "password": password}});
        let target = Target::new::<Secret>(MACHINE_NAMESPACE, &secret_name(host));
        self.context.kube.apply("plimsoll", &target, secret).await.map(drop)
    }

    pub fn set_fails_provisioning(&self, host: &str, fails: bool) {
        self.change_behaviour(host, |behaviour| behaviour.fails_provisioning = fails);
    }

    pub fn set_lag(&self, lag: Duration) {
        *self.lag.lock() = lag;
    }

    pub fn lag(&self) -> Duration {
        *self.lag.lock()
    }

    pub fn set_imaging_time(&self, host: &str, time: Duration) {
        self.change_behaviour(host, |behaviour| behaviour.imaging_time = time);
    }

    fn behaviour(&self, host: &str) -> HostBehaviour {
        self.behaviours.lock().get(host).copied().unwrap_or_default()
    }

    fn change_behaviour(&self, host: &str, change: impl FnOnce(&mut HostBehaviour)) {
        change(self.behaviours.lock().entry(host.to_owned()).or_default());
    }
}

fn secret_name(host: &str) -> String {
    format!("{host}-bmc")
}
