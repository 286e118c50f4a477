//! Reaching the cluster of a kubeconfig that the user has named.

use std::{fmt, path::Path, time::Duration};

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{
    Api, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use url::Url;

use super::{Cause, GuestError, transport};
use crate::{
    cluster::Version,
    k8s::client::{Kube, KubeError},
    sys::http::install_tls,
};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(8);

/// A client of a cluster that has answered, and the facts that describe the cluster to the user.
pub struct Connection {
    pub kube: Kube,
    pub version: Option<Version>,
    url: String,
    context: String,
    /// The API server's full version, such as `v1.33.1`.
    release: String,
}

impl Connection {
    pub async fn open(path: &Path) -> Result<Self, GuestError> {
        install_tls();
        let read = async {
            let kubeconfig = Kubeconfig::read_from(path)?;
            let context = kubeconfig.current_context.clone().unwrap_or_default();
            let proxy = proxy_of(&kubeconfig, &context)?;
            let mut config =
                Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
            // A refused eviction (429) is an answer, and must not be retried in wall time.
            (config.default_retry, config.proxy_url) = (false, None);
            Ok::<_, Cause>((
                context,
                config.cluster_url.to_string(),
                transport::client(config, proxy)?,
            ))
        };
        let (context, url, client) = read.await.map_err(|source| GuestError::Kubeconfig {
            path: path.to_owned(),
            source: redact(source),
        })?;
        let asked = async {
            Ok::<_, Cause>(
                tokio::time::timeout(RESPONSE_TIMEOUT, client.apiserver_version()).await??,
            )
        };
        let release = asked
            .await
            .map_err(|source| GuestError::Unreachable { url: url.clone(), source: redact(source) })?
            .git_version;
        Ok(Self {
            kube: Kube::guest(client),
            version: Version::within(&release),
            url,
            context,
            release,
        })
    }

    /// Fails unless the user may do everything, since a scenario may make objects of any kind.
    pub async fn require_every_right(&self) -> Result<(), GuestError> {
        let any = || Some("*".to_owned());
        let attributes =
            ResourceAttributes { verb: any(), group: any(), resource: any(), ..Default::default() };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        match Api::all(self.kube.client.clone()).create(&Default::default(), &review).await {
            Ok(review) if review.status.as_ref().is_some_and(|status| status.allowed) => Ok(()),
            Ok(_) => Err(GuestError::Forbidden),
            Err(kube::Error::Api(status)) if [401, 403].contains(&status.code) => {
                Err(GuestError::Forbidden)
            }
            Err(error) => {
                Err(KubeError::new("ask for this user's rights".to_owned(), error).into())
            }
        }
    }
}

/// Returns the `proxy-url` of the context's cluster, if any. `HTTPS_PROXY` does not count, since it
/// is often set for downloads alone.
fn proxy_of(kubeconfig: &Kubeconfig, context: &str) -> Result<Option<Url>, Cause> {
    let named = || {
        let context =
            kubeconfig.contexts.iter().find(|entry| entry.name == context)?.context.as_ref()?;
        let cluster = kubeconfig.clusters.iter().find(|entry| entry.name == context.cluster)?;
        cluster.cluster.as_ref()?.proxy_url.as_deref().filter(|url| !url.is_empty())
    };
    let Some(text) = named() else { return Ok(None) };
    match Url::parse(text) {
        Ok(url) if ["http", "https", "socks5", "socks5h"].contains(&url.scheme()) => Ok(Some(url)),
        // The URL may hold a password, so it is not quoted.
        _ => Err("its proxy-url must begin with http://, https:// or socks5://".into()),
    }
}

/// Replaces the errors that quote the kubeconfig or a credential plugin's output, since those may
/// hold a token.
fn redact(cause: Cause) -> Cause {
    if let Some(KubeconfigError::Parse(error)) = cause.downcast_ref() {
        return format!("line {} is malformed", error.location().map_or(1, |place| place.line()))
            .into();
    }
    let mut chain =
        std::iter::successors(Some(&*cause as &dyn std::error::Error), |error| error.source());
    if chain.any(|error| error.is::<kube::client::AuthError>()) {
        return "its credentials could not be had; `kubectl version` with this kubeconfig shows why".into();
    }
    cause
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the cluster at {} (context {}, Kubernetes {})",
            self.url, self.context, self.release
        )
    }
}
