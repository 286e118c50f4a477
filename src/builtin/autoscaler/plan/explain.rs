//! The log lines and pod events that explain a scale-up, in upstream's wording.

use std::collections::BTreeMap;

use super::{
    Planner, Round,
    pending::Batch,
    scale_up::{Candidate, ExpansionOption, Screened},
};
use crate::builtin::{Fault, events::Notice};

/// The most pods that get a log line of the same kind.
const MAX_LOGGED_PODS: usize = 20;

impl Planner {
    pub(super) fn log_waiting(&self, round: &Round<'_>, waiting: &[Batch]) {
        let mut pods = waiting.iter().flat_map(|batch| &batch.pods);
        for pod in pods.by_ref().take(MAX_LOGGED_PODS) {
            self.log.info(1, format_args!("Pod {pod} is unschedulable"));
        }
        if let others @ 1.. = pods.count() {
            self.log.info(1, format_args!("{others} other pods are also unschedulable"));
        }
        let upcoming: usize =
            round.groups.iter().map(|view| self.awaited_nodes(view, round.now)).sum();
        self.log.info(4, format_args!("Upcoming {upcoming} nodes"));
    }

    /// Logs why pods do not fit on a new node of the candidate group, with one line for each batch.
    pub(super) fn log_filter_failures(&self, candidate: &Candidate<'_>, waiting: &[Batch]) {
        let verdicts = waiting.iter().zip(&*candidate.verdicts);
        let misfits =
            verdicts.filter_map(|(batch, verdict)| batch.pods.first().zip(verdict.as_ref().err()));
        for (pod, why) in misfits.take(MAX_LOGGED_PODS) {
            let id = &candidate.group.id;
            self.log.info(
                2,
                format_args!(
                    "Pod {pod} can't be scheduled on {id}, predicate checking error: {why}"
                ),
            );
        }
    }

    /// Logs the chosen option and the new size of each group in `growing`. Returns the summary of
    /// the plan, for use in the pods' events.
    pub(super) fn log_choice(
        &self,
        option: &ExpansionOption<'_>,
        growing: &[(Candidate<'_>, u32)],
    ) -> String {
        let considered: Vec<_> = option.groups.iter().map(|c| c.group.id.as_str()).collect();
        let mut credited: Vec<_> = growing.iter().map(|(c, _)| c.group.id.as_str()).collect();
        if self.faults.has(Fault::EstimateNamesOneGroup) {
            credited = considered[..1].to_vec();
        }
        let credited = match credited[..] {
            [only] => only.to_owned(),
            _ => format!("{{{}}}", credited.join(", ")),
        };
        self.log.info(1, format_args!("Best option to resize: {credited}"));
        self.log.info(
            1,
            format_args!("Estimated {} nodes needed in {credited}", option.estimate.nodes),
        );
        if let count @ 2.. = considered.len() {
            let (similar, all) = (considered[1..].join(" "), considered.join(", "));
            self.log.info(2, format_args!("Found {} similar node groups: [{similar}]", count - 1));
            self.log.info(
                1,
                format_args!("Splitting scale-up between {count} similar node groups: {{{all}}}"),
            );
        } else if self.settings.balance_similar_node_groups {
            self.log.info(2, "No similar node groups found");
        }
        let steps = growing.iter().map(|(Candidate { group, .. }, to)| {
            format!("{{{} {}->{to} (max: {})}}", group.id, group.target, group.max)
        });
        let summary = format!("[{}]", steps.collect::<Vec<_>>().join(" "));
        self.log.info(1, format_args!("Final scale-up plan: {summary}"));
        summary
    }
}

impl Round<'_> {
    /// Plans a `NotTriggerScaleUp` event for each pod that no group can help, with the groups'
    /// reasons.
    pub(super) fn announce_unhelped_pods(&mut self, waiting: &[Batch], groups: &[Screened<'_>]) {
        for (index, batch) in waiting.iter().enumerate() {
            if groups.iter().flatten().any(|candidate| candidate.verdicts[index].is_ok()) {
                continue;
            }
            let failure = |group: &Screened<'_>| match group {
                Ok(candidate) => candidate.verdicts[index].as_ref().err().map(ToString::to_string),
                Err(why) => Some(why.clone()),
            };
            let mut counts = BTreeMap::<String, usize>::new();
            groups.iter().filter_map(failure).for_each(|why| *counts.entry(why).or_default() += 1);
            let reasons: Vec<_> =
                counts.iter().map(|(why, count)| format!("{count} {why}")).collect();
            self.announce_no_scale_up(batch, &reasons.join(", "));
        }
    }

    /// Plans a `NotTriggerScaleUp` event for each pod of the batch.
    pub(super) fn announce_no_scale_up(&mut self, batch: &Batch, why: &str) {
        let notice =
            Notice::normal("NotTriggerScaleUp", format!("pod didn't trigger scale-up: {why}"));
        batch
            .pods
            .iter()
            .filter(|pod| pod.exists())
            .for_each(|pod| self.announce_about(&**pod, notice.clone()));
    }
}
