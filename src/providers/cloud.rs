//! The simulated cloud in which the Machines of the Machine API and of Cluster API get servers.

use std::time::Duration;

use crate::{
    k8s::object::Object,
    sim::{Hardware, Platform},
};

/// How long a cloud takes to terminate a Machine's instance.
pub const TERMINATION_TIME: Duration = Duration::from_secs(45);

/// The `spec.providerID` that the cloud gives a Machine's instance.
pub fn provider_id(machine: &impl Object, hardware: &Hardware) -> String {
    let id: String = machine.id().chars().filter(char::is_ascii_hexdigit).take(17).collect();
    match hardware.platform {
        Platform::Aws => format!("aws:///{}/i-{id}", hardware.aws_zone()),
        _ => format!("simulated:///{id}"),
    }
}
