//! What is known of a provider before any scenario starts.

use serde_json::Value;

use crate::{
    input::manifest::Manifest,
    providers::{NodeProvider, Provider, Work},
    record::Bounds,
    sim::{Context, Platform, Simulators},
};

/// The facts about a provider that the lint, the command line and the subject need.
pub struct Descriptor {
    /// The provider's name in `--provider` and in subject files.
    pub name: &'static str,
    /// The line that `--help` shows for the provider.
    pub help: &'static str,
    /// What one of its groups is called, with the article: "a MachineSet".
    pub a_group: &'static str,
    /// What its groups are called in the plural.
    pub groups: &'static str,
    /// The step that makes its groups, for messages that say what to write.
    pub table_step: &'static str,
    /// The columns that its own table of groups takes beside the usual ones.
    pub columns: &'static [Column],
    /// Checks a group's name, and says why it is invalid if it is.
    pub check_name: fn(&str) -> Result<(), String>,
    /// The platform of its machines. With `None` they are of whichever platform the cluster has.
    pub platform: Option<Platform>,
    /// The kind of object that a table makes for a group, if its groups are Kubernetes objects.
    pub group_kind: Option<&'static str>,
    /// The kinds of object that a scenario can use only with this provider.
    pub kinds: &'static [&'static str],
    /// The CRDs that a cluster gets only while this provider is in use. The record follows their
    /// kinds. A subject's own CRD of the same name takes the place of one.
    pub crds: fn() -> Vec<Value>,
    /// Whether its API knows a minimum size. If not, the bounds invariant judges only the maximum.
    pub has_minimum: bool,
    /// Makes the object that tells the operator of a group's bounds. `None` if the operator does
    /// not manage this provider's groups.
    pub operator_bounds: Option<fn(&str, Bounds) -> Manifest>,
    /// Whether the harness serves the API, so that a subject in the cluster must reach this
    /// machine.
    pub is_served_by_harness: bool,
    /// The names of the `${VARIABLES}` that it gives to subject files.
    pub variables: &'static [&'static str],
    /// The autoscaler's settings that mean something only with this provider.
    pub settings: &'static [&'static str],
    /// The settings that an autoscaler reads from this provider's objects, and not from its flags.
    pub object_settings: &'static [&'static str],
    /// The names of the fixed timers that an autoscaler meets only with this provider.
    pub fixed_timers: &'static [&'static str],
    /// The value of `--cloud-provider` that selects it in the built-in autoscaler.
    pub cloud_provider: &'static str,
    /// The `--node-group-auto-discovery` that finds a table's groups, if an autoscaler needs one.
    pub discovery: Option<fn() -> String>,
    /// Starts the provider for one scenario.
    pub start: for<'a> fn(&'a Context, &'a Simulators) -> Work<'a, Box<dyn NodeProvider>>,
}

/// Which groups a step's table makes. The default is groups of the run's `--provider`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupTable {
    /// The provider, if the step names one.
    pub provider: Option<Provider>,
    /// The platform, if the step names one.
    pub platform: Option<Platform>,
}

/// A column of a table of groups that only one provider takes.
pub struct Column {
    pub name: &'static str,
    /// Says what is wrong with a cell, if anything is.
    pub check: fn(&str) -> Result<(), String>,
}
