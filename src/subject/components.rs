//! The subject's running parts in one scenario.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{Subject, aggregation};
use crate::{
    api::{
        error::describe, http::Server, kube::KubeError, names::AUTOSCALER_PROGRAM, object::Object,
        pod::PodExt,
    },
    builtin::{self, Environment, Log},
    infra::{Context, kubelet::Runtime},
    record::{Change, LogLine, Role, Trouble},
    unwind,
};

#[derive(Debug, thiserror::Error)]
pub enum SubjectError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not find a port for the metrics pipeline")]
    Port(#[from] std::io::Error),
}

pub struct Components {
    subject: Subject,
    context: Context,
    running: Mutex<BTreeMap<Role, AbortHandle>>,
    autoscaler: Mutex<Option<Invocation>>,
}

#[derive(Clone, PartialEq)]
struct Invocation {
    /// The uid of the pod that it runs in, unless a step started it directly.
    pod: Option<String>,
    args: Vec<String>,
    aws_endpoint: Option<String>,
}

impl Components {
    pub fn new(subject: &Subject, context: &Context) -> Self {
        Self {
            subject: subject.clone(),
            context: context.clone(),
            running: Mutex::default(),
            autoscaler: Mutex::default(),
        }
    }

    pub fn start_autoscaler(&self, args: Vec<String>, aws_endpoint: &str) {
        self.replace_autoscaler(Some(Invocation {
            pod: None,
            args,
            aws_endpoint: Some(aws_endpoint.to_owned()),
        }));
    }

    /// Returns whether there was one to restart.
    pub fn restart_autoscaler(&self) -> bool {
        let current = self.autoscaler.lock().clone();
        self.replace_autoscaler(current.clone());
        current.is_some()
    }

    pub fn ensure_operator(&self) {
        if !self.running.lock().contains_key(&Role::Operator) {
            self.supervise(Role::Operator, builtin::operator::run);
        }
    }

    pub async fn start_metrics(&self) -> Result<(), SubjectError> {
        let (server, credentials) = (Server::bind().await?, &self.context.credentials);
        let port = server.address.port();
        let config = builtin::metrics::Config {
            server,
            tls: credentials.tls.clone(),
            kubelet_authority: credentials.authority_der.clone(),
            kubelet_token: credentials.token.clone(),
        };
        self.supervise(Role::Metrics, |env| builtin::metrics::run(env, config));
        Ok(aggregation::register(&self.context, port).await?)
    }

    fn replace_autoscaler(&self, new: Option<Invocation>) {
        if let Some(old) = self.running.lock().remove(&Role::Autoscaler) {
            old.abort();
        }
        self.autoscaler.lock().clone_from(&new);
        self.context.record.push(Change::Autoscaler(new.as_ref().map(|new| new.args.clone())));
        if let Some(Invocation { args, aws_endpoint, .. }) = new {
            self.supervise(Role::Autoscaler, |env| {
                builtin::autoscaler::run(env, args, aws_endpoint)
            });
        }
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
        let component = component(Environment {
            kube,
            actor: actor.clone(),
            log,
            faults: self.subject.faults.clone(),
        });
        let task = tasks.spawn(async move {
            let how = match unwind::catch(component).await {
                Ok(Err(error)) => format!("exited: {}", describe(&error)),
                Err(panic) => panic.to_string(),
            };
            record.report(Trouble::Crash { role, how });
            // Busy until now, so that no verdict is reached between the crash and its report.
            drop(actor);
        });
        self.running.lock().insert(role, task);
    }
}

impl Runtime for Components {
    /// The oldest autoscaler pod runs, as the holder of a leader lease would.
    fn run(&self, pods: &[Arc<Pod>]) {
        let leader = pods.iter().find_map(|pod| {
            let container =
                pod.containers().iter().find(|container| container.name == AUTOSCALER_PROGRAM)?;
            Some(Invocation {
                pod: Some(pod.id().to_owned()),
                args: container.args.clone().unwrap_or_default(),
                aws_endpoint: None,
            })
        });
        let current = self.autoscaler.lock().clone();
        if current != leader && current.is_none_or(|current| current.pod.is_some()) {
            self.replace_autoscaler(leader);
        }
    }
}
