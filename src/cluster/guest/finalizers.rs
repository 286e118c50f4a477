//! Which finalizers a sweep may remove.
//!
//! The simulators and the subject have stopped by the time of a sweep, so nobody else would remove
//! their finalizers. A third party's controller still runs, and its finalizer may guard something
//! that is real and billed, such as a load balancer.

use std::time::Duration;

use super::find::Found;
use crate::k8s::{client::FIELD_MANAGER, names::MACHINE_NAMESPACE, tenancy};

/// How long a live controller has to let go of an object that stands for nothing real.
const PATIENCE: Duration = Duration::from_secs(5);
/// No controller has a name in these domains: the first is ours, and RFC 2606 reserves the others.
const UNSERVED_DOMAINS: [&str; 7] =
    ["plimsoll.dev", "example.com", "example.net", "example.org", "example", "invalid", "test"];
/// A scenario's own deletion adds these, and the sweep deletes the dependents itself.
const OF_GARBAGE_COLLECTOR: [&str; 2] = ["foregroundDeletion", "orphan"];
/// The built-in kinds for which a cloud makes something.
const BILLED_KINDS: [&str; 4] = ["Service", "Ingress", "PersistentVolume", "PersistentVolumeClaim"];
/// The groups of the other built-in kinds that scenarios make, beside those with no dot.
const PLAIN_GROUPS: [&str; 3] =
    ["networking.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io"];

pub struct Finalizers {
    /// The names of the CRDs that Plimsoll has installed, for itself, a scenario or the subject.
    pub own_crds: Vec<String>,
}

impl Finalizers {
    /// The finalizers that stay on an object whose deletion was first asked for `waited` ago.
    pub fn to_keep<'a>(&self, found: &'a Found, waited: Duration) -> Vec<&'a str> {
        let is_strangers_pod = found.is_core("Pod") && !tenancy::is_ours(&found.meta);
        let is_given_up = |name: &str| {
            waited >= PATIENCE && !self.may_be_real(found) && self.may_be_ours(found, name)
        };
        let all = found.meta.finalizers.iter().flatten().map(String::as_str);
        all.filter(|name| is_strangers_pod || !(self.is_ours(name) || is_given_up(name))).collect()
    }

    /// By convention, a controller names its finalizer after the API group that it serves.
    fn is_ours(&self, finalizer: &str) -> bool {
        let domain = finalizer.split('/').next().unwrap_or_default();
        let own_groups = self.own_crds.iter().filter_map(|crd| Some(crd.split_once('.')?.1));
        OF_GARBAGE_COLLECTOR.contains(&finalizer)
            || own_groups.chain(UNSERVED_DOMAINS).any(|parent| {
                domain
                    .strip_suffix(parent)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            })
    }

    /// The subject may give its finalizer any name, and so may a scenario.
    fn may_be_ours(&self, found: &Found, finalizer: &str) -> bool {
        self.has_own_kind(found)
            || found.is_core("Node")
            || (found.is_core("Pod") && tenancy::is_of_scenario(&found.meta))
            || found.target.key.namespace == MACHINE_NAMESPACE
            || is_written_by_step(found, finalizer)
    }

    fn may_be_real(&self, found: &Found) -> bool {
        let (group, kind) = (found.target.resource.group.as_str(), &found.target.resource.kind);
        let is_built_in = !group.contains('.') || PLAIN_GROUPS.contains(&group);
        if is_built_in { BILLED_KINDS.contains(&kind.as_str()) } else { !self.has_own_kind(found) }
    }

    fn has_own_kind(&self, found: &Found) -> bool {
        self.own_crds.contains(&found.target.crd_name())
    }
}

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
