//! Whether the autoscaler has a reason to go on waiting for a claim's node.
//!
//! The autoscaler itself writes the condition `Initialized`, so its absence alone proves nothing.

use k8s_openapi::api::core::v1::{Node, Taint};

use crate::k8s::{
    crds::karpenter::{INITIALIZED, NodeClaim},
    node::NodeExt,
    quantity::{Amount, Resources},
};

/// A node that is ready is still starting while it has a passing taint or lacks a resource.
pub fn is_starting(claim: &NodeClaim, node: Option<&Node>) -> bool {
    let is_passing = |taint: &Taint| {
        !taint.key.starts_with("karpenter.sh/")
            && claim.spec.taints.iter().all(|it| it.key != taint.key)
    };
    let is_usable = |node: &Node| {
        let sold = Resources::from_api(claim.status.as_ref().and_then(|it| it.capacity.as_ref()));
        let has = Resources::from_api(node.status.as_ref().and_then(|it| it.capacity.as_ref()));
        node.is_ready()
            && !node.taints().iter().any(is_passing)
            && sold
                .iter()
                .all(|(name, amount)| amount == Amount::ZERO || has.get(name) > Amount::ZERO)
    };
    claim.holds(INITIALIZED).is_none() && !node.is_some_and(is_usable)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_claim_is_starting_until_its_node_is_usable_whatever_its_conditions_lack() {
        let claim = json!({
            "metadata": {},
            "spec": {"taints": [{"key": "own", "effect": "NoSchedule"}]},
            "status": {"capacity": {"nvidia.com/gpu": "1"}},
        });
        let claim: NodeClaim = from_value(claim).unwrap();
        let with = |ready, taint, gpus| {
            let node = json!({
                "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]},
                "status": {"capacity": {"nvidia.com/gpu": gpus}, "conditions": [{"type": "Ready", "status": ready}]},
            });
            is_starting(&claim, Some(&from_value(node).unwrap()))
        };
        assert!(!with("True", "own", "1") && !with("True", "karpenter.sh/unregistered", "1"));
        assert!(
            with("False", "own", "1") && with("True", "other", "1") && with("True", "own", "0")
        );
        assert!(is_starting(&claim, None));
    }
}
