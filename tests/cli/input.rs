//! Bad input and empty selections. The missing `--bin-dir` would exit 3 if a cluster were started.

use crate::support::{Folder, Run, TRIVIAL, skipped_scenario};

fn run(folder: &Folder, args: &[&str]) -> Run {
    folder.run(&[&["run", "--bin-dir", "nowhere"], args].concat())
}

#[test]
fn every_problem_is_named_before_any_cluster_starts() {
    let folder = Folder::with("features/good.feature", TRIVIAL);
    folder.write(
        "features/undefined.feature",
        "Feature: f\nScenario: s\nThen node group \"a\" has a size of 3\n",
    );
    folder.write(
        "features/misspelt.feature",
        &TRIVIAL.replace("Then", "Gvien the autoscaler is running\nThen"),
    );
    folder.write(
        "features/idle.feature",
        "Feature: f\n\nScenario: s\nGiven the autoscaler is running\n",
    );
    run(&folder, &[]).expect(
        2,
        &[
            "features/undefined.feature:3: undefined step",
            "the nearest is `node group \"a\" has size 3`",
            "features/misspelt.feature:3: `Gvien` is not a keyword",
            "features/idle.feature:3: this scenario asserts nothing",
        ],
    );
}

#[test]
fn bad_usage_exits_2() {
    let folder = Folder::new();
    run(&folder, &["missing.feature"]).expect(2, &["missing.feature: could not be read"]);
    run(&folder, &["--tags", "bug"]).expect(2, &["write tags with their @"]);
    run(&folder, &["--time-scale", "0"]).expect(2, &["--time-scale"]);
}

#[test]
fn an_empty_selection_exits_4_and_leaves_no_earlier_report() {
    let folder =
        Folder::with("plimsoll-report/junit.xml", include_str!("../stored/out-v1/junit.xml"));
    run(&folder, &["--tags", "@nothing"]).expect(4, &["no scenario was selected"]);
    assert!(!folder.path("plimsoll-report/junit.xml").exists());
    folder.write("features/empty.feature", "Feature: nothing yet\n");
    run(&folder, &[]).expect(4, &[]);
}

#[test]
fn a_run_of_only_skipped_and_unsupported_scenarios_exits_4() {
    let folder = Folder::with(
        "features/t.feature",
        &(TRIVIAL.replace("Scenario", "@requires:teleport\nScenario") + skipped_scenario()),
    );
    let run = run(&folder, &[]);
    run.expect(4, &["capability teleport", "real but not simulated", "0 passed"]);
    let kinds: Vec<_> =
        run.cases.iter().map(|case| case.skipped.as_ref().unwrap().kind.as_str()).collect();
    assert_eq!(kinds, ["unsupported", "skipped"]);
}

#[test]
fn junit_survives_hostile_text() {
    let folder =
        Folder::with("features/t.feature", &TRIVIAL.replace(": s", ": a <b> & \u{1} \"c\""));
    let run = folder.run(&["run", "--bin-dir", "]]>\u{7}<&"]);
    assert_eq!(run.cases[0].name, "a <b> & \u{fffd} \"c\"");
    assert!(run.cases[0].error.as_ref().unwrap().text.starts_with("]]>\u{fffd}<&/"));
}

#[test]
fn the_autoscaler_names_an_unknown_flag_and_the_nearest_one() {
    let run = Folder::new().run(&["autoscaler", "--kubeconfig", "none", "--max-node-total=3"]);
    run.expect(2, &["'--max-node-total'", "'--max-nodes-total'"]);
}
