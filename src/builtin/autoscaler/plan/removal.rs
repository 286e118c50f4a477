//! Whether the cluster can do without a node.

use std::sync::Arc;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;

use crate::{
    api::{
        names::GPU_RESOURCE,
        object::{Object, selects},
        pod::PodExt,
        quantity::Amount,
    },
    builtin::autoscaler::{
        Settings, fit,
        snapshot::{Machinery, NodeInfo, PodInfo},
    },
};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// The cluster as it would be after the removals accepted so far.
pub struct Simulation<'a> {
    pub settings: &'a Settings,
    pub budgets: &'a [Arc<PodDisruptionBudget>],
    /// Those that take pods.
    pub nodes: Vec<Machinery>,
}

/// The pods that have to leave a node before it goes.
pub fn evictable(node: &Machinery) -> impl Iterator<Item = &PodInfo> {
    node.pods.iter().filter(|pod| pod.pod.is_active() && !pod.pod.is_daemon())
}

impl Simulation<'_> {
    /// Takes the node out and moves its pods, or says why it must stay.
    pub fn remove(&mut self, node: &NodeInfo) -> Result<(), String> {
        if node.node.annotation(SCALE_DOWN_DISABLED) == Some("true") {
            return Err("its scale-down is disabled by an annotation".to_owned());
        }
        // It may have been given pods in this simulation.
        let current = self
            .nodes
            .iter()
            .find(|other| other.name == node.machinery.name)
            .unwrap_or(&node.machinery);
        let (resource, share) = utilization(current);
        if share >= self.settings.scale_down_utilization_threshold {
            return Err(format!(
                "{resource} requested ({:.0}% of allocatable) is above the scale-down utilization threshold",
                share * 100.0
            ));
        }
        let leaving: Vec<_> = evictable(current)
            .filter(|pod| pod.priority() >= self.settings.expendable_pods_priority_cutoff)
            .collect();
        if let Some((pod, why)) = leaving.iter().find_map(|pod| Some((pod, self.hindrance(pod)?))) {
            return Err(format!("pod {} {why}", pod.pod.key()));
        }
        let mut others: Vec<_> =
            self.nodes.iter().filter(|other| other.name != current.name).cloned().collect();
        if let Some(pod) = leaving.iter().find(|pod| fit::first_fit(pod, &mut others).is_none()) {
            return Err(format!("pod {} fits on no other node", pod.pod.key()));
        }
        self.nodes = others;
        Ok(())
    }

    fn hindrance(&self, pod: &PodInfo) -> Option<&'static str> {
        let pod = &*pod.pod;
        let covers = |budget: &&Arc<PodDisruptionBudget>| {
            let selector = budget.spec.as_ref().and_then(|spec| spec.selector.as_ref());
            budget.ns() == pod.ns()
                && selector.is_some_and(|selector| selects(selector, pod.labels()))
        };
        let budgets: Vec<_> = self.budgets.iter().filter(covers).collect();
        let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let is_on_disk = |medium: &Option<String>| medium.as_deref() != Some("Memory");
        let has_local_storage = volumes.any(|v| {
            v.host_path.is_some() || v.empty_dir.as_ref().is_some_and(|dir| is_on_disk(&dir.medium))
        });

        match pod.annotation(SAFE_TO_EVICT) {
            _ if budgets
                .iter()
                .any(|b| b.status.as_ref().is_none_or(|s| s.disruptions_allowed < 1)) =>
            {
                Some("has no disruption budget left")
            }
            Some("true") => None,
            Some("false") => Some("is not safe to evict"),
            _ if pod.owner_references().is_empty() => Some("is not replicated"),
            _ if pod.ns() == "kube-system" && budgets.is_empty() => {
                Some("is a system pod with no disruption budget")
            }
            _ if has_local_storage && self.settings.skip_nodes_with_local_storage => {
                Some("has local storage")
            }
            _ => None,
        }
    }
}

/// The most used of CPU and memory, or the GPUs of a node that has some.
fn utilization(node: &Machinery) -> (&'static str, f64) {
    let share = |name| {
        (
            name,
            node.requested.get(name).as_f64()
                / node.allocatable.get(name).as_f64().max(f64::MIN_POSITIVE),
        )
    };
    if node.allocatable.get(GPU_RESOURCE) > Amount::ZERO {
        return share(GPU_RESOURCE);
    }
    std::cmp::max_by(share("memory"), share("cpu"), |a, b| a.1.total_cmp(&b.1))
}
