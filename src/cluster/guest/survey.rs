//! Looking at what a cluster holds, before anything is written.

use k8s_openapi::{
    api::{
        admissionregistration::v1::ValidatingWebhookConfiguration,
        apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
        autoscaling::v2::HorizontalPodAutoscaler,
        batch::v1::{CronJob, Job},
        core::v1::{ConfigMap, Namespace, Node, Pod, ReplicationController},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, ObjectMeta},
};

use super::{
    GuestError,
    find::{key_of, list},
};
use crate::{
    cluster::Residents,
    k8s::{
        client::{Kube, KubeError},
        crds::standard_crds,
        metrics::MetricsApi,
        names::{MACHINE_NAMESPACE, STATUS_CONFIG_MAP, label},
        object::{Key, Object},
        reflector::Watchable,
        tenancy,
    },
};

/// The namespaces in which every cluster, or every kind cluster, has workloads.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "local-path-storage"];
/// The most objects that an error message names.
const MAX_NAMED: usize = 5;

/// Lists the objects of a kind that are not ours.
async fn foreign<K: Watchable<DynamicType = ()>>(kube: &Kube) -> Result<Vec<K>, KubeError> {
    let listed = Api::<K>::all(kube.client.clone()).list(&Default::default()).await;
    let listed =
        listed.map_err(|error| KubeError::new(format!("list {}", K::plural(&())), error))?;
    Ok(listed.into_iter().filter(|object| !tenancy::is_ours(object.meta())).collect())
}

async fn foreign_metadata(
    kube: &Kube,
    resource: &ApiResource,
) -> Result<Vec<ObjectMeta>, KubeError> {
    let mut listed = list(kube, resource, None, None).await?;
    listed.retain(|meta| !tenancy::is_ours(meta));
    Ok(listed)
}

/// Fails if the cluster has a Machine API of its own. Our simulators would act on its MachineSets,
/// and its controllers on ours.
pub async fn refuse_own_machine_api(kube: &Kube) -> Result<(), GuestError> {
    let (crds, namespaces) =
        (ApiResource::erase::<CustomResourceDefinition>(&()), ApiResource::erase::<Namespace>(&()));
    let mut ours: Vec<_> =
        standard_crds().iter().map(|crd| (&crds, crd.name().to_owned())).collect();
    ours.push((&namespaces, MACHINE_NAMESPACE.to_owned()));
    for resource in [&crds, &namespaces] {
        let theirs = foreign_metadata(kube, resource).await?;
        if let Some(key) =
            theirs.iter().map(key_of).find(|key| ours.contains(&(resource, key.name.clone())))
        {
            return Err(GuestError::OwnMachineApi(format!("{} \"{key}\"", resource.kind)));
        }
    }
    Ok(())
}

/// Fails if the cluster has autoscaling of its own, or workloads outside the system namespaces. The
/// Deployments in `subjects` are the subject's, and are allowed.
pub async fn refuse_foreign_workloads(kube: &Kube, subjects: &[Key]) -> Result<(), GuestError> {
    let hpas = ApiResource::erase::<HorizontalPodAutoscaler>(&());
    let workloads = [
        ApiResource::erase::<Deployment>(&()),
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<DaemonSet>(&()),
        ApiResource::erase::<ReplicaSet>(&()),
        ApiResource::erase::<ReplicationController>(&()),
        ApiResource::erase::<CronJob>(&()),
        ApiResource::erase::<Job>(&()),
        ApiResource::erase::<Pod>(&()),
    ];
    let mut found = Vec::new();
    for resource in [&hpas].into_iter().chain(&workloads) {
        for meta in foreign_metadata(kube, resource).await? {
            let (key, has_owning_workload) = (
                key_of(&meta),
                meta.owner_references.is_some()
                    && ["Pod", "ReplicaSet", "Job"].contains(&resource.kind.as_str()),
            );
            let is_subjects = resource.kind == "Deployment" && subjects.contains(&key);
            let scales = *resource == hpas || names_an_autoscaler(&key);
            if !has_owning_workload
                && !is_subjects
                && (scales || !SYSTEM_NAMESPACES.contains(&key.namespace.as_str()))
            {
                found.push(format!("{} \"{key}\"", resource.kind));
            }
        }
    }
    // A cloud's own autoscaler runs outside the cluster, so only its status ConfigMap or its CRDs
    // show it.
    for resource in
        [ApiResource::erase::<ConfigMap>(&()), ApiResource::erase::<CustomResourceDefinition>(&())]
    {
        let theirs = foreign_metadata(kube, &resource).await?;
        let autoscaler_objects = theirs
            .iter()
            .map(key_of)
            .filter(|key| key.name == STATUS_CONFIG_MAP || key.name.ends_with(".karpenter.sh"));
        found.extend(autoscaler_objects.map(|key| format!("{} \"{key}\"", resource.kind)));
    }
    let more = found.len().saturating_sub(MAX_NAMED);
    found.truncate(MAX_NAMED);
    found.extend((more > 0).then(|| format!("and {more} more")));
    if found.is_empty() { Ok(()) } else { Err(GuestError::Occupied(found.join(", "))) }
}

/// Whether the name is that of a node autoscaler, which would act on our nodes and pods.
fn names_an_autoscaler(key: &Key) -> bool {
    ["cluster-autoscaler", "karpenter"].iter().any(|name| key.name.contains(name))
}

/// Collects the cluster's own nodes, DaemonSets, metrics APIs and validating webhooks.
pub async fn residents(kube: &Kube) -> Result<Residents, KubeError> {
    let (nodes, sets, services, webhooks) = tokio::try_join!(
        foreign::<Node>(kube),
        foreign::<DaemonSet>(kube),
        foreign::<APIService>(kube),
        foreign::<ValidatingWebhookConfiguration>(kube)
    )?;
    let is_served = |api: &MetricsApi| {
        services.iter().any(|service| {
            service.name().split_once('.').is_some_and(|(_, group)| group == api.group())
        })
    };
    Ok(Residents {
        has_pods: true,
        webhooks: webhooks.iter().map(|configuration| configuration.id().to_owned()).collect(),
        nodes: nodes
            .iter()
            .map(|node| {
                node.labels().get(label::HOSTNAME).cloned().unwrap_or_else(|| node.name_any())
            })
            .collect(),
        node_labels: nodes.iter().map(|node| node.labels().clone()).collect(),
        daemons: sets.into_iter().filter_map(|set| set.spec?.template.spec).collect(),
        metrics_apis: MetricsApi::ALL.into_iter().filter(is_served).collect(),
    })
}
