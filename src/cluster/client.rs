//! The harness's client of a local API server.
//!
//! It is built by hand, so that neither the user's kubeconfig nor a proxy setting is read, and a
//! refused eviction (429) is an answer that nothing retries in wall time.

use std::sync::Arc;

use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::client::ConfigExt;
use rustls::{ClientConfig, NamedGroup, RootCertStore, crypto::CryptoProvider};
use tower::ServiceBuilder;

use super::{ClusterError, credentials::Credentials};
use crate::{k8s::client::Kube, sys::http::install_tls};

pub fn connect(credentials: &Credentials, url: &str) -> Result<Kube, ClusterError> {
    let mut config = kube::Config::new(url.parse().map_err(ClusterError::client)?);
    config.auth_info.token = Some(credentials.token.clone().into());
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let https = HttpsConnector::from((tcp, tls(credentials).map_err(ClusterError::client)?));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(ClusterError::client)?)
        .map_err(tower::BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build(https));
    Ok(Kube::new(kube::Client::new(service, config.default_namespace)))
}

/// Each watch is a new connection. Offered P-384, the API server picks it, and spends up to a tenth
/// of its CPU time on handshakes.
fn tls(credentials: &Credentials) -> Result<ClientConfig, rustls::Error> {
    let mut provider = CryptoProvider::clone(&install_tls());
    provider.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
    let mut roots = RootCertStore::empty();
    roots.add(credentials.authority_der.clone().into())?;
    Ok(ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}
