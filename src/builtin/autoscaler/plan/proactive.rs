//! Predicts the pods that controllers have yet to make, for `--enable-proactive-scaleup`.

use std::{collections::BTreeMap, sync::Arc};

use super::Planner;
use crate::builtin::autoscaler::{digest::PodInfo, snapshot::Snapshot};

/// The pods that one controller has made.
#[derive(Default)]
struct Replicas<'a> {
    count: usize,
    /// The pod that the missing ones are taken to be like.
    sample: Option<&'a PodInfo>,
}

impl Planner {
    /// Stand-ins for the missing pods of each controller that has made at least one. Together with
    /// the `pending` real pods they stay within `--pod-injection-limit`.
    pub(super) fn expected_pods(&self, snapshot: &Snapshot, pending: usize) -> Vec<Arc<PodInfo>> {
        if !self.settings.enable_proactive_scaleup {
            return Vec::new();
        }
        let mut made = BTreeMap::<&str, Replicas<'_>>::new();
        // The pending pods come last and so become the samples, because they are the newest.
        let placed = snapshot.nodes.iter().flat_map(|node| &node.pods);
        for pod in placed.chain(&snapshot.gated).chain(&snapshot.unplaced) {
            let Some(uid) = &pod.controller else { continue };
            let replicas = made.entry(uid).or_default();
            replicas.count += 1;
            if self.needs_room(pod) && !pod.shape.is_terminating {
                replicas.sample = Some(pod);
            }
        }
        let missing = made.into_iter().filter_map(|(uid, Replicas { count, sample })| {
            let (wanted, sample) = (snapshot.workloads.get(uid)?.expected_pods, sample?);
            Some((count..wanted).map(move |number| Arc::new(sample.stand_in(number))))
        });
        missing.flatten().take(self.settings.pod_injection_limit.saturating_sub(pending)).collect()
    }
}
