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
const LAST_WORDS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum EmulatorError {
    #[error("{program} is not on PATH; {cure}, or run it from an image with --bmc-image")]
    NoProgram { program: &'static str, cure: &'static str },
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
    /// The protocol that a server really speaks, and where.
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

/// Dropping it removes its process or container. That must happen within the runtime.
pub struct Emulator {
    pub(super) services: Services,
    pub(super) login: Login,
    pub(super) agent_image: String,
    program: &'static str,
    hosts: u32,
    /// How it ended.
    end: Shared<BoxFuture<'static, String>>,
    output: Output,
    _home: Box<dyn Send + Sync>,
}

/// What a process or a container gives of itself.
struct Running {
    services: Services,
    /// The port of its HTTP server, as it sees it.
    own_port: u16,
    end: BoxFuture<'static, String>,
    home: Box<dyn Send + Sync>,
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<VecDeque<String>>>);

impl Output {
    fn add(&self, text: &str) {
        let mut lines = self.0.lock();
        lines.extend(text.lines().map(str::to_owned));
        let surplus = lines.len().saturating_sub(LAST_WORDS);
        lines.drain(..surplus);
    }

    fn blame(&self, program: &'static str, how: String) -> EmulatorError {
        EmulatorError::Failed { program, how, output: self.0.lock().make_contiguous().join("\n") }
    }
}

impl BmcConfig {
    /// Fails if an emulator could not be started.
    pub async fn check(&self) -> Result<(), EmulatorError> {
        match (Recipe::of(self.backend), &self.image) {
            (None, _) => Ok(()),
            (Some(recipe), None) => program::check(recipe),
            (Some(recipe), Some(image)) => container::check(recipe, image).await,
        }
    }

    /// Must not be cancelled, or a container that was made and not yet started would stay.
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
            // sushy really fetches the image, and this is all that it is sure to reach.
            agent_image: format!("http://127.0.0.1:{}/redfish/v1/", running.own_port),
            program: recipe.program,
            hosts,
            end: running.end.shared(),
            output,
            _home: running.home,
        }))
    }
}

impl Emulator {
    /// Returns when each of its BMCs answers.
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
                        return Err(self.output.blame(self.program, how));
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

    /// Resolves only if it ends.
    pub fn failure(&self) -> impl Future<Output = Result<(), EmulatorError>> + use<> {
        let (program, output) = (self.program, self.output.clone());
        self.end.clone().map(move |how| Err(output.blame(program, how)))
    }

    async fn probe(&self, connector: &Connector, address: &Address) -> Result<(), BmcError> {
        let asked = async {
            let client = connector.connect(address, &self.login, false).await?;
            client.is_on().await?;
            client.close().await;
            Ok(())
        };
        // A container's published port swallows the datagrams that come too early.
        let patience =
            if address.protocol == Protocol::Ipmi { START_POLL * 10 } else { HELPER_START };
        tokio::time::timeout(patience, asked).await.map_err(|late| BmcError::Broken(late.into()))?
    }
}
