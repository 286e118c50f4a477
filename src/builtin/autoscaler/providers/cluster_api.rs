//! The provider for Cluster API, where a node group is a MachineDeployment, a MachinePool, or a
//! MachineSet that no MachineDeployment owns.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::json;

use super::{
    ProviderError,
    annotations::{self, Keys, Template},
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
        client::{Kube, KubeError},
        cluster_api::{
            ClusterApiExt, Kind, Lookup, References, annotation, is_node_label, string_map,
        },
        names::label,
        object::Object,
        reflector::Reflector,
    },
    time::Clock,
};

const KEYS: Keys = Keys {
    min_size: annotation::MIN_SIZE,
    max_size: annotation::MAX_SIZE,
    options: annotation::OPTIONS,
};

type Shared = Arc<DynamicObject>;

pub struct ClusterApi {
    kube: Kube,
    clock: Clock,
    log: Log,
    faults: Faults,
    /// The watches on the MachineDeployments and the MachinePools, if the cluster serves them.
    others: Vec<Reflector<DynamicObject>>,
    sets: Reflector<DynamicObject>,
    machines: Reflector<DynamicObject>,
    templates: References,
    /// The filters that select groups. If there are none, every object with bounds is a node group.
    discoveries: Vec<Discovery>,
    default_arch: Option<String>,
}

impl ClusterApi {
    pub async fn start(env: &Environment, settings: &Settings) -> Result<Self, ProviderError> {
        let mut kinds = References::new(&env.kube, Lookup::EveryVersion);
        let unserved = || {
            ProviderError::Configuration("the cluster does not serve Cluster API; install its CRDs")
        };
        let mut others = Vec::new();
        for kind in [Kind::MachineDeployment, Kind::MachinePool] {
            others.extend(kinds.watch(&kind.group_kind()).await?);
        }
        let lookup = match env.faults.has(Fault::TemplateInPreferredVersion) {
            true => Lookup::PreferredVersion,
            false => Lookup::EveryVersion,
        };
        let discoveries = settings.node_group_auto_discovery.iter();
        Ok(Self {
            kube: env.kube.clone(),
            clock: env.actor.clock().clone(),
            log: env.log.clone(),
            faults: env.faults.clone(),
            others,
            sets: kinds.watch(&Kind::MachineSet.group_kind()).await?.ok_or_else(unserved)?,
            machines: kinds.watch(&Kind::Machine.group_kind()).await?.ok_or_else(unserved)?,
            templates: References::new(&env.kube, lookup),
            discoveries: discoveries
                .filter(|it| it.applies_to(settings.cloud_provider))
                .cloned()
                .collect(),
            default_arch: settings.scale_up_from_zero_default_arch.clone(),
        })
    }

    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        let mut groups = Vec::new();
        for object in self.objects() {
            let Some(target) = object.replicas() else { continue };
            let reference = &object.machine_spec()["infrastructureRef"];
            let infrastructure = self.templates.follow(object.ns(), reference).await?;
            let new_node = || {
                let template = self.template(&object, infrastructure.as_deref());
                annotations::new_node(&*object, template, self.default_arch.as_deref())
            };
            let Some(mut group) =
                annotations::group(&*object, id(&object), &KEYS, &self.log, new_node)
            else {
                continue;
            };
            let machines = self.machines_of(&object);
            let is_shrinking = is_shrinking(&object, &machines);
            group.instances = machines.iter().map(|it| self.instance(it, is_shrinking)).collect();
            group.target = target;
            group.overrides.is_rolling_out = self.is_rolling_out(&object);
            groups.push(group);
        }
        Ok(groups)
    }

    /// The objects that may be this autoscaler's groups. A paused one would not follow its size.
    fn objects(&self) -> Vec<Shared> {
        let mut all: Vec<_> =
            self.others.iter().chain([&self.sets]).flat_map(Reflector::all).collect();
        all.retain(|it| {
            let cluster = it.data["spec"]["clusterName"].as_str();
            let selects = |discovery: &Discovery| discovery.selects(it.ns(), cluster, it.labels());
            it.controller_id(Kind::MachineDeployment).is_none()
                && !it.is_deleting()
                && !it.has_paused_annotation()
                && (self.discoveries.is_empty() || self.discoveries.iter().any(selects))
        });
        all
    }

    fn sets_of(&self, deployment: &DynamicObject) -> Vec<Shared> {
        self.sets.all().into_iter().filter(|set| set.is_owned_by(deployment)).collect()
    }

    fn machines_of(&self, group: &DynamicObject) -> Vec<Shared> {
        let (sets, mut machines) = (self.sets_of(group), self.machines.all());
        machines
            .retain(|it| it.is_owned_by(group) || sets.iter().any(|set| it.is_owned_by(&**set)));
        machines
    }

    /// Whether a set of an older revision has Machines. A smaller size would then be taken from the
    /// set that the rollout chooses, whichever Machine is marked.
    fn is_rolling_out(&self, group: &DynamicObject) -> bool {
        let sets = self.sets_of(group);
        let newest = sets.iter().map(|set| set.revision()).max();
        sets.iter().filter(|set| Some(set.revision()) < newest).any(|set| {
            set.replicas() > Some(0) || set.data["status"]["replicas"].as_u64() > Some(0)
        })
    }

    fn instance(&self, machine: &DynamicObject, is_shrinking: bool) -> Instance {
        let status = &machine.data["status"];
        let is_terminal =
            machine.phase() == Some("Failed") || self.faults.has(Fault::AnyFailureMessageIsFinal);
        // `v1beta2` has no phase Failed, and only a terminal failure is among its deprecated fields.
        let failure = status["deprecated"]["v1beta1"]["failureMessage"].as_str();
        let failure = failure.or(status["failureMessage"].as_str().filter(|_| is_terminal));
        let state = match failure {
            _ if machine.is_deleting() || (is_shrinking && has_our_mark(machine)) => {
                InstanceState::Deleting
            }
            Some(message) => InstanceState::Failed(message.to_owned()),
            None => InstanceState::Live,
        };
        let mut instance = Instance::new(
            machine.name().to_owned(),
            machine.provider_id().map(str::to_owned),
            state,
        );
        instance.node_name = machine.node_name().map(str::to_owned);
        instance
    }

    /// What the group's template of a Machine, and the infrastructure template, tell of a new node.
    fn template(&self, group: &DynamicObject, infrastructure: Option<&DynamicObject>) -> Template {
        let status = infrastructure.map_or(&serde_json::Value::Null, |it| &it.data["status"]);
        let mut labels = group.template_metadata("labels");
        labels.retain(|key, _| is_node_label(key) && !self.faults.has(Fault::TemplateLabelsUnread));
        let (spec, system) = (group.machine_spec(), &status["nodeInfo"]);
        for (key, value) in [
            (label::ARCH, &system["architecture"]),
            (label::BETA_ARCH, &system["architecture"]),
            (label::OS, &system["operatingSystem"]),
            (label::BETA_OS, &system["operatingSystem"]),
            (label::ZONE, &spec["failureDomain"]),
        ] {
            labels.extend(
                value
                    .as_str()
                    .filter(|it| !it.is_empty())
                    .map(|it| (key.to_owned(), it.to_owned())),
            );
        }
        let capacity = string_map(&status["capacity"]);
        let capacity =
            capacity.iter().filter_map(|(name, it)| Some((name.as_str(), it.parse().ok()?)));
        let taints = serde_json::from_value(spec["taints"].clone()).unwrap_or_default();
        Template { capacity: capacity.collect(), labels, taints }
    }

    pub async fn set_size(&self, group: &str, size: u32) -> Result<(), ProviderError> {
        self.kube.scale(&self.object(group)?.target(), size).await?;
        Ok(())
    }

    /// Marks the Machines for deletion, and then lowers the replicas.
    pub async fn remove(&self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        let object = self.object(group)?;
        let machines = self.machines_of(&object);
        let is_shrinking = is_shrinking(&object, &machines);
        for machine in machines.iter().filter(|machine| !machine.is_deleting()) {
            if instances.contains(&machine.name()) {
                self.mark(machine, Some(self.clock.timestamp())).await?;
            } else if has_our_mark(machine) && !is_shrinking {
                // A mark that a failed removal has left would send the wrong Machine away.
                self.mark(machine, None).await?;
            }
        }
        let size = object.replicas().unwrap_or_default();
        self.set_size(group, size.saturating_sub(instances.len() as u32)).await
    }

    /// Takes off the mark that `remove` put on a Machine.
    pub async fn keep(&self, group: &str, instance: &str) -> Result<(), ProviderError> {
        match self.machines.get(self.object(group)?.ns(), instance) {
            Some(machine) if has_our_mark(&machine) => Ok(self.mark(&machine, None).await?),
            _ => Ok(()),
        }
    }

    async fn mark(
        &self,
        machine: &DynamicObject,
        time: Option<Timestamp>,
    ) -> Result<(), KubeError> {
        let annotations = json!({annotation::DELETE_MACHINE: time.map(|it| it.to_string())});
        let patch = json!({"metadata": {"annotations": annotations}});
        self.kube.merge(&machine.target(), patch).await.map(drop)
    }

    fn object(&self, group: &str) -> Result<Shared, ProviderError> {
        let found = self.objects().into_iter().find(|object| id(object) == group);
        found.ok_or_else(|| ProviderError::Gone(group.to_owned()))
    }
}

fn id(group: &DynamicObject) -> String {
    format!("{}/{}", group.kind_name(), group.key())
}

/// Whether this autoscaler marked the Machine for deletion. Its mark is a time, and a person's,
/// which is left alone, is usually a word.
fn has_our_mark(machine: &DynamicObject) -> bool {
    machine.annotation(annotation::DELETE_MACHINE).is_some_and(|it| it.parse::<Timestamp>().is_ok())
}

/// Whether the group has more Machines than replicas, not counting those already being deleted.
fn is_shrinking(group: &DynamicObject, machines: &[Shared]) -> bool {
    let staying = machines.iter().filter(|machine| !machine.is_deleting());
    Some(staying.count() as u32) > group.replicas()
}
