//! The IPMI driver.

use std::net::SocketAddr;

use ipmi::{ChassisControl, Error};
use tokio::{runtime::Handle, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{BmcError, Login};
use crate::{k8s::crds::metal::BootDevice, sim::bmc::chassis, time::timeouts::IPMI_REQUEST};

/// An open IPMI session with one BMC.
pub struct Ipmi(ipmi::Client);

impl From<Error> for BmcError {
    fn from(error: Error) -> Self {
        match error {
            Error::AuthenticationFailed(_) | Error::InvalidArgument(_) => Self::Unauthorized,
            Error::Io(error) => Self::Unreachable(error.into()),
            Error::CompletionCode { .. } => Self::Refused(error.to_string()),
            _ => Self::Broken(error.into()),
        }
    }
}

impl Ipmi {
    pub async fn connect(socket: SocketAddr, login: &Login) -> Result<Self, BmcError> {
        let builder = ipmi::Client::builder(socket).timeout(IPMI_REQUEST).retries(2);
        let builder = builder.username(&login.username).password(&login.password);
        // The crate's handshake cannot move between threads, so it gets one to itself.
        let (runtime, abandoned) = (Handle::current(), CancellationToken::new());
        let _on_drop = abandoned.clone().drop_guard();
        let handshake = spawn_blocking(move || {
            runtime.block_on(abandoned.run_until_cancelled(builder.build()))
        });
        let client = handshake.await.map_err(|panic| BmcError::Broken(panic.into()))?;
        Ok(Self(client.unwrap_or(Err(Error::Timeout))?))
    }

    pub async fn is_on(&self) -> Result<bool, BmcError> {
        Ok(self.0.get_chassis_status().await?.system_power_on)
    }

    pub async fn request_power(&self, on: bool) -> Result<(), BmcError> {
        let control = if on { ChassisControl::PowerUp } else { ChassisControl::PowerDown };
        Ok(self.0.chassis_control(control).await?)
    }

    pub async fn boot_device(&self) -> Result<BootDevice, BmcError> {
        let reply = self.send(chassis::GET_BOOT_OPTIONS, &[chassis::BOOT_FLAGS, 0, 0]).await?;
        let device = reply.get(3).and_then(|flags| chassis::boot_device(*flags));
        device.ok_or_else(|| BmcError::Broken("it names no boot device".into()))
    }

    pub async fn set_boot_device(&self, device: BootDevice) -> Result<(), BmcError> {
        let request = [&[chassis::BOOT_FLAGS][..], &chassis::boot_flags(device)].concat();
        Ok(self.send(chassis::SET_BOOT_OPTIONS, &request).await.map(drop)?)
    }

    pub async fn close(self) {
        _ = self.0.close_session().await;
    }

    /// Sends a raw chassis command, and returns the data of the reply.
    async fn send(&self, command: u8, data: &[u8]) -> Result<Vec<u8>, Error> {
        let reply = self.0.send_raw(chassis::FUNCTION, command, data).await?;
        match reply.completion_code {
            0 => Ok(reply.data),
            completion_code => Err(Error::CompletionCode { completion_code }),
        }
    }
}
