//! The autoscaler's decisions: from a snapshot, a time and what it remembers, to a plan. No I/O.
//!
//! [`Planner::plan`] names the stages of a loop, and each has a file.

mod action;
mod ages;
mod balance;
mod census;
mod drain;
mod estimate;
mod expander;
mod explain;
mod limits;
mod pending;
mod provisioning;
mod quotas;
mod removal;
mod report;
mod scale_down;
mod scale_up;
mod templates;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rand::{SeedableRng, rngs::StdRng};

pub use self::{
    action::{Action, Growth, Mark, Removal},
    census::NodeCounts,
    report::Figures,
};
use self::{
    ages::Ages,
    census::Census,
    limits::Limits,
    provisioning::Provisioning,
    quotas::Quotas,
    removal::Budgets,
    scale_down::Shrinking,
    templates::{Remembered, Template},
};
use super::{
    Settings,
    digest::PodInfo,
    fit::{SimulatedNode, Simulation},
    group::Group,
    snapshot::Snapshot,
    status::Status,
};
use crate::{
    builtin::{Faults, Log, events::Notice},
    k8s::names::taint::TO_BE_DELETED,
    time::Moment,
};

pub struct Plan {
    pub actions: Vec<Action>,
    pub status: Status,
    pub figures: Figures,
}

pub struct Planner {
    settings: Settings,
    faults: Faults,
    log: Log,
    ages: Ages,
    /// Both by group.
    provisioning: HashMap<String, Provisioning>,
    models: HashMap<String, Remembered>,
    shrinking: Shrinking,
    /// The reasons of those since the last plan.
    failed_scale_ups: Vec<&'static str>,
    /// For the random expander. Its seed is fixed, so that a scenario repeats.
    dice: StdRng,
}

/// What one loop knows and has decided so far.
struct Round<'a> {
    snapshot: &'a Snapshot,
    now: Moment,
    groups: Vec<GroupView<'a>>,
    /// The cluster as it will be.
    simulation: Simulation<'a>,
    limits: Limits,
    quotas: Quotas<'a>,
    budgets: Budgets<'a>,
    /// Pods have only just become unschedulable, and more may follow.
    is_amid_burst: bool,
    actions: Vec<Action>,
}

struct GroupView<'a> {
    group: &'a Group,
    census: Census,
    template: Option<Arc<Template>>,
    /// A loop resizes each group at most once, so that every decision rests on a true size.
    is_resized: bool,
    /// How many more of its nodes may go.
    spare: usize,
}

impl Planner {
    pub fn new(settings: Settings, faults: Faults, log: Log) -> Self {
        Self {
            settings,
            faults,
            log,
            ages: Ages::default(),
            provisioning: HashMap::new(),
            models: HashMap::new(),
            shrinking: Shrinking::default(),
            failed_scale_ups: Vec::new(),
            dice: StdRng::seed_from_u64(0),
        }
    }

    pub fn plan(&mut self, snapshot: &Snapshot, now: Moment) -> Plan {
        let mut round = self.begin(snapshot, now);
        let counts = self.count_cluster(&round);
        let is_healthy = self.is_healthy(counts.unready, counts.registered());

        self.follow_provisioning(&mut round);
        let waiting = self.place_pending(&mut round);
        if is_healthy {
            self.scale_up(&mut round, &waiting);
            self.restore_minimums(&mut round);
        } else {
            self.log.warn("Cluster is not ready for autoscaling");
            round.announce(Notice::warning("ClusterUnhealthy", "Cluster is unhealthy"));
        }
        self.follow_drains(&mut round);
        self.scale_down(&mut round, is_healthy);

        let (status, figures) = (self.status(&round, counts, is_healthy), self.figures(&round));
        Plan { actions: round.actions, status, figures }
    }

    /// Tells the planner that one of its actions could not be carried out.
    pub fn note_failure(&mut self, action: &Action, error: &str, now: Moment) {
        match action {
            Action::Grow(Growth { group, .. }) => {
                self.provisioning.entry(group.clone()).or_default().note_refused_growth();
                self.back_off(group, "cloudProviderError", error, now);
            }
            Action::Remove { instances, .. }
                if instances.iter().any(|(_, removal)| *removal != Removal::Unregistered) =>
            {
                self.shrinking.last_failure = Some(now);
            }
            Action::Remove { group, .. } | Action::LowerTarget { group, .. } => {
                let until = now + self.settings.initial_node_group_backoff_duration;
                self.provisioning.entry(group.clone()).or_default().pause_clean_up(until);
            }
            Action::Mark(_, Mark::Leaving { .. }) => self.shrinking.last_failure = Some(now),
            _ => {}
        }
    }

    fn begin<'a>(&mut self, snapshot: &'a Snapshot, now: Moment) -> Round<'a> {
        self.ages.begin_loop(snapshot, now);
        // A later group of the same name is another group.
        let ids: HashSet<_> = snapshot.groups.iter().map(|group| &group.id).collect();
        self.models.retain(|id, _| ids.contains(id));
        self.provisioning.retain(|id, _| ids.contains(id));

        let groups = snapshot.groups.iter().map(|group| GroupView {
            group,
            census: self.take_census(snapshot, group, now),
            template: self.template(snapshot, group).map(Arc::new),
            is_resized: false,
            spare: (group.target as usize)
                .min(group.members().count())
                .saturating_sub(group.min as usize),
        });
        let groups: Vec<_> = groups.collect();
        Round {
            snapshot,
            now,
            simulation: self.simulate(snapshot, &groups),
            limits: Limits::new(&self.settings, snapshot, &groups),
            quotas: Quotas::new(snapshot, &groups),
            budgets: Budgets::new(&snapshot.budgets),
            groups,
            is_amid_burst: false,
            actions: Vec::new(),
        }
    }

    fn simulate<'a>(&self, snapshot: &'a Snapshot, groups: &[GroupView<'_>]) -> Simulation<'a> {
        let mut simulation = Simulation::new(&snapshot.surroundings);
        for node in &snapshot.nodes {
            let pods = node.pods.iter().filter(|pod| !self.is_expendable(pod));
            let shapes = pods.map(|pod| pod.shape.clone());
            let id = simulation.add(SimulatedNode::new(node.info.machinery.clone(), shapes));
            if !self.is_working(&node.info) || node.info.machinery.has_taint(TO_BE_DELETED) {
                simulation.close(id);
            }
        }
        for census in groups.iter().map(|view| &view.census) {
            census.deleting.iter().for_each(|node| simulation.close(*node));
            // A template stands in for each of these.
            census.starting.iter().for_each(|node| simulation.remove(*node));
        }
        simulation
    }

    /// Such a pod causes no scale-up and keeps no node. Others preempt it, so it takes no room.
    fn is_expendable(&self, pod: &PodInfo) -> bool {
        pod.shape.priority < self.settings.expendable_pods_priority_cutoff
    }
}

impl Round<'_> {
    fn announce(&mut self, notice: Notice) {
        self.actions.push(Action::Announce(None, notice));
    }

    fn announce_about(&mut self, object: &impl kube::Resource<DynamicType = ()>, notice: Notice) {
        self.actions.push(Action::Announce(Some(Box::new(object.object_ref(&()))), notice));
    }
}
