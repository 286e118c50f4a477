//! An emulator in a container, with its ports published on loopback alone.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Instant,
};

use futures::FutureExt;
use testcontainers::{
    ImageExt,
    bollard::models::PortBinding,
    core::{ContainerPort, logs::LogFrame},
    runners::AsyncRunner,
};
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::{EmulatorError, EmulatorSpec, Output, Recipe, Running, START_POLL, Services};
use crate::{
    sys::{containers, containers::EngineError},
    time::timeouts::HELPER_START,
};

/// The container's first process. It runs the emulator only while the harness holds a TCP
/// connection to it, so the container ends even if the harness is killed.
const LIFELINE: &str = include_str!("../../../../fixtures/bmc/lifeline.py");
const LIFELINE_PORT: u16 = 8100;
const HTTP_PORT: u16 = 8000;
/// The emulator's working directory in the container.
const FOLDER: &str = "/tmp";

/// Checks that the image is present, and removes containers that earlier runs left behind.
pub async fn check(recipe: &Recipe, image: &str) -> Result<(), EmulatorError> {
    match containers::inspect(image).await {
        Ok(_) => {
            // A run that is killed between creating a container and starting it leaves the
            // container behind, with no lifeline to end it.
            _ = containers::sweep().await;
            Ok(())
        }
        Err(EngineError::NoImage(image)) => {
            Err(EmulatorError::NoImage { image, target: recipe.target })
        }
        Err(error) => Err(EmulatorError::Engine(error)),
    }
}

pub async fn start(
    spec: &EmulatorSpec,
    image: &str,
    output: &Output,
) -> Result<Running, EmulatorError> {
    let recipe = spec.recipe;
    let served: Vec<_> = if recipe.speaks_ipmi {
        spec.ipmi_ports().map(ContainerPort::Udp).collect()
    } else {
        vec![ContainerPort::Tcp(HTTP_PORT)]
    };
    let published = [&served[..], &[ContainerPort::Tcp(LIFELINE_PORT)]].concat();

    let image = published
        .iter()
        .fold(containers::image(image), |image, port| image.with_exposed_port(*port));

    // `-I` isolates Python, so that the emulator's `sitecustomize` does not run in the lifeline
    // too.
    let (port, sink) = (LIFELINE_PORT.to_string(), output.clone());
    let command = [&["-I", "lifeline.py", &port, recipe.program], recipe.args].concat();
    let request = containers::owned(image.with_entrypoint("python3"))
        .with_cmd(command)
        .with_working_dir(FOLDER)
        .with_copy_to(format!("{FOLDER}/lifeline.py"), LIFELINE.as_bytes().to_vec())
        .with_copy_to(format!("{FOLDER}/{}", recipe.script.0), recipe.script.1.as_bytes().to_vec())
        .with_log_consumer(move |frame: &LogFrame| {
            sink.add(&String::from_utf8_lossy(frame.bytes()))
        })
        .with_host_config_modifier(move |host| {
            let on_loopback =
                PortBinding { host_ip: Some(Ipv4Addr::LOCALHOST.to_string()), host_port: None };
            let bindings =
                published.iter().map(|port| (port.to_string(), Some(vec![on_loopback.clone()])));
            host.port_bindings = Some(bindings.collect());
            host.publish_all_ports = Some(false);
            host.auto_remove = Some(true);
        });
    let environment = spec.environment(FOLDER, Ipv4Addr::UNSPECIFIED.into(), HTTP_PORT);
    let request = environment
        .into_iter()
        .fold(request, |request, (name, value)| request.with_env_var(name, value));
    let container = request.start().await?;

    let ended = || output.to_error(recipe.program, "ended as its container started".to_owned());
    let ports = container.ports().await.map_err(|_| ended())?;
    let outside = |port| {
        let number = ports.map_to_host_port_ipv4(port).ok_or_else(ended)?;
        Ok::<_, EmulatorError>(SocketAddr::from((Ipv4Addr::LOCALHOST, number)))
    };
    let sockets: Vec<_> = served.into_iter().map(outside).collect::<Result<_, _>>()?;
    let services = match sockets[..] {
        [socket] if !recipe.speaks_ipmi => Services::Redfish { socket, systems: spec.hosts },
        _ => Services::Ipmi(sockets),
    };
    let lifeline = Arc::new(
        connect_lifeline(outside(ContainerPort::Tcp(LIFELINE_PORT))?).await.ok_or_else(ended)?,
    );
    let watched = lifeline.clone();
    let end = async move {
        _ = watched.peek(&mut [0]).await;
        "ended, and its container with it".to_owned()
    };
    // The container is dropped first. Closing the lifeline would remove it too, but would not wait
    // for the removal.
    Ok(Running {
        services,
        own_port: HTTP_PORT,
        end: end.boxed(),
        resources: Box::new((container, lifeline)),
    })
}

/// Connects to the lifeline, and retries until it sends its greeting. The container engine accepts
/// connections while the container runs, even before anything in it listens.
async fn connect_lifeline(lifeline: SocketAddr) -> Option<TcpStream> {
    let began = Instant::now();
    while began.elapsed() < HELPER_START {
        let mut stream = TcpStream::connect(lifeline).await.ok()?;
        if tokio::time::timeout(HELPER_START, stream.read_u8()).await.ok()?.is_ok() {
            return Some(stream);
        }
        tokio::time::sleep(START_POLL).await;
    }
    None
}
