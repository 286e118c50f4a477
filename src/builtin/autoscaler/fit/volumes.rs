//! The volume filters: which nodes a pod's PersistentVolumeClaims allow it to run on.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim, TopologySelectorTerm},
    storage::v1::StorageClass,
};
use kube::ResourceExt;

use super::{
    FilterFailure, FitResult, NodeShape, PodShape, attachments::VolumeId, require,
    selector::NodeSelector,
};
use crate::k8s::{
    names::label::{BETA_REGION, BETA_ZONE, REGION, ZONE},
    object::{Key, Object, selects},
    quantity::Resources,
};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// The node for which the scheduler has asked that a claim's volume be provisioned.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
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
        selected_node: Option<&'a str>,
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

    /// The pod's claims that only one pod in the cluster may use at a time.
    pub(super) fn exclusive_claims(&self, pod: &PodShape) -> impl Iterator<Item = Key> {
        let is_exclusive = |claim: &&PersistentVolumeClaim| {
            let mut modes = claim.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten());
            modes.any(|mode| mode == "ReadWriteOncePod")
        };
        self.claims_of(pod).filter(is_exclusive).map(Object::key)
    }

    /// The driver and the identity of each of the pod's CSI volumes. A claim that has no volume yet
    /// counts for the provisioner of its class.
    pub(super) fn csi_volumes<'a>(
        &'a self,
        pod: &PodShape,
    ) -> impl Iterator<Item = (&'a str, VolumeId<'a>)> {
        self.claims_of(pod).filter_map(|claim| {
            let spec = claim.spec.as_ref()?;
            let name = spec.volume_name.as_deref().unwrap_or_default();
            if let Some(volume) = self.volumes.get(&Key::new("", name)) {
                let source = volume.spec.as_ref()?.csi.as_ref()?;
                return Some((source.driver.as_str(), VolumeId::Handle(&source.volume_handle)));
            }
            let class = self.classes.get(&Key::new("", spec.storage_class_name.as_deref()?))?;
            Some((class.provisioner.as_str(), VolumeId::Claim(claim.ns(), claim.name())))
        })
    }

    fn claims_of(&self, pod: &PodShape) -> impl Iterator<Item = &PersistentVolumeClaim> {
        let find = |name: &String| self.claims.get(&Key::new(&pod.namespace, name));
        pod.claims.iter().filter_map(find).map(Arc::as_ref)
    }

    /// Where the claim lets its pod run. `None` if it is unbound and does not wait for its pod.
    fn claim_topology<'a>(&'a self, claim: &'a PersistentVolumeClaim) -> Option<ClaimTopology<'a>> {
        let spec = claim.spec.as_ref()?;
        if let Some(name) = spec.volume_name.as_deref().filter(|name| !name.is_empty()) {
            claim.annotation(BIND_COMPLETED)?;
            let volume = self.volumes.get(&Key::new("", name))?;
            return Some(ClaimTopology::Bound { volume, affinity: affinity(volume) });
        }
        let class = self.classes.get(&Key::new("", spec.storage_class_name.as_deref()?))?;
        let available = self.volumes.values().filter(|volume| is_available_for(volume, claim));
        (class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")).then(|| {
            ClaimTopology::Waiting {
                available: available.map(|v| affinity(v)).collect(),
                class,
                selected_node: claim.annotation(SELECTED_NODE),
            }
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
            Self::Waiting { class, selected_node: Some(name), .. } => {
                require(*name == node.name && provisions(class, node), FilterFailure::NoVolume)
            }
            Self::Waiting { available, class, .. } => require(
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

/// Whether the volume is free or kept for the claim, and has the class, labels, modes and size
/// that the claim needs.
fn is_available_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let (Some(offer), Some(wish)) = (&volume.spec, &claim.spec) else { return false };
    let size = |list| Resources::from_api(list).get("storage");
    let offers_mode = |mode| offer.access_modes.iter().flatten().any(|own| own == mode);
    let is_block = |mode: &Option<String>| mode.as_deref() == Some("Block");
    let labels = volume.metadata.labels.clone().unwrap_or_default();
    let keeper =
        offer.claim_ref.as_ref().map(|own| (own.namespace.as_deref(), own.name.as_deref()));
    keeper.is_none_or(|keeper| keeper == (Some(claim.ns()), Some(claim.name())))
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
