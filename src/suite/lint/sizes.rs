//! Finding Machines and MachineSets that need a node at once, but do not say what size it is.
//!
//! Any other object of unknown size is reported by the simulator, when it first needs a node.

use std::collections::HashSet;

use serde_json::Value;

use super::Notes;
use crate::{
    input::schema::{Draft, Purpose},
    k8s::object::Labels,
    sim::{Hardware, HardwareError},
    steps::facts::Fact,
    suite::Scenario,
};

pub fn check(scenario: &Scenario, notes: &mut Notes<'_>) {
    let mut made = HashSet::new();
    for placed in &scenario.steps {
        let mut is_applied = false;
        for fact in &placed.step.facts {
            match fact {
                Fact::Makes(_) => is_applied = true,
                Fact::MakesGroup { name, .. } => _ = made.insert(("MachineSet", name.as_str())),
                Fact::RunsOwnCode => return,
                _ => {}
            }
        }
        for Draft { kind, body, purpose } in &placed.step.drafts {
            let name = body["metadata"]["name"].as_str().unwrap_or_default();
            // A manifest for an object that is there already may leave its size out.
            if is_applied
                && *purpose == Purpose::Object
                && made.insert((kind.as_str(), name))
                && let Some(error @ HardwareError::UnknownSize(_)) = hardware_error(kind, body)
            {
                notes.error(placed.line, format!("{kind} \"{name}\": {error}"));
            }
        }
    }
}

/// Why no hardware can be derived for a Machine, or for a MachineSet that has replicas.
fn hardware_error(kind: &str, body: &Value) -> Option<HardwareError> {
    let machine = match kind {
        "Machine" => &body["spec"],
        "MachineSet" if body["spec"]["replicas"] != 0 => &body["spec"]["template"]["spec"],
        _ => return None,
    };
    // Annotations that are not strings are reported by the schema check, so they are skipped here.
    let annotations: Option<Labels> =
        serde_json::from_value(body["metadata"]["annotations"].clone()).ok()?;
    let provider_spec = &machine["providerSpec"]["value"];
    Hardware::from_provider_spec(provider_spec, &annotations.unwrap_or_default()).err()
}
