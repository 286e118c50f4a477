//! What the operator does to a server, through its BMC. All that the BMC reports is recorded.

use super::Hosts;
use crate::{
    k8s::{
        crds::metal::{BareMetalHost, BootDevice, HostState},
        object::Object,
    },
    record::Change,
    sim::bmc::{Address, AddressError, BmcError, Client, Login, Protocol},
    sys::error::describe,
};

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("the host has no BMC")]
    NoBmc,
    #[error("the BMC's address cannot be used")]
    Address(#[from] AddressError),
    #[error("the Secret \"{0}\" is missing, or lacks a username or password")]
    Credentials(String),
    #[error(transparent)]
    Bmc(#[from] BmcError),
    #[error("the image could not be written to the disk")]
    Imaging,
}

impl HostError {
    /// Whether the host's BMC address or credentials are at fault, which is a registration error.
    pub fn is_registration_error(&self) -> bool {
        matches!(
            self,
            Self::NoBmc
                | Self::Address(_)
                | Self::Credentials(_)
                | Self::Bmc(BmcError::Unauthorized)
        )
    }
}

/// The operator's connection to one host's BMC, for the length of one reconciliation.
pub struct BmcSession<'a> {
    /// The power state that the BMC last reported.
    pub is_on: bool,
    hosts: &'a Hosts,
    host: &'a BareMetalHost,
    client: Client,
    has_virtual_media: bool,
}

impl<'a> BmcSession<'a> {
    /// Connects with the host's address and Secret, and reads the power state.
    pub async fn open(hosts: &'a Hosts, host: &'a BareMetalHost) -> Result<Self, HostError> {
        let bmc = host.spec.bmc.as_ref().ok_or(HostError::NoBmc)?;
        let address: Address = bmc.address.parse()?;
        if !hosts.rack.serves(address.socket) {
            return Err(AddressError::Foreign.into());
        }
        let secret = hosts.context.reflectors.secrets.get(host.ns(), &bmc.credentials_name);
        let field = |name: &str| {
            let value = secret.as_ref().and_then(|secret| secret.data.as_ref()?.get(name));
            let text = value.map(|value| String::from_utf8_lossy(&value.0).trim().to_owned());
            text.filter(|text| !text.is_empty())
                .ok_or_else(|| HostError::Credentials(bmc.credentials_name.clone()))
        };
        let login = Login { username: field("username")?, password: field("password")? };
        let connected =
            hosts.connector.connect(&address, &login, !bmc.disable_certificate_verification).await;
        let client =
            connected.inspect_err(|error| record_call(hosts, host, "connect", describe(error)))?;
        let has_virtual_media = address.protocol == Protocol::VirtualMedia;
        let mut session = Self { is_on: false, hosts, host, client, has_virtual_media };
        let power = |on: &bool| if *on { "on" } else { "off" }.to_owned();
        session.is_on = session.recorded("read the power", session.client.is_on().await, power)?;
        if session.is_on != host.is_powered_on() {
            session.record_power();
        }
        Ok(session)
    }

    pub async fn close(self) {
        self.client.close().await;
    }

    /// Does the BMC's part of the work at the start of `state`.
    pub async fn begin(&mut self, state: HostState) -> Result<(), HostError> {
        match state {
            HostState::Inspecting | HostState::Provisioning | HostState::Deprovisioning => {
                let device =
                    if self.has_virtual_media { BootDevice::Cd } else { BootDevice::Network };
                self.prepare_boot(device).await?;
                self.switch(true).await
            }
            HostState::PoweringOffBeforeDelete => self.switch(false).await,
            _ => Ok(()),
        }
    }

    /// Does the BMC's part of the work at the end of `state`.
    pub async fn finish(&mut self, state: HostState) -> Result<(), HostError> {
        match state {
            HostState::Provisioning
                if self.hosts.behaviour(self.host.name()).fails_provisioning =>
            {
                self.prepare_boot(BootDevice::Disk).await?;
                Err(HostError::Imaging)
            }
            HostState::Provisioning => {
                self.prepare_boot(BootDevice::Disk).await?;
                self.switch(self.host.spec.online).await
            }
            HostState::Inspecting | HostState::Deprovisioning => {
                self.prepare_boot(BootDevice::Disk).await
            }
            _ => Ok(()),
        }
    }

    /// Powers the server on or off, unless it already is, and records what it boots from.
    pub async fn switch(&mut self, on: bool) -> Result<(), HostError> {
        if self.is_on == on {
            return Ok(());
        }
        self.recorded_command(
            if on { "power on" } else { "power off" },
            self.client.switch(on).await,
        )?;
        self.is_on = on;
        self.record_power();
        if on {
            let device =
                self.recorded("read the boot device", self.client.boot_device().await, |device| {
                    format!("{device:?}")
                })?;
            let host = self.host.name().to_owned();
            self.hosts.context.record.push(Change::Boot { host, device, state: self.host.state() });
        }
        Ok(())
    }

    /// Powers the server off, and sets it to boot from `device` next.
    async fn prepare_boot(&mut self, device: BootDevice) -> Result<(), HostError> {
        self.switch(false).await?;
        if self.has_virtual_media {
            let image = (device == BootDevice::Cd).then_some(self.hosts.rack.agent_image.as_str());
            let request = if image.is_some() { "insert the medium" } else { "eject the medium" };
            self.recorded_command(request, self.client.set_medium(image).await)?;
        }
        Ok(self.recorded_command(
            &format!("boot from {device:?}"),
            self.client.set_boot_device(device).await,
        )?)
    }

    /// Records a BMC call that returns no value, and passes its result on.
    fn recorded_command(
        &self,
        request: &str,
        result: Result<(), BmcError>,
    ) -> Result<(), BmcError> {
        self.recorded(request, result, |()| "done".to_owned())
    }

    /// Records a BMC call with its answer, which `show` formats, and passes the result on.
    fn recorded<T>(
        &self,
        request: &str,
        result: Result<T, BmcError>,
        show: fn(&T) -> String,
    ) -> Result<T, BmcError> {
        record_call(
            self.hosts,
            self.host,
            request,
            result.as_ref().map_or_else(|error| describe(error), show),
        );
        result
    }

    fn record_power(&self) {
        let host = self.host.name().to_owned();
        self.hosts.context.record.push(Change::Power { host, on: self.is_on });
    }
}

fn record_call(hosts: &Hosts, host: &BareMetalHost, request: &str, answer: String) {
    let (host, request) = (host.name().to_owned(), request.to_owned());
    hosts.context.record.push(Change::BmcCall { host, request, answer });
}
