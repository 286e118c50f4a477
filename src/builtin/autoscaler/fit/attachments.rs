//! The limit on the volumes that each CSI driver can attach to a node.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::storage::v1::CSINode;

use super::{FilterFailure, FitResult, PodShape, SimulatedNode, Storage, require};

/// The most volumes that a node can have, by the name of their driver.
pub type AttachLimits = BTreeMap<String, usize>;

pub fn attach_limits(node: &CSINode) -> AttachLimits {
    let limits = node.spec.drivers.iter().filter_map(|driver| {
        Some((driver.name.clone(), driver.allocatable.as_ref()?.count?.unsigned_abs() as usize))
    });
    limits.collect()
}

/// What tells one of a driver's volumes from another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum VolumeId<'a> {
    Handle(&'a str),
    /// The volume has yet to be provisioned for the claim with this namespace and name.
    Claim(&'a str, &'a str),
}

/// The distinct volumes of some pods, by driver.
pub struct Attachments<'a>(BTreeMap<&'a str, BTreeSet<VolumeId<'a>>>);

impl<'a> Attachments<'a> {
    pub fn of<'p>(storage: &'a Storage, pods: impl IntoIterator<Item = &'p Arc<PodShape>>) -> Self {
        let mut by_driver = BTreeMap::<_, BTreeSet<_>>::new();
        for (driver, volume) in pods.into_iter().flat_map(|pod| storage.csi_volumes(pod)) {
            by_driver.entry(driver).or_default().insert(volume);
        }
        Self(by_driver)
    }

    /// Whether the node can attach these volumes too. A volume that it has already costs nothing,
    /// even if the node is over its limit.
    pub fn check_fit(&self, node: &SimulatedNode, storage: &'a Storage) -> FitResult {
        for (driver, wanted) in &self.0 {
            let Some(limit) = node.equipment.attach_limits.get(*driver) else { continue };
            let attached = Self::of(storage, node.pods()).0.remove(driver).unwrap_or_default();
            let new = wanted.difference(&attached).count();
            require(new == 0 || attached.len() + new <= *limit, FilterFailure::VolumeCount)?;
        }
        Ok(())
    }
}
