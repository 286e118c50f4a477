//! The metrics pipeline: it scrapes the kubelets, and serves `metrics.k8s.io`.

mod server;
mod store;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use parking_lot::Mutex;
use rustls::ServerConfig;

use self::store::Store;
use super::{Environment, describe};
use crate::api::{
    http::{Server, local_client},
    kube::KubeError,
    mirror::Mirror,
    object::Object,
};

pub const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum MetricsError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not make a client for the kubelets")]
    Client(#[from] reqwest::Error),
    #[error("could not serve the metrics API")]
    Serve(#[from] std::io::Error),
}

pub struct Config {
    pub server: Server,
    pub tls: Arc<ServerConfig>,
    /// The authority behind the kubelets' certificates, in DER.
    pub kubelet_authority: Vec<u8>,
    pub kubelet_token: String,
    pub scrape_interval: Duration,
}

/// Runs until dropped.
pub async fn run(env: Environment, config: Config) -> Result<Infallible, MetricsError> {
    let nodes = Mirror::start(&env.kube).await?;
    let client = local_client(Some(&config.kubelet_authority))?;
    let store = Arc::new(Mutex::new(Store::new(env.faults.clone())));
    let serving = config.server.serve(server::routes(&env, &store), Some(config.tls));
    let scraping = async {
        loop {
            let nodes = nodes.all();
            let pages = join_all(
                nodes.iter().map(|node| scrape(&env, &client, &config.kubelet_token, node)),
            )
            .await;
            store.lock().take_in(
                nodes
                    .iter()
                    .zip(&pages)
                    .filter_map(|(node, page)| Some((node.name(), page.as_deref()?))),
            );
            env.actor.sleep(config.scrape_interval).await;
        }
    };
    tokio::select! {
        result = serving => Ok(result?),
        never = scraping => Ok(never),
    }
}

async fn scrape(
    env: &Environment,
    client: &reqwest::Client,
    token: &str,
    node: &Node,
) -> Option<String> {
    let status = node.status.as_ref()?;
    let address =
        status.addresses.iter().flatten().find(|address| address.type_ == "InternalIP")?;
    let port = status.daemon_endpoints.as_ref()?.kubelet_endpoint.as_ref()?.port;
    // A Node copied from a real cluster names a real machine, which must not get our token.
    let ip =
        address.address.parse::<std::net::IpAddr>().ok().filter(std::net::IpAddr::is_loopback)?;
    let url = format!(
        "https://{}/metrics/cadvisor",
        std::net::SocketAddr::new(ip, port.try_into().ok()?)
    );
    let page =
        async { client.get(url).bearer_auth(token).send().await?.error_for_status()?.text().await };
    page.await
        .inspect_err(|error| {
            env.log.error(format!("Failed to scrape node {}: {}", node.name(), describe(error)))
        })
        .ok()
}
