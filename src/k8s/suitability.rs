//! Whether a node suits a pod, as far as the two alone tell: by taints, labels and resources.

use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, PodSpec, Taint};

use super::{
    object::Labels,
    pod::tolerates,
    quantity::{Amount, Resources},
};

/// Why a node with these labels and taints would not get the pod, whatever room it has.
pub fn objection(pod: &PodSpec, labels: &Labels, taints: &[Taint]) -> Option<String> {
    let is_barring = |taint: &&Taint| {
        taint.effect != "PreferNoSchedule"
            && !pod.tolerations.iter().flatten().any(|it| tolerates(it, taint))
    };
    if let Some(taint) = taints.iter().find(is_barring) {
        return Some(format!("the taint {}, which the pod does not tolerate", taint.key));
    }
    let mut selected = pod.node_selector.iter().flatten();
    if let Some((key, value)) = selected.find(|(key, value)| labels.get(*key) != Some(value)) {
        return Some(format!("no label {key}={value}, which the pod selects"));
    }
    let affinity = pod.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
    let required = affinity?.required_during_scheduling_ignored_during_execution.as_ref()?;
    (!selects(required, labels)).then(|| "labels that miss the pod's node affinity".to_owned())
}

/// Whether any term selects these labels. A term that names a node selects none.
pub fn selects(selector: &NodeSelector, labels: &Labels) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        let rules = term.match_expressions.as_deref().unwrap_or_default();
        term.match_fields.as_deref().unwrap_or_default().is_empty()
            && !rules.is_empty()
            && rules.iter().all(|rule| holds(rule, labels))
    })
}

pub fn holds(rule: &NodeSelectorRequirement, labels: &Labels) -> bool {
    let (values, value) = (rule.values.as_deref().unwrap_or_default(), labels.get(&rule.key));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match rule.operator.as_str() {
        "In" => value.is_some_and(|it| values.contains(it)),
        "NotIn" => value.is_none_or(|it| !values.contains(it)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers.is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}

/// The first resource of which `wanted` has more than `free`.
pub fn shortage<'a>(wanted: &'a Resources, free: &Resources) -> Option<&'a str> {
    let mut asked = wanted.iter().filter(|(_, amount)| *amount > Amount::ZERO);
    asked.find(|(name, amount)| *amount > free.get(name)).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::{node::parse_taints, object::labels};

    #[test]
    fn taints_selectors_and_affinities_each_keep_a_pod_off() {
        let affinity = |operator: &str, value: &str| {
            let rule = json!({"key": "cores", "operator": operator, "values": [value]});
            let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
            json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
        };
        for (mut spec, taints, why) in [
            (json!({}), "a:PreferNoSchedule", None),
            (json!({}), "a:NoExecute", Some("the taint a")),
            (json!({"tolerations": [{"operator": "Exists"}]}), "a:NoSchedule", None),
            (json!({"nodeSelector": {"cores": "4"}}), "", Some("no label cores=4")),
            (affinity("Gt", "7"), "", None),
            (affinity("Lt", "8"), "", Some("labels that miss")),
            (affinity("NotIn", "8"), "", Some("labels that miss")),
        ] {
            spec["containers"] = json!([]);
            let pod = serde_json::from_value(spec.clone()).unwrap();
            let found = objection(&pod, &labels([("cores", "8")]), &parse_taints(taints).unwrap());
            assert_eq!(found.is_some(), why.is_some(), "{spec}");
            assert!(found.unwrap_or_default().starts_with(why.unwrap_or_default()), "{spec}");
        }
    }
}
