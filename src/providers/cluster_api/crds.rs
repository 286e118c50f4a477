//! The CRDs of Cluster API, and of the templates that its groups refer to.
//!
//! No webhook converts between the two versions. Each serves the fields of both, and an object
//! keeps the shape in which it was written.

use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::k8s::{
    cluster_api::{GROUP, Kind, Version},
    crds::extend,
};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

/// A kind of template, which has no controller of its own.
#[derive(Clone, Copy)]
pub struct TemplateKind {
    pub group: &'static str,
    pub kind: &'static str,
}

pub const SIMULATED_TEMPLATE: TemplateKind =
    TemplateKind { group: INFRASTRUCTURE, kind: "SimulatedMachineTemplate" };
pub const AWS_TEMPLATE: TemplateKind =
    TemplateKind { group: INFRASTRUCTURE, kind: "AWSMachineTemplate" };
pub const KUBEADM_TEMPLATE: TemplateKind =
    TemplateKind { group: "bootstrap.cluster.x-k8s.io", kind: "KubeadmConfigTemplate" };

impl TemplateKind {
    pub fn resource(self, version: Version) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, version.name(), self.kind))
    }
}

pub fn all() -> Vec<Value> {
    static ALL: std::sync::LazyLock<Vec<Value>> = std::sync::LazyLock::new(|| {
        let fields: Value =
            serde_saphyr::from_str(include_str!("fields.yaml")).expect("the bundled file is YAML");
        let any = json!({"spec": "object", "status": "object"});
        let core = Kind::ALL.map(|kind| {
            crd(GROUP, kind.name(), fields.get(kind.name()).unwrap_or(&any), &subresources(kind))
        });
        // A template has no status subresource, so a pasted one keeps the capacity in its status.
        let templates = [SIMULATED_TEMPLATE, AWS_TEMPLATE, KUBEADM_TEMPLATE]
            .map(|it| crd(it.group, it.kind, &any, &json!({})));
        core.into_iter().chain(templates).collect()
    });
    ALL.clone()
}

fn subresources(kind: Kind) -> Value {
    let mut subresources = json!({"status": {}});
    if Kind::SCALABLE.contains(&kind) {
        subresources["scale"] =
            json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    }
    if matches!(kind, Kind::MachineDeployment | Kind::MachineSet) {
        subresources["scale"]["labelSelectorPath"] = json!(".status.selector");
    }
    subresources
}

fn crd(group: &str, kind: &str, fields: &Value, subresources: &Value) -> Value {
    let (plural, mut schema) = (format!("{}s", kind.to_lowercase()), Value::Null);
    extend(&mut schema, fields);
    let versions = Version::ALL.map(|version| {
        json!({
            "name": version.name(),
            "served": true,
            "storage": version == Version::default(),
            "schema": {"openAPIV3Schema": schema},
            "subresources": subresources,
        })
    });
    json!({
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    })
}
