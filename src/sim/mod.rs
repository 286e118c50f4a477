//! Simulators of what costs money or hours: kubelets, load, storage, and bare-metal hosts with their BMCs.
//!
//! Each is a control loop on the scenario clock that reads the harness's reflectors and writes
//! through the Kubernetes API, as its real counterpart does.

pub mod bmc;
pub mod ec2_types;
pub mod exporter;
mod instance_types;
pub mod kubelet;
mod launch;

mod hardware;
mod metal;
mod provider_spec;
mod storage;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use tokio::task::AbortHandle;

pub use self::{
    hardware::{Hardware, Platform},
    instance_types::InstanceSize,
    launch::{Launch, Launches},
    metal::{Hosts, NewHost},
    provider_spec::{HardwareError, missing_size_annotations},
};
use crate::{
    cluster::Credentials,
    k8s::{
        client::{Kube, KubeError},
        object::Labels,
    },
    record::{Abort, Record, Reflectors},
    sys::{error::HarnessError, http::Server, task::Tasks, unwind},
    time::{Actor, Alarm, Clock},
};

/// A pass reads every pod or node. In a cluster with more of them than this, a pass for each change
/// would take the cores from the control plane, so changes are gathered between passes.
const LARGE_CLUSTER: usize = 500;
/// The least wall time between two passes in a large cluster, for each pod and node.
const BATCHING_PER_OBJECT: Duration = Duration::from_micros(25);

#[derive(Debug, thiserror::Error)]
pub enum SimulatorError {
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
    /// The fixed environment of the subject's autoscaler, which may say how it reads a provider's API.
    pub client_environment: Arc<Labels>,
    pub tasks: Tasks,
}

/// A control loop that [`Context::simulate`] runs.
pub trait Simulator: Send + 'static {
    /// Moves everything one step on, and sets `alarm` for what has to wait.
    fn pass(
        &mut self,
        alarm: &mut Alarm,
    ) -> impl Future<Output = Result<(), SimulatorError>> + Send;
}

impl Context {
    /// Returns the address at which the cluster reaches a server of ours on this loopback port.
    /// Starts a port forwarder if the cluster cannot reach loopback.
    pub async fn expose(&self, port: u16) -> io::Result<SocketAddr> {
        let own = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        if self.credentials.host == own.ip() {
            return Ok(own);
        }
        let server = Server::bind_to((self.credentials.host, 0).into()).await?;
        let address = server.address;
        self.spawn("port forwarder", server.forward_to(own));
        Ok(address)
    }

    /// Runs `task` until the scenario ends. Its error or panic leaves the scenario with no verdict.
    pub fn spawn<T, E>(
        &self,
        name: &'static str,
        task: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> AbortHandle
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let record = self.record.clone();
        self.tasks.spawn(async move {
            let error = match unwind::catch(task).await {
                Ok(Ok(_)) => return,
                Ok(Err(error)) => {
                    HarnessError::new(error).context(format!("the simulated {name} failed"))
                }
                Err(panic) => HarnessError::new(format!("the simulated {name} {panic}")),
            };
            record.abort(Abort::Harness(error));
        })
    }

    /// Runs one pass of the simulator each time that its actor is woken or its alarm goes off.
    pub fn simulate(&self, name: &'static str, actor: Actor, mut simulator: impl Simulator) {
        let (freshness, reflectors) = (self.kube.freshness.clone(), self.reflectors.clone());
        // If the loop dies, this clone of its actor stays busy and holds the clock still, so that
        // no verdict is reached before the error is reported.
        let keeps_busy = actor.clone();
        self.tasks.spawn(async move {
            let _actor = keeps_busy;
            std::future::pending().await
        });
        self.spawn::<(), SimulatorError>(name, async move {
            loop {
                // Acting on a reflector that lacks our own last write would repeat that write.
                freshness.catch_up().await;
                let mut alarm = Alarm::new(actor.clock());
                simulator.pass(&mut alarm).await?;
                let ended = tokio::time::Instant::now();
                actor.wait(alarm.next()).await;
                let objects = reflectors.pods.count() + reflectors.nodes.count();
                if objects > LARGE_CLUSTER {
                    tokio::time::sleep_until(ended + BATCHING_PER_OBJECT * objects as u32).await;
                }
            }
        });
    }
}

/// Ignores the error of a write that lost a race, so that the pass can go on to other objects.
pub fn unless_stale(result: Result<(), SimulatorError>) -> Result<(), SimulatorError> {
    match result {
        Err(SimulatorError::Api(error)) if error.is_stale() => Ok(()),
        other => other,
    }
}

/// The simulators that every scenario has, whatever its provider.
#[derive(Clone)]
pub struct Simulators {
    pub kubelets: kubelet::Kubelets,
    pub launches: Launches,
    pub hosts: Hosts,
    pub exporter: exporter::Exporter,
}

impl Simulators {
    /// If there is an `emulator`, it serves the hosts' BMCs in place of the built-in services.
    pub async fn start(
        context: &Context,
        control_plane: kubelet::ControlPlane,
        emulator: Option<&bmc::Emulator>,
    ) -> Result<Self, SimulatorError> {
        storage::Provisioner::start(context);
        Ok(Self {
            kubelets: kubelet::Kubelets::start(context, control_plane),
            launches: Launches::default(),
            hosts: Hosts::start(context, emulator).await?,
            exporter: exporter::Exporter::start(context).await?,
        })
    }
}
