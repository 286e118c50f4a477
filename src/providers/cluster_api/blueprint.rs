//! What a Machine's node will be like, as the templates that its spec refers to tell it.

use k8s_openapi::api::core::v1::Taint;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::{objects::template_status, writes::ensure};
use crate::{
    k8s::{
        client::{Kube, KubeError},
        cluster_api::{ClusterApiExt, string_map},
        names::{GPU_RESOURCE, annotation},
        node::{ListError, parse_labels, parse_taints},
        object::{Labels, Object},
    },
    sim::{Hardware, HardwareError, Platform},
};

/// The hardware of a server, and the labels and taints with which its kubelet registers.
pub struct Blueprint {
    pub hardware: Hardware,
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

#[derive(Debug, thiserror::Error)]
pub enum BlueprintError {
    #[error(
        "the size of its nodes is unknown; give its infrastructure template a status.capacity with \
         cpu and memory, or give it the annotations {} and {}",
        annotation::CAPACITY_CPU,
        annotation::CAPACITY_MEMORY
    )]
    UnknownSize,
    #[error("its infrastructure template has a bad field, {0}")]
    Hardware(#[source] HardwareError),
    #[error("the labels or taints of its nodes are malformed: {0}")]
    List(#[from] ListError),
    #[error("its bootstrap template has malformed taints: {0}")]
    Taints(#[from] serde_json::Error),
}

impl Blueprint {
    /// Reads the two templates. The group's `annotations` stand in for what those do not tell, but
    /// only then, because a real machine does not heed them.
    pub fn new(
        machine_spec: &Value,
        infrastructure: Option<&DynamicObject>,
        bootstrap: Option<&DynamicObject>,
        annotations: &Labels,
    ) -> Result<Self, BlueprintError> {
        let mut hardware = hardware(infrastructure, annotations)?;
        if let Some(zone) = machine_spec["failureDomain"].as_str().filter(|it| !it.is_empty()) {
            hardware.zone = Some(zone.to_owned());
        }
        let Some(kubeadm) = bootstrap.filter(|it| it.kind_name().starts_with("KubeadmConfig"))
        else {
            let list = |key: &str| annotations.get(key).map_or("", String::as_str);
            let labels = parse_labels(list(annotation::CAPACITY_LABELS))?;
            return Ok(Self {
                hardware,
                labels,
                taints: parse_taints(list(annotation::CAPACITY_TAINTS))?,
            });
        };
        let registration = &kubeadm.machine_spec()["joinConfiguration"]["nodeRegistration"];
        let argument = |name| kubelet_argument(&registration["kubeletExtraArgs"], name);
        let listed: Option<Vec<Taint>> = serde_json::from_value(registration["taints"].clone())?;
        let taints = [listed.unwrap_or_default(), parse_taints(argument("register-with-taints"))?];
        Ok(Self {
            hardware,
            labels: parse_labels(argument("node-labels"))?,
            taints: taints.concat(),
        })
    }
}

/// The value of one of kubeadm's `kubeletExtraArgs`, which `v1beta1` has as a map and `v1beta2` as a
/// list. It is empty if there is none.
fn kubelet_argument<'a>(arguments: &'a Value, name: &str) -> &'a str {
    let listed = arguments.as_array().into_iter().flatten().find(|it| it["name"] == name);
    listed.map_or(&arguments[name], |it| &it["value"]).as_str().unwrap_or_default()
}

fn hardware(
    template: Option<&DynamicObject>,
    annotations: &Labels,
) -> Result<Hardware, BlueprintError> {
    let (spec, status) =
        template.map_or((&Value::Null, &Value::Null), |it| (it.machine_spec(), &it.data["status"]));
    let (capacity, mut sizes) = (string_map(&status["capacity"]), annotations.clone());
    for (resource, key) in [
        ("cpu", annotation::CAPACITY_CPU),
        ("memory", annotation::CAPACITY_MEMORY),
        (GPU_RESOURCE, annotation::CAPACITY_GPUS),
    ] {
        sizes.extend(capacity.get(resource).map(|amount| (key.to_owned(), amount.clone())));
    }
    let mut hardware = Hardware::from_provider_spec(spec, &sizes).map_err(|error| match error {
        HardwareError::UnknownSize(_) => BlueprintError::UnknownSize,
        other => BlueprintError::Hardware(other),
    })?;
    if template.is_some_and(|it| it.kind_name().starts_with("AWS")) {
        hardware.platform = Platform::Aws;
    }
    if !Hardware::is_of_table(spec) {
        // A disk in the status is left out, since the kubelet would keep a part of it back.
        let others =
            capacity.iter().filter(|(name, _)| name.contains('/') && *name != GPU_RESOURCE);
        for (name, amount) in others.filter_map(|(name, it)| Some((name, it.parse().ok()?))) {
            hardware.other_resources.set(name, amount);
        }
        let architecture = status["nodeInfo"]["architecture"].as_str().map(str::to_owned);
        hardware.architecture = hardware.architecture.or(architecture);
    }
    Ok(hardware)
}

/// Gives a pasted template the status that its infrastructure provider would, if it has none and
/// its spec tells the size.
pub async fn publish_capacity(kube: &Kube, template: &DynamicObject) -> Result<(), KubeError> {
    if template.data["status"]["capacity"].is_null()
        && !template.is_deleting()
        && let Ok(hardware) = hardware(Some(template), &Labels::new())
    {
        ensure(kube, template, json!({"status": template_status(&hardware)})).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::{object::labels, quantity::Amount};

    fn template(kind: &str, spec: &Value, status: &Value) -> DynamicObject {
        let spec = json!({"template": {"spec": spec}});
        let object = json!({"apiVersion": "a/v1", "kind": kind, "metadata": {}, "spec": spec, "status": status});
        serde_json::from_value(object).unwrap()
    }

    #[test]
    fn a_machine_heeds_its_templates_and_not_the_annotations() {
        let annotations = labels([
            (annotation::CAPACITY_CPU, "64"),
            (annotation::CAPACITY_MEMORY, "1Gi"),
            (annotation::CAPACITY_LABELS, "told=yes"),
        ]);
        let infrastructure = template("Other", &json!({}), &json!({"capacity": {"cpu": "2"}}));
        for arguments in
            [json!({"node-labels": "a=b"}), json!([{"name": "node-labels", "value": "a=b"}])]
        {
            let spec =
                json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": arguments}}});
            let bootstrap = template("KubeadmConfigTemplate", &spec, &Value::Null);
            let found =
                Blueprint::new(&Value::Null, Some(&infrastructure), Some(&bootstrap), &annotations);
            let found = found.unwrap();
            assert_eq!(
                (found.hardware.cpu, found.labels),
                (Amount::whole(2), labels([("a", "b")]))
            );
        }
        let found = Blueprint::new(&Value::Null, None, None, &annotations).unwrap();
        assert_eq!(
            (found.hardware.cpu, found.labels),
            (Amount::whole(64), labels([("told", "yes")]))
        );
        let unknown = Blueprint::new(&Value::Null, None, None, &Labels::new());
        assert!(matches!(unknown, Err(BlueprintError::UnknownSize)));
    }
}
