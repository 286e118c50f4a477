//! Reading an HPA's `spec`: the metrics APIs that it uses, and the durations in its `behavior`.
//!
//! The HPA controller reads those durations as wall seconds, and the API allows only whole seconds.
//! So they are divided by the time scale, which must divide them all exactly.

use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::{Value, json};

use super::metrics::MetricsApi;

pub const KIND: &str = "HorizontalPodAutoscaler";
/// How often the controller looks at each HPA, by default.
pub const SYNC_PERIOD: Duration = Duration::from_secs(15);
/// The name of the HPA with which the harness probes the controller. No scenario sees it.
pub const PROBE: &str = "plimsoll-probe";

/// The largest `stabilizationWindowSeconds` that the API server accepts.
const LONGEST_WINDOW: u64 = 3600;
/// The largest `periodSeconds` that the API server accepts.
const LONGEST_PERIOD: u64 = 1800;
/// The default scale-down stabilization window. It is the controller's flag, cut to whole seconds.
const DEFAULT_DOWN_WINDOW: u32 = 300;
/// The `periodSeconds` of the API server's default scale-up policies.
const DEFAULT_UP_PERIOD: u32 = 15;

/// Whether the HPA controller has written a status for this HPA.
pub fn is_answered(hpa: &HorizontalPodAutoscaler) -> bool {
    hpa.status.as_ref().is_some_and(|status| status.conditions.is_some())
}

/// The greatest common divisor of some durations, in seconds. It is 0 if there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeUnit(u32);

impl TimeUnit {
    /// The greatest common divisor of the durations in an HPA's `behavior`, defaults included.
    pub fn of(spec: &Value) -> Self {
        let (mut spec, mut unit) = (spec.clone(), Self::default());
        if spec["behavior"].is_object()
            && spec["behavior"]["scaleDown"]["stabilizationWindowSeconds"].is_null()
        {
            unit = Self(DEFAULT_DOWN_WINDOW);
        }
        if spec["behavior"]["scaleUp"]["selectPolicy"] != "Disabled" {
            spell_out_defaults(&mut spec);
        }
        change_times(&mut spec, |seconds| {
            unit = unit.with(Self(seconds));
            seconds
        });
        unit
    }

    /// The greatest common divisor of both units.
    pub fn with(self, other: Self) -> Self {
        if other.0 == 0 { self } else { other.with(Self(self.0 % other.0)) }
    }

    /// The greatest time scale, at most `limit`, that divides every duration into whole seconds.
    pub fn scale_up_to(self, limit: u32) -> u32 {
        (1..=limit).rev().find(|scale| self.0.is_multiple_of(*scale)).unwrap_or(1)
    }
}

/// Adds the scale-up policies that the API server would give a new `behavior`, so that their
/// periods are divided too. The default for scaling down sets no limit, whatever its period.
pub fn spell_out_defaults(spec: &mut Value) {
    let up = &spec["behavior"]["scaleUp"];
    let is_defaulted = up.is_null() || (up.is_object() && up["policies"].is_null());
    if spec["behavior"].is_object() && is_defaulted {
        spec["behavior"]["scaleUp"]["policies"] = json!([
            {"type": "Pods", "value": 4, "periodSeconds": DEFAULT_UP_PERIOD},
            {"type": "Percent", "value": 100, "periodSeconds": DEFAULT_UP_PERIOD},
        ]);
    }
}

/// Converts the durations in an HPA's `behavior` from scenario seconds to wall seconds.
pub fn divide_times(spec: &mut Value, scale: u32) {
    // Only a default policy that is disabled has a remainder.
    change_times(spec, |seconds| seconds.div_ceil(scale));
}

/// Applies `change` to each duration in an HPA's `behavior`. A duration that the API server would
/// refuse is left as it is, so that it is still refused.
fn change_times(spec: &mut Value, mut change: impl FnMut(u32) -> u32) {
    let mut visit = |time: Option<&mut Value>, longest| {
        if let Some(time) = time
            && let Some(seconds) = time.as_u64().filter(|seconds| *seconds <= longest)
        {
            *time = change(seconds as u32).into();
        }
    };
    for direction in ["/behavior/scaleUp", "/behavior/scaleDown"] {
        let Some(rules) = spec.pointer_mut(direction) else { continue };
        visit(rules.get_mut("stabilizationWindowSeconds"), LONGEST_WINDOW);
        for policy in rules.get_mut("policies").and_then(Value::as_array_mut).into_iter().flatten()
        {
            visit(policy.get_mut("periodSeconds"), LONGEST_PERIOD);
        }
    }
}

/// Whether the spec uses a field behind a feature gate: `minReplicas: 0` or a `tolerance`.
pub fn is_alpha(spec: &Value) -> bool {
    spec["minReplicas"] == 0
        || ["scaleUp", "scaleDown"].iter().any(|way| !spec["behavior"][way]["tolerance"].is_null())
}

/// The metrics API behind each of the spec's `metrics`.
pub fn apis(spec: &Value) -> impl Iterator<Item = MetricsApi> {
    spec["metrics"].as_array().into_iter().flatten().map(|metric| match metric["type"].as_str() {
        Some("Pods" | "Object") => MetricsApi::Custom,
        Some("External") => MetricsApi::External,
        _ => MetricsApi::Resource,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn behavior(window: u32, period: u32) -> Value {
        let policies = json!([{"periodSeconds": period}]);
        json!({"behavior": {"scaleDown": {"stabilizationWindowSeconds": window}, "scaleUp": {"policies": policies}}})
    }

    #[test]
    fn the_defaults_that_a_behavior_brings_cap_the_scale_too() {
        let scale = |spec| TimeUnit::of(&spec).scale_up_to(120);
        assert_eq!(scale(json!({})), 120);
        assert_eq!(scale(behavior(0, 240)), 120);
        assert_eq!(scale(behavior(90, 240)), 30);
        assert_eq!(scale(json!({"behavior": {}})), 15);
        assert_eq!(scale(json!({"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}})), 100);
    }

    #[test]
    fn what_the_api_server_refuses_is_left_for_it() {
        for spec in [
            behavior(3660, 1860),
            json!({"behavior": {"scaleUp": 3}}),
            json!({"behavior": []}),
            json!(1),
        ] {
            let mut scaled = spec.clone();
            spell_out_defaults(&mut scaled);
            divide_times(&mut scaled, 60);
            assert_eq!(scaled, spec);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_time_is_rounded(window in 0..=240_u32, period in 1..=120_u32, limit in 1..200_u32) {
            let mut spec = behavior(window * 15, period * 15);
            let scale = TimeUnit::of(&spec).scale_up_to(limit);
            divide_times(&mut spec, scale);
            change_times(&mut spec, |seconds| seconds * scale);
            prop_assert_eq!(spec, behavior(window * 15, period * 15));
            prop_assert!(scale <= limit && scale >= limit.min(15) / 3);
        }
    }
}
