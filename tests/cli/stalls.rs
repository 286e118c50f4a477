//! A program of the control plane that is stopped, or hangs, leaves a scenario with no verdict.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use crate::support::{Folder, Run, output_of};

/// It passes if nothing is disturbed. Its HPA has nothing to do, and its pod needs the scheduler.
const FEATURE: &str = r#"Feature: f
Scenario: s
Given node groups:
| name | size | min | max |
| a    | 1    | 0   | 3   |
And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
And an HPA for deployment "web" with 2 to 5 replicas targeting 50% CPU
When the autoscaler is running
Then deployment "web" has 2 running pods within 2 minutes
And deployment "web" never has more than 2 replicas
"#;

#[derive(Clone, Copy)]
enum Parent {
    Harness,
    /// The harness cannot see that a shell's child is stopped, so to the harness it hangs.
    Shell,
}

/// The subject sends the signals as it starts, which is in the middle of the scenario.
fn disturbed(feature: &str, program: &str, signals: &[&str], parent: Parent) -> Run {
    let folder = Folder::with("features/t.feature", feature);
    let (setup, more) = match program {
        "prometheus" => (&["setup", "--all"][..], "  env: {URL: '${PROMETHEUS_URL}'}"),
        _ => (&["setup"][..], ""),
    };
    for real in output_of(&mut folder.command(setup)).lines() {
        let name = Path::new(real).file_name().unwrap().to_str().unwrap();
        let note = format!(">\"{}/$name.pid\"", folder.path("").display());
        let start = match parent {
            Parent::Harness => format!("echo $$ {note}; exec '{real}' \"$@\""),
            Parent::Shell => format!("'{real}' \"$@\" & echo $! {note}; wait $!"),
        };
        let naming = format!("case $* in *horizontalpod*) name=hpa;; *) name={name};; esac");
        let wrapper = format!("bin/{name}");
        folder.write(&wrapper, &format!("#!/bin/sh\n{naming}\n{start}\n"));
        fs::set_permissions(folder.path(&wrapper), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let send = |signal| format!("kill -{signal} $(cat \"$HERE/{program}.pid\"); sleep 0.5\n");
    folder.write_subject(&(signals.iter().map(send).collect::<String>() + "autoscaler"), more);
    folder.run(&["run", "--subject", "subject.yaml", "--bin-dir", "bin"])
}

#[track_caller]
fn expect_error(run: Run, message: &str) {
    assert_eq!(run.expect(3, &[message]).verdicts(), ["s: errored"]);
}

#[test]
fn a_program_that_is_stopped_is_an_error_even_if_it_is_continued() {
    let stop = |program, signals| disturbed(FEATURE, program, signals, Parent::Harness);
    expect_error(stop("hpa", &["STOP"]), "kube-controller-manager (HPA) was stopped by a signal");
    expect_error(stop("etcd", &["STOP", "CONT"]), "etcd was stopped by a signal");
}

#[test]
fn a_hung_hpa_controller_gives_no_pass() {
    let run = disturbed(FEATURE, "hpa", &["STOP"], Parent::Shell);
    expect_error(run, "the HPA controller gave no answer");
}

#[test]
fn a_hung_scheduler_is_not_held_against_the_subject() {
    let run = disturbed(FEATURE, "kube-scheduler", &["STOP"], Parent::Shell);
    expect_error(run, "the scheduler gave no answer");
}

#[test]
#[ignore = "takes a minute; ci/thorough runs it"]
fn every_other_program_of_the_control_plane_is_watched_too() {
    disturbed(FEATURE, "none", &[], Parent::Shell).expect(0, &["1 passed"]);
    for program in ["kube-apiserver", "kube-scheduler", "kube-controller-manager"] {
        let run = disturbed(FEATURE, program, &["STOP", "CONT"], Parent::Harness);
        expect_error(run, &format!("{program} was stopped by a signal"));
    }
    for program in ["etcd", "kube-apiserver"] {
        expect_error(disturbed(FEATURE, program, &["STOP"], Parent::Shell), "gave no answer");
    }
    // The HPA asks for a third pod, which only the controller-manager can make.
    let load = "deployment \"web\" has a total load of 4400m CPU\nThen deployment \"web\" has 3";
    let (set_up, _) = FEATURE.split_once("Then").unwrap();
    let roomy = set_up.replace("| 1    | 0", "| 3    | 0");
    let feature = format!("{roomy}And {load} running pods within 2 minutes\n");
    let run = disturbed(&feature, "kube-controller-manager", &["STOP"], Parent::Shell);
    expect_error(run, "the controller-manager has yet to answer");
}

#[test]
#[ignore = "downloads Prometheus; ci/thorough runs it"]
fn a_stopped_or_hung_prometheus_is_an_error() {
    let run = disturbed(FEATURE, "prometheus", &["STOP", "CONT"], Parent::Harness);
    expect_error(run, "Prometheus failed: it was stopped by a signal");
    let longer = format!("{FEATURE}And deployment \"web\" has 2 replicas for the next 5 minutes\n");
    let run = disturbed(&longer, "prometheus", &["STOP"], Parent::Shell);
    expect_error(run, "Prometheus failed: it gave no answer");
}
