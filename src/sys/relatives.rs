//! Finding the other processes that a process works with: its children, and servers that it calls.

use std::{
    collections::HashSet,
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use nix::unistd::Pid;

/// The fields of a process's `stat` file that follow its name, beginning with its state.
pub fn stat_fields(process: Pid) -> Option<String> {
    stat_fields_in(format!("/proc/{process}").as_ref())
}

/// The same for the process or the thread that has this folder in `/proc`.
pub fn stat_fields_in(folder: &Path) -> Option<String> {
    let stat = fs::read(folder.join("stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.to_owned())
}

/// Whether the process exists, and is no zombie.
pub fn is_alive(process: Pid) -> bool {
    stat_fields(process).is_some_and(|stat| !stat.starts_with('Z'))
}

pub fn name_of(process: Pid) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{process}/comm")).ok()?.trim_end().to_owned())
}

/// The ids in a thread's `children` file.
pub fn parse_children(list: &str) -> impl Iterator<Item = Pid> {
    list.split_whitespace().filter_map(|id| id.parse().ok().map(Pid::from_raw))
}

/// The live processes that descend from this one, each before its own children.
pub fn descendants(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children: Vec<_> = lists.flat_map(|list| Vec::from_iter(parse_children(&list))).collect();
    let live = children.into_iter().filter(|child| is_alive(*child));
    live.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// The connections of one Go program, as far as they have been looked at.
#[derive(Default)]
pub struct Connections {
    /// The inodes of the files that the program polled when it was last looked at.
    polled: HashSet<u64>,
    /// The inodes of the listening sockets that are known to be those of friends.
    friendly: HashSet<u64>,
}

/// A row of the kernel's table of TCP or UDP sockets.
#[derive(Debug, PartialEq)]
struct Socket {
    local: SocketAddr,
    remote: SocketAddr,
    state: u8,
    inode: u64,
}

impl Socket {
    const ESTABLISHED: u8 = 1;
    const SYN_SENT: u8 = 2;
    const LISTEN: u8 = 10;

    fn parse(row: &str) -> Option<Self> {
        let mut fields = row.split_whitespace();
        Some(Self {
            local: parse_address(fields.nth(1)?)?,
            remote: parse_address(fields.next()?)?,
            state: u8::from_str_radix(fields.next()?, 16).ok()?,
            inode: fields.nth(5)?.parse().ok()?,
        })
    }
}

/// Reads an address, which the kernel prints as words of 32 bits in this machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    for word in bytes.as_chunks_mut().0 {
        *word = u32::from_be_bytes(*word).to_ne_bytes();
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(Ipv4Addr::from(four)),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

impl Connections {
    /// Says where a server is that the process has called since the last look, and that none of
    /// `friends` is known to run. `epoll` is the descriptor on which the process waits for its sockets.
    pub fn stranger(&mut self, process: Pid, epoll: u64, friends: &[Pid]) -> Option<String> {
        let polled = fs::read_to_string(format!("/proc/{process}/fdinfo/{epoll}")).ok()?;
        let inodes = polled.split_whitespace().filter_map(|field| field.strip_prefix("ino:"));
        let inodes = inodes.filter_map(|hex| u64::from_str_radix(hex, 16).ok()).collect();
        let before = std::mem::replace(&mut self.polled, inodes);
        if self.polled.is_subset(&before) {
            return None;
        }
        let over_tcp = self.tcp_stranger(friends).map(|address| format!("at {address}"));
        over_tcp.or_else(|| self.other_protocol().map(|protocol| format!("over {protocol}")))
    }

    /// The protocol of a UDP socket or a connected Unix socket. The kernel's tables do not tell who
    /// is at the other end of either.
    fn other_protocol(&self) -> Option<&'static str> {
        let (udp, unix) = (table("udp") + &table("udp6"), table("unix"));
        if udp.lines().filter_map(Socket::parse).any(|it| self.polled.contains(&it.inode)) {
            return Some("UDP");
        }
        let mut inodes = unix.lines().filter_map(connected_unix_socket);
        inodes.any(|inode| self.polled.contains(&inode)).then_some("a Unix socket")
    }

    fn tcp_stranger(&mut self, friends: &[Pid]) -> Option<SocketAddr> {
        let rows = table("tcp") + &table("tcp6");
        let sockets: Vec<_> = rows.lines().filter_map(Socket::parse).collect();
        let calls = sockets.iter().filter(|socket| {
            self.polled.contains(&socket.inode)
                && matches!(socket.state, Socket::ESTABLISHED | Socket::SYN_SENT)
        });
        calls.map(|call| call.remote).find(|remote| {
            // If nothing listens there, the call came in from that address.
            let mut listeners = sockets.iter().filter(|it| {
                let ip = it.local.ip();
                it.state == Socket::LISTEN
                    && it.local.port() == remote.port()
                    && (ip == remote.ip() || ip.is_unspecified())
            });
            let mut is_friendly = |inode| {
                self.friendly.contains(&inode)
                    || friends.iter().any(|it| holds(*it, inode)) && self.friendly.insert(inode)
            };
            !remote.ip().is_loopback() || listeners.any(|listener| !is_friendly(listener.inode))
        })
    }
}

fn table(protocol: &str) -> String {
    let bytes = fs::read(format!("/proc/net/{protocol}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The inode in a row of the kernel's table of Unix sockets, if that socket is connected.
fn connected_unix_socket(row: &str) -> Option<u64> {
    let mut fields = row.split_whitespace();
    fields.nth(5).filter(|state| *state == "03")?;
    fields.next()?.parse().ok()
}

/// Whether the process has the socket with this inode open.
fn holds(process: Pid, inode: u64) -> bool {
    let (socket, files) =
        (format!("socket:[{inode}]"), fs::read_dir(format!("/proc/{process}/fd")));
    let mut files = files.into_iter().flatten().flatten();
    files.any(|file| fs::read_link(file.path()).is_ok_and(|link| link.as_os_str() == &*socket))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_kernels_table_shows_a_connection_by_its_two_addresses() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let call = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let mut sockets = table.lines().filter_map(Socket::parse);
        let found = sockets.find(|it| it.local == call.local_addr().unwrap()).unwrap();
        assert_eq!((found.remote, found.state), (call.peer_addr().unwrap(), Socket::ESTABLISHED));
        assert!(holds(nix::unistd::getpid(), found.inode));

        let mapped = parse_address("0000000000000000FFFF00000100007F:1F90").unwrap();
        assert_eq!(mapped.to_string(), "127.0.0.1:8080");
    }
}
