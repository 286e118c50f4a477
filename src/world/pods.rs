//! Choosing pods, and scripting what they do.

use std::{collections::HashSet, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{StepError, StepResult};
use crate::{
    input::manifest::ObjectRef,
    k8s::{
        object::Object,
        pod::{PodExt, PodSet},
        selector,
    },
    sim::kubelet::{Effect, Rule},
    world::objects::Objects,
};

/// Pods as a step names them.
#[derive(Clone, Debug)]
pub enum PodChoice {
    /// All pods of this workload, or this one Pod.
    All(ObjectRef),
    /// This many pods of the workload, from among those that no earlier step has picked.
    Pick(u32, ObjectRef),
    /// The pods that were picked last.
    LastPicked,
}

/// The pods that a [`PodChoice`] has been resolved to.
#[derive(Clone)]
pub struct ChosenPods {
    pub pods: PodSet,
    /// What messages call these pods.
    pub name: String,
    /// The names of the pods' containers, with the init containers last.
    pub containers: Vec<String>,
    /// The names of the init containers that are not sidecars, and so end at once.
    pub short_lived: Vec<String>,
}

/// The pods that steps have picked.
#[derive(Default)]
pub struct Picks {
    /// The uids of all pods that have been picked so far.
    ever: HashSet<String>,
    /// The pods that `that pod` and `those pods` now stand for.
    last: Option<ChosenPods>,
}

impl ChosenPods {
    pub fn require_container(&self, name: &str) -> StepResult {
        if self.containers.iter().any(|own| own == name) {
            return Ok(());
        }
        Err(StepError::Invalid(format!(
            "{} has no container \"{name}\"; name one of: {}",
            self.name,
            self.containers.join(", ")
        )))
    }
}

/// The handle for pods.
pub struct Pods<'a> {
    pub(super) objects: Objects<'a>,
    pub(super) picks: &'a mut Picks,
}

impl Pods<'_> {
    /// Resolves a step's choice to pods, and remembers any that it newly picks.
    pub async fn choose(&mut self, choice: &PodChoice) -> Result<ChosenPods, StepError> {
        self.choose_by(choice, false).await
    }

    /// A workload's pods are those that its selector matches, as they are for its HPA, unless they
    /// are to be chosen `by_owner`.
    async fn choose_by(
        &mut self,
        choice: &PodChoice,
        by_owner: bool,
    ) -> Result<ChosenPods, StepError> {
        let (count, object) = match choice {
            PodChoice::All(object) => return self.pods_of(object, by_owner).await,
            PodChoice::Pick(count, object) => (*count as usize, object),
            PodChoice::LastPicked => {
                let advice = "no pods have been picked; name some first, as in `1 pod of deployment \"web\"`";
                return self
                    .picks
                    .last
                    .clone()
                    .ok_or_else(|| StepError::Invalid(advice.to_owned()));
            }
        };
        let all = self.pods_of(object, by_owner).await?;
        let mut uids = self.uids_in(&all.pods);
        uids.retain(|uid| !self.picks.ever.contains(uid));
        if uids.len() < count {
            return Err(StepError::missing(format!(
                "{} has {} pods that no step has picked",
                all.name,
                uids.len()
            )));
        }
        uids.truncate(count);
        self.picks.ever.extend(uids.clone());
        let chosen = ChosenPods {
            pods: PodSet::These(uids.into_iter().collect()),
            name: format!("the chosen part of {}", all.name),
            ..all
        };
        Ok(self.picks.last.insert(chosen).clone())
    }

    /// The uids of the pods in `set`: running pods first, and then by age, oldest first.
    fn uids_in(&mut self, set: &PodSet) -> Vec<String> {
        let mut pods: Vec<_> = self.objects.driver.view().pods_in(set).collect();
        pods.sort_by_key(|pod| (!pod.is_running(), pod.metadata.creation_timestamp.clone()));
        pods.iter().map(|pod| pod.id().to_owned()).collect()
    }

    async fn pods_of(
        &mut self,
        object: &ObjectRef,
        by_owner: bool,
    ) -> Result<ChosenPods, StepError> {
        let (target, found) = self.objects.require(object).await?;
        let (pods, spec) = if object.kind == "Pod" {
            let uid = found["metadata"]["uid"].as_str().unwrap_or_default();
            (PodSet::These([uid.to_owned()].into()), &found["spec"])
        } else if by_owner || object.kind == "CronJob" {
            let workload = self.objects.driver.view().workload(&target.kind(), &target.key);
            let maker = found.pointer("/spec/jobTemplate").unwrap_or(&found);
            (
                PodSet::Owned(workload.map_err(StepError::missing)?),
                &maker["spec"]["template"]["spec"],
            )
        } else {
            let selector = selector::of_workload(&found["spec"]["selector"]).ok_or_else(|| {
                StepError::Invalid(format!(
                    "{target} has no `spec.selector`; name a workload or a Pod"
                ))
            })?;
            (
                PodSet::Selected { namespace: target.key.namespace.clone(), selector },
                &found["spec"]["template"]["spec"],
            )
        };
        let containers = ["containers", "initContainers"]
            .iter()
            .filter_map(|list| spec[list].as_array())
            .flatten();
        let name = |container: &Value| Some(container["name"].as_str()?.to_owned());
        let init = spec["initContainers"].as_array().into_iter().flatten();
        Ok(ChosenPods {
            pods,
            name: format!("{} \"{}\"", object.kind, object.name),
            containers: containers.filter_map(name).collect(),
            short_lived: init
                .filter(|init| init["restartPolicy"] != "Always")
                .filter_map(name)
                .collect(),
        })
    }

    /// Has the simulated kubelets apply each effect to the chosen pods after its delay. If no
    /// container is named, a CPU or memory load goes to the first, and any other effect to all.
    pub async fn script(
        &mut self,
        choice: &PodChoice,
        container: Option<&str>,
        effects: &[(Duration, Effect)],
    ) -> StepResult {
        let is_about_end = |(_, effect): &(_, Effect)| {
            matches!(effect, Effect::End(_) | Effect::EndAfter(..) | Effect::StopTime(_))
        };
        let chosen = self.choose_by(choice, effects.iter().any(is_about_end)).await?;
        container.map_or(Ok(()), |name| chosen.require_container(name))?;
        if let Some(name) =
            container.filter(|name| chosen.short_lived.iter().any(|own| own == name))
        {
            return Err(StepError::Invalid(format!(
                "the init container \"{name}\" ends at once; name one that keeps running"
            )));
        }
        let is_there = self
            .objects
            .driver
            .view()
            .pods()
            .any(|pod| chosen.pods.contains(pod) && !pod.is_finished());
        if matches!(chosen.pods, PodSet::These(_)) && !is_there {
            return Err(StepError::missing(format!("{} is gone", chosen.name)));
        }
        let now = self.objects.driver.now();
        for (delay, effect) in effects {
            let (mut pods, mut container) = (chosen.pods.clone(), container.map(str::to_owned));
            match effect {
                Effect::Cpu(_) | Effect::Memory(_) if container.is_none() => {
                    let lack = || {
                        StepError::Invalid(format!(
                            "{} has no pod template; name a workload that has",
                            chosen.name
                        ))
                    };
                    container = Some(chosen.containers.first().ok_or_else(lack)?.clone());
                }
                // These effects apply only to the pods that run now, and not to later ones.
                Effect::Restart | Effect::Ready(_) | Effect::End(_) => {
                    pods = self.running(&chosen, choice)?
                }
                _ => {}
            }
            self.objects.testbed.simulators.kubelets.add_rule(Rule {
                pods,
                container,
                effect: *effect,
                from: now + *delay,
            });
        }
        Ok(())
    }

    /// The chosen pods that run now. A step that counts its pods must get them all.
    fn running(&mut self, chosen: &ChosenPods, choice: &PodChoice) -> Result<PodSet, StepError> {
        let kubelets = &self.objects.testbed.simulators.kubelets;
        let view = self.objects.driver.view();
        let running: Vec<_> = view.pods_in(&chosen.pods).filter(|pod| pod.is_running()).collect();
        match (choice, running.len()) {
            (_, 0) => {
                return Err(StepError::missing(format!("{} has no running pods", chosen.name)));
            }
            (PodChoice::Pick(wanted, _), count) if count < *wanted as usize => {
                return Err(StepError::missing(format!(
                    "{} has only {count} running pods",
                    chosen.name
                )));
            }
            _ => {}
        }
        let is_dead = |pod: &&&Pod| pod.node_name().is_some_and(|node| kubelets.is_silent(node));
        if let Some(pod) = running.iter().find(is_dead) {
            return Err(StepError::Invalid(format!(
                "pod {} is on a dead node, whose kubelet can report nothing of it; move this step up",
                pod.name()
            )));
        }
        Ok(PodSet::These(running.iter().map(|pod| pod.id().to_owned()).collect()))
    }
}
