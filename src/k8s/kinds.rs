//! Kinds of object, told apart by their API groups, and the table of those that the harness knows.

use std::fmt;

use kube::{Resource, api::ApiResource};

use super::cluster_api;

/// A kind with its API group, which is empty for the core group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

/// The controller that acts on a kind's objects, as far as that affects how a scenario can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// No controller acts on the kind, or the harness can tell when its controller has finished.
    Tracked,
    /// The HPA controller, which is started only for the scenarios that need it.
    Hpa,
    /// A controller that has timers, and whose objects do not show when it has finished.
    Timed,
    /// The control plane's event recorders, which write late.
    EventRecorders,
    /// A timed controller that goes by the date, which only the stepped clock can speed up.
    Calendar,
    /// The timed controllers and the scheduler plugin of dynamic resource allocation.
    Devices,
}

pub const MACHINE_API: &str = "machine.openshift.io";
pub const OPERATOR_API: &str = "autoscaling.openshift.io";
pub const BARE_METAL_API: &str = "metal3.io";
const DEVICE_API: &str = "resource.k8s.io";

/// Each kind that the harness treats specially, with the API group that its bare name stands for.
const KNOWN: [(&str, &str, Controller); 33] = [
    ("BareMetalHost", BARE_METAL_API, Controller::Tracked),
    ("ClusterAutoscaler", OPERATOR_API, Controller::Tracked),
    ("ClusterOperator", "config.openshift.io", Controller::Tracked),
    ("ConfigMap", "", Controller::Tracked),
    ("CronJob", "batch", Controller::Calendar),
    ("CustomResourceDefinition", "apiextensions.k8s.io", Controller::Tracked),
    ("DaemonSet", "apps", Controller::Timed),
    ("Deployment", "apps", Controller::Tracked),
    ("DeviceClass", DEVICE_API, Controller::Devices),
    ("Event", "", Controller::EventRecorders),
    ("HorizontalPodAutoscaler", "autoscaling", Controller::Hpa),
    ("Infrastructure", "config.openshift.io", Controller::Tracked),
    ("Job", "batch", Controller::Timed),
    ("Machine", MACHINE_API, Controller::Tracked),
    ("MachineAutoscaler", OPERATOR_API, Controller::Tracked),
    ("MachineDeployment", cluster_api::GROUP, Controller::Tracked),
    ("MachinePool", cluster_api::GROUP, Controller::Tracked),
    ("MachineSet", MACHINE_API, Controller::Tracked),
    ("Namespace", "", Controller::Timed),
    ("Node", "", Controller::Tracked),
    ("PersistentVolume", "", Controller::Timed),
    ("PersistentVolumeClaim", "", Controller::Timed),
    ("Pod", "", Controller::Tracked),
    ("PodDisruptionBudget", "policy", Controller::Tracked),
    ("ReplicaSet", "apps", Controller::Tracked),
    ("ReplicationController", "", Controller::Timed),
    ("ResourceClaim", DEVICE_API, Controller::Devices),
    ("ResourceClaimTemplate", DEVICE_API, Controller::Devices),
    ("ResourceQuota", "", Controller::Timed),
    ("ResourceSlice", DEVICE_API, Controller::Devices),
    ("Secret", "", Controller::Tracked),
    ("Service", "", Controller::Tracked),
    ("StatefulSet", "apps", Controller::Timed),
];

/// The API group that a kind's bare name stands for, if the kind is in the table.
pub fn default_group(kind: &str) -> Option<&'static str> {
    KNOWN.iter().find(|(known, ..)| *known == kind).map(|(_, group, _)| *group)
}

/// The controller that acts on a kind. `kind` is spelt as [`GroupKind`] displays it.
pub fn controller_of(kind: &str) -> Controller {
    // The newer API for events serves the same objects as the core one.
    let kind = kind.strip_suffix(".events.k8s.io").unwrap_or(kind);
    let known = KNOWN.iter().find(|(known, ..)| *known == kind);
    known.map_or(Controller::Tracked, |(.., controller)| *controller)
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }

    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new(&K::group(&()), &K::kind(&()))
    }

    /// The kind of an object or a reference that has this `apiVersion` and `kind`.
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    pub fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.kind == K::kind(&()) && self.group == K::group(&())
    }
}

impl From<&ApiResource> for GroupKind {
    fn from(resource: &ApiResource) -> Self {
        Self::new(&resource.group, &resource.kind)
    }
}

/// Writes the bare kind, unless that name stands for another group's kind. Then the group follows,
/// as in kubectl's `MachineSet.cluster.x-k8s.io`. So the text is `"Node"` only for the core Node.
impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match default_group(&self.kind) {
            Some(group) if group != self.group => write!(f, "{}.{}", self.kind, self.group),
            _ => f.write_str(&self.kind),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_in_another_group_is_spelt_with_its_group_and_has_no_controller_of_ours() {
        let spelt = |version, kind| GroupKind::from_api_version(version, kind).to_string();
        assert_eq!(spelt("v1", "Node"), "Node");
        assert_eq!(spelt("machine.openshift.io/v1beta1", "MachineSet"), "MachineSet");
        assert_eq!(spelt("cluster.x-k8s.io/v1beta2", "MachineSet"), "MachineSet.cluster.x-k8s.io");
        assert_eq!(spelt("example.com/v1", "Widget"), "Widget");
        assert_eq!(controller_of(&spelt("batch/v1", "CronJob")), Controller::Calendar);
        assert_eq!(controller_of(&spelt("example.com/v1", "CronJob")), Controller::Tracked);
        assert_eq!(controller_of(&spelt("events.k8s.io/v1", "Event")), Controller::EventRecorders);
    }

    #[test]
    fn the_table_has_the_group_of_every_crd_that_we_install() {
        for crd in crate::k8s::crds::standard_crds() {
            assert_eq!(default_group(&crd.spec.names.kind), Some(crd.spec.group.as_str()));
        }
    }
}
