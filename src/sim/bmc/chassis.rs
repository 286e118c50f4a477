//! The numbers of IPMI's chassis commands.

use crate::k8s::crds::metal::BootDevice;

/// The network function (NetFn) of chassis requests.
pub const FUNCTION: u8 = 0x00;
pub const GET_STATUS: u8 = 0x01;
pub const CONTROL: u8 = 0x02;
pub const SET_BOOT_OPTIONS: u8 = 0x08;
pub const GET_BOOT_OPTIONS: u8 = 0x09;

/// The boot option that names the device.
pub const BOOT_FLAGS: u8 = 5;
/// The first byte of the boot flags: they are valid, and apply to all future boots.
const VALID_AND_PERSISTENT: u8 = 0xc0;
/// IPMI's boot device selectors. Selector 0 means no override, which leaves the disk.
const SELECTORS: [(u8, BootDevice); 4] =
    [(1, BootDevice::Network), (2, BootDevice::Disk), (5, BootDevice::Cd), (0, BootDevice::Disk)];

/// Encodes the boot flags that select `device`.
pub fn boot_flags(device: BootDevice) -> [u8; 5] {
    let selector = SELECTORS.iter().find(|(_, known)| *known == device).map_or(0, |(n, _)| *n);
    [VALID_AND_PERSISTENT, selector << 2, 0, 0, 0]
}

/// Decodes the boot device from the second byte of the boot flags.
pub fn boot_device(flags: u8) -> Option<BootDevice> {
    SELECTORS.iter().find(|(selector, _)| *selector == flags >> 2 & 0x0f).map(|(_, device)| *device)
}
