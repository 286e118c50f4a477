//! Making node groups and changing their bounds, on any provider.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::Taint;

use super::objects::Objects;
use crate::{
    judge::{Reading, State},
    k8s::{object::Labels, quantity::Amount, tenancy},
    providers::{GroupSpec, GroupTable, Provider},
    record::{Bounds, BoundsOrigin, Change, GroupFact},
    sim::{Hardware, Launch, Platform, kubelet::LateHardware},
    world::{StepError, StepResult, Testbed},
};

/// How the autoscaler was started, and so how it learns the groups' bounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Management {
    /// A step started the autoscaler, and the harness advertises the bounds through the provider.
    Direct,
    /// The operator started the autoscaler, and is told the bounds in objects of its own kinds.
    Operator,
}

/// What the steps so far have declared about node groups.
pub struct GroupsState {
    /// The run's `--provider`.
    run_provider: Provider,
    /// The providers on which tables have made groups.
    providers: BTreeSet<Provider>,
    /// The minimum and the maximum that the scenario has given each group.
    bounds: BTreeMap<String, Bounds>,
    /// The row of each group that a table has made.
    specs: BTreeMap<String, GroupSpec>,
    /// The names of the machines that the groups began with.
    first_machines: HashSet<String>,
    /// How the autoscaler was started. `None` until a step starts it.
    pub(super) management: Option<Management>,
}

impl GroupsState {
    pub fn new(run_provider: Provider) -> Self {
        Self {
            run_provider,
            providers: BTreeSet::new(),
            bounds: BTreeMap::new(),
            specs: BTreeMap::new(),
            first_machines: HashSet::new(),
            management: None,
        }
    }
}

/// The handle for node groups.
pub struct Groups<'a> {
    pub(super) objects: Objects<'a>,
    pub(super) made: &'a mut GroupsState,
}

impl Groups<'_> {
    /// Tells the providers of the groups that the scenario's tables will make.
    pub fn announce(&self, tables: &[(GroupTable, Arc<[GroupSpec]>)]) {
        let testbed = self.objects.testbed;
        let rows =
            tables.iter().flat_map(|(table, rows)| rows.iter().map(|row| (*table, row.clone())));
        for (table, mut spec) in rows {
            make_room_for_residents(
                testbed,
                &mut spec.hardware,
                &mut spec.labels,
                &mut spec.taints,
            );
            testbed
                .providers
                .get(table.provider.unwrap_or(self.made.run_provider))
                .announce_group(&spec);
        }
    }

    /// The hardware with room for what a guest cluster's DaemonSets take of each node.
    pub fn with_room_for_residents(&self, mut hardware: Hardware) -> Hardware {
        make_room_for_residents(
            self.objects.testbed,
            &mut hardware,
            &mut Labels::new(),
            &mut Vec::new(),
        );
        hardware
    }

    /// Makes the groups of a table, and returns when their first nodes are ready.
    pub async fn create(&mut self, table: GroupTable, specs: &[GroupSpec]) -> StepResult {
        let provider = table.provider.unwrap_or(self.made.run_provider);
        self.require_seen_by_autoscaler(provider)?;
        self.made.providers.insert(provider);
        let platform = table.platform.or(provider.platform).or(self.objects.operator.platform());
        let platform = platform.unwrap_or(Platform::Generic);
        self.objects.operator.set_platform(platform).await?;
        let testbed = self.objects.testbed;
        for spec in specs {
            if self.objects.driver.view().group(&spec.name).is_ok() {
                return Err(StepError::Invalid(format!(
                    "there already is a node group \"{}\"; give this one another name",
                    spec.name
                )));
            }
            (provider.check_name)(&spec.name).map_err(StepError::Invalid)?;
            let mut spec = GroupSpec {
                hardware: Hardware { platform, ..spec.hardware.clone() },
                ..spec.clone()
            };
            make_room_for_residents(
                testbed,
                &mut spec.hardware,
                &mut spec.labels,
                &mut spec.taints,
            );
            for driver in spec.hardware.devices.keys() {
                testbed.simulators.kubelets.offer_device_class(driver).await?;
            }
            self.made.specs.insert(spec.name.clone(), spec.clone());
            testbed.simulators.launches.set(&spec.name, Launch::Existing);
            if testbed.providers.get(provider).prepare_group(&spec).await? {
                self.objects.driver.settle().await?;
            }
            testbed.providers.get(provider).create_group(&spec).await?;
        }
        for spec in specs {
            self.await_first_nodes(spec).await?;
            self.declare_bounds(&spec.name, (spec.min, spec.max)).await?;
        }
        Ok(())
    }

    /// The provider of a group. The step fails if there is no such group.
    pub fn require(&mut self, name: &str) -> Result<Provider, StepError> {
        let group = self.objects.driver.view().group(name).map_err(StepError::missing)?;
        Provider::named(group.provider)
            .ok_or_else(|| StepError::harness("a group has no registered provider"))
    }

    pub async fn set_bounds(&mut self, group: &str, bounds: Bounds) -> StepResult {
        self.objects.testbed.providers.get(self.require(group)?).enforce_bounds(group, bounds);
        self.declare_bounds(group, bounds).await
    }

    /// Sets how the launch of each new machine in the group turns out.
    pub fn set_launch(&mut self, group: &str, launch: Launch) -> StepResult {
        self.require(group)?;
        self.objects.testbed.simulators.launches.set(group, launch);
        Ok(())
    }

    /// Makes the group's new nodes offer some of their hardware late.
    pub fn delay_hardware(
        &mut self,
        group: &str,
        late: LateHardware,
        delay: Duration,
    ) -> StepResult {
        self.require(group)?;
        let lacking =
            self.made.specs.get(group).and_then(|GroupSpec { hardware, .. }| match late {
                LateHardware::Gpus => (hardware.gpus == Amount::ZERO).then_some("gpu"),
                LateHardware::Devices => hardware.devices.is_empty().then_some("devices"),
            });
        if let Some(column) = lacking {
            return Err(StepError::Invalid(format!(
                "the nodes of \"{group}\" have none; give its table the column `{column}`"
            )));
        }
        self.objects.testbed.simulators.kubelets.delay(group, late, delay);
        Ok(())
    }

    /// The minimum that the scenario has given each group.
    pub fn minimums(&self) -> BTreeMap<String, u32> {
        self.made.bounds.iter().map(|(name, (min, _))| (name.clone(), *min)).collect()
    }

    /// What the next node of each group would be like.
    pub fn next_nodes(&mut self) -> Result<Vec<GroupSpec>, StepError> {
        self.names().iter().map(|name| self.next_node(name)).collect()
    }

    pub(super) fn names(&mut self) -> Vec<String> {
        self.objects.driver.view().groups().map(|it| it.name.to_owned()).collect()
    }

    pub(super) fn next_node(&mut self, name: &str) -> Result<GroupSpec, StepError> {
        let mut spec = self.made.specs.get(name).cloned().ok_or_else(|| {
            StepError::Invalid(format!(
                "this step must know the nodes of every group, and \"{name}\" is from a manifest; make it with a table"
            ))
        })?;
        self.objects.testbed.providers.get(self.require(name)?).describe_next_node(&mut spec);
        Ok(spec)
    }

    /// The names of the machines that the groups began with.
    pub fn first_machines(&self) -> HashSet<String> {
        self.made.first_machines.clone()
    }

    /// The providers that have groups, whether a table or a manifest has made them.
    pub fn providers(&mut self) -> BTreeSet<Provider> {
        let groups = self.objects.driver.view().groups();
        groups
            .filter_map(|group| Provider::named(group.provider))
            .chain(self.made.providers.clone())
            .collect()
    }

    /// The provider that an autoscaler which starts now would run for.
    pub(super) fn first_provider(&mut self) -> Provider {
        self.providers().pop_first().unwrap_or(self.made.run_provider)
    }

    /// Decides how the autoscaler is run, and tells it the bounds of the groups so far.
    pub(super) async fn manage(&mut self, management: Management) -> StepResult {
        if self.made.management.replace(management).is_some_and(|earlier| earlier != management) {
            return Err(StepError::Invalid(
                "start the autoscaler either directly or through a ClusterAutoscaler, not both"
                    .to_owned(),
            ));
        }
        for (group, bounds) in self.made.bounds.clone() {
            if self.objects.driver.view().group(&group).is_ok() {
                self.publish_bounds(&group, bounds).await?;
            }
        }
        Ok(())
    }

    /// Refuses groups of any provider but the running autoscaler's, which would never see them.
    fn require_seen_by_autoscaler(&mut self, provider: Provider) -> StepResult {
        let running = match self.made.management {
            None => provider,
            Some(Management::Operator) => Provider::of_operator(),
            Some(Management::Direct) => self.first_provider(),
        };
        (running == provider).then_some(()).ok_or_else(|| {
            StepError::Invalid(format!(
                "the autoscaler is running for the provider {running}, and would not see these \
                 groups; make the groups of one provider, and then start it"
            ))
        })
    }

    async fn await_first_nodes(&mut self, spec: &GroupSpec) -> StepResult {
        let (name, size) = (spec.name.clone(), spec.size as usize);
        let state = State::new(format!("the first {size} nodes of \"{name}\""), move |view| {
            let nodes = view.nodes_of(view.group(&name)?).len();
            Ok(Reading { holds: nodes >= size, seen: format!("{nodes} nodes") })
        });
        self.objects.driver.await_state(&state).await?;
        self.objects.testbed.simulators.launches.set(&spec.name, Launch::default());
        let group = self.objects.driver.view().group(&spec.name).map_err(StepError::missing)?;
        self.made.first_machines.extend(group.machines().map(|machine| machine.name.clone()));
        Ok(())
    }

    /// Tells the judge of a group's bounds, and then the autoscaler.
    async fn declare_bounds(&mut self, group: &str, bounds: Bounds) -> StepResult {
        self.made.bounds.insert(group.to_owned(), bounds);
        let judged = if self.require(group)?.has_minimum { bounds } else { (0, bounds.1) };
        let fact = GroupFact::Bounds { origin: BoundsOrigin::Scenario, bounds: Some(judged) };
        self.record(group, fact);
        self.publish_bounds(group, bounds).await
    }

    fn record(&self, group: &str, fact: GroupFact) {
        let change = Change::Group { name: group.to_owned(), facts: vec![fact] };
        self.objects.testbed.context.record.push(change);
    }

    /// Tells the autoscaler a group's bounds. With an operator, the harness only applies the
    /// operator's object for them, since advertising them is the operator's job.
    async fn publish_bounds(&mut self, group: &str, bounds: Bounds) -> StepResult {
        let provider = self.require(group)?;
        match (self.made.management, provider.operator_bounds) {
            (Some(Management::Direct), _) => Ok(self
                .objects
                .testbed
                .providers
                .get(provider)
                .advertise_bounds(group, bounds)
                .await?),
            (Some(Management::Operator), Some(manifest)) => {
                self.record(group, GroupFact::PolicyApplied(bounds));
                let applied = self.objects.apply(&manifest(group, bounds)).await?;
                applied.map_err(StepError::from_scenario_write)
            }
            (Some(Management::Operator), None) | (None, _) => Ok(()),
        }
    }
}

/// Adds what a guest cluster's DaemonSets take of each node, so that the scenario's pods get what
/// the table says. It also adds the label and the taint that simulated nodes have there.
pub(super) fn make_room_for_residents(
    testbed: &Testbed,
    hardware: &mut Hardware,
    labels: &mut Labels,
    taints: &mut Vec<Taint>,
) {
    if !testbed.kube().is_guest {
        return;
    }
    labels.insert(tenancy::LABEL.to_owned(), tenancy::HARNESS.to_owned());
    taints.push(tenancy::node_taint());
    let labels = hardware.node_labels().into_iter().chain(labels.clone()).collect();
    hardware.enlarge(&testbed.cluster.residents.daemons_on(&labels, taints));
}
