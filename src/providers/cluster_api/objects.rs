//! The objects that stand for a row of a table of groups.

use k8s_openapi::api::core::v1::Taint;
use serde_json::{Value, json};

use super::crds::{KUBEADM_TEMPLATE, SIMULATED_TEMPLATE, TemplateKind};
use crate::{
    k8s::{
        client::Target,
        cluster_api::{Kind, Version, label},
        names::{self, WORKLOAD_NAMESPACE, annotation},
        node::MAX_PODS,
        object::{Key, Labels, is_dns_name},
        quantity::Amount,
    },
    providers::{Column, GroupSpec},
    sim::Hardware,
};

/// The name of the Cluster that a table's groups are in. No such object is made.
const CLUSTER: &str = "plimsoll";
/// The longest name of a group. A Machine's name has up to twelve more characters, and must fit in
/// a label's value.
const LONGEST_NAME: usize = 51;

pub const COLUMNS: [Column; 2] = [
    Column { name: "kind", check: |cell| kind_named(cell).map(drop) },
    Column { name: "version", check: |cell| version_named(cell).map(drop) },
];

fn kind_named(name: &str) -> Result<Kind, String> {
    Kind::SCALABLE.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
        format!(
            "\"{name}\" is no kind of group; write MachineDeployment, MachineSet or MachinePool"
        )
    })
}

fn version_named(name: &str) -> Result<Version, String> {
    Version::named(name)
        .ok_or_else(|| format!("\"{name}\" is no version of Cluster API; write v1beta2 or v1beta1"))
}

pub fn check_name(name: &str) -> Result<(), String> {
    (is_dns_name(name) && name.len() <= LONGEST_NAME).then_some(()).ok_or_else(|| {
        format!(
            "\"{name}\" cannot name a group of Cluster API; use at most {LONGEST_NAME} lower-case \
             letters, digits and hyphens"
        )
    })
}

/// The group's two templates and then the group itself, which all have the group's name.
pub fn of_row(spec: &GroupSpec, default_version: Version) -> [(Target, Value); 3] {
    let cell = |name: &str| spec.own_cells.get(name).map_or("", String::as_str);
    let kind = kind_named(cell("kind")).unwrap_or(Kind::MachineDeployment);
    let version = version_named(cell("version")).unwrap_or(default_version);
    let target = |resource| Target { resource, key: Key::new(WORKLOAD_NAMESPACE, &spec.name) };
    let infrastructure = json!({
        "spec": {"template": {"spec": spec.hardware.to_provider_spec()}},
        "status": template_status(&spec.hardware),
    });
    [
        (target(SIMULATED_TEMPLATE.resource(version)), infrastructure),
        (target(KUBEADM_TEMPLATE.resource(version)), bootstrap_template(spec, version)),
        (target(kind.resource(version)), group(spec, kind, version)),
    ]
}

/// The status from which an autoscaler learns the size of a template's nodes. It takes each amount
/// as allocatable, so they leave out what the kubelet reserves.
pub fn template_status(hardware: &Hardware) -> Value {
    let labels = hardware.node_labels();
    json!({
        "capacity": hardware.allocatable().to_api(),
        "nodeInfo": {
            "architecture": labels.get(names::label::ARCH),
            "operatingSystem": labels.get(names::label::OS),
        },
    })
}

/// The template that has each kubelet register its node with the row's labels and taints.
fn bootstrap_template(spec: &GroupSpec, version: Version) -> Value {
    let labels = label_list(&spec.labels);
    let arguments = match version {
        Version::V1Beta1 => json!({"node-labels": labels}),
        Version::V1Beta2 => json!([{"name": "node-labels", "value": labels}]),
    };
    let registration = json!({"kubeletExtraArgs": arguments, "taints": spec.taints});
    json!({"spec": {"template": {"spec": {"joinConfiguration": {"nodeRegistration": registration}}}}})
}

fn group(spec: &GroupSpec, kind: Kind, version: Version) -> Value {
    let reference = |template: TemplateKind| match version {
        Version::V1Beta1 => {
            let api_version = template.resource(version).api_version;
            json!({"apiVersion": api_version, "kind": template.kind, "name": spec.name})
        }
        Version::V1Beta2 => {
            json!({"apiGroup": template.group, "kind": template.kind, "name": spec.name})
        }
    };
    let machine = json!({
        "clusterName": CLUSTER,
        "bootstrap": {"configRef": reference(KUBEADM_TEMPLATE)},
        "infrastructureRef": reference(SIMULATED_TEMPLATE),
    });
    let mut group = json!({
        "metadata": {"labels": {label::CLUSTER_NAME: CLUSTER}, "annotations": annotations(spec)},
        "spec": {"clusterName": CLUSTER, "replicas": spec.size, "template": {"spec": machine}},
    });
    if kind != Kind::MachinePool {
        let own = super::defaults::own_labels(kind, &spec.name, CLUSTER);
        group["spec"]["selector"] = json!({"matchLabels": own});
        group["spec"]["template"]["metadata"] = json!({"labels": own});
    }
    group
}

/// The annotations that tell an autoscaler what a template's status cannot.
fn annotations(spec: &GroupSpec) -> Labels {
    let labels = spec.hardware.advertised_labels().into_iter().chain(spec.labels.clone()).collect();
    let taint = |it: &Taint| match it.value.as_deref().filter(|value| !value.is_empty()) {
        Some(value) => format!("{}={value}:{}", it.key, it.effect),
        None => format!("{}:{}", it.key, it.effect),
    };
    let pods = spec.hardware.allocatable().get("pods").holds(Amount::whole(1));
    let all = [
        (annotation::CAPACITY_LABELS, label_list(&labels)),
        (annotation::CAPACITY_TAINTS, Vec::from_iter(spec.taints.iter().map(taint)).join(",")),
        (
            annotation::CAPACITY_PODS,
            if pods as i64 == MAX_PODS { String::new() } else { pods.to_string() },
        ),
    ];
    all.into_iter().filter(|(_, it)| !it.is_empty()).map(|(key, it)| (key.to_owned(), it)).collect()
}

fn label_list(labels: &Labels) -> String {
    Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",")
}
