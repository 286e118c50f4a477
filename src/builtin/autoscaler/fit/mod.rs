//! Decides whether a pod fits on a node, as the scheduler's filters do.
//!
//! A [`PodShape`] is all that the scheduler reads of a pod, and a [`NodeShape`] is the same for a
//! node. A [`Simulation`] holds existing and hypothetical nodes, and places pods on them.

mod affinity;
mod attachments;
mod devices;
mod neighbours;
mod node;
mod resize;
mod room;
mod selector;
mod shape;
mod simulation;
mod spread;
mod tally;
#[cfg(test)]
pub mod tests;
mod topology;
mod volumes;

use std::{collections::HashMap, fmt};

pub use self::{
    attachments::{AttachLimits, attach_limits},
    devices::{ClaimInfo, ClassInfo, Devices, Inventory, SliceInfo},
    node::{Equipment, NodeShape, SimulatedNode},
    selector::Selector,
    shape::{PodShape, ShapeInterner},
    simulation::{NodeId, Simulation},
    volumes::Storage,
};
use crate::k8s::object::Labels;

/// The objects other than nodes and pods that the filters read: namespaces, storage and devices.
#[derive(Default)]
pub struct ClusterContext {
    /// The labels of each namespace.
    pub namespaces: HashMap<String, Labels>,
    pub storage: Storage,
    /// The attach limits of each node that has a CSINode, keyed by the node's name.
    pub attach_limits: HashMap<String, AttachLimits>,
    pub devices: Devices,
}

impl ClusterContext {
    /// What the drivers of the node with this name have published.
    pub fn equipment(&self, node: &str) -> Equipment {
        let attach_limits = self.attach_limits.get(node).cloned().unwrap_or_default();
        Equipment { attach_limits, devices: self.devices.of_node(node) }
    }
}

/// How far a node takes part in a simulation.
#[derive(Clone, Copy, PartialEq)]
enum NodeState {
    /// The node accepts pods.
    Open,
    /// The node accepts no new pods, but its pods still count for affinity and spread.
    Closed,
    /// The node's pods have left, but it is still a domain for topology spread.
    Draining,
    /// Neither the node nor its pods count.
    Removed,
}

impl NodeState {
    fn has_pods(self) -> bool {
        matches!(self, Self::Open | Self::Closed)
    }
}

/// Why a pod does not fit on a node. `Display` gives the scheduler's own message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FilterFailure {
    Cordon,
    Taint {
        key: String,
        value: String,
    },
    NodeAffinity,
    Ports,
    Resource(String),
    MissingClaim(String),
    UnboundClaim,
    VolumeAffinity,
    VolumeZone,
    NoVolume,
    VolumeCount,
    ClaimInUse,
    SpreadLabel,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    OthersAntiAffinity,
    MissingDeviceClaim,
    MissingDeviceClass(String),
    DevicesElsewhere,
    NoDevices,
    /// Whether the pod fits is unknown, for this reason.
    Undecided(String),
}

impl fmt::Display for FilterFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cordon => "node(s) were unschedulable",
            Self::Taint { key, value } => {
                return write!(f, "node(s) had untolerated taint {{{key}: {value}}}");
            }
            Self::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
            Self::Ports => "node(s) didn't have free ports for the requested pod ports",
            Self::Resource(name) if name == "pods" => "Too many pods",
            Self::Resource(name) => return write!(f, "Insufficient {name}"),
            Self::MissingClaim(name) => {
                return write!(f, "persistentvolumeclaim \"{name}\" not found");
            }
            Self::UnboundClaim => "pod has unbound immediate PersistentVolumeClaims",
            Self::VolumeAffinity => "node(s) didn't match PersistentVolume's node affinity",
            Self::VolumeZone => "node(s) had no available volume zone",
            Self::NoVolume => "node(s) didn't find available persistent volumes to bind",
            Self::VolumeCount => "node(s) exceed max volume count",
            Self::ClaimInUse => {
                "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
            }
            Self::SpreadLabel => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Self::Spread => "node(s) didn't match pod topology spread constraints",
            Self::PodAffinity => "node(s) didn't match pod affinity rules",
            Self::PodAntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::OthersAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
            Self::MissingDeviceClaim => "waiting for a resourceclaim to be created",
            Self::MissingDeviceClass(name) => return write!(f, "device class {name} does not exist"),
            Self::DevicesElsewhere => "resourceclaim not available on the node",
            Self::NoDevices => "cannot allocate all claims",
            Self::Undecided(why) => why,
        })
    }
}

/// The result of the filters for one pod and one node: `Ok` if the pod fits.
pub type FitResult = Result<(), FilterFailure>;

fn require(condition: bool, otherwise: FilterFailure) -> FitResult {
    if condition { Ok(()) } else { Err(otherwise) }
}
