//! Which Machines a MachineSet gives up when it shrinks.

use crate::{
    k8s::{
        crds::machine::{DeletePolicy, Machine},
        names::annotation,
        object::Object,
    },
    providers::victims::lot,
};

/// The sort key for scaling down, lowest first. `number` is the Machine's place in the order of
/// creation.
///
/// A mark and an error weigh the same under every policy, so a broken Machine may go in place of
/// a marked one. The real controller leaves a tie to the Machines' random names, for which the lot
/// stands in.
pub fn rank(machine: &Machine, policy: DeletePolicy, number: u32) -> (u8, u32) {
    let has_mark = |key: &&str| machine.annotation(key).is_some_and(|value| !value.is_empty());
    match policy {
        _ if annotation::DELETE_MACHINE.iter().any(has_mark) || machine.has_error() => {
            (0, lot(number))
        }
        DeletePolicy::Random if machine.node_name().is_none() => (1, lot(number)),
        DeletePolicy::Random => (2, lot(number)),
        DeletePolicy::Newest => (2, u32::MAX - number),
        DeletePolicy::Oldest => (2, number),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{DeletePolicy::*, *};

    fn machine(mark: Option<&str>, status: &Value) -> Machine {
        let annotations = mark.map(|value| json!({annotation::DELETE_MACHINE[1]: value}));
        let machine =
            json!({"metadata": {"annotations": annotations}, "spec": {}, "status": status});
        serde_json::from_value(machine).unwrap()
    }

    /// The position of the Machine that goes first, among Machines that are listed oldest first.
    fn victim(policy: DeletePolicy, machines: &[&Machine]) -> usize {
        (0..machines.len()).min_by_key(|&at| rank(machines[at], policy, at as u32 + 1)).unwrap()
    }

    #[test]
    fn a_mark_and_an_error_weigh_the_same() {
        let running = json!({"nodeRef": {"name": "n"}});
        let (plain, marked) = (machine(None, &running), machine(Some("yes"), &running));
        let broken = machine(None, &json!({"errorReason": "InsufficientResources"}));
        for policy in [Random, Newest, Oldest] {
            assert_eq!(rank(&marked, policy, 7), rank(&broken, policy, 7));
            assert_eq!(victim(policy, &[&plain, &plain, &marked, &plain]), 2);
            assert_eq!(victim(policy, &[&marked, &broken]), 1);
            assert_eq!(victim(policy, &[&broken, &marked]), 1);
        }
    }

    #[test]
    fn only_the_random_policy_prefers_a_machine_with_no_node_and_an_empty_mark_is_none() {
        let (running, new) =
            (machine(Some(""), &json!({"nodeRef": {"name": "n"}})), machine(None, &Value::Null));
        let machines = [&running, &running, &new, &running];
        assert_eq!([Random, Newest, Oldest].map(|policy| victim(policy, &machines)), [2, 3, 0]);
    }
}
