//! What every cluster holds before a scenario begins.

use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::{
    api::{
        autoscaling::v2::HorizontalPodAutoscaler,
        core::v1::{ConfigMap, Container, Namespace, Node, Pod, PodSpec, ServiceAccount},
        storage::v1::{CSINode, StorageClass},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList, Time},
};
use kube::{
    Api,
    api::{DeleteParams, ObjectMeta, PostParams},
};
use serde_json::{Value, json};

use super::Residents;
use crate::{
    input::manifest::{CRD, Manifest},
    k8s,
    k8s::{
        client::{Kube, KubeError, Target, unless_stale},
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, front_proxy, label, storage},
        node::{MAX_PODS, taint},
        object::{Object, labels},
        quantity::Amount,
        tenancy,
    },
    sys::error::describe,
};

/// The name of the simulated control-plane node.
pub const CONTROL_PLANE_NODE: &str = "control-plane";
/// A transition time for conditions that must not look recent.
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const POLL: Duration = Duration::from_millis(5);

/// Installs the standard CRDs, the default StorageClass and the Machine API's namespace.
pub async fn install(kube: &Kube) -> Result<(), KubeError> {
    let crds = k8s::crds::standard_crds();
    try_join_all(crds.iter().map(|crd| install_crd(kube, crd.name(), json!(crd)))).await?;
    let class = json!({
        // Somebody else's cluster keeps its own default.
        "metadata": {"annotations": {storage::IS_DEFAULT: (!kube.is_guest).to_string()}},
        "provisioner": storage::DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    kube.apply("plimsoll", &Target::new::<StorageClass>("", storage::DEFAULT_CLASS), class).await?;
    let namespace = Target::new::<Namespace>("", MACHINE_NAMESPACE);
    kube.apply("plimsoll", &namespace, json!({})).await?;
    await_service_account(kube, MACHINE_NAMESPACE).await
}

/// Waits for the namespace's default ServiceAccount, without which a kind or existing cluster
/// refuses pods. A local cluster does not need one.
async fn await_service_account(kube: &Kube, namespace: &str) -> Result<(), KubeError> {
    let account = Target::new::<ServiceAccount>(namespace, "default");
    while kube.is_guest && kube.get::<Value>(&account).await?.is_none() {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Creates a simulated node. In a kind or existing cluster, admission taints each new node as not
/// ready and a controller lifts that only later, so the intended taints are restored at once.
pub async fn register_node(kube: &Kube, name: &str, mut node: Value) -> Result<(), KubeError> {
    let target = Target::new::<Node>("", name);
    if !kube.is_guest {
        return kube.create(&target, node).await.map(drop);
    }
    kube.require_ours(&target).await?;
    tenancy::reserve_nodes("Node", &mut node, false);
    let taints = node["spec"]["taints"].clone();
    kube.create(&target, node).await?;
    kube.merge(&target, json!({"spec": {"taints": taints}})).await.map(drop)
}

/// Whether the API server has published its front-proxy CA, by which a metrics pipeline
/// authenticates it.
pub async fn knows_front_proxy(kube: &Kube) -> bool {
    let target = Target::new::<ConfigMap>(front_proxy::NAMESPACE, front_proxy::CONFIG_MAP);
    let data = kube.get::<ConfigMap>(&target).await.ok().flatten().and_then(|map| map.data);
    data.is_some_and(|data| data.contains_key(front_proxy::AUTHORITY))
}

/// Waits for the HPA controller: creates a probe HPA, and deletes it once it has a status. By then
/// the controller has also forgotten each HPA that was deleted before. Returns the probe's uid.
pub async fn await_hpa_controller(kube: &Kube) -> Result<String, KubeError> {
    let target = Target::new::<HorizontalPodAutoscaler>(MACHINE_NAMESPACE, k8s::hpa::PROBE);
    let scaled = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": k8s::hpa::PROBE});
    let mut hpa =
        kube.create(&target, json!({"spec": {"scaleTargetRef": scaled, "maxReplicas": 1}})).await?;
    while hpa["status"]["conditions"].is_null() {
        tokio::time::sleep(POLL * 20).await;
        hpa = kube.get(&target).await?.unwrap_or_default();
    }
    kube.delete(&target, &DeleteParams::default()).await?;
    Ok(hpa["metadata"]["uid"].as_str().unwrap_or_default().to_owned())
}

/// Applies one of a subject's manifests, with its status: no controller is there to write that.
pub async fn install_prerequisite(kube: &Kube, manifest: &Manifest) -> Result<(), String> {
    let target = manifest.target(kube).await.map_err(|error| describe(&error))?;
    let target = target.ok_or_else(|| manifest.unknown_kind())?;
    let install = async {
        apply(kube, &target, manifest).await?;
        match &manifest.body["status"] {
            status if status.is_null() || manifest.object.kind == CRD => Ok(()),
            // A kind with no status subresource has taken the status already.
            status => unless_stale(kube.merge_status(&target, status.clone()).await),
        }
    };
    install.await.map_err(|error| describe(&error))
}

/// Applies a manifest. If it is a CRD, a PriorityClass or a Namespace, waits until it can be used.
pub async fn apply(kube: &Kube, target: &Target, manifest: &Manifest) -> Result<(), KubeError> {
    match manifest.object.kind.as_str() {
        CRD => install_crd(kube, &target.key.name, manifest.body.clone()).await,
        kind => {
            kube.apply("plimsoll", target, manifest.body.clone()).await?;
            match kind {
                "PriorityClass" => await_priority(kube, manifest).await,
                "Namespace" => await_service_account(kube, &target.key.name).await,
                _ => Ok(()),
            }
        }
    }
}

/// Waits, with dry runs, until pods can name a new PriorityClass. Admission learns of a class a
/// moment after its creation, and until then refuses the pods that name it.
async fn await_priority(kube: &Kube, class: &Manifest) -> Result<(), KubeError> {
    let (name, pods) =
        (&class.object.name, Api::namespaced(kube.client.clone(), WORKLOAD_NAMESPACE));
    let container = Container {
        name: "trial".to_owned(),
        image: Some("trial".to_owned()),
        ..Container::default()
    };
    let pod = Pod {
        metadata: ObjectMeta { generate_name: Some("trial-".to_owned()), ..ObjectMeta::default() },
        spec: Some(PodSpec {
            containers: vec![container],
            priority_class_name: Some(name.clone()),
            ..PodSpec::default()
        }),
        status: None,
    };
    loop {
        match pods.create(&PostParams { dry_run: true, ..PostParams::default() }, &pod).await {
            Err(kube::Error::Api(status)) if status.message.contains("no PriorityClass") => {
                tokio::time::sleep(POLL).await;
            }
            Ok(_) | Err(kube::Error::Api(_)) => return Ok(()),
            Err(error) => return Err(KubeError::new(format!("try PriorityClass {name}"), error)),
        }
    }
}

/// Applies a CRD. Returns once objects of the new kind can be created without delay, or the API
/// server has refused the CRD's names.
async fn install_crd(kube: &Kube, name: &str, crd: Value) -> Result<(), KubeError> {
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
            kube.merge_status(&target, json!({"conditions": conditions})).await?;
            return await_discovery(kube, &crd["spec"]).await;
        }
        tokio::time::sleep(POLL).await;
        crd = kube.get(&target).await?.unwrap_or_default();
    }
}

/// Waits until discovery lists a CRD's kind, which it does a moment after the CRD is established.
async fn await_discovery(kube: &Kube, spec: &Value) -> Result<(), KubeError> {
    let served = spec["versions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|version| version["served"] == true);
    for version in served {
        let [group, version] =
            [&spec["group"], &version["name"]].map(|text| text.as_str().unwrap_or_default());
        let is_it = |resource: &APIResource| spec["names"]["plural"] == resource.name;
        loop {
            match kube.get_path::<APIResourceList>(&format!("/apis/{group}/{version}")).await {
                Ok(listed) if listed.resources.iter().any(is_it) => break,
                Err(error) if error.status().is_none() => return Err(error),
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }
    Ok(())
}

/// Creates the simulated control-plane node, which runs the operator's autoscaler pod and no
/// workload. The node also keeps the scheduler out of the error backoff that it enters when there
/// is no node at all.
pub async fn add_control_plane_node(kube: &Kube, residents: &Residents) -> Result<(), KubeError> {
    let labels = labels(label::OF_HARNESS_NODE);
    let mut taints = vec![taint(label::MASTER, "", "NoSchedule")];
    if kube.is_guest {
        // The operator's pod tolerates only the master taint, so this taint can only be a soft one
        // that steers other pods away.
        taints.push(taint(tenancy::TAINT, "", "PreferNoSchedule"));
    }
    let mut capacity = residents.daemons_on(&labels, &taints);
    capacity.add(
        &[("cpu", Amount::from_millis(100)), ("memory", Amount::whole(128 << 20))]
            .into_iter()
            .collect(),
    );
    capacity.set("pods", Amount::whole(MAX_PODS));
    let capacity = capacity.to_api();
    // Without a fresh heartbeat, a real cluster's node controller would take this node for the
    // silent one that had the same name before.
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO, "lastHeartbeatTime": Time(Timestamp::now())});
    let node = json!({
        "metadata": {"labels": labels},
        "spec": {"taints": taints},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [ready],
        },
    });
    register_node(kube, CONTROL_PLANE_NODE, node).await?;
    let drivers = json!({"spec": {"drivers": []}});
    kube.apply("plimsoll", &Target::new::<CSINode>("", CONTROL_PLANE_NODE), drivers).await.map(drop)
}
