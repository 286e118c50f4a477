//! Other people's programs read what we write.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::support::{Folder, MIXED, PLIMSOLL, one_core, output_of, repository};

const MARKUP: &str = "<script>document.title='owned'</script><img src=x>";

fn python(folder: &Folder, script: &str, args: &[&str]) -> String {
    let script = repository(&format!("tests/readers/{script}"));
    output_of(Command::new("python").arg(script).args(args).current_dir(folder.path("")))
}

/// A run in which a scenario's name and the subject's log hold all that could break a report.
fn hostile_run() -> Folder {
    let steps = "Given the autoscaler is running\nThen Node \"control-plane\" exists";
    let folder = Folder::with(
        "features/t.feature",
        &format!("Feature: f\nScenario: a {MARKUP} ]]> \u{1}\n{steps}\n"),
    );
    let noise = format!("printf 'noise ]]> \\001\\033 \\377\\376 %s\\n' \"{MARKUP}\"");
    folder.write_subject(&noise, "");
    folder.run(&["run", "--subject", "subject.yaml", "--junit-strict"]).expect(1, &["noise ]]>"]);
    folder
}

#[test]
#[ignore = "needs junitparser, xmlschema and the schema; ci/readers runs it"]
fn junit_is_valid_whatever_a_log_holds_and_after_ctrl_c() {
    let read =
        |folder: &Folder| python(folder, "junit.py", &[&repository("target/ci/junit-10.xsd")]);
    let said = read(&hostile_run());
    assert!(
        said.starts_with("Failure\n")
            && said.contains("noise ]]> \u{fffd}\u{fffd} \u{fffd}\u{fffd} <script>"),
        "{said}"
    );

    let endless = "Scenario: endless\nThen Node \"control-plane\" exists for the next 1000 hours\n";
    let (folder, _cores) =
        (Folder::with("features/t.feature", &format!("{MIXED}{endless}")), one_core());
    let mut command =
        folder.command(&["run", "--jobs", "1", "--clock", "scaled", "--name", "bad|endless"]);
    command.arg("--junit-strict");
    let mut harness = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(harness.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("failed")));
    kill(Pid::from_raw(harness.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(harness.wait().unwrap().code(), Some(130));
    assert!(read(&folder).starts_with("Failure Error\n"));
}

#[test]
#[ignore = "needs Chromium and Selenium; ci/readers runs it"]
fn the_html_report_works_in_a_browser() {
    let folder = hostile_run();
    let options = [
        "run",
        "--bundled",
        "--tags",
        "@bug:1861642",
        "--fault",
        "provision-time-not-exposed",
        "--out",
        "bug",
    ];
    folder.run(&options).expect(1, &["3 passed, 2 failed"]);
    let name = "example-ab12c-mmmm-wwww-memory-mmmmmmm-amd64-eu-west-1b";
    let steps = format!(
        "Given machine sets on AWS:\n| name | size | min | max |\n| {name} | 1 | 1 | 3 |\n\
         Then node group \"{name}\" has size 2"
    );
    folder.write("long.feature", &format!("Feature: f\nScenario: s\n{steps}\n"));
    folder.run(&["run", "long.feature", "--out", "long"]).expect(1, &[]);
    let args = ["bug/report.html", "plimsoll-report/report.html", MARKUP, "long/report.html", name];
    python(&folder, "browser.py", &args);
}

#[test]
#[ignore = "needs jsonschema; ci/readers runs it"]
fn conformance_reports_match_their_schema() {
    let (folder, schema) = (Folder::new(), repository("docs/conformance-v1.schema.json"));
    folder.run(&["certify", "--bin-dir", "nowhere"]).expect(3, &[]);
    let reports =
        ["plimsoll-report/conformance.yaml", &repository("tests/stored/conformance-v1.yaml")];
    python(&folder, "conformance.py", &[&schema, reports[0], reports[1]]);
}

#[test]
#[ignore = "needs jsonschema; ci/readers runs it"]
fn the_subject_schema_accepts_our_subjects_and_refuses_what_the_loader_refuses() {
    let said = python(&Folder::new(), "subjects.py", &[&repository(""), PLIMSOLL]);
    assert!(said.contains("agree"), "{said}");
}

#[test]
fn the_api_server_takes_the_indexed_job_and_each_index_gets_a_pod() {
    let job = std::fs::read_to_string(repository("ci/pipelines/job.yaml")).unwrap();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&job).unwrap();
    let shards = &documents.iter().find(|it| it["kind"] == "Job").unwrap()["spec"]["completions"];
    assert!(job.contains(&format!("JOB_COMPLETION_INDEX + 1))/{shards}")));
    let steps = format!(
        "Given the objects in \"job.yaml\"\nThen Job \"plimsoll\" matches:\n\"\"\"\nstatus: {{active: {shards}}}\n\"\"\""
    );
    let folder = Folder::with("features/t.feature", &format!("Feature: f\nScenario: s\n{steps}\n"));
    folder.write("features/job.yaml", &job);
    folder.run(&["run"]).expect(0, &[]);
}
