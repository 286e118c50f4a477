//! The providers, which say how node groups are made and how their nodes come and go.
//!
//! A provider is one folder here and one entry in [`Provider::ALL`]. Its [`Descriptor`] says what
//! is known of it before a scenario starts, and its [`NodeProvider`] does the work. It reports its
//! groups to the record as [`GroupFact`](crate::record::GroupFact)s, which name no provider.
//! `tests/features/any-provider.feature` is the contract that each must pass.

pub mod aws;
mod cloud;
pub mod cluster_api;
mod descriptor;
mod drain;
mod externalgrpc;
mod group_spec;
pub mod karpenter;
mod ledger;
pub mod machine_api;
mod node_marks;
mod registry;
mod running;
mod victims;

use std::{any::Any, net::SocketAddr};

use futures::future::BoxFuture;

pub use self::{
    descriptor::{Column, Descriptor, GroupTable},
    group_spec::GroupSpec,
    registry::Provider,
    running::Providers,
    victims::{TooFew, Victims},
};
use crate::{k8s::object::Labels, record::Bounds, sim::SimulatorError};

/// The future that a provider's method returns, since it may have to call the API server.
pub type Work<'a, T = ()> = BoxFuture<'a, Result<T, SimulatorError>>;

/// One provider at work in one scenario. No method has a default, so that none can be forgotten.
pub trait NodeProvider: Any + Send + Sync {
    /// Tells of a group before the first step, for an autoscaler that learns of instance types only
    /// when it starts.
    fn announce_group(&self, spec: &GroupSpec);

    /// Makes what must exist before the group does, such as hosts for its first machines. Returns
    /// whether it made anything, in which case the cluster settles before the group is made.
    fn prepare_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a, bool>;

    /// Makes a group, whose first nodes join without delay.
    fn create_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a>;

    /// Changes the bounds that the provider itself enforces, if it enforces any.
    fn enforce_bounds(&self, group: &str, bounds: Bounds);

    /// States a group's bounds where an autoscaler that has no operator looks for them.
    fn advertise_bounds<'a>(&'a self, group: &'a str, bounds: Bounds) -> Work<'a>;

    /// Writes the descriptor's `object_settings` into the groups, now and later. `settings` has
    /// those that the scenario gives, by name.
    fn apply_settings<'a>(&'a self, settings: &'a Labels) -> Work<'a>;

    /// Makes machines of a group lose their servers. If there are too few, none does.
    fn fail_machines(&self, group: &str, victims: Victims) -> Result<(), TooFew>;

    /// Says whether the servers of a group go when their removal has been accepted.
    fn set_deletable(&self, group: &str, is_deletable: bool);

    /// Brings a table's row up to date with what the group's next node would now be given.
    fn describe_next_node(&self, spec: &mut GroupSpec);

    /// The port of loopback on which the provider serves its API, unless that API is Kubernetes'.
    fn port(&self) -> Option<u16>;

    /// The settings for a program that reaches [`Self::port`] at `address`, if there is a port.
    fn client_settings(&self, address: Option<SocketAddr>) -> ClientSettings;
}

/// How a program finds a provider's API.
#[derive(Clone, Default)]
pub struct ClientSettings {
    /// The value of each of the descriptor's `variables`, by name.
    pub variables: Labels,
    /// The environment that points a client at the provider.
    pub environment: Labels,
    /// The environment that every program of a subject gets, so that none reaches a real cloud.
    pub safeguards: Labels,
}

impl ClientSettings {
    fn extend(&mut self, other: Self) {
        self.variables.extend(other.variables);
        self.environment.extend(other.environment);
        self.safeguards.extend(other.safeguards);
    }
}
