//! How each emulator is started, wherever it runs.

use std::net::IpAddr;

use crate::sim::bmc::{Backend, Login, system_id};

pub const FIRST_IPMI_PORT: u16 = 6230;

pub struct Recipe {
    pub program: &'static str,
    pub args: &'static [&'static str],
    /// The name and the text of the Python that sets it up, in its working folder.
    pub script: (&'static str, &'static str),
    pub speaks_ipmi: bool,
    /// How to install it.
    pub cure: &'static str,
    /// Its stage in `fixtures/bmc/Dockerfile`.
    pub target: &'static str,
}

const SUSHY: Recipe = Recipe {
    program: "sushy-emulator",
    args: &["--config", "sushy.conf"],
    script: ("sushy.conf", include_str!("../../../../fixtures/bmc/sushy.py")),
    speaks_ipmi: false,
    cure: "install it with `pip install sushy-tools`",
    target: "sushy",
};

const VBMC: Recipe = Recipe {
    program: "vbmcd",
    args: &["--foreground"],
    script: ("sitecustomize.py", include_str!("../../../../fixtures/bmc/vbmc.py")),
    speaks_ipmi: true,
    cure: "install your system's python3-libvirt, and then `pip install virtualbmc`",
    target: "vbmc",
};

impl Recipe {
    pub fn of(backend: Backend) -> Option<&'static Self> {
        match backend {
            Backend::Builtin => None,
            Backend::Sushy => Some(&SUSHY),
            Backend::Vbmc => Some(&VBMC),
        }
    }
}

/// What one scenario needs of an emulator.
pub struct EmulatorSpec {
    pub recipe: &'static Recipe,
    pub hosts: u32,
    pub time_scale: u32,
    pub login: Login,
}

impl EmulatorSpec {
    pub fn ipmi_ports(&self) -> impl Iterator<Item = u16> + use<> {
        (FIRST_IPMI_PORT..=u16::MAX).take(self.hosts as usize)
    }

    /// What the scripts read. `port` is sushy's HTTP port, or vbmcd's control port.
    pub fn environment(&self, folder: &str, ip: IpAddr, port: u16) -> [(&'static str, String); 11] {
        let systems: Vec<_> = (0..self.hosts).map(system_id).collect();
        [
            ("BMC_FOLDER", folder.to_owned()),
            ("BMC_ADDRESS", ip.to_string()),
            ("BMC_PORT", port.to_string()),
            ("BMC_FIRST_IPMI_PORT", FIRST_IPMI_PORT.to_string()),
            ("BMC_SYSTEMS", systems.join(" ")),
            ("BMC_USERNAME", self.login.username.clone()),
            ("BMC_PASSWORD", self.login.password.clone()),
            ("BMC_TIME_SCALE", self.time_scale.to_string()),
            ("PYTHONPATH", folder.to_owned()),
            ("TMPDIR", folder.to_owned()),
            ("no_proxy", "*".to_owned()),
        ]
    }
}
