//! The rules that a schema cannot state. The webhooks apply them, and so does each reconciliation,
//! since an object gets in unchecked while the webhooks are down.

use crate::{
    k8s::{
        crds::autoscaling::{
            CLUSTER_AUTOSCALER_NAME, ClusterAutoscaler, MachineAutoscaler, ResourceRange,
        },
        node::is_label_value,
        object::Object,
    },
    time::duration::parse_go,
};

/// Validates a ClusterAutoscaler. The error lists all that is wrong, in the words of OpenShift's
/// operator.
pub fn cluster_autoscaler(autoscaler: &ClusterAutoscaler) -> Result<(), String> {
    let (spec, name, mut errors) = (&autoscaler.spec, autoscaler.name(), Vec::new());
    if name != CLUSTER_AUTOSCALER_NAME {
        errors.push(format!(
            "Name \"{name}\" is invalid, only \"{CLUSTER_AUTOSCALER_NAME}\" is allowed"
        ));
    }

    let limits = spec.resource_limits.clone().unwrap_or_default();
    let gpus = limits.gpus.iter().flatten().map(|gpu| {
        (format!("GPUS.{}", gpu.name), Some(ResourceRange { min: gpu.min, max: gpu.max }))
    });
    let others = [("Cores".to_owned(), limits.cores), ("Memory".to_owned(), limits.memory)];
    for (field, range) in others.into_iter().chain(gpus) {
        if range.is_some_and(|range| range.max < range.min) {
            errors
                .push(format!("ResourceLimits.{field}: Max must be greater than or equal to Min"));
        }
    }

    let (down, up) =
        (spec.scale_down.clone().unwrap_or_default(), spec.scale_up.clone().unwrap_or_default());
    for (field, time) in [
        ("MaxNodeProvisionTime", &spec.max_node_provision_time),
        ("ScaleDown.DelayAfterAdd", &down.delay_after_add),
        ("ScaleDown.DelayAfterDelete", &down.delay_after_delete),
        ("ScaleDown.DelayAfterFailure", &down.delay_after_failure),
        ("ScaleDown.UnneededTime", &down.unneeded_time),
        ("ScaleUp.NewPodScaleUpDelay", &up.new_pod_scale_up_delay),
    ] {
        let why = time.as_deref().and_then(|time| match time.starts_with('-') {
            true => Some("cannot use a negative time".to_owned()),
            false => parse_go(time).err().map(|error| error.to_string()),
        });
        errors.extend(why.map(|why| format!("{field}: {why}")));
    }
    let is_share = |text: &str| text.parse().is_ok_and(|share: f64| 0.0 < share && share < 1.0);
    if !down.utilization_threshold.as_deref().is_none_or(is_share) {
        errors.push("ScaleDown.UtilizationThreshold must be a value between 0 and 1.".to_owned());
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.join(", ")) }
}

/// Returns warnings about settings that are valid, but will not do what their author meant.
pub fn warnings(autoscaler: &ClusterAutoscaler) -> Vec<String> {
    let gpus =
        autoscaler.spec.resource_limits.iter().flat_map(|limits| limits.gpus.iter().flatten());
    let odd = gpus.filter(|gpu| !is_label_value(&gpu.name)).map(|gpu| {
        format!(
            "the GPU type \"{}\" limits nothing; give the value of the nodes' accelerator label",
            gpu.name
        )
    });
    odd.collect()
}

/// Validates a MachineAutoscaler.
pub fn machine_autoscaler(autoscaler: &MachineAutoscaler) -> Result<(), String> {
    match autoscaler.spec.max_replicas < autoscaler.spec.min_replicas {
        true => Err("max replicas must be greater than or equal to min".to_owned()),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn named(name: &str, spec: Value) -> ClusterAutoscaler {
        ClusterAutoscaler::new(name, serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn every_broken_rule_is_named() {
        let (upside_down, gpu) =
            (json!({"min": 2, "max": 1}), json!({"type": "t4", "min": 2, "max": 1}));
        let spec = json!({
            "resourceLimits": {"cores": upside_down, "memory": upside_down, "gpus": [gpu]},
            "scaleUp": {"newPodScaleUpDelay": "-1s"},
            "scaleDown": {"enabled": true, "unneededTime": "soon", "utilizationThreshold": "0.0"},
        });
        let error = cluster_autoscaler(&named("other", spec)).unwrap_err();
        for part in [
            "only \"default\"",
            ".Cores:",
            ".Memory:",
            ".GPUS.t4:",
            "negative",
            "UnneededTime",
            "0 and 1",
        ] {
            assert!(error.contains(part), "{part} in {error}");
        }
    }

    #[test]
    fn equal_bounds_are_valid_and_an_odd_gpu_type_only_warns() {
        let gpu = json!({"type": "nvidia.com/gpu", "min": 1, "max": 1});
        let autoscaler = named("default", json!({"resourceLimits": {"gpus": [gpu]}}));
        assert_eq!((cluster_autoscaler(&autoscaler), warnings(&autoscaler).len()), (Ok(()), 1));
    }
}
