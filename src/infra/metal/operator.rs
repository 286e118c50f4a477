//! A host's states, as Metal3's operator moves through them.

use std::{collections::HashMap, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::{
    Hosts,
    redfish::{Redfish, RedfishError},
};
use crate::{
    api::{
        http::local_client,
        kube::{KubeError, Target, unless_stale},
        metal::{BareMetalHost, BmcDetails, HostState, HostStatus, Provisioning},
        object::Object,
    },
    clock::{Alarm, Moment},
    infra::{InfraError, Simulator},
};

const DEPROVISIONING_TIME: Duration = Duration::from_secs(60);
const RETRY_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum HostError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("the Secret \"{0}\" is missing, or lacks a username or password")]
    Credentials(String),
    #[error(transparent)]
    Bmc(#[from] RedfishError),
}

pub struct Operator {
    hosts: Hosts,
    client: reqwest::Client,
    /// Each host's state and when it was entered, by uid.
    entered: HashMap<String, (Option<HostState>, Moment)>,
}

impl Simulator for Operator {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), InfraError> {
        for host in self.hosts.context.mirrors.hosts.all() {
            let status = match self.next_status(&host, alarm).await {
                Ok(None) => continue,
                Ok(Some(status)) => status,
                Err(HostError::Api(error)) => return Err(error.into()),
                Err(error) => {
                    alarm.is_due(alarm.now() + RETRY_TIME);
                    failed(&host, &error)
                }
            };
            if host.status.as_ref() != Some(&status) {
                unless_stale(
                    self.hosts.context.kube.merge_status(&Target::of(&*host), json!(status)).await,
                )?;
            }
        }
        Ok(())
    }
}

impl Operator {
    pub fn new(hosts: Hosts) -> reqwest::Result<Self> {
        Ok(Self { hosts, client: local_client(None)?, entered: HashMap::new() })
    }

    async fn next_status(
        &mut self,
        host: &BareMetalHost,
        alarm: &mut Alarm,
    ) -> Result<Option<HostStatus>, HostError> {
        let Some(details) = &host.spec.bmc else {
            return Ok(Some(healthy(HostState::Unmanaged, false)));
        };
        let next = self.next_state(host, alarm);
        let follows_online = matches!(next, HostState::Available | HostState::Provisioned);
        let is_entering = host.state() != Some(next);
        let must_switch = follows_online && host.is_powered_on() != host.spec.online;
        if !is_entering && !must_switch {
            return Ok(None);
        }
        if next == HostState::Registering {
            return Ok(Some(healthy(next, false)));
        }

        let bmc = self.connect(host, details).await?;
        match next {
            HostState::Inspecting | HostState::Provisioning | HostState::Deprovisioning => {
                bmc.boot_from("Pxe").await?
            }
            HostState::Provisioned if is_entering => bmc.boot_from("Hdd").await?,
            _ => {}
        }
        if follows_online {
            bmc.set_power(host.spec.online).await?;
        }
        Ok(Some(healthy(next, bmc.is_on().await?)))
    }

    fn next_state(&mut self, host: &BareMetalHost, alarm: &mut Alarm) -> HostState {
        use HostState::{
            Available, Deprovisioning, Inspecting, Preparing, Provisioned, Provisioning,
            Registering, Unmanaged,
        };
        let entry = self.entered.entry(host.id().to_owned()).or_default();
        if entry.0 != host.state() {
            *entry = (host.state(), alarm.now());
        }
        let since = entry.1;
        let imaging = self.hosts.imaging_times.lock().get(host.id()).copied().unwrap_or_default();
        match (host.state(), host.spec.image.is_some()) {
            (None | Some(Unmanaged), _) => Registering,
            (Some(Registering), _) => Inspecting,
            (Some(Inspecting), _) => Preparing,
            (Some(Preparing), _) => Available,
            (Some(Available), true) => Provisioning,
            (Some(Provisioning | Provisioned), false) => Deprovisioning,
            (Some(Provisioning), true) if alarm.is_due(since + imaging) => Provisioned,
            (Some(Deprovisioning), _) if alarm.is_due(since + DEPROVISIONING_TIME) => Available,
            (Some(state), _) => state,
        }
    }

    async fn connect(
        &self,
        host: &BareMetalHost,
        details: &BmcDetails,
    ) -> Result<Redfish, HostError> {
        let target = Target::new::<Secret>(host.ns(), &details.credentials_name);
        let data =
            self.hosts.context.kube.get::<Secret>(&target).await?.and_then(|secret| secret.data);
        let field = |name: &str| {
            let value =
                data.as_ref().and_then(|data| String::from_utf8(data.get(name)?.0.clone()).ok());
            value.ok_or_else(|| HostError::Credentials(details.credentials_name.clone()))
        };
        Ok(Redfish::new(&self.client, &details.address, field("username")?, field("password")?)?)
    }
}

fn healthy(state: HostState, powered_on: bool) -> HostStatus {
    let provisioning = Provisioning { state: Some(state) };
    HostStatus {
        provisioning,
        powered_on,
        operational_status: "OK".to_owned(),
        ..HostStatus::default()
    }
}

fn failed(host: &BareMetalHost, error: &HostError) -> HostStatus {
    let is_registering = host.state() == Some(HostState::Registering);
    HostStatus {
        operational_status: "error".to_owned(),
        error_type: Some(
            if is_registering { "registration error" } else { "power management error" }.to_owned(),
        ),
        error_message: crate::api::error::describe(error),
        ..host.status.clone().unwrap_or_default()
    }
}
