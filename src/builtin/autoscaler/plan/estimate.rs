//! How many new nodes some pods need.

use std::{cmp::Ordering, sync::Arc};

use super::{pending::Batch, templates::Template};
use crate::builtin::autoscaler::{
    digest::PodInfo,
    fit::{Shape, Simulation},
};

pub struct Estimate {
    pub nodes: usize,
    /// The pods that those nodes help.
    pub pods: Vec<Arc<PodInfo>>,
    /// The unused shares of CPU and of memory, added.
    pub waste: f64,
}

/// First-fit decreasing, onto at most `limit` copies of `template`.
pub fn pack(
    simulation: &mut Simulation<'_>,
    mut batches: Vec<&Batch>,
    template: &Template,
    limit: usize,
) -> Estimate {
    batches.sort_by(|a, b| packing_order(&a.shape, &b.shape, template));
    let (first_new, mut pods) = (simulation.end(), Vec::new());
    let nodes = simulation.imagine(|simulation| {
        for Batch { shape, pods: batch } in batches {
            // A pod on a new node can open an old one to the next pod of its spread.
            let first = if shape.depends_on_other_pods() { 0 } else { first_new };
            let mut place = || {
                let may_add = simulation.end() - first_new < limit;
                simulation.place(shape, first).is_some()
                    || (may_add && place_on_new_node(simulation, shape, template))
            };
            pods.extend(batch.iter().take_while(|_| place()).cloned());
        }
        simulation.end() - first_new
    });
    let used: f64 = pods.iter().map(|pod| size(&pod.shape, template)).sum();
    Estimate { nodes, pods, waste: 2.0 - used / nodes.max(1) as f64 }
}

fn place_on_new_node(
    simulation: &mut Simulation<'_>,
    pod: &Arc<Shape>,
    template: &Template,
) -> bool {
    let placed = simulation.attempt(|simulation| {
        let id = simulation.add(template.node(simulation.end()));
        simulation.place(pod, id).ok_or(())
    });
    placed.is_ok()
}

/// The scheduler takes the more important pods first; among equals, large ones pack best first.
pub fn packing_order(a: &Shape, b: &Shape, template: &Template) -> Ordering {
    b.priority.cmp(&a.priority).then_with(|| size(b, template).total_cmp(&size(a, template)))
}

/// Its shares of a node's CPU and memory, added.
fn size(pod: &Shape, template: &Template) -> f64 {
    let share = |name| pod.requests.get(name).share_of(template.machinery.allocatable.get(name));
    share("cpu") + share("memory")
}
