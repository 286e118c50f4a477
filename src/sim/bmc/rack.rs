//! One scenario's servers, each with its link.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    Address, Emulator, Login, Protocol,
    emulator::Services,
    link::{Link, Transport},
    simulated::Simulated,
    system_path,
};
use crate::sim::{Context, SimulatorError};

/// The virtual media URL for the built-in BMC, which never downloads the image.
const PLACEHOLDER_IMAGE: &str = "http://images.invalid/agent.iso";

/// How a host's BMC is reached.
#[derive(Clone, Copy, Debug, Default)]
pub struct BmcConnection {
    pub protocol: Protocol,
    pub is_ipv6: bool,
}

/// The simulated servers of one scenario, with the links to their BMCs.
#[derive(Clone)]
pub struct Rack {
    /// The credentials that all the rack's BMCs accept.
    pub login: Login,
    /// The URL of the image to insert in a virtual CD drive, as the BMC can reach it.
    pub agent_image: String,
    context: Context,
    source: Source,
    /// The link to each BMC, keyed by host name.
    cables: Arc<Mutex<HashMap<String, Cable>>>,
    /// A lock that is held while talking to BMCs, so that no link is cut during a request.
    pub in_use: Arc<tokio::sync::Mutex<()>>,
}

/// The backend that serves the rack's BMCs.
#[derive(Clone)]
enum Source {
    Simulated(Simulated),
    Emulator(Services),
}

/// One host's link, with the BMC address that the host was given.
struct Cable {
    link: Link,
    address: Address,
    /// A token that cuts the link, and a receiver that resolves once it is cut. `None` while the
    /// link is down.
    live: Option<(CancellationToken, oneshot::Receiver<()>)>,
}

impl Rack {
    pub async fn start(context: &Context, emulator: Option<&Emulator>) -> io::Result<Self> {
        let (login, agent_image, source) = match emulator {
            Some(emulator) => {
                context.spawn::<(), _>("BMC", emulator.failure());
                let services = Source::Emulator(emulator.services.clone());
                (emulator.login.clone(), emulator.agent_image.clone(), services)
            }
            None => {
                let login = Login::random();
                let (simulated, service) = Simulated::start(&login).await?;
                context.spawn("BMC", service);
                (login, PLACEHOLDER_IMAGE.to_owned(), Source::Simulated(simulated))
            }
        };
        Ok(Self {
            login,
            agent_image,
            context: context.clone(),
            source,
            cables: Arc::default(),
            in_use: Arc::default(),
        })
    }

    /// Adds a server. Returns its slot, and its BMC's address in the protocol that it really
    /// speaks.
    pub async fn add(
        &self,
        host: &str,
        connection: BmcConnection,
    ) -> Result<(u32, Address), SimulatorError> {
        let slot = self.cables.lock().len() as u32;
        let (protocol, target) = match &self.source {
            Source::Emulator(services) => services.of(slot, connection.protocol)?,
            Source::Simulated(bmc) if connection.protocol == Protocol::Ipmi => {
                let (target, service) = bmc.add_ipmi_system().await?;
                self.context.spawn("BMC", service);
                (connection.protocol, target)
            }
            Source::Simulated(bmc) => (connection.protocol, bmc.add_redfish_system(slot)),
        };
        let has_tls = protocol != Protocol::Ipmi;
        let transport = if has_tls {
            Transport::Tls(self.context.credentials.tls.clone())
        } else {
            Transport::Udp
        };
        let link = if connection.is_ipv6 {
            Link::reserve(Ipv6Addr::LOCALHOST.into(), target, transport)
                .map_err(SimulatorError::NoIpv6)?
        } else {
            Link::reserve(IpAddr::from(Ipv4Addr::LOCALHOST), target, transport)?
        };
        let address = Address { protocol, has_tls, socket: link.address, path: system_path(slot) };
        self.cables
            .lock()
            .insert(host.to_owned(), Cable { link, address: address.clone(), live: None });
        self.connect(host)?;
        Ok((slot, address))
    }

    pub fn has(&self, host: &str) -> bool {
        self.cables.lock().contains_key(host)
    }

    /// The address of the host's BMC, if the host has a server in the rack.
    pub fn address_of(&self, host: &str) -> Option<Address> {
        self.cables.lock().get(host).map(|cable| cable.address.clone())
    }

    /// Whether `socket` belongs to one of the rack's links, be it up or down.
    pub fn serves(&self, socket: SocketAddr) -> bool {
        self.cables.lock().values().any(|cable| cable.address.socket == socket)
    }

    /// Whether `address` is exactly the one that some host was given, and that host's link is up.
    pub fn must_answer(&self, address: &str) -> bool {
        self.cables
            .lock()
            .values()
            .any(|cable| cable.live.is_some() && cable.address.to_string() == address)
    }

    /// Brings the host's link up, if it is down.
    pub fn connect(&self, host: &str) -> io::Result<()> {
        let mut cables = self.cables.lock();
        let Some(cable) = cables.get_mut(host).filter(|cable| cable.live.is_none()) else {
            return Ok(());
        };
        let (cut, (ended, end)) = (CancellationToken::new(), oneshot::channel());
        let forwarding = cut.clone().run_until_cancelled_owned(cable.link.forward()?);
        self.context.spawn("BMC", async move {
            let result = forwarding.await.transpose();
            drop(ended);
            result
        });
        cable.live = Some((cut, end));
        Ok(())
    }

    /// Cuts the host's link, and waits until no request can get through.
    pub async fn disconnect(&self, host: &str) {
        let _in_use = self.in_use.lock().await;
        let live = self.cables.lock().get_mut(host).and_then(|cable| cable.live.take());
        if let Some((cut, end)) = live {
            cut.cancel();
            _ = end.await;
        }
    }
}
