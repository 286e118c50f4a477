//! The real sushy-tools or virtualbmc, started afresh for each scenario that has hosts.

mod container;
mod program;
mod recipe;

use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;

use self::recipe::{EmulatorSpec, Recipe};
use super::{Address, BmcConfig, BmcError, Connector, Login, Protocol, system_path};
use crate::{sys::error::describe, time::timeouts::HELPER_START};

const START_POLL: Duration = Duration::from_millis(50);
/// How many of an emulator's last output lines are kept for error messages.
const OUTPUT_TAIL_LINES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum EmulatorError {
    #[error("{program} is not on PATH; {install_hint}, or run it from an image with --bmc-image")]
    NoProgram { program: &'static str, install_hint: &'static str },
    #[error("--bmc-image needs Docker")]
    Engine(#[source] crate::sys::containers::EngineError),
    #[error(
        "there is no image {image}; pull it, or build it in Plimsoll's source with \
         `docker build --target {target} --tag {image} fixtures/bmc`"
    )]
    NoImage { image: String, target: &'static str },
    #[error("could not start the emulator's container")]
    Container(#[from] testcontainers::TestcontainersError),
    #[error("could not start the emulator")]
    Start(#[from] io::Error),
    #[error("could not make an HTTP client")]
    Client(#[from] reqwest::Error),
    #[error("{program} {how}; its last output was:\n{output}")]
    Failed { program: &'static str, how: String, output: String },
    #[error("the emulator has no server in slot {0}")]
    Full(u32),
}

/// Where an emulator's BMCs listen, on loopback.
#[derive(Clone)]
pub enum Services {
    Redfish { socket: SocketAddr, systems: u32 },
    Ipmi(Vec<SocketAddr>),
}

impl Services {
    /// Returns the protocol that the BMC in `slot` really speaks, which may not be the `wanted`
    /// one, and its address.
    pub fn of(&self, slot: u32, wanted: Protocol) -> Result<(Protocol, SocketAddr), EmulatorError> {
        let found = match self {
            Self::Redfish { socket, systems } => {
                let protocol = if wanted == Protocol::Ipmi { Protocol::Redfish } else { wanted };
                (slot < *systems).then_some((protocol, *socket))
            }
            Self::Ipmi(sockets) => {
                sockets.get(slot as usize).map(|socket| (Protocol::Ipmi, *socket))
            }
        };
        found.ok_or(EmulatorError::Full(slot))
    }
}

/// A running sushy-tools or virtualbmc. Dropping it removes its process or container, which must
/// happen within the Tokio runtime.
pub struct Emulator {
    pub(super) services: Services,
    pub(super) login: Login,
    /// The URL of the image to insert as virtual media.
    pub(super) agent_image: String,
    program: &'static str,
    /// The number of servers that it emulates.
    hosts: u32,
    /// Resolves when the emulator ends, to a phrase that says how it ended.
    end: Shared<BoxFuture<'static, String>>,
    output: Output,
    /// The process or container, and whatever else must live as long as the emulator.
    _resources: Box<dyn Send + Sync>,
}

/// An emulator that has just been started, as a process or in a container.
struct Running {
    services: Services,
    /// The port of the emulator's HTTP server as the emulator sees it, inside any container.
    own_port: u16,
    end: BoxFuture<'static, String>,
    resources: Box<dyn Send + Sync>,
}

/// The last lines that an emulator has written.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<VecDeque<String>>>);

impl Output {
    fn add(&self, text: &str) {
        let mut lines = self.0.lock();
        lines.extend(text.lines().map(str::to_owned));
        let surplus = lines.len().saturating_sub(OUTPUT_TAIL_LINES);
        lines.drain(..surplus);
    }

    /// Makes the error that says `how` the program failed, with its last output.
    fn to_error(&self, program: &'static str, how: String) -> EmulatorError {
        EmulatorError::Failed { program, how, output: self.0.lock().make_contiguous().join("\n") }
    }
}

impl BmcConfig {
    /// Checks that the emulator's program or image is present, if the backend needs one.
    pub async fn check(&self) -> Result<(), EmulatorError> {
        match (Recipe::of(self.backend), &self.image) {
            (None, _) => Ok(()),
            (Some(recipe), None) => program::check(recipe),
            (Some(recipe), Some(image)) => container::check(recipe, image).await,
        }
    }

    /// Starts an emulator for `hosts` servers. Returns `None` for the built-in backend, or for no
    /// hosts. Do not cancel the future: a container that was created but not started would stay.
    pub async fn launch(
        &self,
        hosts: u32,
        time_scale: u32,
    ) -> Result<Option<Emulator>, EmulatorError> {
        let Some(recipe) = Recipe::of(self.backend).filter(|_| hosts > 0) else { return Ok(None) };
        let (spec, output) =
            (EmulatorSpec { recipe, hosts, time_scale, login: Login::random() }, Output::default());
        let running = match &self.image {
            None => program::start(&spec, &output)?,
            Some(image) => container::start(&spec, image, &output).await?,
        };
        Ok(Some(Emulator {
            services: running.services,
            login: spec.login,
            // sushy really downloads the image, and its own service root is the only URL that it is
            // sure to reach.
            agent_image: format!("http://127.0.0.1:{}/redfish/v1/", running.own_port),
            program: recipe.program,
            hosts,
            end: running.end.shared(),
            output,
            _resources: running.resources,
        }))
    }
}

impl Emulator {
    /// Waits until each of the emulator's BMCs answers.
    pub async fn ready(&self) -> Result<(), EmulatorError> {
        let (connector, began) = (Connector::new(None)?, Instant::now());
        let answers = async {
            for slot in 0..self.hosts {
                let (protocol, socket) = self.services.of(slot, Protocol::Redfish)?;
                let address = Address { protocol, has_tls: false, socket, path: system_path(slot) };
                while let Err(error) = self.probe(&connector, &address).await {
                    if began.elapsed() > HELPER_START {
                        let how =
                            format!("is not ready after {HELPER_START:?}: {}", describe(&error));
                        return Err(self.output.to_error(self.program, how));
                    }
                    tokio::time::sleep(START_POLL).await;
                }
            }
            Ok(())
        };
        tokio::select! {
            answered = answers => answered,
            failure = self.failure() => failure,
        }
    }

    /// Returns a future that resolves, always to an error, only if the emulator ends.
    pub fn failure(&self) -> impl Future<Output = Result<(), EmulatorError>> + use<> {
        let (program, output) = (self.program, self.output.clone());
        self.end.clone().map(move |how| Err(output.to_error(program, how)))
    }

    async fn probe(&self, connector: &Connector, address: &Address) -> Result<(), BmcError> {
        let asked = async {
            let client = connector.connect(address, &self.login, false).await?;
            client.is_on().await?;
            client.close().await;
            Ok(())
        };
        // A container's published port swallows the datagrams that come too early.
        let time_limit =
            if address.protocol == Protocol::Ipmi { START_POLL * 10 } else { HELPER_START };
        tokio::time::timeout(time_limit, asked)
            .await
            .map_err(|late| BmcError::Broken(late.into()))?
    }
}
