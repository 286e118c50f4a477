//! The annotations that describe a node group of the Machine API or of Cluster API.

use std::{fmt::Display, sync::Arc};

use k8s_openapi::api::core::v1::Taint;
use kube::ResourceExt;

use super::advertised;
use crate::{
    builtin::{
        Log,
        autoscaler::{
            fit::{AttachLimits, Equipment, Inventory, NodeShape},
            group::{Group, Overrides},
        },
    },
    k8s::{
        names::{DISK_RESOURCE, GPU_RESOURCE, annotation, label},
        node::{parse_labels, parse_taints},
        object::{Labels, Object},
        quantity::{Amount, Resources},
    },
};

/// The driver that publishes a new node's GPUs as devices.
const DEVICE_DRIVER: &str = "capacity.cluster-autoscaler.kubernetes.io/dra-driver";
/// A new node's attach limits, as `DRIVER=COUNT,…`.
const ATTACH_LIMITS: &str = "capacity.cluster-autoscaler.kubernetes.io/csi-driver";
/// The most devices that are foreseen on a node, which is as many as one ResourceSlice holds.
const MAX_DEVICES: u32 = 128;

/// The keys that differ between the two APIs.
pub struct Keys {
    pub min_size: &'static str,
    pub max_size: &'static str,
    /// The prefix of a group's own settings.
    pub options: &'static str,
}

/// What a provider knows of a group's new node from other sources. The annotations override it.
pub struct Template {
    pub capacity: Resources,
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

/// Reads a group, but for its size and its instances. Returns `None` for an object with no bounds,
/// which is not autoscaled, and logs why if its bounds cannot be used.
pub fn group(
    object: &impl Object,
    id: String,
    keys: &Keys,
    log: &Log,
    new_node: impl FnOnce() -> Result<Option<NodeShape>, String>,
) -> Option<Group> {
    let bounds = bounds(object, keys);
    let (min, max) =
        bounds.inspect_err(|why| log.error(format_args!("Ignoring {id}: {why}"))).ok()??;
    let advertised = new_node().unwrap_or_else(|why| {
        log.error(format_args!("{id} cannot grow from zero: {why}"));
        None
    });
    let equipment = Arc::new(equipment(object).unwrap_or_else(|why| {
        log.error(format_args!("{id}: ignoring {why}"));
        Equipment::default()
    }));
    let mut overrides = Overrides::default();
    for (key, value) in object.annotations() {
        if let Some(Err(why)) =
            key.strip_prefix(keys.options).map(|name| overrides.set(name, value))
        {
            log.error(format_args!("{id}: ignoring its annotation {key}={value}: {why}"));
        }
    }
    Some(Group { id, min, max, advertised, equipment, overrides, ..Group::default() })
}

fn bounds(group: &impl Object, keys: &Keys) -> Result<Option<(u32, u32)>, String> {
    match (read(group, keys.min_size, count)?, read(group, keys.max_size, count)?) {
        (None, None) => Ok(None),
        (Some(min), Some(max)) if min <= max => Ok(Some((min, max))),
        (Some(min), Some(max)) => {
            Err(format!("its maximum {max} is below its minimum {min}; swap them"))
        }
        (None, _) => Err(format!("it has a maximum only; add {}", keys.min_size)),
        (_, None) => Err(format!("it has a minimum only; add {}", keys.max_size)),
    }
}

/// The name of the resource that the group's GPUs are offered as.
pub fn gpu_resource(group: &impl Object) -> &str {
    let name = group.annotation(annotation::CAPACITY_GPU_TYPE);
    name.filter(|name| !name.is_empty()).unwrap_or(GPU_RESOURCE)
}

/// Describes a new node. Returns `None` if its CPU or its memory is unknown.
pub fn new_node(
    group: &impl Object,
    Template { mut capacity, mut labels, mut taints }: Template,
    default_arch: Option<&str>,
) -> Result<Option<NodeShape>, String> {
    for (resource, key) in [
        ("cpu", annotation::CAPACITY_CPU),
        ("memory", annotation::CAPACITY_MEMORY),
        ("pods", annotation::CAPACITY_PODS),
        (DISK_RESOURCE, annotation::CAPACITY_DISK),
        (gpu_resource(group), annotation::CAPACITY_GPUS),
    ] {
        if let Some(amount) = read(group, key, str::parse)? {
            capacity.set(resource, amount);
        }
    }
    let capacity = capacity.iter().filter(|(_, amount)| *amount > Amount::ZERO).collect();
    labels.extend(read(group, annotation::CAPACITY_LABELS, parse_labels)?.unwrap_or_default());
    if let Some(arch) = default_arch.filter(|_| !labels.contains_key(label::ARCH)) {
        labels.extend([label::ARCH, label::BETA_ARCH].map(|key| (key.into(), arch.into())));
    }
    taints.extend(read(group, annotation::CAPACITY_TAINTS, parse_taints)?.unwrap_or_default());
    Ok(advertised(capacity, labels, taints))
}

/// Describes a new node's attach limits and devices from the group's capacity annotations.
fn equipment(group: &impl Object) -> Result<Equipment, String> {
    let limit = |item: &str| {
        let (driver, most) = item.split_once('=').ok_or("write DRIVER=COUNT")?;
        Ok((driver.trim().to_owned(), count(most.trim())? as usize))
    };
    let limits = |text: &str| -> Result<AttachLimits, String> {
        text.split(',').filter(|item| !item.trim().is_empty()).map(limit).collect()
    };
    let mut attach_limits = read(group, ATTACH_LIMITS, limits)?.unwrap_or_default();
    // A count of 0 says that the driver has no limit.
    attach_limits.retain(|_, most| *most > 0);
    let devices = match group.annotation(DEVICE_DRIVER).filter(|name| !name.is_empty()) {
        Some(driver) => {
            let gpus = read(group, annotation::CAPACITY_GPUS, count)?.unwrap_or_default();
            Inventory::of_unseen_gpus(driver, gpus.min(MAX_DEVICES) as usize)
        }
        None => Inventory::default(),
    };
    Ok(Equipment { attach_limits, devices })
}

pub fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("\"{text}\" is not a count; write a whole number"))
}

/// Parses the group's annotation `key`. Returns `None` if the group does not have it.
pub fn read<T, E: Display>(
    group: &impl Object,
    key: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    group
        .annotation(key)
        .map(parse)
        .transpose()
        .map_err(|why| format!("its annotation {key}: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::crds::machine::MachineSet;

    fn annotated(annotations: serde_json::Value) -> MachineSet {
        let mut set = MachineSet::new("a", Default::default());
        set.metadata.annotations = serde_json::from_value(annotations).unwrap();
        set
    }

    #[test]
    fn annotations_give_an_empty_sets_attach_limits_and_devices() {
        let set = annotated(json!({
            ATTACH_LIMITS: "disk=25, files=0", DEVICE_DRIVER: "gpu", annotation::CAPACITY_GPUS: "2",
        }));
        let Equipment { attach_limits, devices } = equipment(&set).unwrap();
        assert_eq!(attach_limits, [("disk".to_owned(), 25)].into());
        assert_eq!(devices.pools(), [("gpu", 1)].into());
        let error = equipment(&annotated(json!({ATTACH_LIMITS: "disk"}))).unwrap_err();
        assert!(error.contains(ATTACH_LIMITS) && error.contains("write DRIVER=COUNT"), "{error}");
    }
}
