//! How each emulator is started, wherever it runs.

use std::net::IpAddr;

use crate::sim::bmc::{Backend, Login, system_id};

pub const FIRST_IPMI_PORT: u16 = 6230;

/// How to install, configure and start one kind of emulator.
pub struct Recipe {
    pub program: &'static str,
    pub args: &'static [&'static str],
    /// The file name and the text of the Python script that configures the emulator. The script is
    /// written to the emulator's working directory.
    pub script: (&'static str, &'static str),
    pub speaks_ipmi: bool,
    /// The advice on installing the program, for the error that says it is missing.
    pub install_hint: &'static str,
    /// The emulator's build stage in `fixtures/bmc/Dockerfile`.
    pub target: &'static str,
}

const SUSHY: Recipe = Recipe {
    program: "sushy-emulator",
    args: &["--config", "sushy.conf"],
    script: ("sushy.conf", include_str!("../../../../fixtures/bmc/sushy.py")),
    speaks_ipmi: false,
    install_hint: "install it with `pip install sushy-tools`",
    target: "sushy",
};

const VBMC: Recipe = Recipe {
    program: "vbmcd",
    args: &["--foreground"],
    script: ("sitecustomize.py", include_str!("../../../../fixtures/bmc/vbmc.py")),
    speaks_ipmi: true,
    install_hint: "install your system's python3-libvirt, and then `pip install virtualbmc`",
    target: "vbmc",
};

impl Recipe {
    /// Returns the backend's recipe, or `None` for the built-in backend.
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
    /// The number of servers to emulate.
    pub hosts: u32,
    pub time_scale: u32,
    pub login: Login,
}

impl EmulatorSpec {
    pub fn ipmi_ports(&self) -> impl Iterator<Item = u16> + use<> {
        (FIRST_IPMI_PORT..=u16::MAX).take(self.hosts as usize)
    }

    /// The environment variables that the configuration scripts read. `port` is sushy's HTTP port,
    /// or vbmcd's control port.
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
