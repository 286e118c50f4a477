//! Writes `docs/reference/bugs.md` from the features of the bug reports.

use super::{Scenario, Sources};
use crate::steps::Vocabulary;

const HEAD: &str = "# Bug reports

This page is generated from `features/bugs/`, which has one feature for each public report. The tag `@bug:ID` selects a report's scenarios. An id that is only digits belongs to Red Hat's Bugzilla, and OCPBUGS is Red Hat's Jira. Each feature has been seen to fail in at least one of these ways.

| The scenarios fail | Their tag | What shows it |
|---|---|---|
| with a [fault](faults.md) in a built-in component | `@catches:` | `plimsoll prove` |
| on an older Kubernetes. For version 1.20, only the HPA controller is that old, and the rest of the control plane is 1.25 | `@fails-on-kubernetes:` | `ci/versions`, `ci/old-kubernetes` |
| with a mutation of a simulator's source | `@mutation:` | `ci/thorough` |
| on the real build that had the bug | | [Results](../results.md#bug-reports) |

| Id | Symptom | Feature | Fails |
|---|---|---|---|
";

/// The first sentence of the feature's description.
fn symptom(text: &str) -> String {
    let description =
        text.split("\n\n").nth(1).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    description.split(". ").next().unwrap().trim_end_matches('.').to_owned()
}

/// Lists the known ways to make the scenarios of a bug fail, for the column "Fails".
fn ways_to_fail(id: &str, scenarios: &[Scenario]) -> Vec<String> {
    let mut ways = Vec::new();
    for scenario in scenarios {
        ways.extend(scenario.catches.iter().map(|fault| format!("with the fault `{fault}`")));
        ways.extend(scenario.tagged("fails-on-kubernetes").map(|it| format!("on Kubernetes {it}")));
        ways.extend(scenario.tagged("mutation").map(|it| format!("with the mutation `{it}`")));
    }
    ways.dedup();
    if include_str!("../../../docs/results.md").contains(&format!("\n| {id} |")) {
        ways.push("on a real build".to_owned());
    }
    assert!(!ways.is_empty(), "no scenario of {id} is known to fail");
    ways
}

#[test]
fn the_docs_list_every_bug_and_how_it_is_known_to_fail() {
    let vocabulary = Vocabulary::standard().unwrap();
    let mut page = HEAD.to_owned();
    for source in Sources::bundled(&["features/bugs".into()]).unwrap().files {
        let scenarios = super::load(std::slice::from_ref(&source), &vocabulary).unwrap();
        let (id, title) = (scenarios[0].tagged("bug").next().unwrap(), &scenarios[0].feature);
        let mut faults = scenarios.iter().flat_map(|scenario| &scenario.catches);
        assert!(faults.all(|fault| fault.about().bug == id), "{id} catches another bug's fault");
        let (symptom, ways) = (symptom(&source.text), ways_to_fail(id, &scenarios).join("; "));
        page += &format!("| {id} | {symptom} | [{title}](../../{}) | {ways} |\n", source.name);
    }
    crate::assert_generated("docs/reference/bugs.md", &page);
}
