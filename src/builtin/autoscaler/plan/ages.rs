//! The ages of nodes, pods and unregistered instances, counted from the loop that first saw them.
//!
//! The API server's timestamps cannot be used: on the scaled clock and on kind they are wall time,
//! while the autoscaler runs on the scenario's clock.

use std::time::Duration;

use foldhash::HashMap;

use super::removal::is_system_pod;
use crate::{
    builtin::autoscaler::{
        digest::{PodInfo, grace_period},
        snapshot::Snapshot,
    },
    k8s::object::Object,
    time::Moment,
};

/// How long after its grace period a pod may take to be gone.
pub const TERMINATION_HEADROOM: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Ages {
    now: Moment,
    /// The times of the first and the last loop that saw each object, keyed by uid or instance id.
    seen: HashMap<String, (Moment, Moment)>,
    /// When each terminating pod was first seen to be so, keyed by uid.
    terminating: HashMap<String, Moment>,
}

impl Ages {
    /// Records the nodes, unregistered instances, workloads, and pending, terminating and system
    /// pods of the snapshot, and forgets every other object.
    pub fn begin_loop(&mut self, snapshot: &Snapshot, now: Moment) {
        self.now = now;
        let instances = snapshot.groups.iter().flat_map(|group| &group.instances);
        let unregistered = instances.filter(|i| i.node.is_none()).map(|i| i.id.as_str());
        let nodes = snapshot.nodes.iter().map(|node| node.info.id());
        let placed = snapshot.nodes.iter().flat_map(|node| &node.pods);
        let ending = placed.clone().filter(|pod| pod.shape.is_terminating).map(|pod| pod.id());
        let since = |uid: &str| (uid.to_owned(), self.terminating.get(uid).copied().unwrap_or(now));
        self.terminating = ending.map(since).collect();
        let pods = placed.filter(|pod| is_system_pod(pod)).chain(&snapshot.unplaced);
        let workloads = snapshot.workloads.keys().map(String::as_str);
        for id in unregistered.chain(nodes).chain(workloads).chain(pods.map(|pod| pod.id())) {
            match self.seen.get_mut(id) {
                Some((_, last)) => *last = now,
                None => _ = self.seen.insert(id.to_owned(), (now, now)),
            }
        }
        self.seen.retain(|_, (_, last)| *last == now);
    }

    /// Whether the pod should have ended so long ago that it no longer matters, as on a dead node.
    /// Like upstream, this allows a second grace period after the one that the deletion granted.
    pub fn is_overdue(&self, pod: &PodInfo) -> bool {
        pod.deletion_grace.is_some_and(|granted| {
            let allowed = granted + grace_period(pod.grace_seconds) + TERMINATION_HEADROOM;
            self.terminating.get(pod.id()).is_some_and(|since| self.now > *since + allowed)
        })
    }

    pub fn first_seen(&self, id: &str) -> Moment {
        self.seen.get(id).map_or(self.now, |(first, _)| *first)
    }

    /// The age of the object with this uid or instance id. It is zero for an unknown object.
    pub fn of(&self, id: &str) -> Duration {
        self.now - self.first_seen(id)
    }
}
