//! Opening a session: an offer of algorithms, then the RAKP exchange, in which each side shows
//! that it knows the password.

use super::packet::{Keys, SIGNATURE, SessionId, mac};
use crate::sim::bmc::Login;

const GUID: [u8; 16] = *b"plimsoll-bmc-001";
/// The privilege level that every session is offered.
const ADMINISTRATOR: u8 = 4;

// The status codes of RMCP+ and RAKP messages.
const ACCEPTED: u8 = 0x00;
const UNAUTHORIZED_NAME: u8 = 0x0d;
const WRONG_INTEGRITY_VALUE: u8 = 0x0f;
const NO_CIPHER_SUITE: u8 = 0x11;

pub struct Session {
    pub id: SessionId,
    /// The session's keys, once the client has proved that it knows the password.
    pub keys: Option<Keys>,
    /// The id that the client chose for the session, which replies carry.
    clients_id: SessionId,
    challenge: Option<Challenge>,
    /// The sequence number of the last packet sent.
    sent: u32,
}

/// The values from RAKP 1 and 2 that are needed to check RAKP 3.
struct Challenge {
    clients_random: [u8; 16],
    own_random: [u8; 16],
    /// The role, the name's length and the name.
    user: Vec<u8>,
}

impl Session {
    /// Answers an Open Session request. Returns the new session, if the offered algorithms are
    /// supported, and the reply. Returns `None` for a malformed request.
    pub fn open(request: &[u8]) -> Option<(Option<Self>, Vec<u8>)> {
        let (&[tag, _, _, _, a, b, c, d], rest) = request.split_first_chunk()?;
        let (clients_id, algorithms) = ([a, b, c, d], rest.get(..24)?);
        // Each of the suite's three algorithms has the number 1.
        if algorithms.chunks(8).any(|offer| offer[4] != 1) {
            return Some((None, [[tag, NO_CIPHER_SUITE, 0, 0], clients_id].concat()));
        }
        let id = rand::random_range(1..=u32::MAX).to_le_bytes();
        let reply = [&[tag, ACCEPTED, ADMINISTRATOR, 0], &clients_id, &id, algorithms].concat();
        Some((Some(Self { id, keys: None, clients_id, challenge: None, sent: 0 }), reply))
    }

    /// Answers RAKP 1 with RAKP 2.
    pub fn challenge(&mut self, request: &[u8], login: &Login) -> Option<Vec<u8>> {
        let (clients_random, rest) = request.get(8..)?.split_first_chunk::<16>()?;
        let (&[role, _, _, length], name) = rest.split_first_chunk()?;
        let name = name.get(..length.into())?;
        if name != login.username.as_bytes() {
            // Some clients read the status only of a reply that has its full length.
            return Some(self.reply(request, UNAUTHORIZED_NAME, &[0; 52]));
        }
        let (own_random, user) = (rand::random::<[u8; 16]>(), [&[role, length], name].concat());
        let proof = mac(
            login.password.as_bytes(),
            &[&self.clients_id, &self.id, clients_random, &own_random, &GUID, &user],
        );
        self.challenge = Some(Challenge { clients_random: *clients_random, own_random, user });
        Some(self.reply(request, ACCEPTED, &[&own_random[..], &GUID, &proof].concat()))
    }

    /// Answers RAKP 3 with RAKP 4.
    pub fn activate(&mut self, request: &[u8], login: &Login) -> Option<Vec<u8>> {
        let Challenge { clients_random, own_random, user } = self.challenge.as_ref()?;
        let password = login.password.as_bytes();
        if request.get(8..)? != mac(password, &[own_random, &self.clients_id, user]) {
            return Some(self.reply(request, WRONG_INTEGRITY_VALUE, &[]));
        }
        let session_key = mac(password, &[clients_random, own_random, user]);
        let proof = mac(&session_key, &[clients_random, &self.id, &GUID]);
        self.keys = Some(Keys::derive(&session_key));
        Some(self.reply(request, ACCEPTED, &proof[..SIGNATURE]))
    }

    pub fn seal(&mut self, message: &[u8]) -> Option<Vec<u8>> {
        self.sent = self.sent.wrapping_add(1);
        self.keys.as_ref()?.seal(self.clients_id, self.sent, message)
    }

    fn reply(&self, request: &[u8], status: u8, rest: &[u8]) -> Vec<u8> {
        [&[request[0], status, 0, 0], &self.clients_id, rest].concat()
    }
}
