//! Telling a crash from an exit that a scenario has asked for.
//!
//! Programs of Kubernetes exit on purpose if the API server fails them while they start, or if they
//! cannot renew their lease. They count on a kubelet to start them again, which the harness does not.

use std::time::Duration;

use crate::{
    record::{Abort, Change, ComponentId, Crash, Cursor, Disruption},
    time::Moment,
};

/// How long after a failed renewal of its lease a program may still give up for that reason.
const LEASE_GRACE: Duration = Duration::from_secs(120);

/// One run of a component that has ended by itself.
pub struct Ending {
    pub component: ComponentId,
    /// The place in the record at which the run began.
    pub since: Cursor,
    pub was_ready: bool,
    pub at: Moment,
}

impl Ending {
    /// Why the scenario ends. In a message, `how` follows the component's name.
    pub fn abort(mut self, crash: Crash, how: String) -> Abort {
        let Self { component, since, was_ready, at } = &mut self;
        let mut entries = std::iter::from_fn(|| since.next_until(Moment::MAX));
        let cause = entries.find_map(|entry| match &entry.change {
            Change::Disruption(Disruption::Call { component: own, description, .. })
                if **own == *component.name =>
            {
                let is_of_lease = description.contains("/leases") && *at <= entry.at + LEASE_GRACE;
                let is_cause = match crash {
                    Crash::Exited => !*was_ready || is_of_lease,
                    Crash::NeverReady => true,
                    _ => false,
                };
                is_cause.then(|| description.clone())
            }
            _ => None,
        });
        match cause {
            Some(call) => Abort::Unsimulated(format!(
                "the {component} {how} ({call}); a kubelet would start it again, which is not \
                 simulated, so let it start before the failure, with no leader election"
            )),
            None => Abort::Crash { component: self.component, crash, how },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        record::{Reach, Record, Role},
        time::{Clock, Pace},
    };

    #[test]
    fn only_a_failed_start_or_a_lost_lease_excuses_an_exit() {
        let (lease, node) = ("update /apis/coordination.k8s.io/v1/leases/a", "update /nodes/a");
        for (whose, call, was_ready, seconds, crash, is_excused) in [
            ("autoscaler", node, false, 1, Crash::Exited, true),
            ("autoscaler", lease, true, 15, Crash::Exited, true),
            ("autoscaler", lease, true, 600, Crash::Exited, false),
            ("autoscaler", node, true, 1, Crash::Exited, false),
            ("autoscaler", node, false, 1, Crash::Panicked, false),
            ("operator", node, false, 1, Crash::Exited, false),
        ] {
            let record = Record::new(&Clock::new(Pace::Stepped));
            let (since, at) = (Cursor::new(&record), Duration::from_secs(seconds));
            record.push(Change::Disruption(Disruption::Call {
                component: whose.into(),
                description: call.to_owned(),
                is_carried_out: false,
                reach: Reach::Writes,
            }));
            let ending = Ending { component: Role::Autoscaler.into(), since, was_ready, at };
            let abort = ending.abort(crash, String::new());
            assert_eq!(matches!(abort, Abort::Unsimulated(_)), is_excused, "{abort:?}");
        }
    }
}
