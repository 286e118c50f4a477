//! Starting the autoscaler, directly or through its operator.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::{
    Failure, FailureKind, StepError, StepResult, World,
    judge::{Reading, State},
};
use crate::{
    input::manifest::Manifest,
    k8s::{
        client::Target,
        crds::{
            autoscaling::{CLUSTER_AUTOSCALER_NAME, ClusterAutoscaler, MachineAutoscaler},
            machine::MachineSet,
        },
        names::{MACHINE_NAMESPACE, annotation},
    },
    record::{Group, Role},
    sim::Platform,
    subject::{Provider, Setting},
};

const VERBOSITY: u32 = 4;

/// How the autoscaler was started, and so how it learns the MachineSets' bounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Management {
    Direct,
    Operator,
}

impl World {
    fn providers_of_groups(&mut self) -> BTreeSet<Provider> {
        let mut providers = self.providers_in_use.clone();
        if self.view().groups().any(|group| matches!(group, Group::Machines(_))) {
            providers.insert(Provider::MachineApi);
        }
        providers
    }

    /// An autoscaler that runs for another provider would never see the groups of this one.
    pub(super) fn require_managed(&mut self, provider: Provider) -> StepResult {
        let running = match self.management {
            None => provider,
            Some(Management::Operator) => Provider::MachineApi,
            Some(Management::Direct) => {
                self.providers_of_groups().pop_first().unwrap_or(self.provider)
            }
        };
        (running == provider).then_some(()).ok_or_else(|| {
            StepError::Invalid(format!(
                "the autoscaler is running for the provider {running}, and would not see these \
                 groups; make the groups of one provider, and then start it"
            ))
        })
    }

    pub async fn start_autoscaler(&mut self, settings: &[Setting]) -> StepResult {
        let mut providers = self.providers_of_groups();
        let provider = providers.pop_first().unwrap_or(self.provider);
        if !providers.is_empty() {
            return Err(StepError::Invalid(
                "an autoscaler has one provider; use MachineSets or auto scaling groups, not both"
                    .to_owned(),
            ));
        }
        self.intervene(async |world| world.manage(Management::Direct).await).await?;

        let verbosity = Setting::new("v", &VERBOSITY.to_string());
        let verbosity =
            settings.iter().all(|setting| setting.name != verbosity.name).then_some(verbosity);
        self.components.start_autoscaler(provider, &[verbosity.as_slice(), settings].concat());
        self.await_autoscaler().await
    }

    pub async fn create_cluster_autoscaler(&mut self, mut spec: Value) -> StepResult {
        if self.view().groups().any(|group| matches!(group, Group::Aws(_))) {
            return Err(StepError::Invalid(
                "the operator manages MachineSets only; \
                 use `the autoscaler is running` with auto scaling groups"
                    .to_owned(),
            ));
        }
        let crd = self
            .components
            .subject
            .manifests
            .iter()
            .find(|m| m.body["spec"]["names"]["kind"] == "ClusterAutoscaler");
        let (is_vendors, has_verbosity) =
            (crd.is_some(), crd.is_none_or(|crd| crd.body.to_string().contains("logVerbosity")));
        if has_verbosity && spec["logVerbosity"].is_null() {
            spec["logVerbosity"] = json!(VERBOSITY);
        }
        let target = Target::new::<ClusterAutoscaler>("", CLUSTER_AUTOSCALER_NAME);
        match self.apply(&Manifest::with_spec(&target, spec)).await?.map_err(StepError::of_input) {
            Err(StepError::Invalid(why)) if is_vendors => {
                return Err(Failure::new(
                    FailureKind::SetUp,
                    "that the subject's CRD takes this spec",
                    why,
                )
                .into());
            }
            result => result?,
        }
        self.manage(Management::Operator).await?;
        self.await_autoscaler().await
    }

    pub async fn restart_autoscaler(&mut self) -> StepResult {
        if !self.components.restart_autoscaler() {
            return Err(StepError::missing("no autoscaler is running".to_owned()));
        }
        self.await_autoscaler().await
    }

    pub async fn start_operator_with_webhooks(&mut self) -> StepResult {
        self.require_no_operator()?;
        self.set_platform(self.platform.unwrap_or(Platform::Generic)).await?;
        Ok(self.components.start_operator_with_webhooks().await?)
    }

    pub(super) fn require_no_operator(&self) -> StepResult {
        match self.components.has_operator() {
            true => Err(StepError::Invalid(
                "the operator has already started; move this step up".to_owned(),
            )),
            false => Ok(()),
        }
    }

    pub async fn ensure_operator(&mut self) -> StepResult {
        self.set_platform(self.platform.unwrap_or(Platform::Generic)).await?;
        self.components.ensure_operator().await;
        Ok(())
    }

    /// Ends when an autoscaler is ready, and no rollout is about to replace it.
    async fn await_autoscaler(&mut self) -> StepResult {
        let subject = &self.components.subject;
        if self.management == Some(Management::Operator) && subject.manual.contains(&Role::Operator)
        {
            return Ok(());
        }
        // There is no telling when a program is done, and some write a second revision at once.
        let may_revise =
            self.management == Some(Management::Operator) && subject.is_external(Role::Operator);
        let state = State::new("that the autoscaler runs", |view| {
            let holds = view.autoscaler_args.is_some();
            Ok(Reading {
                holds,
                seen: if holds { "it runs" } else { "no autoscaler is running" }.to_owned(),
            })
        });
        loop {
            self.await_state(&state).await?;
            let (args, began) = (self.view().autoscaler_args.clone(), self.now());
            self.components.ready(Role::Autoscaler).await;
            if may_revise {
                self.advance_to(began + self.hold_of(Duration::ZERO)).await?;
            }
            self.settle().await?;
            if self.view().autoscaler_args == args {
                return Ok(());
            }
        }
    }

    async fn manage(&mut self, management: Management) -> StepResult {
        if self.management.replace(management).is_some_and(|earlier| earlier != management) {
            return Err(StepError::Invalid(
                "start the autoscaler either directly or through a ClusterAutoscaler, not both"
                    .to_owned(),
            ));
        }
        for (group, (min, max)) in self.bounds.clone() {
            if self.view().group(&group).is_ok() {
                self.publish_bounds(&group, min, max).await?;
            }
        }
        Ok(())
    }

    /// With an operator the harness leaves the annotations alone: writing them is its job.
    pub(super) async fn publish_bounds(&mut self, group: &str, min: u32, max: u32) -> StepResult {
        let set = Target::new::<MachineSet>(MACHINE_NAMESPACE, group);
        match self.management {
            None => {}
            Some(Management::Direct) => {
                let annotations = json!({
                    annotation::MIN_SIZE: min.to_string(),
                    annotation::MAX_SIZE: max.to_string(),
                });
                self.context
                    .kube
                    .merge(&set, json!({"metadata": {"annotations": annotations}}))
                    .await?;
            }
            Some(Management::Operator) => {
                let scaled = json!({
                    "apiVersion": set.resource.api_version,
                    "kind": set.resource.kind,
                    "name": group,
                });
                let spec =
                    json!({"minReplicas": min, "maxReplicas": max, "scaleTargetRef": scaled});
                let target = Target::new::<MachineAutoscaler>(MACHINE_NAMESPACE, group);
                self.apply(&Manifest::with_spec(&target, spec))
                    .await?
                    .map_err(StepError::of_input)?;
            }
        }
        Ok(())
    }
}
