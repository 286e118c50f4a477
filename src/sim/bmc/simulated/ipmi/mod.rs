//! IPMI 2.0 over LAN (RMCP+), with cipher suite 3: HMAC-SHA1 and AES-128.
//!
//! As the protocol has it, a packet that is malformed or wrongly signed gets no answer.

mod commands;
mod packet;
mod session;

use std::{collections::VecDeque, convert::Infallible, io};

use tokio::net::UdpSocket;

use self::{
    commands::{AuthState, Message},
    packet::{Packet, PayloadType},
    session::Session,
};
use super::System;
use crate::sim::bmc::Login;

/// The most sessions that are kept. The oldest is dropped to make room, because a client that is
/// refused never closes its session.
const MAX_SESSIONS: usize = 32;

/// The state of one server's BMC.
struct Controller {
    login: Login,
    system: System,
    sessions: VecDeque<Session>,
}

pub async fn serve(socket: UdpSocket, login: Login) -> io::Result<Infallible> {
    let mut controller = Controller::new(login);
    let mut datagram = [0; 1024];
    loop {
        let (length, peer) = socket.recv_from(&mut datagram).await?;
        if let Some(reply) = controller.answer(&datagram[..length]) {
            socket.send_to(&reply, peer).await?;
        }
    }
}

impl Controller {
    fn new(login: Login) -> Self {
        Self { login, system: System::default(), sessions: VecDeque::new() }
    }

    /// Handles one datagram. Returns the reply, or `None` if the datagram is to be ignored.
    fn answer(&mut self, datagram: &[u8]) -> Option<Vec<u8>> {
        let packet = Packet::parse(datagram)?;
        let reply = match (packet.kind, packet.session) {
            (PayloadType::Command, [0, 0, 0, 0]) => Message::parse(packet.payload)?
                .perform(&mut self.system, AuthState::Unauthenticated),
            (PayloadType::Command, _) => return self.answer_in_session(&packet),
            (PayloadType::OpenSession, _) => {
                let (session, reply) = Session::open(packet.payload)?;
                session.into_iter().for_each(|session| self.sessions.push_front(session));
                self.sessions.truncate(MAX_SESSIONS);
                reply
            }
            (PayloadType::Rakp1 | PayloadType::Rakp3, _) => {
                let id = packet.payload.get(4..8)?;
                let session = self.sessions.iter_mut().find(|session| session.id == id)?;
                if packet.kind == PayloadType::Rakp1 {
                    session.challenge(packet.payload, &self.login)?
                } else {
                    session.activate(packet.payload, &self.login)?
                }
            }
        };
        Some(packet.plain_reply(&reply))
    }

    fn answer_in_session(&mut self, packet: &Packet<'_>) -> Option<Vec<u8>> {
        let index = self.sessions.iter().position(|session| session.id == packet.session)?;
        let session = &mut self.sessions[index];
        let request = packet.open(session.keys.as_ref()?)?;
        let message = Message::parse(&request)?;
        let reply = session.seal(&message.perform(&mut self.system, AuthState::Authenticated));
        if message.closes_session() {
            self.sessions.remove(index);
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn outside_a_session(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&[6, 0, 0xff, 7, 6, kind, 0, 0, 0, 0, 0, 0, 0, 0, payload.len() as u8, 0], payload]
            .concat()
    }

    #[test]
    fn a_stranger_cannot_switch_the_power() {
        let mut controller = Controller::new(Login::random());
        let power_up = [0x20, 0x00, 0xe0, 0x81, 0x00, 0x02, 0x01, 0x7c];
        let reply = controller.answer(&outside_a_session(0, &power_up)).unwrap();
        assert_eq!((reply[16 + 6], controller.system.is_on), (0xd4, false));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_packet_of_a_stranger_does_harm(
            kind in proptest::sample::select(vec![0x00, 0x10, 0x12, 0x14, 0xc0]),
            mut payload in vec(any::<u8>(), 0..64),
            cut in 0..96usize,
        ) {
            let mut controller = Controller::new(Login::random());
            let mut open = [0; 32];
            (open[12], open[20], open[28]) = (1, 1, 1);
            controller.answer(&outside_a_session(0x10, &open)).unwrap();
            if let Some(id) = payload.get_mut(4..8) {
                id.copy_from_slice(&controller.sessions[0].id);
            }
            let mut packet = outside_a_session(kind, &payload);
            packet.truncate(cut);
            controller.answer(&packet);
            prop_assert!(controller.sessions.iter().all(|session| session.keys.is_none()));
        }
    }
}
