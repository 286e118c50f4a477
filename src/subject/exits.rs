//! Telling a crash from an exit that a scenario has asked for.
//!
//! Programs of Kubernetes exit on purpose if the API server fails them while they start, or if they
//! cannot renew their lease. They count on a kubelet to start them again, which the harness does not.

use std::time::Duration;

use crate::{
    record::{Abort, Change, ComponentId, Crash, Cursor, Disruption},
    time::Moment,
};

/// How long after a disrupted call a program may still give up, or still wait, for that reason.
const AFTERMATH: Duration = Duration::from_secs(120);
/// The marks of an end that no program chooses: a signal, an abort that a container's runtime
/// reports as a status, and the statuses of a panic in Go and in Rust.
const ACCIDENTS: [&str; 5] =
    ["(signal", "status: 134)", "status: 139)", "status: 2)", "status: 101)"];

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
        let is_chosen = !ACCIDENTS.iter().any(|mark| how.contains(mark));
        let mut entries = std::iter::from_fn(|| since.next_until(Moment::MAX));
        let cause = entries.find_map(|entry| match &entry.change {
            Change::Disruption(Disruption::Call { component: own, description, .. })
                if **own == *component.name =>
            {
                let is_cause = match crash {
                    Crash::Exited => is_chosen && (!*was_ready || description.contains("/leases")),
                    Crash::NeverReady => true,
                    _ => false,
                };
                (is_cause && *at <= entry.at + AFTERMATH).then(|| description.clone())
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
        let (fatal, panic, abort) =
            ("(exit status: 255)", "(exit status: 2)", "(signal: 6 (SIGABRT))");
        for (whose, call, was_ready, seconds, crash, how, is_excused) in [
            ("autoscaler", node, false, 1, Crash::Exited, fatal, true),
            ("autoscaler", lease, true, 15, Crash::Exited, fatal, true),
            ("autoscaler", node, false, 15, Crash::NeverReady, "", true),
            ("autoscaler", node, false, 600, Crash::NeverReady, "", false),
            ("autoscaler", lease, true, 600, Crash::Exited, fatal, false),
            ("autoscaler", lease, true, 15, Crash::Exited, panic, false),
            ("autoscaler", node, false, 1, Crash::Exited, abort, false),
            ("autoscaler", node, true, 1, Crash::Exited, fatal, false),
            ("autoscaler", node, false, 1, Crash::Panicked, "", false),
            ("operator", node, false, 1, Crash::Exited, fatal, false),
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
            let abort = ending.abort(crash, how.to_owned());
            assert_eq!(matches!(abort, Abort::Unsimulated(_)), is_excused, "{abort:?}");
        }
    }
}
