//! Every step, in scenarios that must pass and in scenarios that must not.

use regex::Regex;

use crate::support::{Case, Finding, Folder, Run, providers, repository};

/// Only the scaled clock needs the cores to itself.
fn run(args: &[&str]) -> Run {
    match args.contains(&"scaled") {
        true => Folder::new().run_alone(args),
        false => Folder::new().run(args),
    }
}

/// Each scenario of the file has one step marked `# ends here: PATTERN`, the next line. It must
/// end at that step, with a report that matches.
fn expect_endings(file: &str, options: &[&str], code: i32, finding: fn(&Case) -> &Option<Finding>) {
    let path = repository(&format!("tests/features/{file}"));
    let text = std::fs::read_to_string(&path).unwrap();
    let marks = text
        .lines()
        .zip(2..)
        .filter_map(|(line, next)| Some((next, line.trim().strip_prefix("# ends here: ")?)));
    let marks: Vec<(usize, &str)> = marks.collect();
    let run = run(&[&["run", &path], options].concat());
    assert_eq!(run.cases.len(), marks.len(), "{}", run.text);

    let is_wrong = |(case, (line, pattern)): &(&Case, (usize, &str))| {
        let report = finding(case).as_ref().map_or("", |finding| &finding.text);
        // A skip is about the whole scenario, and names no step.
        (case.skipped.is_none() && !report.contains(&format!("{file}:{line}: ")))
            || !Regex::new(pattern).unwrap().is_match(report)
    };
    let wrong: Vec<_> = run.cases.iter().zip(marks).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    run.expect(code, &[]);
}

fn expect_passes(files: &[&str], options: &[&str]) {
    let paths: Vec<_> =
        files.iter().map(|file| repository(&format!("tests/features/{file}"))).collect();
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let run = run(&[&["run"], &paths[..], options].concat());
    run.expect(0, &["0 skipped, 0 unsupported"]);
}

#[test]
fn each_condition_fails_when_it_is_false() {
    for file in ["conditions", "aws-conditions", "metrics-conditions"] {
        expect_endings(&format!("false-{file}.feature"), &[], 1, |case| &case.failure);
    }
}

#[test]
fn each_oracle_fails_when_it_is_false() {
    let faults = ["--fault", "template-taints-ignored", "--fault", "balancing-ignores-quotas"];
    expect_endings("false-oracles.feature", &faults, 1, |case| &case.failure);
}

#[test]
fn the_scheduler_is_asked_about_a_waiting_pod_on_both_clocks() {
    for clock in ["auto", "scaled"] {
        expect_endings("false-probe.feature", &["--clock", clock], 1, |case| &case.failure);
    }
}

#[test]
fn the_rules_of_time_hold_on_both_clocks() {
    for clock in ["auto", "scaled"] {
        expect_endings("untimely.feature", &["--clock", clock, "--time-scale", "120"], 1, |case| {
            &case.failure
        });
    }
}

#[test]
fn a_row_of_holds_changes_no_later_verdict_on_the_scaled_clock() {
    let feature = repository("tests/features/holds-in-a-row.feature");
    run(&["run", &feature, "--clock", "scaled"]).expect(
        1,
        &["1 passed, 1 failed", "holds-in-a-row.feature:23: Then", "ready nodes 1 (not before"],
    );
}

#[test]
fn what_only_the_cluster_can_refuse_is_still_bad_input() {
    expect_endings("invalid.feature", &[], 2, |case| &case.error);
}

#[test]
fn a_slip_is_neither_a_pass_nor_an_expected_failure() {
    let known = Folder::with("known.txt", "@slip\n");
    let known = known.path("known.txt");
    let options = ["--expected-failures", known.to_str().unwrap()];
    expect_endings("slips.feature", &options, 2, |case| &case.error);
}

#[test]
fn what_the_harness_does_not_simulate_is_skipped() {
    expect_endings("unsimulated.feature", &[], 4, |case| &case.skipped);
    expect_endings("unsimulated-cluster-api.feature", &[], 4, |case| &case.skipped);
    let scaled = ["--clock", "scaled", "--time-scale", "120"];
    expect_endings("unscaled.feature", &scaled, 4, |case| &case.skipped);
    expect_endings("false-unscaled.feature", &scaled, 1, |case| &case.failure);
}

#[test]
fn every_provider_passes_the_contract_and_fails_its_twin() {
    for provider in providers() {
        let options = ["--provider", &provider];
        expect_passes(&["any-provider.feature"], &options);
        expect_endings("false-any-provider.feature", &options, 1, |case| &case.failure);
    }
}

#[test]
fn node_pools_have_types_prices_and_the_scenarios_settings() {
    expect_passes(&["karpenter.feature"], &[]);
    expect_endings("false-karpenter.feature", &[], 1, |case| &case.failure);
    expect_endings("invalid-karpenter.feature", &[], 2, |case| &case.error);
}

#[test]
fn cluster_api_rolls_out_pauses_and_fails_in_each_kind_and_version() {
    expect_passes(&["cluster-api.feature"], &["--provider", "cluster-api"]);
    expect_endings("false-cluster-api.feature", &[], 1, |case| &case.failure);
    expect_endings("invalid-cluster-api.feature", &[], 2, |case| &case.error);
}

#[test]
fn the_other_steps_and_the_references_examples_do_what_they_say() {
    let examples = "../../steps/examples";
    expect_passes(
        &["steps.feature", "hosts.feature", "instances.feature", "machines.feature", examples],
        &[],
    );
}

#[test]
fn pods_nodes_storage_and_devices_behave_as_real_ones() {
    expect_passes(&["pods.feature", "nodes.feature", "storage.feature", "placement.feature"], &[]);
}

#[test]
fn the_api_server_misbehaves_towards_the_operator_too() {
    expect_passes(&["operator-api-failures.feature"], &[]);
}

#[test]
fn a_broken_group_is_named_and_stops_no_other() {
    expect_passes(&["broken-groups.feature"], &[]);
}

#[test]
fn nothing_survives_from_one_scenario_to_the_next() {
    expect_passes(&["reset.feature"], &["--jobs", "1", "--repeat", "2"]);
}

#[test]
fn kinds_are_told_apart_by_their_api_groups() {
    expect_endings("namesakes.feature", &[], 1, |case| &case.failure);
    let feature = std::fs::read_to_string(repository("tests/features/namesakes.feature")).unwrap();
    let bare =
        feature.replace("Then MachineSet.cluster.x-k8s.io \"b\"", "Then MachineSet \"default/b\"");
    Folder::with("t.feature", &bare)
        .run(&["lint", "t.feature"])
        .expect(2, &["write MachineSet.cluster.x-k8s.io"]);
}
