//! The hosts as the Machine controller's cache shows them, which may be late.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use crate::{
    k8s::crds::metal::BareMetalHost,
    time::{Alarm, Moment},
};

/// Snapshots of the hosts, each with the moment at which it was taken. The controller sees the
/// first, and the later ones are still held back by the lag.
#[derive(Default)]
pub struct HostCache(VecDeque<(Moment, Vec<Arc<BareMetalHost>>)>);

impl HostCache {
    /// Adds the true, current `hosts` as a snapshot, and moves on to the latest that is `lag` old.
    pub fn update(&mut self, hosts: Vec<Arc<BareMetalHost>>, lag: Duration, alarm: &mut Alarm) {
        let is_same = |(_, last): &(_, Vec<_>)| {
            last.iter().map(Arc::as_ptr).eq(hosts.iter().map(Arc::as_ptr))
        };
        if !self.0.back().is_some_and(is_same) {
            self.0.push_back((alarm.now(), hosts));
        }
        while self.0.get(1).is_some_and(|(began, _)| alarm.is_due(*began + lag)) {
            self.0.pop_front();
        }
    }

    pub fn hosts(&self) -> &[Arc<BareMetalHost>] {
        self.0.front().map_or(&[], |(_, hosts)| hosts)
    }
}
