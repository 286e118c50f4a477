//! MachineSets as node groups.

use std::{error::Error, str::FromStr, sync::Arc};

use serde_json::json;

use super::{NodeNames, ProviderError, advertised};
use crate::{
    api::{
        kube::{Kube, Target},
        machine::{Machine, MachineSet, Phase},
        mirror::Mirror,
        names::{GPU_RESOURCE, annotation},
        node::{parse_labels, parse_taints},
        object::{Labels, Object},
        quantity::{Amount, Resources},
    },
    builtin::{
        Environment, Log,
        autoscaler::snapshot::{Group, Instance, InstanceState, Machinery},
    },
    clock::Clock,
};

type Unreadable = Box<dyn Error>;

pub struct MachineApi {
    kube: Kube,
    clock: Clock,
    log: Log,
    sets: Mirror<MachineSet>,
    machines: Mirror<Machine>,
}

impl MachineApi {
    pub async fn start(env: &Environment) -> Result<Self, ProviderError> {
        let (sets, machines) =
            tokio::try_join!(Mirror::start(&env.kube), Mirror::start(&env.kube))?;
        Ok(Self {
            kube: env.kube.clone(),
            clock: env.actor.clock().clone(),
            log: env.log.clone(),
            sets,
            machines,
        })
    }

    pub fn groups(&self, nodes: &NodeNames<'_>) -> Vec<Group> {
        let machines = self.machines.all();
        let read = |set: &Arc<MachineSet>| {
            let group = group(set, &machines, nodes);
            group
                .inspect_err(|error| self.log.error(format!("Ignoring {}: {error}", id(set))))
                .ok()?
        };
        self.sets.all().iter().filter(|set| !set.is_deleting()).filter_map(read).collect()
    }

    pub async fn set_size(&self, group: &str, size: u32) -> Result<(), ProviderError> {
        self.kube.scale(&Target::of(&*self.set(group)?), size).await?;
        Ok(())
    }

    pub async fn remove(&self, group: &str, instances: &[String]) -> Result<(), ProviderError> {
        let set = self.set(group)?;
        let now = self.clock.timestamp().to_string();
        let marks: Labels =
            annotation::DELETE_MACHINE.iter().map(|key| ((*key).to_owned(), now.clone())).collect();
        for name in instances {
            self.kube
                .merge(
                    &Target::new::<Machine>(set.ns(), name),
                    json!({"metadata": {"annotations": marks}}),
                )
                .await?;
        }
        self.set_size(group, set.spec.replicas.saturating_sub(instances.len() as u32)).await
    }

    fn set(&self, group: &str) -> Result<Arc<MachineSet>, ProviderError> {
        self.sets
            .all()
            .into_iter()
            .find(|set| id(set) == group)
            .ok_or_else(|| ProviderError::Gone(group.to_owned()))
    }
}

fn id(set: &MachineSet) -> String {
    format!("MachineSet/{}", set.key())
}

/// `None` for a set without bounds, which is not ours to scale.
fn group(
    set: &MachineSet,
    machines: &[Arc<Machine>],
    nodes: &NodeNames<'_>,
) -> Result<Option<Group>, Unreadable> {
    let (Some(min), Some(max)) =
        (read(set, annotation::MIN_SIZE)?, read(set, annotation::MAX_SIZE)?)
    else {
        return Ok(None);
    };
    if max < min {
        return Err(format!("its maximum {max} is below its minimum {min}").into());
    }
    let instances =
        machines.iter().filter(|machine| machine.is_owned_by(set)).map(|machine| Instance {
            id: machine.name().to_owned(),
            node: machine
                .spec
                .provider_id
                .as_deref()
                .and_then(|id| nodes.get(id))
                .map(|name| (*name).to_owned()),
            state: match machine.phase() {
                _ if machine.is_deleting() => InstanceState::Deleting,
                Some(Phase::Failed) => {
                    InstanceState::Failed(machine.error_message().unwrap_or_default().to_owned())
                }
                _ => InstanceState::Live,
            },
        });
    Ok(Some(Group {
        id: id(set),
        min,
        max,
        target: set.spec.replicas,
        instances: instances.collect(),
        advertised: template(set)?,
    }))
}

fn template(set: &MachineSet) -> Result<Option<Machinery>, Unreadable> {
    let amount = |key| read::<Amount>(set, key);
    let legacy_memory = read::<u32>(set, annotation::LEGACY_MEMORY_MIB)?
        .map(|mib| Amount::whole(i64::from(mib) << 20));
    let amounts = [
        ("cpu", amount(annotation::CAPACITY_CPU)?.or(amount(annotation::LEGACY_CPU)?)),
        ("memory", amount(annotation::CAPACITY_MEMORY)?.or(legacy_memory)),
        ("pods", amount(annotation::CAPACITY_PODS)?),
        (
            set.annotation(annotation::CAPACITY_GPU_TYPE).unwrap_or(GPU_RESOURCE),
            amount(annotation::CAPACITY_GPUS)?.or(amount(annotation::LEGACY_GPUS)?),
        ),
    ];
    let capacity: Resources =
        amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?))).collect();

    let spec = &set.spec.template.spec;
    let mut labels = spec.metadata.labels.clone();
    labels.extend(parse_labels(set.annotation(annotation::CAPACITY_LABELS).unwrap_or_default())?);
    let taints = [
        spec.taints.clone(),
        parse_taints(set.annotation(annotation::CAPACITY_TAINTS).unwrap_or_default())?,
    ];
    Ok(advertised(capacity, labels, taints.concat()))
}

fn read<T: FromStr>(set: &MachineSet, key: &str) -> Result<Option<T>, String> {
    let parse = |text: &str| {
        text.parse().map_err(|_| format!("its annotation {key} has the malformed value \"{text}\""))
    };
    set.annotation(key).map(parse).transpose()
}
