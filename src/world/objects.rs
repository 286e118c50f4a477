//! Objects of any kind: applying, patching, deleting and watching them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::{
    Api, Discovery,
    api::DeleteParams,
    core::{ApiResource, GroupVersion},
    discovery::Scope,
};
use serde_json::{Value, json};

use super::{StepError, StepResult, World};
use crate::{
    api::{
        kube::{KubeError, Target},
        metrics,
        mirror::Mirror,
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE},
        object::Key,
    },
    cluster::install_crd,
    record::Change,
};

const MACHINE_GROUPS: [&str; 3] = ["machine.openshift.io", "metal3.io", "autoscaling.openshift.io"];
const CRD: &str = "CustomResourceDefinition";

/// `Kind "name"` or `Kind "namespace/name"`.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub api_version: String,
    pub object: ObjectRef,
    pub body: Value,
}

impl Manifest {
    pub(super) fn of(target: &Target, spec: Value) -> Self {
        let namespace =
            Some(target.key.namespace.clone()).filter(|namespace| !namespace.is_empty());
        let object = ObjectRef {
            kind: target.resource.kind.clone(),
            namespace,
            name: target.key.name.clone(),
        };
        Self {
            api_version: target.resource.api_version.clone(),
            object,
            body: json!({"spec": spec}),
        }
    }
}

impl World {
    /// Finds the object's address, and from now on records all objects of its kind.
    pub async fn locate(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let discovery = Discovery::new(self.context.kube.client.clone())
            .exclude(&[metrics::GROUP])
            .run_aggregated()
            .await;
        let discovery =
            discovery.map_err(|error| KubeError::new("list the API's kinds".to_owned(), error))?;
        let mut groups = discovery.groups_alphabetical();
        // Where two groups have the kind, it is ours or the core's.
        groups.sort_by_key(|group| !MACHINE_GROUPS.contains(&group.name()));
        let mut kinds = groups.iter().flat_map(|group| group.resources_by_stability());
        let Some((resource, abilities)) = kinds.find(|(resource, _)| resource.kind == object.kind)
        else {
            return Err(StepError::Invalid(format!(
                "the cluster has no kind {}; check its spelling, or apply its CRD first",
                object.kind
            )));
        };
        self.address(resource, abilities.scope == Scope::Namespaced, object).await
    }

    async fn address(
        &mut self,
        resource: ApiResource,
        is_namespaced: bool,
        object: &ObjectRef,
    ) -> Result<Target, StepError> {
        let namespace = match &object.namespace {
            _ if !is_namespaced => "",
            Some(namespace) => namespace,
            None if MACHINE_GROUPS.contains(&resource.group.as_str()) => MACHINE_NAMESPACE,
            None => WORKLOAD_NAMESPACE,
        };
        if !self.named_kinds.contains_key(&resource.kind) {
            let (kube, kind) = (&self.context.kube, resource.kind.clone());
            let mirror = Mirror::start_with(
                kube,
                Api::all_with(kube.client.clone(), &resource),
                resource.clone(),
            )
            .await;
            let mirror = mirror.map_err(StepError::of_input)?;
            self.context
                .record
                .follow(&mirror, move |update| Change::Object { kind: kind.clone(), update });
            self.named_kinds.insert(resource.kind.clone(), mirror);
        }
        Ok(Target { resource, key: Key::new(namespace, &object.name) })
    }

    /// The inner error is the API server's answer to the manifest itself.
    pub async fn apply(&mut self, manifest: &Manifest) -> Result<Result<(), KubeError>, StepError> {
        let Manifest { api_version, object, body } = manifest;
        let unknown = || {
            StepError::Invalid(format!(
                "the cluster has no kind {} in {api_version}; check both, or apply its CRD first",
                object.kind
            ))
        };
        let version: GroupVersion = api_version.parse().map_err(|_| unknown())?;
        let path = if version.group.is_empty() {
            format!("/api/{api_version}")
        } else {
            format!("/apis/{api_version}")
        };
        let listed = match self.context.kube.get_path::<APIResourceList>(&path).await {
            Err(error) if error.code() == Some(404) => return Err(unknown()),
            listed => listed?.resources,
        };
        let found = listed
            .iter()
            .find(|found| found.kind == object.kind && !found.name.contains('/'))
            .ok_or_else(unknown)?;
        let resource =
            ApiResource::from_gvk_with_plural(&version.with_kind(&object.kind), &found.name);
        if matches!(object.kind.as_str(), "ClusterAutoscaler" | "MachineAutoscaler") {
            self.ensure_operator().await?;
        }
        let target = self.address(resource, found.namespaced, object).await?;

        let kube = &self.context.kube;
        Ok(match object.kind.as_str() {
            CRD => install_crd(kube, &object.name, body.clone()).await,
            _ => kube.apply("plimsoll", &target, body.clone()).await.map(drop),
        })
    }

    pub async fn apply_all(&mut self, manifests: &[Manifest]) -> StepResult {
        for manifest in manifests {
            self.apply(manifest).await?.map_err(StepError::of_input)?;
        }
        if manifests.iter().any(|manifest| manifest.object.kind == CRD) {
            self.cluster.restart_controllers().await?;
        }
        Ok(())
    }

    pub async fn patch(&mut self, object: &ObjectRef, patch: Value) -> StepResult {
        let target = self.locate(object).await?;
        self.context
            .kube
            .merge(&target, patch)
            .await
            .map(drop)
            .map_err(|error| of_existing(&target, error))
    }

    pub async fn delete(&mut self, object: &ObjectRef, params: &DeleteParams) -> StepResult {
        let target = self.locate(object).await?;
        self.context.kube.delete(&target, params).await.map_err(|error| of_existing(&target, error))
    }
}

fn of_existing(target: &Target, error: KubeError) -> StepError {
    match error.code() {
        Some(404) => StepError::missing(format!("there is no {target}")),
        _ => StepError::of_input(error),
    }
}
