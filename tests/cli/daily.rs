//! The commands around a run, and a team's own steps.

use std::{path::Path, process::Command};

use crate::support::{Folder, PLIMSOLL, TRIVIAL, one_core, repository};

#[test]
fn init_writes_a_feature_that_passes_and_overwrites_nothing() {
    let folder = Folder::new();
    folder.run(&["init"]).expect(0, &["features/first.feature"]);
    folder.run(&["lint"]).expect(0, &["No problem in 1 scenario"]);
    folder.run(&["run"]).expect(0, &["from ./features", "1 passed"]);
    folder.write("features/first.feature", "mine");
    folder.run(&["init"]).expect(2, &["exists"]);
    assert_eq!(folder.read("features/first.feature"), "mine");
}

#[test]
fn lint_names_every_problem_and_finds_none_in_what_we_ship() {
    let objects = r#"Feature: f
@requires:scale-from-0
Scenario: s
Given a deployment "a" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
"""
nodeSelecter: {a: b}
"""
Then MachineSet "a" matches:
"""
status: {errorMesage: null, readyReplica: null}
"""
"#;
    let folder = Folder::with("features/objects.feature", objects);
    folder.write(
        "features/words.feature",
        &format!("{TRIVIAL}And node group \"a\" has sise 3\nWhen 5 parsecs pass\n"),
    );
    folder.write("features/outline.feature", &TRIVIAL.replace("Scenario", "Scenario Outline"));
    let problems = [
        "outline.feature:2: this outline has no `Examples:`",
        "objects.feature:4: Pod spec.nodeSelecter: there is no such field; the nearest is `nodeSelector`",
        "objects.feature:8: MachineSet status.readyReplica",
        "warning: features/objects.feature:3: the capability scale-from-0 is unknown",
        "words.feature:4: undefined step",
        "words.feature:5: \"5 parsecs\" is not a duration",
    ];
    for command in ["lint", "run", "prove"] {
        folder.run(&[command]).expect(2, &problems);
    }
    for paths in
        [&["--bundled"][..], &[&repository("steps/examples"), "--subject", "upstream-autoscaler"]]
    {
        assert!(!folder.run(&[&["lint"], paths].concat()).expect(0, &[]).text.contains("warning"));
    }
}

#[test]
fn steps_shows_meanings_and_examples() {
    let folder = Folder::new();
    let found = folder.run(&["steps", "SIZES"]);
    found.expect(
        0,
        &["# State. A table of", "  Then the node groups have sizes:\n    | name | size |\n"],
    );
    assert!(!found.text.contains("HPA"));
    folder.run(&["steps", "teleport"]).expect(4, &["no step"]);
    folder.run(&["completions", "bash"]).expect(0, &["--rerun-failed"]);
}

#[test]
fn doctor_starts_what_setup_has_fetched_and_fetches_nothing_itself() {
    let folder = Folder::new();
    folder
        .run(&["doctor", "--cache-dir", "empty"])
        .expect(3, &["FAILED", "`plimsoll setup` downloads it"]);
    assert!(!folder.path("empty").exists());
    folder.run(&["setup"]).expect(0, &["/kube-apiserver", "/etcd"]);
    folder.run(&["doctor"]).expect(0, &["ok      The local cluster: Kubernetes 1."]);
}

#[test]
fn a_teams_own_steps_pass_and_fail() {
    let example = std::fs::read_to_string(repository("examples/own_steps.feature")).unwrap();
    let more = "Scenario: false\nThen the number of zones is 1\n\
                Scenario: acts\nGiven the kubeconfig is copied to \"copy\"\nThen the number of zones is 0\n\
                Scenario: breaks\nGiven the kubeconfig is copied to \"no/where\"\nThen the number of zones is 0\n";
    let (folder, _cores) = (Folder::with("features/t.feature", &(example + more)), one_core());
    let program = Path::new(PLIMSOLL).with_file_name("examples/own_steps");
    let output =
        Command::new(program).args(["run", "--jobs", "1"]).current_dir(folder.path("")).output();
    let run =
        folder.finish(output.expect("`cargo test` builds the examples, unless it is given --test"));
    run.expect(3, &["seen:     the zones {}", "examples/own_steps run features/t.feature:"]);
    assert_eq!(run.verdicts()[1..], ["false: failed", "acts: passed", "breaks: errored"]);
    assert!(run.passed() == 2 && folder.read("copy").contains("current-context"));
}
