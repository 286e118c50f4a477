//! Node groups and their instances, as a cloud provider reports them.

use std::{sync::Arc, time::Duration};

use super::{
    fit::{Equipment, NodeId, NodeShape},
    settings::parse_ratio,
};
use crate::time::duration::parse_go;

/// A set of like machines that the autoscaler resizes, such as a MachineSet or an ASG.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub id: String,
    pub min: u32,
    pub max: u32,
    /// The desired size, which may differ from the number of instances that exist.
    pub target: u32,
    pub instances: Vec<Instance>,
    /// The provider's description of a new node. `None` if the provider cannot give one.
    pub advertised: Option<NodeShape>,
    /// The provider's description of a new node's attach limits and devices.
    pub equipment: Arc<Equipment>,
    pub overrides: Overrides,
}

/// One machine of a node group, which may not have registered as a node yet.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The id by which the provider removes the instance.
    pub id: String,
    pub provider_id: Option<String>,
    pub state: InstanceState,
    /// The node's name, used to find the node when no node has a matching provider id.
    pub node_name: Option<String>,
    /// The instance's node, if it has registered. `Snapshot::new` fills this in.
    pub node: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstanceState {
    /// The instance is launching or running.
    Live,
    Deleting,
    /// The instance has failed, with this error message from the provider.
    Failed(String),
}

impl Instance {
    pub fn new(id: String, provider_id: Option<String>, state: InstanceState) -> Self {
        Self { id, provider_id, state, node_name: None, node: None }
    }
}

impl Group {
    /// The instances that have a node and are not being deleted, each with its node's id.
    pub fn members(&self) -> impl Iterator<Item = (&Instance, NodeId)> {
        let staying = self.instances.iter().filter(|i| i.state != InstanceState::Deleting);
        staying.filter_map(|instance| Some((instance, instance.node?)))
    }
}

/// Per-group values of settings, from annotations or tags. `None` means the global setting applies.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub max_node_provision_time: Option<Duration>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    pub utilization_threshold: Option<f64>,
    pub gpu_utilization_threshold: Option<f64>,
    pub ignore_daemonsets_utilization: Option<bool>,
    /// Whether scale-down is off for now, because the group is replacing its machines.
    pub is_rolling_out: bool,
}

impl Overrides {
    /// Sets one override. `name` is the key of the annotation or tag without its prefix. The error
    /// is a message for the user.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let time = || parse_go(value).map(Some).map_err(|error| error.to_string());
        match name {
            "maxnodeprovisiontime" => self.max_node_provision_time = time()?,
            "scaledownunneededtime" => self.unneeded_time = time()?,
            "scaledownunreadytime" => self.unready_time = time()?,
            "scaledownutilizationthreshold" => {
                self.utilization_threshold = Some(parse_ratio(value)?)
            }
            "scaledowngpuutilizationthreshold" => {
                self.gpu_utilization_threshold = Some(parse_ratio(value)?);
            }
            "ignoredaemonsetsutilization" => {
                let choice = value.parse().map_err(|_| "write true or false")?;
                self.ignore_daemonsets_utilization = Some(choice);
            }
            _ => return Err("there is no such option; check its spelling".to_owned()),
        }
        Ok(())
    }
}
