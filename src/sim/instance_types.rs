//! The size of a cloud's instance type, where its name tells.
//!
//! A family is here only if all its sizes follow one rule. For any other type a MachineSet must
//! give its size in annotations, as one from a real cluster does.

use std::sync::LazyLock;

use regex::Regex;

use super::ec2_types;

/// One GiB, in MiB.
const GIB: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstanceSize {
    pub cpus: u64,
    pub memory_mib: u64,
    /// The number of its NVIDIA GPUs.
    pub gpus: u64,
    pub is_arm: bool,
}

impl InstanceSize {
    /// Works out the size from an instance type's name, if it follows a known rule. The clouds'
    /// names differ enough that the caller need not say which cloud it means.
    pub fn of(name: &str) -> Option<Self> {
        [aws, azure, gcp, ibm].into_iter().find_map(|cloud| cloud(name))
    }

    fn new(cpus: u64, mib_per_cpu: u64) -> Self {
        Self { cpus, memory_mib: cpus * mib_per_cpu, gpus: 0, is_arm: false }
    }
}

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($text).expect("the pattern is valid"));
        &PATTERN
    }};
}

/// Reads a name such as `m6i.2xlarge`.
fn aws(name: &str) -> Option<InstanceSize> {
    if let Some(known) = ec2_types::find(name) {
        return Some(InstanceSize {
            cpus: known.cpus.into(),
            memory_mib: known.memory_mib.into(),
            gpus: known.gpus.into(),
            is_arm: known.architecture == ec2_types::ARM,
        });
    }
    let (family, size) = name.split_once('.')?;
    let cpus = match size {
        "medium" => Some(1),
        "large" => Some(2),
        "xlarge" => Some(4),
        _ => size
            .strip_suffix("xlarge")
            .and_then(|times| times.parse::<u8>().ok())
            .map(|times| 4 * u64::from(times)),
    };
    let gpus = || match cpus? {
        4 | 8 | 16 | 32 | 64 => Some(1),
        48 | 96 => Some(4),
        192 => Some(8),
        _ => None,
    };
    let regular = match (family, size) {
        ("t3" | "t3a" | "t4g", "micro") => InstanceSize::new(2, GIB / 2),
        ("t3" | "t3a" | "t4g", "small") => InstanceSize::new(2, GIB),
        ("t2" | "t3" | "t3a" | "t4g", "medium") => InstanceSize::new(2, 2 * GIB),
        ("t2" | "t3" | "t3a" | "t4g" | "m4", _) => InstanceSize::new(cpus?, 4 * GIB),
        ("g4dn" | "g5" | "g6", _) => {
            InstanceSize { gpus: gpus()?, ..InstanceSize::new(cpus?, 4 * GIB) }
        }
        ("g6e", _) => InstanceSize { gpus: gpus()?, ..InstanceSize::new(cpus?, 8 * GIB) },
        ("p3", "2xlarge" | "8xlarge" | "16xlarge") => {
            InstanceSize { gpus: cpus? / 8, ..InstanceSize::new(cpus?, 61 * GIB / 8) }
        }
        ("c5n", _) => return None,
        _ => {
            let (_, [class]) =
                pattern!(r"^([cmr])[5-8][a-z]*(?:-flex)?$").captures(family)?.extract();
            let gib_per_cpu = match class {
                "c" => 2,
                "m" => 4,
                _ => 8,
            };
            InstanceSize::new(cpus?, gib_per_cpu * GIB)
        }
    };
    // A `g` after the generation stands for Graviton.
    Some(InstanceSize { is_arm: family.get(2..3) == Some("g"), ..regular })
}

/// Reads a name such as `Standard_D4s_v3`, in any letter case.
fn azure(name: &str) -> Option<InstanceSize> {
    let name = name.to_lowercase();
    let form = pattern!(r"^standard_([a-z]+)([0-9]{1,3})([a-z]*)_([a-z0-9_]+)$");
    let (_, [family, cpus, traits, version]) = form.captures(&name)?.extract();
    let cpus: u64 = cpus.parse().ok()?;
    let with_gpus =
        |gpus, gib: u64| InstanceSize { cpus, memory_mib: gib * GIB, gpus, is_arm: false };
    let is_arm = traits.contains('p');
    let size = match (family, version) {
        // The largest sizes of these families have less memory than their rule would give.
        ("d", "v5") if is_arm && cpus > 48 => return None,
        ("e", _) if cpus > if is_arm { 20 } else { 48 } => return None,
        ("d", "v3" | "v4" | "v5" | "v6" | "v7") => {
            InstanceSize::new(cpus, if traits.contains('l') { 2 * GIB } else { 4 * GIB })
        }
        ("e", "v3" | "v4" | "v5" | "v6" | "v7") => InstanceSize::new(cpus, 8 * GIB),
        ("f", "v2") => InstanceSize::new(cpus, 2 * GIB),
        ("nc", "v3") => with_gpus(cpus / 6, cpus / 6 * 112),
        ("nc", "t4_v3") if cpus < 16 => with_gpus(1, cpus * 7),
        ("nc", "t4_v3") => with_gpus(cpus / 16, cpus / 16 * 110),
        ("nc", "a100_v4") => with_gpus(cpus / 24, cpus / 24 * 220),
        _ => return None,
    };
    Some(InstanceSize { is_arm, ..size })
}

/// Reads a name such as `n2-standard-4`, or `n2-custom-6-20480` with its memory in MiB.
fn gcp(name: &str) -> Option<InstanceSize> {
    let custom = pattern!(r"^(?:[a-z0-9]+-)?custom-([0-9]{1,3})-([0-9]{1,7})(?:-ext)?$");
    if let Some((_, [cpus, mib])) = custom.captures(name).map(|found| found.extract()) {
        let size = InstanceSize::new(cpus.parse().ok()?, 0);
        return Some(InstanceSize { memory_mib: mib.parse().ok()?, ..size });
    }
    let (_, [family, class, cpus]) =
        pattern!(r"^([a-z0-9]+)-([a-z]+)-([0-9]{1,3})$").captures(name)?.extract();
    let cpus = cpus.parse().ok()?;
    let mib_per_cpu = match (family, class) {
        ("n1", "standard") => 15 * GIB / 4,
        ("n1", "highmem") => 13 * GIB / 2,
        ("e2" | "n2" | "n2d" | "n4" | "c2" | "c2d" | "c3" | "c3d" | "t2a" | "t2d", "standard") => {
            4 * GIB
        }
        ("e2" | "n2" | "n2d" | "n4" | "c2d" | "c3" | "c3d", "highmem") if cpus <= 96 => 8 * GIB,
        ("e2" | "n2" | "n2d", "highcpu") => GIB,
        _ => return None,
    };
    Some(InstanceSize { is_arm: family == "t2a", ..InstanceSize::new(cpus, mib_per_cpu) })
}

/// Reads a profile of IBM Cloud such as `bx2-4x16`, which has 4 CPUs and 16 GiB.
fn ibm(name: &str) -> Option<InstanceSize> {
    let (_, [cpus, gib]) =
        pattern!(r"^[bcm]x[23]d?-([0-9]{1,3})x([0-9]{1,4})$").captures(name)?.extract();
    let size = InstanceSize::new(cpus.parse().ok()?, 0);
    Some(InstanceSize { memory_mib: gib.parse::<u64>().ok()? * GIB, ..size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_its_size() {
        for (name, cpus, gib, gpus, is_arm) in [
            ("r5.2xlarge", 8, 64, 0, false),
            ("m5a.24xlarge", 96, 384, 0, false),
            ("c7gn.medium", 1, 2, 0, true),
            ("m7i-flex.large", 2, 8, 0, false),
            ("t4g.medium", 2, 4, 0, true),
            ("g5.48xlarge", 192, 768, 8, false),
            ("p3.8xlarge", 32, 244, 4, false),
            ("Standard_D8s_v3", 8, 32, 0, false),
            ("Standard_D4pls_v5", 4, 8, 0, true),
            ("Standard_E16as_v5", 16, 128, 0, false),
            ("Standard_NC4as_T4_v3", 4, 28, 1, false),
            ("n1-standard-4", 4, 15, 0, false),
            ("n2-highmem-8", 8, 64, 0, false),
            ("t2a-standard-4", 4, 16, 0, true),
            ("n2-custom-6-20480", 6, 20, 0, false),
            ("bx2-4x16", 4, 16, 0, false),
        ] {
            let size = InstanceSize { cpus, memory_mib: gib * GIB, gpus, is_arm };
            assert_eq!(InstanceSize::of(name), Some(size), "{name}");
        }
    }

    #[test]
    fn a_type_that_follows_no_rule_has_no_size() {
        for name in [
            "c5n.xlarge",
            "m5.metal",
            "x2idn.16xlarge",
            "m5.99999999999xlarge",
            "Standard_D3_v2",
            "Standard_E64s_v3",
            "Standard_E8-4s_v3",
            "c4-standard-4",
            "m1.large",
            "é.large",
            "",
        ] {
            assert_eq!(InstanceSize::of(name), None, "{name}");
        }
    }
}
