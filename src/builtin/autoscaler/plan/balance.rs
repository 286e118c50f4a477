//! Decides which node groups are similar, and splits a scale-up among them.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    builtin::{
        Fault, Faults,
        autoscaler::{Settings, fit::SimulatedNode, group::Group},
    },
    k8s::{names::label, quantity::Resources},
};

/// The labels that may differ between similar groups on every provider.
const ALWAYS_IGNORED: [&str; 7] = [
    label::HOSTNAME,
    label::ZONE,
    label::BETA_ZONE,
    label::REGION,
    label::BETA_REGION,
    "beta.kubernetes.io/fluentd-ds-ready",
    "kops.k8s.io/instancegroup",
];

/// Why two template nodes are not similar, or `None` if they are.
pub fn difference(
    settings: &Settings,
    faults: &Faults,
    a: &SimulatedNode,
    b: &SimulatedNode,
) -> Option<&'static str> {
    let free = |node: &SimulatedNode| -> Resources {
        node.shape.allocatable.iter().map(|(name, _)| (name, node.free(name))).collect()
    };
    let (free_a, free_b, a, b) = (free(a), free(b), &a.shape, &b.shape);
    if !settings.balancing_label.is_empty() {
        let agrees = |key| a.labels.get(key).is_some_and(|value| b.labels.get(key) == Some(value));
        return (!settings.balancing_label.iter().all(agrees)).then_some("labels do not match");
    }
    let mut memory_ratio = settings.memory_difference_ratio;
    if faults.has(Fault::MemoryToleranceFixed) {
        memory_ratio = 256e3 / a.capacity.get("memory").as_f64();
    }
    let memory_only = |name: &str| if name == "memory" { memory_ratio } else { 0.0 };
    let agrees = |key: &String| is_ignored(settings, key) || a.labels.get(key) == b.labels.get(key);
    if !within(&a.capacity, &b.capacity, memory_only) {
        Some("capacities do not match")
    } else if !within(&a.allocatable, &b.allocatable, |_| settings.max_allocatable_difference_ratio)
    {
        Some("allocatable resources do not match")
    } else if !within(&free_a, &free_b, |_| settings.max_free_difference_ratio) {
        Some("free resources do not match")
    } else if !a.labels.keys().chain(b.labels.keys()).all(agrees) {
        Some("labels do not match")
    } else {
        None
    }
}

fn is_ignored(settings: &Settings, key: &str) -> bool {
    ALWAYS_IGNORED.contains(&key)
        || settings.balancing_ignore_label.iter().any(|ignored| ignored == key)
        || settings.cloud_provider.per_group_labels().contains(&key)
}

/// Whether each resource differs by at most `ratio(name)` times the larger of its two amounts.
fn within(a: &Resources, b: &Resources, ratio: impl Fn(&str) -> f64) -> bool {
    a.iter().chain(b.iter()).all(|(name, _)| {
        let (a, b) = (a.get(name), b.get(name));
        a == b || (a.max(b) - a.min(b)).as_f64() <= a.max(b).as_f64() * ratio(name)
    })
}

/// Splits `nodes` new nodes among the groups, and returns their new sizes. Each node goes to the
/// smallest group that is below its maximum and for whose index `claim` returns true.
pub fn share(groups: &[&Group], nodes: usize, mut claim: impl FnMut(usize) -> bool) -> Vec<u32> {
    let mut sizes: Vec<_> = groups.iter().map(|group| group.target).collect();
    let mut open: BinaryHeap<_> = sizes.iter().copied().zip(0..).map(Reverse).collect();
    let mut left = nodes;
    while let Some(Reverse((size, index))) = open.pop().filter(|_| left > 0) {
        if size < groups[index].max && claim(index) {
            (sizes[index], left) = (size + 1, left - 1);
            open.push(Reverse((size + 1, index)));
        }
    }
    sizes
}
