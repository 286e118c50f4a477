//! The harness's client of a local API server.
//!
//! The client is built by hand, so that it reads neither the user's kubeconfig nor a proxy setting,
//! and does not retry a refused eviction (429) in wall time.

use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::client::ConfigExt;
use tower::ServiceBuilder;

use super::{ClusterError, credentials::Credentials};
use crate::{k8s::client::Kube, sys::http::local_client_tls};

pub fn connect(credentials: &Credentials, url: &str) -> Result<Kube, ClusterError> {
    let mut config = kube::Config::new(url.parse().map_err(ClusterError::client)?);
    config.auth_info.token = Some(credentials.token.clone().into());
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let https = HttpsConnector::from((tcp, local_client_tls(Some(&credentials.authority_der))));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(ClusterError::client)?)
        .map_err(tower::BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build(https));
    Ok(Kube::new(kube::Client::new(service, config.default_namespace)))
}
