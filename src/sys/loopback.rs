//! Keeping a program's sockets on loopback, for one that would listen on every address.
//!
//! The kernel hands each request for an IP socket to a thread of the harness, which answers it with
//! a socket that is bound to the device `lo`. Unlike a network namespace, this needs no privilege,
//! and the program reaches the harness's servers as any other does.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    sync::mpsc,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};
use socket2::Socket;

use super::raw::{self, SocketRequest};

/// Confines the calling thread for good, and every process that it starts from now on.
pub fn confine_this_thread() -> io::Result<()> {
    let (hand_over, handed) = mpsc::channel();
    // A thread that began later would be confined too, and would wait for its own answer.
    std::thread::Builder::new().spawn(move || handed.recv().map(|requests| serve(&requests)))?;
    hand_over.send(raw::intercept_ip_sockets()?).map_err(io::Error::other)?;
    // A kernel before 5.14 takes the filter, and refuses each answer.
    std::net::UdpSocket::bind("127.0.0.1:0").map(drop)
}

/// Answers requests until no confined thread or process is left.
fn serve(requests: &OwnedFd) {
    loop {
        let mut polled = [PollFd::new(requests.as_fd(), PollFlags::POLLIN)];
        match poll(&mut polled, PollTimeout::NONE) {
            Err(Errno::EINTR) => continue,
            Ok(_) if polled[0].revents().is_some_and(|it| it.contains(PollFlags::POLLIN)) => {}
            _ => return,
        }
        // A signal may withdraw a request at any time, and the program then makes it again.
        if let Ok(request) = SocketRequest::receive(requests) {
            let granted = open(&request).and_then(|socket| request.grant(requests, socket.as_fd()));
            if let Err(error) = granted {
                request.refuse(requests, &error);
            }
        }
    }
}

fn open(request: &SocketRequest) -> io::Result<Socket> {
    let [domain, kind, protocol] = request.arguments;
    let socket = Socket::new(domain.into(), kind.into(), Some(protocol.into()))?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use socket2::SockRef;

    use super::*;

    #[test]
    fn a_confined_thread_gets_sockets_of_loopback_that_work_and_others_are_free() {
        let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
        let confined = std::thread::spawn(move || confine_this_thread().map(|()| listen()));
        let confined = confined.join().unwrap().unwrap();
        assert_eq!(SockRef::from(&confined).device().unwrap().as_deref(), Some(&b"lo"[..]));
        assert_eq!(SockRef::from(&listen()).device().unwrap(), None);
        TcpStream::connect(confined.local_addr().unwrap()).unwrap();
    }
}
