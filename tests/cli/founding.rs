//! The bundled suite and its faults.

use crate::support::{Folder, OF_NODE_POOLS, TRIVIAL, providers, repository, skipped_scenario};

/// The profiles are left to the test of `certify`.
#[test]
fn the_bundled_suite_passes_in_an_empty_folder() {
    let profiles = "@profile:node-scaling or @profile:operator or @profile:resource-metrics";
    let rest = format!("not ({profiles} or {OF_NODE_POOLS})");
    let run = Folder::new().run_alone(&["run", "--tags", &rest]);
    run.expect(0, &["from the bundled suite", "0 failed, 0 errored, 0 skipped, 0 unsupported"]);
    assert!(run.passed() >= 90 && run.passed() == run.cases.len());
    assert!(!run.text.contains('\u{1b}'), "a pipe gets plain lines");
}

/// The test of `certify` runs the whole profile on the default provider. `aws` and `externalgrpc`
/// serve the same simulated instances, so each takes half of the scenarios.
#[test]
fn the_node_scaling_core_passes_on_every_other_provider() {
    for provider in &providers()[1..] {
        let tags = "@profile:node-scaling and (@core or @requires:backoff or @id:zero-and-back \
                    or @id:balance-ignored-label or @id:limit-cores-enough or @id:attach-drain)";
        let shard = match provider.as_str() {
            "aws" => "1/2",
            "externalgrpc" => "2/2",
            _ => "1/1",
        };
        let args = ["run", "--tags", tags, "--provider", provider, "--shard", shard];
        let run = Folder::new().run_alone(&args);
        run.expect(0, &["0 failed, 0 errored, 0 skipped, 0 unsupported"]);
        assert!(run.passed() > 37);
    }
}

#[test]
#[ignore = "takes minutes; ci/thorough runs it"]
fn the_node_scaling_profile_passes_on_every_provider() {
    let tags = format!("@profile:node-scaling and not {OF_NODE_POOLS}");
    for provider in &providers()[1..] {
        let run = Folder::new().run_alone(&["run", "--tags", &tags, "--provider", provider]);
        let is_cloud = ["aws", "externalgrpc"].contains(&provider.as_str());
        let unsupported = if is_cloud { 9 } else { 0 };
        run.expect(0, &[&format!("0 failed, 0 errored, 0 skipped, {unsupported} unsupported")]);
        assert!(run.passed() >= 385);
    }
}

#[test]
fn no_subject_is_blamed_for_making_no_call_about_a_clouds_groups() {
    let run = Folder::new().run(&[
        "run",
        "--tags",
        "@requires:api-failures and @profile:node-scaling",
        "--provider",
        "aws",
    ]);
    let why = "group-api-failures does not apply to auto scaling groups";
    run.expect(0, &["5 passed, 0 failed, 0 errored, 0 skipped, 9 unsupported", why]);
}

#[test]
fn a_failure_shows_the_step_the_symptom_its_history_and_the_log() {
    let feature = repository("features/bugs/ocpbugs-35952-zone-id.feature");
    let run = Folder::new().run(&[
        "run",
        &feature,
        "--fault",
        "zone-id-not-ignored",
        "--name",
        "two zones",
    ]);
    let shown = [
        "ocpbugs-35952-zone-id.feature:25: Then the node groups have sizes:",
        "expected: sizes worker-b 3, worker-c 3",
        "seen:     sizes worker-b 5, worker-c 1",
        "0s  sizes worker-b 1, worker-c 1",
        "autoscaler: Scale up in group",
    ];
    run.expect(1, &shown);
    let reported = &run.cases[0].failure.as_ref().unwrap().text;
    assert!(shown.iter().all(|fragment| reported.contains(fragment)), "{reported}");
}

#[test]
fn prove_refuses_a_scenario_that_misses_its_fault_or_shows_another_symptom() {
    let steps = "Given a ClusterAutoscaler with:\n\"\"\"\nmaxNodeProvisionTime: 1h\n\"\"\"\nThen the autoscaler has the argument";
    let scenario = |name, symptom, flag| {
        format!("Scenario: {name}\n# symptom: {symptom}\n{steps} \"{flag}\"\n")
    };
    let feature = [
        "@catches:provision-time-not-exposed\nFeature: f\n".to_owned(),
        scenario("sharp", "its arguments", "--max-node-provision-time"),
        scenario("blind", "its arguments", "--v"),
        scenario("beside the point", "something else", "--max-node-provision-time"),
    ];
    let run = Folder::with("features/t.feature", &feature.concat()).run(&["prove"]);
    run.expect(1, &["from ./features", "the scenario passed", "4 passed, 2 failed"]);
    let failed: Vec<_> = run
        .cases
        .iter()
        .filter(|case| case.failure.is_some())
        .map(|case| case.name.as_str())
        .collect();
    assert_eq!(
        failed,
        [
            "blind [with provision-time-not-exposed]",
            "beside the point [with provision-time-not-exposed]"
        ]
    );
}

#[test]
fn prove_fails_when_no_scenario_catches_a_fault() {
    let feature = include_str!("../../features/bugs/autoscaler-5246-missing-priorities.feature");
    let skipped = format!("@catches:gpu-type-unchecked\n{}", skipped_scenario());
    let folder = Folder::with("features/t.feature", &format!("{feature}{skipped}"));
    let run = folder.run(&["prove"]);
    run.expect(
        1,
        &[
            "2 passed, 0 failed",
            "no scenario of ./features caught",
            "zone-id-not-ignored, ",
            "gpu-type-unchecked, ",
        ],
    );
    assert!(!run.text.contains("no-priorities-no-options, "), "{}", run.text);
    folder.run(&["prove", "features"]).expect(0, &["2 passed, 0 failed"]);
}

#[test]
fn faults_lists_what_run_accepts() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let listed = folder.run(&["faults"]).text;
    let names: Vec<_> = listed.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    assert!(names.len() > 5 && names.contains(&"zone-id-not-ignored"));
    for name in names {
        folder.run(&["run", "--fault", name, "--name", "^$"]).expect(4, &[]);
    }
    folder.run(&["run", "--fault", "nonsense"]).expect(2, &["`plimsoll faults` lists them"]);
}
