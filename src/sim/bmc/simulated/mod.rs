//! Our own BMCs: one Redfish service for all its systems, and an IPMI service for each.

mod ipmi;
mod redfish;

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::UdpSocket;

use super::Login;
use crate::{k8s::crds::metal::BootDevice, sys::http::Server};

/// A server, as far as its BMC knows it.
#[derive(Default)]
struct System {
    is_on: bool,
    /// The boot override. Without one, the server boots from its disk.
    boot_device: Option<BootDevice>,
    /// The image in the virtual CD drive.
    medium: Option<String>,
}

/// The built-in BMC backend of one scenario.
#[derive(Clone)]
pub struct Simulated {
    login: Login,
    redfish: redfish::Service,
    redfish_address: SocketAddr,
}

/// A future that runs a service for as long as it is polled.
pub trait Serving: Future<Output = io::Result<Infallible>> + Send + 'static {}
impl<F: Future<Output = io::Result<Infallible>> + Send + 'static> Serving for F {}

impl Simulated {
    pub async fn start(login: &Login) -> io::Result<(Self, impl Serving + use<>)> {
        let (server, redfish) = (Server::bind().await?, redfish::Service::new(login));
        let routes = redfish.routes();
        let bmc = Self { login: login.clone(), redfish, redfish_address: server.address };
        Ok((bmc, server.serve(routes, None)))
    }

    pub fn add_redfish_system(&self, slot: u32) -> SocketAddr {
        self.redfish.add(slot);
        self.redfish_address
    }

    pub async fn add_ipmi_system(&self) -> io::Result<(SocketAddr, impl Serving + use<>)> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok((socket.local_addr()?, ipmi::serve(socket, self.login.clone())))
    }
}
