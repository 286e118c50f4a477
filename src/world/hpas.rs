//! Making HPAs, and fitting their times to the scenario's pace.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::{Value, json};

use super::{StepError, StepResult, World};
use crate::{
    input::manifest::ObjectRef,
    k8s::{client::Target, hpa},
};

impl World {
    /// It is named after the object that it scales.
    pub async fn create_hpa(&mut self, scaled: &ObjectRef, mut spec: Value) -> StepResult {
        let (Target { resource, key }, _) = self.require(scaled).await?;
        if self.view().hpas.contains_key(&key) {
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
        self.pace_hpa(&target, &mut body, false);
        self.context
            .kube
            .apply("plimsoll", &target, body)
            .await
            .map(drop)
            .map_err(StepError::of_input)
    }

    /// An HPA would change its target for us.
    pub(super) async fn require_own_scale_target(
        &mut self,
        hpa: &Target,
        body: &Value,
    ) -> StepResult {
        let scaled = &body["spec"]["scaleTargetRef"];
        let Some(name) = scaled["name"]
            .as_str()
            .filter(|_| self.context.kube.is_guest && hpa.resource.kind == hpa::KIND)
        else {
            return Ok(());
        };
        let kind = scaled["kind"].as_str().unwrap_or("Deployment").to_owned();
        let target = self
            .locate_workload(&ObjectRef {
                kind,
                namespace: Some(hpa.key.namespace.clone()),
                name: name.to_owned(),
            })
            .await?;
        self.context.kube.require_ours(&target).await.map_err(StepError::of_input)
    }

    /// Any other kind is left as it is.
    pub(super) fn pace_hpa(&mut self, target: &Target, body: &mut Value, is_patch: bool) {
        let Some(spec) = body.get_mut("spec").filter(|_| target.resource.kind == hpa::KIND) else {
            return;
        };
        let has_behavior = self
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
        hpa::divide_times(spec, self.context.clock.pace().scale());
    }
}
