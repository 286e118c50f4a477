//! The requirements that follow from the Kubernetes objects that a step names or spells out.

use serde_json::Value;

use super::{Needs, Requirement};
use crate::{
    cluster,
    input::manifest::CRD,
    k8s::{
        claims::claim_specs,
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
        let controller = kinds::controller_of(kind);
        self.require_if(controller == Controller::Calendar, Requirement::RealTime("a CronJob"));
        self.require(match controller {
            Controller::Tracked => return,
            Controller::Hpa => return self.include_hpa_controller(),
            Controller::Timed | Controller::Calendar => Requirement::Stake(Stake::Controllers),
            Controller::EventRecorders => Requirement::Stake(Stake::Programs),
            Controller::Devices => return self.include_devices(),
        });
    }

    /// Adds the requirements of dynamic resource allocation.
    pub fn include_devices(&mut self) {
        self.require(Requirement::Kubernetes(cluster::DEVICES));
        self.require(Requirement::Stake(Stake::Controllers));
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
        // A controller makes the claim of an ephemeral volume.
        let has_claim = !claim_specs("Pod", &mut body.clone()).is_empty();
        self.require_if(has_claim, Requirement::Stake(Stake::Controllers));
        for container in containers_in(body) {
            let asks_for_gpus = |list| !container["resources"][list][GPU_RESOURCE].is_null();
            self.require(Requirement::Pods);
            self.require_if(
                asks_for_gpus("limits") || asks_for_gpus("requests"),
                Requirement::FixedTimer(FixedTimer::GpuPodAge),
            );
        }
    }

    /// Adds the requirements of the timers in an object or a patch that the harness cannot scale.
    pub fn include_timers_of(&mut self, kind: &str, body: &Value) {
        let timers = [
            ("Job", "/spec/activeDeadlineSeconds", "a Job's deadline"),
            (
                hpa::KIND,
                "/metadata/annotations/autoscaling.alpha.kubernetes.io~1behavior",
                "the behavior in an HPA's annotation",
            ),
        ];
        for (owner, field, what) in timers {
            let is_set = kind == owner && body.pointer(field).is_some_and(|it| !it.is_null());
            self.require_if(is_set, Requirement::RealTime(what));
        }
    }

    /// Adds the requirement of a CapacityQuota, or of a patch that changes its selector.
    pub fn include_quota(&mut self, body: &Value, is_patch: bool) {
        let selector = body.pointer("/spec/selector");
        if selector.is_some() || !is_patch {
            // A quota with no selector covers every node.
            let selector = selector.and_then(|it| serde_json::from_value(it.clone()).ok());
            self.require(Requirement::NoRealNodes {
                counter: "a CapacityQuota",
                selector: selector.unwrap_or_default(),
            });
        }
    }

    /// Adds the requirement of a pattern for the autoscaler's status.
    pub fn include_status(&mut self, pattern: &Value) {
        let counts = &pattern["clusterWide"]["health"]["nodeCounts"]["registered"];
        self.require_if(
            !counts["total"].is_null() || !counts["ready"].is_null(),
            Requirement::NoRealNodes {
                counter: "the autoscaler's status",
                selector: Default::default(),
            },
        );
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
