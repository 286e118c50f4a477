//! The servers' management controllers, and the client that speaks to them.
//!
//! ```text
//! Client ─> Link, one for each host ─┬─> simulated   our own Redfish and IPMI services
//!                                    └─> emulator    sushy-tools or virtualbmc
//! ```

mod address;
mod chassis;
mod client;
mod emulator;
mod link;
mod rack;
mod simulated;
#[cfg(test)]
mod tests;

pub use self::{
    address::{Address, AddressError, Protocol},
    client::{BmcError, Client, Connector},
    emulator::{Emulator, EmulatorError},
    rack::{BmcConnection, Rack},
};

/// What serves the hosts' BMCs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// Plimsoll's own Redfish and IPMI services
    #[default]
    Builtin,
    /// The sushy-tools emulator; every host speaks Redfish
    Sushy,
    /// virtualbmc; every host speaks IPMI
    Vbmc,
}

/// Which BMC backend a run uses, and where that backend runs.
#[derive(Clone, Debug, Default)]
pub struct BmcConfig {
    pub backend: Backend,
    /// The image to run the emulator from. Without one, the emulator is a program on `PATH`.
    pub image: Option<String>,
}

impl Backend {
    /// Whether hosts can boot from virtual media, which IPMI does not have.
    pub fn has_virtual_media(self) -> bool {
        self != Self::Vbmc
    }
}

impl BmcConfig {
    /// Which protocol the hosts really speak, for the run's output.
    pub fn describe(&self) -> String {
        let place = self.image.as_ref().map(|image| format!(" in {image}")).unwrap_or_default();
        match self.backend {
            Backend::Builtin => {
                "BMCs are built in: Redfish hosts speak Redfish, and IPMI hosts IPMI".to_owned()
            }
            Backend::Sushy => {
                format!("BMCs are sushy-tools{place}: every host speaks Redfish, IPMI hosts too")
            }
            Backend::Vbmc => {
                format!("BMCs are virtualbmc{place}: every host speaks IPMI, Redfish hosts too")
            }
        }
    }
}

/// The credentials of a BMC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub username: String,
    pub password: String,
}

impl Login {
    /// Makes credentials with a random password of 16 characters, a length that IPMI accepts.
    pub fn random() -> Self {
        Self { username: "admin".to_owned(), password: hex::encode(rand::random::<[u8; 8]>()) }
    }
}

/// The URL path of the Redfish ComputerSystem for the server in this slot of the rack.
fn system_path(slot: u32) -> String {
    format!("/redfish/v1/Systems/{}", system_id(slot))
}

fn system_id(slot: u32) -> String {
    format!("00000000-0000-4000-8000-{slot:012}")
}

pub fn mac_address(slot: u32) -> String {
    let [_, high, middle, low] = slot.to_be_bytes();
    format!("52:54:00:{high:02x}:{middle:02x}:{low:02x}")
}
