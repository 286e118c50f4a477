//! The autoscaler's arguments for a ClusterAutoscaler.

use std::fmt::Display;

use crate::{
    builtin::{Fault, Faults},
    k8s::{
        crds::autoscaling::{ClusterAutoscalerSpec, Expander, ResourceRange, Switch},
        names::{MACHINE_NAMESPACE, label},
    },
};

const DEFAULT_VERBOSITY: u32 = 1;

#[derive(Default)]
struct Arguments(Vec<String>);

impl Arguments {
    /// Adds the flag once for each value, so not at all for `None`.
    fn add(&mut self, flag: &str, values: impl IntoIterator<Item = impl Display>) {
        self.0.extend(values.into_iter().map(|value| format!("--{flag}={value}")));
    }
}

/// Translates a ClusterAutoscaler's spec into the autoscaler's command-line flags. `platform` is
/// the platform type of the cluster's Infrastructure, such as `AWS`.
pub fn arguments(
    spec: &ClusterAutoscalerSpec,
    platform: Option<&str>,
    faults: &Faults,
) -> Vec<String> {
    let mut args = Arguments::default();
    args.add("cloud-provider", ["clusterapi"]);
    args.add("namespace", [MACHINE_NAMESPACE]);
    args.add("v", [spec.log_verbosity.unwrap_or(DEFAULT_VERBOSITY)]);
    // OpenShift's operator always turns the soft taints off.
    args.add("max-bulk-soft-taint-count", [0]);
    if !faults.has(Fault::ProvisionTimeNotExposed) {
        args.add("max-node-provision-time", &spec.max_node_provision_time);
    }
    args.add("max-graceful-termination-sec", spec.max_pod_grace_period);
    args.add("expendable-pods-priority-cutoff", spec.pod_priority_threshold);
    if let Some(limits) = &spec.resource_limits {
        let range = |ResourceRange { min, max }| format!("{min}:{max}");
        args.add("max-nodes-total", limits.max_nodes_total);
        args.add("cores-total", limits.cores.map(range));
        args.add("memory-total", limits.memory.map(range));
        let gpus = limits.gpus.iter().flatten();
        args.add("gpu-total", gpus.map(|gpu| format!("{}:{}:{}", gpu.name, gpu.min, gpu.max)));
    }
    let expanders: Vec<_> = spec.expanders.iter().flatten().copied().map(expander).collect();
    args.add("expander", (!expanders.is_empty()).then(|| expanders.join(",")));
    args.add("enforce-node-group-min-size", spec.enforce_node_group_min_size.map(is_on));
    args.add("startup-taint", spec.startup_taints.iter().flatten());
    args.add("ignore-daemonsets-utilization", spec.ignore_daemonsets_utilization);
    args.add(
        "new-pod-scale-up-delay",
        spec.scale_up.as_ref().and_then(|up| up.new_pod_scale_up_delay.as_ref()),
    );
    args.add("skip-nodes-with-local-storage", spec.skip_nodes_with_local_storage);

    args.add("scale-down-enabled", spec.scale_down.as_ref().map(|down| down.enabled));
    if let Some(down) = spec.scale_down.as_ref().filter(|down| down.enabled) {
        args.add("scale-down-delay-after-add", &down.delay_after_add);
        args.add("scale-down-delay-after-delete", &down.delay_after_delete);
        args.add("scale-down-delay-after-failure", &down.delay_after_failure);
        args.add("scale-down-unneeded-time", &down.unneeded_time);
        args.add("scale-down-utilization-threshold", &down.utilization_threshold);
        args.add("cordon-node-before-terminating", down.cordon_node_before_terminating.map(is_on));
    }

    args.add("balance-similar-node-groups", spec.balance_similar_node_groups);
    if spec.balance_similar_node_groups.is_some() {
        let is_kept =
            |key: &&&str| **key != label::AWS_ZONE_ID || !faults.has(Fault::ZoneIdNotIgnored);
        args.add("balancing-ignore-label", per_group_labels(platform).iter().filter(is_kept));
    }
    args.add("balancing-ignore-label", spec.balancing_ignored_labels.iter().flatten());
    if faults.has(Fault::FalseSettingsDropped) {
        args.0.retain(|arg| !arg.ends_with("=false"));
    }
    args.0
}

fn is_on(switch: Switch) -> bool {
    switch == Switch::Enabled
}

fn expander(expander: Expander) -> &'static str {
    match expander {
        Expander::LeastWaste => "least-waste",
        Expander::Priority => "priority",
        Expander::Random => "random",
    }
}

/// The labels that a platform gives different values in groups that are otherwise alike.
fn per_group_labels(platform: Option<&str>) -> &'static [&'static str] {
    match platform {
        Some("AWS") => &label::AWS_PER_GROUP,
        Some("Azure") => {
            &["topology.disk.csi.azure.com/zone", "agentpool", "kubernetes.azure.com/agentpool"]
        }
        Some("GCP") => &["topology.gke.io/zone"],
        Some("IBMCloud") => &[
            "ibm-cloud.kubernetes.io/worker-id",
            "ibm-cloud.kubernetes.io/vpc-instance-id",
            "vpc-block-csi-driver-labels",
        ],
        Some("Nutanix") => &[
            "nutanix.com/prism-element-name",
            "nutanix.com/prism-element-uuid",
            "nutanix.com/prism-host-name",
            "nutanix.com/prism-host-uuid",
        ],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::builtin::autoscaler::Settings;

    fn settings(spec: serde_json::Value) -> Settings {
        Settings::from_args(&arguments(
            &serde_json::from_value(spec).unwrap(),
            None,
            &Faults::default(),
        ))
        .unwrap()
    }

    #[test]
    fn every_field_reaches_the_autoscaler() {
        let s = settings(json!({
            "maxNodeProvisionTime": "1s", "maxPodGracePeriod": 7, "podPriorityThreshold": -3, "logVerbosity": 2,
            "resourceLimits": {"maxNodesTotal": 9}, "scaleUp": {"newPodScaleUpDelay": "2s"},
            "scaleDown": {"enabled": true, "delayAfterAdd": "3s", "delayAfterDelete": "4s", "delayAfterFailure": "5s",
                          "unneededTime": "6s", "utilizationThreshold": "0.25"},
            "balanceSimilarNodeGroups": true, "balancingIgnoredLabels": ["a"], "skipNodesWithLocalStorage": false,
        }));
        let times = [
            s.max_node_provision_time,
            s.new_pod_scale_up_delay,
            s.scale_down_delay_after_add,
            s.scale_down_delay_after_delete,
            s.scale_down_delay_after_failure,
            s.scale_down_unneeded_time,
        ];
        assert_eq!(times, [1, 2, 3, 4, 5, 6].map(Duration::from_secs));
        assert_eq!(
            (
                s.max_graceful_termination_sec,
                s.expendable_pods_priority_cutoff,
                s.verbosity,
                s.max_nodes_total
            ),
            (7, -3, 2, 9)
        );
        assert_eq!(
            (s.scale_down_utilization_threshold, s.balancing_ignore_label),
            (0.25, vec!["a".to_owned()])
        );
        assert!(s.balance_similar_node_groups && !s.skip_nodes_with_local_storage);
    }

    #[test]
    fn limits_expanders_and_switches_reach_it_too() {
        let gpus = json!([{"type": "t4", "min": 5, "max": 6}]);
        let s = settings(json!({
            "resourceLimits": {"cores": {"min": 1, "max": 2}, "memory": {"min": 3, "max": 4}, "gpus": gpus},
            "expanders": ["Priority", "LeastWaste", "Random"],
            "enforceNodeGroupMinSize": "Enabled",
            "startupTaints": ["a", "b"],
            "ignoreDaemonsetsUtilization": true,
            "scaleDown": {"enabled": true, "cordonNodeBeforeTerminating": "Disabled"},
        }));
        let ranges = [s.cores_total, s.memory_total, s.gpu_total[0].1].map(|r| (r.min, r.max));
        assert_eq!((ranges, s.gpu_total[0].0.as_str()), ([(1, 2), (3, 4), (5, 6)], "t4"));
        assert_eq!(format!("{:?}", s.expander), "[Priority, LeastWaste, Random]");
        assert_eq!(s.startup_taint, ["a", "b"]);
        assert!(s.enforce_node_group_min_size && s.ignore_daemonsets_utilization);
        assert!(!s.cordon_node_before_terminating);
    }

    #[test]
    fn soft_taints_are_off_as_in_openshift() {
        assert_eq!(settings(json!({})).max_bulk_soft_taint_count, 0);
    }

    #[test]
    fn a_disabled_scale_down_suppresses_its_siblings() {
        let s = settings(json!({"scaleDown": {"enabled": false, "unneededTime": "6s"}}));
        assert_eq!(
            (s.scale_down_enabled, s.scale_down_unneeded_time),
            (false, Duration::from_secs(600))
        );
    }
}
