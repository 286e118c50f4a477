//! What all of Plimsoll's containers share: the engine, their images and their clean-up.

use std::{collections::HashMap, time::Duration};

use testcontainers::{
    ContainerRequest, GenericImage, ImageExt,
    bollard::{
        Docker,
        errors::Error,
        models::ImageInspect,
        query_parameters::{ListContainersOptionsBuilder, RemoveContainerOptionsBuilder},
    },
    core::client::docker_client_instance,
};

use crate::sys::owner;

/// The label that names the run which started a container.
const OWNER_LABEL: &str = "plimsoll.dev/owner";
const ENGINE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("no Docker engine answers; install and start one, or set DOCKER_HOST")]
    Absent(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("there is no image {0}; build or pull it first")]
    NoImage(String),
    #[error("the Docker engine refused a request")]
    Request(#[from] Error),
    #[error("could not start a container")]
    Start(#[from] testcontainers::TestcontainersError),
}

/// Connects to the Docker engine, and checks that it answers.
pub async fn engine() -> Result<Docker, EngineError> {
    let engine =
        docker_client_instance().await.map_err(|error| EngineError::Absent(error.into()))?;
    match tokio::time::timeout(ENGINE_TIMEOUT, engine.ping()).await {
        Ok(Ok(_)) => Ok(engine),
        Ok(Err(error)) => Err(EngineError::Absent(error.into())),
        Err(late) => Err(EngineError::Absent(late.into())),
    }
}

/// Inspects a local image. Nothing is pulled: a misspelt name would fetch a stranger's image.
pub async fn inspect(image: &str) -> Result<ImageInspect, EngineError> {
    let (name, tag) = split_tag(image);
    match engine().await?.inspect_image(&format!("{name}:{tag}")).await {
        Err(Error::DockerResponseServerError { status_code: 400 | 404, .. }) => {
            Err(EngineError::NoImage(image.to_owned()))
        }
        found => Ok(found?),
    }
}

/// Turns `NAME[:TAG]` into an image for testcontainers. The default tag is `latest`.
pub fn image(image: &str) -> GenericImage {
    let (name, tag) = split_tag(image);
    GenericImage::new(name, tag)
}

/// Labels a container with this run as its owner, so that [`sweep`] finds it if the run is killed.
pub fn owned(image: GenericImage) -> ContainerRequest<GenericImage> {
    image.with_label(OWNER_LABEL, owner::own())
}

/// Removes the containers of runs that are gone, and returns how many there were.
pub async fn sweep() -> Result<usize, EngineError> {
    // A container that has exited, and whose run is unknown, is taken to be from before a reboot.
    remove_where(|owner, has_ended| owner::is_gone(owner).unwrap_or(has_ended)).await
}

/// Removes the containers of this run, and returns how many there were.
pub async fn remove_own() -> Result<usize, EngineError> {
    remove_where(|owner, _| owner == owner::own()).await
}

/// Removes each container for which `should_remove(owner, has_ended)` holds, and counts them.
async fn remove_where(should_remove: impl Fn(&str, bool) -> bool) -> Result<usize, EngineError> {
    let (engine, filters) = (engine().await?, HashMap::from([("label", vec![OWNER_LABEL])]));
    let options = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
    let mut removed = 0;
    for container in engine.list_containers(Some(options)).await? {
        let owner = container.labels.as_ref().and_then(|labels| labels.get(OWNER_LABEL));
        let has_ended = container.state.is_some_and(|state| state.to_string() == "exited");
        if let Some(id) =
            container.id.filter(|_| owner.is_some_and(|owner| should_remove(owner, has_ended)))
        {
            match engine
                .remove_container(
                    &id,
                    Some(RemoveContainerOptionsBuilder::new().force(true).v(true).build()),
                )
                .await
            {
                Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => {}
                result => removed += result.map(|()| 1)?,
            }
        }
    }
    Ok(removed)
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
