//! Bare-metal hosts: racking them, what a scenario has in store for them, and their operator.

mod operator;
mod states;
mod visit;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use serde_json::json;

use super::{
    Context, SimulatorError,
    bmc::{Connector, Emulator, Login, Rack, Wiring, mac_address},
};
use crate::{
    k8s::{
        client::{KubeError, Target},
        crds::metal::BareMetalHost,
        names::MACHINE_NAMESPACE,
    },
    record::Change,
};

const FINALIZER: &str = "baremetalhost.metal3.io";

/// A host as it is delivered.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewHost {
    pub wiring: Wiring,
    pub is_unreachable: bool,
    pub has_wrong_credentials: bool,
    pub inspection_time: Duration,
}

/// How a host's work will go.
#[derive(Clone, Copy, Default)]
struct Fate {
    inspection_time: Duration,
    imaging_time: Duration,
    fails_provisioning: bool,
}

#[derive(Clone)]
pub struct Hosts {
    pub rack: Rack,
    context: Context,
    connector: Connector,
    /// By the host's name.
    fates: Arc<Mutex<HashMap<String, Fate>>>,
    /// How late the Machine controller sees their changes.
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
            fates: Arc::default(),
            lag: Arc::default(),
        };
        let actor = context.clock.actor("the bare-metal operator");
        context.reflectors.hosts.wakes(&actor);
        context.reflectors.secrets.wakes(&actor);
        context.simulate("bare-metal operator", actor, operator::Operator::new(hosts.clone()));
        Ok(hosts)
    }

    /// How the names of the hosts of a MachineSet's first nodes begin.
    pub fn own_prefix(set: &str) -> String {
        format!("{set}-host-")
    }

    /// Racks a server, and registers it with its BMC's address and credentials.
    pub async fn add(&self, name: &str, new: NewHost) -> Result<(), SimulatorError> {
        let (slot, address) = self.rack.add(name, new.wiring).await?;
        // Asked now, because its operator may never get to ask.
        let client = self.connector.connect(&address, &self.rack.login, false).await?;
        self.context
            .record
            .push(Change::Power { host: name.to_owned(), on: client.is_on().await? });
        client.close().await;
        if new.is_unreachable {
            self.rack.disconnect(name).await;
        }
        self.change_fate(name, |fate| fate.inspection_time = new.inspection_time);
        self.store_credentials(name, !new.has_wrong_credentials).await?;
        // The operator must find the Secret when it finds the host.
        self.context.kube.freshness.catch_up().await;

        let bmc = json!({
            "address": address.to_string(),
            "credentialsName": secret_name(name),
            "disableCertificateVerification": address.has_tls,
        });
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

    pub async fn store_credentials(&self, host: &str, are_right: bool) -> Result<(), KubeError> {
        let Login { username, password } =
            if are_right { self.rack.login.clone() } else { Login::random() };
        let secret = json!({"stringData": {"username": username, "password": password}});
        let target = Target::new::<Secret>(MACHINE_NAMESPACE, &secret_name(host));
        self.context.kube.apply("plimsoll", &target, secret).await.map(drop)
    }

    pub fn set_fails_provisioning(&self, host: &str, fails: bool) {
        self.change_fate(host, |fate| fate.fails_provisioning = fails);
    }

    pub fn set_lag(&self, lag: Duration) {
        *self.lag.lock() = lag;
    }

    pub fn lag(&self) -> Duration {
        *self.lag.lock()
    }

    pub fn set_imaging_time(&self, host: &str, time: Duration) {
        self.change_fate(host, |fate| fate.imaging_time = time);
    }

    fn fate(&self, host: &str) -> Fate {
        self.fates.lock().get(host).copied().unwrap_or_default()
    }

    fn change_fate(&self, host: &str, change: impl FnOnce(&mut Fate)) {
        change(self.fates.lock().entry(host.to_owned()).or_default());
    }
}

fn secret_name(host: &str) -> String {
    format!("{host}-bmc")
}
