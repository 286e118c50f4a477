//! Starting the autoscaler, directly or through its operator.

use std::sync::Arc;

use serde_json::{Value, json};

use super::groups::{Groups, Management};
use crate::{
    input::manifest::{Manifest, kind_defined_by},
    judge::{Failure, Reading, State, StepCheck},
    k8s::{
        client::Target,
        crds::autoscaling::{CLUSTER_AUTOSCALER_NAME, ClusterAutoscaler},
    },
    providers::Provider,
    record::Role,
    subject::{Components, Setting},
    world::{Driver, StepError, StepResult},
};

/// The verbosity at which upstream logs the lines that scenarios look for.
const VERBOSITY: u32 = 4;

/// The handle for the autoscaler.
pub struct Autoscaler<'a> {
    pub(super) groups: Groups<'a>,
    pub(super) components: Arc<Components>,
}

impl Autoscaler<'_> {
    /// Starts the autoscaler with no operator, for the provider of the groups made so far.
    pub async fn start(&mut self, settings: &[Setting]) -> StepResult {
        if let [first, second, ..] = Vec::from_iter(self.groups.providers())[..] {
            let (first, second) = (first.groups, second.groups);
            return Err(StepError::Invalid(format!(
                "an autoscaler has one provider; use {first} or {second}, not both"
            )));
        }
        let paused = self.driver().begin_action().await?;
        self.groups.manage(Management::Direct).await?;
        let provider = self.groups.first_provider();
        let of_objects =
            settings.iter().filter(|it| provider.object_settings.contains(&it.name.as_str()));
        let of_objects = of_objects.map(|it| (it.name.clone(), it.value.clone())).collect();
        self.groups.objects.testbed.providers.get(provider).apply_settings(&of_objects).await?;
        self.driver().end_action(paused).await?;
        let verbosity = Setting::new("v", &VERBOSITY.to_string());
        let verbosity =
            settings.iter().all(|setting| setting.name != verbosity.name).then_some(verbosity);
        self.components.start_autoscaler(provider, &[verbosity.as_slice(), settings].concat());
        self.await_running().await
    }

    /// Has the operator start the autoscaler, by making a ClusterAutoscaler with this `spec`.
    pub async fn start_through_operator(&mut self, mut spec: Value) -> StepResult {
        let managed = Provider::of_operator();
        if let Some(other) = self.groups.providers().into_iter().find(|it| *it != managed) {
            return Err(StepError::Invalid(format!(
                "the operator manages {} only; use `the autoscaler is running` with {}",
                managed.groups, other.groups
            )));
        }
        let mut manifests = self.components.subject.manifests.iter();
        let own_crd = manifests.find(|it| {
            kind_defined_by(&it.body).is_some_and(|kind| kind.is::<ClusterAutoscaler>())
        });
        if own_crd.is_none_or(|crd| has_spec_field(&crd.body, "logVerbosity"))
            && spec["logVerbosity"].is_null()
        {
            spec["logVerbosity"] = json!(VERBOSITY);
        }
        let manifest = Manifest::with_spec(
            &Target::new::<ClusterAutoscaler>("", CLUSTER_AUTOSCALER_NAME),
            spec,
        );
        match self.groups.objects.apply(&manifest).await?.map_err(StepError::from_scenario_write) {
            Err(StepError::Invalid(why)) if own_crd.is_some() => {
                return Err(Failure::new(
                    StepCheck::SetUp,
                    "that the subject's CRD takes this spec",
                    why,
                )
                .into());
            }
            result => result?,
        }
        self.groups.manage(Management::Operator).await?;
        self.await_running().await
    }

    pub async fn restart(&mut self) -> StepResult {
        if !self.components.restart_autoscaler() {
            return Err(StepError::missing("no autoscaler is running".to_owned()));
        }
        self.await_running().await
    }

    fn driver(&mut self) -> &mut Driver {
        self.groups.objects.driver
    }

    /// Returns when an autoscaler is ready, and no rollout is about to replace it.
    async fn await_running(&mut self) -> StepResult {
        let (subject, is_operated) =
            (&self.components.subject, self.groups.made.management == Some(Management::Operator));
        if is_operated && subject.manual.contains(&Role::Operator) {
            return Ok(());
        }
        // Nothing shows when a vendor's operator is done, and some write a second revision at once.
        let may_revise = is_operated && subject.is_external(Role::Operator);
        let state = State::new("that the autoscaler runs", |view| {
            let holds = view.autoscaler_args.is_some();
            Ok(Reading {
                holds,
                seen: if holds { "it runs" } else { "no autoscaler is running" }.to_owned(),
            })
        });
        let driver = &mut *self.groups.objects.driver;
        loop {
            driver.await_state(&state).await?;
            let (args, began) = (driver.view().autoscaler_args.clone(), driver.now());
            driver.await_ready(Role::Autoscaler).await?;
            if may_revise {
                driver.allow_reaction(began).await?;
            }
            driver.settle().await?;
            if driver.view().autoscaler_args == args {
                return Ok(());
            }
        }
    }
}

/// Whether any version of a CRD has this field in its `spec`.
fn has_spec_field(crd: &Value, field: &str) -> bool {
    let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    versions.any(|it| {
        it["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][field].is_object()
    })
}
