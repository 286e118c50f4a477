//! All that a program is given: a folder, a port, arguments and a clean environment.
//!
//! A program inherits at most `PATH` from the user's environment, so it gets no cloud credentials
//! and no kubeconfig.

use std::{borrow::Cow, collections::BTreeSet, fs, io, os::fd::OwnedFd, path::Path};

use tempfile::TempDir;
use tokio::{net::unix::pipe::Receiver, process::Command};

use super::{Request, Site, addresses::Addresses, prometheus::Prometheus};
use crate::{
    gateway::Endpoint,
    k8s::{
        metrics::MetricsApi,
        object::{Labels, labels},
    },
    participants::{Membership, Part, Participants},
    record::ComponentId,
    subject::{
        Component, SubjectError, arguments,
        template::{Template, Variable},
    },
    sys::process::{Network, Port, Process},
};

/// The path at which the program's folder is mounted in a container or a pod.
pub const MOUNT: &str = "/run/plimsoll";
const KUBECONFIG: &str = "kubeconfig";
const CA_CERT: &str = "ca.crt";
const TLS_CERT: &str = "tls.crt";
const TLS_KEY: &str = "tls.key";

/// The folder, port, command line and environment that are prepared for one run of a program.
pub struct Sandbox {
    pub component: ComponentId,
    /// The port that is kept for the program to listen on.
    pub port: Port,
    /// The gateway endpoint through which the program reaches the API server.
    pub endpoint: Endpoint,
    /// The metrics APIs that the program serves in this scenario.
    pub metrics_apis: BTreeSet<MetricsApi>,
    /// The executable and its first arguments. It is empty if the image's own command is used.
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: Labels,
    /// The contents of the files in the program's folder, keyed by file name.
    pub files: Labels,
    addresses: Addresses,
    webhook_port: Option<u16>,
    dir: TempDir,
    is_process: bool,
    network: Network,
    time_scale: u32,
    _prometheus: Option<Prometheus>,
}

impl Sandbox {
    pub(super) async fn prepare(
        site: &Site,
        Component { id, program, .. }: &Component,
        request: &Request,
    ) -> Result<Self, SubjectError> {
        let dir = tempfile::Builder::new().prefix(&*id.name).tempdir_in(&site.cluster.dir)?;
        let prometheus = if program.uses(Variable::PrometheusUrl) {
            Some(Prometheus::start(site).await?)
        } else {
            None
        };
        let endpoint = site.gateway.endpoint_for(&id.name).await?;
        let mut addresses = Addresses::beside_harness(site, &endpoint, prometheus.as_ref());
        if program.deployment.is_some() {
            addresses = addresses.seen_from_cluster(site).await?;
        }
        let credentials = &site.context.credentials;
        let mut files = labels([
            (KUBECONFIG, addresses.kubeconfig.as_str()),
            (CA_CERT, &credentials.authority_pem),
            (TLS_CERT, &credentials.certificate_pem),
            (TLS_KEY, &credentials.key_pem),
        ]);
        let sandbox = Self {
            component: id.clone(),
            port: Port::reserve()?,
            endpoint,
            metrics_apis: request.metrics_apis.clone(),
            command: program.command.iter().flat_map(|command| command.value.clone()).collect(),
            args: Vec::new(),
            env: Labels::new(),
            files: Labels::new(),
            addresses,
            webhook_port: request.webhook_port,
            dir,
            is_process: program.is_process(),
            network: program.network(),
            time_scale: site.time_scale(),
            _prometheus: prometheus,
        };
        files.extend(
            program.files.iter().filter_map(|(name, content)| {
                Some((name.0.clone(), sandbox.fill(content.as_ref()?)))
            }),
        );
        files
            .iter()
            .try_for_each(|(name, content)| fs::write(sandbox.dir().join(name), content))?;

        let provider = request
            .provider
            .and_then(|provider| program.provider(provider))
            .cloned()
            .unwrap_or_default();
        let webhooks = request.webhook_port.and(program.webhooks.clone()).unwrap_or_default();
        let args = program
            .args
            .iter()
            .chain(&provider.args)
            .chain(&webhooks.args)
            .map(|arg| sandbox.fill(arg))
            .chain(request.args.clone());
        let args = arguments::scale(program, args.collect(), site.context.clock.pace());
        // Later entries win: no pod can point the program away from the harness.
        let mut env: Labels =
            provider.env.iter().map(|(name, value)| (name.clone(), sandbox.fill(value))).collect();
        env.extend(request.env.clone());
        env.extend(sandbox.standard_env());
        for (name, value) in &program.env {
            match value {
                Some(value) => env.insert(name.clone(), sandbox.fill(value)),
                None => env.remove(name),
            };
        }
        env.extend(webhooks.env.iter().map(|(name, value)| (name.clone(), sandbox.fill(value))));
        Ok(Self { args, env, files, ..sandbox })
    }

    pub fn serves_metrics(&self) -> bool {
        !self.metrics_apis.is_empty()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    fn standard_env(&self) -> Labels {
        let Addresses { providers, host, api, .. } = &self.addresses;
        let mut env = providers.safeguards.clone();
        env.extend(labels([
            ("KUBECONFIG", self.path(KUBECONFIG).as_str()),
            ("NO_PROXY", &format!("127.0.0.1,localhost,{host},{api}")),
        ]));
        if self.is_process {
            let (path, home) = (std::env::var("PATH").unwrap_or_default(), self.path(""));
            env.extend(labels([("PATH", path.as_str()), ("HOME", &home), ("TMPDIR", &home)]));
        }
        env
    }

    /// Replaces the template's variables with this program's values.
    pub fn fill(&self, template: &Template) -> String {
        template.fill(|variable| match variable {
            Variable::Kubeconfig => self.path(KUBECONFIG),
            Variable::Port => self.port.number.to_string(),
            Variable::WebhookPort => self.webhook_port.unwrap_or_default().to_string(),
            Variable::OfProvider(name) => {
                self.addresses.providers.variables.get(name).cloned().unwrap_or_default()
            }
            Variable::CaCert => self.path(CA_CERT),
            Variable::TlsCert => self.path(TLS_CERT),
            Variable::TlsKey => self.path(TLS_KEY),
            Variable::PrometheusUrl => self
                .addresses
                .prometheus
                .map(|address| format!("http://{address}"))
                .unwrap_or_default(),
            Variable::ExporterUrl => format!("http://{}", self.addresses.exporter),
            Variable::BindAddress => self.addresses.bind.to_string(),
            Variable::HostAddress => self.addresses.host.to_string(),
            Variable::Folder => self.path("").trim_end_matches('/').to_owned(),
            Variable::Scaled(time) => arguments::scaled(time, self.time_scale),
        })
    }

    /// Starts the program as a process. Its standard output and standard error share the returned
    /// pipe, which keeps their order.
    pub fn spawn(
        &self,
        participants: Option<&Participants>,
    ) -> io::Result<(Process, Option<Membership>, Receiver)> {
        let (executable, args) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(executable);
        command
            .args(args)
            .args(&self.args)
            .env_clear()
            .envs(&self.env)
            .current_dir(self.dir.path())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let (process, membership) =
            Participants::spawn_among(participants, self.network, command, Part::Subject)?;
        Ok((process, membership, Receiver::from_owned_fd(OwnedFd::from(reader))?))
    }

    /// A shell command that does what [`Self::spawn`] would do.
    pub fn shell_command(&self) -> String {
        let quoted = |word: &String| shlex::try_quote(word).map_or(word.clone(), Cow::into_owned);
        let env: Vec<_> = self
            .env
            .iter()
            .filter(|(name, _)| *name != "PATH")
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let words: Vec<_> = env.iter().chain(&self.command).chain(&self.args).map(quoted).collect();
        format!("cd {} && env -i PATH=\"$PATH\" {}", quoted(&self.path("")), words.join(" "))
    }

    /// The path of a file in the program's folder, as the program sees it.
    fn path(&self, name: &str) -> String {
        if self.is_process { self.dir() } else { Path::new(MOUNT) }.join(name).display().to_string()
    }
}
