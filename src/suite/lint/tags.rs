//! Finding misspelt tags, which can keep a failing scenario from running, or a fault from being
//! tried.

use super::Notes;
use crate::{
    input::spelling::near_miss,
    subject::{Fault, Subject, owner_of_capability},
    suite::Scenario,
};

/// The tag prefixes that are checked for misspellings. Plimsoll also reads `timer` and `id`, but
/// ordinary words resemble those.
const PREFIXES: [&str; 4] = ["requires", "catches", "since-kubernetes", "profile"];

pub fn check(scenario: &Scenario, subject: &Subject, notes: &mut Notes<'_>) {
    let is_known = |name: &str| owner_of_capability(name).is_some() || subject.has_capability(name);
    for tag in &scenario.tags {
        let (prefix, value) = tag.split_once(':').unwrap_or((tag, ""));
        if prefix == "requires" && is_known(value) || prefix == "catches" {
            continue;
        }
        let is_like = |known: &&str| {
            *known != prefix && strsim::osa_distance(&prefix.to_lowercase(), known) <= 2
        };
        let meant_prefix = PREFIXES.into_iter().find(is_like);
        let corrected = format!("{}:{value}", meant_prefix.unwrap_or(prefix));
        let could_be_ours = tag.starts_with(['r', 'R', 'c', 'C']);
        let meant = could_be_ours.then(|| {
            let whole = known_tags(subject).find(|known| *known == corrected);
            whole.or_else(|| near_miss(&corrected, known_tags(subject)))
        });
        if let Some(meant) = meant.flatten() {
            notes.error(scenario.line, format!("the tag @{tag} is misspelt; write @{meant}"));
        } else if prefix == "requires" && (value.is_empty() || value.contains(',')) {
            let advice = "give each capability a tag of its own, as in @requires:gpus";
            notes.error(scenario.line, format!("the tag @{tag} names no capability; {advice}"));
        } else if prefix == "requires" {
            notes.warn(
                scenario.line,
                format!(
                    "the capability {value} is unknown, so this scenario is unsupported and does \
                     not run; check its spelling, or give the --subject that claims it"
                ),
            );
        } else if let Some(meant) = meant_prefix.filter(|_| !value.is_empty()) {
            let warning =
                format!("the tag @{tag} has no effect; for one that has, write @{meant}:");
            notes.warn(scenario.line, warning);
        }
    }
}

fn known_tags(subject: &Subject) -> impl Iterator<Item = String> {
    let faults = Fault::ALL.into_iter().map(|fault| format!("catches:{fault}"));
    subject.known_capabilities().map(|name| format!("requires:{name}")).chain(faults)
}
