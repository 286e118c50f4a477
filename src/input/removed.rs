//! The API versions that Kubernetes has removed, and what to write instead.

use serde_json::Value;

/// A version of some kinds that Kubernetes no longer serves.
pub struct Removal {
    versions: &'static [&'static str],
    /// The kinds that were removed. An empty list stands for all the kinds of these versions.
    kinds: &'static [&'static str],
    /// The first release that does not serve them.
    release: &'static str,
    /// The API version to write instead, or `None` if nothing replaces the kinds.
    successor: Option<&'static str>,
}

const fn removal(
    versions: &'static [&'static str],
    kinds: &'static [&'static str],
    release: &'static str,
    successor: &'static str,
) -> Removal {
    Removal { versions, kinds, release, successor: Some(successor) }
}

const EXTENSIONS: &str = "extensions/v1beta1";
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";

/// Every removal, according to Kubernetes' migration guide for deprecated APIs.
const REMOVALS: &[Removal] = &[
    removal(&["apps/v1beta1", "apps/v1beta2"], &[], "1.16", "apps/v1"),
    removal(&[EXTENSIONS], &["DaemonSet", "Deployment", "ReplicaSet"], "1.16", "apps/v1"),
    removal(&[EXTENSIONS], &["NetworkPolicy"], "1.16", "networking.k8s.io/v1"),
    Removal {
        versions: &[EXTENSIONS],
        kinds: &["PodSecurityPolicy"],
        release: "1.16",
        successor: None,
    },
    removal(
        &[EXTENSIONS, "networking.k8s.io/v1beta1"],
        &["Ingress", "IngressClass"],
        "1.22",
        "networking.k8s.io/v1",
    ),
    removal(
        &["admissionregistration.k8s.io/v1beta1"],
        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
        "1.22",
        "admissionregistration.k8s.io/v1",
    ),
    removal(&["apiextensions.k8s.io/v1beta1"], &[], "1.22", "apiextensions.k8s.io/v1"),
    removal(&["apiregistration.k8s.io/v1beta1"], &[], "1.22", "apiregistration.k8s.io/v1"),
    removal(
        &["authentication.k8s.io/v1beta1"],
        &["TokenReview"],
        "1.22",
        "authentication.k8s.io/v1",
    ),
    removal(&["authorization.k8s.io/v1beta1"], &[], "1.22", "authorization.k8s.io/v1"),
    removal(
        &["certificates.k8s.io/v1beta1"],
        &["CertificateSigningRequest"],
        "1.22",
        "certificates.k8s.io/v1",
    ),
    removal(&["coordination.k8s.io/v1beta1"], &["Lease"], "1.22", "coordination.k8s.io/v1"),
    removal(&["rbac.authorization.k8s.io/v1beta1"], &[], "1.22", "rbac.authorization.k8s.io/v1"),
    removal(&["scheduling.k8s.io/v1beta1"], &["PriorityClass"], "1.22", "scheduling.k8s.io/v1"),
    removal(
        &["storage.k8s.io/v1beta1"],
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
        "1.22",
        "storage.k8s.io/v1",
    ),
    removal(&["autoscaling/v2beta1"], &[], "1.25", "autoscaling/v2"),
    removal(&["batch/v1beta1"], &[], "1.25", "batch/v1"),
    removal(&["discovery.k8s.io/v1beta1"], &[], "1.25", "discovery.k8s.io/v1"),
    removal(&["events.k8s.io/v1beta1"], &[], "1.25", "events.k8s.io/v1"),
    removal(&["node.k8s.io/v1beta1"], &[], "1.25", "node.k8s.io/v1"),
    removal(&["policy/v1beta1"], &["PodDisruptionBudget"], "1.25", "policy/v1"),
    Removal {
        versions: &["policy/v1beta1"],
        kinds: &["PodSecurityPolicy"],
        release: "1.25",
        successor: None,
    },
    removal(&["autoscaling/v2beta2"], &[], "1.26", "autoscaling/v2"),
    removal(&["flowcontrol.apiserver.k8s.io/v1beta1"], &[], "1.26", FLOW_CONTROL),
    removal(&["storage.k8s.io/v1beta1"], &["CSIStorageCapacity"], "1.27", "storage.k8s.io/v1"),
    removal(&["flowcontrol.apiserver.k8s.io/v1beta2"], &[], "1.29", FLOW_CONTROL),
    removal(&["flowcontrol.apiserver.k8s.io/v1beta3"], &[], "1.32", FLOW_CONTROL),
];

impl Removal {
    fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        REMOVALS.iter().find(|removal| {
            removal.versions.contains(&api_version)
                && (removal.kinds.is_empty() || removal.kinds.contains(&kind))
        })
    }

    fn advice(&self, api_version: &str, kind: &str) -> String {
        let cure = self.successor.map_or_else(
            || "nothing replaces it, so leave this object out".to_owned(),
            |successor| format!("write {successor}"),
        );
        format!("{api_version} of {kind} was removed in Kubernetes {}; {cure}", self.release)
    }
}

/// Says when this version of the kind was removed and what to write, if it was removed.
pub fn advice(api_version: &str, kind: &str) -> Option<String> {
    Removal::of(api_version, kind).map(|removal| removal.advice(api_version, kind))
}

/// Why this object is refused whatever the cluster's version, if it is.
///
/// Kubernetes 1.25, the oldest control plane that is tried, serves every successor but that of flow
/// control. So only the cluster can tell whether an old version of flow control will do.
pub fn refusal(object: &Value) -> Option<String> {
    fn version_and_kind(object: &Value) -> Option<(&str, &str)> {
        object["apiVersion"].as_str().zip(object["kind"].as_str())
    }
    let (api_version, kind) = version_and_kind(object)?;
    if let Some(removal) = Removal::of(api_version, kind) {
        return (removal.successor != Some(FLOW_CONTROL))
            .then(|| removal.advice(api_version, kind));
    }
    // The HPA controller finds its target by group and kind, so it copes with any old version in
    // the group `apps`, but it would never scale a target in the group `extensions`.
    let (api_version, kind) = version_and_kind(&object["spec"]["scaleTargetRef"])
        .filter(|(api_version, _)| kind == crate::k8s::hpa::KIND && *api_version == EXTENSIONS)?;
    advice(api_version, kind).map(|advice| format!("spec.scaleTargetRef: {advice}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal_of(api_version: &str, kind: &str) -> Option<String> {
        refusal(&json!({"apiVersion": api_version, "kind": kind}))
    }

    #[test]
    fn a_removed_version_is_named_with_its_release_and_its_successor() {
        for (api_version, kind, ending) in [
            ("autoscaling/v2beta2", "HorizontalPodAutoscaler", "1.26; write autoscaling/v2"),
            ("policy/v1beta1", "PodDisruptionBudget", "1.25; write policy/v1"),
            ("policy/v1beta1", "PodSecurityPolicy", "leave this object out"),
            ("batch/v1beta1", "CronJob", "1.25; write batch/v1"),
            ("apps/v1beta2", "StatefulSet", "1.16; write apps/v1"),
            (EXTENSIONS, "Deployment", "1.16; write apps/v1"),
            (EXTENSIONS, "Ingress", "1.22; write networking.k8s.io/v1"),
        ] {
            let refusal = refusal_of(api_version, kind).unwrap();
            assert!(refusal.starts_with(api_version) && refusal.ends_with(ending), "{refusal}");
        }
    }

    #[test]
    fn what_some_cluster_needs_is_left_to_the_cluster() {
        let flow_control = "flowcontrol.apiserver.k8s.io/v1beta3";
        assert_eq!(refusal_of(flow_control, "FlowSchema"), None);
        assert!(advice(flow_control, "FlowSchema").unwrap().contains("1.32"));
        assert_eq!(refusal_of("storage.k8s.io/v1beta1", "VolumeAttributesClass"), None);
    }

    #[test]
    fn an_hpa_cannot_scale_a_target_in_a_group_that_is_gone() {
        let hpa = |target| {
            let spec = json!({"scaleTargetRef": {"apiVersion": target, "kind": "Deployment"}});
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec})
        };
        assert!(refusal(&hpa(EXTENSIONS)).unwrap().ends_with("write apps/v1"));
        assert_eq!(refusal(&hpa("apps/v1beta2")), None);
    }
}
