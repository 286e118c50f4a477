//! What a group's machines are made of, and the labels that their platform gives their nodes.

use std::collections::BTreeMap;

use super::ec2_types;
use crate::k8s::{
    names::{DISK_RESOURCE, GPU_RESOURCE, label},
    node::MAX_PODS,
    object::{Labels, labels},
    quantity::{Amount, Resources},
};

const DEFAULT_ZONE: &str = "us-east-1a";
const DEFAULT_INSTANCE_TYPE: &str = "m5.xlarge";
const DEFAULT_DISK_BYTES: i64 = 100 << 30;
/// By default a kubelet keeps a tenth of its disk free, and does not offer that to pods.
const DISK_PARTS: usize = 10;

/// The kind of infrastructure that a machine runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// A cloud that adds no labels of its own.
    Generic,
    Aws,
    BareMetal,
}

impl Platform {
    /// The platform's name in OpenShift's Infrastructure object.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "None",
            Self::Aws => "AWS",
            Self::BareMetal => "BareMetal",
        }
    }
}

/// The size, type and location of a group's machines.
#[derive(Clone, Debug, PartialEq)]
pub struct Hardware {
    pub platform: Platform,
    pub cpu: Amount,
    pub memory: Amount,
    pub gpus: Amount,
    /// Further capacity, which may replace the usual disk and number of pods.
    pub other_resources: Resources,
    /// The part of the capacity that the kubelet keeps from pods.
    pub reserved: Resources,
    /// How many volumes each storage driver can attach to a node, if there is a limit.
    pub attachable_volumes: Option<u32>,
    /// The number of devices for dynamic resource allocation, keyed by the name of their driver.
    pub devices: BTreeMap<String, u32>,
    pub zone: Option<String>,
    pub region: Option<String>,
    pub instance_type: Option<String>,
    /// The value of the label `kubernetes.io/arch`, if a pasted MachineSet tells it.
    pub architecture: Option<String>,
}

/// The hardware of a row of a group table that gives no size.
impl Default for Hardware {
    fn default() -> Self {
        Self {
            platform: Platform::Generic,
            cpu: Amount::whole(4),
            memory: Amount::whole(16 << 30),
            gpus: Amount::ZERO,
            other_resources: Resources::default(),
            reserved: Resources::default(),
            attachable_volumes: None,
            devices: BTreeMap::new(),
            zone: None,
            region: None,
            instance_type: None,
            architecture: None,
        }
    }
}

impl Hardware {
    pub fn capacity(&self) -> Resources {
        let all = [
            ("cpu", self.cpu),
            ("memory", self.memory),
            ("pods", Amount::whole(MAX_PODS)),
            (DISK_RESOURCE, Amount::whole(DEFAULT_DISK_BYTES)),
            (GPU_RESOURCE, self.gpus),
        ];
        all.into_iter()
            .chain(self.other_resources.iter())
            .filter(|(_, amount)| *amount > Amount::ZERO)
            .collect()
    }

    /// What pods can have of the capacity.
    pub fn allocatable(&self) -> Resources {
        let mut allocatable = self.capacity();
        let threshold = allocatable.get(DISK_RESOURCE).share(DISK_PARTS);
        let disk = (DISK_RESOURCE, threshold.rounded_up_to(Amount::whole(1)));
        let reserved = [disk].into_iter().filter(|(_, amount)| *amount > Amount::ZERO);
        allocatable.subtract(&reserved.chain(self.reserved.iter()).collect());
        allocatable
    }

    /// Adds to those resources that every node has.
    pub fn enlarge(&mut self, extra: &Resources) {
        self.cpu = self.cpu + extra.get("cpu");
        self.memory = self.memory + extra.get("memory");
        for name in ["pods", DISK_RESOURCE] {
            if extra.get(name) > Amount::ZERO {
                self.other_resources.set(name, self.capacity().get(name) + extra.get(name));
            }
        }
    }

    pub fn aws_zone(&self) -> &str {
        self.zone.as_deref().unwrap_or(DEFAULT_ZONE)
    }

    pub fn aws_region(&self) -> &str {
        if let Some(region) = &self.region {
            return region;
        }
        // A zone that is not named as AWS's are is its own region.
        let region = self.aws_zone().trim_end_matches(|c: char| c.is_ascii_lowercase());
        if region.ends_with(|c: char| c.is_ascii_digit()) { region } else { self.aws_zone() }
    }

    pub fn aws_instance_type(&self) -> &str {
        self.instance_type.as_deref().unwrap_or(DEFAULT_INSTANCE_TYPE)
    }

    /// The labels that a provider can tell of a node before there is one.
    pub fn advertised_labels(&self) -> Labels {
        let (zone, instance_type, region) = match self.platform {
            Platform::Aws => {
                (Some(self.aws_zone()), Some(self.aws_instance_type()), Some(self.aws_region()))
            }
            _ => (self.zone.as_deref(), self.instance_type.as_deref(), self.region.as_deref()),
        };
        let is_arm = self.platform == Platform::Aws
            && ec2_types::architecture(self.aws_instance_type()) == ec2_types::ARM;
        let architecture = self.architecture.as_deref().or(is_arm.then_some("arm64"));
        let known = [
            (label::ZONE, zone),
            (label::INSTANCE_TYPE, instance_type),
            (label::REGION, region),
            (label::ARCH, architecture),
            (label::BETA_ARCH, architecture),
        ];
        labels(known.into_iter().filter_map(|(key, value)| Some((key, value?))))
    }

    /// All labels that the platform gives a node, including those that are not advertised.
    pub fn node_labels(&self) -> Labels {
        let mut all = labels(label::PLATFORM);
        all.extend(self.advertised_labels());
        if self.platform == Platform::Aws {
            all.extend(labels([
                (label::BETA_ZONE, self.aws_zone()),
                (label::BETA_REGION, self.aws_region()),
                (label::BETA_INSTANCE_TYPE, self.aws_instance_type()),
                (label::AWS_EBS_ZONE, self.aws_zone()),
                (label::AWS_ZONE_ID, &self.aws_zone_id()),
            ]));
        }
        all
    }

    /// The zone's id, such as `use2-az2` for `us-east-2b`. AWS shuffles the numbers for each
    /// account, but ours follow the letters.
    fn aws_zone_id(&self) -> String {
        let mut parts = self.aws_region().split('-');
        let country = parts.next().unwrap_or_default();
        let initials = |part: &str| match part.split_at_checked(5) {
            Some(("north" | "south", second)) => {
                part.chars().take(1).chain(second.chars().take(1)).collect()
            }
            _ => part.chars().take(1).collect::<String>(),
        };
        let letter = self.aws_zone().bytes().last().filter(u8::is_ascii_lowercase).unwrap_or(b'a');
        format!("{country}{}-az{}", parts.map(initials).collect::<String>(), letter - b'a' + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_aws(zone: &str) -> Hardware {
        Hardware { platform: Platform::Aws, zone: Some(zone.into()), ..Hardware::default() }
    }

    #[test]
    fn a_node_that_is_enlarged_for_a_daemon_keeps_its_room_for_other_pods() {
        let amounts = |cpu, pods| -> Resources {
            [("cpu", Amount::whole(cpu)), ("pods", Amount::whole(pods))].into_iter().collect()
        };
        let mut hardware = Hardware { reserved: amounts(1, 109), ..Hardware::default() };
        let (before, daemon) = (hardware.allocatable(), amounts(2, 1));
        hardware.enlarge(&daemon);
        let mut left = hardware.allocatable();
        left.subtract(&daemon);
        assert_eq!(left, before);
    }

    #[test]
    fn aws_nodes_carry_a_zone_id_that_is_not_advertised() {
        assert_eq!(on_aws("us-east-2b").node_labels()[label::AWS_ZONE_ID], "use2-az2");
        assert_eq!(on_aws("ap-southeast-1c").node_labels()[label::AWS_ZONE_ID], "apse1-az3");
        assert!(!on_aws("us-east-2b").advertised_labels().contains_key(label::AWS_ZONE_ID));
    }
}
