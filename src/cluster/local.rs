//! etcd, the API server, the scheduler and the controller-manager as child processes.

use std::{io, net::Ipv4Addr, sync::Arc};

use parking_lot::Mutex;
use tokio::net::UnixStream;

use super::{
    Access, ClusterError, Residents, Version, bootstrap,
    children::{CONTROLLER_MANAGER, Children, HPA_CONTROLLER},
    client,
    credentials::Credentials,
    etcd::Snapshot,
    flags,
    programs::Programs,
    retire,
    scheduler::{Scheduler, SchedulerTracker},
    workdir::WorkDir,
};
use crate::{
    input::manifest::Manifest,
    k8s::object::Key,
    participants::Participants,
    sys::{
        http::local_client,
        process::{self, Port},
        runtime::{WatchedRuntime, within},
        vdso,
    },
    time::timeouts::CLUSTER_START,
};

/// The most threads that run the harness's tasks for one cluster. Each is looked at for every step of
/// the clock.
const MOST_WORKERS: usize = 4;
/// The first version whose scheduler serves `/readyz`.
const SCHEDULER_HAS_READYZ: Version = Version(31);
/// The etcd key prefixes under which a new object makes a reset restart the controller-manager. Its
/// garbage collector keeps looking for the kinds of deleted CRDs, and the other workloads are too
/// rare to be worth handling in [`retire`].
const NEED_RESTART: [&str; 9] = [
    "apiextensions.k8s.io/",
    "controllers/",
    "cronjobs/",
    "daemonsets/",
    "jobs/",
    "persistentvolumeclaims/",
    "resourceclaims/",
    "resourcequotas/",
    "statefulsets/",
];

/// A control plane that runs as child processes, and is reset from a snapshot of etcd.
pub struct LocalCluster {
    pub access: Access,
    snapshot: Snapshot,
    /// The time scale of the HPA controller, while one runs.
    hpa_time_scale: Mutex<Option<u32>>,
    children: Children,
    /// The runtime of all the harness's tasks for this cluster. It is dropped last.
    runtime: WatchedRuntime,
}

impl LocalCluster {
    /// Starts the control plane. `manifests` become part of the state that every reset restores.
    /// `cores` is the cluster's share of the machine, if it has to share. Unless `may_step`, no
    /// program is traced, and none can follow the stepped clock.
    pub async fn start(
        programs: &Programs,
        manifests: &[Manifest],
        cores: Option<usize>,
        may_step: bool,
    ) -> Result<Self, ClusterError> {
        let runtime = WatchedRuntime::new(cores.unwrap_or_else(process::cores).min(MOST_WORKERS))?;
        let participants = match may_step.then(vdso::unavailability) {
            Some(None) => Ok(Participants::new(runtime.workers.clone())),
            Some(Some(why)) => Err(why.to_owned()),
            None => Err("the control plane keeps the real time".to_owned()),
        };
        let handle = runtime.workers.handle.clone();
        within(&handle, Self::start_on(runtime, participants, programs, manifests, cores)).await
    }

    async fn start_on(
        runtime: WatchedRuntime,
        participants: Result<Participants, String>,
        programs: &Programs,
        manifests: &[Manifest],
        cores: Option<usize>,
    ) -> Result<Self, ClusterError> {
        let credentials = Arc::new(Credentials::generate(Ipv4Addr::LOCALHOST.into())?);
        let (api_port, scheduler_port) = (Port::reserve()?, Port::reserve()?);
        let dir = WorkDir::create()?;
        write_files(&dir, &credentials, &api_port)?;
        let scheduler_config = flags::scheduler_config(cores.unwrap_or_else(process::cores));
        dir.write(flags::SCHEDULER_CONFIG, &scheduler_config)?;
        let http = local_client(Some(&credentials.authority_der)).map_err(ClusterError::client)?;
        let is_ready = async |port: &Port, page: &str| {
            let request = http.get(format!("{}/{page}", url(port))).bearer_auth(&credentials.token);
            request.send().await.is_ok_and(|reply| reply.status().is_success())
        };
        let socket = dir.path().join(flags::ETCD_SOCKET);
        let children = Children::new(programs, cores, participants.clone().ok(), dir);

        children.spawn("etcd", &flags::etcd())?;
        children
            .wait_until_ready("etcd", async || UnixStream::connect(&socket).await.is_ok())
            .await?;
        children.spawn("kube-apiserver", &flags::api_server(api_port.number, programs.version))?;
        children
            .wait_until_ready("kube-apiserver", async || is_ready(&api_port, "readyz").await)
            .await?;

        // The controller-manager is slow to find kinds that appear after its start.
        let kube = client::connect(&credentials, &url(&api_port))?;
        bootstrap::install(&kube).await?;
        bootstrap::add_control_plane_node(&kube, &Residents::default()).await?;
        for manifest in manifests {
            bootstrap::install_prerequisite(&kube, manifest)
                .await
                .map_err(ClusterError::Manifest)?;
        }
        children.spawn(CONTROLLER_MANAGER, &flags::controller_manager(programs.version))?;
        children
            .spawn("kube-scheduler", &flags::scheduler(scheduler_port.number, programs.version))?;
        let is_old = programs.version.is_some_and(|version| version < SCHEDULER_HAS_READYZ);
        let page = if is_old { "healthz" } else { "readyz" };
        children
            .wait_until_ready("kube-scheduler", async || is_ready(&scheduler_port, page).await)
            .await?;

        children
            .wait_until_ready("kube-apiserver", async || bootstrap::knows_front_proxy(&kube).await)
            .await?;
        let tracker =
            SchedulerTracker::start(&kube, Some(Scheduler::Direct(http, url(&scheduler_port))))
                .await?;
        let (snapshot, dir) = (Snapshot::take(&socket).await?, children.dir.path().to_owned());
        let access = Access {
            kube,
            credentials,
            scheduler: Arc::new(tracker),
            kubeconfig: dir.join(flags::KUBECONFIG),
            dir,
            programs: programs.clone(),
            version: programs.version,
            reaches_host: true,
            residents: Arc::<Residents>::default(),
            participants: children.verify().await.and(participants),
        };
        Ok(Self { access, snapshot, hpa_time_scale: Mutex::default(), children, runtime })
    }

    /// Runs `work` so that its tasks and sockets are among those that the stepped clock waits for.
    pub async fn host<T>(&self, work: impl Future<Output = T>) -> T {
        within(&self.runtime.workers.handle, work).await
    }

    /// Undoes a scenario. After an error, the cluster is unfit for another.
    pub async fn reset(&self) -> Result<(), ClusterError> {
        self.hpa_time_scale.lock().take();
        self.children.stop(|name| name == HPA_CONTROLLER).await;
        let added = self.snapshot.added_under("/registry/").await?;
        let restarts =
            added.iter().any(|path| NEED_RESTART.iter().any(|kind| path.starts_with(kind)));
        if restarts {
            self.children.stop(|name| name == CONTROLLER_MANAGER).await;
        } else {
            self.retire_deployments().await?;
        }
        self.snapshot.restore().await?;
        self.access.kube.freshness.forget_unwatched();
        if restarts {
            self.restart_controllers().await?;
        }
        Ok(())
    }

    /// Stops the controllers from making more pods for the scenario's Deployments and ReplicaSets.
    async fn retire_deployments(&self) -> Result<(), ClusterError> {
        let retiring = retire::deployments(&self.access.kube, async |resource| {
            let paths =
                self.snapshot.added_under(&format!("/registry/{}/", resource.plural)).await?;
            let names = paths.iter().filter_map(|path| path.split_once('/'));
            Ok(names.map(|(namespace, name)| Key::new(namespace, name)).collect())
        });
        tokio::time::timeout(CLUSTER_START, retiring).await.map_err(|_| ClusterError::Slow {
            name: CONTROLLER_MANAGER,
            log: self.children.last_log_lines(CONTROLLER_MANAGER),
        })?
    }

    /// Starts an HPA controller that runs until the next reset, and calls the API server on `port`.
    pub fn start_hpa_controller(&self, time_scale: u32, port: u16) -> Result<(), ClusterError> {
        let path = self.access.dir.join(flags::HPA_KUBECONFIG);
        std::fs::write(path, self.access.credentials.kubeconfig(port))?;
        *self.hpa_time_scale.lock() = Some(time_scale);
        self.spawn_hpa_controller(time_scale)
    }

    fn spawn_hpa_controller(&self, time_scale: u32) -> Result<(), ClusterError> {
        self.children
            .spawn(HPA_CONTROLLER, &flags::hpa_controller(time_scale, self.access.programs.version))
    }

    /// Makes the controllers forget their history and find new kinds.
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.children.stop(|name| name.starts_with(CONTROLLER_MANAGER)).await;
        self.children.spawn(CONTROLLER_MANAGER, &flags::controller_manager(self.access.version))?;
        let time_scale = *self.hpa_time_scale.lock();
        time_scale.map_or(Ok(()), |time_scale| self.spawn_hpa_controller(time_scale))
    }

    /// Leaves only etcd and the API server, so that objects stay as they are written.
    pub async fn stop_controllers(&self) {
        self.children.stop(|name| [CONTROLLER_MANAGER, "kube-scheduler"].contains(&name)).await;
    }

    /// Writes objects straight to etcd, by their paths there.
    pub async fn store(
        &self,
        objects: impl Iterator<Item = (String, serde_json::Value)>,
    ) -> Result<(), ClusterError> {
        Ok(self.snapshot.put_all(objects).await?)
    }

    /// Resolves when one of the programs has died, or has been stopped by a signal.
    pub async fn failure(&self) -> ClusterError {
        self.children.failure().await
    }

    pub async fn stop(&self) {
        self.children.stop(|_| true).await;
    }
}

fn url(port: &Port) -> String {
    format!("https://127.0.0.1:{}", port.number)
}

fn write_files(dir: &WorkDir, credentials: &Credentials, api: &Port) -> io::Result<()> {
    dir.write(flags::KUBECONFIG, &credentials.kubeconfig(api.number))?;
    // The file is made here, so that it is private, and is filled in for each HPA controller.
    dir.write(flags::HPA_KUBECONFIG, "")?;
    dir.write(flags::TOKENS, &format!("{},admin,admin,system:masters\n", credentials.token))?;
    dir.write(flags::POLICY, &policy())?;
    dir.write(flags::PROXY_AUTHORITY, &credentials.front_proxy.authority_pem())?;
    dir.write(flags::PROXY_IDENTITY, &credentials.proxy_identity_pem)?;
    dir.write(flags::CERTIFICATE, &credentials.certificate_pem)?;
    dir.write(flags::KEY, &credentials.key_pem)?;
    dir.write(flags::SIGNING_KEY, &credentials.signing_key_pem)?;
    dir.write(flags::VERIFYING_KEY, &credentials.verifying_key_pem)
}

/// Returns the ABAC policy, which lets every authenticated user do anything. Anonymous users get
/// nothing, because an aggregated API server asks the API server to authorise its anonymous clients
/// too.
fn policy() -> String {
    let spec = serde_json::json!({
        "group": "system:authenticated",
        "apiGroup": "*",
        "namespace": "*",
        "resource": "*",
        "nonResourcePath": "*",
    });
    let policy = serde_json::json!({"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": spec});
    format!("{policy}\n")
}
