//! Programs as the subject: our own stand-alone ones, and scripts that misbehave.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Folder, PLIMSOLL, Run, await_end, one_core, repository};

const GROUP: &str = "Given node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n";
/// Starts well, and then stands still.
const HANG: &str = "autoscaler --address=127.0.0.1:0 2>out &\nuntil grep -q 'main loop' out; do sleep 0.1; done\necho up; kill -STOP $!; wait";

fn folder(script: &str, more: &str, scenario: &str) -> Folder {
    let folder = Folder::with("features/t.feature", &format!("Feature: f\n{scenario}"));
    folder.write_subject(script, more);
    folder
}

fn expects_nothing() -> String {
    format!(
        "Scenario: s\n{GROUP}And the autoscaler is running\nThen no machine of \"a\" has been deleted\n"
    )
}

fn run(folder: &Folder) -> Run {
    folder.run(&["run", "--subject", "subject.yaml"])
}

fn pid_in(folder: &Folder, file: &str) -> i32 {
    fs::read_to_string(folder.path(file)).unwrap().trim().parse().unwrap()
}

#[test]
fn a_broken_program_fails_even_a_scenario_that_expects_nothing() {
    run(&folder("autoscaler", "", &expects_nothing())).expect(0, &["against o p v", "1 passed"]);
    for (script, more, message) in [
        ("echo last words; exit 0", "", "autoscaler exited by itself (exit status: 0)"),
        ("echo up; sleep 999", "  ready: {log: up}\n  startTimeout: 1s", "autoscaler does nothing"),
        (
            "autoscaler",
            "  ready: {log: never}\n  startTimeout: 3s",
            "autoscaler hangs at its start: no log line matched /never/",
        ),
        (HANG, "  ready: {log: up}", "autoscaler hangs: http://127.0.0.1:"),
        ("trap '' TERM; autoscaler; sleep 999", "", "autoscaler ignored SIGTERM"),
        // Beside a working autoscaler, a flood would race with the end of the scenario.
        ("yes", "", "autoscaler floods its log: it wrote 250000 lines"),
        ("cat /dev/zero", "", "autoscaler floods its log: it wrote more than 64 MiB"),
    ] {
        let folder = folder(script, more, &expects_nothing());
        let run = run(&folder);
        run.expect(1, &[message, "0 passed, 1 failed"]);
        assert_eq!(script.contains("last words"), run.text.contains("last words"));
        await_end(pid_in(&folder, "pid"));
    }
}

#[test]
fn a_program_cannot_pass_by_being_locked_out_stopped_in_time_or_never_started() {
    let wrong_token =
        "sed -i 's/\"token\": \"/&x/' \"$KUBECONFIG\"; while :; do autoscaler; sleep 0.1; done";
    let locked_out =
        folder(wrong_token, "  ready: {log: Unauthorized}\n  startTimeout: 3s", &expects_nothing());
    run(&locked_out).expect(1, &["autoscaler does nothing"]);

    let through_operator =
        format!("Scenario: s\n{GROUP}And a ClusterAutoscaler with:\n\"\"\"\n\"\"\"\n");
    let stopped = through_operator
        + "Then there is no \"X\" event\nWhen ClusterAutoscaler \"default\" is deleted\n";
    run(&folder(HANG, "  ready: {log: up}", &stopped)).expect(1, &["autoscaler hangs"]);

    let ignored = "{apiVersion: autoscaling.openshift.io/v1, kind: ClusterAutoscaler, metadata: {name: other}, spec: {}}";
    let idle = format!(
        "Scenario: s\nGiven these objects:\n\"\"\"\n{ignored}\n\"\"\"\nThen there is no \"X\" event\n"
    );
    run(&folder("exit 1", "", &idle)).expect(4, &["it started none of the subject's programs"]);
}

#[test]
fn a_pass_that_needed_the_allowance_says_so() {
    let late = "And the autoscaler is running\nWhen a deployment \"w\" with 2 replicas requesting 3 CPU and 1Gi\nThen node group \"a\" has 2 ready nodes within 1 second\n";
    run(&folder("autoscaler", "", &format!("Scenario: s\n{GROUP}{late}")))
        .expect(0, &["t.feature:8: met ", "after its deadline"]);
}

#[test]
fn neither_the_time_scale_nor_a_latency_lets_40_minutes_pass_for_5() {
    let late = "And new nodes of \"a\" take 40 minutes to join\nAnd the autoscaler is running with:\n| max-node-provision-time | 1h |\nWhen a deployment \"w\" with 2 replicas requesting 3 CPU and 1Gi\nThen node group \"a\" has 2 ready nodes within 5 minutes\n";
    let folder = folder("autoscaler", "", &format!("Scenario: s\n{GROUP}{late}"));
    folder
        .run(&["run", "--clock", "scaled", "--time-scale", "1000"])
        .expect(1, &["The time scale is lowered from 1000 to 120", "at 120x", "1 failed"]);
    folder
        .write("subject.yaml", &folder.read("subject.yaml").replace("latency: 0s", "latency: 3s"));
    folder
        .run(&["run", "--subject", "subject.yaml", "--time-scale", "1000"])
        .expect(1, &["The time scale is lowered from 1000 to 60", "at 60x", "1 failed"]);
}

#[test]
fn a_program_sees_none_of_the_users_credentials() {
    let folder = folder(
        "env >\"$HERE/env\"; cat \"$KUBECONFIG\" >>\"$HERE/env\"; autoscaler",
        "  env: {MINE: '${SCALED:1m}'}",
        &expects_nothing(),
    );
    let mut command = folder.command(&["run", "--subject", "subject.yaml"]);
    for name in [
        "AWS_ACCESS_KEY_ID",
        "AWS_SESSION_TOKEN",
        "AWS_PROFILE",
        "KUBECONFIG",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ] {
        command.env(name, "the-users-secret");
    }
    let _cores = one_core();
    folder.finish(command.output().unwrap()).expect(0, &[]);
    let env = fs::read_to_string(folder.path("env")).unwrap();
    assert!(!env.contains("the-users-secret"), "{env}");
    let own = [
        "AWS_EC2_METADATA_DISABLED=true",
        "AWS_ENDPOINT_URL=http://127.0.0.1:",
        "AWS_ACCESS_KEY_ID=plimsoll",
        "AWS_REGION=us-east-1",
        "\"https://127.0.0.1:",
        "MINE=1000ms",
    ];
    assert!(own.iter().all(|expected| env.contains(expected)), "{env}");
    assert!(!env.contains(&format!("HOME={}\n", std::env::var("HOME").unwrap())), "{env}");
}

#[test]
fn what_a_subject_lacks_is_unsupported_or_skipped_and_the_rest_runs() {
    let scenario = |name: &str, steps: &str| {
        format!("Scenario: {name}\n{steps}\nThen Node \"control-plane\" exists\n")
    };
    let with = |setting: &str| format!("Given the autoscaler is running with:\n| {setting} |");
    let scenarios = [
        "@requires:upstream-logs\n".to_owned()
            + &scenario("logs", "Given the autoscaler is running"),
        scenario("setting", &with("max-nodes-total | 3")),
        scenario(
            "field",
            "Given a ClusterAutoscaler with:\n\"\"\"\nresourceLimits: {maxNodesTotal: 3}\n\"\"\"",
        ),
        scenario(
            "provider",
            "Given AWS auto scaling groups:\n| name | size | min | max |\n| a | 0 | 0 | 1 |\nAnd the autoscaler is running",
        ),
        scenario("set timer", &with("scale-down-unready-time | 1m")),
        "@timer:scale-down-unready-time\n".to_owned()
            + &scenario("default timer", "Given the autoscaler is running"),
        scenario("no autoscaler", ""),
        scenario(
            "mapped",
            &(with("scale-down-unneeded-time | 2m")
                + "\nAnd the autoscaler restarts\nThen the autoscaler has the argument \"--scale-down-unneeded-time=2m\""),
        ),
    ];
    let more = "  providers: {aws: null}\n  settings: {max-nodes-total: null, scale-down-unneeded-time: scale-down-delay-after-add}\n  durations: {scale-down-unready-time: null}\ncapabilities: []";
    let folder = folder("echo \"$@\" >>\"$HERE/starts\"; autoscaler", more, &scenarios.concat());
    let run = run(&folder);
    run.expect(
        0,
        &[
            "no setting max-nodes-total",
            "provider aws",
            "cannot shorten its timer",
            "does not start the subject's autoscaler",
        ],
    );
    let kinds: Vec<_> = run
        .cases
        .iter()
        .map(|case| case.skipped.as_ref().map_or("run", |skip| &skip.kind))
        .collect();
    assert_eq!(kinds, [&["unsupported"; 4][..], &["skipped"; 3], &["run"]].concat());
    let starts = fs::read_to_string(folder.path("starts")).unwrap();
    assert_eq!(starts.matches("--scale-down-delay-after-add=2000ms").count(), 2, "{starts}");
}

#[test]
fn a_scenario_that_meets_a_fixed_timer_is_skipped() {
    let feature = repository("tests/features/any-provider.feature");
    let options = [
        "--subject",
        "subject.yaml",
        "--provider",
        "aws",
        "--name",
        "advertises its|failed launch|when it is due",
    ];
    let run = folder("exit 1", "", "").run(&[&["run", &feature], &options[..]].concat());
    run.expect(4, &["its timer gpu-pod-age", "its timer aws-refresh", "3 skipped"]);

    let tagged = ["run", &repository("features"), "--tags", "@id:provision-in-time"];
    let run = folder("exit 1", "", "").run(&[&tagged, &options[..4]].concat());
    run.expect(4, &["its timer aws-refresh", "1 skipped"]);
}

#[test]
fn a_wrong_subject_file_or_setting_exits_2() {
    let wrong = folder("autoscaler", "  heartbeet: {}", &expects_nothing());
    run(&wrong).expect(2, &["subject.yaml:9: autoscaler.heartbeet: unknown field"]);
    wrong
        .run(&["run", "--subject", "nothing.yaml"])
        .expect(2, &["one of: karpenter-kwok, metrics-server, openshift-operator"]);

    let folder = folder("autoscaler", "manifests: [objects.yaml]", &expects_nothing());
    folder.write("objects.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}");
    run(&folder)
        .expect(2, &["the subject's manifests cannot be applied: the cluster has no kind Widget"]);
    folder
        .run(&["run", "--subject", "subject.yaml", "--fault", "estimate-names-one-group"])
        .expect(2, &["which the subject replaces"]);
    folder.write(
        "features/t.feature",
        &format!(
            "Feature: f\n{}",
            expects_nothing().replace("running", "running with:\n| scan-intervall | 1s |")
        ),
    );
    folder.run(&["run"]).expect(2, &["features/t.feature:7: bad setting", "'--scan-interval'"]);
}

#[test]
fn a_fault_in_a_stand_alone_program_is_caught_as_in_a_built_in_one() {
    let folder = folder("autoscaler --fault=estimate-names-one-group", "", "");
    let feature = repository("features/bugs/1633944-balancing-log.feature");
    folder
        .run(&["run", &feature, "--subject", "subject.yaml", "--name", "credited"])
        .expect(1, &["Estimated 3 nodes needed in 186-ASG"]);
}

#[test]
fn up_serves_a_set_up_and_a_programs_children_die_with_the_harness() {
    let folder =
        folder("sleep 999 & echo $! >\"$HERE/grandchild\"; autoscaler", "", &expects_nothing());
    let _cores = one_core();
    let mut up = folder
        .command(&["up", "features", "--subject", "subject.yaml", "--time-scale", "60"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(up.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let kubeconfig = line.strip_prefix("export KUBECONFIG=").unwrap();

    // A second program can work on that cluster, and finds the scenario's group.
    let mut second = Command::new(PLIMSOLL)
        .args(["autoscaler", "--v=4", "--scan-interval=100ms", "--kubeconfig", kubeconfig])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(second.stderr.take().unwrap()).lines().take(100);
    assert!(log.any(|line| line.unwrap().contains("Node a-")));
    for child in [&mut second, &mut up] {
        kill(Pid::from_raw(child.id() as i32), Signal::SIGKILL).unwrap();
        child.wait().unwrap();
    }
    await_end(pid_in(&folder, "pid"));
    await_end(pid_in(&folder, "grandchild"));
}

#[test]
#[ignore = "takes most of a minute; ci/thorough runs it"]
fn the_benchmark_measures_a_subject_and_reports_one_that_dies() {
    let bench =
        |folder: Folder| folder.run(&["bench", "--subject", "subject.yaml", "--nodes", "40"]);
    bench(folder("echo out of memory; exit 1", "", ""))
        .expect(1, &["exited by itself", "out of memory"]);

    let own = format!("command: [{}, autoscaler]", env!("CARGO_BIN_EXE_plimsoll"));
    let subject = std::fs::read_to_string(repository("ci/subjects/standalone.yaml")).unwrap();
    let subject = subject
        .split("\noperator:")
        .next()
        .unwrap()
        .replace("command: [plimsoll, autoscaler]", &own);
    let subject =
        subject.replace("[upstream-autoscaler, openshift-operator]", "upstream-autoscaler");
    let plan = "group-0 10->11, group-1 10->11, group-2 10->11, group-3 10->11";
    bench(Folder::with("subject.yaml", &subject))
        .expect(0, &[plan, "planning loop", "peak memory"]);
}
