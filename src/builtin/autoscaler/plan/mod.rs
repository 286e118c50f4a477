//! The autoscaler's decisions: from a snapshot, a time and what it remembers, to a plan. No I/O.

mod balance;
mod census;
mod estimate;
mod provisioning;
mod removal;
mod scale_down;
mod scale_up;
mod templates;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::core::v1::{Node, ObjectReference, Pod};

use self::{census::Census, provisioning::Provisioning};
use super::{
    Settings,
    snapshot::{Group, Machinery, Snapshot},
    status::Status,
};
use crate::{
    builtin::{Faults, Log, events::Notice},
    clock::Moment,
};

pub use self::census::NodeCounts;

pub const DELETION_TAINT: &str = crate::api::names::taint::TO_BE_DELETED;

pub struct Plan {
    pub actions: Vec<Action>,
    pub status: Status,
}

#[derive(Clone, Debug)]
pub enum Action {
    Grow {
        group: String,
        from: u32,
        to: u32,
        max: u32,
    },
    /// Gives up on capacity for which no instance ever came.
    LowerTarget {
        group: String,
        to: u32,
    },
    /// Removes instances and lowers the group's target by as many.
    Remove {
        group: String,
        instances: Vec<String>,
    },
    SetDeletionTaint {
        node: Arc<Node>,
        present: bool,
    },
    Evict(Arc<Pod>),
    /// An event about an object, or else about the status ConfigMap.
    Announce(Option<Box<ObjectReference>>, Notice),
}

pub struct Planner {
    settings: Settings,
    faults: Faults,
    log: Log,
    ages: Ages,
    /// By group.
    provisioning: HashMap<String, Provisioning>,
    templates: HashMap<String, Machinery>,
    shrinking: scale_down::Shrinking,
}

/// When each node, instance and pod was first seen. The API server's timestamps will not do:
/// they are wall time, and ours may be a scenario's.
#[derive(Default)]
struct Ages {
    first_seen: HashMap<String, Moment>,
    earlier: HashMap<String, Moment>,
}

impl Ages {
    /// Forgets whatever the last loop did not ask about.
    fn begin_loop(&mut self) {
        self.earlier = std::mem::take(&mut self.first_seen);
    }

    fn first_seen(&mut self, id: &str, now: Moment) -> Moment {
        let known = self.earlier.get(id).copied();
        *self.first_seen.entry(id.to_owned()).or_insert(known.unwrap_or(now))
    }
}

/// What one loop knows and has decided so far.
struct Round<'a> {
    snapshot: &'a Snapshot,
    now: Moment,
    groups: Vec<GroupView<'a>>,
    actions: Vec<Action>,
}

struct GroupView<'a> {
    group: &'a Group,
    census: Census,
    template: Option<Machinery>,
}

impl Round<'_> {
    fn announce(&mut self, notice: Notice) {
        self.actions.push(Action::Announce(None, notice));
    }

    fn announce_about(&mut self, object: &impl kube::Resource<DynamicType = ()>, notice: Notice) {
        self.actions.push(Action::Announce(Some(Box::new(object.object_ref(&()))), notice));
    }
}

impl Planner {
    pub fn new(settings: Settings, faults: Faults, log: Log) -> Self {
        Self {
            settings,
            faults,
            log,
            ages: Ages::default(),
            provisioning: HashMap::new(),
            templates: HashMap::new(),
            shrinking: scale_down::Shrinking::default(),
        }
    }

    pub fn plan(&mut self, snapshot: &Snapshot, now: Moment) -> Plan {
        self.ages.begin_loop();
        let groups = snapshot.groups.iter().map(|group| GroupView {
            group,
            census: self.take_census(snapshot, group, now),
            template: self.template(snapshot, group),
        });
        let mut round = Round { snapshot, now, groups: groups.collect(), actions: Vec::new() };
        let counts = census::cluster_counts(&round);
        let is_healthy = self.is_healthy(counts.unready, counts.registered());

        // A loop resizes each group at most once, so every decision rests on a true size.
        let has_resized = self.follow_provisioning(&mut round);
        if !is_healthy {
            self.log.warn("Cluster is not ready for autoscaling");
            round.announce(Notice::warning("ClusterUnhealthy", "Cluster is unhealthy".to_owned()));
            self.shrinking.forget_candidates();
        } else if !has_resized {
            let (nodes, pending) = self.place_pending(&round);
            if !self.scale_up(&mut round, pending) {
                self.scale_down(&mut round, nodes);
            }
        }
        Plan { status: self.status(&round, counts, is_healthy), actions: round.actions }
    }

    /// Tells the planner that one of its actions could not be carried out.
    pub fn note_failure(&mut self, action: &Action, error: &str, now: Moment) {
        match action {
            Action::Grow { group, .. } => self.back_off(group, "cloudProviderError", error, now),
            Action::Remove { .. } => self.shrinking.last_failure = Some(now),
            _ => {}
        }
    }

    fn is_healthy(&self, unready: usize, total: usize) -> bool {
        unready <= self.settings.ok_total_unready_count
            || unready as f64 <= total as f64 * self.settings.max_total_unready_percentage / 100.0
    }

    fn is_group_healthy(&self, view: &GroupView<'_>) -> bool {
        let counts = view.census.counts;
        self.is_healthy(counts.unready + counts.long_unregistered, view.group.target as usize)
    }

    fn status(&self, round: &Round<'_>, counts: NodeCounts, is_healthy: bool) -> Status {
        use super::status::{GroupStatus, ScaleUp, Section};
        let groups: Vec<_> = (round.groups.iter())
            .map(|view| {
                let provisioning = self.provisioning.get(&view.group.id);
                let section = Section {
                    is_healthy: self.is_group_healthy(view),
                    counts: view.census.counts,
                    scale_up: provisioning.map_or(ScaleUp::NoActivity, |p| p.status(round.now)),
                    candidates: self.shrinking.candidates_in(view.group),
                };
                let Group { id, min, max, target, .. } = view.group;
                GroupStatus { name: id.clone(), min: *min, max: *max, target: *target, section }
            })
            .collect();
        let is_growing = groups.iter().any(|group| group.section.scale_up == ScaleUp::InProgress);
        let scale_up = if is_growing { ScaleUp::InProgress } else { ScaleUp::NoActivity };
        let candidates = groups.iter().map(|group| group.section.candidates).sum();
        Status { cluster: Section { is_healthy, counts, scale_up, candidates }, groups }
    }
}
