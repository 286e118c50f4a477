//! Cluster API. A group is a MachineDeployment, a MachineSet or a MachinePool.
//!
//! ```text
//! MachineDeployment ─> MachineSet ─> Machine ─> Node
//!                     MachinePool ─┘    └─ refers to an infrastructure and a bootstrap template
//! ```

mod blueprint;
mod controller;
mod crds;
mod defaults;
mod deployments;
mod facts;
mod gaps;
mod machines;
mod nodes;
mod objects;
mod owners;
mod rollout;
mod status;
mod watches;
mod writes;

use std::{collections::HashMap, net::SocketAddr};

use kube::ResourceExt;
use serde_json::json;

pub use self::blueprint::Blueprint;
use self::{
    controller::{Controller, Obstacles},
    watches::{Shared, Watches},
};
use crate::{
    k8s::{
        client::{FIELD_MANAGER, Target},
        cluster_api::{
            ClusterApiExt, Kind, Lookup, References, Version, annotation, is_node_label,
        },
        object::{Labels, Object},
    },
    providers::{
        ClientSettings, Descriptor, GroupSpec, NodeProvider, Provider, TooFew, Victims, Work,
        ledger::Ledger,
    },
    record::Bounds,
    sim::{Context, Platform, Simulators},
    time::Waker,
};

/// The variable by which upstream's autoscaler is told which version to read.
const VERSION_VARIABLE: &str = "CAPI_VERSION";

pub const PROVIDER: Provider = Provider(&Descriptor {
    name: "cluster-api",
    help: "MachineDeployments, MachineSets and MachinePools of Cluster API",
    a_group: "a group of Cluster API",
    groups: "groups of Cluster API",
    table_step: "Cluster API node groups:",
    columns: &objects::COLUMNS,
    check_name: objects::check_name,
    platform: Some(Platform::Generic),
    group_kind: Some("MachineDeployment"),
    kinds: &[
        "MachineDeployment",
        "MachineSet.cluster.x-k8s.io",
        "MachinePool",
        "Machine.cluster.x-k8s.io",
    ],
    crds: crds::all,
    has_minimum: true,
    operator_bounds: None,
    is_served_by_harness: false,
    variables: &[],
    settings: &[],
    object_settings: &[],
    fixed_timers: &[],
    cloud_provider: "cluster-api",
    discovery: None,
    start,
});

pub struct ClusterApi {
    context: Context,
    watches: Watches,
    ledger: Ledger,
    obstacles: Obstacles,
    /// Wakes the controllers.
    waker: Waker,
}

fn start<'a>(context: &'a Context, simulators: &'a Simulators) -> Work<'a, Box<dyn NodeProvider>> {
    Box::pin(async {
        let mut translator = facts::Translator::default();
        let (own_resizes, ledger) = (translator.own_resizes.clone(), translator.ledger.clone());
        context.record.translate_with(move |change| translator.translate(change));
        let actor = context.clock.actor("Cluster API's controllers");
        context.reflectors.nodes.wakes(&actor);
        context.reflectors.pods.wakes(&actor);
        context.reflectors.budgets.wakes(&actor);
        let provider = ClusterApi {
            context: context.clone(),
            watches: Watches::start(&context.kube, &actor).await?,
            ledger,
            obstacles: Obstacles::default(),
            waker: actor.waker(),
        };
        let controller = Controller {
            context: context.clone(),
            kubelets: simulators.kubelets.clone(),
            launches: simulators.launches.clone(),
            watches: provider.watches.clone(),
            references: References::new(&context.kube, Lookup::EveryVersion),
            ledger: provider.ledger.clone(),
            obstacles: provider.obstacles.clone(),
            own_resizes,
            sizes: HashMap::new(),
            servers: HashMap::new(),
            template_marks: HashMap::new(),
        };
        context.simulate("controllers of Cluster API", actor, controller);
        Ok(Box::new(provider) as _)
    })
}

impl ClusterApi {
    /// The address of the object that stands for a group.
    pub fn target(&self, group: &str) -> Option<Target> {
        self.watches.groups().iter().find(|it| it.name() == group).map(|it| it.target())
    }

    /// Makes the group's Machines carry an error message for as long as they have no server.
    pub fn report_obstacle(&self, group: &str, message: &str) {
        self.obstacles.lock().insert(group.to_owned(), message.to_owned());
        self.waker.wake();
    }
}

impl NodeProvider for ClusterApi {
    fn announce_group(&self, _: &GroupSpec) {}

    fn prepare_group<'a>(&'a self, _: &'a GroupSpec) -> Work<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    fn create_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a> {
        Box::pin(async {
            let version = self.context.client_environment.get(VERSION_VARIABLE);
            let version = version.and_then(|name| Version::named(name)).unwrap_or_default();
            let [infrastructure, bootstrap, (target, group)] = objects::of_row(spec, version);
            // An earlier group of this name has left its templates behind.
            for (target, template) in [infrastructure, bootstrap] {
                self.context.kube.apply(FIELD_MANAGER, &target, template).await?;
            }
            self.context.kube.create(&target, group).await?;
            Ok(())
        })
    }

    /// Does nothing. Cluster API takes any size, so only the judge checks the bounds.
    fn enforce_bounds(&self, _: &str, _: Bounds) {}

    fn advertise_bounds<'a>(&'a self, group: &'a str, (min, max): Bounds) -> Work<'a> {
        Box::pin(async move {
            self.context.kube.freshness.catch_up().await;
            let Some(target) = self.target(group) else { return Ok(()) };
            let mut patch = json!({});
            for (key, size) in [(annotation::MIN_SIZE, min), (annotation::MAX_SIZE, max)] {
                patch["metadata"]["annotations"][key] = json!(size.to_string());
            }
            Ok(self.context.kube.merge(&target, patch).await.map(drop)?)
        })
    }

    fn apply_settings<'a>(&'a self, _: &'a Labels) -> Work<'a> {
        Box::pin(async { Ok(()) })
    }

    fn fail_machines(&self, group: &str, victims: Victims) -> Result<(), TooFew> {
        let mut machines = self.watches.all(Kind::Machine);
        machines.retain(|machine| {
            self.watches.group_of(machine).is_some_and(|own| own.name() == group)
                && (!victims.are_new || machine.node_name().is_none())
        });
        self.ledger.fail_oldest(&self.context.record, group, machines, victims.count, |it| {
            it.provider_id()
        })?;
        self.waker.wake();
        Ok(())
    }

    fn set_deletable(&self, group: &str, is_deletable: bool) {
        self.ledger.set_deletable(group, is_deletable);
        self.waker.wake();
    }

    fn describe_next_node(&self, spec: &mut GroupSpec) {
        if let Some(group) = self.watches.groups().iter().find(|it| it.name() == spec.name) {
            let (machine, templates) = (group.machine_spec(), self.watches.templates());
            let is_referred_to = |it: &&Shared| {
                let reference = &machine["infrastructureRef"];
                it.ns() == group.ns()
                    && reference["name"] == it.name()
                    && reference["kind"] == it.kind_name()
            };
            if let Some(template) = templates.iter().find(is_referred_to)
                && let Ok(next) = Blueprint::new(machine, Some(template), None, group.annotations())
            {
                spec.hardware = next.hardware;
            }
            let labels = group.template_metadata("labels").into_iter();
            spec.labels.extend(labels.filter(|(key, _)| is_node_label(key)));
            let taints = serde_json::from_value::<Vec<_>>(group.machine_spec()["taints"].clone());
            spec.taints.extend(taints.into_iter().flatten());
        }
    }

    fn port(&self) -> Option<u16> {
        None
    }

    fn client_settings(&self, _: Option<SocketAddr>) -> ClientSettings {
        ClientSettings::default()
    }
}
