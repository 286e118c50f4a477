//! Subjects with several programs in one role, and what the gateway records of each participant.

use serde_json::{Value, json};

use crate::support::{Folder, PLIMSOLL, SUBJECT};

const GROWS: &str = "Feature: f\nScenario: s\nGiven node groups:\n| name | size | min | max |\n| a | 1 | 1 | 2 |\n\
    And the autoscaler is running\nWhen a deployment \"web\" with 2 replicas requesting 3 CPU and 1Gi\n";

#[test]
fn each_metrics_api_reaches_the_component_that_serves_it() {
    let standalone: Value =
        serde_saphyr::from_str(include_str!("../../ci/subjects/standalone.yaml")).unwrap();
    let mut queues = standalone["metrics"].clone();
    queues["command"] = json!([PLIMSOLL, "metrics"]);
    // Without the exporter's URL, this one knows no external metric.
    let mut usage = queues.clone();
    usage["args"].as_array_mut().unwrap().retain(|arg| !arg.to_string().contains("EXPORTER_URL"));
    let run = |components: Value| {
        let subject = format!(
            "{SUBJECT}\ncapabilities: [external-metrics]\nmetrics: {usage}\ncomponents: {components}\n"
        );
        Folder::with("s.yaml", &subject).run_alone(&[
            "run",
            "--subject",
            "s.yaml",
            "--tags",
            "@id:hpa-external",
        ])
    };
    let own = json!([{"name": "queues", "role": "metrics", "serves": ["external.metrics.k8s.io"], "program": queues}]);
    run(own).expect(0, &["0 failed, 0 errored, 0 skipped, 0 unsupported"]);
    run(json!([])).expect(1, &["0 passed"]);
}

#[test]
fn the_end_of_any_component_fails_the_scenario_under_its_name() {
    let folder =
        Folder::with("features/t.feature", &format!("{GROWS}Then node group \"a\" has size 2\n"));
    let helper =
        "components:\n- {name: helper, role: autoscaler, program: {command: [sh, -c, echo bye]}}";
    folder.write_subject("autoscaler", helper);
    folder
        .run(&["run", "--subject", "subject.yaml"])
        .expect(1, &["the component helper exited by itself"]);
    assert!(folder.read("plimsoll-report/failures/1-s/helper.log").contains("bye"));
    assert!(
        folder.read("plimsoll-report/results.jsonl").contains(r#""check":"crash/helper/exited""#)
    );
}

#[test]
fn a_failure_has_the_built_in_autoscalers_calls_and_the_harnesss_log() {
    let folder =
        Folder::with("features/t.feature", &format!("{GROWS}Then node group \"a\" has size 3\n"));
    folder.run(&["run"]).expect(1, &["seen:     size 2"]);
    let read = |name| folder.read(&format!("plimsoll-report/failures/1-s/{name}"));
    let resize = "autoscaler: PATCH /apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machinesets/a";
    assert!(read("api-calls.txt").contains(resize), "{}", read("api-calls.txt"));
    let log = read("harness.log");
    assert!(
        log.contains("starting the built-in autoscaler") && log.contains("line 8: Then node group"),
        "{log}"
    );
}
