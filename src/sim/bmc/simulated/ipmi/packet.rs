//! The envelope of a message: its headers, its encryption and its signature.

use aes::{
    Aes128,
    cipher::{BlockDecryptMut, BlockEncryptMut, KeyIvInit, block_padding::NoPadding},
};
use ring::hmac;

/// The header of the Remote Management Control Protocol, which carries IPMI over UDP: its version,
/// a reserved byte, a sequence number that asks for no acknowledgement, and the class "IPMI".
const RMCP_HEADER: [u8; 4] = [0x06, 0x00, 0xff, 0x07];
/// The fixed last byte of a signed packet's trailer.
const NEXT_HEADER: u8 = 0x07;
const VERSION_1_5: u8 = 0x00;
const VERSION_2: u8 = 0x06;
const ENCRYPTED_AND_SIGNED: u8 = 0xc0;
/// The AES block size, in bytes.
const BLOCK: usize = 16;
/// The length of an HMAC-SHA1-96 signature, in bytes.
pub const SIGNATURE: usize = 12;

pub type SessionId = [u8; 4];

/// The payload types that a client may send. The reply to a command has the same type, and the
/// reply to any other payload has the next type number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PayloadType {
    Command = 0x00,
    OpenSession = 0x10,
    /// The first message of the login, which is the Remote Authenticated Key-Exchange Protocol: the
    /// client's user name and random number.
    Rakp1 = 0x12,
    /// The third message of the login: the client's proof that it knows the password.
    Rakp3 = 0x14,
}

pub struct Packet<'a> {
    pub kind: PayloadType,
    pub session: SessionId,
    pub payload: &'a [u8],
    /// The bytes that follow the RMCP header.
    after_header: &'a [u8],
}

/// The keys that sign and encrypt the packets of one session.
pub struct Keys {
    integrity: [u8; 20],
    confidentiality: [u8; 20],
}

/// The HMAC-SHA1 of the concatenated `parts`.
pub fn mac(key: &[u8], parts: &[&[u8]]) -> [u8; 20] {
    let tag =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), &parts.concat());
    std::array::from_fn(|index| tag.as_ref()[index])
}

impl<'a> Packet<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let after_header = datagram.strip_prefix(&RMCP_HEADER)?;
        let (kind, session, length, rest) = match *after_header {
            // Clients use the IPMI 1.5 format to ask whether the BMC speaks 2.0.
            [VERSION_1_5, _, _, _, _, 0, 0, 0, 0, length, ref rest @ ..] => {
                (0, [0; 4], length.into(), rest)
            }
            [VERSION_2, kind, a, b, c, d, _, _, _, _, low, high, ref rest @ ..] => {
                (kind & !ENCRYPTED_AND_SIGNED, [a, b, c, d], u16::from_le_bytes([low, high]), rest)
            }
            _ => return None,
        };
        let kinds = [
            PayloadType::Command,
            PayloadType::OpenSession,
            PayloadType::Rakp1,
            PayloadType::Rakp3,
        ];
        let kind = kinds.into_iter().find(|known| *known as u8 == kind)?;
        Some(Self { kind, session, payload: rest.get(..length.into())?, after_header })
    }

    /// Frames an unsigned, unencrypted reply to a packet that came outside a session.
    pub fn plain_reply(&self, payload: &[u8]) -> Vec<u8> {
        if self.after_header[0] == VERSION_1_5 {
            return [&RMCP_HEADER[..], &[0; 9], &[payload.len() as u8], payload].concat();
        }
        let kind = if self.kind == PayloadType::Command { 0 } else { self.kind as u8 + 1 };
        [&RMCP_HEADER[..], &framed(kind, [0; 4], 0, payload)].concat()
    }

    /// Verifies the signature and decrypts the payload. Returns `None` if either fails.
    pub fn open(&self, keys: &Keys) -> Option<Vec<u8>> {
        let (signed, signature) = self.after_header.split_last_chunk::<SIGNATURE>()?;
        if *signature != mac(&keys.integrity, &[signed])[..SIGNATURE] {
            return None;
        }
        let (vector, text) = self.payload.split_first_chunk::<BLOCK>()?;
        let mut text = text.to_vec();
        let cipher =
            cbc::Decryptor::<Aes128>::new(keys.confidentiality[..BLOCK].into(), vector.into());
        cipher.decrypt_padded_mut::<NoPadding>(&mut text).ok()?;
        let padding = text.pop()?;
        text.truncate(text.len().checked_sub(padding.into())?);
        Some(text)
    }
}

impl Keys {
    pub fn derive(session_key: &[u8]) -> Self {
        Self {
            integrity: mac(session_key, &[&[1; 20]]),
            confidentiality: mac(session_key, &[&[2; 20]]),
        }
    }

    /// Encrypts and signs `message`, and returns the whole packet.
    pub fn seal(&self, session: SessionId, sequence: u32, message: &[u8]) -> Option<Vec<u8>> {
        let padding = (BLOCK - 1 - message.len() % BLOCK) as u8;
        let mut text: Vec<_> =
            message.iter().copied().chain(1..=padding).chain([padding]).collect();
        let (vector, length) = (rand::random::<[u8; BLOCK]>(), text.len());
        let cipher =
            cbc::Encryptor::<Aes128>::new(self.confidentiality[..BLOCK].into(), &vector.into());
        cipher.encrypt_padded_mut::<NoPadding>(&mut text, length).ok()?;

        let mut signed =
            framed(ENCRYPTED_AND_SIGNED, session, sequence, &[&vector[..], &text].concat());
        // The header and the AES blocks are multiples of 4 bytes, so two bytes of padding make the
        // trailer one too.
        signed.extend([0xff, 0xff, 2, NEXT_HEADER]);
        Some([&RMCP_HEADER[..], &signed, &mac(&self.integrity, &[&signed])[..SIGNATURE]].concat())
    }
}

/// Puts the IPMI 2.0 session header in front of `payload`.
fn framed(kind: u8, session: SessionId, sequence: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u16).to_le_bytes();
    [&[VERSION_2, kind][..], &session, &sequence.to_le_bytes(), &length, payload].concat()
}
