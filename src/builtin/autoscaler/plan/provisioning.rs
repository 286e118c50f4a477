//! Tracks each scale-up until its nodes arrive, and backs off and cleans up when they do not.

use std::time::Duration;

use super::{Action, GroupView, Planner, Removal, Round, census::Census};
use crate::{
    builtin::{autoscaler::status::ScaleUp, events::Notice},
    time::{Moment, duration},
};

/// The state of one group's scale-ups, which lasts from loop to loop.
#[derive(Default)]
pub struct Provisioning {
    /// The scale-up in progress, if there is one.
    request: Option<Request>,
    /// The last backoff. It is kept after it ends, so that the next one can be longer.
    backoff: Option<Backoff>,
    /// Since when the group has had fewer instances than its target.
    short_since: Option<Moment>,
    /// When the group was last scaled up.
    pub last_growth: Option<Moment>,
    /// The previous `last_growth` and `request`, restored if the provider refuses the last scale-up.
    before_growth: (Option<Moment>, Option<Request>),
    /// The size that the last scale-up asked for, and the nodes that it added, if it met an error.
    in_doubt: Option<(u32, usize)>,
    /// The ids of the failed and overdue instances that predate the request, or have been counted against it.
    old_failures: Vec<String>,
    /// The time before which no clean-up is tried, because the provider failed the last one. A
    /// clean-up removes failed and overdue instances, or lowers the target.
    clean_up_after: Moment,
}

/// When a scale-up in progress was first requested, and when it was last increased.
#[derive(Clone, Copy)]
struct Request {
    first: Moment,
    latest: Moment,
    /// The nodes that were asked for, less those that have failed.
    nodes: usize,
}

struct Backoff {
    since: Moment,
    length: Duration,
    code: &'static str,
    message: String,
}

impl Provisioning {
    pub fn note_growth(&mut self, census: &Census, nodes: usize, now: Moment) {
        self.in_doubt = None;
        self.before_growth = (self.last_growth.replace(now), self.request);
        self.old_failures = census.lost().cloned().collect();
        self.note_request(nodes, now);
    }

    pub fn note_refused_growth(&mut self, from: u32, to: u32) {
        (self.last_growth, self.request) = self.before_growth;
        self.in_doubt = Some((to, (to - from) as usize));
    }

    /// Takes up a scale-up that met an error and took effect all the same, as when only its reply
    /// was lost. If its nodes were not awaited, another group would grow for the same pods.
    fn resolve_doubt(&mut self, target: u32, now: Moment) {
        let Some((to, nodes)) = self.in_doubt else { return };
        let granted = nodes.saturating_sub(to.saturating_sub(target) as usize);
        if granted > 0 {
            (self.in_doubt, self.last_growth) = (None, Some(now));
            self.note_request(granted, now);
            self.backoff = None;
        }
    }

    pub fn pause_clean_up(&mut self, until: Moment) {
        self.clean_up_after = until;
    }

    /// Whether no scale-up is in progress, and the group has been short of instances for at least
    /// `provision_time`.
    pub fn has_given_up(&self, provision_time: Duration, now: Moment) -> bool {
        self.request.is_none()
            && self.short_since.is_some_and(|since| now >= since + provision_time)
    }

    fn note_request(&mut self, nodes: usize, now: Moment) {
        let (first, nodes) = (self.growing_since().unwrap_or(now), self.requested_nodes() + nodes);
        self.request = Some(Request { first, latest: now, nodes });
    }

    /// Takes lost instances out of the scale-up in progress, which ends if none is left.
    fn note_lost(&mut self, ids: Vec<String>) {
        let nodes = self.requested_nodes().saturating_sub(ids.len());
        self.old_failures.extend(ids);
        self.request = self.request.filter(|_| nodes > 0).map(|it| Request { nodes, ..it });
    }

    /// The size of the scale-up in progress, or 0 if there is none.
    pub fn requested_nodes(&self) -> usize {
        self.request.map_or(0, |request| request.nodes)
    }

    /// When the scale-up in progress began, if there is one.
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
    /// Checks each group's scale-up, and cleans up the capacity that never became a node.
    pub(super) fn follow_provisioning(&mut self, round: &mut Round<'_>) {
        for view in &mut round.groups {
            self.adopt_request(view, round.now);
            let provisioning = self.provisioning.entry(view.group.id.clone()).or_default();
            provisioning.resolve_doubt(view.group.target, round.now);
            let notice = self.follow_request(view, round.now);
            round.actions.extend(notice.map(|notice| Action::Announce(None, notice)));
            let provisioning = self.provisioning.entry(view.group.id.clone()).or_default();
            provisioning.short_since =
                (view.census.missing > 0).then(|| provisioning.short_since.unwrap_or(round.now));
            if round.now < provisioning.clean_up_after {
                continue;
            }
            let resize =
                self.remove_lost_instances(view).or_else(|| self.lower_target(view, round.now));
            view.is_resized = resize.is_some();
            round.actions.extend(resize);
        }
    }

    /// Takes over the scale-up of an earlier autoscaler process. A group that is short of nodes
    /// when it is first seen is taken to be in the middle of one.
    fn adopt_request(&mut self, view: &GroupView<'_>, now: Moment) {
        let nodes = view.census.upcoming() + view.census.failed.len();
        if nodes > 0 && !self.provisioning.contains_key(&view.group.id) {
            self.provisioning.entry(view.group.id.clone()).or_default().note_request(nodes, now);
        }
    }

    /// Ends the group's scale-up if it has succeeded, failed or timed out. Returns the warning
    /// event for a failure or a timeout.
    fn follow_request(&mut self, view: &GroupView<'_>, now: Moment) -> Option<Notice> {
        let (id, census, limit) = (&view.group.id, &view.census, self.provision_time(view.group));
        let provisioning = self.provisioning.entry(id.clone()).or_default();
        let waited = now - provisioning.request?.latest;
        let failed: Vec<_> = census
            .failed
            .iter()
            .filter(|(id, _)| !provisioning.old_failures.contains(id))
            .collect();
        let mut overdue = census.overdue.clone();
        overdue.retain(|id| !provisioning.old_failures.contains(id));
        if let Some((_, why)) = failed.first() {
            provisioning.note_lost(failed.iter().map(|(id, _)| id.clone()).collect());
            self.back_off(id, "ProvisioningFailed", why, now);
            let message = format!("Failed adding {} nodes to group {id}: {why}", failed.len());
            Some(Notice::warning("ScaleUpFailed", message))
        } else if census.upcoming() == 0 && census.overdue.is_empty() {
            provisioning.request = None;
            self.log.info(
                4,
                format!("Scale up in group {id} finished successfully in {}", duration::go(waited)),
            );
            None
        } else if waited >= limit || !overdue.is_empty() {
            // Each increase restarts the wait, so one that replaces an overdue instance would put
            // the backoff off for ever.
            provisioning.note_lost(overdue);
            provisioning.request.take_if(|_| waited >= limit);
            let waited = duration::go(waited.max(limit));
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

    /// Suspends the group's scale-ups. Each failure doubles the backoff up to its maximum, until the
    /// reset timeout passes without one. A failure during a backoff only starts it again, since
    /// the instances of one scale-up often fail one by one.
    pub(super) fn back_off(&mut self, group: &str, code: &'static str, message: &str, now: Moment) {
        self.failed_scale_ups.push(code);
        let settings = &self.settings;
        let provisioning = self.provisioning.entry(group.to_owned()).or_default();
        let is_backed_off = provisioning.is_backed_off(now);
        let recent = provisioning
            .backoff
            .as_ref()
            .filter(|last| now < last.since + settings.node_group_backoff_reset_timeout);
        let length = recent.map_or(settings.initial_node_group_backoff_duration, |last| {
            if is_backed_off {
                last.length
            } else {
                (last.length * 2).min(settings.max_node_group_backoff_duration)
            }
        });
        provisioning.backoff =
            Some(Backoff { since: now, length, code, message: message.to_owned() });
        self.log.warn(format!(
            "Disabling scale-up for node group {group} for {}; errorCode={code}",
            duration::go(length)
        ));
    }

    /// Plans the removal of failed and overdue instances, as far as the group's minimum size
    /// allows.
    fn remove_lost_instances(&self, view: &GroupView<'_>) -> Option<Action> {
        let (group, census) = (view.group, &view.census);
        let lost: Vec<_> = census.lost().collect();
        let going = &lost[..lost.len().min(group.target.saturating_sub(group.min) as usize)];
        if let kept @ 1.. = lost.len() - going.len() {
            let id = &group.id;
            self.log.warn(format_args!(
                "Node group {id} min size reached, skipping removal of {kept} unregistered nodes"
            ));
        }
        if going.is_empty() {
            return None;
        }
        for id in going {
            self.log.info(0, format_args!("Marking unregistered node {id} for removal"));
        }
        self.log.info(
            0,
            format_args!("Removing {} unregistered nodes for node group {}", going.len(), group.id),
        );
        let instances = going.iter().map(|id| ((*id).clone(), Removal::Unregistered)).collect();
        Some(Action::Remove { group: group.id.clone(), instances })
    }

    /// Plans to lower the target by the instances that never came, once the wait has timed out.
    fn lower_target(&self, view: &GroupView<'_>, now: Moment) -> Option<Action> {
        let group = view.group;
        let (from, to) = (group.target, (group.target - view.census.missing as u32).max(group.min));
        if to >= from
            || !self.provisioning.get(&group.id)?.has_given_up(self.provision_time(group), now)
        {
            return None;
        }
        let (id, delta) = (&group.id, from - to);
        self.log.info(
            0,
            format_args!("Decreasing size of {id}, expected={from} current={to} delta=-{delta}"),
        );
        Some(Action::LowerTarget { group: group.id.clone(), to })
    }
}
