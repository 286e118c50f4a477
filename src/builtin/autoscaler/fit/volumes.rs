//! The nodes that a pod's volumes can reach.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim, TopologySelectorTerm},
    storage::v1::StorageClass,
};
use kube::ResourceExt;

use super::{Machinery, Obstacle, Shape, Verdict, require, selector::NodeSelector};
use crate::k8s::{
    names::label::{BETA_REGION, BETA_ZONE, REGION, ZONE},
    object::{Key, Object},
    quantity::Resources,
};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
/// Each label that ties a volume to a place, and the node's label that stands in for it.
const PLACES: [(&str, &str); 4] =
    [(ZONE, ZONE), (REGION, REGION), (BETA_ZONE, ZONE), (BETA_REGION, REGION)];

#[derive(Default)]
pub struct Storage {
    claims: HashMap<Key, Arc<PersistentVolumeClaim>>,
    volumes: HashMap<Key, Arc<PersistentVolume>>,
    classes: HashMap<Key, Arc<StorageClass>>,
}

/// Where one claim lets its pod run.
pub enum Reach<'a> {
    Nowhere(Obstacle),
    Bound {
        volume: &'a PersistentVolume,
        affinity: Option<NodeSelector>,
    },
    /// It will be bound once its pod has a node: to one of the spare volumes, or to a new one.
    Waiting {
        spares: Vec<Option<NodeSelector>>,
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

    pub(super) fn reaches(&self, pod: &Shape) -> Vec<Reach<'_>> {
        let reach = |name: &String| match self.claims.get(&Key::new(&pod.namespace, name)) {
            Some(claim) if !claim.is_deleting() => {
                self.reach(claim).unwrap_or(Reach::Nowhere(Obstacle::UnboundClaim))
            }
            _ => Reach::Nowhere(Obstacle::MissingClaim(name.clone())),
        };
        pod.claims.iter().map(reach).collect()
    }

    fn reach(&self, claim: &PersistentVolumeClaim) -> Option<Reach<'_>> {
        let spec = claim.spec.as_ref()?;
        if let Some(name) = spec.volume_name.as_deref().filter(|name| !name.is_empty()) {
            claim.annotation(BIND_COMPLETED)?;
            let volume = self.volumes.get(&Key::new("", name))?;
            return Some(Reach::Bound { volume, affinity: affinity(volume) });
        }
        let class = self.classes.get(&Key::new("", spec.storage_class_name.as_deref()?))?;
        let spares = self.volumes.values().filter(|volume| is_spare_for(volume, claim));
        (class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"))
            .then(|| Reach::Waiting { spares: spares.map(|v| affinity(v)).collect(), class })
    }
}

impl Reach<'_> {
    pub fn admit(&self, node: &Machinery) -> Verdict {
        let allows = |affinity: &Option<NodeSelector>| {
            affinity.as_ref().is_none_or(|own| own.matches(&node.name, &node.labels))
        };
        match self {
            Self::Nowhere(obstacle) => Err(obstacle.clone()),
            Self::Bound { volume, affinity } => {
                require(allows(affinity), Obstacle::VolumeAffinity)?;
                require(shares_zone(volume, node), Obstacle::VolumeZone)
            }
            Self::Waiting { spares, class } => {
                require(spares.iter().any(allows) || provisions(class, node), Obstacle::NoVolume)
            }
        }
    }
}

fn affinity(volume: &PersistentVolume) -> Option<NodeSelector> {
    volume.spec.as_ref()?.node_affinity.as_ref()?.required.as_ref().map(NodeSelector::new)
}

/// A node that names no place at all can use any volume.
fn shares_zone(volume: &PersistentVolume, node: &Machinery) -> bool {
    let agrees = |(key, stand_in): &(&str, &str)| {
        let own = node.labels.get(*key).or(node.labels.get(*stand_in));
        let is_own = |place| own.is_some_and(|own| own == place);
        volume.labels().get(*key).is_none_or(|places| places.split("__").any(is_own))
    };
    PLACES.iter().all(|(key, _)| !node.labels.contains_key(*key)) || PLACES.iter().all(agrees)
}

fn provisions(class: &StorageClass, node: &Machinery) -> bool {
    let allows = |term: &TopologySelectorTerm| {
        let mut rules = term.match_label_expressions.iter().flatten();
        rules.all(|rule| node.labels.get(&rule.key).is_some_and(|own| rule.values.contains(own)))
    };
    let terms = class.allowed_topologies.as_deref().unwrap_or_default();
    class.provisioner != NO_PROVISIONER && (terms.is_empty() || terms.iter().any(allows))
}

fn is_spare_for(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let (Some(offer), Some(wish)) = (&volume.spec, &claim.spec) else { return false };
    let size = |list| Resources::from_api(list).get("storage");
    let offers_mode = |mode| offer.access_modes.iter().flatten().any(|own| own == mode);
    offer.claim_ref.is_none()
        && offer.storage_class_name == wish.storage_class_name
        && wish.access_modes.iter().flatten().all(offers_mode)
        && size(offer.capacity.as_ref())
            >= size(wish.resources.as_ref().and_then(|resources| resources.requests.as_ref()))
}
