//! Starting the operator, and describing the cluster's platform, which the operator reads once.

use std::sync::Arc;

use serde_json::json;

use crate::{
    k8s::{
        client::{FIELD_MANAGER, Kube, Target},
        crds::config::{INFRASTRUCTURE_NAME, Infrastructure},
    },
    sim::Platform,
    subject::Components,
    world::{Driver, StepError, StepResult, Testbed},
};

/// The handle for the operator, and for the cluster's platform.
pub struct Operator {
    kube: Kube,
    components: Arc<Components>,
    platform: Option<Platform>,
}

impl Operator {
    pub(super) fn new(testbed: &Testbed) -> Self {
        Self {
            kube: testbed.kube().clone(),
            components: testbed.components.clone(),
            platform: None,
        }
    }

    /// Starts the operator unless it has been started.
    pub async fn ensure_running(&mut self, driver: &mut Driver) -> StepResult {
        self.set_platform(self.platform.unwrap_or(Platform::Generic)).await?;
        driver.await_components(|all| async move { all.ensure_operator().await }).await
    }

    pub async fn start_with_webhooks(&mut self, driver: &mut Driver) -> StepResult {
        self.require_not_started()?;
        self.set_platform(self.platform.unwrap_or(Platform::Generic)).await?;
        Ok(driver
            .await_components(|all| async move { all.start_operator_with_webhooks().await })
            .await??)
    }

    /// The cluster's platform, once a step has decided it.
    pub(super) fn platform(&self) -> Option<Platform> {
        self.platform
    }

    /// Sets the cluster's platform. The generic platform can be replaced later, but no other can.
    pub(super) async fn set_platform(&mut self, platform: Platform) -> StepResult {
        match self.platform.replace(platform) {
            Some(earlier) if earlier == platform => Ok(()),
            Some(earlier) if earlier != Platform::Generic => Err(StepError::Invalid(format!(
                "a cluster has one platform, and this one is on {}; use a scenario of its own for {}",
                earlier.name(),
                platform.name()
            ))),
            _ => self.write_infrastructure(platform.name()).await,
        }
    }

    /// Writes any platform name for the operator to read. The simulated machines stay generic.
    pub async fn name_platform(&mut self, name: &str) -> StepResult {
        self.require_not_started()?;
        self.set_platform(Platform::Generic).await?;
        self.write_infrastructure(name).await
    }

    fn require_not_started(&self) -> StepResult {
        match self.components.has_operator() {
            true => Err(StepError::Invalid(
                "the operator has already started; move this step up".to_owned(),
            )),
            false => Ok(()),
        }
    }

    async fn write_infrastructure(&self, platform: &str) -> StepResult {
        let (target, platform) =
            (Target::new::<Infrastructure>("", INFRASTRUCTURE_NAME), json!({"type": platform}));
        self.kube
            .apply(FIELD_MANAGER, &target, json!({"spec": {"platformSpec": platform}}))
            .await?;
        self.kube.merge_status(&target, json!({"platformStatus": platform})).await?;
        Ok(())
    }
}
