//! The claims of imported pods, with as much of their volumes and classes as bears on where a pod runs.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{NodeSelector, TopologySelectorTerm};
use serde_json::{Value, json};

use super::{
    Context,
    dump::PodRecord,
    fields::{as_known, list, manifest},
    names::unique,
};
use crate::k8s::{names::label, object::Key};

const API: &str = "storage.k8s.io";
/// The size of every claim and volume, which bears on nothing.
const SIZE: &str = "1Gi";
const ACCESS_MODES: [&str; 4] =
    ["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany"];
/// The kinds of volume that were once part of Kubernetes, each with the driver that stands in for it.
const MIGRATED: [(&str, &str); 4] = [
    ("awsElasticBlockStore", "ebs.csi.aws.com"),
    ("azureDisk", "disk.csi.azure.com"),
    ("cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "pd.csi.storage.gke.io"),
];

#[derive(Default)]
pub struct Storage {
    classes: BTreeMap<String, Value>,
    volumes: Vec<Value>,
    volume_names: BTreeSet<String>,
    claims: BTreeMap<Key, Value>,
}

impl Storage {
    /// The spec of a claim that has no volume yet, from that of the real one.
    pub fn unbound(&mut self, cx: &mut Context<'_>, real: &Value) -> Value {
        cx.capabilities.insert("volume-topology");
        let class = real["storageClassName"].as_str().and_then(|name| self.class(cx, name));
        json!({"accessModes": access_modes(real), "storageClassName": class, "resources": {"requests": {"storage": SIZE}}})
    }

    fn class(&mut self, cx: &mut Context<'_>, real: &str) -> Option<String> {
        let name = cx.names.of("class", real);
        let Some(class) = cx.dump.get(API, "StorageClass", &Key::new("", real)) else {
            cx.notes.about(
                "These storage classes are not in the dump, so their volumes come in the \
                 zone of their first pod",
                name,
            );
            return None;
        };
        let mut topologies =
            as_known::<Vec<TopologySelectorTerm>>(&class["allowedTopologies"]).unwrap_or_default();
        cx.names.rename_in(&mut topologies);
        let waits = class["volumeBindingMode"] == "WaitForFirstConsumer";
        let rest = json!({
            "provisioner": cx.names.of("driver", class["provisioner"].as_str().unwrap_or("unknown")),
            "volumeBindingMode": if waits { "WaitForFirstConsumer" } else { "Immediate" },
            "allowedTopologies": topologies,
        });
        // Every cluster of the harness has its own class already.
        if name != crate::k8s::names::storage::DEFAULT_CLASS {
            self.classes.insert(
                name.clone(),
                manifest("storage.k8s.io/v1", "StorageClass", json!({"name": name}), rest),
            );
        }
        Some(name)
    }

    /// Adds the claim `key`, which stands for the `real` one. `user` is a pod that has it, if there is one.
    pub fn add(&mut self, cx: &mut Context<'_>, real: &Key, key: Key, user: Option<&PodRecord>) {
        let claim = cx.dump.get("", "PersistentVolumeClaim", real);
        if self.claims.contains_key(&key)
            || (claim.is_none() && user.is_some_and(|pod| pod.lacks_claim))
        {
            return;
        }
        let stated = claim.map_or(&Value::Null, |it| &it["spec"]);
        let volume = stated["volumeName"]
            .as_str()
            .and_then(|name| cx.dump.get("", "PersistentVolume", &Key::new("", name)));
        let node = user.and_then(|pod| cx.dump.nodes.get(pod.node.as_ref()?));
        let is_shared = access_modes(stated).iter().any(|mode| mode.ends_with("Many"));
        let reach = match (volume, node) {
            (Some(volume), _) => Some(reach_of(volume)),
            (None, Some(_)) if is_shared => Some(Value::Null),
            (None, Some(node)) => {
                cx.notes.about(
                    "The volumes of these claims are not in the dump, and are taken to lie \
                     in the zone of their pod",
                    &key,
                );
                Some(
                    node.labels
                        .get(label::ZONE)
                        .map_or(Value::Null, |zone| in_zones(label::ZONE, zone)),
                )
            }
            (None, None) if claim.is_none() || stated["volumeName"].is_string() => {
                cx.notes.about(
                    "These claims or their volumes are not in the dump, and are taken to \
                     follow their pod to any zone",
                    &key,
                );
                None
            }
            (None, None) => None,
        };
        let spec = match reach {
            Some(reach) => self.bind(cx, &key, stated, reach, volume),
            None => self.unbound(cx, stated),
        };
        let metadata = json!({"name": key.name, "namespace": key.namespace});
        self.claims
            .insert(key, manifest("v1", "PersistentVolumeClaim", metadata, json!({"spec": spec})));
    }

    /// Adds a volume that the nodes in `reach` can use, and returns the spec of a claim on it.
    fn bind(
        &mut self,
        cx: &mut Context<'_>,
        claim: &Key,
        stated: &Value,
        mut reach: Value,
        real: Option<&Value>,
    ) -> Value {
        cx.capabilities.extend((!reach.is_null()).then_some("volume-topology"));
        cx.names.rename_in(&mut reach);
        let (name, modes) =
            (unique(&claim.to_string(), 200, &mut self.volume_names), access_modes(stated));
        let source = real.map_or(&Value::Null, |it| &it["spec"]);
        let driver = source["csi"]["driver"]
            .as_str()
            .or(MIGRATED.iter().find(|it| source[it.0].is_object()).map(|it| it.1));
        let driver = driver
            .map_or(crate::k8s::names::storage::DRIVER.to_owned(), |it| cx.names.of("driver", it));
        let spec = json!({
            "accessModes": modes,
            "capacity": {"storage": SIZE},
            "claimRef": {"namespace": claim.namespace, "name": claim.name},
            "csi": {"driver": driver, "volumeHandle": name},
            "nodeAffinity": {"required": reach},
        });
        self.volumes.push(manifest(
            "v1",
            "PersistentVolume",
            json!({"name": name}),
            json!({"spec": spec}),
        ));
        json!({"accessModes": modes, "storageClassName": "", "volumeName": name, "resources": {"requests": {"storage": SIZE}}})
    }

    pub fn manifests(self) -> Vec<Value> {
        self.classes.into_values().chain(self.volumes).chain(self.claims.into_values()).collect()
    }
}

fn access_modes(spec: &Value) -> Vec<&'static str> {
    let stated = ACCESS_MODES
        .into_iter()
        .filter(|mode| list(&spec["accessModes"]).iter().any(|it| it == mode));
    Some(Vec::from_iter(stated))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| vec![ACCESS_MODES[0]])
}

/// The selector of the nodes that can use a volume. An old volume has only a label, which may join
/// several zones.
fn reach_of(volume: &Value) -> Value {
    let labelled = || {
        [label::ZONE, label::BETA_ZONE]
            .into_iter()
            .find_map(|key| Some(in_zones(key, volume["metadata"]["labels"][key].as_str()?)))
    };
    as_known::<Option<NodeSelector>>(&volume["spec"]["nodeAffinity"]["required"])
        .filter(|it| !it.is_null())
        .or_else(labelled)
        .unwrap_or_default()
}

fn in_zones(key: &str, zones: &str) -> Value {
    let rule = json!({"key": key, "operator": "In", "values": Vec::from_iter(zones.split("__"))});
    json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]})
}
