//! BMC backends that are absent or broken, and more groups than AWS takes at once.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{Folder, Run, Up, listening_addresses, one_core};

const ONE_HOST: &str = "Feature: f\nScenario: s\nGiven 1 spare bare-metal host with an IPMI BMC\nThen 1 host is free\n";

/// With the folder as all of `PATH`, and a Docker socket in it that nothing listens on.
fn run_bare(folder: &Folder, options: &[&str]) -> Run {
    let _cores = one_core();
    let mut command = folder.command(&[&["run"], options].concat());
    command
        .env("PATH", folder.path(""))
        .env("DOCKER_HOST", format!("unix://{}", folder.path("docker.sock").display()));
    folder.finish(command.output().unwrap())
}

#[test]
fn a_missing_emulator_or_engine_says_how_to_get_it() {
    let folder = Folder::with("features/t.feature", ONE_HOST);
    for (options, code, expected) in [
        (&["--bmc", "sushy"][..], 3, ["IPMI hosts too", "pip install sushy-tools"]),
        (&["--bmc", "vbmc"], 3, ["every host speaks IPMI", "pip install virtualbmc"]),
        (
            &["--bmc", "vbmc", "--bmc-image", "any"],
            3,
            ["no Docker engine", "install and start one"],
        ),
        (&["--bmc-image", "any"], 2, ["--bmc-image needs", "--bmc sushy"]),
    ] {
        assert_eq!(run_bare(&folder, options).expect(code, &expected).passed(), 0);
    }
}

#[test]
fn an_emulator_that_dies_is_an_error_with_its_last_words() {
    let folder = Folder::with("features/t.feature", ONE_HOST);
    folder.write("vbmcd", "#!/bin/sh\necho No module named libvirt >&2\nexit 7\n");
    fs::set_permissions(folder.path("vbmcd"), fs::Permissions::from_mode(0o755)).unwrap();
    run_bare(&folder, &["--bmc", "vbmc"])
        .expect(3, &["vbmcd ended (exit status: 7)", "No module named libvirt"]);
}

#[test]
fn the_built_in_bmcs_listen_on_loopback_alone() {
    let up = Up::start(
        "Given 1 spare bare-metal host with an IPMI BMC on IPv6\nAnd 1 spare bare-metal host with a Redfish BMC on IPv6",
        &[],
    );
    let addresses = listening_addresses(up.pid());
    let count = |ip: &str| addresses.iter().filter(|address| address.starts_with(ip)).count();
    let (v4, v6) = (count("0100007F:"), count("00000000000000000000000001000000:"));
    assert_eq!((v6, v4 + v6), (2, addresses.len()), "{addresses:?}");
}

#[test]
fn the_last_of_101_groups_is_scaled_whether_tagged_or_named() {
    let names = || (0..=100).map(|number| format!("g{number:03}"));
    let scenario = |title: &str, tag: &str, settings: String| {
        let row = |name: String| {
            let (kind, cpu) = if name == "g100" { ("c5.2xlarge", 8) } else { ("c5.large", 2) };
            format!("| {name} | 0 | 0 | 1 | configuration | {kind} | {cpu} | {tag}=yes |\n")
        };
        format!(
            "Scenario: {title}\nGiven AWS auto scaling groups:\n| name | size | min | max | launch | instance type | cpu | tags |\n{}\
             And the autoscaler is running with:\n| v | 1 |\n{settings}\
             When a deployment \"web\" with 1 replica requesting 6 CPU and 1Gi\nThen node group \"g100\" has size 1\n\
             And AWS has received 3 DescribeLaunchConfigurations calls\nAnd AWS has refused no DescribeAutoScalingGroups call\n",
            names().map(row).collect::<String>()
        )
    };
    let feature = [
        "Feature: f\n".to_owned(),
        scenario("tagged", "k8s.io/cluster-autoscaler/enabled", String::new()),
        scenario(
            "named",
            "other",
            names().map(|name| format!("| nodes | 0:1:{name} |\n")).collect(),
        ),
    ];
    Folder::with("features/t.feature", &feature.concat()).run(&["run"]).expect(0, &["2 passed"]);
}

#[test]
fn a_step_that_fails_on_a_host_shows_the_hosts_error() {
    for condition in [
        "is in state available",
        "has gone through the states inspecting",
        "has booted from its disk",
    ] {
        let feature = format!(
            "Feature: f\nScenario: s\n\
             Given 1 spare bare-metal host with an IPMI BMC and wrong credentials\n\
             Then host \"spare-0\" {condition}\n"
        );
        Folder::with("features/t.feature", &feature)
            .run(&["run"])
            .expect(1, &["the registration error: "]);
    }
}
