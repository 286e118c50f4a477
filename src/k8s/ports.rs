//! The ports that a pod takes of its node.

use k8s_openapi::api::core::v1::PodSpec;

use super::pod::is_sidecar;

#[derive(Debug, PartialEq)]
pub struct HostPort {
    number: i32,
    protocol: String,
    /// The host IP. `None` means every address.
    address: Option<String>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && self.address.as_ref().zip(other.address.as_ref()).is_none_or(|(a, b)| a == b)
    }
}

pub fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    let sidecars = spec.init_containers.iter().flatten().filter(|init| is_sidecar(init));
    let ports = sidecars.chain(&spec.containers).flat_map(|c| c.ports.iter().flatten());
    let on_host = ports.filter_map(|port| {
        // With `hostNetwork`, the host port defaults to the container port. The API server applies
        // that default to pods but not to templates.
        let implied = (spec.host_network == Some(true)).then_some(port.container_port);
        Some(HostPort {
            number: port.host_port.filter(|number| *number > 0).or(implied)?,
            protocol: port.protocol.clone().unwrap_or_else(|| "TCP".to_owned()),
            address: port.host_ip.clone().filter(|address| address != "0.0.0.0"),
        })
    });
    on_host.collect()
}
