//! Where a program finds the API server and the harness's servers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::{Site, prometheus::Prometheus};
use crate::{
    gateway::Endpoint,
    k8s::client::Target,
    providers::{ClientSettings, Provider},
    subject::SubjectError,
};

/// The folder in which a pod finds its service account's token and CA certificate.
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Addresses {
    /// The content of the program's kubeconfig file.
    pub kubeconfig: String,
    /// The address that the program is to listen on.
    pub bind: IpAddr,
    /// Where the simulated kubelets are.
    pub host: IpAddr,
    pub providers: ClientSettings,
    /// The address of the simulated exporter of custom and external metrics.
    pub exporter: SocketAddr,
    pub prometheus: Option<SocketAddr>,
    /// The API server's IP address as the program sees it, for `NO_PROXY`.
    pub api: IpAddr,
}

impl Addresses {
    /// The addresses for a process or a container on the harness's own machine.
    pub fn beside_harness(
        site: &Site,
        gateway: &Endpoint,
        prometheus: Option<&Prometheus>,
    ) -> Self {
        let (credentials, loopback) = (&site.context.credentials, Ipv4Addr::LOCALHOST.into());
        Self {
            kubeconfig: credentials.kubeconfig(gateway.port),
            bind: loopback,
            host: credentials.host,
            providers: site.providers.local_settings(Provider::ALL),
            exporter: site.simulators.exporter.address,
            prometheus: prometheus.map(Prometheus::address),
            api: loopback,
        }
    }

    /// Converts the addresses for a pod, which calls the API server directly as its service
    /// account.
    pub async fn seen_from_cluster(
        self,
        Site { context, providers, .. }: &Site,
    ) -> Result<Self, SubjectError> {
        let service =
            context.kube.get::<Service>(&Target::new::<Service>("default", "kubernetes")).await?;
        let api = service.and_then(|service| service.spec?.cluster_ip?.parse().ok());
        let api: IpAddr = api.ok_or_else(|| {
            SubjectError::Pod("the Service \"kubernetes\" has no address".to_owned())
        })?;
        let cluster = json!({"server": format!("https://{}", SocketAddr::new(api, 443)), "certificate-authority": format!("{ACCOUNT}/ca.crt")});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "own",
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"tokenFile": format!("{ACCOUNT}/token")}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        });
        Ok(Self {
            kubeconfig: kubeconfig.to_string(),
            bind: Ipv4Addr::UNSPECIFIED.into(),
            host: self.host,
            providers: providers.expose(context).await?,
            exporter: context.expose(self.exporter.port()).await?,
            prometheus: match self.prometheus {
                Some(own) => Some(context.expose(own.port()).await?),
                None => None,
            },
            api,
        })
    }
}
