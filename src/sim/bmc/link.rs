//! The cable to one BMC. It gives each host an address of its own on any backend, with TLS or on
//! IPv6, and it can be cut.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, future::select_all, stream::FuturesUnordered};
use rustls::ServerConfig;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio_rustls::TlsAcceptor;

/// Each IPMI session comes from a port of its own, and UDP never says that one is over.
const MOST_PEERS: usize = 4;
const LARGEST_DATAGRAM: usize = 2048;

#[derive(Clone)]
pub enum Carriage {
    /// TLS towards the client, and plain TCP towards the BMC.
    Tls(Arc<ServerConfig>),
    Udp,
}

pub struct Link {
    pub address: SocketAddr,
    target: SocketAddr,
    carriage: Carriage,
    /// Keeps the port while the link is cut, and has the kernel refuse all who come.
    _reservation: Socket,
}

impl Link {
    pub fn reserve(ip: IpAddr, target: SocketAddr, carriage: Carriage) -> io::Result<Self> {
        let any_port = SocketAddr::new(ip, 0);
        let reservation = carriage.socket(any_port)?;
        // Bound first, or the kernel might hand out a port that another link shares in this way.
        reservation.bind(&any_port.into())?;
        reservation.set_reuse_address(true)?;
        let own = reservation.local_addr()?;
        if let Carriage::Udp = carriage {
            reservation.connect(&own)?;
        }
        let address = own.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { address, target, carriage, _reservation: reservation })
    }

    /// The link is up from this call until the future is dropped. That ends if the BMC is gone.
    pub fn carry(&self) -> io::Result<impl Future<Output = io::Result<Infallible>> + use<>> {
        let (socket, target) = (self.carriage.socket(self.address)?, self.target);
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&self.address.into())?;
        Ok(match &self.carriage {
            Carriage::Tls(tls) => {
                socket.listen(128)?;
                let listener = TcpListener::from_std(socket.into())?;
                carry_streams(listener, tls.clone().into(), target).left_future()
            }
            Carriage::Udp => {
                carry_datagrams(UdpSocket::from_std(socket.into())?, target).right_future()
            }
        })
    }
}

impl Carriage {
    fn socket(&self, address: SocketAddr) -> io::Result<Socket> {
        let kind = if let Self::Udp = self { Type::DGRAM } else { Type::STREAM };
        Socket::new(Domain::for_address(address), kind, None)
    }
}

async fn carry_streams(
    listener: TcpListener,
    tls: TlsAcceptor,
    target: SocketAddr,
) -> io::Result<Infallible> {
    let relay = async |client: TcpStream| {
        _ = client.set_nodelay(true);
        let Ok(mut client) = tls.accept(client).await else { return Ok(()) };
        let mut bmc = TcpStream::connect(target).await?;
        bmc.set_nodelay(true)?;
        _ = tokio::io::copy_bidirectional(&mut client, &mut bmc).await;
        io::Result::Ok(())
    };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => connections.push(relay(accepted?.0)),
            Some(ended) = connections.next() => ended?,
        }
    }
}

async fn carry_datagrams(socket: UdpSocket, target: SocketAddr) -> io::Result<Infallible> {
    let mut peers = VecDeque::<(SocketAddr, UdpSocket)>::new();
    let mut request = [0; LARGEST_DATAGRAM];
    loop {
        let (length, peer) = tokio::select! {
            received = socket.recv_from(&mut request) => received?,
            replied = next_reply(&peers) => {
                let (reply, peer) = replied?;
                socket.send_to(&reply, peer).await?;
                continue;
            }
        };
        let known = peers.iter().position(|(known, _)| *known == peer);
        let onward = match known.and_then(|index| peers.remove(index)) {
            Some((_, onward)) => onward,
            None => UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        onward.connect(target).await?;
        onward.send(&request[..length]).await?;
        peers.push_front((peer, onward));
        peers.truncate(MOST_PEERS);
    }
}

async fn next_reply(
    peers: &VecDeque<(SocketAddr, UdpSocket)>,
) -> io::Result<(Vec<u8>, SocketAddr)> {
    if peers.is_empty() {
        return std::future::pending().await;
    }
    let replies = peers.iter().map(|(peer, onward)| Box::pin(reply_for(*peer, onward)));
    select_all(replies.collect::<Vec<_>>()).await.0
}

async fn reply_for(peer: SocketAddr, onward: &UdpSocket) -> io::Result<(Vec<u8>, SocketAddr)> {
    let mut reply = [0; LARGEST_DATAGRAM];
    let length = onward.recv(&mut reply).await?;
    Ok((reply[..length].to_vec(), peer))
}
