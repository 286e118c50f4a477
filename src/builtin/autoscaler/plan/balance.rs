//! Which groups are alike, and how a scale-up is shared among them.

use crate::{
    api::{names::label, quantity::Resources},
    builtin::autoscaler::{
        Settings,
        settings::CloudProvider,
        snapshot::{Group, Machinery},
    },
};

const ALWAYS_IGNORED: [&str; 7] = [
    label::HOSTNAME,
    label::ZONE,
    label::BETA_ZONE,
    label::REGION,
    label::BETA_REGION,
    "beta.kubernetes.io/fluentd-ds-ready",
    "kops.k8s.io/instancegroup",
];

/// What sets two templates apart, if anything does.
pub fn difference(settings: &Settings, a: &Machinery, b: &Machinery) -> Option<&'static str> {
    let memory_only =
        |name: &str| if name == "memory" { settings.memory_difference_ratio } else { 0.0 };
    let compared = |node: &Machinery| {
        let mut labels = node.labels.clone();
        labels.retain(|key, _| !is_ignored(settings, key));
        labels
    };
    if !within(&a.capacity, &b.capacity, memory_only) {
        Some("capacities do not match")
    } else if !within(&a.allocatable, &b.allocatable, |_| settings.max_allocatable_difference_ratio)
    {
        Some("allocatable resources do not match")
    } else if !within(&a.free(), &b.free(), |_| settings.max_free_difference_ratio) {
        Some("free resources do not match")
    } else if compared(a) != compared(b) {
        Some("labels do not match")
    } else {
        None
    }
}

fn is_ignored(settings: &Settings, key: &str) -> bool {
    ALWAYS_IGNORED.contains(&key)
        || settings.balancing_ignore_label.iter().any(|ignored| ignored == key)
        || (settings.cloud_provider == CloudProvider::Aws && label::AWS_PER_GROUP.contains(&key))
}

/// Ratios are of the larger amount.
fn within(a: &Resources, b: &Resources, ratio: impl Fn(&str) -> f64) -> bool {
    a.iter().chain(b.iter()).all(|(name, _)| {
        let (a, b) = (a.get(name), b.get(name));
        a == b || (a.max(b) - a.min(b)).as_f64() <= a.max(b).as_f64() * ratio(name)
    })
}

/// The groups' new sizes. Each node goes to the smallest group that has room.
pub fn share(groups: &[&Group], nodes: usize) -> Vec<u32> {
    let mut sizes: Vec<_> = groups.iter().map(|group| group.target).collect();
    for _ in 0..nodes {
        let open = sizes.iter_mut().zip(groups).filter(|(size, group)| **size < group.max);
        let Some((smallest, _)) = open.min_by_key(|(size, _)| **size) else { break };
        *smallest += 1;
    }
    sizes
}
