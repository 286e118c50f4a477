//! What a plan is made of.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;

use crate::builtin::{
    autoscaler::digest::{NodeInfo, PodInfo},
    events::Notice,
};

#[derive(Debug)]
pub enum Action {
    Grow(Growth),
    /// Gives up on capacity for which no instance ever came.
    LowerTarget {
        group: String,
        to: u32,
    },
    /// Removes instances, and lowers the group's target by as many.
    Remove {
        group: String,
        instances: Vec<(String, Removal)>,
    },
    /// Calls an instance's removal off.
    Keep {
        group: String,
        instance: String,
    },
    Mark(Arc<NodeInfo>, Mark),
    Evict(Arc<PodInfo>),
    /// An event about an object, or else about the status ConfigMap.
    Announce(Option<Box<ObjectReference>>, Notice),
}

#[derive(Debug)]
pub struct Growth {
    pub group: String,
    pub from: u32,
    pub to: u32,
    pub max: u32,
    /// The pods to tell once the provider has agreed. Only the last part of a scale-up has them.
    pub tell: Option<(Vec<Arc<PodInfo>>, Notice)>,
}

/// Why an instance goes, and the name of its node.
#[derive(Debug, PartialEq)]
pub enum Removal {
    Unregistered,
    Empty(String),
    Drained(String),
    Unready(String),
}

/// Which of the two deletion taints a node has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    None,
    Unneeded,
    Leaving { is_empty: bool },
}
