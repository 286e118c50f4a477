//! Running a built-in component as a task, behind the gateway as a program would be.

use std::convert::Infallible;

use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::task::AbortHandle;

use super::{exits::Ending, external::Site};
use crate::{
    builtin,
    builtin::{Environment, Log},
    k8s::object::Labels,
    providers::Provider,
    record::{Change, ComponentId, Crash, Cursor, LogLine, Role},
    sim::Context,
    subject::Subject,
    sys::{error::describe, http::Server, unwind},
    time::{Held, Waker},
};

/// A handle on a running built-in component.
#[derive(Clone)]
pub struct BuiltIn {
    task: AbortHandle,
    waker: Waker,
}

impl BuiltIn {
    /// Runs the component that `start` makes. If it returns or panics, the scenario fails.
    pub fn supervise<F, E>(
        site: &Site,
        subject: &Subject,
        role: Role,
        start: impl FnOnce(Environment) -> F,
    ) -> Self
    where
        F: Future<Output = Result<Infallible, E>> + Send + 'static,
        E: std::error::Error,
    {
        let Context { clock, record, tasks, .. } = site.context.clone();
        let (id, sink) = (ComponentId::from(role), record.clone());
        let log =
            Log::new(&clock, move |line| sink.push(Change::Log(LogLine::new(id.clone(), line))));
        let (kube, actor) =
            (site.gateway.client_for(role.key()), clock.actor("a built-in component"));
        tracing::info!("starting the built-in {role}");
        // Unboxed, each wrapper below would copy this large future on the caller's stack.
        let component = Box::pin(start(Environment {
            kube,
            actor: actor.clone(),
            log,
            faults: subject.faults.clone(),
        }));
        #[cfg(test)]
        let component =
            super::idle::unless_idle(subject.idle == Some(role), actor.clone(), component);
        let (waker, since) = (actor.waker(), Cursor::at_end(&record));
        let task = tasks.spawn(async move {
            let (crash, how) = match unwind::catch(component).await {
                Ok(Err(error)) => (Crash::Exited, format!("exited: {}", describe(&error))),
                Err(panic) => (Crash::Panicked, panic.to_string()),
            };
            // A built-in component returns an error only while it starts.
            let ending =
                Ending { component: role.into(), since, was_ready: false, at: clock.now() };
            record.abort(ending.abort(crash, how));
            // The actor stays busy until here, so that no verdict is reached between the crash and
            // its report.
            drop(actor);
        });
        Self { task, waker }
    }

    /// Starts the autoscaler with its whole command line.
    pub fn autoscaler(site: &Site, subject: &Subject, args: Vec<String>, env: &Labels) -> Self {
        let default_arch = env.get(builtin::autoscaler::DEFAULT_ARCH_VARIABLE).cloned();
        // A pod's environment is left out, so that no pod can point the autoscaler at a real cloud.
        let providers = site.providers.local_settings(Provider::ALL).environment;
        let clouds = builtin::autoscaler::CloudEndpoints::from_environment(|name| {
            providers.get(name).cloned()
        });
        Self::supervise(site, subject, Role::Autoscaler, |env| {
            builtin::autoscaler::run_with_args(env, args, default_arch, clouds)
        })
    }

    /// Starts the operator, which serves its admission webhooks if it is given a server for them.
    pub fn operator(site: &Site, subject: &Subject, server: Option<Server>) -> Self {
        let tls = site.context.credentials.tls.clone();
        let webhooks = server.map(|server| builtin::operator::Webhooks { server, tls });
        Self::supervise(site, subject, Role::Operator, |env| builtin::operator::run(env, webhooks))
    }

    /// Starts the metrics pipeline, which serves all three APIs on `server`.
    pub fn metrics(site: &Site, subject: &Subject, server: Server) -> Self {
        let credentials = &site.context.credentials;
        let config = builtin::metrics::Config {
            server,
            certificate: credentials.certificate_der.clone().into(),
            key: PrivatePkcs8KeyDer::from(credentials.key_der.clone()).into(),
            kubelet_authority: credentials.authority_der.clone(),
            kubelet_token: credentials.token.clone(),
            kubelet_ip: credentials.host,
            scrape_interval: builtin::metrics::SCRAPE_INTERVAL,
            rate_window: builtin::metrics::SCRAPE_INTERVAL,
            exporter: Some(format!("http://{}", site.simulators.exporter.address)),
        };
        Self::supervise(site, subject, Role::Metrics, |env| builtin::metrics::run(env, config))
    }

    pub fn stop(&self) {
        self.task.abort();
    }

    /// Stops the component, and returns when it has let go of all that it held.
    pub async fn end(&self) {
        self.stop();
        while !self.task.is_finished() {
            tokio::task::yield_now().await;
        }
    }

    /// Keeps the component's timer from firing until the guard is dropped.
    pub fn hold(&self) -> Held {
        self.waker.hold()
    }
}
