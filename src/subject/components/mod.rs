//! Starting, restarting and stopping the subject's components in one scenario.
//!
//! Steps name roles, so all components of a role start and stop together.

mod kill;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    sync::Arc,
};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

use super::{
    Component,
    built_in::BuiltIn,
    external::{Frozen, Request, Site, Starved, Supervisor},
};
use crate::{
    builtin,
    k8s::{
        client::KubeError,
        metrics::MetricsApi,
        names::AUTOSCALER_PROGRAM,
        object::{Labels, Object},
        pod::PodExt,
    },
    providers::Provider,
    record::{Abort, Change, Crash, Role},
    sim::kubelet::Runtime,
    subject::{Setting, Subject, SubjectError, Unwatched, admission, aggregation, arguments},
    sys::{http::Server, process::Port},
    time::{Held, Moment, timeouts::PROGRAM_START},
};

/// The subject's components in one scenario, and which of them are running.
pub struct Components {
    pub subject: Subject,
    site: Site,
    running: Mutex<BTreeMap<Role, Running>>,
    /// How the autoscaler that now runs was started.
    autoscaler: Mutex<Option<Invocation>>,
    /// The port on which the built-in operator serves its webhooks, if it does.
    webhook_port: Mutex<Option<Port>>,
}

/// What plays a role that has been started.
#[derive(Clone)]
enum Running {
    BuiltIn(BuiltIn),
    Programs(Vec<Supervisor>),
}

/// What the autoscaler is started with.
#[derive(Clone, PartialEq)]
struct Invocation {
    /// The uid of the pod that it runs in, unless a step started it directly.
    pod: Option<String>,
    provider: Provider,
    /// The arguments as they were written: in upstream's names, and before any timer is scaled.
    args: Vec<String>,
    env: Labels,
}

/// A guard that keeps the autoscaler paused until it is dropped.
#[derive(Default)]
pub struct Paused {
    _programs: Vec<Frozen>,
    _built_in: Option<Held>,
}

impl Components {
    /// Starts no component yet. From now on, a pod with the autoscaler's container starts the
    /// autoscaler.
    pub fn new(subject: Subject, site: Site) -> Arc<Self> {
        let components = Arc::new(Self {
            subject,
            site,
            running: Mutex::default(),
            autoscaler: Mutex::default(),
            webhook_port: Mutex::default(),
        });
        components.site.simulators.kubelets.report_pods_to(Arc::downgrade(&components) as _);
        let weak = Arc::downgrade(&components);
        components
            .site
            .gateway
            .kill_with(move |name| weak.upgrade().into_iter().for_each(|it| it.kill(name)));
        components
    }

    pub fn start_autoscaler(&self, provider: Provider, settings: &[Setting]) {
        let args = settings.iter().map(Setting::to_arg).collect();
        self.replace_autoscaler(Some(Invocation { pod: None, provider, args, env: Labels::new() }));
    }

    /// Starts the subject's own autoscaler with no probes, for a benchmark.
    pub async fn spawn_unwatched(
        &self,
        provider: Provider,
        settings: &[Setting],
    ) -> Result<Unwatched, SubjectError> {
        let found = self.subject.components.iter().find(|it| it.program.has_providers());
        let component = found.ok_or(SubjectError::NoProgram)?;
        let args: Vec<_> = settings.iter().map(Setting::to_arg).collect();
        let args = arguments::translate(&component.program, &args);
        Unwatched::start(
            &self.site,
            component,
            &Request { provider: Some(provider), args, ..Request::default() },
        )
        .await
    }

    /// Restarts the autoscaler with the same arguments. Returns whether there was one to restart.
    pub fn restart_autoscaler(&self) -> bool {
        let current = self.autoscaler.lock().clone();
        self.replace_autoscaler(current.clone());
        current.is_some()
    }

    /// The program that was most short of CPU at `moment` or later, if one was.
    pub fn starved_since(&self, moment: Moment) -> Option<Starved> {
        self.site.starvation.since(moment)
    }

    /// Whether the operator has been started.
    pub fn has_operator(&self) -> bool {
        self.running.lock().contains_key(&Role::Operator)
    }

    /// Starts the operator unless it has been started, and waits until it is ready.
    pub async fn ensure_operator(&self) {
        match (self.has_operator(), self.subject.is_external(Role::Operator)) {
            (true, _) => {}
            (false, true) => self.launch(Role::Operator, |_| Some(Request::default())),
            (false, false) => self
                .set_built_in(Role::Operator, BuiltIn::operator(&self.site, &self.subject, None)),
        }
        self.ready(Role::Operator).await;
    }

    /// Starts the operator, and returns when the API server calls its admission webhooks.
    pub async fn start_operator_with_webhooks(&self) -> Result<(), SubjectError> {
        let (role, port, Site { context, cluster, .. }) =
            (Role::Operator, Port::reserve()?, &self.site);
        if self.subject.is_external(role) {
            self.launch(role, |_| {
                Some(Request { webhook_port: Some(port.number), ..Request::default() })
            });
        } else {
            let server = Server::bind_to((Ipv4Addr::LOCALHOST, port.number).into()).await?;
            self.set_built_in(role, BuiltIn::operator(&self.site, &self.subject, Some(server)));
        }
        self.ready(role).await;
        let exposed = context.expose(port.number).await?;
        let routed = admission::route(context, &cluster.residents, port.number, exposed);
        let routed = tokio::select! {
            routed = routed => Some(routed),
            () = self.site.start_limit(PROGRAM_START) => None,
        };
        *self.webhook_port.lock() = Some(port);
        let Some(routed) = routed else {
            let server = self.subject.components.iter().find(|it| it.program.webhooks.is_some());
            context.record.abort(Abort::Crash {
                component: server.map_or(role.into(), |server| server.id.clone()),
                crash: Crash::NeverReady,
                how: "did not register a webhook under a Service, and serve it on ${WEBHOOK_PORT}"
                    .to_owned(),
            });
            return Ok(());
        };
        Ok(routed?)
    }

    /// Starts the metrics pipeline, and returns when it serves the resource metrics and `more`.
    pub async fn start_metrics(&self, more: &BTreeSet<MetricsApi>) -> Result<(), SubjectError> {
        let (role, context) = (Role::Metrics, &self.site.context);
        let apis: BTreeSet<_> = more.iter().copied().chain([MetricsApi::Resource]).collect();
        if self.subject.is_external(role) {
            // A component whose APIs the scenario never uses is not started, since no request would
            // show that it is healthy.
            self.launch(role, |Component { serves, .. }| {
                let metrics_apis = serves & &apis;
                (serves.is_empty() || !metrics_apis.is_empty())
                    .then(|| Request { metrics_apis, ..Request::default() })
            });
            self.ready(role).await;
            return Ok(());
        }
        let server = Server::bind().await?;
        let port = server.address.port();
        self.set_built_in(role, BuiltIn::metrics(&self.site, &self.subject, server));
        aggregation::register(context, &role.into(), context.expose(port).await?, &apis).await
    }

    /// The port on which the resource metrics are served, if they are registered.
    pub async fn metrics_port(&self) -> Result<Option<i32>, KubeError> {
        aggregation::port(&self.site.context.kube).await
    }

    /// Returns when each program of the role is ready, is gone or has aborted the scenario.
    pub async fn ready(&self, role: Role) {
        loop {
            let supervisors = self.supervisors(role);
            join_all(supervisors.iter().map(Supervisor::steady)).await;
            // A rollout may have replaced the programs meanwhile.
            if self.supervisors(role) == supervisors {
                return;
            }
        }
    }

    /// Pauses the autoscaler, so that it sees all of a step's changes at once.
    pub async fn pause_autoscaler(&self) -> Paused {
        let running = self.running.lock().get(&Role::Autoscaler).cloned();
        match running {
            Some(Running::Programs(all)) => Paused {
                _programs: join_all(all.iter().map(Supervisor::freeze)).await,
                _built_in: None,
            },
            Some(Running::BuiltIn(built_in)) => {
                Paused { _programs: Vec::new(), _built_in: Some(built_in.hold()) }
            }
            None => Paused::default(),
        }
    }

    /// Ends the scenario's programs: each must give a fresh heartbeat, and then stop when asked.
    /// Returns whether any program had been started.
    pub async fn conclude(&self) -> bool {
        let supervisors: Vec<_> =
            Role::ALL.into_iter().flat_map(|role| self.supervisors(role)).collect();
        join_all(supervisors.iter().map(Supervisor::steady)).await;
        supervisors.iter().for_each(Supervisor::stop);
        join_all(supervisors.iter().map(Supervisor::steady)).await;
        !supervisors.is_empty()
    }

    /// Waits for each heartbeat that is overdue on the stepped clock. If a step has failed because a
    /// program hangs, the report should say that it hangs.
    pub async fn overdue_heartbeats(&self) {
        let now = self.site.context.clock.now();
        let supervisors = Role::ALL.into_iter().flat_map(|role| self.supervisors(role));
        join_all(supervisors.map(|it| async move { it.overdue_heartbeat(now).await })).await;
    }

    fn supervisors(&self, role: Role) -> Vec<Supervisor> {
        match self.running.lock().get(&role) {
            Some(Running::Programs(supervisors)) => supervisors.clone(),
            Some(Running::BuiltIn(_)) | None => Vec::new(),
        }
    }

    /// Stops the autoscaler that runs, if one does, and starts `new` in its place.
    fn replace_autoscaler(&self, new: Option<Invocation>) {
        let record = &self.site.context.record;
        self.autoscaler.lock().clone_from(&new);
        match self.running.lock().get(&Role::Autoscaler) {
            Some(Running::BuiltIn(built_in)) => built_in.stop(),
            Some(Running::Programs(supervisors)) => supervisors.iter().for_each(Supervisor::stop),
            None => {}
        }
        record.push(Change::Autoscaler(new.as_ref().map(|new| new.args.clone())));
        let Some(Invocation { pod, provider, args, mut env }) = new else { return };
        if let Some(program) = self.subject.autoscaler() {
            // A vendor's operator already writes its own autoscaler's flags, so they are not
            // translated.
            let is_native = pod.is_some() && self.subject.is_external(Role::Operator);
            env.extend(arguments::environment(program, &args));
            let args = if is_native { args } else { arguments::translate(program, &args) };
            let request = Request { provider: Some(provider), args, env, ..Request::default() };
            return self.launch(Role::Autoscaler, |component| {
                Some(if component.program.has_providers() {
                    request.clone()
                } else {
                    Request::default()
                })
            });
        }
        let args = arguments::for_built_in(provider, &args, pod.is_some());
        // With no operator, the scenario wrote the pod, so a bad flag is the scenario's mistake.
        if pod.is_some()
            && !self.has_operator()
            && let Err(error) = builtin::autoscaler::Flags::from_args(&args)
        {
            let why = format!("the built-in autoscaler cannot run with its pod's flags: {error}");
            return record.abort(Abort::Invalid(why));
        }
        self.set_built_in(
            Role::Autoscaler,
            BuiltIn::autoscaler(&self.site, &self.subject, args, &env),
        );
    }

    /// Starts each component of the role for which `request_for` returns a request, once the role's
    /// earlier programs are gone.
    fn launch(&self, role: Role, request_for: impl Fn(&Component) -> Option<Request>) {
        let (previous, is_manual) = (self.supervisors(role), self.subject.manual.contains(&role));
        let started = self.subject.components_of(role).filter_map(|component| {
            Some(Supervisor::start(
                &self.site,
                component.clone(),
                request_for(component)?,
                is_manual,
                previous.clone(),
            ))
        });
        let started = Running::Programs(started.collect());
        self.running.lock().insert(role, started);
    }

    fn set_built_in(&self, role: Role, built_in: BuiltIn) {
        self.running.lock().insert(role, Running::BuiltIn(built_in));
    }

    /// Runs any task in a role, for the test of what a built-in component's panic does.
    #[cfg(test)]
    pub fn supervise<F>(&self, role: Role, start: impl FnOnce(builtin::Environment) -> F)
    where
        F: Future<Output = Result<std::convert::Infallible, std::convert::Infallible>>
            + Send
            + 'static,
    {
        self.set_built_in(role, BuiltIn::supervise(&self.site, &self.subject, role, start));
    }
}

impl Runtime for Components {
    /// Runs the autoscaler for the oldest autoscaler pod only, as leader election would.
    fn run(&self, pods: &[Arc<Pod>]) {
        let leader = pods.iter().find_map(|pod| {
            let container =
                pod.containers().iter().find(|container| container.name == AUTOSCALER_PROGRAM)?;
            let command = container.command.iter().flatten().skip(1);
            Some(Invocation {
                pod: Some(pod.id().to_owned()),
                provider: Provider::of_operator(),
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
