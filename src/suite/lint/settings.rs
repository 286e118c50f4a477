//! Finding autoscaler settings and timers that are unknown, malformed, repeated or ignored.

use std::collections::HashSet;

use super::Notes;
use crate::{
    providers::Provider,
    subject::{Setting, Subject, Treatment},
    suite::Scenario,
    world::Requirement,
};

/// Upstream's flags that may be repeated, and add a value each time. Any other flag keeps only its
/// last value.
const REPEATABLE_FLAGS: [&str; 11] = [
    "allowed-scheduler-names",
    "bypassed-scheduler-names",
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
    for (line, setting) in
        scenario.needs.settings().map(|(line, it)| (line, it.clone())).chain(timers)
    {
        if let Err(why) = subject.check_setting(&setting) {
            notes.error(line, format!("bad setting: {why}"));
        }
    }
    for placed in &scenario.steps {
        let mut given = HashSet::new();
        for (line, setting) in placed.step.needs.settings() {
            let name = &setting.name;
            if let Some(note) = note_if_ignored(setting, scenario, subject) {
                notes.warn(line, note);
            }
            // Each part of a composed step has its step's line, and may start the autoscaler anew.
            if given.insert(name)
                || REPEATABLE_FLAGS.contains(&name.as_str())
                || line == placed.line
            {
                continue;
            }
            if Subject::default().check_setting(setting).is_ok() {
                let problem = "is there twice, and only its last value would count; remove one";
                notes.error(line, format!("the setting {name} {problem}"));
            } else {
                let warning = "is there twice; remove one, unless the subject takes it as a list";
                notes.warn(line, format!("the setting {name} {warning}"));
            }
        }
    }
}

/// Returns a warning if the setting would, or might, have no effect in this scenario.
fn note_if_ignored(setting: &Setting, scenario: &Scenario, subject: &Subject) -> Option<String> {
    let (name, needs) = (&setting.name, &scenario.needs);
    if setting.is_discovery() && needs.has(&Requirement::RunProvider) {
        return Some(format!(
            "the setting {name} is ignored unless the run's --provider is the one that it names, \
             and then the autoscaler sees only the groups that have all its tags or labels"
        ));
    }
    let provider = needs.provider(Provider::default());
    let treatment = subject.treatment(setting, provider, |kind| needs.makes_kind(kind));
    let why = match setting.is_connection_flag() {
        true => "the scenario's groups and the run's options decide it",
        false => "it changes no decision here",
    };
    // A profile is for all subjects, and its settings may matter to another.
    (treatment == Treatment::Ignored && scenario.tagged("profile").next().is_none())
        .then(|| format!("the setting {name} is ignored, because {why}"))
}
