//! Tests that work on the cluster from outside, with kubectl and curl.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::{
    scripted,
    support::{Folder, SUBJECT, Up},
};

const BUSY_GROUP: &str = "Given node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n\
    And a deployment \"web\" with 1 replica requesting 3 CPU and 1Gi\n";

/// With one space between columns.
fn words(output: &[u8]) -> String {
    String::from_utf8_lossy(output).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn kubectl_get_top_and_logs_work_under_up() {
    let rest = "And container \"app\" of deployment \"web\" uses 992m CPU\nAnd container \"app\" of deployment \"web\" uses 300Mi memory\n\
And a ClusterAutoscaler with:\n\"\"\"\n\"\"\"";
    let mut up = Up::start(&format!("{BUSY_GROUP}{rest}"), &["--time-scale", "60"]);

    let began = Instant::now();
    let missing = [
        ("get machines -n openshift-machine-api", "Running"),
        ("top pods", "992m 300Mi"),
        ("top pods --containers -l app=web", "app 992m 300Mi"),
        ("top nodes -l !node-role.kubernetes.io/master", "992m 24% 300Mi 1%"),
        ("top node control-plane", "control-plane 0m"),
        (
            "logs -n openshift-machine-api deployment/cluster-autoscaler-default",
            "Starting main loop",
        ),
    ]
    .into_iter()
    .find_map(|(args, expected)| {
        // The cluster is live: a rate needs two scrapes, and a log line one scan.
        loop {
            let output = up.client("kubectl").args(args.split(' ')).output();
            match output {
                Ok(output) if words(&output.stdout).contains(expected) => {
                    return None;
                }
                Ok(_) if began.elapsed() < Duration::from_secs(30) => {}
                other => return Some(format!("kubectl {args}: {other:?}")),
            }
        }
    });
    assert_eq!((up.end(Some(Signal::SIGINT)), missing), (Some(130), None));
    assert!(!std::path::Path::new(&up.env["KUBECONFIG"]).exists());
}

#[test]
#[ignore = "needs kubectl and curl; ci/with-tools runs it"]
fn in_a_run_the_kubelets_give_nobody_the_log() {
    let deed = "port=$(kubectl get nodes -o jsonpath='{.items[0].status.daemonEndpoints.kubeletEndpoint.Port}')\n\
        curl --silent --insecure --noproxy '*' --write-out 'got %{http_code}\\n' \
        https://127.0.0.1:$port/containerLogs/a/b/cluster-autoscaler";
    let steps =
        format!("{BUSY_GROUP}{}\nAnd the autoscaler log contains \"got 404\"", AS_AUTOSCALER.1);
    scripted::expect("providers: {machine-api: {}}", deed, &steps, None);
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn the_age_of_etcd_is_not_held_against_a_subject() {
    let get = |query: &str| format!("kubectl get --raw '/apis/apps/v1/daemonsets?{query}'");
    let version =
        "$(kubectl get --raw /api/v1/nodes | sed 's/.*List[^0-9]*v1[^0-9]*\\([0-9]*\\).*/\\1/')";
    let list = get(&format!("resourceVersion='{version}'"));
    let deed = format!("{list}\n{}", get("watch=True&timeoutSeconds=1"));
    let steps = format!(
        "{BUSY_GROUP}{}\nAnd the autoscaler log does not contain \"Too large\"",
        AS_AUTOSCALER.1
    );
    scripted::expect("providers: {machine-api: {}}", &deed, &steps, None);

    let feature = format!("Feature: f\nScenario: s\n{BUSY_GROUP}{}\n", AS_AUTOSCALER.1);
    let folder = Folder::with("features/t.feature", &feature);
    let streaming = get(
        "watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan",
    );
    folder.write("run.sh", &format!("while :; do {streaming}; done\n"));
    folder.write("subject.yaml", &format!("{SUBJECT}\n{}\n", AS_AUTOSCALER.0));
    folder.run(&["run", "--subject", "subject.yaml"]).expect(3, &["asking for streaming lists"]);
}

/// A script's part in a subject file, and the steps that start it and wait until it says "done".
const AS_AUTOSCALER: (&str, &str) = (
    "autoscaler: {command: [sh, ./run.sh], providers: {machine-api: {}, aws: {}}}",
    "And the autoscaler is running\nThen the autoscaler log contains \"done\"",
);
/// The step that starts an operator waits until it is ready, so all that it does falls within that
/// step's action.
const AS_OPERATOR: (&str, &str) = (
    "operator: {command: [sh, ./run.sh], ready: {log: done}}",
    "And this object:\n\"\"\"\napiVersion: autoscaling.openshift.io/v1\nkind: ClusterAutoscaler\n\
     metadata: {name: default}\nspec: {}\n\"\"\"\nThen ClusterAutoscaler \"default\" exists",
);

#[test]
#[ignore = "needs kubectl and curl; ci/with-tools runs it"]
fn a_subject_that_breaks_an_invariant_fails_whatever_the_steps_ask() {
    let scale = |size| {
        format!(
            "kubectl -n openshift-machine-api patch machineset a --type=merge -p '{{\"spec\":{{\"replicas\":{size}}}}}'"
        )
    };
    let resize = |size| {
        format!(
            "curl -s --aws-sigv4 aws:amz:us-east-1:autoscaling -u \"$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY\" \"$AWS_ENDPOINT_URL\" \
             -d 'Version=2011-01-01&Action=SetDesiredCapacity&AutoScalingGroupName=a&DesiredCapacity={size}'"
        )
    };
    let undrained = "without a drain";
    for (provider, misdeed, expected) in [
        (
            "machine-api",
            scale(3),
            Some("node group \"a\" went from 1 to 3, and its bounds are 0 and 2"),
        ),
        (
            "machine-api",
            "kubectl delete nodes -l '!node-role.kubernetes.io/master'".to_owned(),
            Some(undrained),
        ),
        (
            "machine-api",
            format!(
                "kubectl annotate machines -n openshift-machine-api --all machine.openshift.io/exclude-node-draining=; {}",
                scale(0)
            ),
            Some(undrained),
        ),
        ("aws", resize(0), Some(undrained)),
        ("aws", resize(3), Some("was asked to go from 1 to 3, and its bounds are 0 and 2")),
        (
            "machine-api",
            format!(
                "kubectl annotate machinesets -n openshift-machine-api --all --overwrite machine.openshift.io/cluster-api-autoscaler-node-group-max-size=9; {}",
                scale(3)
            ),
            Some("its bounds are 0 and 2"),
        ),
        // The machine controller drains for it.
        ("machine-api", scale(0), None),
    ] {
        let script = format!(
            "set -e\n{misdeed}\necho done\nwhile kubectl get nodes >/dev/null; do sleep 0.2; done\n"
        );
        for (program, start) in [AS_AUTOSCALER, AS_OPERATOR] {
            // An operator is given no way to the cloud.
            if provider == "aws" && (program, start) == AS_OPERATOR {
                continue;
            }
            let feature = format!(
                "Feature: f\nScenario: s\n{BUSY_GROUP}{start}\nAnd deployment \"web\" has 1 replica\n"
            );
            let folder = Folder::with("features/t.feature", &feature);
            folder.write("run.sh", &script);
            folder.write("subject.yaml", &format!("{SUBJECT}\n{program}"));
            let run = folder.run(&["run", "--subject", "subject.yaml", "--provider", provider]);
            run.expect(expected.is_some().into(), expected.as_slice());
        }
    }
}
