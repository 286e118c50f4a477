//! Reading the columns of a table that describe a node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;

use super::{
    InputError, amount_of,
    args::{Args, number},
    facts::Fact,
    table::NamedRow,
};
use crate::{
    input::cells::check_keys_differ,
    k8s::{
        names::{DISK_RESOURCE, GPU_RESOURCE},
        node::{is_label_key, is_label_value, parse_labels, parse_taints},
        object::{Labels, is_dns_name},
        quantity::{Amount, Resources},
    },
    sim::Hardware,
};

pub const NAMES: [&str; 11] = [
    "cpu",
    "memory",
    "gpu",
    "resources",
    "reserved",
    "volumes",
    "devices",
    "zone",
    "instance type",
    "labels",
    "taints",
];
/// The most devices that one ResourceSlice can hold.
const MOST_DEVICES: u32 = 128;
/// The longest name that a device driver can have.
const LONGEST_DRIVER: usize = 63;

/// Reads a row's hardware, labels and taints, and notes what they mean for the scenario.
pub fn read(
    args: &mut Args<'_>,
    row: &NamedRow<'_>,
) -> Result<(Hardware, Labels, Vec<Taint>), InputError> {
    for list in ["labels", "resources", "reserved", "devices"] {
        row.optional(list, check_keys_differ)?;
    }
    let default = Hardware::default();
    let hardware = Hardware {
        cpu: row.optional("cpu", |it| amount_of("cpu", it))?.unwrap_or(default.cpu),
        memory: row.optional("memory", |it| amount_of("memory", it))?.unwrap_or(default.memory),
        gpus: row.optional("gpu", number)?.map_or(default.gpus, |gpus| Amount::whole(gpus.into())),
        other_resources: row.optional("resources", resources)?.unwrap_or_default(),
        reserved: row.optional("reserved", resources)?.unwrap_or_default(),
        attachable_volumes: row.optional("volumes", number)?,
        devices: row.optional("devices", devices)?.unwrap_or_default(),
        zone: row.optional("zone", label_value)?,
        instance_type: row.optional("instance type", label_value)?,
        ..default
    };
    let own_columns = [("cpu", "cpu"), ("memory", "memory"), (GPU_RESOURCE, "gpu")];
    let is_given = |name: &str| hardware.other_resources.iter().any(|(own, _)| own == name);
    if let Some((name, column)) = own_columns.into_iter().find(|(name, _)| is_given(name)) {
        return Err(row.error(format!("resources: give {name} in the column `{column}`")));
    }
    let capacity = hardware.capacity();
    if let Some((name, _)) = hardware.reserved.iter().find(|(name, it)| *it >= capacity.get(name)) {
        return Err(row.error(format!("reserved: this leaves no {name} for pods; reserve less")));
    }
    if !hardware.devices.is_empty() {
        args.needs.include_devices();
    }
    let labels = row.optional("labels", parse_labels)?.unwrap_or_default();
    let taints = row.optional("taints", parse_taints)?.unwrap_or_default();
    note_marks(args, &labels, &taints);
    Ok((hardware, labels, taints))
}

pub fn note_marks(args: &mut Args<'_>, labels: &Labels, taints: &[Taint]) {
    let of_taints = taints.iter().map(|it| (it.key.clone(), it.value.clone().unwrap_or_default()));
    let marks = labels.clone().into_iter().chain(of_taints);
    args.facts.extend(marks.map(|(key, value)| Fact::MarksNodes(key, value)));
}

pub fn label_value(text: &str) -> Result<String, String> {
    is_label_value(text).then(|| text.to_owned()).ok_or_else(|| {
        format!("\"{text}\" cannot be a label's value; use letters, digits, dots and hyphens")
    })
}

/// Splits `k=v, k2=v2`.
fn pairs(text: &str) -> impl Iterator<Item = Result<(&str, &str), String>> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(|item| {
        item.split_once('=').ok_or_else(|| format!("\"{item}\" has no amount; write name=amount"))
    })
}

pub fn resources(text: &str) -> Result<Resources, String> {
    let read = |(name, amount): (&str, &str)| {
        let amount = match name {
            "cpu" | "memory" => amount_of(name, amount)?,
            "pods" => Amount::whole(number(amount)?.into()),
            _ if name.contains('/') && is_label_key(name) => {
                let count = amount.parse().ok().filter(|count| *count >= 0);
                Amount::whole(count.ok_or_else(|| format!("\"{amount}\" is not a whole number"))?)
            }
            _ if name == DISK_RESOURCE || name.starts_with("hugepages-") => {
                amount.parse().map_err(|error| format!("{error}"))?
            }
            _ => {
                return Err(format!(
                    "a node has no resource \"{name}\"; write cpu, memory, pods, {DISK_RESOURCE}, \
                     hugepages-SIZE or a name like example.com/dongle"
                ));
            }
        };
        Ok((name.to_owned(), amount))
    };
    pairs(text).map(|pair| read(pair?)).collect()
}

fn devices(text: &str) -> Result<BTreeMap<String, u32>, String> {
    let read = |(driver, count): (&str, &str)| match number(count)? {
        _ if !is_dns_name(driver) || driver.len() > LONGEST_DRIVER => {
            Err(format!("\"{driver}\" cannot name a driver; write it like gpu.example.com"))
        }
        count @ 1..=MOST_DEVICES => Ok((driver.to_owned(), count)),
        _ => Err(format!("a driver can have from 1 to {MOST_DEVICES} devices on a node")),
    };
    pairs(text).map(|pair| read(pair?)).collect()
}
