//! The options that choose scenarios, or change what their verdicts count for.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Folder, MIXED, Run, TRIVIAL, one_core};

fn run(folder: &Folder, args: &[&str]) -> Run {
    folder.run(&[&["run", "--jobs", "1"], args].concat())
}

#[test]
fn a_line_selects_a_scenario_a_row_or_a_rule() {
    let feature = "Feature: f\nScenario: a\nThen Node \"a\" exists\n\nRule: r\nScenario Outline: o\nThen Node \"<n>\" exists\nExamples:\n| n |\n| x |\n# a comment\n| y |\n";
    let folder = Folder::with("t.feature", feature);
    let listed = |places: &[&str]| {
        let text = folder.run(&[&["list"], places].concat()).expect(0, &[]).text.clone();
        text.lines().map(|line| line.trim().replace("\tf:", "")).collect::<Vec<_>>()
    };
    let all = ["t.feature:2 a", "t.feature:10 r: o [x]", "t.feature:12 r: o [y]"];
    assert_eq!(listed(&["t.feature:3"]), all[..1]);
    assert_eq!(listed(&["t.feature:12"]), all[2..]);
    for lines in ["t.feature:5", "t.feature:6", "t.feature:8", "t.feature:10:12"] {
        assert_eq!(listed(&[lines]), all[1..]);
    }
    assert_eq!(listed(&["t.feature:2", "t.feature:6"]), all);
    assert_eq!(listed(&["t.feature:2", "t.feature"]), all);
    folder
        .run(&["run", "t.feature:4"])
        .expect(2, &["t.feature:4: no scenario is at this line; the nearest is at line 2"]);
    folder.run(&["list", "--bundled", "t.feature"]).expect(2, &["not in the bundled suite"]);
}

#[test]
fn fail_fast_leaves_the_rest_for_rerun_failed() {
    let folder = Folder::with("t.feature", MIXED);
    run(&folder, &["--rerun-failed"]).expect(2, &["needs the --out of an earlier run"]);
    let first = run(&folder, &["t.feature", "--fail-fast"]);
    assert_eq!(
        first.expect(1, &[]).verdicts(),
        ["good: passed", "bad: failed", "fine: left out", "idle: skipped"]
    );

    folder.write("t.feature", &MIXED.replace(": bad", ": renamed"));
    run(&folder, &["--rerun-failed"]).expect(2, &["\"bad\" failed in the last run, and is gone"]);
    folder.write("t.feature", &MIXED.replace("\"other\" exists", "\"control-plane\" exists"));
    assert_eq!(
        run(&folder, &["--rerun-failed"]).expect(0, &[]).verdicts(),
        ["bad: passed", "fine: passed"]
    );
    run(&folder, &["--rerun-failed"]).expect(0, &["No scenario failed"]);
}

#[test]
fn a_listed_scenario_must_fail_and_with_fail_on_skip_none_may_be_skipped() {
    let folder = Folder::with("features/t.feature", MIXED);
    folder.write("known.txt", "# Until it is mended.\nwrong\nf: misspelt\n");
    let listed = run(&folder, &["--expected-failures", "known.txt"]);
    listed.expect(0, &["1 failed as expected", "warning: known.txt:3: this names no scenario"]);

    folder.write("known.txt", "f: bad\nfine\n");
    let strict = run(&folder, &["--expected-failures", "known.txt", "--fail-on-skip"]);
    strict.expect(1, &["as known.txt:2 says", "it was skipped: line 10 uses a Machine"]);
    assert_eq!(
        strict.verdicts(),
        ["good: passed", "bad: failed as expected", "fine: failed", "idle: failed"]
    );

    // An error is no failure, and so not the one that was foretold.
    run(&folder, &["--expected-failures", "known.txt", "--name", "bad", "--bin-dir", "nowhere"])
        .expect(3, &[]);
}

#[test]
fn keep_holds_a_failures_cluster_until_ctrl_c() {
    let (folder, _cores) = (Folder::with("features/t.feature", MIXED), one_core());
    let mut harness =
        folder.command(&["run", "--jobs", "1", "--keep"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(harness.stdout.take().unwrap()).lines().map(Result::unwrap);
    let kubeconfig =
        lines.find_map(|line| Some(line.strip_prefix("export KUBECONFIG=")?.to_owned())).unwrap();
    let config: serde_json::Value = serde_json::from_str(&folder.read(&kubeconfig)).unwrap();
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
    std::net::TcpStream::connect(server.trim_start_matches("https://")).unwrap();
    assert!(folder.read("plimsoll-report/report.html").contains("1 failed"));

    kill(Pid::from_raw(harness.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(
        folder.finish(harness.wait_with_output().unwrap()).expect(1, &[]).verdicts()[2],
        "fine: left out"
    );
    assert!(!folder.path(&kubeconfig).exists());
}

#[test]
fn a_dead_subject_is_no_expected_failure_and_a_scenario_without_it_is_no_loss() {
    let starts = "Scenario: starts\nGiven the autoscaler is running\nThen Node \"other\" exists\n";
    let folder = Folder::with("features/t.feature", &format!("{TRIVIAL}{starts}"));
    folder.write_subject("exit 0", "");
    folder.write("known.txt", "starts\n");
    let run = run(
        &folder,
        &["--subject", "subject.yaml", "--expected-failures", "known.txt", "--fail-on-skip"],
    );
    assert_eq!(run.expect(1, &["exited by itself"]).verdicts(), ["s: skipped", "starts: failed"]);
    folder.run(&["run", "--rerun-failed"]).expect(2, &["the last run was of o p v"]);
}
