//! Following a scale-up until its nodes are there, and giving up on it when they are not.

use std::time::Duration;

use super::{Action, GroupView, Planner, Round};
use crate::{
    builtin::{autoscaler::status::ScaleUp, events::Notice},
    clock::{Moment, duration},
};

#[derive(Default)]
pub struct Provisioning {
    request: Option<Request>,
    backoff: Option<Backoff>,
    /// Since when the group has had fewer instances than its target.
    short_since: Option<Moment>,
}

#[derive(Clone, Copy)]
struct Request {
    first: Moment,
    latest: Moment,
}

struct Backoff {
    since: Moment,
    length: Duration,
    code: &'static str,
    message: String,
}

impl Provisioning {
    pub fn note_request(&mut self, now: Moment) {
        self.request = Some(Request { first: self.growing_since().unwrap_or(now), latest: now });
    }

    pub fn growing_since(&self) -> Option<Moment> {
        self.request.map(|request| request.first)
    }

    pub fn is_backed_off(&self, now: Moment) -> bool {
        self.backoff.as_ref().is_some_and(|backoff| now < backoff.since + backoff.length)
    }

    pub fn status(&self, now: Moment) -> ScaleUp {
        match &self.backoff {
            Some(Backoff { code, message, .. }) if self.is_backed_off(now) => {
                ScaleUp::Backoff { code, message: message.clone() }
            }
            _ if self.request.is_some() => ScaleUp::InProgress,
            _ => ScaleUp::NoActivity,
        }
    }
}

impl Planner {
    /// Returns whether any group is to be resized.
    pub(super) fn follow_provisioning(&mut self, round: &mut Round<'_>) -> bool {
        let mut has_resized = false;
        for view in &round.groups {
            let notice = self.follow_request(view, round.now);
            round.actions.extend(notice.map(|notice| Action::Announce(None, notice)));
            let removals = self.remove_lost_instances(view);
            let resizes =
                if removals.is_empty() { self.lower_target(view, round.now) } else { removals };
            has_resized |= !resizes.is_empty();
            round.actions.extend(resizes);
        }
        has_resized
    }

    fn follow_request(&mut self, view: &GroupView<'_>, now: Moment) -> Option<Notice> {
        let (id, census) = (&view.group.id, &view.census);
        let provisioning = self.provisioning.entry(id.clone()).or_default();
        let waited = now - provisioning.request?.latest;
        if let Some((_, why)) = census.failed.first() {
            self.back_off(id, "ProvisioningFailed", why, now);
            let message =
                format!("Failed adding {} nodes to group {id}: {why}", census.failed.len());
            Some(Notice::warning("ScaleUpFailed", message))
        } else if census.upcoming() == 0 && census.overdue.is_empty() {
            provisioning.request = None;
            self.log.info(
                4,
                format!("Scale up in group {id} finished successfully in {}", duration::go(waited)),
            );
            None
        } else if waited >= self.settings.max_node_provision_time {
            let waited = duration::go(waited);
            let message = format!("Scale-up timed out for node group {id} after {waited}");
            self.log.warn(&message);
            self.back_off(id, "timeout", &message, now);
            Some(Notice::warning(
                "ScaleUpTimedOut",
                format!("Nodes added to group {id} failed to register within {waited}"),
            ))
        } else {
            None
        }
    }

    /// Each failure doubles the pause, until the group has gone long without one.
    pub(super) fn back_off(&mut self, group: &str, code: &'static str, message: &str, now: Moment) {
        let settings = &self.settings;
        let provisioning = self.provisioning.entry(group.to_owned()).or_default();
        provisioning.request = None;
        let recent = provisioning
            .backoff
            .as_ref()
            .filter(|last| now < last.since + settings.node_group_backoff_reset_timeout);
        let length = recent.map_or(settings.initial_node_group_backoff_duration, |last| {
            (last.length * 2).min(settings.max_node_group_backoff_duration)
        });
        provisioning.backoff =
            Some(Backoff { since: now, length, code, message: message.to_owned() });
        self.log.warn(format!(
            "Disabling scale-up for node group {group} for {}; errorCode={code}",
            duration::go(length)
        ));
    }

    fn remove_lost_instances(&self, view: &GroupView<'_>) -> Vec<Action> {
        let (group, census) = (view.group, &view.census);
        let failed = census.failed.iter().map(|(id, _)| id);
        let spare = group.target.saturating_sub(group.min) as usize;
        let instances: Vec<_> = failed.chain(&census.overdue).take(spare).cloned().collect();
        if instances.is_empty() {
            if !census.overdue.is_empty() || !census.failed.is_empty() {
                self.log.warn(format!(
                    "Node group {} min size reached, skipping removal of unregistered nodes",
                    group.id
                ));
            }
            return Vec::new();
        }
        let mut announcements = Vec::new();
        for id in &instances {
            self.log.info(0, format!("Marking unregistered node {id} for removal"));
            announcements.push(Action::Announce(
                None,
                Notice::normal("DeleteUnregistered", format!("Removed unregistered node {id}")),
            ));
        }
        self.log.info(
            0,
            format!("Removing {} unregistered nodes for node group {}", instances.len(), group.id),
        );
        [vec![Action::Remove { group: group.id.clone(), instances }], announcements].concat()
    }

    fn lower_target(&mut self, view: &GroupView<'_>, now: Moment) -> Vec<Action> {
        let (group, missing) = (view.group, view.census.missing as u32);
        let provisioning = self.provisioning.entry(group.id.clone()).or_default();
        provisioning.short_since = (missing > 0).then(|| provisioning.short_since.unwrap_or(now));
        let is_overdue = provisioning
            .short_since
            .is_some_and(|since| now >= since + self.settings.max_node_provision_time);
        let to = (group.target - missing).max(group.min);
        if !is_overdue || provisioning.request.is_some() || to >= group.target {
            return Vec::new();
        }
        self.log.info(
            0,
            format!(
                "Decreasing size of {}, expected={} current={to} delta=-{}",
                group.id,
                group.target,
                group.target - to
            ),
        );
        vec![Action::LowerTarget { group: group.id.clone(), to }]
    }
}
