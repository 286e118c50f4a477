//! Making and changing node groups.

use k8s_openapi::api::core::v1::Taint;
use serde_json::json;

use super::{
    StepError, StepResult, World,
    cloud::auto_scaling_group,
    judge::{Reading, State},
};
use crate::{
    k8s::{
        client::Target,
        crds::{
            config::{INFRASTRUCTURE_NAME, Infrastructure},
            machine::MachineSet,
        },
        names::{GPU_RESOURCE, MACHINE_NAMESPACE, annotation, label},
        object::{Labels, Object, is_dns_name, labels},
        quantity::Amount,
        tenancy,
    },
    record::Group,
    sim::{Hardware, Hosts, Launch, NewHost, Platform, aws::Blueprint},
    subject::Provider,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    OnRunProvider,
    MachineSets(Platform),
    AutoScalingGroups,
}

/// One row of a group table.
#[derive(Clone, Debug)]
pub struct GroupSpec {
    pub name: String,
    pub size: u32,
    pub min: u32,
    pub max: u32,
    pub hardware: Hardware,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// These two are for auto scaling groups. The tags replace the usual ones.
    pub blueprint: Blueprint,
    pub tags: Option<Labels>,
}

impl World {
    /// Ends when the groups' first nodes are ready.
    pub async fn create_groups(&mut self, kind: GroupKind, specs: &[GroupSpec]) -> StepResult {
        let machine_platform = match (kind, self.provider) {
            (GroupKind::MachineSets(platform), _) => Some(platform),
            (GroupKind::OnRunProvider, Provider::MachineApi) => {
                Some(self.platform.unwrap_or(Platform::Generic))
            }
            _ => None,
        };
        let provider = match (machine_platform, kind) {
            (Some(_), _) => Provider::MachineApi,
            (None, GroupKind::OnRunProvider) => self.provider,
            (None, _) => Provider::Aws,
        };
        self.require_managed(provider)?;
        self.providers_in_use.insert(provider);
        let platform = machine_platform.unwrap_or(if provider == Provider::Aws {
            Platform::Aws
        } else {
            Platform::Generic
        });
        self.set_platform(platform).await?;
        for spec in specs {
            if self.view().group(&spec.name).is_ok() {
                return Err(StepError::Invalid(format!(
                    "there already is a node group \"{}\"; give this one another name",
                    spec.name
                )));
            }
            let mut spec = GroupSpec {
                hardware: Hardware { platform, ..spec.hardware.clone() },
                ..spec.clone()
            };
            if self.context.kube.is_guest {
                self.make_room_for_residents(&mut spec);
            }
            self.infra.launches.set(&spec.name, Launch::Existing);
            match machine_platform {
                Some(_) => self.create_machine_set(&spec).await?,
                None => self.infra.aws.create_group(auto_scaling_group(spec)),
            }
        }
        for spec in specs {
            self.await_first_nodes(spec).await?;
            if machine_platform.is_some() {
                self.set_bounds(&spec.name, spec.min, spec.max).await?;
            }
        }
        Ok(())
    }

    /// What the table says is what the scenario's pods get. Templates have the label and the
    /// taint that its nodes will.
    fn make_room_for_residents(&self, spec: &mut GroupSpec) {
        spec.labels.insert(tenancy::LABEL.to_owned(), tenancy::HARNESS.to_owned());
        spec.taints.push(tenancy::node_taint());
        let labels = spec.hardware.node_labels().into_iter().chain(spec.labels.clone()).collect();
        let taken = self.cluster.access().residents.daemons_on(&labels, &spec.taints);
        spec.hardware.cpu = spec.hardware.cpu + taken.get("cpu");
        spec.hardware.memory = spec.hardware.memory + taken.get("memory");
    }

    async fn await_first_nodes(&mut self, spec: &GroupSpec) -> StepResult {
        let (name, size) = (spec.name.clone(), spec.size as usize);
        let state = State::new(format!("the first {size} nodes of \"{name}\""), move |view| {
            let nodes = view.nodes_of(view.group(&name)?).len();
            Ok(Reading { holds: nodes >= size, seen: format!("{nodes} nodes") })
        });
        self.await_state(&state).await?;
        self.infra.launches.set(&spec.name, Launch::default());
        let machines = self.context.reflectors.machines.all();
        let first = machines.iter().filter(|machine| machine.set_name() == Some(&spec.name));
        self.first_machines.extend(first.map(|machine| machine.id().to_owned()));
        Ok(())
    }

    /// The uids of the Machines that the groups began with.
    pub fn first_machines(&self) -> &std::collections::HashSet<String> {
        &self.first_machines
    }

    pub(super) async fn set_platform(&mut self, platform: Platform) -> StepResult {
        match self.platform.replace(platform) {
            Some(earlier) if earlier == platform => Ok(()),
            Some(earlier) if earlier != Platform::Generic => Err(StepError::Invalid(format!(
                "a cluster has one platform, and this one is on {}; use a scenario of its own for {}",
                earlier.name(),
                platform.name()
            ))),
            _ => self.describe_platform(platform.name()).await,
        }
    }

    /// For a platform that only the operator knows of: its machines are those of any cloud.
    pub async fn name_platform(&mut self, name: &str) -> StepResult {
        self.require_no_operator()?;
        self.set_platform(Platform::Generic).await?;
        self.describe_platform(name).await
    }

    async fn describe_platform(&self, name: &str) -> StepResult {
        let (kube, target) =
            (&self.context.kube, Target::new::<Infrastructure>("", INFRASTRUCTURE_NAME));
        let described = json!({"type": name});
        kube.apply("plimsoll", &target, json!({"spec": {"platformSpec": described}})).await?;
        kube.merge_status(&target, json!({"platformStatus": described})).await?;
        Ok(())
    }

    async fn create_machine_set(&mut self, spec: &GroupSpec) -> StepResult {
        if !is_dns_name(&spec.name) || spec.name.len() > 57 {
            return Err(StepError::Invalid(format!(
                "\"{}\" cannot name a MachineSet; use at most 57 lower-case letters, digits and hyphens",
                spec.name
            )));
        }
        if spec.hardware.platform == Platform::BareMetal {
            for index in 0..spec.size {
                self.infra
                    .hosts
                    .add(&format!("{}{index}", Hosts::own_prefix(&spec.name)), NewHost::default())
                    .await?;
            }
            self.settle().await?;
        }
        let own = json!({label::MACHINE_SET: spec.name});
        let machine = json!({
            "metadata": {"labels": spec.labels},
            "taints": spec.taints,
            "providerSpec": {"value": spec.hardware.to_provider_spec()},
        });
        let set = json!({
            "metadata": {
                "annotations": if spec.size == 0 { capacity_annotations(&spec.hardware) } else { Labels::new() },
            },
            "spec": {
                "replicas": spec.size,
                "selector": {"matchLabels": own},
                "template": {"metadata": {"labels": own}, "spec": machine},
            },
        });
        self.context
            .kube
            .create(&Target::new::<MachineSet>(MACHINE_NAMESPACE, &spec.name), set)
            .await?;
        Ok(())
    }

    pub fn require_group(&mut self, name: &str) -> Result<Group<'_>, StepError> {
        self.view().group(name).map_err(StepError::missing)
    }

    pub async fn set_bounds(&mut self, group: &str, min: u32, max: u32) -> StepResult {
        if let Group::Aws(_) = self.require_group(group)? {
            return self.change_cloud_group(group, |group| group.set_bounds(min, max));
        }
        self.bounds.insert(group.to_owned(), (min, max));
        self.publish_bounds(group, min, max).await
    }

    pub fn set_launch(&mut self, group: &str, launch: Launch) -> StepResult {
        self.require_group(group)?;
        self.infra.launches.set(group, launch);
        Ok(())
    }
}

fn capacity_annotations(hardware: &Hardware) -> Labels {
    let known: Vec<_> =
        hardware.advertised_labels().iter().map(|(key, value)| format!("{key}={value}")).collect();
    let mut annotations = labels([
        (annotation::CAPACITY_CPU, hardware.cpu.to_string().as_str()),
        (annotation::CAPACITY_MEMORY, &hardware.memory.to_string()),
    ]);
    if !known.is_empty() {
        annotations.extend(labels([(annotation::CAPACITY_LABELS, known.join(",").as_str())]));
    }
    if hardware.gpus > Amount::ZERO {
        annotations.extend(labels([
            (annotation::CAPACITY_GPUS, hardware.gpus.to_string().as_str()),
            (annotation::CAPACITY_GPU_TYPE, GPU_RESOURCE),
        ]));
    }
    annotations
}
