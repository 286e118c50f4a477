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
    link::{Carriage, Link},
    simulated::Simulated,
    system_path,
};
use crate::sim::{Context, SimulatorError};

/// Our own BMC fetches nothing.
const NOWHERE: &str = "http://images.invalid/agent.iso";

/// How a host's BMC is reached.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wiring {
    pub protocol: Protocol,
    pub is_ipv6: bool,
}

#[derive(Clone)]
pub struct Rack {
    pub login: Login,
    /// What a virtual CD drive is given, as the BMC can reach it.
    pub agent_image: String,
    context: Context,
    source: Source,
    /// By the host's name.
    cables: Arc<Mutex<HashMap<String, Cable>>>,
    /// Held by whoever is talking to a BMC, so that no link is cut in mid-sentence.
    pub in_use: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
enum Source {
    Simulated(Simulated),
    Emulator(Services),
}

struct Cable {
    link: Link,
    address: Address,
    /// Cuts it, and tells when that is done.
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
                (login, NOWHERE.to_owned(), Source::Simulated(simulated))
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

    /// Returns the server's slot, and its BMC's address in the protocol that it really speaks.
    pub async fn add(&self, host: &str, wiring: Wiring) -> Result<(u32, Address), SimulatorError> {
        let slot = self.cables.lock().len() as u32;
        let (protocol, target) = match &self.source {
            Source::Emulator(services) => services.of(slot, wiring.protocol)?,
            Source::Simulated(bmc) if wiring.protocol == Protocol::Ipmi => {
                let (target, service) = bmc.add_ipmi_system().await?;
                self.context.spawn("BMC", service);
                (wiring.protocol, target)
            }
            Source::Simulated(bmc) => (wiring.protocol, bmc.add_redfish_system(slot)),
        };
        let has_tls = protocol != Protocol::Ipmi;
        let carriage = if has_tls {
            Carriage::Tls(self.context.credentials.tls.clone())
        } else {
            Carriage::Udp
        };
        let link = if wiring.is_ipv6 {
            Link::reserve(Ipv6Addr::LOCALHOST.into(), target, carriage)
                .map_err(SimulatorError::NoIpv6)?
        } else {
            Link::reserve(IpAddr::from(Ipv4Addr::LOCALHOST), target, carriage)?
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

    pub fn serves(&self, socket: SocketAddr) -> bool {
        self.cables.lock().values().any(|cable| cable.address.socket == socket)
    }

    /// Whether it is the address that a host was given, and its link is whole.
    pub fn must_answer(&self, address: &str) -> bool {
        self.cables
            .lock()
            .values()
            .any(|cable| cable.live.is_some() && cable.address.to_string() == address)
    }

    pub fn connect(&self, host: &str) -> io::Result<()> {
        let mut cables = self.cables.lock();
        let Some(cable) = cables.get_mut(host).filter(|cable| cable.live.is_none()) else {
            return Ok(());
        };
        let (cut, (ended, end)) = (CancellationToken::new(), oneshot::channel());
        let carried = cut.clone().run_until_cancelled_owned(cable.link.carry()?);
        self.context.spawn("BMC", async move {
            let result = carried.await.transpose();
            drop(ended);
            result
        });
        cable.live = Some((cut, end));
        Ok(())
    }

    /// Returns when no request gets through any more.
    pub async fn disconnect(&self, host: &str) {
        let _silence = self.in_use.lock().await;
        let live = self.cables.lock().get_mut(host).and_then(|cable| cable.live.take());
        if let Some((cut, end)) = live {
            cut.cancel();
            _ = end.await;
        }
    }
}
