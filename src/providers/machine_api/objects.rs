//! The objects that stand for a row of a table of groups.

use serde_json::{Value, json};

use crate::{
    input::manifest::Manifest,
    k8s::{
        client::Target,
        crds::{autoscaling::MachineAutoscaler, machine::MachineSet},
        names::{DISK_RESOURCE, GPU_RESOURCE, MACHINE_NAMESPACE, annotation, label},
        node::MAX_PODS,
        object::{Labels, is_dns_name, labels},
        quantity::Amount,
    },
    providers::GroupSpec,
    record::Bounds,
    sim::Hardware,
};

/// The longest name of a MachineSet. A Machine's name is its set's name and six more characters,
/// and must fit in a label's value.
const LONGEST_NAME: usize = 57;

pub fn check_name(name: &str) -> Result<(), String> {
    if is_dns_name(name) && name.len() <= LONGEST_NAME {
        return Ok(());
    }
    Err(format!(
        "\"{name}\" cannot name a MachineSet; use at most {LONGEST_NAME} lower-case letters, digits and hyphens"
    ))
}

/// The address of the MachineSet behind a group.
pub fn target(group: &str) -> Target {
    Target::new::<MachineSet>(MACHINE_NAMESPACE, group)
}

pub fn machine_set(spec: &GroupSpec) -> Value {
    let own = json!({label::MACHINE_SET: spec.name});
    let machine = json!({
        "metadata": {"labels": spec.labels},
        "taints": spec.taints,
        "providerSpec": {"value": spec.hardware.to_provider_spec()},
    });
    let annotations = if spec.size == 0 || spec.min == 0 {
        capacity_annotations(&spec.hardware)
    } else {
        Labels::new()
    };
    json!({
        "metadata": {"annotations": annotations},
        "spec": {
            "replicas": spec.size,
            "selector": {"matchLabels": own},
            "template": {"metadata": {"labels": own}, "spec": machine},
        },
    })
}

/// The MachineAutoscaler that gives a group these bounds. It is named after the group.
pub fn machine_autoscaler(group: &str, (min, max): Bounds) -> Manifest {
    let set = target(group).resource;
    let scaled = json!({"apiVersion": set.api_version, "kind": set.kind, "name": group});
    let spec = json!({"minReplicas": min, "maxReplicas": max, "scaleTargetRef": scaled});
    Manifest::with_spec(&Target::new::<MachineAutoscaler>(MACHINE_NAMESPACE, group), spec)
}

/// The annotations from which an autoscaler learns what an empty group's nodes would be like. It
/// takes each amount as allocatable, so they leave out what the kubelet reserves.
fn capacity_annotations(hardware: &Hardware) -> Labels {
    let known: Vec<_> =
        hardware.advertised_labels().iter().map(|(key, value)| format!("{key}={value}")).collect();
    let allocatable = hardware.allocatable();
    let amount = |resource| allocatable.get(resource).to_string();
    let mut annotations = labels([
        (annotation::CAPACITY_CPU, amount("cpu").as_str()),
        (annotation::CAPACITY_MEMORY, &amount("memory")),
        (annotation::CAPACITY_DISK, &amount(DISK_RESOURCE)),
    ]);
    if allocatable.get("pods") != Amount::whole(MAX_PODS) {
        // The autoscaler reads this annotation as a plain integer, with no unit.
        let pods = allocatable.get("pods").holds(Amount::whole(1));
        annotations.insert(annotation::CAPACITY_PODS.to_owned(), pods.to_string());
    }
    if !known.is_empty() {
        annotations.extend(labels([(annotation::CAPACITY_LABELS, known.join(",").as_str())]));
    }
    if hardware.gpus > Amount::ZERO {
        annotations.extend(labels([
            (annotation::CAPACITY_GPUS, hardware.gpus.to_string().as_str()),
            (annotation::CAPACITY_GPU_TYPE, GPU_RESOURCE),
        ]));
    }
    annotations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_group_advertises_what_pods_can_have() {
        let hardware = Hardware {
            other_resources: [("pods", Amount::whole(1024))].into_iter().collect(),
            reserved: [("cpu", Amount::whole(1))].into_iter().collect(),
            ..Hardware::default()
        };
        let annotations = capacity_annotations(&hardware);
        let keys = [annotation::CAPACITY_CPU, annotation::CAPACITY_DISK, annotation::CAPACITY_PODS];
        assert_eq!(keys.map(|key| &annotations[key]), ["3", "90Gi", "1024"]);
    }
}
