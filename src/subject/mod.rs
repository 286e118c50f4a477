//! What is under test: an autoscaler, its operator and its metrics pipeline. Each is built in,
//! unless a subject file names a program for it.

mod admission;
mod aggregation;
mod arguments;
mod builds;
mod capabilities;
mod components;
mod error;
mod external;
mod file;
#[cfg(test)]
mod idle;
mod load;
mod secrets;
mod settings;
mod shipping;
mod template;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use self::file::Program;
pub use self::{
    capabilities::built_in_owner as owner_of_capability,
    components::Components,
    error::SubjectError,
    external::Unwatched,
    file::{FixedTimer, Implementation, Provider},
    settings::{Setting, Treatment},
    shipping::Artifact,
};
pub use crate::builtin::{Fault, Faults};
use crate::{input::manifest::Manifest, record::Role};

#[derive(Clone, Default)]
pub struct Subject {
    pub faults: Faults,
    pub implementation: Option<Implementation>,
    /// Applied to each control plane before its first scenario.
    pub manifests: Vec<Manifest>,
    /// The roles that the user starts by hand.
    pub manual: Vec<Role>,
    /// The built-in component of this role starts, and then never acts.
    #[cfg(test)]
    pub idle: Option<Role>,
    capabilities: Vec<String>,
    programs: BTreeMap<Role, Arc<Program>>,
}

impl Subject {
    pub fn with_faults(self, faults: Vec<Fault>) -> Self {
        Self { faults: Faults(faults), ..self }
    }

    /// The roles that are played by programs of their own.
    pub fn external_roles(&self) -> impl Iterator<Item = Role> {
        self.programs.keys().copied()
    }

    pub fn is_external(&self, role: Role) -> bool {
        self.programs.contains_key(&role)
    }

    /// Whether a program plays the role that the fault belongs to, so that it would do nothing.
    pub fn is_immune_to(&self, fault: Fault) -> bool {
        self.external_roles().any(|role| role.key() == fault.about().component)
    }

    pub fn has_capability(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|claimed| claimed == capability)
            || capabilities::built_in_owner(capability).is_some_and(|role| !self.is_external(role))
    }

    pub fn has_provider(&self, provider: Provider) -> bool {
        self.programs
            .get(&Role::Autoscaler)
            .is_none_or(|program| program.provider(provider).is_some())
    }

    pub fn has_webhooks(&self) -> bool {
        self.programs
            .get(&Role::Operator)
            .is_none_or(|program| program.webhooks.is_some() && program.deployment.is_none())
    }

    pub fn has_fixed_timer(&self, timer: FixedTimer) -> bool {
        let program = self.programs.get(&Role::Autoscaler);
        program
            .is_some_and(|program| program.fixed_timers.iter().flatten().any(|own| *own == timer))
    }

    pub fn needs_prometheus(&self) -> bool {
        self.programs.values().any(|program| program.uses(template::Variable::PrometheusUrl))
    }

    pub fn max_time_scale(&self, role: Role) -> Option<u32> {
        Some(self.programs.get(&role)?.max_time_scale?.get())
    }

    /// The longest that any of these roles takes to react, in wall time.
    pub fn latency(&self, roles: &BTreeSet<Role>) -> Duration {
        roles
            .iter()
            .filter_map(|role| self.programs.get(role)?.latency)
            .map(|latency| latency.0)
            .max()
            .unwrap_or_default()
    }
}
