//! Growing groups for the pods that fit nowhere.

use std::collections::BTreeMap;

use super::{
    Action, GroupView, Planner, Round, balance,
    estimate::{self, Estimate},
};
use crate::{
    api::{object::Object, pod::PodExt},
    builtin::{
        Fault,
        autoscaler::{
            fit,
            snapshot::{Group, Machinery, PodInfo},
        },
        events::Notice,
    },
    clock::Moment,
};

/// A group that may grow.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    group: &'a Group,
    template: &'a Machinery,
}

/// A way to help some of the pods.
struct Offer<'a> {
    /// The group that was estimated, then the similar ones that share the nodes.
    groups: Vec<&'a Group>,
    estimate: Estimate,
}

impl Planner {
    /// Gives pending pods the room that is free or on its way. Returns the existing nodes with
    /// those pods on them, and the pods that are left and have waited long enough.
    pub(super) fn place_pending(&mut self, round: &Round<'_>) -> (Vec<Machinery>, Vec<PodInfo>) {
        let open = round.snapshot.nodes.values().filter(|node| node.takes_pods());
        let mut nodes: Vec<_> = open.map(|node| node.machinery.clone()).collect();
        let mut upcoming = Vec::new();
        for view in &round.groups {
            upcoming.extend(view.template.iter().cycle().take(view.census.upcoming()).cloned());
        }

        let mut pending = round.snapshot.pending.clone();
        pending.retain(|pod| {
            pod.priority() >= self.settings.expendable_pods_priority_cutoff && !pod.pod.is_daemon()
        });
        pending.sort_by_key(|pod| std::cmp::Reverse(pod.priority()));
        let (mut left, mut placed, mut oldest) = (Vec::new(), 0, round.now);
        for pod in pending {
            let first_seen = self.ages.first_seen(pod.pod.id(), round.now);
            if let Some(node) = fit::first_fit(&pod, nodes.iter_mut().chain(&mut upcoming)) {
                self.log.info(4, format!("Pod {} can be moved to {}", pod.pod.key(), node.name));
                placed += 1;
            } else if round.now >= first_seen + self.settings.new_pod_scale_up_delay {
                oldest = oldest.min(first_seen);
                left.push(pod);
            }
        }
        if placed > 0 {
            self.log.info(2, "Schedulable pods present");
        }
        if left.is_empty() {
            self.log.info(1, "No unschedulable pods");
        } else if oldest == round.now {
            // The rest of a burst is probably on its way.
            self.log.info(1, "Unschedulable pods are very new, waiting one iteration for more");
            left.clear();
        }
        (nodes, left)
    }

    /// Returns whether any group is to grow.
    pub(super) fn scale_up(&mut self, round: &mut Round<'_>, pods: Vec<PodInfo>) -> bool {
        if pods.is_empty() {
            return false;
        }
        pods.iter()
            .for_each(|pod| self.log.info(1, format!("Pod {} is unschedulable", pod.pod.key())));
        let upcoming: usize = round.groups.iter().map(|view| view.census.upcoming()).sum();
        self.log.info(4, format!("Upcoming {upcoming} nodes"));
        let room = match self.settings.max_nodes_total as usize {
            0 => usize::MAX,
            limit => limit.saturating_sub(round.snapshot.nodes.len() + upcoming),
        };
        if room == 0 {
            let message =
                format!("Max total nodes in cluster reached: {}", self.settings.max_nodes_total);
            self.log.info(1, &message);
            round.announce(Notice::warning("MaxNodesTotalReached", message));
            return false;
        }

        let screened: Vec<_> =
            round.groups.iter().map(|view| self.screen(view, round.now)).collect();
        let candidates: Vec<_> = screened.iter().copied().flatten().collect();
        let offers = candidates
            .iter()
            .filter_map(|candidate| self.offer(*candidate, &candidates, &pods, room));
        let best = offers
            .min_by(|a, b| estimate::compare(&self.settings.expander, &a.estimate, &b.estimate));
        let Some(best) = best else {
            self.log.info(1, "No expansion options");
            let notices: Vec<_> = pods.iter().map(|pod| refusal(pod, &screened)).collect();
            pods.iter()
                .zip(notices)
                .for_each(|(pod, notice)| round.announce_about(&*pod.pod, notice));
            return false;
        };

        let sizes = balance::share(&best.groups, best.estimate.nodes);
        let growing: Vec<_> = best
            .groups
            .iter()
            .copied()
            .zip(sizes)
            .filter(|(group, to)| *to > group.target)
            .collect();
        let summary = self.explain(&best, &growing);
        let mut actions = Vec::new();
        for (group, to) in growing {
            self.provisioning.entry(group.id.clone()).or_default().note_request(round.now);
            actions.push(Action::Grow {
                group: group.id.clone(),
                from: group.target,
                to,
                max: group.max,
            });
        }
        self.shrinking.last_scale_up = Some(round.now);
        let helped = best.estimate.pods;
        round.actions.extend(actions);
        for pod in helped {
            round.announce_about(
                &*pod.pod,
                Notice::normal("TriggeredScaleUp", format!("pod triggered scale-up: {summary}")),
            );
        }
        true
    }

    /// The group as a candidate, or why it is none.
    fn screen<'a>(
        &self,
        view: &'a GroupView<'_>,
        now: Moment,
    ) -> Result<Candidate<'a>, &'static str> {
        let (group, id) = (view.group, &view.group.id);
        if self.provisioning.get(id).is_some_and(|provisioning| provisioning.is_backed_off(now)) {
            self.log.warn(format!("Node group {id} is not ready for scaleup - backoff"));
            Err("in backoff after failed scale-up")
        } else if !self.is_group_healthy(view) {
            self.log.warn(format!("Node group {id} is not ready for scaleup - unhealthy"));
            Err("not ready for scale-up")
        } else if group.target >= group.max {
            self.log.info(4, format!("Skipping node group {id} - max size reached"));
            Err("max node group size reached")
        } else if let Some(template) = &view.template {
            Ok(Candidate { group, template })
        } else {
            self.log.error(format!("No node info for: {id}"));
            Err("not ready for scale-up")
        }
    }

    fn offer<'a>(
        &self,
        own: Candidate<'a>,
        all: &[Candidate<'a>],
        pods: &[PodInfo],
        room: usize,
    ) -> Option<Offer<'a>> {
        let id = &own.group.id;
        let mut fitting = pods.to_vec();
        fitting.retain(|pod| {
            let obstacle = fit::obstacle(pod, own.template);
            if let Some(why) = &obstacle {
                self.log.info(
                    2,
                    format!(
                        "Pod {} can't be scheduled on {id}, predicate checking error: {why}",
                        pod.pod.key()
                    ),
                );
            }
            obstacle.is_none()
        });
        if fitting.is_empty() {
            self.log.info(4, format!("No pod can fit to {id}"));
            return None;
        }

        let is_similar = |other: &&Candidate<'_>| {
            let difference = balance::difference(&self.settings, own.template, other.template);
            if let Some(why) = difference {
                self.log.info(
                    3,
                    format!(
                        "nodes {} and {} are not similar, {why}",
                        own.template.name, other.template.name
                    ),
                );
            }
            difference.is_none()
                && fitting.iter().all(|pod| fit::obstacle(pod, other.template).is_none())
        };
        let others = all
            .iter()
            .filter(|other| self.settings.balance_similar_node_groups && other.group.id != *id);
        let groups: Vec<_> =
            [&own].into_iter().chain(others.filter(is_similar)).map(|c| c.group).collect();
        let headroom: usize = groups.iter().map(|group| (group.max - group.target) as usize).sum();
        Some(Offer { groups, estimate: estimate::pack(fitting, own.template, headroom.min(room)) })
    }

    /// Logs the decision, and returns it in upstream's short form.
    fn explain(&self, offer: &Offer<'_>, growing: &[(&Group, u32)]) -> String {
        let considered: Vec<_> = offer.groups.iter().map(|group| group.id.as_str()).collect();
        let mut credited: Vec<_> = growing.iter().map(|(group, _)| group.id.as_str()).collect();
        if self.faults.has(Fault::EstimateNamesOneGroup) {
            credited = considered[..1].to_vec();
        }
        let credited = match credited[..] {
            [only] => only.to_owned(),
            _ => format!("{{{}}}", credited.join(", ")),
        };
        self.log.info(1, format!("Best option to resize: {credited}"));
        self.log.info(1, format!("Estimated {} nodes needed in {credited}", offer.estimate.nodes));
        if let [_, similar @ ..] = &considered[..]
            && !similar.is_empty()
        {
            self.log.info(
                2,
                format!("Found {} similar node groups: [{}]", similar.len(), similar.join(" ")),
            );
            self.log.info(
                1,
                format!(
                    "Splitting scale-up between {} similar node groups: {{{}}}",
                    considered.len(),
                    considered.join(", ")
                ),
            );
        } else if self.settings.balance_similar_node_groups {
            self.log.info(2, "No similar node groups found");
        }
        let steps = growing.iter().map(|(group, to)| {
            format!("{{{} {}->{to} (max: {})}}", group.id, group.target, group.max)
        });
        let summary = format!("[{}]", steps.collect::<Vec<_>>().join(" "));
        self.log.info(1, format!("Final scale-up plan: {summary}"));
        summary
    }
}

/// Tells a pod's owner why each group is no help.
fn refusal(pod: &PodInfo, groups: &[Result<Candidate<'_>, &'static str>]) -> Notice {
    let mut reasons = BTreeMap::<String, usize>::new();
    for group in groups {
        let reason =
            group.map_or_else(|why| Some(why.to_owned()), |c| fit::obstacle(pod, c.template));
        reason.into_iter().for_each(|reason| *reasons.entry(reason).or_default() += 1);
    }
    let reasons: Vec<_> =
        reasons.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    Notice::normal(
        "NotTriggerScaleUp",
        format!("pod didn't trigger scale-up: {}", reasons.join(", ")),
    )
}
