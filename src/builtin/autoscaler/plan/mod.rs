//! The autoscaler's decisions. The planner turns a snapshot, the time and its state from earlier
//! loops into a plan, with no I/O.
//!
//! [`Planner::plan`] calls the stages of a loop in order, and each stage has its own file.

mod action;
mod ages;
mod balance;
mod census;
mod cooldown;
mod drain;
mod equipment;
mod estimate;
mod expander;
mod explain;
mod limits;
mod pending;
mod proactive;
mod provisioning;
mod quotas;
mod removal;
mod report;
mod salvo;
mod scale_down;
mod scale_up;
mod spreading;
mod templates;
#[cfg(test)]
mod tests;
mod utilization;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rand::{SeedableRng, rngs::StdRng};

pub use self::{
    action::{Action, Growth, Mark, Removal},
    census::NodeCounts,
    report::LoopStats,
};
use self::{
    ages::Ages,
    census::Census,
    cooldown::Cooldowns,
    limits::Limits,
    provisioning::Provisioning,
    quotas::Quotas,
    removal::Budgets,
    scale_down::ScaleDownState,
    templates::{CachedSample, Template},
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
    k8s::{names::taint::TO_BE_DELETED, object::Object},
    time::Moment,
};

/// The outcome of one loop: the actions to perform in order, and the status and metrics to publish.
pub struct Plan {
    pub actions: Vec<Action>,
    pub status: Status,
    pub stats: LoopStats,
}

/// Makes one plan in each loop, and holds the state that lasts from loop to loop.
pub struct Planner {
    settings: Settings,
    faults: Faults,
    log: Log,
    ages: Ages,
    /// The state of each group's scale-ups, keyed by group id.
    provisioning: HashMap<String, Provisioning>,
    /// The working node last sampled from each group, keyed by group id.
    samples: HashMap<String, CachedSample>,
    scale_down_state: ScaleDownState,
    cooldowns: Cooldowns,
    /// The error code of each scale-up that has failed since the last plan.
    failed_scale_ups: Vec<&'static str>,
    /// The generator for the random expander. Its seed is fixed, so that a scenario is repeatable.
    rng: StdRng,
}

/// The working state of one loop: what it knows, and what it has decided so far.
struct Round<'a> {
    snapshot: &'a Snapshot,
    now: Moment,
    groups: Vec<GroupView<'a>>,
    /// The cluster as it will be after the decisions made so far.
    simulation: Simulation<'a>,
    limits: Limits,
    quotas: Quotas<'a>,
    budgets: Budgets<'a>,
    /// Whether all pods that need a scale-up are new in this loop. More may follow, so this loop
    /// neither scales up for them nor starts a drain.
    is_amid_burst: bool,
    actions: Vec<Action>,
}

/// A node group, with what the current loop has worked out about it.
struct GroupView<'a> {
    group: &'a Group,
    census: Census,
    /// The group's next node. `None` if neither a node nor the provider describes it.
    template: Option<Arc<Template>>,
    /// Whether this loop has resized the group. A loop does so at most once, so that every decision
    /// is based on the group's true size.
    is_resized: bool,
    /// How many more nodes can be removed before the group reaches its minimum size.
    removable_nodes: usize,
}

impl Planner {
    pub fn new(settings: Settings, faults: Faults, log: Log) -> Self {
        Self {
            settings,
            faults,
            log,
            ages: Ages::default(),
            provisioning: HashMap::new(),
            samples: HashMap::new(),
            scale_down_state: ScaleDownState::default(),
            cooldowns: Cooldowns::default(),
            failed_scale_ups: Vec::new(),
            rng: StdRng::seed_from_u64(0),
        }
    }

    pub fn plan(&mut self, snapshot: &Snapshot, now: Moment) -> Plan {
        let mut round = self.begin(snapshot, now);
        let counts = self.count_cluster(&round);
        let is_healthy = self.is_healthy(counts.unready, counts.registered());

        self.follow_provisioning(&mut round);
        let waiting = self.place_pending(&mut round);
        if is_healthy {
            self.scale_up(&mut round, waiting);
            self.restore_minimums(&mut round);
        } else {
            self.log.warn("Cluster is not ready for autoscaling");
            round.announce(Notice::warning("ClusterUnhealthy", "Cluster is unhealthy"));
        }
        self.follow_drains(&mut round);
        self.scale_down(&mut round, is_healthy);
        for why in round.simulation.undecided() {
            self.log.error(format_args!("Some pods are taken not to fit where they may: {why}"));
        }

        let (status, stats) = (self.status(&round, counts, is_healthy), self.stats(&round));
        Plan { actions: round.actions, status, stats }
    }

    /// Tells the planner that one of its actions could not be carried out.
    pub fn note_failure(&mut self, action: &Action, error: &str, now: Moment) {
        match action {
            Action::Grow(Growth { group, from, to, .. }) => {
                self.provisioning.entry(group.clone()).or_default().note_refused_growth(*from, *to);
                self.back_off(group, "cloudProviderError", error, now);
            }
            Action::Remove { group, instances }
                if instances.iter().any(|(_, removal)| *removal != Removal::Unregistered) =>
            {
                self.cooldowns.note_failure(group, now);
            }
            Action::Remove { group, .. } | Action::LowerTarget { group, .. } => {
                let until = now + self.settings.initial_node_group_backoff_duration;
                self.provisioning.entry(group.clone()).or_default().pause_clean_up(until);
            }
            Action::Mark(node, Mark::Leaving { .. }) => {
                if let Some(drain) = self.scale_down_state.drains.get(node.id()) {
                    self.cooldowns.note_failure(&drain.group, now);
                }
            }
            _ => {}
        }
    }

    fn begin<'a>(&mut self, snapshot: &'a Snapshot, now: Moment) -> Round<'a> {
        self.ages.begin_loop(snapshot, now);
        // Forget groups that are gone, so that a new group with the same name starts afresh.
        let ids: HashSet<_> = snapshot.groups.iter().map(|group| &group.id).collect();
        self.samples.retain(|id, _| ids.contains(id));
        self.provisioning.retain(|id, _| ids.contains(id));

        let groups = snapshot.groups.iter().map(|group| GroupView {
            group,
            census: self.take_census(snapshot, group, now),
            template: self.template(snapshot, group).map(Arc::new),
            is_resized: false,
            removable_nodes: (group.target as usize)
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

    /// Builds the simulation of the cluster's current nodes and pods.
    fn simulate<'a>(&self, snapshot: &'a Snapshot, groups: &[GroupView<'_>]) -> Simulation<'a> {
        let mut simulation = Simulation::new(&snapshot.context);
        for node in &snapshot.nodes {
            let pods = node.pods.iter().filter(|pod| !self.is_expendable(pod));
            let shapes = pods.map(|pod| pod.shape.clone());
            let id = simulation.add(SimulatedNode::new(
                node.info.shape.clone(),
                node.equipment.clone(),
                shapes,
            ));
            if !self.is_working(node) || node.info.shape.has_taint(TO_BE_DELETED) {
                simulation.close(id);
            }
        }
        for census in groups.iter().map(|view| &view.census) {
            census.deleting.iter().for_each(|node| simulation.close(*node));
            // Starting nodes count as upcoming, so `place_pending` adds template nodes for them.
            census.starting.iter().for_each(|node| simulation.remove(*node));
        }
        simulation
    }

    /// Whether the pod's priority is below the cutoff. Such a pod causes no scale-up and blocks no
    /// scale-down. The simulation leaves it out, since other pods preempt it.
    fn is_expendable(&self, pod: &PodInfo) -> bool {
        pod.shape.priority < self.settings.expendable_pods_priority_cutoff
    }
}

impl Round<'_> {
    /// Plans an event on the status ConfigMap.
    fn announce(&mut self, notice: Notice) {
        self.actions.push(Action::Announce(None, notice));
    }

    /// Plans an event on `object`.
    fn announce_about(&mut self, object: &impl kube::Resource<DynamicType = ()>, notice: Notice) {
        self.actions.push(Action::Announce(Some(Box::new(object.object_ref(&()))), notice));
    }
}
