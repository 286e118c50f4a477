//! Fields of the real CRDs that would change a verdict, but that no simulator acts on or writes.

use serde_json::Value;

use super::PASSIVE_FIELDS;
use crate::k8s::cluster_api;

/// The annotations that direct Metal3's operator. `reboot.metal3.io` may be followed by a key.
const HOST_ANNOTATIONS: [&str; 4] = [
    "baremetalhost.metal3.io/paused",
    "baremetalhost.metal3.io/detached",
    "baremetalhost.metal3.io/status",
    "reboot.metal3.io",
];

/// The first field of this object or patch that a real cluster acts on and the simulators ignore.
pub fn unsimulated_field(kind: &str, body: &Value) -> Option<String> {
    let spec = &body["spec"];
    match kind {
        "Machine" => in_machine_spec(spec).map(|field| format!("spec.{field}")),
        "MachineSet" => {
            let own = first([
                ("spec.authoritativeAPI: ClusterAPI", spec["authoritativeAPI"] == "ClusterAPI"),
                ("spec.minReadySeconds", spec["minReadySeconds"].as_i64() > Some(0)),
            ]);
            let of_template = in_machine_spec(&spec["template"]["spec"]);
            own.or(of_template.map(|field| format!("spec.template.spec.{field}")))
        }
        "BareMetalHost" => host_annotation(&body["metadata"]["annotations"]).or_else(|| {
            let architecture = spec["architecture"].as_str().unwrap_or_default();
            first([
                ("spec.disablePowerOff", spec["disablePowerOff"] == true),
                ("spec.taints", has_items(&spec["taints"])),
                ("spec.architecture", !matches!(architecture, "" | "x86_64")),
            ])
        }),
        _ => cluster_api::unsimulated::unsimulated_field(kind, body),
    }
}

fn in_machine_spec(spec: &Value) -> Option<String> {
    first([("authoritativeAPI: ClusterAPI", spec["authoritativeAPI"] == "ClusterAPI")])
}

fn host_annotation(annotations: &Value) -> Option<String> {
    let (key, _) = annotations.as_object()?.iter().find(|(key, value)| {
        let asks_for_inspection = *key == crate::k8s::crds::metal::INSPECT && *value != "disabled";
        let is_directive = HOST_ANNOTATIONS.iter().any(|known| {
            key.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        // In a patch, null removes the annotation.
        !value.is_null() && (asks_for_inspection || is_directive)
    })?;
    Some(format!("annotation {key}"))
}

/// The name of the first field that is flagged as set.
fn first<const N: usize>(fields: [(&str, bool); N]) -> Option<String> {
    fields.into_iter().find(|(_, is_set)| *is_set).map(|(field, _)| field.to_owned())
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|items| !items.is_empty())
}

/// The first field of a pattern's `status` that only the real controllers write. A condition on
/// such a field would hold, or fail, whatever the subject does.
pub fn unreported_field(kind: &str, pattern: &Value) -> Option<String> {
    passive_part(&pattern["status"], &PASSIVE_FIELDS[kind]["status"], "status")
        .or_else(|| cluster_api::unsimulated::unreported_field(kind, pattern))
}

/// The path of the first field in `pattern` that `passive` lists as a passive field or value.
fn passive_part(pattern: &Value, passive: &Value, path: &str) -> Option<String> {
    pattern.as_object()?.iter().find_map(|(name, value)| {
        let (passive, path) = (passive.get(name)?, format!("{path}.{name}"));
        match passive.as_str().and_then(|choices| choices.strip_prefix('|')) {
            Some(choices) => choices
                .split('|')
                .find(|choice| value == choice)
                .map(|choice| format!("{path}: {choice}")),
            // A host's `provisioning` is the one mapping that has simulated fields as well.
            None if path == "status.provisioning" => passive_part(value, passive, &path),
            None => Some(path),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn yaml(text: &str) -> Value {
        serde_saphyr::from_str(text).unwrap()
    }

    #[test]
    fn a_field_that_would_change_the_verdict_is_named() {
        let host = "BareMetalHost";
        for (kind, body, field) in [
            (
                "Machine",
                "spec: {authoritativeAPI: ClusterAPI}",
                "spec.authoritativeAPI: ClusterAPI",
            ),
            (
                "MachineSet",
                "spec: {template: {spec: {authoritativeAPI: ClusterAPI}}}",
                "spec.template.spec.authoritativeAPI: ClusterAPI",
            ),
            ("MachineSet", "spec: {authoritativeAPI: ClusterAPI}", "ClusterAPI"),
            ("MachineSet", "spec: {minReadySeconds: 30}", "spec.minReadySeconds"),
            (host, "spec: {disablePowerOff: true}", "spec.disablePowerOff"),
            (host, "spec: {architecture: aarch64}", "spec.architecture"),
            (host, "metadata: {annotations: {baremetalhost.metal3.io/paused: ''}}", "paused"),
            (host, "metadata: {annotations: {reboot.metal3.io/mine: ''}}", "reboot.metal3.io/mine"),
            (host, "metadata: {annotations: {inspect.metal3.io: ''}}", "inspect.metal3.io"),
        ] {
            assert!(unsimulated_field(kind, &yaml(body)).unwrap().ends_with(field), "{body}");
        }
    }

    #[test]
    fn a_field_that_asks_for_nothing_is_not() {
        for (kind, body) in [
            ("Machine", "spec: {lifecycleHooks: {preDrain: [{}]}, authoritativeAPI: MachineAPI}"),
            ("MachineSet", "spec: {minReadySeconds: 0, template: {spec: {lifecycleHooks: {}}}}"),
            ("BareMetalHost", "spec: {architecture: x86_64, externallyProvisioned: true}"),
            (
                "BareMetalHost",
                "metadata: {annotations: {baremetalhost.metal3.io/paused: null, inspect.metal3.io: disabled}}",
            ),
            ("Deployment", "spec: {minReadySeconds: 30}"),
        ] {
            assert_eq!(unsimulated_field(kind, &yaml(body)), None, "{body}");
        }
    }

    #[test]
    fn a_pattern_may_ask_only_for_the_status_that_is_written() {
        let field = |kind, pattern| unreported_field(kind, &yaml(pattern));
        assert_eq!(field("Machine", "status: {conditions: null}").unwrap(), "status.conditions");
        assert_eq!(
            field("BareMetalHost", "status: {provisioning: {state: ready}}").unwrap(),
            "status.provisioning.state: ready"
        );
        assert_eq!(field("BareMetalHost", "status: {provisioning: {state: available}}"), None);
        assert_eq!(field("MachineSet", "status: {readyReplicas: 1}"), None);
        assert_eq!(field("Deployment", "status: {conditions: null}"), None);
    }
}
