//! The actuator for Machines in a cloud.

use std::time::Duration;

use crate::{
    k8s::{crds::machine::Machine, object::Object},
    providers::machine_api::controller::{MachineServer, Provision},
    sim::Platform,
    time::Alarm,
};

/// How long a cloud takes to terminate a Machine's instance.
pub const TERMINATION_TIME: Duration = Duration::from_secs(45);

pub fn provision(machine: &Machine, instance: &mut MachineServer, alarm: &mut Alarm) -> Provision {
    let began = *instance.began.get_or_insert(alarm.now());
    if !alarm.is_due(began + instance.launch.time_to_instance()) {
        return Provision::UnderWay;
    }
    let id: String = machine.id().chars().filter(char::is_ascii_hexdigit).take(17).collect();
    let provider_id = match instance.hardware.platform {
        Platform::Aws => format!("aws:///{}/i-{id}", instance.hardware.aws_zone()),
        _ => format!("simulated:///{id}"),
    };
    Provision::Done { provider_id }
}
