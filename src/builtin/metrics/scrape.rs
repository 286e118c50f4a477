//! The loop that scrapes every kubelet and the exporter.

use std::{
    collections::HashSet,
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Node;
use parking_lot::Mutex;

use super::{Config, MetricsError, Store, gauges::Gauges};
use crate::{
    builtin::{Environment, describe},
    k8s::{
        metrics::{CUSTOM_PAGE, EXTERNAL_PAGE},
        object::Object,
        reflector::Reflector,
    },
    sys::http::local_client_builder,
    time::{Pace, timeouts::HTTP_REQUEST},
    wire::prometheus,
};

const LARGEST_PAGE: usize = 64 << 20;
/// The shortest timeout of a scrape, in wall time, however short the interval is.
const MIN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum ScrapeError {
    #[error(transparent)]
    Request(#[from] reqwest::Error),
    #[error("the page has more than {LARGEST_PAGE} bytes")]
    TooLarge,
    #[error("the request timed out")]
    Timeout,
    #[error("the page is not text")]
    Binary(#[from] std::string::FromUtf8Error),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Target {
    /// A kubelet, by the name of its node.
    Kubelet(String),
    /// One of the exporter's pages, by its path.
    Exporter(String),
}

/// Fetches the metrics pages of all targets, and puts their samples into the store.
pub struct Scraper<'a> {
    env: &'a Environment,
    nodes: Reflector<Node>,
    client: reqwest::Client,
    kubelet_token: String,
    kubelet_ip: IpAddr,
    exporter: Option<String>,
    interval: Duration,
    store: Arc<Mutex<Store>>,
}

impl<'a> Scraper<'a> {
    pub async fn new(
        env: &'a Environment,
        config: &Config,
        store: Arc<Mutex<Store>>,
    ) -> Result<Self, MetricsError> {
        let timeout = match env.actor.clock().pace() {
            Pace::Stepped => HTTP_REQUEST,
            Pace::Scaled(scale) => MIN_TIMEOUT.max(config.scrape_interval / scale),
        };
        Ok(Self {
            env,
            nodes: Reflector::start(&env.kube).await?,
            client: local_client_builder(Some(&config.kubelet_authority))?
                .timeout(timeout)
                .build()?,
            kubelet_token: config.kubelet_token.clone(),
            kubelet_ip: config.kubelet_ip,
            exporter: config.exporter.clone(),
            interval: config.scrape_interval,
            store,
        })
    }

    /// Scrapes all targets once per interval, for ever. A slow target holds the others up by one
    /// interval at most, and is not asked again until it has answered.
    pub async fn run(&self) -> Infallible {
        let (mut requests, mut in_flight) = (FuturesUnordered::new(), HashSet::new());
        loop {
            for (target, url) in self.targets() {
                if in_flight.insert(target.clone()) {
                    requests.push(async move {
                        let page = self.fetch_in_time(&target, &url).await;
                        (target, page)
                    });
                }
            }
            let (clock, mut pages) = (self.env.actor.clock(), Vec::new());
            let next_round = clock.now() + self.interval;
            let collect = async {
                while let Some((target, page)) = requests.next().await {
                    in_flight.remove(&target);
                    pages.push((target, page));
                }
            };
            tokio::select! {
            biased;
            () = collect => {}
            () = self.env.actor.sleep_until(next_round), if clock.pace() != Pace::Stepped || clock.watches_threads() => {}
            }
            self.ingest(&pages);
            self.env.actor.sleep_until(next_round).await;
        }
    }

    /// Lists the current targets, each with its URL.
    fn targets(&self) -> Vec<(Target, String)> {
        let kubelets = self.nodes.all().into_iter().filter_map(|node| {
            let url =
                format!("https://{}/metrics/cadvisor", kubelet_address(&node, self.kubelet_ip)?);
            Some((Target::Kubelet(node.name().to_owned()), url))
        });
        let pages = self.exporter.iter().flat_map(|url| {
            [CUSTOM_PAGE, EXTERNAL_PAGE]
                .map(|page| (Target::Exporter(page.to_owned()), format!("{url}{page}")))
        });
        kubelets.chain(pages).collect()
    }

    /// Stores the pages of one round under one lock, so that a load which has moved between nodes
    /// is not seen on both. A failed scrape counts as an empty page, so that nothing old is served.
    fn ingest(&self, pages: &[(Target, Result<String, ScrapeError>)]) {
        let (mut store, now) = (self.store.lock(), self.env.actor.clock().timestamp());
        for (target, page) in pages {
            let page = page.as_deref().map_err(|error| describe(error));
            let samples =
                page.and_then(|page| prometheus::parse(page).map_err(|error| describe(&error)));
            let samples = samples.unwrap_or_else(|why| {
                let (Target::Kubelet(name) | Target::Exporter(name)) = target;
                self.env.log.error(format!("Failed to scrape {name}: {why}"));
                Vec::new()
            });
            match target {
                Target::Kubelet(node) => store.usage.ingest(node, &samples, now),
                Target::Exporter(page) if page == CUSTOM_PAGE => {
                    store.custom = Gauges::new(&samples, now)
                }
                Target::Exporter(_) => store.external = Gauges::new(&samples, now),
            }
        }
        store.usage.keep_only(|name| self.nodes.get("", name).is_some());
    }

    /// The client's own timeout is in wall time, of which next to none passes on the stepped clock.
    async fn fetch_in_time(&self, target: &Target, url: &str) -> Result<String, ScrapeError> {
        let clock = self.env.actor.clock();
        tokio::select! {
            biased;
            page = self.fetch(target, url) => page,
            () = clock.sleep(self.interval * 2 / 3), if clock.watches_threads() => Err(ScrapeError::Timeout),
        }
    }

    async fn fetch(&self, target: &Target, url: &str) -> Result<String, ScrapeError> {
        let request = match target {
            Target::Kubelet(_) => self.client.get(url).bearer_auth(&self.kubelet_token),
            Target::Exporter(_) => self.client.get(url),
        };
        let (mut response, mut page) = (request.send().await?.error_for_status()?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            page.extend_from_slice(&chunk);
            if page.len() > LARGEST_PAGE {
                return Err(ScrapeError::TooLarge);
            }
        }
        Ok(String::from_utf8(page)?)
    }
}

/// Returns the address of the node's kubelet, if it is on loopback or at the `trusted` IP.
fn kubelet_address(node: &Node, trusted: IpAddr) -> Option<SocketAddr> {
    let status = node.status.as_ref()?;
    let address =
        status.addresses.iter().flatten().find(|address| address.type_ == "InternalIP")?;
    let port = status.daemon_endpoints.as_ref()?.kubelet_endpoint.as_ref()?.port;
    // A real machine must not get our token.
    let ip =
        address.address.parse::<IpAddr>().ok().filter(|ip| ip.is_loopback() || *ip == trusted)?;
    Some(SocketAddr::new(ip, port.try_into().ok()?))
}
