//! Settings and timers that are nobody's, have a malformed value, or are given twice.

use std::collections::HashSet;

use super::Notes;
use crate::{
    subject::{Setting, Subject},
    suite::Scenario,
};

/// Upstream's flags that add a value each time. Any other flag keeps only its last value.
const LISTS: [&str; 9] = [
    "balancing-ignore-label",
    "balancing-label",
    "gpu-total",
    "ignore-taint",
    "node-group-auto-discovery",
    "nodes",
    "startup-taint",
    "startup-taint-prefix",
    "status-taint",
];

pub fn check(scenario: &Scenario, subject: &Subject, notes: &mut Notes<'_>) {
    let timers = scenario.default_timers().map(|name| (scenario.line, Setting::new(name, "1s")));
    for (line, setting) in scenario.needs.settings.iter().cloned().chain(timers) {
        if let Err(why) = subject.check_setting(&setting) {
            notes.error(line, format!("bad setting: {why}"));
        }
    }
    for placed in &scenario.steps {
        let mut given = HashSet::new();
        for (line, Setting { name, .. }) in &placed.step.needs.settings {
            // Each part of a composed step has its step's line, and may start the autoscaler anew.
            if given.insert(name) || LISTS.contains(&name.as_str()) || *line == placed.line {
                continue;
            }
            if Subject::default().has_setting(name) {
                let problem = "is there twice, and only its last value would count; remove one";
                notes.error(*line, format!("the setting {name} {problem}"));
            } else {
                let doubt = "is there twice; remove one, unless the subject takes it as a list";
                notes.warn(*line, format!("the setting {name} {doubt}"));
            }
        }
    }
}
