//! The metrics pipeline, which scrapes the kubelets and an exporter, and serves the three metrics
//! APIs.
//!
//! ```text
//! kubelets ─┬─ scrape ─┬─ usage  ── resource ────────┬─ front_proxy ── API server
//! exporter ─┘          └─ gauges ── custom, external ┘
//! ```
//!
//! What cannot be measured is left out, and never served as a number: an HPA is careful with a pod
//! that has no metric, but believes one that has a wrong one.

mod custom;
mod external;
mod front_proxy;
mod gauges;
mod reply;
mod resource;
mod scrape;
mod series;
mod usage;

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use self::{front_proxy::FrontProxy, gauges::Gauges, scrape::Scraper, usage::Usage};
use super::Environment;
use crate::{k8s::client::KubeError, sys::http::Server};

pub const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum MetricsError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    FrontProxy(#[from] front_proxy::FrontProxyError),
    #[error("could not make a client for the kubelets")]
    Client(#[from] reqwest::Error),
    #[error("could not serve the metrics API")]
    Serve(#[from] std::io::Error),
}

/// The settings of the metrics pipeline.
pub struct Config {
    /// The listener on which the metrics APIs are served, with `certificate` and `key`.
    pub server: Server,
    pub certificate: CertificateDer<'static>,
    pub key: PrivateKeyDer<'static>,
    /// The authority behind the kubelets' certificates, in DER.
    pub kubelet_authority: Vec<u8>,
    pub kubelet_token: String,
    /// The one address, apart from loopback, at which kubelets are scraped. No other address is
    /// sent the token.
    pub kubelet_ip: IpAddr,
    /// The exporter's base URL, under which it serves the pages of custom and external metrics.
    pub exporter: Option<String>,
    pub scrape_interval: Duration,
    /// The time that a rate of CPU spans, once a container has run for that long.
    pub rate_window: Duration,
}

/// All that has been scraped.
struct Store {
    usage: Usage,
    custom: Gauges,
    external: Gauges,
}

/// The state that the route handlers share.
#[derive(Clone)]
struct Service {
    client: kube::Client,
    store: Arc<Mutex<Store>>,
    kinds: custom::Kinds,
}

/// Scrapes and serves metrics until the future is dropped.
pub async fn run(env: Environment, config: Config) -> Result<Infallible, MetricsError> {
    let window = config.rate_window.div_duration_f64(config.scrape_interval).round().max(1.0);
    let usage = Usage::new(window as usize, env.faults.clone());
    let store = Store { usage, custom: Gauges::default(), external: Gauges::default() };
    let store = Arc::new(Mutex::new(store));
    let scraper = Scraper::new(&env, &config, store.clone()).await?;

    let proxy = FrontProxy::of_cluster(&env.kube).await?;
    let tls = proxy.tls(config.certificate, config.key)?;
    let routes = resource::routes().merge(custom::routes()).merge(external::routes());
    let service =
        Service { client: env.kube.client.clone(), store, kinds: custom::Kinds::default() };
    let routes =
        proxy.guard(routes.fallback(async || reply::not_found("the path")).with_state(service));
    tokio::select! {
        result = config.server.serve(routes, Some(tls)) => Ok(result?),
        never = scraper.run() => Ok(never),
    }
}
