//! A program that is alive and never acts passes no scenario of its profile.

use crate::support::{Folder, OF_NODE_POOLS, repository};

fn fails_all_of(name: &str, tags: &str) {
    let subject = repository(&format!("tests/subjects/idle-{name}.yaml"));
    let options = ["--subject", &subject, "--tags", tags, "--jobs", "6"];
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
    fails_all_of("autoscaler", &format!("@profile:node-scaling and not {OF_NODE_POOLS}"));
    fails_all_of("karpenter", OF_NODE_POOLS);
    fails_all_of("autoscaler", "@id:ai-cluster-autoscaling");
}

#[test]
#[ignore = "takes minutes, and needs Python; ci/thorough runs it"]
fn an_idle_operator_fails_all_of_its_profile() {
    fails_all_of("operator", "@profile:operator");
}

#[test]
#[ignore = "takes minutes, and needs Python; ci/thorough runs it"]
fn an_empty_pipeline_fails_all_of_resource_metrics() {
    fails_all_of("metrics", "@profile:resource-metrics or @id:ai-pod-autoscaling");
}
