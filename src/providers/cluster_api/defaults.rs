//! What Cluster API's admission webhooks fill in on a new group.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::facts::annotated_bounds;
use crate::k8s::{
    cluster_api::{ClusterApiExt, Kind, label},
    node::{is_label_key, is_label_value},
    object::{Labels, Object, labels, selects},
};

/// The labels by which a group of this kind and name knows its Machines.
pub fn own_labels(kind: Kind, name: &str, cluster: &str) -> Labels {
    let key = match kind {
        Kind::MachineDeployment => label::DEPLOYMENT_NAME,
        Kind::MachinePool => label::POOL_NAME,
        _ => label::SET_NAME,
    };
    labels([(label::CLUSTER_NAME, cluster), (key, name)])
}

/// The patch that gives a group a size and a selector, if it lacks either. A group that an
/// autoscaler manages is usually written with no size, and then begins at its minimum, or keeps its
/// `last_size` as far as its bounds allow.
pub fn missing(kind: Kind, group: &DynamicObject, last_size: Option<u32>) -> Option<Value> {
    let (spec, mut patch) = (&group.data["spec"], Value::Null);
    if group.replicas().is_none() {
        patch["spec"]["replicas"] = json!(
            annotated_bounds(group)
                .map_or(1, |(min, max)| last_size.map_or(min, |it| it.min(max).max(min)))
        );
    }
    let has_selector = spec["selector"]["matchLabels"].as_object().is_some_and(|it| !it.is_empty())
        || spec["selector"]["matchExpressions"].as_array().is_some_and(|it| !it.is_empty());
    if kind != Kind::MachinePool && !has_selector {
        let own = own_labels(kind, group.name(), spec["clusterName"].as_str().unwrap_or_default());
        patch["spec"]["selector"]["matchLabels"] = json!(own);
        patch["spec"]["template"]["metadata"]["labels"] = json!(own);
    } else if kind != Kind::MachinePool
        && spec["selector"]["matchLabels"][label::CLUSTER_NAME] == spec["clusterName"]
        && !group.template_metadata("labels").contains_key(label::CLUSTER_NAME)
    {
        patch["spec"]["template"]["metadata"]["labels"][label::CLUSTER_NAME] =
            spec["clusterName"].clone();
    }
    (!patch.is_null()).then_some(patch)
}

/// Says why the webhooks would have refused the group, if they would.
pub fn refusal(kind: Kind, group: &DynamicObject) -> Option<&'static str> {
    let spec = &group.data["spec"];
    let selects_own_machines = || {
        let selector = serde_json::from_value(spec["selector"].clone());
        selector.is_ok_and(|it| selects(&it, &group.template_metadata("labels")))
    };
    let has_valid_labels = (group.template_metadata("labels").iter())
        .all(|(key, value)| is_label_key(key) && is_label_value(value));
    if spec["clusterName"].as_str().is_none_or(str::is_empty) {
        Some("it has no spec.clusterName; add one")
    } else if group.machine_spec()["infrastructureRef"]["name"].as_str().is_none_or(str::is_empty) {
        Some("it has no spec.template.spec.infrastructureRef; add one")
    } else if !group
        .template_metadata("annotations")
        .keys()
        .all(|it| is_label_key(&it.to_lowercase()))
    {
        Some("an annotation of its template has a malformed name; name it as a label is named")
    } else if !has_valid_labels {
        Some("a label of its template is malformed; use up to 63 letters, digits, `-`, `_` and `.`")
    } else if kind != Kind::MachinePool
        && missing(kind, group, None).is_none()
        && !selects_own_machines()
    {
        Some("its spec.selector misses the labels of its template; make the two agree")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::cluster_api::annotation::{MAX_SIZE, MIN_SIZE};

    fn group(annotations: &Value, spec: &Value) -> DynamicObject {
        let group = json!({"metadata": {"name": "a", "annotations": annotations}, "spec": spec});
        serde_json::from_value(group).unwrap()
    }

    #[test]
    fn a_group_with_no_size_begins_at_its_minimum_or_else_at_one() {
        let size = |annotations, last| {
            let patch = missing(Kind::MachinePool, &group(&annotations, &json!({})), last);
            patch.unwrap()["spec"]["replicas"].clone()
        };
        assert_eq!(size(json!({MIN_SIZE: "0", MAX_SIZE: "3"}), None), 0);
        assert_eq!(size(json!({MIN_SIZE: "2"}), None), 1);
        assert_eq!(
            [2, 9].map(|last| size(json!({MIN_SIZE: "0", MAX_SIZE: "3"}), Some(last))),
            [2, 3]
        );
    }

    #[test]
    fn a_template_gets_the_label_of_its_cluster() {
        let selector = json!({"matchLabels": {label::CLUSTER_NAME: "c"}});
        let spec = json!({"clusterName": "c", "replicas": 1, "selector": selector});
        let patch = missing(Kind::MachineDeployment, &group(&Value::Null, &spec), None).unwrap();
        assert_eq!(patch["spec"]["template"]["metadata"]["labels"], selector["matchLabels"]);
    }

    #[test]
    fn a_selector_must_match_the_template() {
        let refused = |value: &str| {
            let machine = json!({"infrastructureRef": {"name": "t"}});
            let template = json!({"metadata": {"labels": {"k": "v"}}, "spec": machine});
            let selector = json!({"matchLabels": {"k": value}});
            let spec = json!({"clusterName": "c", "replicas": 1, "selector": selector, "template": template});
            refusal(Kind::MachineSet, &group(&Value::Null, &spec))
        };
        assert_eq!(refused("v"), None);
        assert!(refused("w").unwrap().contains("spec.selector"));
    }
}
