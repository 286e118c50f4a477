//! The devices that drivers publish in ResourceSlices.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use cel::Value;
use k8s_openapi::api::resource::v1::{self as api, ResourceSlice, ResourceSliceSpec};
use kube::{Resource, api::ObjectMeta};

use super::cel::{Properties, quantity, variable, version};
use crate::{
    builtin::autoscaler::fit::{NodeShape, selector::NodeSelector},
    k8s::reflector::identity,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceId {
    pub driver: String,
    pub pool: String,
    pub name: String,
}

#[derive(Debug)]
pub struct Device {
    pub id: DeviceId,
    attributes: Properties,
    /// The device as a selector sees it.
    pub variable: Value,
    reach: Reach,
    /// Whether the device has taints, partitions or shares, which the simulation does not model.
    pub is_unmodelled: bool,
}

/// The nodes that can use a device.
#[derive(Debug)]
enum Reach {
    Node(String),
    Selected(NodeSelector),
    All,
}

impl Device {
    fn new(device: &api::Device, slice: &ResourceSliceSpec) -> Self {
        let attributes = by_domain(device.attributes.as_ref(), &slice.driver, |own| {
            let plain = own.bool.map(Value::Bool).or(own.int.map(Value::Int));
            plain.or(own.string.clone().map(Value::from)).or_else(|| version(own.version.as_ref()?))
        });
        let capacity =
            by_domain(device.capacity.as_ref(), &slice.driver, |own| quantity(&own.value.0));
        let node = slice.node_name.as_ref().or(device.node_name.as_ref());
        let reach = match (node, slice.node_selector.as_ref().or(device.node_selector.as_ref())) {
            (Some(name), _) => Reach::Node(name.clone()),
            (_, Some(selector)) => Reach::Selected(NodeSelector::new(selector)),
            _ => Reach::All,
        };
        let (driver, pool) = (slice.driver.clone(), slice.pool.name.clone());
        Self {
            id: DeviceId { driver, pool, name: device.name.clone() },
            variable: variable(&slice.driver, attributes.clone(), capacity),
            attributes,
            reach,
            is_unmodelled: device.taints.iter().flatten().any(|taint| taint.effect != "None")
                || device.consumes_counters.iter().flatten().next().is_some()
                || device.allow_multiple_allocations == Some(true),
        }
    }

    /// The attribute with this `domain/name`.
    pub fn attribute(&self, full_name: &str) -> Option<&Value> {
        let (domain, name) = full_name.split_once('/')?;
        self.attributes.get(domain)?.get(name)
    }

    /// Whether the node can use this device, which is either its own or a shared one.
    pub fn reaches(&self, node: &NodeShape) -> bool {
        match &self.reach {
            Reach::Selected(selector) => selector.matches(&node.name, &node.labels),
            Reach::Node(_) | Reach::All => true,
        }
    }
}

/// Sorts a device's properties by domain. A name with no domain is in the driver's.
fn by_domain<T>(
    all: Option<&BTreeMap<String, T>>,
    driver: &str,
    value: impl Fn(&T) -> Option<Value>,
) -> Properties {
    let mut properties = Properties::new();
    for (name, own) in all.into_iter().flatten() {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        properties
            .entry(domain.to_owned())
            .or_default()
            .extend(value(own).map(|it| (name.to_owned(), it)));
    }
    properties
}

#[derive(Debug, Resource)]
#[resource(inherit = ResourceSlice)]
pub struct SliceInfo {
    metadata: ObjectMeta,
    driver: String,
    pool: api::ResourcePool,
    devices: Vec<Arc<Device>>,
}

impl SliceInfo {
    pub fn new(ResourceSlice { metadata, spec }: ResourceSlice) -> Self {
        let devices = spec.devices.iter().flatten().map(|own| Arc::new(Device::new(own, &spec)));
        let devices = devices.collect();
        Self { metadata: identity(metadata), driver: spec.driver, pool: spec.pool, devices }
    }
}

/// Some devices, each with whether a claim of the real cluster holds it.
#[derive(Clone, Debug, Default)]
pub struct Inventory(pub(super) Vec<(Arc<Device>, bool)>);

impl Inventory {
    /// Sorts the devices into those of each node and the shared ones. A pool counts only once all
    /// slices of its newest generation are there.
    pub(super) fn take(
        slices: &[Arc<SliceInfo>],
        allocated: &HashSet<&DeviceId>,
    ) -> (HashMap<String, Self>, Self) {
        let mut pools = BTreeMap::<_, Vec<_>>::new();
        for slice in slices {
            pools.entry((&slice.driver, &slice.pool.name)).or_default().push(slice);
        }
        let (mut local, mut shared) = (HashMap::<_, Self>::new(), Self::default());
        for mut pool in pools.into_values() {
            let newest = pool.iter().map(|slice| slice.pool.generation).max();
            pool.retain(|slice| Some(slice.pool.generation) == newest);
            let whole = pool.iter().filter(|it| it.pool.resource_slice_count == pool.len() as i64);
            for device in whole.flat_map(|slice| &slice.devices) {
                let home = match &device.reach {
                    Reach::Node(name) => local.entry(name.clone()).or_default(),
                    _ => &mut shared,
                };
                home.0.push((device.clone(), allocated.contains(&device.id)));
            }
        }
        (local, shared)
    }

    /// The devices of a node that does not exist yet, of which only the driver and number are known.
    pub fn of_unseen_gpus(driver: &str, count: usize) -> Self {
        let kind = api::DeviceAttribute { string: Some("gpu".into()), ..Default::default() };
        let slice = ResourceSliceSpec { driver: driver.to_owned(), ..Default::default() };
        let device = |index| api::Device {
            name: format!("gpu-{index}"),
            attributes: Some([("type".to_owned(), kind.clone())].into()),
            ..Default::default()
        };
        Self(
            (0..count)
                .map(|index| (Arc::new(Device::new(&device(index), &slice)), false))
                .collect(),
        )
    }

    /// The same devices on a new node, where only those in `held` are taken.
    pub fn renewed(&self, held: &HashSet<&DeviceId>) -> Self {
        Self(self.0.iter().map(|(device, _)| (device.clone(), held.contains(&device.id))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of pools of each driver.
    pub fn pools(&self) -> HashMap<&str, usize> {
        let mut pools = HashMap::new();
        self.by_pool()
            .for_each(|pool| *pools.entry(pool[0].0.id.driver.as_str()).or_default() += 1);
        pools
    }

    /// The devices in runs, one for each pool.
    pub(super) fn by_pool(&self) -> impl Iterator<Item = &[(Arc<Device>, bool)]> {
        self.0.chunk_by(|(a, _), (b, _)| (&a.id.driver, &a.id.pool) == (&b.id.driver, &b.id.pool))
    }
}
