//! Making HPAs, and fitting their times to the scenario's pace.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::{Value, json};

use super::{StepError, StepResult};
use crate::{
    input::manifest::ObjectRef,
    k8s::{client::Target, hpa, kinds::GroupKind},
    world::objects::Objects,
};

/// The handle for HorizontalPodAutoscalers.
pub struct Hpas<'a> {
    pub(super) objects: Objects<'a>,
}

impl Hpas<'_> {
    /// Makes an HPA that is named after the object that it scales.
    pub async fn create(&mut self, scaled: &ObjectRef, mut spec: Value) -> StepResult {
        let (Target { resource, key }, _) = self.objects.require(scaled).await?;
        if self.objects.driver.view().hpas.contains_key(&key) {
            return Err(StepError::Invalid(format!(
                "HPA \"{key}\" exists already; patch it, or delete it first"
            )));
        }
        spec["scaleTargetRef"] =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": key.name});
        let (target, mut body) = (
            Target::new::<HorizontalPodAutoscaler>(&key.namespace, &key.name),
            json!({"spec": spec}),
        );
        self.objects.scale_hpa_times(&target, &mut body, false);
        self.objects
            .testbed
            .context
            .kube
            .apply("plimsoll", &target, body)
            .await
            .map(drop)
            .map_err(StepError::from_scenario_write)
    }
}

impl Objects<'_> {
    /// Refuses an HPA whose target belongs to a guest cluster, and not to the scenario.
    pub(super) async fn require_own_scale_target(
        &mut self,
        hpa: &Target,
        body: &Value,
    ) -> StepResult {
        let scaled = &body["spec"]["scaleTargetRef"];
        let is_checked = self.testbed.kube().is_guest && hpa.kind().is::<HorizontalPodAutoscaler>();
        let Some(name) = scaled["name"].as_str().filter(|_| is_checked) else { return Ok(()) };
        let (kind, namespace) =
            (scaled["kind"].as_str().unwrap_or("Deployment"), &hpa.key.namespace);
        let scaled = match scaled["apiVersion"].as_str() {
            Some(version) => ObjectRef::of(
                GroupKind::from_api_version(version, kind),
                Some(namespace.clone()),
                name.to_owned(),
            ),
            None => ObjectRef::new(kind, Some(namespace), name),
        };
        let target = self.locate_workload(&scaled).await?;
        self.testbed.kube().require_ours(&target).await.map_err(StepError::from_scenario_write)
    }

    /// Divides the times in an HPA's `behavior` by the time scale. Any other kind is left as it is.
    pub(super) fn scale_hpa_times(&mut self, target: &Target, body: &mut Value, is_patch: bool) {
        let Some(spec) =
            body.get_mut("spec").filter(|_| target.kind().is::<HorizontalPodAutoscaler>())
        else {
            return;
        };
        let has_behavior = self
            .driver
            .view()
            .hpas
            .get(&target.key)
            .and_then(|hpa| hpa.spec.as_ref())
            .is_some_and(|spec| spec.behavior.is_some());
        let drops = |path| spec.pointer(path).is_some_and(Value::is_null);
        if !(is_patch && has_behavior)
            || drops("/behavior/scaleUp")
            || drops("/behavior/scaleUp/policies")
        {
            hpa::spell_out_defaults(spec);
        }
        hpa::divide_times(spec, self.testbed.context.clock.pace().scale());
    }
}
