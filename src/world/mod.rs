//! One scenario's world, as its steps see it.
//!
//! A [`World`] is a [`Testbed`], which holds all that runs, a [`Driver`], which moves the clock and
//! judges, and what each topic remembers. Steps act through one handle for each topic, such as
//! [`World::groups`], and a handle borrows only what its topic needs.

mod api_server;
mod autoscaler;
mod driver;
mod error;
mod groups;
mod hosts;
mod hpas;
mod metrics;
pub mod needs;
mod nodes;
mod objects;
mod operator;
mod placement;
mod pods;
mod probe;
mod testbed;
mod workloads;

use std::collections::HashSet;

use self::{
    api_server::ApiServer,
    autoscaler::Autoscaler,
    groups::{Groups, GroupsState},
    hosts::{BareMetal, SpareHosts},
    hpas::Hpas,
    nodes::Nodes,
    objects::Objects,
    operator::Operator,
    pods::{Picks, Pods},
    workloads::Workloads,
};
pub use self::{
    api_server::Who,
    driver::Driver,
    error::{StepError, StepResult},
    metrics::{Impostor, expect_refused},
    needs::{Needs, Requirement},
    nodes::{LoneNode, NodeChange, NodeChoice},
    pods::PodChoice,
    testbed::{Testbed, TestbedSpec},
    workloads::DeploymentSpec,
};
use crate::{gateway::RuleId, providers::Provider, record::View};

/// The state that the steps of one scenario act on.
pub struct World {
    pub testbed: Testbed,
    pub driver: Driver,
    pub operator: Operator,
    groups: GroupsState,
    spares: SpareHosts,
    picks: Picks,
    dead_nodes: HashSet<String>,
    api_rules: Vec<(usize, RuleId)>,
}

impl World {
    /// Makes the world of a scenario with these needs. `provider` is the run's `--provider`.
    pub fn new(testbed: Testbed, needs: &Needs, provider: Provider) -> Self {
        let provider =
            if needs.has(&Requirement::Machines) { needs.provider(provider) } else { provider };
        Self {
            driver: Driver::new(&testbed, testbed.components.subject.latency(&needs.roles())),
            operator: Operator::new(&testbed),
            groups: GroupsState::new(provider),
            spares: SpareHosts::default(),
            picks: Picks::default(),
            dead_nodes: HashSet::new(),
            api_rules: Vec::new(),
            testbed,
        }
    }

    /// The current state of the cluster and its node groups, according to the record.
    pub fn view(&mut self) -> &View {
        self.driver.view()
    }

    pub fn objects(&mut self) -> Objects<'_> {
        Objects { testbed: &self.testbed, driver: &mut self.driver, operator: &mut self.operator }
    }

    pub fn groups(&mut self) -> Groups<'_> {
        let Self { testbed, driver, operator, groups, .. } = self;
        Groups { objects: Objects { testbed, driver, operator }, made: groups }
    }

    pub fn autoscaler(&mut self) -> Autoscaler<'_> {
        let components = self.testbed.components.clone();
        Autoscaler { groups: self.groups(), components }
    }

    pub fn nodes(&mut self) -> Nodes<'_> {
        let Self { testbed, driver, operator, dead_nodes, .. } = self;
        Nodes { objects: Objects { testbed, driver, operator }, dead: dead_nodes }
    }

    pub fn api_server(&mut self) -> ApiServer<'_> {
        ApiServer { testbed: &self.testbed, driver: &mut self.driver, rules: &mut self.api_rules }
    }

    pub fn hosts(&mut self) -> BareMetal<'_> {
        BareMetal { testbed: &self.testbed, spares: &mut self.spares }
    }

    pub fn workloads(&mut self) -> Workloads<'_> {
        Workloads { objects: self.objects() }
    }

    pub fn pods(&mut self) -> Pods<'_> {
        let Self { testbed, driver, operator, picks, .. } = self;
        Pods { objects: Objects { testbed, driver, operator }, picks }
    }

    pub fn hpas(&mut self) -> Hpas<'_> {
        Hpas { objects: self.objects() }
    }
}
