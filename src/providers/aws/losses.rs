//! Instances that fail, vanish or are taken back, with no call from a client.

use std::time::Duration;

use super::{Cause, Group, Transition, instance::Instance};
use crate::{
    providers::{TooFew, Victims, victims},
    record::GroupFact,
};

/// How long before it takes a spot instance back EC2 gives notice.
const SPOT_NOTICE: Duration = Duration::from_secs(120);

impl Group {
    /// Makes servers fail now. Auto Scaling finds that out at its next health check.
    pub fn fail(&mut self, Victims { count, are_new }: Victims) -> Result<(), TooFew> {
        let now = self.clock.now();
        let can_fail = |it: &Instance| !(it.has_failed(now) || are_new && it.has_joined);
        self.doom(count, can_fail, |instance| instance.fails_at = Some(now))
    }

    /// Gives notice to the oldest spot instances that have a node.
    pub fn interrupt(&mut self, count: usize) -> Result<(), TooFew> {
        let now = self.clock.now();
        let is_running = |it: &Instance| it.has_joined && !it.has_failed(now);
        self.doom(
            count,
            |it| it.is_spot && is_running(it) && it.reclaimed_at.is_none(),
            |instance| instance.reclaimed_at = Some(now + SPOT_NOTICE),
        )
    }

    /// Takes the servers of the oldest instances away at once. Returns the names of their nodes.
    pub fn vanish(&mut self, count: usize) -> Result<Vec<String>, TooFew> {
        let lost = victims::first(count, self.live().map(|instance| instance.id.clone()))?;
        Ok(lost.iter().filter_map(|id| self.lose_server(id, Cause::HealthCheck)).collect())
    }

    /// Takes an instance's server away, and returns the name of its node if it has one. No hook can
    /// keep the server, but a termination hook still keeps the instance in the group's list.
    pub(super) fn lose_server(&mut self, id: &str, cause: Cause) -> Option<String> {
        let instance = self.instance_mut(id)?;
        let node = std::mem::take(&mut instance.has_joined).then(|| instance.node.clone());
        instance.reclaimed_at = None;
        if !instance.state.is_ending() {
            self.terminate(id, cause);
        }
        if self.hook(Transition::Termination).is_none() {
            self.forget(id);
        }
        node
    }

    /// Applies `seal` to the oldest candidates. It tells the judge that their nodes will go
    /// undrained, since that happens after the step has ended.
    fn doom(
        &mut self,
        count: usize,
        is_candidate: impl Fn(&Instance) -> bool,
        seal: impl Fn(&mut Instance),
    ) -> Result<(), TooFew> {
        let mut facts = Vec::new();
        for instance in victims::first(count, self.live_mut().filter(|it| is_candidate(it)))? {
            seal(instance);
            facts.push(GroupFact::DrainSkipped(instance.provider_id()));
        }
        self.report(facts);
        Ok(())
    }
}
