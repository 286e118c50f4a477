//! What is too slow for every change.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{ALL_RAN, Existing, FOUNDING, KIND, on_kept};
use crate::support::{Folder, TRIVIAL, Up, containers, docker, repository};

/// Sends the signal when a line of its output begins so. Returns that line and the exit code.
fn signal_at(mut command: Command, beginning: &str, signal: Signal) -> (String, Option<i32>) {
    let mut harness = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(harness.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.starts_with(beginning)).unwrap();
    kill(Pid::from_raw(harness.id() as i32), signal).unwrap();
    (line, harness.wait().unwrap().code())
}

fn nodes() -> String {
    docker(&["ps", "--all", "--quiet", "--filter", "label=io.x-k8s.kind.cluster"])
}

#[test]
#[ignore = "needs Docker and a node image; ci/thorough runs it"]
fn each_fault_turns_its_scenarios_red() {
    on_kept(&["prove", "--tags", FOUNDING]).expect(0, &[ALL_RAN]);
}

#[test]
#[ignore = "needs Docker and a node image; ci/thorough runs it"]
fn pods_nodes_and_storage_behave_as_on_a_local_cluster() {
    for topic in ["pods", "nodes", "storage"] {
        let feature = repository(&format!("tests/features/{topic}.feature"));
        on_kept(&["run", &feature, "--tags", "not @local-only"]).expect(0, &[ALL_RAN]);
    }
}

#[test]
#[ignore = "needs Docker and a node image; ci/thorough runs it"]
fn the_clusters_own_node_and_daemons_are_not_held_against_the_subject() {
    let tags = "@id:allocatable-pods or @id:quota-nodes or @id:quota-raised or @id:status-unready";
    on_kept(&["run", "--tags", tags]).expect(0, &["2 passed, 0 failed, 0 errored, 2 skipped"]);

    let feature = r#"Feature: f
  Scenario: s
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And the autoscaler is running
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
"#;
    let run = Folder::with("t.feature", feature)
        .run(&[&["run", "t.feature", "--keep"], &KIND[..]].concat());
    run.expect(1, &["stuck:    pod web-"]);
    assert!(!run.text.contains("pod kube-system/"), "{}", run.text);
}

#[test]
#[ignore = "needs Docker and the images; ci/thorough runs it"]
fn bare_metal_passes_with_the_real_bmcs_in_containers() {
    for bmc in ["sushy", "vbmc"] {
        let image = format!("plimsoll-{bmc}");
        on_kept(&["run", "--tags", "@bug:1861642", "--bmc", bmc, "--bmc-image", &image])
            .expect(0, &["5 passed", ALL_RAN]);
    }
}

#[test]
#[ignore = "needs Docker and the images; ci/thorough runs it"]
fn an_image_passes_the_founding_features_as_a_container_and_as_a_pod() {
    let [container, deployed] =
        ["container", "deployed"].map(|name| repository(&format!("ci/subjects/{name}.yaml")));
    // The other four start no autoscaler.
    let tally = ["20 passed, 0 failed, 0 errored, 4 skipped, 0 unsupported"];
    Folder::new().run(&["run", "--tags", FOUNDING, "--subject", &container]).expect(0, &tally);
    on_kept(&["run", "--tags", FOUNDING, "--subject", &deployed]).expect(0, &tally);
}

#[test]
#[ignore = "needs Docker and a node image; ci/thorough runs it"]
fn a_cluster_goes_after_a_failure_or_an_interruption_and_the_users_kubeconfig_stays() {
    let (before, folder) =
        (nodes(), Folder::with("features/t.feature", &TRIVIAL.replace("exists", "does not exist")));
    folder.write("users", "not even YAML: [");
    let command = || {
        let mut command = folder.command(&[&["run"], &KIND[..]].concat());
        command.env("KUBECONFIG", folder.path("users"));
        command
    };
    assert_eq!(signal_at(command(), "Creating", Signal::SIGINT).1, Some(130));
    folder.finish(command().output().unwrap()).expect(1, &["Creating the kind cluster plimsoll-"]);
    assert_eq!(
        (nodes(), std::fs::read_to_string(folder.path("users")).unwrap().as_str()),
        (before, "not even YAML: [")
    );
}

#[test]
#[ignore = "needs Docker, the images and kubectl; ci/thorough runs it"]
fn clean_removes_what_killed_runs_have_left_and_spares_a_live_one() {
    let cluster = Existing::new();
    let before = cluster.inventory();
    let feature = repository("tests/features/any-provider.feature");
    signal_at(cluster.command(&["run", &feature]), "passed", Signal::SIGKILL);
    assert_ne!(cluster.inventory(), before);

    let subject = repository("ci/subjects/container.yaml");
    let [mut killed, live] =
        [(); 2].map(|()| Up::start("Given the autoscaler is running", &["--subject", &subject]));
    killed.end(Some(Signal::SIGKILL));
    let mut clean = cluster.folder.command(&[
        "clean",
        "--kubeconfig",
        &cluster.kubeconfig,
        "--cache-dir",
        "cache",
    ]);
    cluster
        .folder
        .finish(clean.output().unwrap())
        .expect(0, &["1 containers removed", "1 folders"]);
    assert_eq!(
        (containers(killed.pid()).is_empty(), containers(live.pid()).is_empty()),
        (true, false)
    );
    cluster.expect_inventory(&before);

    let mut clean = cluster.folder.command(&["clean"]);
    cluster.folder.finish(clean.output().unwrap()).expect(0, &["1 kind clusters removed"]);
    assert!(!std::path::Path::new(&cluster.kubeconfig).exists());
}
