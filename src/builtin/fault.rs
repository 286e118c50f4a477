//! Known bugs that can be put back into the built-in components.
//!
//! Each fault changes its bug's cause in one branch, and the symptom follows by itself.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    ProvisionTimeNotExposed,
    EstimateNamesOneGroup,
    ZoneIdNotIgnored,
    UnreadyNodesCountAsUpcoming,
    InitContainerWithoutCpu,
}

pub struct About {
    pub name: &'static str,
    pub component: &'static str,
    pub bug: &'static str,
    pub cause: &'static str,
}

impl Fault {
    pub const ALL: [Self; 5] = [
        Self::ProvisionTimeNotExposed,
        Self::EstimateNamesOneGroup,
        Self::ZoneIdNotIgnored,
        Self::UnreadyNodesCountAsUpcoming,
        Self::InitContainerWithoutCpu,
    ];

    pub fn about(self) -> About {
        match self {
            Self::ProvisionTimeNotExposed => About {
                name: "provision-time-not-exposed",
                component: "operator",
                bug: "1861642",
                cause: "spec.maxNodeProvisionTime never reaches the autoscaler",
            },
            Self::EstimateNamesOneGroup => About {
                name: "estimate-names-one-group",
                component: "autoscaler",
                bug: "1633944",
                cause: "the estimate is logged for the best group, whichever groups grow",
            },
            Self::ZoneIdNotIgnored => About {
                name: "zone-id-not-ignored",
                component: "operator",
                bug: "OCPBUGS-35952",
                cause: "AWS's zone-id label is not among those that balancing ignores",
            },
            Self::UnreadyNodesCountAsUpcoming => About {
                name: "unready-nodes-count-as-upcoming",
                component: "autoscaler",
                bug: "1880930",
                cause: "any young unready node is taken for one that is about to be ready",
            },
            Self::InitContainerWithoutCpu => About {
                name: "init-container-without-cpu",
                component: "metrics",
                bug: "1897313",
                cause: "a container with no CPU series is listed with no cpu value",
            },
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.about().name)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("there is no fault \"{0}\"; `plimsoll faults` lists them")]
pub struct UnknownFault(String);

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|fault| fault.about().name == name)
            .ok_or_else(|| UnknownFault(name.to_owned()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn has(&self, fault: Fault) -> bool {
        self.0.contains(&fault)
    }
}
