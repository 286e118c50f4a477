//! The commands that the BMC knows.

use super::System;
use crate::{k8s::crds::metal::BootDevice, sim::bmc::chassis};

/// The network function (NetFn) of application requests. Its commands follow.
const APPLICATION: u8 = 0x06;
const GET_DEVICE_ID: u8 = 0x01;
const GET_AUTHENTICATION_CAPABILITIES: u8 = 0x38;
const SET_PRIVILEGE: u8 = 0x3b;
const CLOSE_SESSION: u8 = 0x3c;
const GET_CIPHER_SUITES: u8 = 0x54;

// IPMI's completion codes.
const UNSUPPORTED_PARAMETER: u8 = 0x80;
const INVALID_COMMAND: u8 = 0xc1;
const WRONG_LENGTH: u8 = 0xc7;
const INVALID_FIELD: u8 = 0xcc;
const INSUFFICIENT_PRIVILEGE: u8 = 0xd4;

const LAN_CHANNEL: u8 = 1;
/// The reply to Get Channel Authentication Capabilities: only IPMI 2.0, and only named users.
const AUTHENTICATION: [u8; 8] = [LAN_CHANNEL, 0x80, 0x04, 0x02, 0, 0, 0, 0];
/// The reply to Get Channel Cipher Suites, which offers only suite 3.
const CIPHER_SUITE_3: [u8; 6] = [LAN_CHANNEL, 0xc0, 3, 0x01, 0x41, 0x81];
/// The reply to Get Device ID: a chassis device with firmware 1.0 and no manufacturer, that speaks
/// IPMI 2.0.
const DEVICE: [u8; 11] = [0x20, 1, 1, 0, 0x02, 0x80, 0, 0, 0, 0, 0];

/// Whether a request came within an authenticated session.
#[derive(Clone, Copy, PartialEq)]
pub enum AuthState {
    Unauthenticated,
    Authenticated,
}

/// An IPMI request whose checksums are right.
pub struct Message<'a> {
    header: &'a [u8; 6],
    data: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = bytes.split_first_chunk::<6>()?;
        let is_intact = checksum(&bytes[..3]) == 0 && checksum(&bytes[3..]) == 0;
        is_intact.then_some(Self { header, data: rest.split_last()?.1 })
    }

    pub fn closes_session(&self) -> bool {
        self.command() == (APPLICATION, CLOSE_SESSION)
    }

    /// Executes the request on `system`, and returns the encoded reply.
    pub fn perform(&self, system: &mut System, auth_state: AuthState) -> Vec<u8> {
        let (code, data) = match self.outcome(system, auth_state) {
            Ok(data) => (0, data),
            Err(code) => (code, Vec::new()),
        };
        let [responder, function, _, requester, sequence, command] = *self.header;
        let head = [requester, (function | 0x04) & 0xfc | sequence & 0x03];
        let body =
            [&[responder, sequence & 0xfc | function & 0x03, command, code], &data[..]].concat();
        [&head[..], &[checksum(&head)], &body, &[checksum(&body)]].concat()
    }

    /// The request's network function and command number.
    fn command(&self) -> (u8, u8) {
        (self.header[1] >> 2, self.header[5])
    }

    /// Executes the request. Returns the reply's data, or the completion code of the error.
    fn outcome(&self, system: &mut System, auth_state: AuthState) -> Result<Vec<u8>, u8> {
        match self.command() {
            (APPLICATION, GET_AUTHENTICATION_CAPABILITIES) => Ok(AUTHENTICATION.into()),
            (APPLICATION, GET_CIPHER_SUITES) => Ok(CIPHER_SUITE_3.into()),
            _ if auth_state == AuthState::Unauthenticated => Err(INSUFFICIENT_PRIVILEGE),
            (APPLICATION, GET_DEVICE_ID) => Ok(DEVICE.into()),
            (APPLICATION, SET_PRIVILEGE) => Ok(vec![*self.data.first().ok_or(WRONG_LENGTH)?]),
            (APPLICATION, CLOSE_SESSION) => Ok(Vec::new()),
            (chassis::FUNCTION, command) => chassis_command(system, command, self.data),
            _ => Err(INVALID_COMMAND),
        }
    }
}

/// Executes a chassis command. Returns the reply's data, or the completion code of the error.
fn chassis_command(system: &mut System, command: u8, data: &[u8]) -> Result<Vec<u8>, u8> {
    use chassis::{BOOT_FLAGS, CONTROL, GET_BOOT_OPTIONS, GET_STATUS, SET_BOOT_OPTIONS};
    match (command, data) {
        (GET_STATUS, []) => return Ok(vec![system.is_on.into(), 0, 0]),
        // 0 is power down, and 5 is a soft shutdown.
        (CONTROL, [0 | 5]) => system.is_on = false,
        (CONTROL, [1]) => system.is_on = true,
        // A power cycle (2) and a hard reset (3) leave the power state as it was.
        (CONTROL, [2 | 3]) => {}
        (CONTROL, [_]) => return Err(INVALID_FIELD),
        (SET_BOOT_OPTIONS, [BOOT_FLAGS, _, flags, _, _, _]) => {
            system.boot_device = Some(chassis::boot_device(*flags).ok_or(INVALID_FIELD)?);
        }
        // The options numbered below the boot flags, such as the set-in-progress lock and the boot
        // acknowledgement, are accepted and ignored.
        (SET_BOOT_OPTIONS, [0..BOOT_FLAGS, _, ..]) => {}
        (GET_BOOT_OPTIONS, [BOOT_FLAGS, _, _]) => {
            let flags = chassis::boot_flags(system.boot_device.unwrap_or(BootDevice::Disk));
            return Ok([&[1, BOOT_FLAGS][..], &flags].concat());
        }
        (SET_BOOT_OPTIONS | GET_BOOT_OPTIONS, [option, ..]) if *option != BOOT_FLAGS => {
            return Err(UNSUPPORTED_PARAMETER);
        }
        (GET_STATUS | CONTROL | SET_BOOT_OPTIONS | GET_BOOT_OPTIONS, _) => {
            return Err(WRONG_LENGTH);
        }
        _ => return Err(INVALID_COMMAND),
    }
    Ok(Vec::new())
}

/// IPMI's checksum: the byte that makes `bytes` sum to zero.
fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum: u8, byte| sum.wrapping_sub(*byte))
}
