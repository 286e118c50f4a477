//! How many new nodes some pods need, and which group's offer is best.

use crate::builtin::autoscaler::{
    fit,
    settings::Expander,
    snapshot::{Machinery, PodInfo},
};

pub struct Estimate {
    pub nodes: usize,
    /// The pods that those nodes take.
    pub pods: Vec<PodInfo>,
    /// The unused shares of CPU and of memory, added.
    waste: f64,
}

/// First-fit decreasing, onto at most `limit` copies of `template`.
pub fn pack(mut pods: Vec<PodInfo>, template: &Machinery, limit: usize) -> Estimate {
    let share = |pod: &PodInfo, name| {
        pod.requests.get(name).as_f64()
            / template.allocatable.get(name).as_f64().max(f64::MIN_POSITIVE)
    };
    let size = |pod: &PodInfo| share(pod, "cpu") + share(pod, "memory");
    pods.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let mut nodes: Vec<Machinery> = Vec::new();
    pods.retain(|pod| {
        if fit::first_fit(pod, &mut nodes).is_some() {
            return true;
        }
        let mut fresh = template.clone();
        let fits = nodes.len() < limit && fit::first_fit(pod, [&mut fresh]).is_some();
        nodes.extend(fits.then_some(fresh));
        fits
    });
    let waste = 2.0 - pods.iter().map(size).sum::<f64>() / nodes.len().max(1) as f64;
    Estimate { nodes: nodes.len(), pods, waste }
}

/// Orders estimates with the best first.
pub fn compare(expanders: &[Expander], a: &Estimate, b: &Estimate) -> std::cmp::Ordering {
    let by = |expander: &Expander| match expander {
        Expander::LeastWaste => a.waste.total_cmp(&b.waste),
        Expander::MostPods => b.pods.len().cmp(&a.pods.len()),
    };
    expanders.iter().map(by).fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
}
