//! Creating, keeping and deleting kind clusters.

mod home;
mod images;
mod tool;
mod tuning;

use std::{
    fs, io,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;

use self::{home::Home, tool::docker};
use super::{ClusterError, ClusterSpec, Programs, Version, flags};
use crate::k8s::client::KubeError;

const ENGINE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum KindError {
    #[error(
        "--cluster kind needs Docker; install it, start its engine, and see that `docker version` works ({0})"
    )]
    NoDocker(String),
    #[error("there is no image {0}; build or pull it first")]
    NoImage(String),
    #[error("could not pull kind's node image; check the network, or give one with --kind-image")]
    Pull(#[source] Box<KindError>),
    #[error("the image has no usable {0}; give --kind-image a node image of kind")]
    OddImage(String),
    #[error("`{command}` failed:\n{output}")]
    Failed { command: String, output: String },
    #[error("could not delete the kind cluster {name}; run `plimsoll clean`")]
    Left { name: String, source: Box<KindError> },
    #[error("could not run kind or docker, or write to the cache")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Api(#[from] KubeError),
}

/// The user's options for a kind cluster.
#[derive(Clone, Debug)]
pub struct KindConfig {
    /// The node image.
    pub image: String,
    /// Whether a missing image may be pulled. Only the default image is: a misspelt name would
    /// fetch a stranger's image.
    pub may_pull: bool,
    /// Whether to reuse a kept cluster, and to keep the cluster after the run.
    pub keep: bool,
    /// The cache folder, under which each cluster has a folder of its own.
    pub cache: PathBuf,
}

/// One kind cluster that this run has reserved. It may not have been created yet.
pub struct Kind {
    home: Home,
    /// The path of the `kind` program.
    program: PathBuf,
    config: KindConfig,
    image_id: String,
    /// Whether the cluster was kept from an earlier run.
    is_reused: bool,
    /// The time scale at which the cluster's HPA controller runs.
    time_scale: Mutex<u32>,
}

impl KindConfig {
    /// Checks that Docker answers and has the node image, and pulls the image if that is allowed.
    pub(super) async fn check(&self) -> Result<(), KindError> {
        match tokio::time::timeout(ENGINE_TIMEOUT, docker(&["version"])).await {
            Ok(Ok(_)) => {}
            Ok(Err(KindError::Failed { output, .. })) => return Err(KindError::NoDocker(output)),
            Ok(Err(_)) => return Err(KindError::NoDocker("it is not on PATH".to_owned())),
            Err(_) => return Err(KindError::NoDocker("it does not answer".to_owned())),
        }
        match image_id(&self.image).await {
            Err(_) if self.may_pull => {
                crate::sys::stdio::say_on_stderr(format!("Pulling {} (once)", self.image));
                docker(&["pull", "--quiet", &self.image])
                    .await
                    .map(drop)
                    .map_err(|error| KindError::Pull(Box::new(error)))
            }
            found => found.map(drop),
        }
    }
}

async fn image_id(image: &str) -> Result<String, KindError> {
    let id = docker(&["image", "inspect", "--format", "{{.Id}}", image]).await;
    id.map(|id| id.trim().to_owned()).map_err(|_| KindError::NoImage(image.to_owned()))
}

impl Kind {
    /// Reserves a kept cluster that still runs, or else a name for a new one.
    pub async fn reserve(config: &KindConfig, programs: &Programs) -> Result<Self, KindError> {
        let (image_id, program) =
            (image_id(&config.image).await?, programs.path("kind").to_owned());
        let mut kept = None;
        for home in
            Home::idle(&config.cache).filter(|home| config.keep && home.is_kept_for(&image_id))
        {
            if inspect(&node_of(&home), "{{.State.Running}}").await.is_ok_and(|runs| runs == "true")
            {
                kept = Some(home);
                break;
            }
            delete(&program, &home).await?;
        }
        let is_reused = kept.is_some();
        let home = kept.map_or_else(|| Home::create(&config.cache), Ok)?;
        Ok(Self {
            home,
            program,
            config: config.clone(),
            image_id,
            is_reused,
            time_scale: Mutex::default(),
        })
    }

    /// Creates the reserved cluster, unless it is a reused one.
    pub async fn create(&self, spec: &ClusterSpec<'_>) -> Result<(), ClusterError> {
        let (name, kubeconfig) = (&self.home.name, self.kubeconfig());
        let verb = if self.is_reused { "Reusing" } else { "Creating" };
        let fate = self.config.keep.then(|| {
            format!(". It stays until `plimsoll clean`; its kubeconfig is {}", kubeconfig.display())
        });
        (spec.tell)(format!(
            "{verb} the kind cluster {name} from {}{}",
            self.config.image,
            fate.unwrap_or_default()
        ));
        if self.is_reused {
            return Ok(());
        }
        let interrupted = async {
            spec.interrupted.cancelled().await;
            // A container that the engine is still making would escape the deletion.
            while inspect(&self.node(), "{{.Id}}").await.is_err() {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            created = self.run_kind() => created?,
            () = interrupted => return Err(ClusterError::Interrupted),
        }
        if self.config.keep {
            self.home.keep(&self.image_id)?;
        }
        Ok(())
    }

    /// Writes kind's configuration, and runs `kind create cluster`.
    async fn run_kind(&self) -> Result<(), KindError> {
        let (image, file) = (&self.config.image, "/kind/version");
        let version =
            docker(&["run", "--rm", "--network=none", "--entrypoint=cat", image, file]).await;
        let version = version
            .ok()
            .and_then(|text| Version::within(&text))
            .ok_or_else(|| KindError::OddImage(file.to_owned()))?;
        let gates: serde_json::Map<_, _> =
            flags::gates_of(Some(version)).map(|gate| (gate.to_owned(), json!(true))).collect();
        // Up to 1.32, the autoscaler's AWS provider gives up on a node with another provider's ID,
        // and passes over one that has none. kind skips a patch of a format that it does not use.
        let no_provider_id = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta3",
            "kind": "InitConfiguration",
            "nodeRegistration": {"kubeletExtraArgs": {"provider-id": null}},
        });
        let config = json!({
            "kind": "Cluster",
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "featureGates": gates,
            "kubeadmConfigPatches": [no_provider_id.to_string()],
        });
        let (path, kubeconfig) = (self.home.path("config.json"), self.kubeconfig());
        fs::write(&path, config.to_string())?;
        let (path, kubeconfig) = (path.to_string_lossy(), kubeconfig.to_string_lossy());
        let args = [
            "create",
            "cluster",
            "--name",
            &self.home.name,
            "--image",
            image,
            "--config",
            &path,
            "--kubeconfig",
            &kubeconfig,
        ];
        tool::run(&self.program, &args).await.map(drop)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.home.path("kubeconfig")
    }

    /// This machine's address on the container network.
    pub async fn gateway(&self) -> Result<IpAddr, KindError> {
        let addresses =
            inspect(&self.node(), "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}")
                .await?;
        let address = addresses.split(' ').find_map(|address| address.parse().ok());
        address.ok_or_else(|| KindError::Failed {
            command: "docker inspect".to_owned(),
            output: "the node has no gateway".to_owned(),
        })
    }

    pub fn is_kept(&self) -> bool {
        self.home.is_kept_for(&self.image_id)
    }

    pub async fn delete(&self) -> Result<(), KindError> {
        delete(&self.program, &self.home).await
    }

    /// The name of the cluster's one node, which is also the name of its container.
    fn node(&self) -> String {
        node_of(&self.home)
    }
}

fn node_of(home: &Home) -> String {
    format!("{}-control-plane", home.name)
}

async fn inspect(container: &str, format: &str) -> Result<String, KindError> {
    Ok(docker(&["container", "inspect", "--format", format, container]).await?.trim().to_owned())
}

async fn delete(program: &Path, home: &Home) -> Result<(), KindError> {
    // Without `--kubeconfig`, kind would edit the user's own kubeconfig.
    let kubeconfig = home.path("kubeconfig");
    let args =
        ["delete", "cluster", "--name", &home.name, "--kubeconfig", &kubeconfig.to_string_lossy()];
    tool::run(program, &args)
        .await
        .map_err(|error| KindError::Left { name: home.name.clone(), source: Box::new(error) })?;
    Ok(home.remove()?)
}

/// Deletes each cluster that no run is using, kept ones too, and returns their names. `find_kind`
/// is called only if there is such a cluster.
pub async fn clean<E: From<KindError>>(
    cache: &Path,
    find_kind: impl AsyncFn() -> Result<Programs, E>,
) -> Result<Vec<String>, E> {
    let mut names = Vec::new();
    for home in Home::idle(cache) {
        delete(find_kind().await?.path("kind"), &home).await?;
        names.push(home.name);
    }
    Ok(names)
}
