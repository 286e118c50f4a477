//! Objects of any kind: applying, patching and deleting them.

mod locate;
mod references;
mod storage;

use kube::api::DeleteParams;
use serde_json::Value;

use super::{StepError, StepResult};
use crate::{
    cluster,
    input::manifest::{CRD, Manifest, ObjectRef},
    k8s::{
        client::{KubeError, Target},
        tenancy,
    },
    sim::Platform,
    world::{Driver, Operator, Testbed},
};

/// The kinds that a controller or a simulator must have answered before the next object is applied:
/// a quota refuses all pods until it has a status, and a new driver has no attach limit yet.
const PREREQUISITES: [&str; 3] = ["ResourceQuota", "StorageClass", "PersistentVolume"];

/// The handle for objects of any kind. The handles for particular kinds build on it.
pub struct Objects<'a> {
    pub(super) testbed: &'a Testbed,
    pub(super) driver: &'a mut Driver,
    pub(super) operator: &'a mut Operator,
}

impl Objects<'_> {
    /// Adapts an object or a patch from a scenario to this run: notes its secrets for redaction,
    /// scales an HPA's times, and keeps it apart from a guest cluster's own nodes and pods.
    pub(super) fn adapt_to_run(&mut self, target: &Target, body: &mut Value, is_patch: bool) {
        let kind = target.kind().to_string();
        self.testbed.context.record.conceal_in(&target.resource.kind, body);
        self.scale_hpa_times(target, body, is_patch);
        // A patch replaces a whole list of volumes, but only single fields of a claim.
        if !is_patch || !kind.starts_with("PersistentVolume") {
            self.adapt_storage(&kind, body);
        }
        if self.testbed.kube().is_guest && is_patch {
            tenancy::mark_ephemeral_claims(&kind, body, tenancy::HARNESS);
        }
        if self.testbed.kube().is_guest && !is_patch {
            tenancy::narrow_selector(&kind, body);
        }
        self.testbed.cluster.residents.confine(&kind, body, is_patch);
    }

    /// Applies a manifest. The inner error is the API server's answer to the manifest itself.
    pub async fn apply(&mut self, manifest: &Manifest) -> Result<Result<(), KubeError>, StepError> {
        let (target, manifest) = self.prepare(manifest).await?;
        self.free_volume_of(&manifest).await?;
        Ok(cluster::apply(self.testbed.kube(), &target, &manifest).await)
    }

    /// Like [`Self::apply`], but stores nothing, and returns the warnings.
    pub async fn dry_run(
        &mut self,
        manifest: &Manifest,
    ) -> Result<Result<Vec<String>, KubeError>, StepError> {
        let (target, manifest) = self.prepare(manifest).await?;
        Ok(self.testbed.kube().dry_run("plimsoll", &target, manifest.body).await)
    }

    /// Resolves and adapts a manifest, and starts the operator if the manifest is meant for it.
    pub(super) async fn prepare(
        &mut self,
        manifest: &Manifest,
    ) -> Result<(Target, Manifest), StepError> {
        let target = manifest
            .target(self.testbed.kube())
            .await?
            .ok_or_else(|| StepError::Invalid(manifest.unknown_kind()))?;
        if manifest.is_for_operator() {
            self.operator.ensure_running(self.driver).await?;
        }
        self.follow_kind_of(manifest, &target).await?;
        self.require_own_scale_target(&target, &manifest.body).await?;
        let mut manifest = manifest.clone();
        self.adapt_to_run(&target, &mut manifest.body, false);
        Ok((target, manifest))
    }

    pub async fn apply_all(&mut self, manifests: &[Manifest]) -> StepResult {
        let has_crd = manifests.iter().any(|manifest| manifest.object.kind == CRD);
        if has_crd && !self.driver.view().hpas.is_empty() {
            let why = "a CRD restarts the controllers, so the HPAs would forget their history; move this step up";
            return Err(StepError::Invalid(why.to_owned()));
        }
        // The operator reads the platform once, and one of these manifests may start it.
        if let Some(platform) =
            manifests.iter().find_map(platform_of).filter(|_| self.operator.platform().is_none())
        {
            self.operator.set_platform(platform).await?;
        }
        for (place, manifest) in manifests.iter().enumerate() {
            self.check_references(manifest).await?;
            self.apply(manifest).await?.map_err(StepError::from_scenario_write)?;
            let kind = &manifest.object.kind;
            let is_last_in_row = manifests.get(place + 1).is_none_or(|it| it.object.kind != *kind);
            if is_last_in_row && PREREQUISITES.contains(&kind.as_str()) {
                self.driver.settle().await?;
            }
        }
        if has_crd {
            self.testbed.restart_controllers().await?;
            self.driver.await_controllers(self.testbed).await?;
        }
        Ok(())
    }

    /// Locates an object that a step is about to change, which a guest cluster's own may not be.
    async fn locate_own(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let target = self.locate(object).await?;
        self.testbed.kube().require_ours(&target).await.map_err(StepError::from_scenario_write)?;
        Ok(target)
    }

    pub async fn patch(&mut self, object: &ObjectRef, mut patch: Value) -> StepResult {
        let target = self.locate_own(object).await?;
        self.require_own_scale_target(&target, &patch).await?;
        self.adapt_to_run(&target, &mut patch, true);
        self.testbed
            .kube()
            .merge(&target, patch)
            .await
            .map(drop)
            .map_err(|error| missing_or_input_error(&target, error))
    }

    /// Applies one merge patch to each of the objects.
    pub async fn patch_each(&self, targets: Vec<Target>, patch: &Value) -> StepResult {
        for target in targets {
            let mut patch = patch.clone();
            self.testbed.cluster.residents.confine(&target.kind().to_string(), &mut patch, true);
            self.testbed
                .kube()
                .merge(&target, patch)
                .await
                .map_err(StepError::from_scenario_write)?;
        }
        Ok(())
    }

    pub async fn delete(&mut self, object: &ObjectRef, params: &DeleteParams) -> StepResult {
        let target = self.locate_own(object).await?;
        self.testbed
            .kube()
            .delete(&target, params)
            .await
            .map_err(|error| missing_or_input_error(&target, error))
    }
}

/// The platform that a MachineSet's provider spec is for, unless that is the generic one.
fn platform_of(manifest: &Manifest) -> Option<Platform> {
    let provider_spec = manifest.body.pointer("/spec/template/spec/providerSpec/value")?;
    Some(Platform::of_provider_spec(provider_spec)).filter(|it| *it != Platform::Generic)
}

/// Converts the error of a write to an object that should exist. A 404 fails the step.
fn missing_or_input_error(target: &Target, error: KubeError) -> StepError {
    match error.code() {
        Some(404) => StepError::missing(format!("there is no {target}")),
        _ => StepError::from_scenario_write(error),
    }
}
