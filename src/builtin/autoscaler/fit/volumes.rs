//! The volume filters: which nodes a pod's PersistentVolumeClaims allow it to run on.

use crate::k8s::object::selects;
use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim, TopologySelectorTerm},
    storage::v1::StorageClass,
};
use kube::ResourceExt;

use super::{FilterFailure, FitResult, NodeShape, PodShape, require, selector::NodeSelector};
use crate::k8s::{
    names::label::{BETA_REGION, BETA_ZONE, REGION, ZONE},
    object::{Key, Object},
    quantity::Resources,
};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
/// Each zone or region label of a volume, with the label to read on a node that lacks that one.
const TOPOLOGY_LABELS: [(&str, &str); 4] =
    [(ZONE, ZONE), (REGION, REGION), (BETA_ZONE, ZONE), (BETA_REGION, REGION)];

/// The cluster's PersistentVolumeClaims, PersistentVolumes and StorageClasses.
#[derive(Default)]
pub struct Storage {
    claims: HashMap<Key, Arc<PersistentVolumeClaim>>,
    volumes: HashMap<Key, Arc<PersistentVolume>>,
    classes: HashMap<Key, Arc<StorageClass>>,
}

/// Where one claim lets its pod run.
pub enum ClaimTopology<'a> {
    /// The claim is missing, or is unbound and does not wait for its pod, so no node will do.
    Nowhere(FilterFailure),
    Bound {
        volume: &'a PersistentVolume,
        affinity: Option<NodeSelector>,
    },
    /// The claim will be bound once its pod has a node (`WaitForFirstConsumer`), to an available
    /// volume or to a newly provisioned one.
    Waiting {
        /// The node affinity of each available volume that suits the claim. `None` allows any node.
        available: Vec<Option<NodeSelector>>,
        class: &'a StorageClass,
    },
}

impl Storage {
    pub fn new(
        claims: Vec<Arc<PersistentVolumeClaim>>,
        volumes: Vec<Arc<PersistentVolume>>,
        classes: Vec<Arc<StorageClass>>,
    ) -> Self {
        fn by_key<K: Object>(objects: Vec<Arc<K>>) -> HashMap<Key, Arc<K>> {
            objects.into_iter().map(|object| (object.key(), object)).collect()
        }
        Self { claims: by_key(claims), volumes: by_key(volumes), classes: by_key(classes) }
    }

    pub(super) fn claim_topologies(&self, pod: &PodShape) -> Vec<ClaimTopology<'_>> {
        let claim_topology = |name: &String| match self.claims.get(&Key::new(&pod.namespace, name))
        {
            Some(claim) if !claim.is_deleting() => self
                .claim_topology(claim)
                .unwrap_or(ClaimTopology::Nowhere(FilterFailure::UnboundClaim)),
            _ => ClaimTopology::Nowhere(FilterFailure::MissingClaim(name.clone())),
        };
        pod.claims.iter().map(claim_topology).collect()
    }

    /// Where the claim lets its pod run. `None` if it is unbound and does not wait for its pod.
    fn claim_topology(&self, claim: &PersistentVolumeClaim) -> Option<ClaimTopology<'_>> {
        let spec = claim.spec.as_ref()?;
        if let Some(name) = spec.volume_name.as_deref().filter(|name| !name.is_empty()) {
            claim.annotation(BIND_COMPLETED)?;
            let volume = self.volumes.get(&Key::new("", name))?;
            return Some(ClaimTopology::Bound { volume, affinity: affinity(volume) });
        }
        let class = self.classes.get(&Key::new("", spec.storage_class_name.as_deref()?))?;
        let available = self.volumes.values().filter(|volume| is_available_for(volume, claim));
        (class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")).then(|| {
            ClaimTopology::Waiting { available: available.map(|v| affinity(v)).collect(), class }
        })
    }
}

impl ClaimTopology<'_> {
    pub fn check_fit(&self, node: &NodeShape) -> FitResult {
        let allows = |affinity: &Option<NodeSelector>| {
            affinity.as_ref().is_none_or(|own| own.matches(&node.name, &node.labels))
        };
        match self {
            Self::Nowhere(failure) => Err(failure.clone()),
            Self::Bound { volume, affinity } => {
                require(allows(affinity), FilterFailure::VolumeAffinity)?;
                require(shares_zone(volume, node), FilterFailure::VolumeZone)
            }
            Self::Waiting { available, class } => require(
                available.iter().any(allows) || provisions(class, node),
                FilterFailure::NoVolume,
            ),
        }
    }
}

fn affinity(volume: &PersistentVolume) -> Option<NodeSelector> {
    volume.spec.as_ref()?.node_affinity.as_ref()?.required.as_ref().map(NodeSelector::new)
}

/// Whether the node is in the volume's zone and region. A node with no zone or region label can use
/// any volume.
fn shares_zone(volume: &PersistentVolume, node: &NodeShape) -> bool {
    let agrees = |(key, stand_in): &(&str, &str)| {
        let own = node.labels.get(*key).or(node.labels.get(*stand_in));
        let is_own = |place| own.is_some_and(|own| own == place);
        volume.labels().get(*key).is_none_or(|places| places.split("__").any(is_own))
    };
    TOPOLOGY_LABELS.iter().all(|(key, _)| !node.labels.contains_key(*key))
        || TOPOLOGY_LABELS.iter().all(agrees)
}

/// Whether the class can provision a new volume for this node.
fn provisions(class: &StorageClass, node: &NodeShape) -> bool {
    let allows = |term: &TopologySelectorTerm| {
        let mut rules = term.match_label_expressions.iter().flatten();
        rules.all(|rule| node.labels.get(&rule.key).is_some_and(|own| rule.values.contains(own)))
    };
    let terms = class.allowed_topologies.as_deref().unwrap_or_default();
    class.provisioner != NO_PROVISIONER && (terms.is_empty() || terms.iter().any(allows))
}

/// Whether the volume is unclaimed, and has the class, labels, modes and size that the claim needs.
fn is_available_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let (Some(offer), Some(wish)) = (&volume.spec, &claim.spec) else { return false };
    let size = |list| Resources::from_api(list).get("storage");
    let offers_mode = |mode| offer.access_modes.iter().flatten().any(|own| own == mode);
    let is_block = |mode: &Option<String>| mode.as_deref() == Some("Block");
    let labels = volume.metadata.labels.clone().unwrap_or_default();
    offer.claim_ref.is_none()
        && wish.selector.as_ref().is_none_or(|selector| selects(selector, &labels))
        && is_block(&offer.volume_mode) == is_block(&wish.volume_mode)
        && offer.storage_class_name == wish.storage_class_name
        && wish.access_modes.iter().flatten().all(offers_mode)
        && size(offer.capacity.as_ref())
            >= size(wish.resources.as_ref().and_then(|resources| resources.requests.as_ref()))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_volume_must_have_the_labels_and_the_mode_that_the_claim_asks_for() {
        let volume =
            from_value(json!({"metadata": {"labels": {"disk": "ssd"}}, "spec": {}})).unwrap();
        let is_bound =
            |spec| is_available_for(&volume, &from_value(json!({"spec": spec})).unwrap());
        assert!(is_bound(
            json!({"selector": {"matchLabels": {"disk": "ssd"}}, "volumeMode": "Filesystem"})
        ));
        assert!(!is_bound(json!({"selector": {"matchLabels": {"disk": "hdd"}}})));
        assert!(!is_bound(json!({"volumeMode": "Block"})));
    }
}
