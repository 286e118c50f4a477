//! A node group, as a provider tells of it.

use std::time::Duration;

use super::{
    fit::{Machinery, NodeId},
    settings::parse_share,
};
use crate::time::duration::parse_go;

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub id: String,
    pub min: u32,
    pub max: u32,
    pub target: u32,
    pub instances: Vec<Instance>,
    /// A new node, as far as the provider can tell.
    pub advertised: Option<Machinery>,
    pub overrides: Overrides,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub provider_id: Option<String>,
    pub state: InstanceState,
    /// For a node that no provider id leads to.
    pub node_name: Option<String>,
    /// The snapshot fills this in.
    pub node: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstanceState {
    Live,
    Deleting,
    Failed(String),
}

impl Instance {
    pub fn new(id: String, provider_id: Option<String>, state: InstanceState) -> Self {
        Self { id, provider_id, state, node_name: None, node: None }
    }
}

impl Group {
    /// Its instances that have a node, and are not on their way out.
    pub fn members(&self) -> impl Iterator<Item = (&Instance, NodeId)> {
        let staying = self.instances.iter().filter(|i| i.state != InstanceState::Deleting);
        staying.filter_map(|instance| Some((instance, instance.node?)))
    }
}

/// The settings that one group has its own values for.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub max_node_provision_time: Option<Duration>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    pub utilization_threshold: Option<f64>,
    pub gpu_utilization_threshold: Option<f64>,
    pub ignore_daemonsets_utilization: Option<bool>,
}

impl Overrides {
    /// `name` is the end of an annotation's or a tag's key. The error says what is wrong.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let time = || parse_go(value).map(Some).map_err(|error| error.to_string());
        match name {
            "maxnodeprovisiontime" => self.max_node_provision_time = time()?,
            "scaledownunneededtime" => self.unneeded_time = time()?,
            "scaledownunreadytime" => self.unready_time = time()?,
            "scaledownutilizationthreshold" => {
                self.utilization_threshold = Some(parse_share(value)?)
            }
            "scaledowngpuutilizationthreshold" => {
                self.gpu_utilization_threshold = Some(parse_share(value)?);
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
