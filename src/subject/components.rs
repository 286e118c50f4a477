//! The subject's running parts in one scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::task::AbortHandle;

use super::{
    Provider, Setting, Subject, SubjectError, admission, aggregation, arguments,
    external::{Frozen, Instance, Request, START_TIMEOUT, Site, Unwatched},
};
use crate::{
    builtin,
    builtin::{Environment, Log},
    cluster::Access,
    k8s::{
        client::KubeError,
        metrics::MetricsApi,
        names::AUTOSCALER_PROGRAM,
        object::{Labels, Object},
        pod::PodExt,
    },
    record::{Change, LogLine, Role, Trouble},
    sim::{Context, Infra, kubelet::Runtime},
    sys::{error::describe, http::Server, process::Port, unwind},
    time::{Held, Waker},
};

pub struct Components {
    pub subject: Subject,
    context: Context,
    site: OnceLock<Site>,
    running: Mutex<BTreeMap<Role, Running>>,
    autoscaler: Mutex<Option<Invocation>>,
}

#[derive(Clone)]
enum Running {
    BuiltIn(AbortHandle, Waker),
    External(Instance),
}

#[derive(Clone, PartialEq)]
struct Invocation {
    /// The uid of the pod that it runs in, unless a step started it directly.
    pod: Option<String>,
    provider: Provider,
    /// As written: in upstream's names, and before any scaling.
    args: Vec<String>,
    env: Labels,
}

impl Components {
    pub fn new(subject: &Subject, context: &Context) -> Self {
        Self {
            subject: subject.clone(),
            context: context.clone(),
            site: OnceLock::new(),
            running: Mutex::default(),
            autoscaler: Mutex::default(),
        }
    }

    /// Tells the components where things are. The kubelets need us first, hence this second step.
    pub fn connect(&self, cluster: &Access, infra: &Infra) {
        self.site.get_or_init(|| Site {
            context: self.context.clone(),
            cluster: cluster.clone(),
            kubelets: infra.kubelets.clone(),
            aws: infra.aws.clone(),
            exporter: infra.exporter.address,
        });
    }

    pub fn start_autoscaler(&self, provider: Provider, settings: &[Setting]) {
        let args = settings.iter().map(Setting::to_arg).collect();
        self.replace_autoscaler(Some(Invocation { pod: None, provider, args, env: Labels::new() }));
    }

    /// Starts the subject's own autoscaler on the Machine API, for a benchmark.
    pub async fn spawn_unwatched(&self, settings: &[Setting]) -> Result<Unwatched, SubjectError> {
        let found = self.subject.programs.get(&Role::Autoscaler).zip(self.site.get());
        let (program, site) = found.ok_or(SubjectError::NoProgram)?;
        let args = arguments::translate(
            program,
            &settings.iter().map(Setting::to_arg).collect::<Vec<_>>(),
        );
        let request = Request { provider: Some(Provider::MachineApi), args, ..Request::default() };
        Unwatched::start(site, program, &request).await
    }

    /// Returns whether there was one to restart.
    pub fn restart_autoscaler(&self) -> bool {
        let current = self.autoscaler.lock().clone();
        self.replace_autoscaler(current.clone());
        current.is_some()
    }

    pub fn has_operator(&self) -> bool {
        self.running.lock().contains_key(&Role::Operator)
    }

    pub async fn ensure_operator(&self) {
        if !self.has_operator() && !self.launch(Role::Operator, Request::default(), None) {
            self.supervise(Role::Operator, |env| builtin::operator::run(env, None));
        }
        self.ready(Role::Operator).await;
    }

    pub async fn start_operator_with_webhooks(&self) -> Result<(), SubjectError> {
        let (role, port) = (Role::Operator, Port::reserve()?);

        let request = Request { webhook_port: Some(port.number), ..Request::default() };
        if !self.launch(role, request, None) {
            let server = Server::bind_to((Ipv4Addr::LOCALHOST, port.number).into()).await?;
            let webhooks =
                builtin::operator::Webhooks { server, tls: self.context.credentials.tls.clone() };
            self.supervise(role, |env| builtin::operator::run(env, Some(webhooks)));
        }
        self.ready(role).await;
        let residents =
            self.site.get().map(|site| site.cluster.residents.clone()).unwrap_or_default();
        let exposed = self.context.expose(port.number).await?;
        let routed = admission::route(&self.context, &residents, port.number, exposed);
        let Ok(routed) = tokio::time::timeout(START_TIMEOUT, routed).await else {
            let how = "did not register a webhook under a Service, and serve it on ${WEBHOOK_PORT}";
            self.context.record.report(Trouble::Subject { role, how: how.to_owned() });
            return Ok(());
        };
        Ok(routed?)
    }

    pub async fn start_metrics(&self, apis: &BTreeSet<MetricsApi>) -> Result<(), SubjectError> {
        if self.launch(
            Role::Metrics,
            Request { metrics_apis: apis.clone(), ..Request::default() },
            None,
        ) {
            self.ready(Role::Metrics).await;
            return Ok(());
        }
        let (server, credentials) = (Server::bind().await?, &self.context.credentials);
        let port = server.address.port();
        let config = builtin::metrics::Config {
            server,
            certificate: credentials.certificate_der.clone().into(),
            key: PrivatePkcs8KeyDer::from(credentials.key_der.clone()).into(),
            kubelet_authority: credentials.authority_der.clone(),
            kubelet_token: credentials.token.clone(),
            kubelet_ip: credentials.host,
            scrape_interval: builtin::metrics::SCRAPE_INTERVAL,
            rate_window: builtin::metrics::SCRAPE_INTERVAL,
            exporter: self.site.get().map(|site| format!("http://{}", site.exporter)),
        };
        self.supervise(Role::Metrics, |env| builtin::metrics::run(env, config));
        aggregation::register(&self.context, self.context.expose(port).await?, apis).await
    }

    pub async fn metrics_port(&self) -> Result<Option<i32>, KubeError> {
        aggregation::port(&self.context.kube).await
    }

    /// Returns when the role's program, if it has one, is ready, gone or in trouble.
    pub async fn ready(&self, role: Role) {
        while let Some(instance) = self.external(role) {
            instance.steady().await;
            // A rollout may have replaced it meanwhile.
            if self.external(role).is_none_or(|current| current == instance) {
                return;
            }
        }
    }

    /// Holds the autoscaler still, so that it sees all of a step's changes at once.
    pub async fn freeze(&self) -> (Option<Frozen>, Option<Held>) {
        let running = self.running.lock().get(&Role::Autoscaler).cloned();
        match running {
            Some(Running::External(instance)) => (Some(instance.freeze().await), None),
            Some(Running::BuiltIn(_, waker)) => (None, Some(waker.hold())),
            None => (None, None),
        }
    }

    /// Demands a fresh sign of life of each program, and then that it stops when asked.
    /// Returns whether there was any.
    pub async fn conclude(&self) -> bool {
        let instances: Vec<_> =
            Role::ALL.into_iter().filter_map(|role| self.external(role)).collect();
        for instance in &instances {
            instance.steady().await;
        }
        instances.iter().for_each(Instance::stop);
        futures::future::join_all(instances.iter().map(Instance::steady)).await;
        !instances.is_empty()
    }

    fn external(&self, role: Role) -> Option<Instance> {
        match self.running.lock().get(&role)? {
            Running::External(instance) => Some(instance.clone()),
            Running::BuiltIn(..) => None,
        }
    }

    fn replace_autoscaler(&self, new: Option<Invocation>) {
        self.autoscaler.lock().clone_from(&new);
        let previous = self.external(Role::Autoscaler);
        match self.running.lock().get(&Role::Autoscaler) {
            Some(Running::BuiltIn(task, _)) => task.abort(),
            Some(Running::External(instance)) => instance.stop(),
            None => {}
        }
        self.context.record.push(Change::Autoscaler(new.as_ref().map(|new| new.args.clone())));
        let Some(Invocation { pod, provider, args, mut env }) = new else { return };

        if let Some(program) = self.subject.programs.get(&Role::Autoscaler) {
            // A vendor's operator speaks its own autoscaler's flags.
            let is_native = pod.is_some() && self.subject.is_external(Role::Operator);
            env.extend(arguments::environment(program, &args));
            let args = if is_native { args } else { arguments::translate(program, &args) };
            self.launch(
                Role::Autoscaler,
                Request { provider: Some(provider), args, env, ..Request::default() },
                previous,
            );
        } else {
            let args = arguments::for_built_in(provider, &args, pod.is_some());
            // With no operator, the pod is the scenario's own, and so is its command line.
            if pod.is_some()
                && !self.has_operator()
                && let Err(error) = builtin::autoscaler::Flags::from_args(&args)
            {
                let why =
                    format!("the built-in autoscaler cannot run with its pod's flags: {error}");
                return self.context.record.report(Trouble::Input(why));
            }
            let default_arch = env.remove(builtin::autoscaler::DEFAULT_ARCH_VARIABLE);
            let aws = self.site.get().map(|site| &site.aws);
            let clouds = builtin::autoscaler::Clouds {
                aws: aws.map(|aws| aws.access.clone()),
                grpc_address: aws.map(|aws| aws.grpc_address.to_string()),
            };
            self.supervise(Role::Autoscaler, |env| {
                builtin::autoscaler::run_with_args(env, args, default_arch, clouds)
            });
        }
    }

    /// Starts the role's program once `previous` is gone. Returns `false` if the role is built in.
    fn launch(&self, role: Role, request: Request, previous: Option<Instance>) -> bool {
        let (Some(program), Some(site)) = (self.subject.programs.get(&role), self.site.get())
        else {
            return false;
        };
        let is_manual = self.subject.manual.contains(&role);
        let instance = Instance::start(site, role, program.clone(), request, is_manual, previous);
        self.running.lock().insert(role, Running::External(instance));
        true
    }

    /// Runs a built-in component. However it ends by itself, that fails the scenario.
    pub fn supervise<F, E>(&self, role: Role, component: impl FnOnce(Environment) -> F)
    where
        F: Future<Output = Result<Infallible, E>> + Send + 'static,
        E: std::error::Error,
    {
        let Context { kube, clock, record, tasks, .. } = self.context.clone();
        let sink = record.clone();
        let log = Log::new(&clock, move |line| sink.push(Change::Log(LogLine::new(role, line))));
        let actor = clock.actor("a built-in component");
        // Unboxed, each wrapper below would copy this large future on the caller's stack.
        let component = Box::pin(component(Environment {
            kube,
            actor: actor.clone(),
            log,
            faults: self.subject.faults.clone(),
        }));
        #[cfg(test)]
        let component =
            super::idle::unless_idle(self.subject.idle == Some(role), actor.clone(), component);
        let waker = actor.waker();
        let task = tasks.spawn(async move {
            let how = match unwind::catch(component).await {
                Ok(Err(error)) => format!("exited: {}", describe(&error)),
                Err(panic) => panic.to_string(),
            };
            record.report(Trouble::Subject { role, how });
            // Busy until now, so that no verdict is reached between the crash and its report.
            drop(actor);
        });
        self.running.lock().insert(role, Running::BuiltIn(task, waker));
    }
}

impl Runtime for Components {
    /// The oldest autoscaler pod runs, as the holder of a leader lease would.
    fn run(&self, pods: &[Arc<Pod>]) {
        let leader = pods.iter().find_map(|pod| {
            let container =
                pod.containers().iter().find(|container| container.name == AUTOSCALER_PROGRAM)?;
            let command = container.command.iter().flatten().skip(1);
            Some(Invocation {
                pod: Some(pod.id().to_owned()),
                provider: Provider::MachineApi,
                args: command.chain(container.args.iter().flatten()).cloned().collect(),
                env: container
                    .env
                    .iter()
                    .flatten()
                    .filter_map(|var| Some((var.name.clone(), var.value.clone()?)))
                    .collect(),
            })
        });
        let current = self.autoscaler.lock().clone();
        if current != leader && current.is_none_or(|current| current.pod.is_some()) {
            self.replace_autoscaler(leader);
        }
    }
}
