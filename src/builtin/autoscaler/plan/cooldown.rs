//! The delays after a scale-up, a removal or a failure, during which no node is removed.

use std::{collections::HashMap, time::Duration};

use super::Planner;
use crate::time::Moment;

/// The times of each group's latest scale-down events, keyed by group id. An entry outlives its
/// group, because it delays the other groups too.
#[derive(Default)]
pub struct Cooldowns {
    /// When a drain last began or finished.
    removals: HashMap<String, Moment>,
    /// When a scale-down last failed.
    failures: HashMap<String, Moment>,
}

impl Cooldowns {
    pub fn note_removal(&mut self, group: &str, now: Moment) {
        self.removals.insert(group.to_owned(), now);
    }

    pub fn note_failure(&mut self, group: &str, now: Moment) {
        self.failures.insert(group.to_owned(), now);
    }
}

impl Planner {
    /// Whether a recent event in any group delays the scale-down of the whole cluster.
    pub(super) fn is_cooling_down(&self, now: Moment) -> bool {
        let Cooldowns { removals, failures } = &self.cooldowns;
        let mut groups = self.provisioning.keys().chain(removals.keys()).chain(failures.keys());
        !self.settings.scale_down_delay_type_local
            && groups.any(|group| self.has_recent_event(group, now))
    }

    /// Whether the delays are local, and one of them holds for this group.
    pub(super) fn is_group_cooling_down(&self, group: &str, now: Moment) -> bool {
        self.settings.scale_down_delay_type_local && self.has_recent_event(group, now)
    }

    fn has_recent_event(&self, group: &str, now: Moment) -> bool {
        let within =
            |last: Option<&Moment>, delay: Duration| last.is_some_and(|last| now < *last + delay);
        let (settings, Cooldowns { removals, failures }) = (&self.settings, &self.cooldowns);
        let growth = self.provisioning.get(group).and_then(|it| it.last_growth.as_ref());
        within(growth, settings.scale_down_delay_after_add)
            || within(removals.get(group), settings.scale_down_delay_after_delete)
            || within(failures.get(group), settings.scale_down_delay_after_failure)
    }
}
