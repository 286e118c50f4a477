//! Further scale-ups in the same loop, for `--salvo-scale-up`.

use std::{collections::HashSet, sync::Arc};

use super::{Planner, Round, pending::Batch, scale_up::PlannedScaleUp};

impl Planner {
    /// Follows the scale-up `first` with others, until no group can help the pods that are left.
    /// This ends, because each scale-up resizes a group and a loop resizes a group only once.
    pub(super) fn continue_salvo<'a>(
        &mut self,
        round: &mut Round<'a>,
        first: PlannedScaleUp<'a>,
        mut waiting: Vec<Batch>,
    ) {
        let mut latest = Some(first);
        while let Some(scale_up) = latest {
            let helped: HashSet<_> = scale_up.pods.iter().map(Arc::as_ptr).collect();
            for batch in &mut waiting {
                batch.pods.retain(|pod| !helped.contains(&Arc::as_ptr(pod)));
            }
            waiting.retain(|batch| !batch.pods.is_empty());
            if waiting.is_empty() {
                return;
            }
            round.simulate_scale_up(&scale_up);
            let screened = self.screen_all(round, &waiting);
            latest = self.grow_best(round, screened, &waiting);
        }
    }
}

impl Round<'_> {
    /// Adds the new nodes and their pods, so that the next scale-up's topology rules see them.
    fn simulate_scale_up(&mut self, scale_up: &PlannedScaleUp<'_>) {
        let simulation = &mut self.simulation;
        let first_new = simulation.next_id();
        for (candidate, to) in &scale_up.sizes {
            for _ in candidate.group.target..*to {
                simulation.add(candidate.template.node(simulation.next_id()));
            }
        }
        scale_up.pods.iter().for_each(|pod| _ = simulation.place(&pod.shape, first_new));
        // Scale-down must move no running pod to a node that does not exist yet.
        (first_new..simulation.next_id()).for_each(|id| simulation.close(id));
    }
}
