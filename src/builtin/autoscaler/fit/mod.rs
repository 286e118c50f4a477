//! Decides whether a pod fits on a node, as the scheduler's filters do.
//!
//! A [`PodShape`] is all that the scheduler reads of a pod, and a [`NodeShape`] is the same for a
//! node. A [`Simulation`] holds existing and hypothetical nodes, and places pods on them.

mod affinity;
mod node;

mod room;

mod selector;
mod shape;
mod simulation;
mod spread;
#[cfg(test)]
mod tests;
mod volumes;

use std::{collections::HashMap, fmt};

pub use self::{
    node::{NodeShape, SimulatedNode},
    selector::Selector,
    shape::{PodShape, ShapeInterner},
    simulation::{NodeId, Simulation},
    volumes::Storage,
};
use crate::k8s::object::Labels;

/// The objects other than nodes and pods that the filters read: namespaces and storage.
#[derive(Default)]
pub struct ClusterContext {
    /// The labels of each namespace.
    pub namespaces: HashMap<String, Labels>,
    pub storage: Storage,
}

/// Why a pod does not fit on a node. `Display` gives the scheduler's own message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FilterFailure {
    Cordon,
    Taint { key: String, value: String },
    NodeAffinity,
    Ports,
    Resource(String),
    MissingClaim(String),
    UnboundClaim,
    VolumeAffinity,
    VolumeZone,
    NoVolume,
    SpreadLabel,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    OthersAntiAffinity,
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
            Self::SpreadLabel => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Self::Spread => "node(s) didn't match pod topology spread constraints",
            Self::PodAffinity => "node(s) didn't match pod affinity rules",
            Self::PodAntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::OthersAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
        })
    }
}

/// The result of the filters for one pod and one node: `Ok` if the pod fits.
pub type FitResult = Result<(), FilterFailure>;

fn require(condition: bool, otherwise: FilterFailure) -> FitResult {
    if condition { Ok(()) } else { Err(otherwise) }
}
