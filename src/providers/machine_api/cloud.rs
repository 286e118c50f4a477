//! The actuator for Machines in a cloud.

use crate::{
    k8s::crds::machine::Machine,
    providers::{
        cloud::provider_id,
        machine_api::controller::{MachineServer, Provision},
    },
    time::Alarm,
};

pub fn provision(machine: &Machine, instance: &mut MachineServer, alarm: &mut Alarm) -> Provision {
    let began = *instance.began.get_or_insert(alarm.now());
    if !alarm.is_due(began + instance.launch.time_to_instance()) {
        return Provision::UnderWay;
    }
    Provision::Done { provider_id: provider_id(machine, &instance.hardware) }
}
