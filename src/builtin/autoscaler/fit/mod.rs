//! Whether a pod fits on a node, as the scheduler's filters decide it.
//!
//! A [`Shape`] is all that the scheduler reads of a pod. A [`Simulation`] holds nodes, real and
//! imagined, and places pods on them.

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
    node::{Machinery, SimulatedNode},
    selector::Selector,
    shape::{Shape, Shapes},
    simulation::{NodeId, Simulation},
    volumes::Storage,
};
use crate::k8s::object::Labels;

/// What pods refer to, apart from nodes and other pods.
#[derive(Default)]
pub struct Surroundings {
    /// The labels of each namespace.
    pub namespaces: HashMap<String, Labels>,
    pub storage: Storage,
}

/// Why a pod does not fit. It prints in the scheduler's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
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

impl fmt::Display for Obstacle {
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

/// `Ok` if the pod fits.
pub type Verdict = Result<(), Obstacle>;

fn require(condition: bool, otherwise: Obstacle) -> Verdict {
    if condition { Ok(()) } else { Err(otherwise) }
}
