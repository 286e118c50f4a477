//! Places pending pods on existing and upcoming nodes, to find the pods that need a scale-up.

use std::{cell::LazyCell, collections::HashMap, sync::Arc, time::Duration};

use super::{Planner, Round, estimate};
use crate::{
    builtin::autoscaler::{
        digest::{DEFAULT_SCHEDULER, Placement, PodInfo, SCALE_UP_DELAY},
        fit::PodShape,
    },
    k8s::object::Object,
    time::duration::parse_go,
};

/// Pending pods that have the same shape, and so are equivalent to the scheduler.
pub struct Batch {
    pub shape: Arc<PodShape>,
    pub pods: Vec<Arc<PodInfo>>,
}

impl Planner {
    /// Places pending pods in the simulation, on existing and upcoming nodes. Returns the pods that
    /// fit nowhere and have waited long enough to cause a scale-up.
    pub(super) fn place_pending(&self, round: &mut Round<'_>) -> Vec<Batch> {
        let pending: Vec<_> =
            round.snapshot.unplaced.iter().filter(|pod| self.needs_room(pod)).collect();
        let expected = self.expected_pods(round.snapshot, pending.len());
        let mut batches = batches(pending.into_iter().chain(&expected));
        let pods: usize = batches.iter().map(|batch| batch.pods.len()).sum();

        let mut samples = Vec::new();
        for view in &round.groups {
            let (Some(template), upcoming @ 1..) =
                (&view.template, self.awaited_nodes(view, round.now))
            else {
                continue;
            };
            // Pack in the order of the estimate that asked for these nodes, or they might not
            // suffice.
            batches.sort_by(|a, b| estimate::packing_order(&a.shape, &b.shape, template));
            samples.push(round.simulation.next_id());
            for _ in 0..upcoming.min(pods) {
                round.simulation.add(template.node(round.simulation.next_id()));
            }
        }
        // Pods with the least choice go first, or others might take the only nodes that suit them.
        if samples.len() > 1 {
            batches.sort_by_cached_key(|Batch { shape, .. }| {
                samples.iter().filter(|id| round.simulation.check_fit(shape, **id).is_ok()).count()
            });
        }
        batches.sort_by_key(|batch| std::cmp::Reverse(batch.shape.priority));
        let (mut placed, existing) = (0, &round.snapshot.nodes);
        let has_expendables = LazyCell::new(|| {
            existing.iter().flat_map(|node| &node.pods).any(|pod| self.is_expendable(pod))
        });
        for Batch { shape, pods } in &mut batches {
            // The simulation shows the room of expendable pods as free. A pod that never preempts
            // cannot use that room, so it is only tried on upcoming nodes.
            let first = if shape.never_preempts && *has_expendables { existing.len() } else { 0 };
            let fitting =
                pods.iter().take_while(|_| round.simulation.place(shape, first).is_some()).count();
            placed += pods.drain(..fitting).count();
            pods.retain(|pod| self.has_waited(pod));
        }
        // Close the upcoming nodes, so that scale-down moves no running pod to a node that does not
        // exist yet.
        (round.snapshot.nodes.len()..round.simulation.next_id())
            .for_each(|id| round.simulation.close(id));

        if placed > 0 {
            self.log.info(2, "Schedulable pods present");
            self.log
                .info(4, format_args!("{placed} pending pods fit on existing or upcoming nodes"));
        }
        batches.retain(|batch| !batch.pods.is_empty());
        let mut left = batches.iter().flat_map(|batch| &batch.pods);
        if batches.is_empty() {
            self.log.info(1, "No unschedulable pods");
        } else if self.settings.bypassed_schedulers().next().is_none()
            && left.all(|pod| self.ages.of(pod.id()).is_zero())
        {
            // These pods are probably the start of a burst, so wait one loop for the rest.
            self.log.info(1, "Unschedulable pods are very new, waiting one iteration for more");
            round.is_amid_burst = true;
            batches.clear();
        }
        batches
    }

    /// Whether the autoscaler has to find room for the pod, or for another like it. The default
    /// scheduler will soon try its untried pods, but another scheduler may not even be running.
    pub(super) fn needs_room(&self, pod: &PodInfo) -> bool {
        let is_due = match pod.placement {
            Placement::Untried => pod.scheduler() == DEFAULT_SCHEDULER || self.is_bypassed(pod),
            Placement::Gated | Placement::Nowhere => false,
            Placement::On(_) | Placement::Unschedulable | Placement::Expected => true,
        };
        is_due
            && self.settings.allows_scheduler(pod.scheduler())
            && !self.is_expendable(pod)
            && !pod.is_daemon()
    }

    fn is_bypassed(&self, pod: &PodInfo) -> bool {
        self.settings.bypassed_schedulers().any(|name| name == pod.scheduler())
    }

    /// Whether the pod awaits no scheduler's verdict, and is older than the scale-up delay. A pod's
    /// annotation can lengthen the delay, but not shorten it.
    fn has_waited(&self, pod: &PodInfo) -> bool {
        let own = pod.scale_up_delay.as_deref().map_or(Ok(Duration::ZERO), parse_go);
        let own = own.unwrap_or_else(|why| {
            self.log
                .error(format_args!("Pod {pod}: ignoring its annotation {SCALE_UP_DELAY}: {why}"));
            Duration::ZERO
        });
        (pod.placement != Placement::Untried || self.is_bypassed(pod))
            && self.ages.of(pod.id()) >= own.max(self.settings.new_pod_scale_up_delay)
    }
}

fn batches<'a>(pods: impl Iterator<Item = &'a Arc<PodInfo>>) -> Vec<Batch> {
    let (mut batches, mut places) = (Vec::new(), HashMap::new());
    for pod in pods {
        let place = *places.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| {
            batches.push(Batch { shape: pod.shape.clone(), pods: Vec::new() });
            batches.len() - 1
        });
        batches[place].pods.push(pod.clone());
    }
    batches
}
