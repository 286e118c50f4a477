//! The requirements that follow from the Kubernetes objects that a step names or spells out.

use serde_json::Value;

use super::{Needs, Requirement};
use crate::{
    input::manifest::CRD,
    k8s::{
        hpa::{self, TimeUnit},
        kinds::{self, Controller},
        names::GPU_RESOURCE,
        pod::containers_in,
    },
    participants::Stake,
    providers::Provider,
    record::Role,
    subject::{FixedTimer, Setting},
};

impl Needs {
    /// Adds the requirements for making, changing or asking about objects of this kind.
    pub fn include_kind(&mut self, kind: &str) {
        if let Some(provider) = Provider::of_kind(kind) {
            self.require(Requirement::Provider(provider));
        }
        self.require_if(kind == CRD, Requirement::NewKinds);
        self.require(match kinds::controller_of(kind) {
            Controller::Tracked => return,
            Controller::Hpa => return self.include_hpa_controller(),
            Controller::Timed => Requirement::Stake(Stake::Controllers),
            Controller::EventRecorders => Requirement::Stake(Stake::Programs),
            Controller::Absent => Requirement::AbsentController,
        });
    }

    fn include_hpa_controller(&mut self) {
        self.require(Requirement::HpaController);
        self.require(Requirement::Stake(Stake::Programs));
        self.require(Requirement::Role(Role::Metrics));
    }

    /// Adds the requirements of an HPA with this `spec`.
    pub fn include_hpa(&mut self, spec: &Value) {
        self.include_hpa_controller();
        self.require(Requirement::HpaTimes(TimeUnit::of(spec)));
        hpa::apis(spec).for_each(|api| self.require_metrics_api(api));
        self.require_if(hpa::is_alpha(spec), Requirement::AlphaHpa);
    }

    /// Adds the requirements of the pod specs in an object, a patch or a bare pod spec.
    pub fn include_pods_of(&mut self, body: &Value) {
        for container in containers_in(body) {
            let asks_for_gpus = |list| !container["resources"][list][GPU_RESOURCE].is_null();
            self.require(Requirement::Pods);
            self.require_if(
                asks_for_gpus("limits") || asks_for_gpus("requests"),
                Requirement::FixedTimer(FixedTimer::GpuPodAge),
            );
        }
    }

    /// Adds the requirements of a ClusterAutoscaler with this `spec`.
    pub fn include_cluster_autoscaler(&mut self, spec: &Value) {
        self.require(Requirement::Role(Role::Operator));
        self.require(Requirement::Role(Role::Autoscaler));
        self.require(Requirement::Provider(Provider::of_operator()));
        for setting in Setting::of_cluster_autoscaler(spec) {
            self.require(Requirement::ImpliedSetting(setting));
        }
    }
}
