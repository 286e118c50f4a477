//! The commands that the BMC knows.

use super::System;
use crate::{k8s::crds::metal::BootDevice, sim::bmc::chassis};

const APPLICATION: u8 = 0x06;
const GET_DEVICE_ID: u8 = 0x01;
const GET_AUTHENTICATION_CAPABILITIES: u8 = 0x38;
const SET_PRIVILEGE: u8 = 0x3b;
const CLOSE_SESSION: u8 = 0x3c;
const GET_CIPHER_SUITES: u8 = 0x54;

const UNSUPPORTED_PARAMETER: u8 = 0x80;
const INVALID_COMMAND: u8 = 0xc1;
const WRONG_LENGTH: u8 = 0xc7;
const INVALID_FIELD: u8 = 0xcc;
const INSUFFICIENT_PRIVILEGE: u8 = 0xd4;

const LAN_CHANNEL: u8 = 1;
/// IPMI 2.0 alone, for users that have a name.
const AUTHENTICATION: [u8; 8] = [LAN_CHANNEL, 0x80, 0x04, 0x02, 0, 0, 0, 0];
const CIPHER_SUITE_3: [u8; 6] = [LAN_CHANNEL, 0xc0, 3, 0x01, 0x41, 0x81];
/// A chassis device with firmware 1.0, of no manufacturer, that speaks version 2.0.
const DEVICE: [u8; 11] = [0x20, 1, 1, 0, 0x02, 0x80, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Stranger,
    LoggedIn,
}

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

    /// Returns the reply.
    pub fn perform(&self, system: &mut System, standing: Standing) -> Vec<u8> {
        let (code, data) = match self.outcome(system, standing) {
            Ok(data) => (0, data),
            Err(code) => (code, Vec::new()),
        };
        let [responder, function, _, requester, sequence, command] = *self.header;
        let head = [requester, (function | 0x04) & 0xfc | sequence & 0x03];
        let body =
            [&[responder, sequence & 0xfc | function & 0x03, command, code], &data[..]].concat();
        [&head[..], &[checksum(&head)], &body, &[checksum(&body)]].concat()
    }

    fn command(&self) -> (u8, u8) {
        (self.header[1] >> 2, self.header[5])
    }

    fn outcome(&self, system: &mut System, standing: Standing) -> Result<Vec<u8>, u8> {
        match self.command() {
            (APPLICATION, GET_AUTHENTICATION_CAPABILITIES) => Ok(AUTHENTICATION.into()),
            (APPLICATION, GET_CIPHER_SUITES) => Ok(CIPHER_SUITE_3.into()),
            _ if standing == Standing::Stranger => Err(INSUFFICIENT_PRIVILEGE),
            (APPLICATION, GET_DEVICE_ID) => Ok(DEVICE.into()),
            (APPLICATION, SET_PRIVILEGE) => Ok(vec![*self.data.first().ok_or(WRONG_LENGTH)?]),
            (APPLICATION, CLOSE_SESSION) => Ok(Vec::new()),
            (chassis::FUNCTION, command) => operate(system, command, self.data),
            _ => Err(INVALID_COMMAND),
        }
    }
}

fn operate(system: &mut System, command: u8, data: &[u8]) -> Result<Vec<u8>, u8> {
    use chassis::{BOOT_FLAGS, CONTROL, GET_BOOT_OPTIONS, GET_STATUS, SET_BOOT_OPTIONS};
    match (command, data) {
        (GET_STATUS, []) => return Ok(vec![system.is_on.into(), 0, 0]),
        // Down, and a soft shutdown.
        (CONTROL, [0 | 5]) => system.is_on = false,
        (CONTROL, [1]) => system.is_on = true,
        // A cycle and a reset end as they began.
        (CONTROL, [2 | 3]) => {}
        (CONTROL, [_]) => return Err(INVALID_FIELD),
        (SET_BOOT_OPTIONS, [BOOT_FLAGS, _, flags, _, _, _]) => {
            system.boot_device = Some(chassis::boot_device(*flags).ok_or(INVALID_FIELD)?);
        }
        // The options before the flags are the lock and the acknowledgements around them.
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

/// What makes the bytes sum to zero.
fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum: u8, byte| sum.wrapping_sub(*byte))
}
