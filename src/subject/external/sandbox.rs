//! All that a program is given: a folder, a port, arguments and a clean environment.
//!
//! Of the user's environment it gets `PATH` alone, so no cloud credentials and no kubeconfig.

use std::{collections::BTreeSet, fs, io, os::fd::OwnedFd};

use tempfile::TempDir;
use tokio::{net::unix::pipe::Receiver, process::Command};

use super::{Request, Site, prometheus::Prometheus, tap::Tap};
use crate::{
    api::{
        metrics::MetricsApi,
        object::{Labels, labels},
    },
    infra::aws::Aws,
    process::{Port, Process},
    record::Role,
    subject::{
        SubjectError, arguments,
        file::Program,
        template::{Template, Variable},
    },
};

const KUBECONFIG: &str = "kubeconfig";
const CA_CERT: &str = "ca.crt";
const TLS_CERT: &str = "tls.crt";
const TLS_KEY: &str = "tls.key";

pub struct Sandbox {
    pub port: Port,
    pub tap: Tap,
    pub metrics_apis: BTreeSet<MetricsApi>,
    exporter_url: String,
    webhook_port: Option<u16>,
    prometheus: Option<Prometheus>,
    dir: TempDir,
    aws: Aws,
    time_scale: u32,
    command: Vec<String>,
    env: Labels,
}

impl Sandbox {
    pub async fn prepare(
        site: &Site,
        role: Role,
        program: &Program,
        request: &Request,
    ) -> Result<Self, SubjectError> {
        let dir = tempfile::Builder::new().prefix(role.key()).tempdir_in(&site.cluster.dir)?;
        let prometheus = if program.uses(Variable::PrometheusUrl) {
            Some(Prometheus::start(site).await?)
        } else {
            None
        };
        let mut sandbox = Self {
            port: Port::reserve()?,
            webhook_port: request.webhook_port,
            metrics_apis: request.metrics_apis.clone(),
            exporter_url: site.exporter_url.clone(),
            tap: Tap::start(site.cluster.api_port, &site.context.credentials).await?,
            prometheus,
            dir,
            aws: site.aws.clone(),
            time_scale: site.time_scale(),
            command: program.command.iter().flat_map(|command| command.value.clone()).collect(),
            env: Labels::new(),
        };

        let credentials = &site.context.credentials;
        let kubeconfig = credentials.kubeconfig(sandbox.tap.port);
        let standard = [
            (KUBECONFIG, &kubeconfig),
            (CA_CERT, &credentials.authority_pem),
            (TLS_CERT, &credentials.certificate_pem),
            (TLS_KEY, &credentials.key_pem),
        ];
        standard.iter().try_for_each(|(name, content)| fs::write(sandbox.path(name), content))?;
        for (name, content) in
            program.files.iter().filter_map(|(name, content)| Some((&name.0, content.as_ref()?)))
        {
            fs::write(sandbox.path(name), sandbox.fill(content))?;
        }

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
        let args = arguments::scale(program, args.collect(), sandbox.time_scale);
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
        sandbox.command.extend(args);
        Ok(Self { env, ..sandbox })
    }

    fn standard_env(&self) -> Labels {
        let (home, mock) = (self.path(""), self.aws.access.endpoint.as_str());
        let mut env = labels([
            ("PATH", std::env::var("PATH").unwrap_or_default().as_str()),
            ("HOME", &home),
            ("TMPDIR", &home),
            ("KUBECONFIG", &self.path(KUBECONFIG)),
            // An older SDK ignores AWS_ENDPOINT_URL. Its calls then end at the mock, which is no proxy.
            ("HTTP_PROXY", mock),
            ("HTTPS_PROXY", mock),
            ("NO_PROXY", "127.0.0.1,localhost"),
        ]);
        env.extend(self.aws.environment());
        env
    }

    pub fn fill(&self, template: &Template) -> String {
        template.fill(|variable| match variable {
            Variable::Kubeconfig => self.path(KUBECONFIG),
            Variable::Port => self.port.number.to_string(),
            Variable::WebhookPort => self.webhook_port.unwrap_or_default().to_string(),
            Variable::AwsEndpoint => self.aws.access.endpoint.clone(),
            Variable::AwsRegion => self.aws.access.region.clone(),
            Variable::GrpcAddress => self.aws.grpc_address.to_string(),
            Variable::CaCert => self.path(CA_CERT),
            Variable::TlsCert => self.path(TLS_CERT),
            Variable::TlsKey => self.path(TLS_KEY),
            Variable::PrometheusUrl => {
                self.prometheus.as_ref().map(Prometheus::url).unwrap_or_default()
            }
            Variable::ExporterUrl => self.exporter_url.clone(),
            Variable::Scaled(time) => arguments::scaled(time, self.time_scale),
        })
    }

    /// Standard output and standard error come through one pipe, in their true order.
    pub fn spawn(&self) -> io::Result<(Process, Receiver)> {
        let (executable, args) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(executable);
        command
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(self.dir.path())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        Ok((Process::spawn(&mut command)?, Receiver::from_owned_fd(OwnedFd::from(reader))?))
    }

    /// What [`Self::spawn`] would do, for a shell.
    pub fn shell_command(&self) -> String {
        let quoted = |word: &String| match word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_=./:,".contains(c))
        {
            true => word.clone(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let env: Vec<_> = self
            .env
            .iter()
            .filter(|(name, _)| *name != "PATH")
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let words: Vec<_> = env.iter().chain(&self.command).map(quoted).collect();
        format!("cd {} && env -i PATH=\"$PATH\" {}", quoted(&self.path("")), words.join(" "))
    }

    fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }
}
