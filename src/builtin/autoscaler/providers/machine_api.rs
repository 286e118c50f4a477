//! The provider for OpenShift's Machine API, where each MachineSet is a node group.

use std::{collections::HashMap, fmt::Display, sync::Arc};

use kube::ResourceExt;
use serde_json::{Map, json};

use super::{ProviderError, advertised};
use crate::{
    builtin::{
        Environment, Fault, Faults, Log,
        autoscaler::{
            Discovery, Settings,
            fit::{AttachLimits, Equipment, Inventory, NodeShape},
            group::{Group, Instance, InstanceState, Overrides},
        },
    },
    k8s::{
        client::{Kube, KubeError, Target},
        crds::machine::{Machine, MachineSet, Phase},
        names::{GPU_RESOURCE, annotation, label},
        node::{parse_labels, parse_taints},
        object::Object,
        quantity::{Amount, Resources},
        reflector::Reflector,
    },
    time::Clock,
};

/// The driver that publishes a new node's GPUs as devices.
const DEVICE_DRIVER: &str = "capacity.cluster-autoscaler.kubernetes.io/dra-driver";
/// A new node's attach limits, as `DRIVER=COUNT,…`.
const ATTACH_LIMITS: &str = "capacity.cluster-autoscaler.kubernetes.io/csi-driver";
/// The most devices that are foreseen on a node, which is as many as one ResourceSlice holds.
const MAX_DEVICES: u32 = 128;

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
        discoveries.retain(|discovery| discovery.provider() == Some(settings.cloud_provider));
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
            let group = self.group(set, own);
            group
                .inspect_err(|why| self.log.error(format_args!("Ignoring {}: {why}", id(set))))
                .ok()?
        };
        let sets = self.sets.all();
        sets.iter()
            .filter(|set| !set.is_deleting() && self.discovers(set))
            .filter_map(read)
            .collect()
    }

    fn discovers(&self, set: &MachineSet) -> bool {
        let selects = |discovery: &Discovery| discovery.selects_machine_set(set.ns(), set.labels());
        self.discoveries.is_empty() || self.discoveries.iter().any(selects)
    }

    /// Reads a MachineSet as a node group. Returns `None` for a set without the minimum and maximum
    /// size annotations, which is not autoscaled.
    fn group(&self, set: &MachineSet, machines: &[&Machine]) -> Result<Option<Group>, String> {
        let bounds =
            (read(set, annotation::MIN_SIZE, count)?, read(set, annotation::MAX_SIZE, count)?);
        let (min, max) = match bounds {
            (None, None) => return Ok(None),
            (Some(min), Some(max)) if min <= max => (min, max),
            (Some(min), Some(max)) => {
                return Err(format!("its maximum {max} is below its minimum {min}; swap them"));
            }
            (None, _) => {
                return Err(format!("it has a maximum only; add {}", annotation::MIN_SIZE));
            }
            (_, None) => {
                return Err(format!("it has a minimum only; add {}", annotation::MAX_SIZE));
            }
        };
        let id = id(set);
        let advertised =
            template(set, self.default_arch.as_deref(), &self.faults).unwrap_or_else(|why| {
                self.log.error(format_args!("{id} cannot grow from zero: {why}"));
                None
            });
        let equipment = Arc::new(equipment(set).unwrap_or_else(|why| {
            self.log.error(format_args!("{id}: ignoring {why}"));
            Equipment::default()
        }));
        let mut overrides = Overrides::default();
        for (key, value) in set.annotations() {
            if let Some(Err(why)) =
                key.strip_prefix(annotation::OPTIONS).map(|name| overrides.set(name, value))
            {
                self.log.error(format_args!("{id}: ignoring its annotation {key}={value}: {why}"));
            }
        }
        let (target, instances) = (set.spec.replicas, instances(set, machines));
        Ok(Some(Group { id, min, max, target, instances, advertised, equipment, overrides }))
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

/// Describes a new node from the set's capacity annotations and its Machine template. Returns
/// `None` if the annotations do not give both CPU and memory.
fn template(
    set: &MachineSet,
    default_arch: Option<&str>,
    faults: &Faults,
) -> Result<Option<NodeShape>, String> {
    let amount = |key| read(set, key, str::parse::<Amount>);
    let legacy_memory = read(set, annotation::LEGACY_MEMORY_MIB, count)?
        .map(|mib| Amount::whole(i64::from(mib) << 20));
    let gpu_type = set.annotation(annotation::CAPACITY_GPU_TYPE).filter(|name| !name.is_empty());
    let amounts = [
        ("cpu", amount(annotation::CAPACITY_CPU)?.or(amount(annotation::LEGACY_CPU)?)),
        ("memory", amount(annotation::CAPACITY_MEMORY)?.or(legacy_memory)),
        ("pods", amount(annotation::CAPACITY_PODS)?.or(amount(annotation::LEGACY_PODS)?)),
        ("ephemeral-storage", amount(annotation::CAPACITY_DISK)?),
        (
            gpu_type.unwrap_or(GPU_RESOURCE),
            amount(annotation::CAPACITY_GPUS)?.or(amount(annotation::LEGACY_GPUS)?),
        ),
    ];
    let known = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
    let capacity: Resources = known.filter(|(_, amount)| *amount > Amount::ZERO).collect();

    let spec = &set.spec.template.spec;
    let (mut labels, mut taints) = (spec.metadata.labels.clone(), spec.taints.clone());
    if faults.has(Fault::TemplateTaintsIgnored) {
        taints.clear();
    }
    labels.extend(read(set, annotation::CAPACITY_LABELS, parse_labels)?.unwrap_or_default());
    if let Some(arch) = default_arch.filter(|_| !labels.contains_key(label::ARCH)) {
        labels.extend([label::ARCH, label::BETA_ARCH].map(|key| (key.into(), arch.into())));
    }
    taints.extend(read(set, annotation::CAPACITY_TAINTS, parse_taints)?.unwrap_or_default());
    Ok(advertised(capacity, labels, taints))
}

/// Describes a new node's attach limits and devices from the set's capacity annotations.
fn equipment(set: &MachineSet) -> Result<Equipment, String> {
    let limit = |item: &str| {
        let (driver, most) = item.split_once('=').ok_or("write DRIVER=COUNT")?;
        Ok((driver.trim().to_owned(), count(most.trim())? as usize))
    };
    let limits = |text: &str| -> Result<AttachLimits, String> {
        text.split(',').filter(|item| !item.trim().is_empty()).map(limit).collect()
    };
    let mut attach_limits = read(set, ATTACH_LIMITS, limits)?.unwrap_or_default();
    // A count of 0 says that the driver has no limit.
    attach_limits.retain(|_, most| *most > 0);
    let devices = match set.annotation(DEVICE_DRIVER).filter(|name| !name.is_empty()) {
        Some(driver) => {
            let gpus = read(set, annotation::CAPACITY_GPUS, count)?.unwrap_or_default();
            Inventory::of_unseen_gpus(driver, gpus.min(MAX_DEVICES) as usize)
        }
        None => Inventory::default(),
    };
    Ok(Equipment { attach_limits, devices })
}

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("\"{text}\" is not a count; write a whole number"))
}

/// Parses the set's annotation `key`. Returns `None` if the set does not have it.
fn read<T, E: Display>(
    set: &MachineSet,
    key: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    set.annotation(key).map(parse).transpose().map_err(|why| format!("its annotation {key}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(annotations: serde_json::Value) -> MachineSet {
        let mut set = MachineSet::new("a", Default::default());
        set.metadata.annotations = serde_json::from_value(annotations).unwrap();
        set
    }

    #[test]
    fn annotations_give_an_empty_sets_attach_limits_and_devices() {
        let set = annotated(json!({
            ATTACH_LIMITS: "disk=25, files=0", DEVICE_DRIVER: "gpu", annotation::CAPACITY_GPUS: "2",
        }));
        let Equipment { attach_limits, devices } = equipment(&set).unwrap();
        assert_eq!(attach_limits, [("disk".to_owned(), 25)].into());
        assert_eq!(devices.pools(), [("gpu", 1)].into());
        let error = equipment(&annotated(json!({ATTACH_LIMITS: "disk"}))).unwrap_err();
        assert!(error.contains(ATTACH_LIMITS) && error.contains("write DRIVER=COUNT"), "{error}");
    }
}
