//! The ages of nodes, pods and unregistered instances, counted from the loop that first saw them.
//!
//! The API server's timestamps cannot be used: on the scaled clock and on kind they are wall time,
//! while the autoscaler runs on the scenario's clock.

use std::{collections::HashMap, time::Duration};

use super::removal::is_system_pod;
use crate::{builtin::autoscaler::snapshot::Snapshot, k8s::object::Object, time::Moment};

#[derive(Default)]
pub struct Ages {
    now: Moment,
    /// The times of the first and the last loop that saw each object, keyed by uid or instance id.
    seen: HashMap<String, (Moment, Moment)>,
}

impl Ages {
    /// Records the nodes, unregistered instances, pending pods and system pods of the snapshot, and
    /// forgets every other object.
    pub fn begin_loop(&mut self, snapshot: &Snapshot, now: Moment) {
        self.now = now;
        let instances = snapshot.groups.iter().flat_map(|group| &group.instances);
        let unregistered = instances.filter(|i| i.node.is_none()).map(|i| i.id.as_str());
        let nodes = snapshot.nodes.iter().map(|node| node.info.id());
        let placed = snapshot.nodes.iter().flat_map(|node| &node.pods);
        let pods = placed.filter(|pod| is_system_pod(pod)).chain(&snapshot.unplaced);
        for id in unregistered.chain(nodes).chain(pods.map(|pod| pod.id())) {
            match self.seen.get_mut(id) {
                Some((_, last)) => *last = now,
                None => _ = self.seen.insert(id.to_owned(), (now, now)),
            }
        }
        self.seen.retain(|_, (_, last)| *last == now);
    }

    pub fn first_seen(&self, id: &str) -> Moment {
        self.seen.get(id).map_or(self.now, |(first, _)| *first)
    }

    /// The age of the object with this uid or instance id. It is zero for an unknown object.
    pub fn of(&self, id: &str) -> Duration {
        self.now - self.first_seen(id)
    }
}
