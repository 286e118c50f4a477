//! What every cluster holds before a scenario begins.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::{
    api::core::v1::{Namespace, Node},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::{Value, json};

use crate::api::{
    self,
    kube::{Kube, KubeError, Target},
    names::{MACHINE_NAMESPACE, label},
    node::MAX_PODS,
    object::{Object, labels},
};

const CONTROL_PLANE_NODE: &str = "control-plane";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const POLL: Duration = Duration::from_millis(5);

pub async fn install(kube: &Kube) -> Result<(), KubeError> {
    let crds = api::standard_crds();
    try_join_all(crds.iter().map(|crd| install_crd(kube, crd.name(), json!(crd)))).await?;
    kube.create(&Target::new::<Namespace>("", MACHINE_NAMESPACE), json!({})).await?;
    kube.create(&Target::new::<Node>("", CONTROL_PLANE_NODE), control_plane_node()).await?;
    Ok(())
}

/// Returns once objects of the new kind can be created without delay, or its names were refused.
pub async fn install_crd(kube: &Kube, name: &str, crd: Value) -> Result<(), KubeError> {
    let target = Target::new::<CustomResourceDefinition>("", name);
    let mut crd = kube.apply("plimsoll", &target, crd).await?;
    loop {
        let mut conditions = crd["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let is = |condition: &Value, kind, status| {
            condition["type"] == kind && condition["status"] == status
        };
        if conditions.iter().any(|condition| is(condition, "NamesAccepted", "False")) {
            return Ok(());
        }
        if let Some(established) = conditions.iter_mut().find(|c| is(c, "Established", "True")) {
            // The API server holds back each create for 2 s while a CRD is newly established.
            established["lastTransitionTime"] = json!(LONG_AGO);
            return kube.merge_status(&target, json!({"conditions": conditions})).await.map(drop);
        }
        tokio::time::sleep(POLL).await;
        crd = kube.get(&target).await?.unwrap_or_default();
    }
}

/// It runs the operator's autoscaler pod and no workload. It also keeps the scheduler from the
/// error backoff that it enters when there is no node at all.
fn control_plane_node() -> Value {
    let own = [(label::HOSTNAME, CONTROL_PLANE_NODE), (label::MASTER, "")];
    let capacity = json!({"cpu": "100m", "memory": "128Mi", "pods": MAX_PODS.to_string()});
    json!({
        "metadata": {"labels": labels(label::PLATFORM.into_iter().chain(own))},
        "spec": {"taints": [{"key": label::MASTER, "effect": "NoSchedule"}]},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
        },
    })
}
