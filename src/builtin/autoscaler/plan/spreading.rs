//! Scale-ups for pods whose spread or affinity rules tie the groups together.
//!
//! A pod that spreads over zones fits on a new node of one zone only while the other zones keep up.
//! An estimate for one group therefore stops after a node or two. Here the chosen group is joined
//! by others, and the pods are packed onto all of them together.

use std::sync::Arc;

use super::{
    Planner, Round, estimate,
    limits::Limits,
    pending::Batch,
    quotas::Quotas,
    scale_up::{Candidate, ExpansionOption},
};
use crate::builtin::autoscaler::{digest::PodInfo, fit::Simulation};

/// The groups that grow together, and what they may still add.
#[derive(Clone)]
struct Team<'a> {
    members: Vec<Member<'a>>,
    limits: Limits,
    quotas: Quotas<'a>,
    /// How many more nodes this one scale-up may add.
    nodes_left: usize,
}

#[derive(Clone)]
struct Member<'a> {
    candidate: Candidate<'a>,
    /// How many choices of the expanders came before the one that brought this group in.
    rank: usize,
    size: u32,
}

impl<'a> Team<'a> {
    fn has(&self, candidate: &Candidate<'_>) -> bool {
        self.members.iter().any(|member| member.candidate.group.id == candidate.group.id)
    }

    fn admit(&mut self, groups: &[Candidate<'a>]) {
        let rank = self.members.last().map_or(0, |last| last.rank + 1);
        let member =
            |own: &Candidate<'a>| Member { candidate: own.clone(), rank, size: own.group.target };
        self.members.extend(groups.iter().map(member));
    }

    /// How many nodes the group may add, if it has this size.
    fn room_for(&self, Candidate { group, template, .. }: &Candidate<'_>, size: u32) -> usize {
        let rooms = [self.limits.room_for(&template.shape), self.quotas.room_for(&template.shape)];
        rooms.into_iter().fold(self.nodes_left.min((group.max - size) as usize), usize::min)
    }

    /// Places the pods in the simulation, adding nodes as needed. Returns the pods that were placed,
    /// and those with topology rules that were not.
    fn pack(
        &mut self,
        simulation: &mut Simulation<'_>,
        batches: &[&Batch],
    ) -> (Vec<Arc<PodInfo>>, Vec<Batch>) {
        let (first_new, mut placed, mut stuck) = (simulation.next_id(), Vec::new(), Vec::new());
        for batch @ Batch { shape, pods } in batches {
            let first = if shape.depends_on_other_pods() { 0 } else { first_new };
            let mut place =
                || simulation.place(shape, first).is_some() || self.add_node(simulation, batch);
            let (fitting, rest) = pods.split_at(pods.iter().take_while(|_| place()).count());
            placed.extend_from_slice(fitting);
            if shape.has_topology_rules() && !rest.is_empty() {
                stuck.push(Batch { shape: shape.clone(), pods: rest.to_vec() });
            }
        }
        (placed, stuck)
    }

    /// Places a pod of the batch on a new node of the best-ranked group that suits it, and among
    /// those of the smallest. Only topology rules earn a pod a node outside the first choice.
    fn add_node(&mut self, simulation: &mut Simulation<'_>, Batch { shape, .. }: &Batch) -> bool {
        let mut order: Vec<_> = self.members.iter().enumerate().collect();
        order.retain(|(_, member)| member.rank == 0 || shape.has_topology_rules());
        order.sort_by_key(|(_, member)| (member.rank, member.size));
        let found = order.into_iter().find(|(_, Member { candidate, size, .. })| {
            self.room_for(candidate, *size) > 0
                && estimate::place_on_new_node(simulation, shape, &candidate.template)
        });
        let Some((index, _)) = found else { return false };
        let Member { candidate, size, .. } = &mut self.members[index];
        self.limits.add(&candidate.template.shape, 1);
        self.quotas.add(&candidate.template.shape, 1);
        (*size, self.nodes_left) = (*size + 1, self.nodes_left - 1);
        true
    }
}

impl Planner {
    /// Packs the pods onto the groups of `best`, and onto as many of the other `candidates` as their
    /// rules need, which the expanders choose one by one. Updates the estimate of `best`, and
    /// returns each group with its new size.
    pub(super) fn spread_out<'a>(
        &mut self,
        round: &mut Round<'a>,
        best: &mut ExpansionOption<'a>,
        candidates: &[Candidate<'a>],
        waiting: &[Batch],
    ) -> Vec<(Candidate<'a>, u32)> {
        let mut batches: Vec<_> = waiting.iter().collect();
        batches
            .sort_by(|a, b| estimate::packing_order(&a.shape, &b.shape, &best.groups[0].template));
        let (limits, quotas) = (round.limits.clone(), round.quotas.clone());
        let mut team =
            Team { members: Vec::new(), limits, quotas, nodes_left: self.nodes_at_once() };
        team.admit(&best.groups);
        loop {
            let mut grown = team.clone();
            let (pods, options) = round.simulation.dry_run(|simulation| {
                let (pods, stuck) = grown.pack(simulation, &batches);
                let others: Vec<_> =
                    candidates.iter().filter(|it| !team.has(it)).cloned().collect();
                let options = others.iter().filter_map(|own| {
                    let room = grown.room_for(own, own.group.target);
                    let estimate =
                        estimate::pack(simulation, stuck.iter().collect(), &own.template, room);
                    let groups = (estimate.nodes > 0).then(|| self.similar_groups(own, &others))?;
                    Some(ExpansionOption { groups, estimate })
                });
                (pods, options.collect())
            });
            let Some(next) = self.choose(round, options) else {
                (best.estimate.nodes, best.estimate.pods) =
                    (team.nodes_left - grown.nodes_left, pods);
                return grown.members.into_iter().map(|it| (it.candidate, it.size)).collect();
            };
            team.admit(&next.groups);
        }
    }
}
