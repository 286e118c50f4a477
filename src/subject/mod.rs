//! The subject, which is the software under test: an autoscaler, its operator and its metrics
//! pipeline. Each of these roles is built in, unless a subject file names one or more components
//! for it.

mod admission;
mod aggregation;
mod arguments;
mod builds;
mod built_in;
mod capabilities;
mod checks;
mod components;
mod error;
mod exits;
mod external;
mod file;
#[cfg(test)]
mod idle;
mod load;
pub mod schema;
mod secrets;
mod settings;
mod shipping;
mod template;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use self::file::Program;
pub use self::{
    capabilities::{applies as capability_applies, owner as owner_of_capability},
    components::{Components, Paused},
    error::SubjectError,
    external::{Site, Starved, Unwatched},
    file::{FixedTimer, Implementation},
    settings::{Setting, Treatment},
    shipping::Artifact,
};
pub use crate::builtin::{Fault, Faults};
use crate::{
    input::manifest::Manifest,
    k8s::metrics::MetricsApi,
    k8s::object::Labels,
    providers::Provider,
    record::{ComponentId, Role},
};

/// The software under test, as its subject file describes it. By default every role is built in.
#[derive(Clone, Default)]
pub struct Subject {
    /// The deliberate bugs that are switched on in the built-in components.
    pub faults: Faults,
    /// The vendor, project and version that the subject file names. `None` without a subject file.
    pub implementation: Option<Implementation>,
    /// The manifests that are applied to each control plane before its first scenario.
    pub manifests: Vec<Manifest>,
    /// The roles that the user starts by hand.
    pub manual: Vec<Role>,
    /// The role whose built-in component starts, and then never acts.
    #[cfg(test)]
    pub idle: Option<Role>,
    /// The capabilities that the subject file claims.
    capabilities: Vec<String>,
    /// The subject's own programs, in the order of their roles.
    components: Vec<Component>,
}

/// One program of a subject.
#[derive(Clone)]
struct Component {
    id: ComponentId,
    /// The metrics APIs that the program serves behind the API server.
    serves: BTreeSet<MetricsApi>,
    program: Arc<Program>,
}

impl Subject {
    fn components_of(&self, role: Role) -> impl Iterator<Item = &Component> {
        self.components.iter().filter(move |component| component.id.role == role)
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        self.components.iter().map(|component| &*component.program)
    }

    fn programs_of(&self, role: Role) -> impl Iterator<Item = &Program> {
        self.components_of(role).map(|component| &*component.program)
    }

    /// The program that scales node groups, unless the autoscaler is built in.
    fn autoscaler(&self) -> Option<&Program> {
        self.programs().find(|program| program.has_providers())
    }

    /// Whether any role is played by a program, and not by a built-in component.
    pub fn has_programs(&self) -> bool {
        !self.components.is_empty()
    }

    pub fn with_faults(self, faults: Vec<Fault>) -> Self {
        Self { faults: Faults(faults), ..self }
    }

    /// The roles that are played by programs of their own.
    pub fn external_roles(&self) -> impl Iterator<Item = Role> {
        Role::ALL.into_iter().filter(|role| self.is_external(*role))
    }

    /// The names of the role's components. A built-in one is named after its role.
    pub fn names_of(&self, role: Role) -> Vec<Arc<str>> {
        let own: Vec<_> = self.components_of(role).map(|it| it.id.name.clone()).collect();
        if own.is_empty() { vec![role.key().into()] } else { own }
    }

    /// The role of the component with this name.
    pub fn role_of(&self, name: &str) -> Option<Role> {
        Role::ALL.into_iter().find(|role| self.names_of(*role).iter().any(|own| **own == *name))
    }

    pub fn is_external(&self, role: Role) -> bool {
        self.components_of(role).next().is_some()
    }

    /// Whether the fault would have no effect, because a program replaces the built-in component
    /// that has the fault.
    pub fn replaces_component_of(&self, fault: Fault) -> bool {
        self.external_roles().any(|role| role.key() == fault.about().component)
    }

    /// Whether the subject file claims the capability, or a built-in component in use has it.
    pub fn has_capability(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|claimed| claimed == capability)
            || capabilities::built_in_owner(capability).is_some_and(|role| !self.is_external(role))
    }

    pub fn has_provider(&self, provider: Provider) -> bool {
        self.autoscaler().is_none_or(|program| program.provider(provider).is_some())
    }

    /// The providers that the autoscaler supports.
    pub fn providers(&self) -> impl Iterator<Item = Provider> {
        Provider::ALL.into_iter().filter(|it| self.has_provider(*it))
    }

    /// The variables with fixed values that the autoscaler's program gets with these providers.
    pub fn autoscaler_environment(&self, providers: &BTreeSet<Provider>) -> Labels {
        let Some(program) = self.autoscaler() else { return Labels::new() };
        let own = program.env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let added = providers.iter().filter_map(|it| program.provider(*it)).flat_map(|it| &it.env);
        let all = own.chain(added);
        all.filter_map(|(name, value)| Some((name.clone(), value.literal()?.to_owned()))).collect()
    }

    /// The provider of an autoscaler that supports just one.
    pub fn only_provider(&self) -> Option<Provider> {
        let mut supported = self.providers();
        supported.next().filter(|_| supported.next().is_none())
    }

    /// Whether the operator serves admission webhooks that the harness can route to.
    pub fn has_webhooks(&self) -> bool {
        let serves_them =
            |program: &Program| program.webhooks.is_some() && program.deployment.is_none();
        !self.is_external(Role::Operator) || self.programs().any(serves_them)
    }

    pub fn has_fixed_timer(&self, timer: FixedTimer) -> bool {
        let program = self.autoscaler();
        program
            .is_some_and(|program| program.fixed_timers.iter().flatten().any(|own| *own == timer))
    }

    /// Whether any program is given `${PROMETHEUS_URL}`, so that a real Prometheus must run.
    pub fn needs_prometheus(&self) -> bool {
        self.programs().any(|program| program.uses(template::Variable::PrometheusUrl))
    }

    /// Why one of the role's programs cannot follow the stepped clock, if that shows without
    /// starting it.
    pub fn clock_obstacle(&self, role: Role) -> Option<String> {
        self.components_of(role).find_map(|Component { id, program, .. }| {
            let place = if program.deployment.is_some() { "a pod" } else { "a container" };
            (!program.is_process()).then(|| format!("the {id} runs in {place}"))
        })
    }

    /// The lowest `maxTimeScale` among the role's programs, if any has one.
    pub fn max_time_scale(&self, role: Role) -> Option<u32> {
        self.programs_of(role).filter_map(|program| Some(program.max_time_scale?.get())).min()
    }

    /// The longest that any of these roles takes to react, in wall time.
    pub fn latency(&self, roles: &BTreeSet<Role>) -> Duration {
        roles
            .iter()
            .flat_map(|role| self.programs_of(*role))
            .filter_map(|program| program.latency)
            .map(|latency| latency.0)
            .max()
            .unwrap_or_default()
    }
}
