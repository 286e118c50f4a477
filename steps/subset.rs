//! Comparing an object with a pattern that lists only some of its fields.

use serde_json::Value;

use crate::k8s::quantity::Amount;

/// The maps whose values are quantities.
const RESOURCE_LISTS: [&str; 8] =
    ["requests", "limits", "capacity", "allocatable", "overhead", "hard", "used", "usage"];

/// The fields of an HPA or of a metrics API's reply in which only `value` and `averageValue` are
/// quantities.
const METRIC_VALUES: [&str; 3] = ["current", "target", "items"];

/// The maps, other than resource lists, that the API server omits when they are empty.
const PLAIN_MAPS: [&str; 5] = ["labels", "annotations", "nodeSelector", "matchLabels", "data"];

/// The pod counts in a Job's status, which the API server omits when they are 0.
const JOB_COUNTS: [&str; 3] = ["active", "succeeded", "failed"];

/// The first place where `actual` differs from `expected`, if there is one.
///
/// Maps are subsets, each listed element must match some element of the list, and null is absence.
/// An empty list or map asks for an empty one, since as a subset it would match anything.
pub fn difference(expected: &Value, actual: &Value) -> Option<String> {
    differs(expected, actual, "", false)
}

/// The recursive part of [`difference`]. `is_quantity` says to compare the values as quantities.
fn differs(expected: &Value, actual: &Value, path: &str, is_quantity: bool) -> Option<String> {
    let shown = || if actual.is_null() { "absent".to_owned() } else { actual.to_string() };
    let mismatch = || Some(format!("{} is {}", path.trim_start_matches('.'), shown()));
    let own_name = path.rsplit('.').next().unwrap_or_default();
    match (expected, actual) {
        (Value::Array(wanted), Value::Null) if wanted.is_empty() => None,
        // Only some maps are omitted when empty. Others, such as `emptyDir: {}`, have a meaning.
        (Value::Object(fields), Value::Null) if fields.is_empty() => {
            let is_left_out = PLAIN_MAPS.contains(&own_name) || RESOURCE_LISTS.contains(&own_name);
            if is_left_out { None } else { mismatch() }
        }
        // A field within an absent map is absent too.
        (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
            fields.iter().find_map(|(name, field)| {
                let is_quantity = RESOURCE_LISTS.contains(&own_name)
                    || (METRIC_VALUES.contains(&own_name)
                        && ["value", "averageValue"].contains(&name.as_str()));
                // The API server leaves a count of 0 out of a status.
                let is_count = name.ends_with("Replicas") || JOB_COUNTS.contains(&name.as_str());
                if path == ".status"
                    && is_count
                    && *field == 0
                    && actual.as_object().is_some_and(|it| !it.contains_key(name))
                {
                    return None;
                }
                differs(field, &actual[name], &format!("{path}.{name}"), is_quantity)
            })
        }
        (Value::Array(wanted), Value::Array(elements)) if !wanted.is_empty() => {
            let is_there = |wanted| {
                elements.iter().any(|element| differs(wanted, element, path, false).is_none())
            };
            if wanted.iter().all(is_there) { None } else { mismatch() }
        }
        _ if expected == actual
            || (is_quantity
                && amount(expected).is_some()
                && amount(expected) == amount(actual)) =>
        {
            None
        }
        _ => mismatch(),
    }
}

/// Lists the leaf fields of a pattern: the path of keys to each, and whether an absent field could
/// satisfy it, which is so for a null and for an empty map or list.
pub fn leaves(value: &Value) -> Vec<(Vec<String>, bool)> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let under = |(name, field): (&String, &Value)| {
                let mut leaves = leaves(field);
                leaves.iter_mut().for_each(|(path, _)| path.insert(0, name.clone()));
                leaves
            };
            fields.iter().flat_map(under).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(leaves).collect(),
        leaf => vec![(Vec::new(), leaf.is_null() || leaf.is_object() || leaf.is_array())],
    }
}

/// Parses a JSON string or number as a quantity, which may be negative.
fn amount(value: &Value) -> Option<Amount> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match text.strip_prefix('-') {
        Some(size) => Some(Amount::ZERO - size.parse().ok()?),
        None => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_list_or_map_matches_only_an_empty_one() {
        let actual = json!({"taints": [1], "labels": {"a": "b"}, "none": [], "emptyDir": {}});
        for wrong in [json!({"taints": []}), json!({"labels": {}}), json!({"hostPath": {}})] {
            assert!(difference(&wrong, &actual).is_some(), "{wrong}");
        }
        let right = json!({"none": [], "absent": [], "emptyDir": {}, "annotations": {}});
        assert_eq!(difference(&right, &actual), None);
    }

    #[test]
    fn a_count_that_a_status_leaves_out_is_0() {
        let none_ready = json!({"status": {"readyReplicas": 0}});
        assert_eq!(difference(&none_ready, &json!({"status": {"replicas": 2}})), None);
        for actual in [json!({}), json!({"status": {"readyReplicas": 1}})] {
            assert!(difference(&none_ready, &actual).is_some(), "{actual}");
        }
    }

    #[test]
    fn maps_are_subsets_and_lists_are_unordered() {
        let actual = json!({"a": 1, "list": [{"k": 1, "v": 2}, {"k": 3, "v": 4}]});
        assert_eq!(difference(&json!({"list": [{"k": 3}, {"v": 2}]}), &actual), None);
        assert!(difference(&json!({"list": [{"k": 1, "v": 4}]}), &actual).is_some());
        assert_eq!(difference(&json!({"a": "1"}), &actual).unwrap(), "a is 1");
    }

    #[test]
    fn null_means_absent() {
        let actual = json!({"a": {"b": 1}});
        assert_eq!(difference(&json!({"a": {"c": null}, "x": {"y": null}}), &actual), None);
        assert_eq!(difference(&json!({"a": {"b": null}}), &actual).unwrap(), "a.b is 1");
        assert_eq!(difference(&json!({"x": {"y": 1}}), &actual).unwrap(), "x.y is absent");
        assert_eq!(difference(&json!({"x": {}}), &actual).unwrap(), "x is absent");
    }

    #[test]
    fn only_quantities_are_compared_by_value() {
        let actual = json!({"requests": {"cpu": "500m"}, "labels": {"v": "1.10"}});
        assert_eq!(difference(&json!({"requests": {"cpu": 0.5}}), &actual), None);
        assert!(difference(&json!({"requests": {"cpu": "501m"}}), &actual).is_some());
        assert!(difference(&json!({"labels": {"v": "1.1"}}), &actual).is_some());
        let served = json!({"items": [{"value": "-1500m"}]});
        assert_eq!(difference(&json!({"items": [{"value": -1.5}]}), &served), None);
        assert!(difference(&json!({"items": [{"value": 1.5}]}), &served).is_some());
    }
}
