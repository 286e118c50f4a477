//! A program that is alive and never acts passes no scenario of its profile.

use crate::support::{Folder, repository};

fn fails_all_of(role: &str, profile: &str) {
    let (subject, tags) =
        (repository(&format!("tests/subjects/idle-{role}.yaml")), format!("@profile:{profile}"));
    let options = ["--subject", &subject, "--tags", &tags, "--jobs", "6"];
    let run = Folder::new().run_alone(&[&["run", "--bundled"], &options[..]].concat());
    run.expect(1, &[]);
    // A failure as a dead or hung program would say nothing of the scenario.
    let others: Vec<_> = run
        .cases
        .iter()
        .filter(|case| {
            case.failure.as_ref().is_none_or(|it| it.text.contains("works, and stops when asked"))
        })
        .collect();
    assert!(!run.cases.is_empty() && others.is_empty(), "{others:#?}");
}

#[test]
#[ignore = "takes minutes, and needs Python; ci/thorough runs it"]
fn an_idle_autoscaler_fails_all_of_node_scaling() {
    fails_all_of("autoscaler", "node-scaling");
}

#[test]
#[ignore = "takes minutes, and needs Python; ci/thorough runs it"]
fn an_idle_operator_fails_all_of_its_profile() {
    fails_all_of("operator", "operator");
}

#[test]
#[ignore = "takes minutes, and needs Python; ci/thorough runs it"]
fn an_empty_pipeline_fails_all_of_resource_metrics() {
    fails_all_of("metrics", "resource-metrics");
}
