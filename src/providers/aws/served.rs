//! What the providers that serve an account to their clients have in common.

use std::{any::Any, net::SocketAddr};

use super::account::SharedAccount;
use crate::{
    k8s::object::Labels,
    providers::{ClientSettings, GroupSpec, NodeProvider, TooFew, Victims, Work},
    record::Bounds,
};

/// A provider whose groups are all in an account, which a server of the harness gives access to.
pub trait AccountServer: Any + Send + Sync {
    fn account(&self) -> &SharedAccount;

    /// The port of loopback on which the server listens.
    fn port(&self) -> u16;

    /// The settings for a program that reaches the server at `address`.
    fn client_settings(&self, address: SocketAddr) -> ClientSettings;
}

impl<S: AccountServer> NodeProvider for S {
    fn announce_group(&self, _: &GroupSpec) {}

    fn prepare_group<'a>(&'a self, _: &'a GroupSpec) -> Work<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    fn create_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a> {
        self.account().create_group(spec);
        Box::pin(async { Ok(()) })
    }

    fn enforce_bounds(&self, group: &str, (min, max): Bounds) {
        self.account().change_group(group, |group| group.set_bounds(min, max));
    }

    /// Does nothing, because the server answers with the bounds that the account enforces.
    fn advertise_bounds<'a>(&'a self, _: &'a str, _: Bounds) -> Work<'a> {
        Box::pin(async { Ok(()) })
    }

    fn apply_settings<'a>(&'a self, _: &'a Labels) -> Work<'a> {
        Box::pin(async { Ok(()) })
    }

    fn fail_machines(&self, group: &str, victims: Victims) -> Result<(), TooFew> {
        let failed = self.account().change_group(group, |group| group.fail(victims));
        failed.unwrap_or(Err(TooFew { found: 0 }))
    }

    fn set_deletable(&self, group: &str, is_deletable: bool) {
        self.account().change_group(group, |group| group.is_deletable = is_deletable);
    }

    /// Does nothing, since no step changes what a launch template says.
    fn describe_next_node(&self, _: &mut GroupSpec) {}

    fn port(&self) -> Option<u16> {
        Some(AccountServer::port(self))
    }

    fn client_settings(&self, address: Option<SocketAddr>) -> ClientSettings {
        address.map(|address| AccountServer::client_settings(self, address)).unwrap_or_default()
    }
}
