//! Which finalizers a sweep may remove.
//!
//! The simulators and the subject have stopped by the time of a sweep, so nobody else would remove
//! their finalizers. A third party's controller still runs, and its finalizer may guard something
//! that is real and billed, such as a load balancer.

use std::time::Duration;

use super::find::Found;
use crate::k8s::{client::FIELD_MANAGER, names::MACHINE_NAMESPACE, tenancy};

/// How long a live controller has to let go of an object that stands for nothing real.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// The finalizer domains that no live controller serves. The first is ours, and RFC 2606 reserves
/// the others.
const UNSERVED_DOMAINS: [&str; 7] =
    ["plimsoll.dev", "example.com", "example.net", "example.org", "example", "invalid", "test"];
/// The garbage collector's finalizers, which a scenario's own deletion adds. They can be removed,
/// because the sweep deletes the dependents itself.
const GARBAGE_COLLECTOR_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];
/// The built-in kinds for which a cloud makes something.
const BILLED_KINDS: [&str; 4] = ["Service", "Ingress", "PersistentVolume", "PersistentVolumeClaim"];
/// The built-in API groups with a dot in their name whose objects scenarios make. Every group with
/// no dot counts as built in too.
const BUILT_IN_GROUPS: [&str; 3] =
    ["networking.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io"];

/// The policy that decides which finalizers a sweep leaves on an object.
pub struct Finalizers {
    /// The names of the CRDs that Plimsoll has installed, for itself, a scenario or the subject.
    pub own_crds: Vec<String>,
}

impl Finalizers {
    /// The finalizers that stay on an object whose deletion was first asked for `waited` ago.
    pub fn to_keep<'a>(&self, found: &'a Found, waited: Duration) -> Vec<&'a str> {
        let is_foreign_pod = found.is_core("Pod") && !tenancy::is_ours(&found.meta);
        let is_given_up = |name: &str| {
            waited >= GRACE_PERIOD && !self.may_be_real(found) && self.may_be_ours(found, name)
        };
        let all = found.meta.finalizers.iter().flatten().map(String::as_str);
        all.filter(|name| is_foreign_pod || !(self.is_ours(name) || is_given_up(name))).collect()
    }

    /// Whether a finalizer can be removed at once: it is the garbage collector's, or its domain is
    /// unserved or the group of one of our CRDs. By convention, a controller names its finalizer
    /// after the API group that it serves.
    fn is_ours(&self, finalizer: &str) -> bool {
        let domain = finalizer.split('/').next().unwrap_or_default();
        let own_groups = self.own_crds.iter().filter_map(|crd| Some(crd.split_once('.')?.1));
        GARBAGE_COLLECTOR_FINALIZERS.contains(&finalizer)
            || own_groups.chain(UNSERVED_DOMAINS).any(|parent| {
                domain
                    .strip_suffix(parent)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            })
    }

    /// Whether the subject or a scenario may have added the finalizer. Either may use any name, so
    /// this goes by the object and by who wrote the finalizer.
    fn may_be_ours(&self, found: &Found, finalizer: &str) -> bool {
        self.has_own_kind(found)
            || found.is_core("Node")
            || (found.is_core("Pod") && tenancy::is_of_scenario(&found.meta))
            || found.target.key.namespace == MACHINE_NAMESPACE
            || is_written_by_step(found, finalizer)
    }

    /// Whether the object may stand for something real, such as a cloud's load balancer or disk.
    fn may_be_real(&self, found: &Found) -> bool {
        let (group, kind) = (found.target.resource.group.as_str(), &found.target.resource.kind);
        let is_built_in = !group.contains('.') || BUILT_IN_GROUPS.contains(&group);
        if is_built_in { BILLED_KINDS.contains(&kind.as_str()) } else { !self.has_own_kind(found) }
    }

    fn has_own_kind(&self, found: &Found) -> bool {
        self.own_crds.contains(&found.target.crd_name())
    }
}

/// Whether the object's managed fields show that a scenario's step wrote the finalizer.
fn is_written_by_step(found: &Found, finalizer: &str) -> bool {
    let key = format!("v:\"{finalizer}\"");
    let entries = found.meta.managed_fields.iter().flatten();
    entries
        .filter(|entry| entry.manager.as_deref() == Some(FIELD_MANAGER))
        .filter_map(|entry| entry.fields_v1.as_ref())
        .any(|fields| fields.0["f:metadata"]["f:finalizers"].get(&key).is_some())
}

#[cfg(test)]
mod tests {
    use kube::{api::ApiResource, core::GroupVersionKind};
    use serde_json::json;

    use super::*;
    use crate::k8s::{client::Target, object::Key};

    #[derive(Debug, PartialEq)]
    enum Removal {
        AtOnce,
        AfterWait,
        Never,
    }

    fn removal(group: &str, kind: &str, finalizer: &str, manager: &str) -> Removal {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        let fields = json!({"f:metadata": {"f:finalizers": {format!("v:\"{finalizer}\""): {}}}});
        let meta = json!({
            "labels": {tenancy::LABEL: tenancy::HARNESS},
            "finalizers": [finalizer],
            "managedFields": [{"manager": manager, "fieldsV1": fields}],
        });
        let found = Found {
            target: Target { resource, key: Key::new("default", "a") },
            meta: serde_json::from_value(meta).unwrap(),
        };
        let finalizers = Finalizers { own_crds: vec!["machines.machine.openshift.io".to_owned()] };
        match [Duration::ZERO, Duration::MAX].map(|time| finalizers.to_keep(&found, time).len()) {
            [0, _] => Removal::AtOnce,
            [_, 0] => Removal::AfterWait,
            _ => Removal::Never,
        }
    }

    #[test]
    fn a_finalizer_that_no_controller_serves_goes_at_once() {
        for name in ["machine.machine.openshift.io", "plimsoll.dev/reset", "example.com/hold"] {
            assert_eq!(removal("", "Service", name, "any"), Removal::AtOnce, "{name}");
        }
    }

    #[test]
    fn a_third_partys_finalizer_stays_on_whatever_may_be_real() {
        for (group, kind, name, manager) in [
            ("", "Service", "service.k8s.aws/resources", "controller"),
            // The scenario's manifest was pasted from a cluster, with its finalizer.
            ("networking.k8s.io", "Ingress", "ingress.k8s.aws/resources", FIELD_MANAGER),
            ("gateway.networking.k8s.io", "Gateway", "gateway.k8s.aws/alb", FIELD_MANAGER),
            ("longhorn.io", "Node", "longhorn.io", "controller"),
            ("", "Namespace", "controller.cattle.io/namespace-auth", "controller"),
            ("", "ConfigMap", "notexample.com/hold", "controller"),
        ] {
            assert_eq!(removal(group, kind, name, manager), Removal::Never, "{kind}");
        }
    }

    #[test]
    fn an_unknown_finalizer_on_what_is_simulated_or_from_a_step_goes_after_a_wait() {
        for (group, kind, manager) in [
            ("machine.openshift.io", "Machine", "subject"),
            ("", "Node", "subject"),
            ("", "ConfigMap", FIELD_MANAGER),
        ] {
            assert_eq!(removal(group, kind, "vendor.io/a", manager), Removal::AfterWait, "{kind}");
        }
    }
}
