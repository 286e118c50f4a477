//! Scales up node groups for the pending pods that fit on no node.

use std::sync::Arc;

use super::{
    Action, GroupView, Growth, Planner, Round, balance,
    estimate::{self, Estimate},
    pending::Batch,
    templates::Template,
};
use crate::builtin::{
    Fault,
    autoscaler::{
        digest::PodInfo,
        fit::{FilterFailure, FitResult},
        group::Group,
    },
    events::Notice,
};

/// A group that may grow.
#[derive(Clone)]
pub struct Candidate<'a> {
    /// The group's index in `Round::groups`.
    index: usize,
    pub group: &'a Group,
    pub template: Arc<Template>,
    /// Whether a pod of each waiting batch fits on a new node, in the order of the batches.
    pub verdicts: Arc<[FitResult]>,
}

/// A possible scale-up that would help some of the pods, for the expanders to choose from.
pub struct ExpansionOption<'a> {
    /// The group that the estimate is for, then the similar groups that share the new nodes.
    pub groups: Vec<Candidate<'a>>,
    pub estimate: Estimate,
}

/// A scale-up that is in the plan.
pub struct PlannedScaleUp<'a> {
    /// Each group that grows, with its new size.
    pub sizes: Vec<(Candidate<'a>, u32)>,
    /// The pods that it helps.
    pub pods: Vec<Arc<PodInfo>>,
}

/// A group that may grow, or the reason why it may not.
pub type Screened<'a> = Result<Candidate<'a>, String>;

impl Planner {
    /// Plans the best scale-up for the `waiting` pods, and explains to those that no group can
    /// help.
    pub(super) fn scale_up(&mut self, round: &mut Round<'_>, waiting: Vec<Batch>) {
        if waiting.is_empty() {
            return;
        }
        self.log_waiting(round, &waiting);
        if round.limits.nodes_left == 0 {
            let message =
                format!("Max total nodes in cluster reached: {}", self.settings.max_nodes_total);
            self.log.warn(&message);
            if self.faults.has(Fault::NodeLimitUnannounced) {
                return;
            }
            round.announce(Notice::warning("MaxNodesTotalReached", message));
            waiting.iter().for_each(|batch| {
                round.announce_no_scale_up(batch, "max total nodes in cluster reached")
            });
            return;
        }

        let screened = self.screen_all(round, &waiting);
        round.announce_unhelped_pods(&waiting, &screened);
        if let Some(first) = self.grow_best(round, screened, &waiting)
            && self.settings.salvo_scale_up
        {
            self.continue_salvo(round, first, waiting);
        }
    }

    pub(super) fn screen_all<'a>(
        &self,
        round: &mut Round<'a>,
        waiting: &[Batch],
    ) -> Vec<Screened<'a>> {
        (0..round.groups.len()).map(|index| self.screen(round, index, waiting)).collect()
    }

    /// Plans the scale-up that the expanders prefer. Returns `None` if no group grows.
    pub(super) fn grow_best<'a>(
        &mut self,
        round: &mut Round<'a>,
        screened: Vec<Screened<'a>>,
        waiting: &[Batch],
    ) -> Option<PlannedScaleUp<'a>> {
        let candidates: Vec<_> = screened.into_iter().flatten().collect();
        let options = candidates
            .iter()
            .filter_map(|own| self.expansion_option(round, own, &candidates, waiting));
        let options = options.collect();
        let Some(mut best) = self.choose(round, options) else {
            self.log.info(1, "No expansion options");
            return None;
        };

        let mut growing = if candidates.len() > 1
            && waiting.iter().any(|batch| batch.shape.has_topology_rules())
        {
            self.spread_out(round, &mut best, &candidates, waiting)
        } else {
            self.share_out(round, &best)
        };
        growing.retain(|(candidate, to)| *to > candidate.group.target);
        if growing.is_empty() {
            return None;
        }
        let summary = self.log_choice(&best, &growing);
        for (candidate, to) in &growing {
            self.grow(round, candidate, *to);
        }
        if let Some(Action::Grow(last)) = round.actions.last_mut() {
            let notice =
                Notice::normal("TriggeredScaleUp", format!("pod triggered scale-up: {summary}"));
            let real = best.estimate.pods.iter().filter(|pod| pod.exists());
            last.pod_event = Some((real.cloned().collect(), notice));
        }
        Some(PlannedScaleUp { sizes: growing, pods: best.estimate.pods })
    }

    /// Splits the option's nodes among its groups, and returns each group with its new size.
    fn share_out<'a>(
        &self,
        round: &Round<'_>,
        option: &ExpansionOption<'a>,
    ) -> Vec<(Candidate<'a>, u32)> {
        let groups: Vec<_> = option.groups.iter().map(|candidate| candidate.group).collect();
        let mut quotas = round.quotas.clone();
        let claim = |index: usize| {
            self.faults.has(Fault::BalancingIgnoresQuotas)
                || quotas.claim(&option.groups[index].template.shape)
        };
        option
            .groups
            .iter()
            .cloned()
            .zip(balance::share(&groups, option.estimate.nodes, claim))
            .collect()
    }

    /// Grows the groups that are below their minimum, if `--enforce-node-group-min-size` is set.
    pub(super) fn restore_minimums(&mut self, round: &mut Round<'_>) {
        for index in 0..round.groups.len() {
            let GroupView { group, is_resized, .. } = round.groups[index];
            if self.settings.enforce_node_group_min_size
                && group.target < group.min
                && !is_resized
                && let Ok(candidate) = self.screen(round, index, &[])
                && let node = &candidate.template.shape
                && let room @ 1.. = round.limits.room_for(node).min(round.quotas.room_for(node))
            {
                let to = group.target + room.min((group.min - group.target) as usize) as u32;
                self.log.info(
                    1,
                    format_args!("Node group {} is below its minimum of {}", group.id, group.min),
                );
                self.grow(round, &candidate, to);
            }
        }
    }

    fn grow(
        &mut self,
        round: &mut Round<'_>,
        Candidate { index, group, template, .. }: &Candidate<'_>,
        to: u32,
    ) {
        let provisioning = self.provisioning.entry(group.id.clone()).or_default();
        provisioning.note_growth(
            &round.groups[*index].census,
            (to - group.target) as usize,
            round.now,
        );
        round.groups[*index].is_resized = true;
        round.limits.add(&template.shape, (to - group.target) as usize);
        round.quotas.add(&template.shape, (to - group.target) as usize);
        round.actions.push(Action::Grow(Growth {
            group: group.id.clone(),
            from: group.target,
            to,
            max: group.max,
            pod_event: None,
        }));
    }

    /// Checks whether the group at `index` may grow, and if so which batches fit on its new nodes.
    fn screen<'a>(&self, round: &mut Round<'a>, index: usize, waiting: &[Batch]) -> Screened<'a> {
        let view = &round.groups[index];
        let (group, id) = (view.group, &view.group.id);
        if self
            .provisioning
            .get(id)
            .is_some_and(|provisioning| provisioning.is_backed_off(round.now))
        {
            self.log.warn(format_args!("Node group {id} is not ready for scaleup - backoff"));
            return Err("in backoff after failed scale-up".to_owned());
        }
        if !self.is_group_healthy(view) {
            self.log.warn(format_args!("Node group {id} is not ready for scaleup - unhealthy"));
            return Err("not ready for scale-up".to_owned());
        }
        if view.is_resized {
            self.log.info(4, format_args!("Skipping node group {id} - it is being resized"));
            return Err("not ready for scale-up".to_owned());
        }
        if group.target >= group.max {
            self.log.info(4, format_args!("Skipping node group {id} - max size reached"));
            return Err("max node group size reached".to_owned());
        }
        let Some(template) = view.template.clone() else {
            self.log.error(format_args!("No node info for: {id}"));
            return Err("not ready for scale-up".to_owned());
        };
        if let Some(names) = round.limits.exceeded_by(&template.shape) {
            self.log.info(
                4,
                format_args!("Skipping node group {id}; maximal limit exceeded for [{names}]"),
            );
            return Err(format!("max cluster {names} limit reached"));
        }
        if let Some(quota) = round.quotas.exceeded_by(&template.shape) {
            self.log.info(4, format_args!("Skipping node group {id}; it would exceed {quota}"));
            return Err(format!("exceeded quota: {quota}"));
        }
        let verdicts = round.simulation.dry_run(|simulation| {
            let node = simulation.add(template.node(simulation.next_id()));
            waiting.iter().map(|batch| simulation.check_fit(&batch.shape, node)).collect()
        });
        Ok(Candidate { index, group, template, verdicts })
    }

    /// Estimates a scale-up of `own`, shared with the similar groups among `all` if balancing is
    /// on. Returns `None` if it would add no node.
    fn expansion_option<'a>(
        &self,
        round: &mut Round<'_>,
        own: &Candidate<'a>,
        all: &[Candidate<'a>],
        waiting: &[Batch],
    ) -> Option<ExpansionOption<'a>> {
        self.log_filter_failures(own, waiting);
        let fitting = waiting.iter().zip(&*own.verdicts).filter(|(_, verdict)| verdict.is_ok());
        let fitting: Vec<_> = fitting.map(|(batch, _)| batch).collect();
        if fitting.is_empty() {
            self.log.info(4, format_args!("No pod can fit to {}", own.group.id));
            return None;
        }

        let groups = self.similar_groups(own, all);
        let headroom = |c: &Candidate<'_>| {
            round.quotas.room_for(&c.template.shape).min((c.group.max - c.group.target) as usize)
        };
        let headroom = groups.iter().map(headroom).sum();
        let rooms = groups.iter().map(|c| round.limits.room_for(&c.template.shape));
        let limit = rooms.chain([self.nodes_at_once()]).fold(headroom, usize::min);

        let estimate = estimate::pack(&mut round.simulation, fitting, &own.template, limit);
        (estimate.nodes > 0).then_some(ExpansionOption { groups, estimate })
    }

    /// The most nodes that one scale-up may add.
    pub(super) fn nodes_at_once(&self) -> usize {
        match self.settings.max_nodes_per_scaleup {
            0 => usize::MAX,
            most => most as usize,
        }
    }

    /// `own`, and then the groups among `all` that share its scale-ups if balancing is on.
    pub(super) fn similar_groups<'a>(
        &self,
        own: &Candidate<'a>,
        all: &[Candidate<'a>],
    ) -> Vec<Candidate<'a>> {
        let balances = self.settings.balance_similar_node_groups;
        let others = all.iter().filter(|other| balances && other.index != own.index);
        let similar = others.filter(|other| self.can_share(own, other));
        [own].into_iter().chain(similar).cloned().collect()
    }

    /// Whether a scale-up of `own` may be split with `other`: their templates are similar, and
    /// every pod that fits the first also fits the second, or will once the other domains of its
    /// spread have caught up.
    fn can_share(&self, own: &Candidate<'_>, other: &Candidate<'_>) -> bool {
        let (a, b) = (&own.template, &other.template);
        if let Some(why) = balance::difference(&self.settings, &self.faults, &a.node(0), &b.node(0))
        {
            let (a, b) = (&a.shape.name, &b.shape.name);
            self.log.info(3, format_args!("nodes {a} and {b} are not similar, {why}"));
            return false;
        }
        let mut verdicts = own.verdicts.iter().zip(&*other.verdicts);
        verdicts.all(|(own, other)| {
            own.is_err() || matches!(other, Ok(()) | Err(FilterFailure::Spread))
        })
    }
}
