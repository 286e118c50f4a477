//! The envelope of a message: its headers, its encryption and its signature.

use aes::{
    Aes128,
    cipher::{BlockDecryptMut, BlockEncryptMut, KeyIvInit, block_padding::NoPadding},
};
use ring::hmac;

const RMCP: [u8; 4] = [0x06, 0x00, 0xff, 0x07];
const VERSION_1_5: u8 = 0x00;
const VERSION_2: u8 = 0x06;
const ENCRYPTED_AND_SIGNED: u8 = 0xc0;
const BLOCK: usize = 16;
pub const SIGNATURE: usize = 12;

pub type SessionId = [u8; 4];

/// What a client may send. The answer to each but a command has the next number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    Command = 0x00,
    OpenSession = 0x10,
    Rakp1 = 0x12,
    Rakp3 = 0x14,
}

pub struct Packet<'a> {
    pub kind: Payload,
    pub session: SessionId,
    pub payload: &'a [u8],
    /// All that follows the RMCP header.
    whole: &'a [u8],
}

pub struct Keys {
    integrity: [u8; 20],
    secrecy: [u8; 20],
}

pub fn mac(key: &[u8], parts: &[&[u8]]) -> [u8; 20] {
    let tag =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), &parts.concat());
    std::array::from_fn(|index| tag.as_ref()[index])
}

impl<'a> Packet<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let whole = datagram.strip_prefix(&RMCP)?;
        let (kind, session, length, rest) = match *whole {
            // Clients ask in the old format whether the new one is spoken.
            [VERSION_1_5, _, _, _, _, 0, 0, 0, 0, length, ref rest @ ..] => {
                (0, [0; 4], length.into(), rest)
            }
            [VERSION_2, kind, a, b, c, d, _, _, _, _, low, high, ref rest @ ..] => {
                (kind & !ENCRYPTED_AND_SIGNED, [a, b, c, d], u16::from_le_bytes([low, high]), rest)
            }
            _ => return None,
        };
        let kinds = [Payload::Command, Payload::OpenSession, Payload::Rakp1, Payload::Rakp3];
        let kind = kinds.into_iter().find(|known| *known as u8 == kind)?;
        Some(Self { kind, session, payload: rest.get(..length.into())?, whole })
    }

    /// For a packet outside a session.
    pub fn plain_reply(&self, payload: &[u8]) -> Vec<u8> {
        if self.whole[0] == VERSION_1_5 {
            return [&RMCP[..], &[0; 9], &[payload.len() as u8], payload].concat();
        }
        let kind = if self.kind == Payload::Command { 0 } else { self.kind as u8 + 1 };
        [&RMCP[..], &framed(kind, [0; 4], 0, payload)].concat()
    }

    /// The plain text, if the signature is right.
    pub fn open(&self, keys: &Keys) -> Option<Vec<u8>> {
        let (signed, signature) = self.whole.split_last_chunk::<SIGNATURE>()?;
        if *signature != mac(&keys.integrity, &[signed])[..SIGNATURE] {
            return None;
        }
        let (vector, text) = self.payload.split_first_chunk::<BLOCK>()?;
        let mut text = text.to_vec();
        let cipher = cbc::Decryptor::<Aes128>::new(keys.secrecy[..BLOCK].into(), vector.into());
        cipher.decrypt_padded_mut::<NoPadding>(&mut text).ok()?;
        let padding = text.pop()?;
        text.truncate(text.len().checked_sub(padding.into())?);
        Some(text)
    }
}

impl Keys {
    pub fn derive(session_key: &[u8]) -> Self {
        Self { integrity: mac(session_key, &[&[1; 20]]), secrecy: mac(session_key, &[&[2; 20]]) }
    }

    pub fn seal(&self, session: SessionId, sequence: u32, message: &[u8]) -> Option<Vec<u8>> {
        let padding = (BLOCK - 1 - message.len() % BLOCK) as u8;
        let mut text: Vec<_> =
            message.iter().copied().chain(1..=padding).chain([padding]).collect();
        let (vector, length) = (rand::random::<[u8; BLOCK]>(), text.len());
        let cipher = cbc::Encryptor::<Aes128>::new(self.secrecy[..BLOCK].into(), &vector.into());
        cipher.encrypt_padded_mut::<NoPadding>(&mut text, length).ok()?;

        let mut signed =
            framed(ENCRYPTED_AND_SIGNED, session, sequence, &[&vector[..], &text].concat());
        // Header and blocks are whole words, so two bytes of filling make the trailer one too.
        signed.extend([0xff, 0xff, 2, RMCP[3]]);
        Some([&RMCP[..], &signed, &mac(&self.integrity, &[&signed])[..SIGNATURE]].concat())
    }
}

fn framed(kind: u8, session: SessionId, sequence: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u16).to_le_bytes();
    [&[VERSION_2, kind][..], &session, &sequence.to_le_bytes(), &length, payload].concat()
}
