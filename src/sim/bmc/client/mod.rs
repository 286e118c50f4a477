//! Switching and booting one server, in whichever protocol its BMC speaks.

mod ipmi;
mod redfish;

use std::time::{Duration, Instant};

use self::{ipmi::Ipmi, redfish::Redfish};
use super::{Address, Login, Protocol};
use crate::{
    k8s::crds::metal::BootDevice, sys::http::local_client_builder, time::timeouts::HTTP_REQUEST,
};

/// How often to poll the power state. A BMC accepts a power request at once, but switches later.
const POWER_POLL: Duration = Duration::from_millis(20);

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum BmcError {
    #[error("the BMC refused the credentials")]
    Unauthorized,
    #[error("the BMC is unreachable")]
    Unreachable(#[source] Cause),
    #[error("the BMC refused the request: {0}")]
    Refused(String),
    /// The BMC misbehaved. No step can cause that, so this error says nothing about the scenario.
    #[error("the BMC is broken")]
    Broken(#[source] Cause),
}

/// Makes BMC clients, and keeps their Redfish HTTP connections open for reuse.
#[derive(Clone)]
pub struct Connector {
    /// The HTTP client that verifies the BMC's certificate.
    verifying: reqwest::Client,
    /// The HTTP client that accepts any certificate.
    trusting: reqwest::Client,
}

impl Connector {
    /// Makes a connector that trusts the CA certificate `authority`, if one is given.
    pub fn new(authority: Option<&[u8]>) -> reqwest::Result<Self> {
        let builder =
            || Ok::<_, reqwest::Error>(local_client_builder(authority)?.timeout(HTTP_REQUEST));
        Ok(Self {
            verifying: builder()?.build()?,
            trusting: builder()?.tls_danger_accept_invalid_certs(true).build()?,
        })
    }

    pub async fn connect(
        &self,
        address: &Address,
        login: &Login,
        verifies_certificate: bool,
    ) -> Result<Client, BmcError> {
        let http = if verifies_certificate { &self.verifying } else { &self.trusting };
        Ok(Client(match address.protocol {
            Protocol::Ipmi => Driver::Ipmi(Ipmi::connect(address.socket, login).await?),
            _ => Driver::Redfish(Redfish::new(http, address, login)),
        }))
    }
}

/// A client for one server's BMC, over Redfish or IPMI.
pub struct Client(Driver);

enum Driver {
    Redfish(Redfish),
    Ipmi(Ipmi),
}

impl Client {
    pub async fn is_on(&self) -> Result<bool, BmcError> {
        match &self.0 {
            Driver::Redfish(driver) => driver.is_on().await,
            Driver::Ipmi(driver) => driver.is_on().await,
        }
    }

    /// Powers the server on or off, and waits until the BMC reports the new state. A BMC may drop a
    /// request that comes before then.
    pub async fn switch(&self, on: bool) -> Result<(), BmcError> {
        match &self.0 {
            Driver::Redfish(driver) => driver.request_power(on).await?,
            Driver::Ipmi(driver) => driver.request_power(on).await?,
        }
        let began = Instant::now();
        while self.is_on().await? != on {
            if began.elapsed() > HTTP_REQUEST {
                return Err(BmcError::Broken("it took a power request, and did nothing".into()));
            }
            tokio::time::sleep(POWER_POLL).await;
        }
        Ok(())
    }

    pub async fn boot_device(&self) -> Result<BootDevice, BmcError> {
        match &self.0 {
            Driver::Redfish(driver) => driver.boot_device().await,
            Driver::Ipmi(driver) => driver.boot_device().await,
        }
    }

    pub async fn set_boot_device(&self, device: BootDevice) -> Result<(), BmcError> {
        match &self.0 {
            Driver::Redfish(driver) => driver.set_boot_device(device).await,
            Driver::Ipmi(driver) => driver.set_boot_device(device).await,
        }
    }

    /// Fills or empties the virtual CD drive.
    pub async fn set_medium(&self, image: Option<&str>) -> Result<(), BmcError> {
        match &self.0 {
            Driver::Redfish(driver) => driver.set_medium(image).await,
            Driver::Ipmi(_) => Err(BmcError::Refused("IPMI has no virtual media".to_owned())),
        }
    }

    /// Closes the IPMI session, if there is one, because a BMC allows only a few at a time.
    pub async fn close(self) {
        if let Driver::Ipmi(driver) = self.0 {
            driver.close().await;
        }
    }
}
