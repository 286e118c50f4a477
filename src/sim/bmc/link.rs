//! A proxy that stands for the network link to one BMC. It gives each host an address of its own on
//! any backend, with TLS or on IPv6, and a scenario can cut it.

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

/// How many UDP clients a link remembers. A limit is needed because each IPMI session comes from a
/// port of its own, and UDP never says that a session is over.
const MAX_PEERS: usize = 4;
const LARGEST_DATAGRAM: usize = 2048;

/// The kind of traffic that a link forwards.
#[derive(Clone)]
pub enum Transport {
    /// TLS towards the client, and plain TCP towards the BMC.
    Tls(Arc<ServerConfig>),
    Udp,
}

/// A reserved port, from which traffic can be forwarded to one BMC.
pub struct Link {
    /// The address that clients connect to.
    pub address: SocketAddr,
    /// The address of the BMC itself.
    target: SocketAddr,
    transport: Transport,
    /// A socket that keeps the port while the link is cut, and makes the kernel refuse clients.
    _reservation: Socket,
}

impl Link {
    /// Reserves a port on `ip`. The link is down until [`Self::forward`] is called.
    pub fn reserve(ip: IpAddr, target: SocketAddr, transport: Transport) -> io::Result<Self> {
        let any_port = SocketAddr::new(ip, 0);
        let reservation = transport.socket(any_port)?;
        // Bind before setting SO_REUSEADDR, or the kernel might hand out a port that another link
        // has reserved with that option.
        reservation.bind(&any_port.into())?;
        reservation.set_reuse_address(true)?;
        let own = reservation.local_addr()?;
        if let Transport::Udp = transport {
            reservation.connect(&own)?;
        }
        let address = own.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { address, target, transport, _reservation: reservation })
    }

    /// Brings the link up, from this call until the returned future is dropped. The future ends
    /// with an error if the BMC is gone.
    pub fn forward(&self) -> io::Result<impl Future<Output = io::Result<Infallible>> + use<>> {
        let (socket, target) = (self.transport.socket(self.address)?, self.target);
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&self.address.into())?;
        Ok(match &self.transport {
            Transport::Tls(tls) => {
                socket.listen(128)?;
                let listener = TcpListener::from_std(socket.into())?;
                forward_streams(listener, tls.clone().into(), target).left_future()
            }
            Transport::Udp => {
                forward_datagrams(UdpSocket::from_std(socket.into())?, target).right_future()
            }
        })
    }
}

impl Transport {
    fn socket(&self, address: SocketAddr) -> io::Result<Socket> {
        let kind = if let Self::Udp = self { Type::DGRAM } else { Type::STREAM };
        Socket::new(Domain::for_address(address), kind, None)
    }
}

async fn forward_streams(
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

async fn forward_datagrams(socket: UdpSocket, target: SocketAddr) -> io::Result<Infallible> {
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
        peers.truncate(MAX_PEERS);
    }
}

/// Waits for the BMC's next reply to any peer, and returns it with that peer's address.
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
