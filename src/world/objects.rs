//! Objects of any kind: applying, patching, deleting and watching them.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, Discovery,
    api::{ApiResource, DeleteParams, DynamicObject},
    discovery::Scope,
};
use serde_json::Value;

use super::{StepError, StepResult, World};
use crate::{
    cluster,
    cluster::Version,
    input::manifest::{CRD, MACHINE_GROUPS, Manifest, ObjectRef},
    k8s::{
        client::{KubeError, Target},
        metrics::MetricsApi,
        reflector::Reflector,
        tenancy,
    },
    record::Change,
    sim::Platform,
};

const AGGREGATED_DISCOVERY: Version = Version(30);

impl World {
    /// Finds the object's address, and from now on records all objects of its kind.
    pub async fn locate(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let discovery = Discovery::new(self.context.kube.client.clone())
            .exclude(&MetricsApi::ALL.map(MetricsApi::group));
        let discovery = if self.cluster.access().version >= Some(AGGREGATED_DISCOVERY) {
            discovery.run_aggregated().await
        } else {
            discovery.run().await
        };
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
        let target = object.target(resource, abilities.scope == Scope::Namespaced);
        self.follow_kind(&target).await?;
        Ok(target)
    }

    /// Like [`Self::locate`], but at no cost for a Deployment, and then only the view's own list has it.
    pub async fn locate_workload(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let deployments = ApiResource::erase::<Deployment>(&());
        if object.kind == deployments.kind {
            return Ok(object.target(deployments, true));
        }
        self.locate(object).await
    }

    /// A step that names what is not there fails.
    pub async fn require(&mut self, object: &ObjectRef) -> Result<(Target, Value), StepError> {
        let target = self.locate_workload(object).await?;
        self.context.kube.require_ours(&target).await.map_err(StepError::of_input)?;
        let found = self.context.kube.get(&target).await?;
        let found = found.ok_or_else(|| StepError::missing(format!("there is no {target}")))?;
        Ok((target, found))
    }

    async fn follow_kind(&mut self, Target { resource, .. }: &Target) -> StepResult {
        if !self.named_kinds.contains_key(&resource.kind) {
            let (kube, kind) = (&self.context.kube, resource.kind.clone());
            let reflector = Reflector::start_with(
                kube,
                Api::<DynamicObject>::all_with(kube.client.clone(), resource),
                resource.clone(),
            )
            .await;
            let reflector = reflector.map_err(StepError::of_input)?;
            let is_guest = kube.is_guest;
            self.context.record.follow(&reflector, move |mut update| {
                if is_guest {
                    tenancy::hide_reservation(&mut Arc::make_mut(&mut update.object).data);
                }
                Change::Object { kind: kind.clone(), update }
            });
            self.named_kinds.insert(resource.kind.clone(), reflector);
        }
        Ok(())
    }

    /// Fits what a scenario has spelt out to its clock and its cluster.
    pub(super) fn fit(&mut self, target: &Target, body: &mut Value, is_patch: bool) {
        self.context.record.conceal_in(&target.resource.kind, body);
        self.pace_hpa(target, body, is_patch);
        if self.context.kube.is_guest && !is_patch {
            tenancy::narrow_selector(&target.resource.kind, body);
        }
        self.cluster.access().residents.confine(&target.resource.kind, body, is_patch);
    }

    /// The inner error is the API server's answer to the manifest itself.
    pub async fn apply(&mut self, manifest: &Manifest) -> Result<Result<(), KubeError>, StepError> {
        let (target, manifest) = self.make_ready(manifest).await?;
        Ok(cluster::apply(&self.context.kube, &target, &manifest).await)
    }

    /// Like [`Self::apply`], but stores nothing, and returns the warnings.
    pub async fn dry_run(
        &mut self,
        manifest: &Manifest,
    ) -> Result<Result<Vec<String>, KubeError>, StepError> {
        let (target, manifest) = self.make_ready(manifest).await?;
        Ok(self.context.kube.dry_run("plimsoll", &target, manifest.body).await)
    }

    async fn make_ready(&mut self, manifest: &Manifest) -> Result<(Target, Manifest), StepError> {
        let target = manifest
            .target(&self.context.kube)
            .await?
            .ok_or_else(|| StepError::Invalid(manifest.unknown_kind()))?;
        if manifest.is_for_operator() {
            self.ensure_operator().await?;
        }
        self.follow_kind(&target).await?;
        self.require_own_scale_target(&target, &manifest.body).await?;
        let mut manifest = manifest.clone();
        self.fit(&target, &mut manifest.body, false);
        Ok((target, manifest))
    }

    pub async fn apply_all(&mut self, manifests: &[Manifest]) -> StepResult {
        let has_crd = manifests.iter().any(|manifest| manifest.object.kind == CRD);
        if has_crd && !self.view().hpas.is_empty() {
            let why = "a CRD restarts the controllers, so the HPAs would forget their history; move this step up";
            return Err(StepError::Invalid(why.to_owned()));
        }
        // The operator reads the platform once, and one of these manifests may start it.
        if let Some(platform) =
            manifests.iter().find_map(platform_of).filter(|_| self.platform.is_none())
        {
            self.set_platform(platform).await?;
        }
        for manifest in manifests {
            self.require_ties(manifest).await?;
            self.apply(manifest).await?.map_err(StepError::of_input)?;
        }
        if has_crd {
            self.cluster.restart_controllers().await?;
        }
        Ok(())
    }

    pub async fn patch(&mut self, object: &ObjectRef, mut patch: Value) -> StepResult {
        let target = self.locate(object).await?;
        self.context.kube.require_ours(&target).await.map_err(StepError::of_input)?;
        self.require_own_scale_target(&target, &patch).await?;
        self.fit(&target, &mut patch, true);
        self.context
            .kube
            .merge(&target, patch)
            .await
            .map(drop)
            .map_err(|error| of_existing(&target, error))
    }

    pub async fn delete(&mut self, object: &ObjectRef, params: &DeleteParams) -> StepResult {
        let target = self.locate(object).await?;
        self.context.kube.require_ours(&target).await.map_err(StepError::of_input)?;
        self.context.kube.delete(&target, params).await.map_err(|error| of_existing(&target, error))
    }
}

/// The platform that a MachineSet's provider spec is for, if that is not just any cloud.
fn platform_of(manifest: &Manifest) -> Option<Platform> {
    let provider_spec = manifest.body.pointer("/spec/template/spec/providerSpec/value")?;
    Some(Platform::of_provider_spec(provider_spec)).filter(|it| *it != Platform::Generic)
}

fn of_existing(target: &Target, error: KubeError) -> StepError {
    match error.code() {
        Some(404) => StepError::missing(format!("there is no {target}")),
        _ => StepError::of_input(error),
    }
}
