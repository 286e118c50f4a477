//! `autoscaler`, `operator` and `metrics`: a built-in component as a program of its own.

use std::{
    error::Error,
    io::Write,
    net::{AddrParseError, IpAddr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Args;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{Exit, signals::Signals};
use crate::{
    builtin,
    builtin::{
        Environment, Fault, Faults, Log,
        autoscaler::{CloudEndpoints, DEFAULT_ARCH_VARIABLE, Flags},
        exporter,
    },
    k8s::client::Kube,
    sys::{
        error::describe,
        http::{Server, install_tls, local_crypto},
    },
    time::{Clock, Pace, duration},
};

type BoxError = Box<dyn Error>;

// The options that all three standalone components share.
#[derive(Args)]
pub struct Connection {
    /// The cluster to work on; ~/.kube/config is never read
    #[arg(long, value_name = "FILE", env = "KUBECONFIG")]
    kubeconfig: PathBuf,
    /// Put a known bug back; see `plimsoll faults`
    #[arg(long, value_name = "NAME")]
    fault: Vec<Fault>,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Autoscaler {
    #[command(flatten)]
    connection: Connection,
    /// Where to serve /metrics; `:PORT` is every interface
    #[arg(long, value_name = "IP:PORT", value_parser = parse_address)]
    address: Option<SocketAddr>,
    /// Where the aws provider finds Auto Scaling and EC2; its region and keys come from AWS_*
    #[arg(long, value_name = "URL", env = "AWS_ENDPOINT_URL")]
    aws_endpoint: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub struct Operator {
    #[command(flatten)]
    connection: Connection,
    /// The address to serve on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,
    /// The port on which to serve /metrics
    #[arg(long, value_name = "PORT", env = "METRICS_PORT")]
    metrics_port: Option<u16>,
    /// The port on which to serve the admission webhooks
    #[arg(long, value_name = "PORT", env = "WEBHOOKS_PORT", requires = "webhooks_cert_dir")]
    webhooks_port: Option<u16>,
    /// A folder with their tls.crt and tls.key
    #[arg(long, value_name = "DIR", env = "WEBHOOKS_CERT_DIR")]
    webhooks_cert_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Metrics {
    #[command(flatten)]
    connection: Connection,
    /// The address to serve the metrics APIs on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,
    /// The port to serve it on
    #[arg(long, value_name = "PORT")]
    secure_port: u16,
    /// The certificate to serve it with
    #[arg(long, value_name = "FILE")]
    tls_cert_file: PathBuf,
    /// That certificate's key
    #[arg(long, value_name = "FILE")]
    tls_private_key_file: PathBuf,
    /// The authority behind the kubelets' certificates
    #[arg(long, value_name = "FILE")]
    kubelet_certificate_authority: PathBuf,
    /// Where kubelets may be, beside loopback
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    kubelet_address: IpAddr,
    /// The time between scrapes
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::parse_interval)]
    metric_resolution: Duration,
    /// The time that a rate of CPU spans
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::parse_interval)]
    rate_window: Duration,
    /// Where /custom and /external are, the pages of the custom and the external metrics
    #[arg(long, value_name = "URL")]
    exporter_url: Option<String>,
}

/// Parses a listen address. As in Go, `:PORT` means every interface.
fn parse_address(text: &str) -> Result<SocketAddr, AddrParseError> {
    match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}").parse(),
        Some(("localhost", port)) => format!("127.0.0.1:{port}").parse(),
        _ => text.parse(),
    }
}

impl Autoscaler {
    pub fn run(mut self) -> Exit {
        let provider = &mut self.flags.settings.cloud_provider;
        *provider = provider.for_api_group(std::env::var("CAPI_GROUP").ok().as_deref());
        let clouds = CloudEndpoints::from_environment(|name| match name {
            "AWS_ENDPOINT_URL" => self.aws_endpoint.clone(),
            name => std::env::var(name).ok(),
        });
        let (provider, file) =
            (self.flags.settings.cloud_provider, self.flags.cloud_config.as_deref());
        let clouds = match clouds.with_cloud_config(provider, file) {
            Ok(clouds) => clouds,
            Err(error) => return Exit::BadInput.because(error),
        };
        self.connection.run(async |env, _| {
            let registry = exporter::Registry::new();
            let default_arch = std::env::var(DEFAULT_ARCH_VARIABLE).ok();
            let autoscaler =
                builtin::autoscaler::run(env, self.flags, default_arch, clouds, registry.clone());
            tokio::select! {
                result = autoscaler => result.map_err(BoxError::from),
                result = exporter::serve(self.address, registry) => result.map_err(BoxError::from),
            }
        })
    }
}

impl Operator {
    pub fn run(self) -> Exit {
        self.connection.run(async |env, _| {
            let address = self.metrics_port.map(|port| (self.bind_address, port).into());
            let webhooks = match self.webhooks_port.zip(self.webhooks_cert_dir.as_ref()) {
                Some((port, dir)) => Some(builtin::operator::Webhooks {
                    server: Server::bind_to((self.bind_address, port).into()).await?,
                    tls: server_tls(&dir.join("tls.crt"), &dir.join("tls.key"))?,
                }),
                None => None,
            };
            let exporting = exporter::serve(address, exporter::Registry::new());
            tokio::select! {
                result = builtin::operator::run(env, webhooks) => result.map_err(BoxError::from),
                result = exporting => result.map_err(BoxError::from),
            }
        })
    }
}

impl Metrics {
    pub fn run(self) -> Exit {
        self.connection.run(async |env, token| {
            let config = builtin::metrics::Config {
                server: Server::bind_to((self.bind_address, self.secure_port).into()).await?,
                certificate: read_pem(&self.tls_cert_file)?,
                key: read_pem(&self.tls_private_key_file)?,
                kubelet_authority: read_pem::<CertificateDer<'_>>(
                    &self.kubelet_certificate_authority,
                )?
                .to_vec(),
                kubelet_token: token,
                kubelet_ip: self.kubelet_address,
                scrape_interval: self.metric_resolution,
                rate_window: self.rate_window,
                exporter: self.exporter_url,
            };
            Ok(builtin::metrics::run(env, config).await?)
        })
    }
}

fn read_pem<T: PemObject>(path: &Path) -> Result<T, String> {
    T::from_pem_file(path).map_err(|error| format!("could not read {}: {error}", path.display()))
}

fn server_tls(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>, BoxError> {
    let tls = ServerConfig::builder_with_provider(local_crypto())
        .with_safe_default_protocol_versions()?;
    let (chain, key) = (vec![read_pem(certificate)?], read_pem::<PrivateKeyDer<'_>>(key)?);
    Ok(Arc::new(tls.with_no_client_auth().with_single_cert(chain, key)?))
}

impl Connection {
    /// Runs `component` on the wall clock, and passes it the kubeconfig's bearer token, which may
    /// be empty.
    fn run(
        &self,
        component: impl AsyncFnOnce(Environment, String) -> Result<std::convert::Infallible, BoxError>,
    ) -> Exit {
        let runtime = match tokio::runtime::Runtime::new() {
            Ok(runtime) => runtime,
            Err(error) => return Exit::harness(error),
        };
        // The first process of a container ignores the signals that it has no handler for.
        let signals = match Signals::listen(&runtime) {
            Ok(signals) => signals,
            Err(error) => return Exit::harness(error),
        };
        let work = async {
            let (kube, token) = match self.connect().await {
                Ok(connected) => connected,
                Err(error) => {
                    return Exit::BadInput.because(format!(
                        "{}: {}",
                        self.kubeconfig.display(),
                        describe(&*error)
                    ));
                }
            };
            let clock = Clock::new(Pace::Scaled(1));
            let log = Log::new(&clock, |line| _ = writeln!(std::io::stderr(), "{line}"));
            let env = Environment {
                kube,
                actor: clock.actor("the component"),
                log,
                faults: Faults(self.fault.clone()),
            };
            let Err(error) = component(env, token).await;
            Exit::Harness.because(describe(&*error))
        };
        runtime
            .block_on(signals.interrupted.run_until_cancelled(work))
            .or(signals.exit())
            .unwrap_or(Exit::Interrupted)
    }

    /// Returns a client for the kubeconfig, and its bearer token, which may be empty.
    async fn connect(&self) -> Result<(Kube, String), BoxError> {
        install_tls();
        let kubeconfig = Kubeconfig::read_from(&self.kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        (config.default_retry, config.proxy_url) = (false, None);
        // The token's type hides it from everything but serialisation.
        let own = serde_json::to_value(&config.auth_info)?["token"].as_str().map(str::to_owned);
        let in_file =
            config.auth_info.token_file.as_ref().map(std::fs::read_to_string).transpose()?;
        let token = own.or(in_file).unwrap_or_default();
        Ok((Kube::new(config.try_into()?), token))
    }
}
