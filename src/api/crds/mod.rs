//! The custom resources that every cluster serves.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use super::{autoscaling, config, machine, metal};

pub fn standard_crds() -> Vec<CustomResourceDefinition> {
    vec![
        machine::MachineSet::crd(),
        machine::Machine::crd(),
        metal::BareMetalHost::crd(),
        autoscaling::ClusterAutoscaler::crd(),
        autoscaling::MachineAutoscaler::crd(),
        config::Infrastructure::crd(),
        config::ClusterOperator::crd(),
    ]
}
