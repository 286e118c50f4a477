//! Making the API server misbehave towards the subject's components.

use std::{sync::Arc, time::Duration};

use crate::{
    gateway::{Calls, Misbehaviour, Resources, Rule, RuleId},
    record::Role,
    world::{Driver, StepError, StepResult, Testbed},
};

/// The components that a step is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Who {
    Role(Role),
    Component(String),
}

/// The handle for the API server.
pub struct ApiServer<'a> {
    pub(super) testbed: &'a Testbed,
    pub(super) driver: &'a mut Driver,
    /// Each rule so far, with the index of its step.
    pub(super) rules: &'a mut Vec<(usize, RuleId)>,
}

impl ApiServer<'_> {
    /// The names of the components.
    pub fn names(&self, who: &Who) -> Result<Vec<Arc<str>>, StepError> {
        let subject = &self.testbed.components.subject;
        match who {
            Who::Role(role) => Ok(subject.names_of(*role)),
            Who::Component(name) => match subject.role_of(name) {
                Some(role) if subject.is_deployed(role) => Err(StepError::Invalid(format!(
                    "the component \"{name}\" runs in a pod, whose calls do not pass the harness; \
                     run it as a program or an image"
                ))),
                Some(_) => Ok(vec![name.as_str().into()]),
                None => Err(StepError::Invalid(format!(
                    "the subject has no component \"{name}\"; name one of: {}",
                    Role::ALL.map(|role| subject.names_of(role).join(", ")).join(", ")
                ))),
            },
        }
    }

    /// Starts a misbehaviour that takes `count` calls, or lasts for `duration`, or else stands.
    pub async fn misbehave(
        &mut self,
        who: &Who,
        misbehaviour: Misbehaviour,
        calls: &Calls,
        (count, duration): (Option<u32>, Option<Duration>),
    ) -> StepResult {
        if let Resources::Named(resource) = &calls.resources {
            self.require_served(resource).await?;
        }
        let rules = self.testbed.gateway.rules.clone();
        let (components, autoscaler) =
            (self.names(who)?, self.names(&Who::Role(Role::Autoscaler))?);
        let id = rules.add(Rule {
            is_of_autoscaler: components.iter().any(|name| autoscaler.contains(name)),
            components,
            calls: calls.clone(),
            misbehaviour,
            count,
        });
        self.rules.push((self.driver.progress.step, id));
        if let Some(duration) = duration {
            let context = &self.testbed.context;
            let actor = context.clock.actor("the end of a misbehaviour");
            context.tasks.spawn(async move {
                actor.sleep(duration).await;
                rules.lift(id);
            });
        }
        Ok(())
    }

    pub fn behave(&self, who: &Who) -> StepResult {
        self.testbed.gateway.rules.lift_for(&self.names(who)?);
        Ok(())
    }

    /// Adds a remark for each misbehaviour that met no call, since a pass says nothing of it.
    pub fn remark_on_idle_rules(&mut self) {
        let idle =
            self.rules.iter().filter(|(_, id)| !self.testbed.gateway.rules.has_had_effect(*id));
        let remark = "no call was disrupted by this step";
        self.driver.progress.remarks.extend(idle.map(|(step, _)| (*step, remark.to_owned())));
    }

    /// A misspelt resource would disrupt nothing, and so let any subject pass.
    async fn require_served(&self, plural: &str) -> StepResult {
        if ["nodes", "pods"].contains(&plural) {
            return Ok(());
        }
        let served = self.testbed.kube().served_kinds().await?;
        if served.iter().any(|kind| kind.resource.plural == plural) {
            return Ok(());
        }
        Err(StepError::Invalid(format!(
            "the cluster has no resource \"{plural}\"; write it as `kubectl api-resources` does, \
             as in nodes or machinesets"
        )))
    }
}
