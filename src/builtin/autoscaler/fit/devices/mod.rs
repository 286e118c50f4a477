//! Dynamic resource allocation: whether a node has the devices that a pod's ResourceClaims ask for.
//!
//! [`Devices`] holds the cluster's classes, claims and slices. A [`Ledger`] adds the allocations
//! of a simulation, and `search` picks the devices for new ones.

mod cel;
mod claim;
mod inventory;
mod ledger;
mod search;

use std::{collections::HashMap, sync::Arc};

use self::inventory::DeviceId;
pub use self::{
    claim::{ClaimInfo, ClassInfo},
    inventory::{Inventory, SliceInfo},
    ledger::{Allocation, Ledger},
};
use super::PodShape;
use crate::k8s::object::{Key, Object};

/// The cluster's DeviceClasses, ResourceClaims and ResourceSlices. The default stands for a cluster
/// in which they are not read, and ignores the pods' claims.
#[derive(Default)]
pub struct Devices {
    are_read: bool,
    classes: HashMap<String, Arc<ClassInfo>>,
    claims: HashMap<Key, Arc<ClaimInfo>>,
    /// The devices of each node, keyed by its name.
    local: HashMap<String, Inventory>,
    /// The devices that belong to no single node.
    shared: Inventory,
}

impl Devices {
    pub fn new(
        classes: Vec<Arc<ClassInfo>>,
        claims: Vec<Arc<ClaimInfo>>,
        slices: &[Arc<SliceInfo>],
    ) -> Self {
        let allocated = claims.iter().flat_map(|claim| claim.held()).collect();
        let (local, shared) = Inventory::take(slices, &allocated);
        Self {
            are_read: true,
            classes: classes.into_iter().map(|class| (class.name().to_owned(), class)).collect(),
            claims: claims.into_iter().map(|claim| (claim.key(), claim)).collect(),
            local,
            shared,
        }
    }

    pub fn of_node(&self, name: &str) -> Inventory {
        self.local.get(name).cloned().unwrap_or_default()
    }

    /// The devices that are allocated to the pod's claims.
    pub fn held_by<'a>(&'a self, pod: &'a PodShape) -> impl Iterator<Item = &'a DeviceId> {
        self.claims_of(pod).flatten().flat_map(|claim| claim.held())
    }

    /// Each of the pod's claims, or `None` for one that does not exist yet or is being deleted.
    fn claims_of(&self, pod: &PodShape) -> impl Iterator<Item = Option<&ClaimInfo>> {
        pod.device_claims.iter().filter(|_| self.are_read).map(|name| {
            let claim = self.claims.get(&Key::new(&pod.namespace, name.as_ref()?))?;
            (!claim.is_terminating).then_some(&**claim)
        })
    }
}
