//! The cluster autoscaler's external gRPC provider, which stands for any other cloud. Its groups
//! behave as auto scaling groups do, in an account of their own.

mod service;

use std::net::SocketAddr;

use crate::{
    k8s::object::{Labels, labels},
    providers::{
        ClientSettings, Descriptor, NodeProvider, Provider, Work,
        aws::{account::SharedAccount, served::AccountServer},
    },
    sim::{Context, Platform, Simulators},
    sys::http::Server,
};

pub const PROVIDER: Provider = Provider(&Descriptor {
    name: "externalgrpc",
    help: "Groups behind the cluster autoscaler's external gRPC provider",
    a_group: "a group of the gRPC provider",
    groups: "groups of the gRPC provider",
    table_step: "node groups:",
    columns: &[],
    check_name: |_| Ok(()),
    platform: Some(Platform::Generic),
    group_kind: None,
    kinds: &[],
    crds: Vec::new,
    has_minimum: true,
    operator_bounds: None,
    is_served_by_harness: true,
    variables: &["GRPC_ADDRESS"],
    settings: &[],
    object_settings: &[],
    fixed_timers: &[],
    cloud_provider: "externalgrpc",
    discovery: None,
    start,
});

struct ExternalGrpc {
    account: SharedAccount,
    port: u16,
}

fn start<'a>(context: &'a Context, simulators: &'a Simulators) -> Work<'a, Box<dyn NodeProvider>> {
    Box::pin(async {
        let (server, account) =
            (Server::bind().await?, SharedAccount::start(PROVIDER, context, simulators));
        let port = server.address.port();
        context.spawn("gRPC provider", server.serve_http2(service::routes(account.clone())));
        Ok(Box::new(ExternalGrpc { account, port }) as _)
    })
}

impl AccountServer for ExternalGrpc {
    fn account(&self) -> &SharedAccount {
        &self.account
    }

    fn port(&self) -> u16 {
        self.port
    }

    fn client_settings(&self, address: SocketAddr) -> ClientSettings {
        let named = labels([("GRPC_ADDRESS", address.to_string().as_str())]);
        ClientSettings { variables: named.clone(), environment: named, safeguards: Labels::new() }
    }
}
