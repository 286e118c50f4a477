//! The provider for OpenShift's Machine API, where each MachineSet is a node group.

use std::{collections::HashMap, sync::Arc};

use kube::ResourceExt;
use serde_json::{Map, json};

use super::{
    ProviderError,
    annotations::{self, Keys, Template, count, gpu_resource, read},
};
use crate::{
    builtin::{
        Environment, Fault, Faults, Log,
        autoscaler::{
            Discovery, Settings,
            group::{Group, Instance, InstanceState},
        },
    },
    k8s::{
        client::{Kube, KubeError, Target},
        crds::machine::{Machine, MachineSet, Phase},
        names::annotation,
        object::Object,
        quantity::Amount,
        reflector::Reflector,
    },
    time::Clock,
};

const KEYS: Keys = Keys {
    min_size: annotation::MIN_SIZE,
    max_size: annotation::MAX_SIZE,
    options: annotation::OPTIONS,
};

pub struct MachineApi {
    kube: Kube,
    clock: Clock,
    log: Log,
    faults: Faults,
    sets: Reflector<MachineSet>,
    machines: Reflector<Machine>,
    /// The filters that select MachineSets. If there are none, every MachineSet with size bounds is
    /// a node group.
    discoveries: Vec<Discovery>,
    default_arch: Option<String>,
}

impl MachineApi {
    pub async fn start(env: &Environment, settings: &Settings) -> Result<Self, ProviderError> {
        let lighten = |mut machine: Machine| {
            (machine.metadata.managed_fields, machine.spec.provider_spec) = Default::default();
            machine
        };
        let (sets, machines) = tokio::try_join!(
            Reflector::start(&env.kube),
            Reflector::digesting(&env.kube, lighten)
        )?;
        let (kube, clock, log) = (env.kube.clone(), env.actor.clock().clone(), env.log.clone());
        let mut discoveries = settings.node_group_auto_discovery.clone();
        discoveries.retain(|discovery| discovery.applies_to(settings.cloud_provider));
        let default_arch = settings.scale_up_from_zero_default_arch.clone();
        let faults = env.faults.clone();
        Ok(Self { kube, clock, log, faults, sets, machines, discoveries, default_arch })
    }

    pub fn groups(&self) -> Vec<Group> {
        let (machines, mut by_owner) = (self.machines.all(), HashMap::<_, Vec<_>>::new());
        for machine in &machines {
            for owner in machine.owner_references() {
                by_owner.entry(owner.uid.as_str()).or_default().push(&**machine);
            }
        }
        let read = |set: &Arc<MachineSet>| {
            let own = by_owner.get(set.id()).map(Vec::as_slice).unwrap_or_default();
            self.group(set, own)
        };
        let sets = self.sets.all();
        sets.iter()
            .filter(|set| !set.is_deleting() && self.discovers(set))
            .filter_map(read)
            .collect()
    }

    fn discovers(&self, set: &MachineSet) -> bool {
        let selects = |discovery: &Discovery| discovery.selects(set.ns(), None, set.labels());
        self.discoveries.is_empty() || self.discoveries.iter().any(selects)
    }

    /// Reads a MachineSet as a node group, if it has usable bounds.
    fn group(&self, set: &MachineSet, machines: &[&Machine]) -> Option<Group> {
        let new_node = || {
            annotations::new_node(set, template(set, &self.faults)?, self.default_arch.as_deref())
        };
        let group = annotations::group(set, id(set), &KEYS, &self.log, new_node)?;
        Some(Group { target: set.spec.replicas, instances: instances(set, machines), ..group })
    }

    pub async fn set_size(&self, group: &str, size: u32) -> Result<(), ProviderError> {
        let mut patch = json!({"spec": {"replicas": size}});
        if self.faults.has(Fault::ScalePatchOmitsZero) && size == 0 {
            patch["spec"] = json!({});
        }
        self.kube.merge_subresource("scale", &Target::of(&*self.set(group)?), patch).await?;
        Ok(())
    }

    /// Marks the Machines for deletion, then lowers the replicas. A MachineSet that shrinks deletes
    /// its marked Machines first.
    pub async fn remove(&self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        let (set, now) = (self.set(group)?, self.clock.timestamp().to_string());
        let all = self.machines.all();
        let own: Vec<_> = all
            .iter()
            .map(Arc::as_ref)
            .filter(|m| m.is_owned_by(&*set) && !m.is_deleting())
            .collect();
        // Marks that a failed removal has left would let the set delete the wrong Machine.
        if !is_shrinking(&set, &own) {
            for stale in own.iter().filter(|m| has_our_marks(m) && !instances.contains(&m.name())) {
                self.mark(&set, stale.name(), None).await?;
            }
        }
        for name in instances {
            self.mark(&set, name, Some(&now)).await?;
        }
        self.set_size(group, set.spec.replicas.saturating_sub(instances.len() as u32)).await
    }

    /// Removes the deletion annotations that `remove` put on a Machine.
    pub async fn keep(&self, group: &str, instance: &str) -> Result<(), ProviderError> {
        let set = self.set(group)?;
        if self.machines.get(set.ns(), instance).is_some_and(|machine| has_our_marks(&machine)) {
            self.mark(&set, instance, None).await?;
        }
        Ok(())
    }

    /// Sets both of a Machine's deletion annotations to `value`, or removes them if it is `None`.
    async fn mark(
        &self,
        set: &MachineSet,
        machine: &str,
        value: Option<&str>,
    ) -> Result<(), KubeError> {
        let marks =
            Map::from_iter(annotation::DELETE_MACHINE.map(|key| (key.into(), json!(value))));
        let target = Target::new::<Machine>(set.ns(), machine);
        self.kube.merge(&target, json!({"metadata": {"annotations": marks}})).await.map(drop)
    }

    /// Finds the MachineSet whose group id is `group`.
    fn set(&self, group: &str) -> Result<Arc<MachineSet>, ProviderError> {
        let found = self.sets.all().into_iter().find(|set| id(set) == group);
        found.ok_or_else(|| ProviderError::Gone(group.to_owned()))
    }
}

/// The id of the MachineSet's node group.
fn id(set: &MachineSet) -> String {
    format!("MachineSet/{}", set.key())
}

/// Whether an autoscaler marked the Machine for deletion. An autoscaler sets both annotations, so a
/// single one was set by a person and is left alone.
fn has_our_marks(machine: &Machine) -> bool {
    annotation::DELETE_MACHINE.iter().all(|key| machine.annotation(key).is_some())
}

/// Whether the set has more Machines than replicas, not counting those already being deleted.
fn is_shrinking(set: &MachineSet, machines: &[&Machine]) -> bool {
    machines.iter().filter(|machine| !machine.is_deleting()).count() > set.spec.replicas as usize
}

fn instances(set: &MachineSet, machines: &[&Machine]) -> Vec<Instance> {
    // While the set has too many Machines, the marked ones are about to be deleted.
    let is_shrinking = is_shrinking(set, machines);
    let instance = |machine: &&Machine| {
        let state = match machine.phase() {
            _ if machine.is_deleting() || (is_shrinking && has_our_marks(machine)) => {
                InstanceState::Deleting
            }
            Some(Phase::Failed) => {
                InstanceState::Failed(machine.error_message().unwrap_or_default().to_owned())
            }
            _ => InstanceState::Live,
        };
        let node_name = machine.node_name().map(str::to_owned);
        Instance {
            node_name,
            ..Instance::new(machine.name().to_owned(), machine.spec.provider_id.clone(), state)
        }
    };
    machines.iter().map(instance).collect()
}

/// What the set's Machine template, and OpenShift's older annotations, tell of a new node.
fn template(set: &MachineSet, faults: &Faults) -> Result<Template, String> {
    let amount = |key| read(set, key, str::parse::<Amount>);
    let memory = read(set, annotation::LEGACY_MEMORY_MIB, count)?;
    let amounts = [
        ("cpu", amount(annotation::LEGACY_CPU)?),
        ("memory", memory.map(|mib| Amount::whole(i64::from(mib) << 20))),
        ("pods", amount(annotation::LEGACY_PODS)?),
        (gpu_resource(set), amount(annotation::LEGACY_GPUS)?),
    ];
    let capacity = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?))).collect();
    let spec = &set.spec.template.spec;
    let taints =
        if faults.has(Fault::TemplateTaintsIgnored) { Vec::new() } else { spec.taints.clone() };
    Ok(Template { capacity, labels: spec.metadata.labels.clone(), taints })
}
