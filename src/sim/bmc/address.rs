//! The address of a BMC, as a BareMetalHost spells it.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
};

use url::{Host, Url};

const IPMI_PORT: u16 = 623;

/// The protocol of a BMC, which the scheme of its address selects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Redfish,
    /// Redfish, booting from a virtual CD and not from the network.
    VirtualMedia,
    Ipmi,
}

impl Protocol {
    /// The protocol that is most like that of a real BMC's address, which may be a vendor's own.
    pub fn nearest_to(address: &str) -> Self {
        match address.split_once("://") {
            None | Some(("ipmi", _)) => Self::Ipmi,
            Some((scheme, _)) if scheme.contains("virtualmedia") => Self::VirtualMedia,
            Some(_) => Self::Redfish,
        }
    }
}

/// A parsed `spec.bmc.address` of a BareMetalHost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub protocol: Protocol,
    pub has_tls: bool,
    pub socket: SocketAddr,
    /// The URL path of the Redfish ComputerSystem. IPMI does not use it.
    pub path: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AddressError {
    #[error("it is not a URL")]
    Malformed(#[from] url::ParseError),
    #[error("its type is {0}, not redfish, redfish-virtualmedia or ipmi")]
    Scheme(String),
    #[error("it is no simulated server's, and no other is ever switched")]
    Foreign,
}

impl FromStr for Address {
    type Err = AddressError;

    /// Parses an address, and refuses any host but loopback, because a manifest copied from a real
    /// cluster names real servers.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        let default_scheme = if text.contains("://") { "" } else { "ipmi://" };
        let url = Url::parse(&format!("{default_scheme}{text}"))?;
        let (kind, transport) = url.scheme().split_once('+').unwrap_or((url.scheme(), ""));
        let (protocol, has_tls) = match (kind, transport) {
            ("ipmi", "") => (Protocol::Ipmi, false),
            ("redfish", "" | "http" | "https") => (Protocol::Redfish, transport != "http"),
            ("redfish-virtualmedia", "" | "http" | "https") => {
                (Protocol::VirtualMedia, transport != "http")
            }
            _ => return Err(AddressError::Scheme(url.scheme().to_owned())),
        };
        let ip: Option<IpAddr> = match url.host() {
            Some(Host::Ipv6(ip)) => Some(ip.into()),
            _ if url.host_str() == Some("localhost") => Some(Ipv4Addr::LOCALHOST.into()),
            _ => url.host_str().and_then(|host| host.parse().ok()),
        };
        let ip = ip.filter(IpAddr::is_loopback).ok_or(AddressError::Foreign)?;
        let port = url.port().unwrap_or(match (protocol, has_tls) {
            (Protocol::Ipmi, _) => IPMI_PORT,
            (_, true) => 443,
            (_, false) => 80,
        });
        Ok(Self { protocol, has_tls, socket: (ip, port).into(), path: url.path().to_owned() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let transport = if self.has_tls { "" } else { "+http" };
        let (socket, path) = (self.socket, &self.path);
        match self.protocol {
            Protocol::Redfish => write!(f, "redfish{transport}://{socket}{path}"),
            Protocol::VirtualMedia => write!(f, "redfish-virtualmedia{transport}://{socket}{path}"),
            Protocol::Ipmi => write!(f, "ipmi://{socket}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_own_defaults() {
        for (written, whole) in [
            ("127.0.0.1", "ipmi://127.0.0.1:623"),
            ("[::1]:6230", "ipmi://[::1]:6230"),
            ("ipmi://localhost", "ipmi://127.0.0.1:623"),
            ("redfish://[::1]/s/1", "redfish://[::1]:443/s/1"),
            ("redfish+https://127.0.0.2:8/s", "redfish://127.0.0.2:8/s"),
            (
                "redfish-virtualmedia+http://127.0.0.1/s",
                "redfish-virtualmedia+http://127.0.0.1:80/s",
            ),
        ] {
            assert_eq!(written.parse::<Address>().unwrap().to_string(), whole);
        }
    }

    #[test]
    fn a_vendors_scheme_has_a_nearest_protocol() {
        let addresses =
            ["bmc.invalid", "idrac-virtualmedia+https://bmc.invalid", "ilo5://bmc.invalid"];
        assert_eq!(
            addresses.map(Protocol::nearest_to),
            [Protocol::Ipmi, Protocol::VirtualMedia, Protocol::Redfish]
        );
    }

    #[test]
    fn an_address_off_loopback_is_refused() {
        for text in [
            "redfish://bmc.invalid/x",
            "redfish://127.0.0.1@192.0.2.1/x",
            "redfish://127.0.0.1.invalid/x",
            "ipmi://[2001:db8::1]",
            "192.0.2.1",
            "",
        ] {
            assert_eq!(text.parse::<Address>(), Err(AddressError::Foreign), "{text}");
        }
        let unknown = "idrac://127.0.0.1".parse::<Address>();
        assert_eq!(unknown, Err(AddressError::Scheme("idrac".into())));
    }
}
