//! Estimates by bin packing how many new nodes the pending pods need.

use std::{cmp::Ordering, sync::Arc};

use super::{pending::Batch, templates::Template};
use crate::{
    builtin::autoscaler::{
        digest::PodInfo,
        fit::{PodShape, Simulation},
    },
    k8s::quantity::Resources,
};

pub struct Estimate {
    pub nodes: usize,
    /// The pods that can be scheduled once those nodes exist.
    pub pods: Vec<Arc<PodInfo>>,
    /// The unused fraction of the new nodes' CPU capacity plus that of their memory, from 0 to 2.
    pub waste: f64,
}

/// Packs the pods onto at most `limit` copies of `template`, by first-fit decreasing. The
/// simulation is left unchanged.
pub fn pack(
    simulation: &mut Simulation<'_>,
    mut batches: Vec<&Batch>,
    template: &Template,
    limit: usize,
) -> Estimate {
    batches.sort_by(|a, b| packing_order(&a.shape, &b.shape, template));
    let (first_new, mut pods) = (simulation.next_id(), Vec::new());
    let nodes = simulation.dry_run(|simulation| {
        for Batch { shape, pods: batch } in batches {
            // With spread or affinity, a pod on a new node can make an existing node fit the next
            // pod, so the existing nodes are tried too.
            let first = if shape.depends_on_other_pods() { 0 } else { first_new };
            let mut place = || {
                let may_add = simulation.next_id() - first_new < limit;
                simulation.place(shape, first).is_some()
                    || (may_add && place_on_new_node(simulation, shape, template))
            };
            pods.extend(batch.iter().take_while(|_| place()).cloned());
        }
        simulation.next_id() - first_new
    });
    let used: f64 = pods.iter().map(|pod| size(&pod.shape, &template.shape.capacity)).sum();
    Estimate { nodes, pods, waste: 2.0 - used / nodes.max(1) as f64 }
}

pub fn place_on_new_node(
    simulation: &mut Simulation<'_>,
    pod: &Arc<PodShape>,
    template: &Template,
) -> bool {
    let placed = simulation.attempt(|simulation| {
        let id = simulation.add(template.node(simulation.next_id()));
        simulation.place(pod, id).ok_or(())
    });
    placed.is_ok()
}

/// Orders pods by descending priority, as the scheduler does, and then largest first, which packs
/// best.
pub fn packing_order(a: &PodShape, b: &PodShape, template: &Template) -> Ordering {
    let room = &template.shape.allocatable;
    b.priority.cmp(&a.priority).then_with(|| size(b, room).total_cmp(&size(a, room)))
}

/// The fraction of the CPU in `whole` that the pod requests, plus the fraction of the memory.
fn size(pod: &PodShape, whole: &Resources) -> f64 {
    let share = |name| pod.requests.get(name).share_of(whole.get(name));
    share("cpu") + share("memory")
}
