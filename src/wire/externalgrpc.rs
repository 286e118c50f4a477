//! The messages of the cluster autoscaler's external gRPC provider, as far as we use them.
//!
//! Only the numbers and types of the fields go over the wire, so messages of one shape are one
//! type.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use prost::{Enumeration, Message};

use crate::k8s::{
    node::taint,
    object::Labels,
    quantity::{QuantityError, Resources},
};

/// The full name of the gRPC service.
pub const SERVICE: &str = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";
/// The [`InstanceError::class`] that means that the cloud is out of capacity or quota.
pub const OUT_OF_RESOURCES: i32 = 1;

/// A group's id in a request, or the GPU label in a reply.
#[derive(Clone, PartialEq, Message)]
pub struct Name {
    #[prost(string, tag = "1")]
    pub name: String,
}

/// A node group's target size.
#[derive(Clone, PartialEq, Message)]
pub struct Size {
    #[prost(int32, tag = "1")]
    pub size: i32,
}

/// A node group and its bounds.
#[derive(Clone, PartialEq, Message)]
pub struct Group {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int32, tag = "2")]
    pub min_size: i32,
    #[prost(int32, tag = "3")]
    pub max_size: i32,
    #[prost(string, tag = "4")]
    pub debug: String,
}

/// A reply that lists all node groups, or the one group that a node is in.
#[derive(Clone, PartialEq, Message)]
pub struct Groups {
    #[prost(message, repeated, tag = "1")]
    pub groups: Vec<Group>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeReference {
    #[prost(string, tag = "1")]
    pub provider_id: String,
}

/// Nodes to delete from a group, or one node whose group is asked for.
#[derive(Clone, PartialEq, Message)]
pub struct Nodes {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeReference>,
    #[prost(string, tag = "2")]
    pub group: String,
}

/// A request to change a node group's target size by `delta`.
#[derive(Clone, PartialEq, Message)]
pub struct Resize {
    #[prost(int32, tag = "1")]
    pub delta: i32,
    #[prost(string, tag = "2")]
    pub group: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Instances {
    #[prost(message, repeated, tag = "1")]
    pub instances: Vec<Instance>,
}

/// A cloud instance in a node group.
#[derive(Clone, PartialEq, Message)]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub provider_id: String,
    #[prost(message, optional, tag = "2")]
    pub status: Option<InstanceStatus>,
}

#[derive(Clone, PartialEq, Message)]
pub struct InstanceStatus {
    #[prost(enumeration = "InstanceState", tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "2")]
    pub error: Option<InstanceError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum InstanceState {
    Unspecified = 0,
    Running = 1,
    Creating = 2,
    Deleting = 3,
}

#[derive(Clone, PartialEq, Message)]
pub struct InstanceError {
    #[prost(string, tag = "1")]
    pub code: String,
    #[prost(string, tag = "2")]
    pub message: String,
    /// The autoscaler's class of the error, such as [`OUT_OF_RESOURCES`].
    #[prost(int32, tag = "3")]
    pub class: i32,
}

/// A request for a node group's autoscaling options. The options stay encoded, since we do not read
/// them and their fields differ by version.
#[derive(Clone, PartialEq, Message)]
pub struct OptionsRequest {
    #[prost(string, tag = "1")]
    pub group: String,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub defaults: Option<Vec<u8>>,
}

/// The reply to an [`OptionsRequest`].
#[derive(Clone, PartialEq, Message)]
pub struct Options {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub options: Option<Vec<u8>>,
}

/// A node group's template node. The autoscaler reads `older` up to 1.34, and `newer` in 1.36.
#[derive(Clone, PartialEq, Message)]
pub struct Template {
    #[prost(message, optional, tag = "1")]
    pub older: Option<Node>,
    #[prost(message, optional, tag = "2")]
    pub newer: Option<Node>,
}

/// Kubernetes' Node, in its protobuf form.
#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
    #[prost(message, required, tag = "2")]
    spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    status: NodeStatus,
}

#[derive(Clone, PartialEq, Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: Labels,
}

#[derive(Clone, PartialEq, Message)]
struct NodeSpec {
    #[prost(message, repeated, tag = "5")]
    taints: Vec<Taint>,
}

#[derive(Clone, PartialEq, Message)]
struct Taint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
}

#[derive(Clone, PartialEq, Message)]
struct NodeStatus {
    #[prost(btree_map = "string, message", tag = "1")]
    capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    allocatable: BTreeMap<String, Quantity>,
    #[prost(message, repeated, tag = "4")]
    conditions: Vec<Condition>,
}

#[derive(Clone, PartialEq, Message)]
struct Quantity {
    #[prost(string, tag = "1")]
    text: String,
}

#[derive(Clone, PartialEq, Message)]
struct Condition {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    status: String,
}

impl Node {
    /// Builds a node that is Ready.
    pub fn ready(
        name: String,
        labels: Labels,
        taints: &[v1::Taint],
        capacity: &Resources,
        allocatable: &Resources,
    ) -> Self {
        let taints = taints.iter().cloned().map(|v1::Taint { key, value, effect, .. }| Taint {
            key,
            value: value.unwrap_or_default(),
            effect,
        });
        let [capacity, allocatable] = [capacity, allocatable].map(|resources| {
            let amounts = resources.iter();
            amounts.map(|(name, it)| (name.to_owned(), Quantity { text: it.to_string() })).collect()
        });
        let conditions = vec![Condition { kind: "Ready".to_owned(), status: "True".to_owned() }];
        Self {
            metadata: Metadata { name, labels },
            spec: NodeSpec { taints: taints.collect() },
            status: NodeStatus { allocatable, capacity, conditions },
        }
    }

    pub fn labels(&self) -> &Labels {
        &self.metadata.labels
    }

    pub fn taints(&self) -> Vec<v1::Taint> {
        self.spec.taints.iter().map(|own| taint(&own.key, &own.value, &own.effect)).collect()
    }

    pub fn allocatable(&self) -> Result<Resources, QuantityError> {
        self.status
            .allocatable
            .iter()
            .map(|(name, quantity)| Ok((name, quantity.text.parse()?)))
            .collect()
    }
}
