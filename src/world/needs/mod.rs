//! What a scenario requires of a run, which is known before the scenario starts.
//!
//! Steps and tags add [`Requirement`]s to a scenario's [`Needs`]. The subject, the provider, the
//! BMCs and the cluster together make an [`Offer`], and [`Needs::unmet`] compares the two.

mod objects;
mod offer;
mod requirement;
#[cfg(test)]
mod tests;
mod unmet;

use std::{collections::BTreeSet, sync::Arc};

pub use self::{
    offer::Offer,
    requirement::Requirement,
    unmet::{Party, Unmet},
};
use crate::{
    k8s::{hpa::TimeUnit, metrics::MetricsApi},
    participants::Stake,
    providers::{GroupSpec, GroupTable, Provider},
    record::Role,
    subject::Setting,
};

/// The requirements of a step or of a whole scenario, and how many machines it begins with.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The requirements, in the order in which the scenario first states each. Only settings
    /// repeat.
    requirements: Vec<Requirement>,
    /// The number of bare-metal hosts that the scenario asks for outright.
    pub spare_hosts: u32,
    /// The number of nodes that the scenario's groups begin with.
    pub first_nodes: u32,
    /// The scenario's tables of groups. The scenarios of an outline share their rows.
    pub groups: Vec<(GroupTable, Arc<[GroupSpec]>)>,
}

impl Needs {
    pub fn require(&mut self, requirement: Requirement) {
        // Settings skip the search for duplicates: a table may be long, and the lint must see
        // repeats.
        if matches!(requirement, Requirement::Setting { .. }) || !self.has(&requirement) {
            self.requirements.push(requirement);
        }
    }

    /// Takes a requirement back.
    pub fn waive(&mut self, requirement: &Requirement) {
        self.requirements.retain(|own| own != requirement);
    }

    pub fn require_if(&mut self, condition: bool, requirement: Requirement) {
        if condition {
            self.require(requirement);
        }
    }

    /// Requires a metrics API, and the pipeline that serves it.
    pub fn require_metrics_api(&mut self, api: MetricsApi) {
        self.require(Requirement::Role(Role::Metrics));
        self.require(Requirement::MetricsApi(api));
    }

    /// Requires these metrics APIs in place of those that were required before.
    pub fn replace_metrics_apis(&mut self, apis: &[MetricsApi]) {
        self.requirements.retain(|it| !matches!(it, Requirement::MetricsApi(_)));
        apis.iter().for_each(|api| self.require_metrics_api(*api));
    }

    /// Adds the needs of another step.
    pub fn include(&mut self, other: &Self) {
        let Self { requirements, spare_hosts, first_nodes, groups } = other;
        self.groups.extend_from_slice(groups);
        requirements.iter().for_each(|requirement| self.require(requirement.clone()));
        self.spare_hosts = self.spare_hosts.saturating_add(*spare_hosts);
        self.first_nodes = self.first_nodes.saturating_add(*first_nodes);
    }

    pub fn has(&self, requirement: &Requirement) -> bool {
        self.requirements.contains(requirement)
    }

    /// Whether the scenario starts this part of the subject.
    pub fn starts(&self, role: Role) -> bool {
        self.has(&Requirement::Role(role))
    }

    /// The parts of the subject that the scenario starts.
    pub fn roles(&self) -> BTreeSet<Role> {
        Role::ALL.into_iter().filter(|role| self.starts(*role)).collect()
    }

    /// The metrics APIs that the scenario's steps and HPAs name.
    pub fn metrics_apis(&self) -> BTreeSet<MetricsApi> {
        MetricsApi::ALL.into_iter().filter(|api| self.has(&Requirement::MetricsApi(*api))).collect()
    }

    /// The providers that the scenario's steps name.
    pub fn providers(&self) -> BTreeSet<Provider> {
        let named = self.requirements.iter().filter_map(|requirement| match requirement {
            Requirement::Provider(provider) => Some(*provider),
            _ => None,
        });
        named.collect()
    }

    /// The provider that the scenario's autoscaler would use, given the run's `--provider`.
    pub fn provider(&self, of_run: Provider) -> Provider {
        // A scenario on another provider's groups may still name the default provider's kinds.
        let named = self.providers().into_iter().max_by_key(|it| *it != Provider::default());
        let lacks_machines = self.has(&Requirement::Machines) && !of_run.has_machines();
        let named = named.or(lacks_machines.then(Provider::default));
        named.filter(|_| !self.has(&Requirement::RunProvider)).unwrap_or(of_run)
    }

    /// The providers that must be at work in the scenario, given the run's `--provider`.
    pub fn providers_in_use(&self, of_run: Provider) -> BTreeSet<Provider> {
        self.providers().into_iter().chain([self.provider(of_run)]).collect()
    }

    /// The settings in the scenario's tables, each with its line.
    pub fn settings(&self) -> impl Iterator<Item = (usize, &Setting)> {
        self.requirements.iter().filter_map(|requirement| match requirement {
            Requirement::Setting { line, setting } => Some((*line, setting)),
            _ => None,
        })
    }

    /// The programs whose timers the scenario's own steps depend on.
    pub fn stake(&self) -> Stake {
        let stakes = self.requirements.iter().filter_map(|requirement| match requirement {
            Requirement::Stake(stake) => Some(*stake),
            _ => None,
        });
        stakes.max().unwrap_or_default()
    }

    /// The greatest number of seconds that divides every time in the scenario's HPA `behavior`s.
    pub fn hpa_time_unit(&self) -> TimeUnit {
        self.requirements.iter().fold(TimeUnit::default(), |unit, requirement| match requirement {
            Requirement::HpaTimes(other) => unit.with(*other),
            _ => unit,
        })
    }

    /// Whether the scenario spells out an object of this kind.
    pub fn makes_kind(&self, kind: &str) -> bool {
        self.requirements.iter().any(|it| matches!(it, Requirement::ObjectOf(own) if own == kind))
    }

    /// How many hosts the rack must hold. On bare metal, each first node takes a host too.
    pub fn hosts_to_rack(&self) -> u32 {
        let for_nodes = if self.has(&Requirement::BareMetal) { self.first_nodes } else { 0 };
        self.spare_hosts.saturating_add(for_nodes)
    }
}
