//! An emulator in a container, with its ports published on loopback alone.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::FutureExt;
use jiff::Timestamp;
use testcontainers::{
    GenericImage, ImageExt,
    bollard::{
        Docker, errors::Error as EngineError, models::PortBinding,
        query_parameters::ListContainersOptionsBuilder,
    },
    core::{ContainerPort, client::docker_client_instance, logs::LogFrame},
    runners::AsyncRunner,
};
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::{EmulatorError, Order, Output, Recipe, Running, START_LIMIT, START_POLL, Services};

const LIFELINE: &str = include_str!("../../../../fixtures/bmc/lifeline.py");
const LIFELINE_PORT: u16 = 8100;
const HTTP_PORT: u16 = 8000;
const FOLDER: &str = "/tmp";
/// A label that holds the harness's process id.
const OWNER: &str = "plimsoll.dev/owner";
const ENGINE_LIMIT: Duration = Duration::from_secs(10);

/// Nothing is pulled: a misspelt name would fetch a stranger's image.
pub async fn check(recipe: &Recipe, image: &str) -> Result<(), EmulatorError> {
    let engine =
        docker_client_instance().await.map_err(|error| EmulatorError::NoEngine(error.into()))?;
    let (name, tag) = split_tag(image);
    match tokio::time::timeout(ENGINE_LIMIT, engine.inspect_image(&format!("{name}:{tag}"))).await {
        Ok(Ok(_)) => {
            _ = sweep(&engine).await;
            Ok(())
        }
        Ok(Err(EngineError::DockerResponseServerError { status_code: 400 | 404, .. })) => {
            Err(EmulatorError::NoImage { image: image.to_owned(), target: recipe.target })
        }
        Ok(Err(error)) => Err(EmulatorError::NoEngine(error.into())),
        Err(late) => Err(EmulatorError::NoEngine(late.into())),
    }
}

/// A run that is killed between making a container and starting it leaves it, with no lifeline.
async fn sweep(engine: &Docker) -> Result<(), EngineError> {
    let filters = HashMap::from([("label", vec![OWNER]), ("status", vec!["created"])]);
    let options = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
    let long_ago = (Timestamp::now() - START_LIMIT).as_second();
    for container in engine.list_containers(Some(options)).await? {
        if let Some(id) =
            container.id.filter(|_| container.created.is_some_and(|time| time < long_ago))
        {
            engine.remove_container(&id, None).await?;
        }
    }
    Ok(())
}

pub async fn start(order: &Order, image: &str, output: &Output) -> Result<Running, EmulatorError> {
    let recipe = order.recipe;
    let served: Vec<_> = if recipe.speaks_ipmi {
        order.ipmi_ports().map(ContainerPort::Udp).collect()
    } else {
        vec![ContainerPort::Tcp(HTTP_PORT)]
    };
    let published = [&served[..], &[ContainerPort::Tcp(LIFELINE_PORT)]].concat();
    let (name, tag) = split_tag(image);
    let image = published
        .iter()
        .fold(GenericImage::new(name, tag), |image, port| image.with_exposed_port(*port));

    // Isolated, so that the emulator's `sitecustomize` does not run in the lifeline too.
    let (port, sink) = (LIFELINE_PORT.to_string(), output.clone());
    let command = [&["-I", "lifeline.py", &port, recipe.program], recipe.args].concat();
    let request = image
        .with_entrypoint("python3")
        .with_cmd(command)
        .with_working_dir(FOLDER)
        .with_label(OWNER, std::process::id().to_string())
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
    let environment = order.environment(FOLDER, Ipv4Addr::UNSPECIFIED.into(), HTTP_PORT);
    let request = environment
        .into_iter()
        .fold(request, |request, (name, value)| request.with_env_var(name, value));
    let container = request.start().await?;

    let ended = || output.blame(recipe.program, "ended as its container started".to_owned());
    let ports = container.ports().await.map_err(|_| ended())?;
    let outside = |port| {
        let number = ports.map_to_host_port_ipv4(port).ok_or_else(ended)?;
        Ok::<_, EmulatorError>(SocketAddr::from((Ipv4Addr::LOCALHOST, number)))
    };
    let sockets: Vec<_> = served.into_iter().map(outside).collect::<Result<_, _>>()?;
    let services = match sockets[..] {
        [socket] if !recipe.speaks_ipmi => Services::Redfish { socket, systems: order.hosts },
        _ => Services::Ipmi(sockets),
    };
    let lifeline =
        Arc::new(grasp(outside(ContainerPort::Tcp(LIFELINE_PORT))?).await.ok_or_else(ended)?);
    let watched = lifeline.clone();
    let end = async move {
        _ = watched.peek(&mut [0]).await;
        "ended, and its container with it".to_owned()
    };
    // The container is dropped first: the lifeline would have it removed too, but not wait for that.
    Ok(Running {
        services,
        own_port: HTTP_PORT,
        end: end.boxed(),
        home: Box::new((container, lifeline)),
    })
}

/// The engine accepts connections while the container runs, even before anything in it listens.
async fn grasp(lifeline: SocketAddr) -> Option<TcpStream> {
    let began = Instant::now();
    while began.elapsed() < START_LIMIT {
        let mut stream = TcpStream::connect(lifeline).await.ok()?;
        if tokio::time::timeout(START_LIMIT, stream.read_u8()).await.ok()?.is_ok() {
            return Some(stream);
        }
        tokio::time::sleep(START_POLL).await;
    }
    None
}

fn split_tag(image: &str) -> (&str, &str) {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_registrys_port_is_no_tag() {
        assert_eq!(super::split_tag("localhost:5000/sushy"), ("localhost:5000/sushy", "latest"));
        assert_eq!(super::split_tag("localhost:5000/sushy:2"), ("localhost:5000/sushy", "2"));
    }
}
