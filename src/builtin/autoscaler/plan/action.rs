//! The actions that a plan consists of.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;

use crate::builtin::{
    autoscaler::digest::{NodeInfo, PodInfo},
    events::Notice,
};

/// One step of a plan, for the actuator to perform.
#[derive(Debug)]
pub enum Action {
    Grow(Growth),
    /// Lowers the group's target, to give up on capacity for which no instance ever came.
    LowerTarget {
        group: String,
        to: u32,
    },
    /// Removes instances, and lowers the group's target by as many.
    Remove {
        group: String,
        instances: Vec<(String, Removal)>,
    },
    /// Cancels the removal of an instance.
    Keep {
        group: String,
        instance: String,
    },
    /// Sets or clears a node's deletion taint.
    Mark(Arc<NodeInfo>, Mark),
    Evict(Arc<PodInfo>),
    /// Emits an event about the object, or about the status ConfigMap if there is no object.
    Announce(Option<Box<ObjectReference>>, Notice),
}

/// An increase of one group's target size.
#[derive(Debug)]
pub struct Growth {
    pub group: String,
    pub from: u32,
    pub to: u32,
    pub max: u32,
    /// The pods that triggered the scale-up, and the event that they get once the provider has
    /// agreed. When a scale-up is split among groups, only the last part has this.
    pub pod_event: Option<(Vec<Arc<PodInfo>>, Notice)>,
}

/// Why an instance is removed, with the name of its node if it has one.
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
    /// The soft taint, `DeletionCandidateOfClusterAutoscaler`.
    Unneeded,
    /// The hard taint, `ToBeDeletedByClusterAutoscaler`. `is_empty` selects the event's wording.
    Leaving {
        is_empty: bool,
    },
}
