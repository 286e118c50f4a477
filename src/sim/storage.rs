//! An external provisioner for every StorageClass of a scenario. Kubernetes' own controllers bind
//! the claims to the volumes that it makes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim},
    storage::v1::StorageClass,
};
use kube::{ResourceExt, api::DeleteParams};
use serde_json::{Value, json};

use super::{Context, Simulator, SimulatorError};
use crate::{
    k8s::{
        client::{Target, unless_stale},
        names::{
            label,
            storage::{PROVISIONED_BY, PROVISIONER, SELECTED_NODE},
        },
        object::{Labels, Object},
    },
    record::Reflectors,
    time::Alarm,
};

/// The provisioners that were once part of Kubernetes, each with the CSI driver that stands in for it.
pub const MIGRATED: [(&str, &str); 4] = [
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
];

/// The names of the CSI drivers that the scenario's classes and volumes use.
pub fn drivers(reflectors: &Reflectors) -> BTreeSet<String> {
    let of_classes = reflectors.storage_classes.all().into_iter().map(|class| {
        let migrated = MIGRATED.iter().find(|(old, _)| *old == class.provisioner);
        migrated.map_or(class.provisioner.as_str(), |(_, driver)| driver).to_owned()
    });
    let of_volumes = (reflectors.volumes.all().into_iter())
        .filter_map(|volume| Some(volume.spec.as_ref()?.csi.as_ref()?.driver.clone()));
    of_classes.filter(|name| is_driver(name)).chain(of_volumes).collect()
}

/// Whether a provisioner's name is also a legal name for a CSI driver.
fn is_driver(provisioner: &str) -> bool {
    !provisioner.contains('/')
}

pub(super) struct Provisioner {
    context: Context,
    /// How many volumes have gone to each zone with no pod to choose it.
    spread: BTreeMap<Labels, usize>,
}

impl Simulator for Provisioner {
    async fn pass(&mut self, _: &mut Alarm) -> Result<(), SimulatorError> {
        let Context { kube, reflectors, .. } = self.context.clone();
        for claim in reflectors.claims.all() {
            let name = format!("pvc-{}", claim.id());
            if reflectors.volumes.get("", &name).is_none()
                && let Some(volume) = self.volume_for(&claim)
            {
                let target = Target::new::<PersistentVolume>("", &name);
                unless_stale(kube.create(&target, volume).await)?;
            }
        }
        for volume in reflectors.volumes.all().iter().filter(|volume| is_to_delete(volume)) {
            unless_stale(kube.delete(&Target::of(&**volume), &DeleteParams::default()).await)?;
        }
        Ok(())
    }
}

impl Provisioner {
    pub fn start(context: &Context) {
        let actor = context.clock.actor("the storage");
        context.reflectors.claims.wakes(&actor);
        context.reflectors.volumes.wakes(&actor);
        context.reflectors.storage_classes.wakes(&actor);
        let provisioner = Self { context: context.clone(), spread: BTreeMap::new() };
        context.simulate("storage", actor, provisioner);
    }

    /// The volume to make for a claim, if the binder has asked for one.
    fn volume_for(&mut self, claim: &PersistentVolumeClaim) -> Option<Value> {
        let spec = claim.spec.as_ref().filter(|spec| spec.volume_name.is_none())?;
        let provisioner = claim.annotation(PROVISIONER).filter(|_| !claim.is_deleting())?;
        let reflectors = &self.context.reflectors;
        let class = reflectors.storage_classes.get("", spec.storage_class_name.as_ref()?)?;
        let zone = match claim.annotation(SELECTED_NODE) {
            Some(node) => zone_of(reflectors.nodes.get("", node)?.labels(), &class),
            None if class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer") => {
                return None;
            }
            None => self.next_zone(&class),
        };
        // What several nodes can mount is a file system on the network, and lies in no zone.
        let is_shared = spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many"));
        let mut volume = json!({
            "metadata": {"annotations": {PROVISIONED_BY: provisioner}},
            "spec": {
                "accessModes": spec.access_modes,
                "capacity": spec.resources.as_ref()?.requests,
                "claimRef": {
                    "apiVersion": "v1",
                    "kind": "PersistentVolumeClaim",
                    "namespace": claim.ns(),
                    "name": claim.name(),
                    "uid": claim.id(),
                },
                "persistentVolumeReclaimPolicy": class.reclaim_policy,
                "storageClassName": class.name(),
                "volumeMode": spec.volume_mode,
                "nodeAffinity": (!is_shared && !zone.is_empty()).then(|| affinity(&zone)),
            },
        });
        match is_driver(provisioner) {
            true => {
                volume["spec"]["csi"] = json!({"driver": provisioner, "volumeHandle": claim.id()})
            }
            false => volume["spec"]["hostPath"] = json!({"path": format!("/{}", claim.id())}),
        }
        Some(volume)
    }

    /// Takes the zones in turn: those that the class allows, or else those that have nodes.
    fn next_zone(&mut self, class: &StorageClass) -> Labels {
        let nodes = self.context.reflectors.nodes.all();
        let mut zones: BTreeSet<_> = allowed(class)
            .flat_map(|(key, values)| values.iter().map(move |value| (key.clone(), value.clone())))
            .map(|pair| Labels::from([pair]))
            .collect();
        if zones.is_empty() {
            zones = nodes.iter().map(|node| zone_of(node.labels(), class)).collect();
        }
        let zones = zones.into_iter().filter(|zone| !zone.is_empty());
        let zone = zones.min_by_key(|zone| self.spread.get(zone).copied()).unwrap_or_default();
        *self.spread.entry(zone.clone()).or_default() += 1;
        zone
    }
}

/// Each label in the class's `allowedTopologies`, with its values.
fn allowed(class: &StorageClass) -> impl Iterator<Item = (&String, &Vec<String>)> {
    let terms = class.allowed_topologies.iter().flatten();
    let requirements = terms.flat_map(|term| term.match_label_expressions.iter().flatten());
    requirements.map(|it| (&it.key, &it.values))
}

/// The labels of a node that say where a volume of this class lies.
fn zone_of(labels: &Labels, class: &StorageClass) -> Labels {
    let is_topology = |key: &String| key == label::ZONE || allowed(class).any(|it| it.0 == key);
    labels.iter().filter(|(key, _)| is_topology(key)).map(|(k, v)| (k.clone(), v.clone())).collect()
}

fn affinity(zone: &Labels) -> Value {
    let all =
        zone.iter().map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    json!({"required": {"nodeSelectorTerms": [{"matchExpressions": all.collect::<Vec<_>>()}]}})
}

/// Whether a provisioned volume has lost its claim, and is not to be kept.
fn is_to_delete(volume: &PersistentVolume) -> bool {
    let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
    let policy = volume.spec.as_ref().and_then(|it| it.persistent_volume_reclaim_policy.as_deref());
    volume.annotation(PROVISIONED_BY).is_some()
        && !volume.is_deleting()
        && (phase, policy) == (Some("Released"), Some("Delete"))
}
