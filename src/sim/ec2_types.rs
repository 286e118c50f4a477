//! Common EC2 instance types.

use std::sync::LazyLock;

pub const X86: &str = "x86_64";
pub const ARM: &str = "arm64";

#[derive(Clone, Debug)]
pub struct InstanceType {
    pub name: String,
    pub architecture: &'static str,
    pub cpus: u32,
    pub memory_mib: u32,
    pub gpus: u32,
    /// NVIDIA's name for the GPU model. It is empty for a type with no GPUs.
    pub gpu_model: &'static str,
}

impl InstanceType {
    pub fn is_burstable(&self) -> bool {
        self.name.starts_with('t')
    }
}

/// The sizes of the regular families, each with its number of vCPUs.
const SIZES: [(&str, u32); 7] = [
    ("large", 2),
    ("xlarge", 4),
    ("2xlarge", 8),
    ("4xlarge", 16),
    ("8xlarge", 32),
    ("12xlarge", 48),
    ("16xlarge", 64),
];

/// The families that come in all of [`SIZES`]: the name, the architecture and the GiB per vCPU.
const FAMILIES: [(&str, &str, u32); 14] = [
    ("c6a", X86, 2),
    ("c6i", X86, 2),
    ("c7g", ARM, 2),
    ("c7i", X86, 2),
    ("m5", X86, 4),
    ("m6a", X86, 4),
    ("m6g", ARM, 4),
    ("m6i", X86, 4),
    ("m7g", ARM, 4),
    ("m7i", X86, 4),
    ("r5", X86, 8),
    ("r6i", X86, 8),
    ("r7g", ARM, 8),
    ("r7i", X86, 8),
];

/// The remaining types, all x86: the name, the vCPUs, the GiB, the GPUs and the GPU model.
const OTHERS: [(&str, u32, u32, u32, &str); 19] = [
    ("c5.large", 2, 4, 0, ""),
    ("c5.xlarge", 4, 8, 0, ""),
    ("c5.2xlarge", 8, 16, 0, ""),
    ("c5.4xlarge", 16, 32, 0, ""),
    ("c5.9xlarge", 36, 72, 0, ""),
    ("g4dn.xlarge", 4, 16, 1, "T4"),
    ("g4dn.2xlarge", 8, 32, 1, "T4"),
    ("g4dn.12xlarge", 48, 192, 4, "T4"),
    ("g5.xlarge", 4, 16, 1, "A10G"),
    ("g5.2xlarge", 8, 32, 1, "A10G"),
    ("g5.12xlarge", 48, 192, 4, "A10G"),
    ("m4.large", 2, 8, 0, ""),
    ("m4.xlarge", 4, 16, 0, ""),
    ("p4d.24xlarge", 96, 1152, 8, "A100"),
    ("t3.small", 2, 2, 0, ""),
    ("t3.medium", 2, 4, 0, ""),
    ("t3.large", 2, 8, 0, ""),
    ("t3.xlarge", 4, 16, 0, ""),
    ("t3.2xlarge", 8, 32, 0, ""),
];

/// The catalogue of instance types that the mock EC2 offers.
pub static ALL: LazyLock<Vec<InstanceType>> = LazyLock::new(|| {
    let regular = FAMILIES.iter().flat_map(|&(family, architecture, gib)| {
        SIZES.map(|(size, cpus)| InstanceType {
            name: format!("{family}.{size}"),
            architecture,
            cpus,
            memory_mib: cpus * gib * 1024,
            gpus: 0,
            gpu_model: "",
        })
    });
    let others = OTHERS.map(|(name, cpus, gib, gpus, gpu_model)| InstanceType {
        name: name.to_owned(),
        architecture: X86,
        cpus,
        memory_mib: gib * 1024,
        gpus,
        gpu_model,
    });
    regular.chain(others).collect()
});

pub fn find(name: &str) -> Option<&'static InstanceType> {
    ALL.iter().find(|known| known.name == name)
}

/// The architecture of an instance type. A type that is not in the catalogue counts as x86.
pub fn architecture(name: &str) -> &'static str {
    find(name).map_or(X86, |known| known.architecture)
}
