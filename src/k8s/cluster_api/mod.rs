//! Cluster API's kinds and names, and reading its objects.
//!
//! The objects are read as dynamic ones, because `v1beta1` and `v1beta2` differ in shape, and a
//! group may refer to a template of any kind.

mod references;
pub mod unsimulated;

use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;

pub use self::references::{Lookup, References};
use super::{
    client::Target,
    kinds::GroupKind,
    object::{Labels, Object},
};

pub const GROUP: &str = "cluster.x-k8s.io";

pub mod label {
    pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
    pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
    pub const SET_NAME: &str = "cluster.x-k8s.io/set-name";
    pub const POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
    /// Tells the Machines of a MachineDeployment's MachineSets apart.
    pub const TEMPLATE_HASH: &str = "machine-template-hash";
}

pub mod annotation {
    pub const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
    pub const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
    /// The prefix of a group's own autoscaler settings.
    pub const OPTIONS: &str = "cluster.x-k8s.io/autoscaling-options-";
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    /// The mark on a Machine that its owner should delete first.
    pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
    pub const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
    pub const SKIP_DRAIN: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
    /// The prefixes of the annotations that hold up the removal of a Machine.
    pub const PRE_DRAIN_HOOK: &str = "pre-drain.delete.hook.machine.cluster.x-k8s.io";
    pub const PRE_TERMINATE_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io";
    /// On a node, the name and the namespace of its Machine.
    pub const MACHINE: &str = "cluster.x-k8s.io/machine";
    pub const CLUSTER_NAMESPACE: &str = "cluster.x-k8s.io/cluster-namespace";
}

/// A kind of the API group [`GROUP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    MachineDeployment,
    MachineSet,
    MachinePool,
    Machine,
    Cluster,
}

impl Kind {
    /// The kinds that can stand for a node group.
    pub const SCALABLE: [Self; 3] = [Self::MachineDeployment, Self::MachineSet, Self::MachinePool];
    pub const ALL: [Self; 5] = [
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
        Self::Machine,
        Self::Cluster,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MachineDeployment => "MachineDeployment",
            Self::MachineSet => "MachineSet",
            Self::MachinePool => "MachinePool",
            Self::Machine => "Machine",
            Self::Cluster => "Cluster",
        }
    }

    pub fn of(kind: &GroupKind) -> Option<Self> {
        Self::ALL.into_iter().find(|own| kind.group == GROUP && kind.kind == own.name())
    }

    pub fn group_kind(self) -> GroupKind {
        GroupKind::new(GROUP, self.name())
    }

    pub fn resource(self, version: Version) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, version.name(), self.name()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    V1Beta1,
    #[default]
    V1Beta2,
}

impl Version {
    /// Both versions, with the preferred one first.
    pub const ALL: [Self; 2] = [Self::V1Beta2, Self::V1Beta1];

    pub fn name(self) -> &'static str {
        match self {
            Self::V1Beta1 => "v1beta1",
            Self::V1Beta2 => "v1beta2",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.name() == name)
    }
}

/// Accessors for a MachineDeployment, a MachineSet, a MachinePool or a Machine.
pub trait ClusterApiExt {
    /// The object's address, in the version in which it was read.
    fn target(&self) -> Target;
    /// The object's kind, without its API group.
    fn kind_name(&self) -> &str;
    /// `spec.replicas`, which a new object may lack until it has been defaulted.
    fn replicas(&self) -> Option<u32>;
    /// A Machine's own spec, or the spec in a group's template of a Machine.
    fn machine_spec(&self) -> &Value;
    /// The `labels` or the `annotations` in a group's template of a Machine.
    fn template_metadata(&self, field: &str) -> Labels;
    /// The version whose shape the object has. Only `v1beta1` refers to a template by `apiVersion`.
    fn shape(&self) -> Version;
    fn has_paused_annotation(&self) -> bool;
    /// The uid of the object's controller, if that is of this kind.
    fn controller_id(&self, kind: Kind) -> Option<&str>;
    /// A MachineSet's revision within its MachineDeployment, or 0 if it has none.
    fn revision(&self) -> u64;
    fn phase(&self) -> Option<&str>;
    fn provider_id(&self) -> Option<&str>;
    fn node_name(&self) -> Option<&str>;
}

impl ClusterApiExt for DynamicObject {
    fn target(&self) -> Target {
        let api_version = self.types.as_ref().map_or("", |types| &types.api_version);
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(group, version, self.kind_name());
        Target { resource: ApiResource::from_gvk(&kind), key: self.key() }
    }

    fn kind_name(&self) -> &str {
        self.types.as_ref().map_or("", |types| &types.kind)
    }

    fn replicas(&self) -> Option<u32> {
        self.data["spec"]["replicas"].as_u64()?.try_into().ok()
    }

    fn machine_spec(&self) -> &Value {
        self.data.pointer("/spec/template/spec").unwrap_or(&self.data["spec"])
    }

    fn template_metadata(&self, field: &str) -> Labels {
        string_map(&self.data["spec"]["template"]["metadata"][field])
    }

    fn shape(&self) -> Version {
        match self.machine_spec()["infrastructureRef"]["apiVersion"] {
            Value::Null => Version::V1Beta2,
            _ => Version::V1Beta1,
        }
    }

    fn has_paused_annotation(&self) -> bool {
        self.annotation(annotation::PAUSED).is_some()
    }

    fn controller_id(&self, kind: Kind) -> Option<&str> {
        let owner = self.owner_references().iter().find(|it| it.controller == Some(true))?;
        let own = GroupKind::from_api_version(&owner.api_version, &owner.kind);
        (Kind::of(&own) == Some(kind)).then_some(&owner.uid)
    }

    fn revision(&self) -> u64 {
        self.annotation(annotation::REVISION).and_then(|it| it.parse().ok()).unwrap_or_default()
    }

    fn phase(&self) -> Option<&str> {
        self.data["status"]["phase"].as_str()
    }

    fn provider_id(&self) -> Option<&str> {
        self.data["spec"]["providerID"].as_str().filter(|id| !id.is_empty())
    }

    fn node_name(&self) -> Option<&str> {
        self.data["status"]["nodeRef"]["name"].as_str()
    }
}

/// The entries of a JSON object whose values are strings.
pub fn string_map(value: &Value) -> Labels {
    let entries = value.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// Whether Cluster API copies the label with this key from a Machine to its node.
pub fn is_node_label(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    let is_under = |parent: &str| {
        domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    domain == "node-role.kubernetes.io"
        || is_under("node-restriction.kubernetes.io")
        || is_under("node.cluster.x-k8s.io")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_labels_of_three_domains_reach_a_node() {
        for key in ["node-role.kubernetes.io/a", "b.node.cluster.x-k8s.io/a"] {
            assert!(is_node_label(key), "{key}");
        }
        for key in ["team", "b.node-role.kubernetes.io/a", "mynode.cluster.x-k8s.io/a"] {
            assert!(!is_node_label(key), "{key}");
        }
    }
}
