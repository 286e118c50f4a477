//! Fields of Cluster API that would change a verdict, but that no simulator acts on or writes.

use serde_json::Value;

use super::{Kind, annotation};

/// The fields of a group's or a Machine's spec that do nothing while they are absent, zero or empty.
const IN_SPEC: [&str; 7] = [
    "/deletion/nodeDrainTimeoutSeconds",
    "/failureDomains",
    "/minReadySeconds",
    "/nodeDrainTimeout",
    "/readinessGates",
    "/rollout/after",
    "/rolloutAfter",
];
/// The fields of a group's status that are written.
const REPORTED: [&str; 9] = [
    "availableReplicas",
    "nodeRefs",
    "observedGeneration",
    "phase",
    "readyReplicas",
    "replicas",
    "selector",
    "updatedReplicas",
    "upToDateReplicas",
];

fn kind_spelt(spelling: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.group_kind().to_string() == spelling)
}

/// The first field of this object or patch that Cluster API acts on and the simulators ignore.
pub fn unsimulated_field(kind: &str, body: &Value) -> Option<String> {
    let kind = kind_spelt(kind)?;
    let is_set = |value: &Value| match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        other => *other != 0 && *other != "0s",
    };
    let fields = match kind {
        // A managed topology makes groups of its own.
        Kind::Cluster => &["/topology/workers"][..],
        _ => &IN_SPEC,
    };
    let paths = ["/spec", "/spec/template/spec"].into_iter();
    let mut paths = paths.flat_map(|spec| fields.iter().map(move |field| format!("{spec}{field}")));
    let is_on_delete = |path: &&str| body.pointer(path).is_some_and(|it| it == "OnDelete");
    let strategy =
        ["/spec/strategy/type", "/spec/rollout/strategy/type"].into_iter().find(is_on_delete);
    let path = paths.find(|path| body.pointer(path).is_some_and(is_set));
    let path = path.or(strategy.map(|path| format!("{path}: OnDelete")));
    // A rollout would then end running pods, and the judge would take that for the subject's doing.
    let skips_drain = kind == Kind::MachineDeployment
        && !body["spec"]["template"]["metadata"]["annotations"][annotation::SKIP_DRAIN].is_null();
    path.map(|path| path[1..].replace('/', "."))
        .or(skips_drain.then(|| format!("annotation {}", annotation::SKIP_DRAIN)))
}

/// The first field of a pattern for a group's `status` that only the real controllers write.
pub fn unreported_field(kind: &str, pattern: &Value) -> Option<String> {
    kind_spelt(kind).filter(|kind| Kind::SCALABLE.contains(kind))?;
    let mut fields = pattern["status"].as_object()?.keys();
    fields.find(|field| !REPORTED.contains(&field.as_str())).map(|field| format!("status.{field}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_counts_only_if_it_would_do_something() {
        let field = |spec| unsimulated_field("MachineDeployment", &json!({"spec": spec}));
        let drain = |time| field(json!({"template": {"spec": {"nodeDrainTimeout": time}}}));
        assert_eq!(drain("10m").unwrap(), "spec.template.spec.nodeDrainTimeout");
        assert_eq!(drain("0s"), None);
        assert_eq!(
            field(json!({"minReadySeconds": 0, "strategy": {"type": "RollingUpdate"}})),
            None
        );
        assert_eq!(
            field(json!({"strategy": {"type": "OnDelete"}})).unwrap(),
            "spec.strategy.type: OnDelete"
        );
        let pattern = json!({"status": {"replicas": 1, "conditions": []}});
        assert_eq!(unreported_field("MachinePool", &pattern).unwrap(), "status.conditions");
        assert_eq!(unreported_field("Deployment", &pattern), None);
    }
}
