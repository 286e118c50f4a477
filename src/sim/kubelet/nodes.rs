//! Registering and removing nodes, and what they report later.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::api::{DeleteParams, Preconditions};
use serde_json::{Value, json};

use super::{
    Kubelets,
    health::{Health, conditions},
};
use crate::{
    cluster,
    k8s::{
        client::{KubeError, Target, unless_stale},
        names::{GPU_RESOURCE, label},
        node::NodeExt,
        object::{Labels, Object},
        quantity::{Amount, Resources},
        tenancy,
    },
    sim::{Hardware, Launch, Simulator, SimulatorError},
    time::{Alarm, Moment},
};

/// How long a group's first nodes claim to have been ready when they register.
const EXISTING_NODE_AGE: Duration = Duration::from_secs(3600);
/// The labels by which an autoscaler knows that a node will have GPUs, one for each provider.
const ACCELERATOR_LABELS: [&str; 2] = [label::ACCELERATOR, label::AWS_ACCELERATOR];

/// The description of a node that is to be registered.
pub struct NodeConfig<'a> {
    pub name: &'a str,
    /// The node group that the node belongs to, if any.
    pub group: Option<&'a str>,
    /// The node's `spec.providerID`. It has none if this is empty.
    pub provider_id: &'a str,
    pub hardware: &'a Hardware,
    pub launch: Launch,
    pub labels: &'a Labels,
    pub annotations: Labels,
    pub taints: &'a [Taint],
}

/// Hardware that a node can offer later than it is ready, since a driver must start first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LateHardware {
    Gpus,
    Devices,
}

/// What a kubelet remembers of its node.
#[derive(Clone)]
pub(super) struct NodeState {
    pub hardware: Hardware,
    /// Since when the server has been off.
    pub silent_since: Option<Moment>,
    /// Whether the node has been marked `Unknown` in that time.
    pub is_missed: bool,
    /// The hardware that is not offered yet, and when it will be.
    late: Vec<(LateHardware, Moment)>,
    /// The storage drivers that the node's CSINode lists.
    storage_drivers: BTreeSet<String>,
}

impl Kubelets {
    /// Makes the nodes that join this group from now on offer some hardware late.
    pub fn delay(&self, group: &str, hardware: LateHardware, delay: Duration) {
        self.delays.lock().insert((group.to_owned(), hardware), delay);
    }

    pub async fn register(&self, config: NodeConfig<'_>) -> Result<(), SimulatorError> {
        self.context.kube.require_ours(&Target::new::<Node>("", config.name)).await?;
        let (state, node) = self.boot(&config).await?;
        cluster::register_node(&self.context.kube, config.name, node).await?;
        self.keep(config.name, state);
        Ok(())
    }

    /// Starts a kubelet for a Node that the subject has made. As a real kubelet does, it writes the
    /// status and its own labels, and leaves the taints as they are.
    pub async fn take_over(&self, config: NodeConfig<'_>) -> Result<(), SimulatorError> {
        let (state, mut node) = self.boot(&config).await?;
        let (kube, target) = (&self.context.kube, Target::new::<Node>("", config.name));
        kube.merge(&target, json!({"metadata": node["metadata"].take()})).await?;
        kube.merge_status(&target, node["status"].take()).await?;
        self.keep(config.name, state);
        Ok(())
    }

    fn keep(&self, name: &str, state: NodeState) {
        self.nodes.lock().insert(name.to_owned(), state);
        self.node_waker.wake();
    }

    /// Starts a kubelet's plugins and its endpoint. Returns its state, and the Node as it sees it.
    async fn boot(&self, config: &NodeConfig<'_>) -> Result<(NodeState, Value), SimulatorError> {
        let NodeConfig { name, hardware, .. } = *config;
        let state = NodeState {
            hardware: hardware.clone(),
            silent_since: None,
            is_missed: false,
            late: self.late_hardware(config),
            storage_drivers: self.limited_drivers(hardware),
        };
        let is_late = |wanted| state.late.iter().any(|(late, _)| *late == wanted);
        // These come before the Node, so that the scheduler never sees it without them.
        self.publish_storage_drivers(name, hardware, &state.storage_drivers).await?;
        if !is_late(LateHardware::Devices) {
            self.publish_devices(name, hardware).await?;
        }

        let address = self.serve(name).await?;
        let labels = labels_of(config, is_late(LateHardware::Gpus));
        let now = self.context.clock.timestamp();
        let ready_since =
            if config.launch == Launch::Existing { now - EXISTING_NODE_AGE } else { now };
        let version = self.control_plane.version.map(|version| format!("v{version}.0"));
        let mut status = resources(hardware, !is_late(LateHardware::Gpus));
        status["conditions"] = conditions(Health::Ready, ready_since);
        status["addresses"] = json!([
            {"type": "InternalIP", "address": address.ip()},
            {"type": "Hostname", "address": name},
        ]);
        status["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": address.port()}});
        status["nodeInfo"] = json!({
            "operatingSystem": labels.get(label::OS),
            "architecture": labels.get(label::ARCH),
            "kubeletVersion": version,
        });
        let node = json!({
            "metadata": {"labels": labels, "annotations": config.annotations},
            "spec": {"providerID": config.provider_id, "taints": config.taints},
            "status": status,
        });
        Ok((state, node))
    }

    fn late_hardware(&self, config: &NodeConfig<'_>) -> Vec<(LateHardware, Moment)> {
        let (delays, now) = (self.delays.lock(), self.context.clock.now());
        let is_there = |kind: &LateHardware| match kind {
            LateHardware::Gpus => config.hardware.gpus > Amount::ZERO,
            LateHardware::Devices => !config.hardware.devices.is_empty(),
        };
        let group = config.group.filter(|_| config.launch != Launch::Existing);
        [LateHardware::Gpus, LateHardware::Devices]
            .into_iter()
            .filter(is_there)
            .filter_map(|kind| Some((kind, now + *delays.get(&(group?.to_owned(), kind))?)))
            .collect()
    }

    /// Gives a node that has no kubelet an endpoint, so that its pods have logs and metrics.
    pub async fn adopt(&self, name: &str) -> Result<(), SimulatorError> {
        let address = self.serve(name).await?;
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": address.ip()}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
        });
        self.context.kube.merge_status(&Target::new::<Node>("", name), status).await?;
        Ok(())
    }

    /// Stops the node's endpoint and deletes its Node, because its machine is gone.
    pub async fn remove(&self, name: &str) -> Result<(), KubeError> {
        if let Some(endpoint) = self.endpoints.lock().remove(name) {
            endpoint.server.abort();
        }
        if let Some(node) = self.own_node(name).await? {
            let preconditions =
                Some(Preconditions { uid: node.metadata.uid.clone(), resource_version: None });
            let params = DeleteParams { preconditions, ..DeleteParams::default() };
            unless_stale(self.context.kube.delete(&Target::of(&node), &params).await)?;
        }
        // The state outlasts the Node, so that a dead node's pods never see a live kubelet.
        let state = self.nodes.lock().remove(name);
        match state {
            Some(state) => self.withdraw_plugins(name, &state.hardware).await,
            None => Ok(()),
        }
    }

    /// Fetches the Node, unless it belongs to an existing cluster and not to the harness. A real
    /// node may have the name of a simulated one that has gone, or that never joined.
    pub(super) async fn own_node(&self, name: &str) -> Result<Option<Node>, KubeError> {
        let kube = &self.context.kube;
        let node = kube.get::<Node>(&Target::new::<Node>("", name)).await?;
        Ok(node.filter(|node| !kube.is_guest || tenancy::is_ours(&node.metadata)))
    }

    /// Whether a simulated kubelet has registered this node.
    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.lock().contains_key(name)
    }

    pub(super) fn update_node(&self, name: &str, change: impl FnOnce(&mut NodeState)) {
        self.nodes.lock().get_mut(name).map(change);
    }
}

fn labels_of(config: &NodeConfig<'_>, has_late_gpus: bool) -> Labels {
    let mut labels = config.hardware.node_labels();
    labels.insert(label::HOSTNAME.to_owned(), config.name.to_owned());
    labels.extend(config.labels.clone());
    for (stable, beta) in [(label::ARCH, label::BETA_ARCH), (label::OS, label::BETA_OS)] {
        if let Some(value) = config.labels.get(stable).or(config.labels.get(beta)) {
            labels.extend([stable, beta].map(|key| (key.to_owned(), value.clone())));
        }
    }
    // Without such a label no autoscaler could tell that the node is still starting.
    if has_late_gpus && ACCELERATOR_LABELS.iter().all(|key| !labels.contains_key(*key)) {
        labels.extend(ACCELERATOR_LABELS.map(|key| (key.to_owned(), "gpu".to_owned())));
    }
    labels
}

/// The `capacity` and the `allocatable` of a node's status.
fn resources(hardware: &Hardware, has_gpus: bool) -> Value {
    let offered = |all: Resources| {
        all.iter().filter(|(name, _)| has_gpus || *name != GPU_RESOURCE).collect::<Resources>()
    };
    json!({
        "capacity": offered(hardware.capacity()).to_api(),
        "allocatable": offered(hardware.allocatable()).to_api(),
    })
}

/// The control loop that reports what changes on a node after it has registered.
pub(super) struct NodeWorker(pub Kubelets);

impl Simulator for NodeWorker {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let kubelets = &self.0;
        // A patch may have replaced the taints, which the real controller would put back.
        for node in kubelets.context.reflectors.nodes.all() {
            if !node.is_ready() && kubelets.has_node(node.name()) {
                unless_stale(kubelets.mend_taints(&node).await)?;
            }
        }
        let has_work = |state: &NodeState| {
            !state.late.is_empty()
                || (state.silent_since.is_some() && !state.is_missed)
                || state.hardware.attachable_volumes.is_some()
        };
        let mut nodes: Vec<_> = (kubelets.nodes.lock().iter())
            .filter(|(_, state)| has_work(state))
            .map(|(name, state)| (name.clone(), state.clone()))
            .collect();
        nodes.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, state) in nodes {
            match state.silent_since {
                Some(since) => kubelets.miss_heartbeats(&name, since, alarm).await?,
                None => self.report(&name, &state, alarm).await?,
            }
        }
        Ok(())
    }
}

impl NodeWorker {
    /// Offers the late hardware that is due, and lists new storage drivers.
    async fn report(
        &self,
        name: &str,
        NodeState { hardware, late, storage_drivers, .. }: &NodeState,
        alarm: &mut Alarm,
    ) -> Result<(), KubeError> {
        let kubelets = &self.0;
        for (kind, _) in late.iter().filter(|(_, due)| alarm.is_due(*due)).collect::<Vec<_>>() {
            match kind {
                LateHardware::Devices => kubelets.publish_devices(name, hardware).await?,
                LateHardware::Gpus => {
                    let (node, status) = (Target::new::<Node>("", name), resources(hardware, true));
                    unless_stale(kubelets.context.kube.merge_status(&node, status).await)?;
                }
            }
            kubelets.update_node(name, |state| state.late.retain(|(own, _)| own != kind));
        }
        let drivers = &kubelets.limited_drivers(hardware) | storage_drivers;
        if drivers != *storage_drivers {
            kubelets.publish_storage_drivers(name, hardware, &drivers).await?;
            kubelets.update_node(name, |state| state.storage_drivers = drivers);
        }
        Ok(())
    }
}
