//! Simulators of what costs money or hours: kubelets, load, machines, bare-metal hosts and AWS.
//!
//! Each is a control loop on the scenario clock that reads the harness's reflectors and writes
//! through the Kubernetes API, as its real counterpart does.

pub mod aws;
pub mod bmc;
pub mod exporter;
mod instance_types;
pub mod kubelet;
mod launch;
mod machines;
mod metal;
mod provider_spec;
mod shape;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};

pub use self::{
    launch::{Launch, Launches},
    metal::{Hosts, NewHost},
    provider_spec::HardwareError,
    shape::{Hardware, Platform},
};
use crate::{
    cluster::Credentials,
    k8s::client::{Kube, KubeError},
    record::{Record, Reflectors, Trouble},
    sys::{http::Server, unwind},
    time::{Actor, Alarm, Clock},
};

#[derive(Debug, thiserror::Error)]
pub enum InfraError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not serve on loopback")]
    Serve(#[from] io::Error),
    #[error("could not make an HTTP client")]
    Client(#[from] reqwest::Error),
    #[error("could not serve on ::1; switch IPv6 on for loopback")]
    NoIpv6(#[source] io::Error),
    #[error(
        "the BMCs took {0:.1?} to answer while the scaled clock ran on; lower --time-scale or --jobs"
    )]
    SlowBmc(std::time::Duration),
    #[error(transparent)]
    Bmc(#[from] bmc::BmcError),
    #[error(transparent)]
    Emulator(#[from] bmc::EmulatorError),
}

/// What every simulator works with.
#[derive(Clone)]
pub struct Context {
    pub kube: Kube,
    pub clock: Clock,
    pub record: Record,
    pub reflectors: Reflectors,
    pub credentials: Arc<Credentials>,
    pub tasks: Tasks,
}

/// The background tasks of one scenario.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Mutex<JoinSet<()>>>);

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.0.lock().spawn(task)
    }

    /// Returns when none of them can write any more.
    pub async fn stop(&self) {
        // A task may start another as it is stopped.
        loop {
            let mut tasks = std::mem::take(&mut *self.0.lock());
            if tasks.is_empty() {
                return;
            }
            tasks.shutdown().await;
        }
    }
}

trait Simulator: Send + 'static {
    /// Moves everything one step on, and sets `alarm` for what has to wait.
    fn pass(&mut self, alarm: &mut Alarm) -> impl Future<Output = Result<(), InfraError>> + Send;
}

impl Context {
    /// Where the cluster reaches a server of ours that listens on this port of loopback.
    pub async fn expose(&self, port: u16) -> io::Result<SocketAddr> {
        let own = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        if self.credentials.host == own.ip() {
            return Ok(own);
        }
        let server = Server::bind_to((self.credentials.host, 0).into()).await?;
        let address = server.address;
        self.spawn("gateway", server.forward_to(own));
        Ok(address)
    }

    /// Runs `task` until the scenario ends. Its error or panic leaves the scenario without a verdict.
    pub fn spawn<T, E>(
        &self,
        name: &'static str,
        task: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> AbortHandle
    where
        E: std::error::Error,
    {
        let record = self.record.clone();
        self.tasks.spawn(async move {
            let how = match unwind::catch(task).await {
                Ok(Ok(_)) => return,
                Ok(Err(error)) => format!("failed: {}", crate::sys::error::describe(&error)),
                Err(panic) => panic.to_string(),
            };
            record.report(Trouble::Harness(format!("the simulated {name} {how}")));
        })
    }

    fn simulate(&self, name: &'static str, actor: Actor, mut simulator: impl Simulator) {
        let freshness = self.kube.freshness.clone();
        // If the loop dies this clone keeps the clock still, so that no verdict beats the report.
        let keeps_busy = actor.clone();
        self.tasks.spawn(async move {
            let _actor = keeps_busy;
            std::future::pending().await
        });
        self.spawn::<(), InfraError>(name, async move {
            loop {
                // Acting on a reflector that lacks our own last write would repeat that write.
                freshness.catch_up().await;
                let mut alarm = Alarm::new(actor.clock());
                simulator.pass(&mut alarm).await?;
                actor.wait(alarm.next()).await;
            }
        });
    }
}

/// Lets a pass go on after one object's write lost a race.
fn unless_stale(result: Result<(), InfraError>) -> Result<(), InfraError> {
    match result {
        Err(InfraError::Api(error)) if error.is_stale() => Ok(()),
        other => other,
    }
}

pub struct Infra {
    pub kubelets: kubelet::Kubelets,
    pub launches: Launches,
    pub hosts: Hosts,
    pub aws: aws::Aws,
    pub exporter: exporter::Exporter,
}

impl Infra {
    pub async fn start(
        context: &Context,
        runtime: Arc<dyn kubelet::Runtime>,
        emulator: Option<&bmc::Emulator>,
    ) -> Result<Self, InfraError> {
        let launches = Launches::default();
        let kubelets = kubelet::Kubelets::start(context, runtime);
        let hosts = Hosts::start(context, emulator).await?;
        machines::start(context, &kubelets, &launches, &hosts);
        Ok(Self {
            aws: aws::Aws::start(context, &kubelets, &launches).await?,
            exporter: exporter::Exporter::start(context).await?,
            kubelets,
            launches,
            hosts,
        })
    }
}
