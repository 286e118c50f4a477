//! The client of a user's cluster: it goes through the kubeconfig's proxy, and outlives a client
//! certificate that a credential plugin has issued.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tokio::sync::Mutex;
use tower::{ServiceBuilder, service_fn};
use url::Url;

use super::Cause;

/// How long before a certificate expires the plugin is asked for another.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// The least time between two calls of the plugin. A plugin may return its cached certificate until
/// that expires, so it is not asked at each request.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// Within this time of the certificate's expiry, the plugin is asked at each request.
const URGENT_MARGIN: Duration = Duration::from_secs(2);

/// A client that is rebuilt when its client certificate is about to expire.
struct RenewingClient {
    config: Config,
    proxy: Option<Url>,
    client: Client,
    last_renewal: Option<Instant>,
}

/// Builds a client that uses `proxy`, if any, and renews a certificate from a credential plugin.
pub fn client(config: Config, proxy: Option<Url>) -> Result<Client, Cause> {
    let client = build(&config, proxy.as_ref())?;
    // kube renews a plugin's token by itself, but only says when a certificate ends.
    if client.valid_until().is_none() {
        return Ok(client);
    }
    let namespace = config.default_namespace.clone();
    let renewing =
        Arc::new(Mutex::new(RenewingClient { config, proxy, client, last_renewal: None }));
    let send = service_fn(move |request| {
        let renewing = renewing.clone();
        async move {
            let client = renewing.lock().await.client().await;
            client.send(request).await
        }
    });
    Ok(Client::new(send, namespace))
}

impl RenewingClient {
    /// Returns the current client, after renewing its certificate if that is due.
    async fn client(&mut self) -> Client {
        let ends_within = |time: Duration| {
            self.client.valid_until().is_some_and(|end| end <= Timestamp::now() + time)
        };
        let has_waited =
            self.last_renewal.is_none_or(|last| last.elapsed() >= MIN_RENEWAL_INTERVAL);
        if ends_within(if has_waited { RENEWAL_MARGIN } else { URGENT_MARGIN }) {
            let (config, proxy) = (self.config.clone(), self.proxy.clone());
            // If the plugin fails, the old certificate may last until the next attempt.
            if let Ok(Ok(client)) =
                tokio::task::spawn_blocking(move || build(&config, proxy.as_ref())).await
            {
                self.client = client;
            }
            self.last_renewal = Some(Instant::now());
        }
        self.client.clone()
    }
}

/// Builds one client, which runs the credential plugin if there is one.
fn build(config: &Config, proxy: Option<&Url>) -> Result<Client, Cause> {
    let first = Client::try_from(config.clone())?;
    // kube calls the plugin once for the certificate and again for its expiry, which may thus be
    // that of a newer certificate. A second client's certificate lasts at least until the expiry
    // that the first client was told.
    let end = *first.valid_until();
    match (proxy, end) {
        (Some(proxy), _) => Ok(proxied_client(proxy, config)?.with_valid_until(end)),
        (None, Some(_)) => Ok(Client::try_from(config.clone())?.with_valid_until(end)),
        (None, None) => Ok(first),
    }
}

/// Builds a client that goes through `proxy`. kube's own support for proxies would refuse every
/// kubeconfig while `NO_PROXY` has an empty entry.
fn proxied_client(proxy: &Url, config: &Config) -> Result<Client, Cause> {
    // As with kubectl, a SOCKS proxy looks the server's name up.
    let proxy = reqwest::Proxy::all(proxy.as_str().replacen("socks5://", "socks5h://", 1))?;
    let http = reqwest::Client::builder()
        .proxy(proxy)
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(config.rustls_client_config()?)
        .build()?;
    let send = service_fn(move |request: http::Request<Body>| {
        let http = http.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = http::Request::from_parts(head, body.collect_bytes().await?);
            Ok::<_, Cause>(http::Response::from(http.execute(request.try_into()?).await?))
        }
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(send);
    Ok(Client::new(service, config.default_namespace.clone()))
}
