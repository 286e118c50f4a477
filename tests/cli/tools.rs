//! Tests that work on the cluster from outside, with kubectl and curl.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Folder, exclusive};

const BUSY_GROUP: &str = "Feature: f\nScenario: s\nGiven node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n\
    And a deployment \"web\" with 1 replica requesting 3 CPU and 1Gi\n";

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn kubectl_get_top_and_logs_work_under_up() {
    let rest = "And container \"app\" of deployment \"web\" uses 992m CPU\nAnd a ClusterAutoscaler with:\n\"\"\"\n\"\"\"\nThen Node \"x\" exists\n";
    let folder = Folder::with("t.feature", &format!("{BUSY_GROUP}{rest}"));
    let _cores = exclusive();
    let mut up = folder
        .command(&["up", "t.feature", "--time-scale", "60"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(up.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let kubeconfig = line.strip_prefix("export KUBECONFIG=").unwrap();

    let began = Instant::now();
    let missing = [
        ("get machines -n openshift-machine-api", "Running"),
        ("top pods", "992m"),
        ("top nodes", "992m"),
        (
            "logs -n openshift-machine-api deployment/cluster-autoscaler-default",
            "Starting main loop",
        ),
    ]
    .into_iter()
    .find_map(|(args, expected)| {
        // The cluster is live: a rate needs two scrapes, and a log line one scan.
        loop {
            let output = Command::new("kubectl")
                .args(args.split(' '))
                .env("KUBECONFIG", kubeconfig)
                .env("HOME", folder.path(""))
                .output();
            match output {
                Ok(output) if String::from_utf8_lossy(&output.stdout).contains(expected) => {
                    return None;
                }
                Ok(_) if began.elapsed() < Duration::from_secs(30) => {}
                other => return Some(format!("kubectl {args}: {other:?}")),
            }
        }
    });
    kill(Pid::from_raw(up.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!((up.wait().unwrap().code(), missing), (Some(130), None));
    assert!(!std::path::Path::new(kubeconfig).exists());
}

#[test]
#[ignore = "needs kubectl and curl; ci/with-tools runs it"]
fn a_subject_that_breaks_an_invariant_fails_whatever_the_steps_ask() {
    let scale = |size| {
        format!(
            "kubectl -n openshift-machine-api patch machineset a --type=merge -p '{{\"spec\":{{\"replicas\":{size}}}}}'"
        )
    };
    let undrained = "without a drain";
    for (provider, misdeed, expected) in [
        ("machine-api", scale(3), Some("node group \"a\" went from 1 to 3, and its bounds are 0 and 2")),
        ("machine-api", "kubectl delete nodes -l '!node-role.kubernetes.io/master'".to_owned(), Some(undrained)),
        ("machine-api", format!("kubectl annotate machines -n openshift-machine-api --all machine.openshift.io/exclude-node-draining=; {}", scale(0)), Some(undrained)),
        ("aws", "curl -sd 'Action=SetDesiredCapacity&AutoScalingGroupName=a&DesiredCapacity=0' \"$AWS_ENDPOINT_URL\"".to_owned(), Some(undrained)),
        ("machine-api", format!("kubectl annotate machinesets -n openshift-machine-api --all --overwrite machine.openshift.io/cluster-api-autoscaler-node-group-max-size=9; {}", scale(3)), Some("its bounds are 0 and 2")),
// The machine controller drains for it.
        ("machine-api", scale(0), None),
    ] {
        let rest = "And the autoscaler is running\nThen the autoscaler log contains \"done\"\nAnd deployment \"web\" has 1 replica\n";
        let folder = Folder::with("features/t.feature", &format!("{BUSY_GROUP}{rest}"));
        folder.write("run.sh", &format!("set -e\n{misdeed}\necho done\nwhile kubectl get nodes >/dev/null; do sleep 0.2; done\n"));
        let subject = "apiVersion: plimsoll.dev/v1\nkind: Subject\nimplementation: {organization: o, project: p, version: v}\n\
            autoscaler: {command: [sh, ./run.sh], providers: {machine-api: {}, aws: {}}}";
        folder.write("subject.yaml", subject);
        let run = folder.run(&["run", "--subject", "subject.yaml", "--provider", provider]);
        run.expect(expected.is_some().into(), expected.as_slice());
    }
}
