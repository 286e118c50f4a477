//! Programs on the stepped clock: Kubernetes' controllers, and a subject that is written in Go.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Child, Command},
};

use crate::support::{Folder, PLIMSOLL, Run, SUBJECT, await_end, repository};

const STEPPED: &str = "The clock was stepped in";

/// A busy loop on each core, until it is dropped.
pub struct BusyCores(Vec<Child>);

impl BusyCores {
    pub fn start() -> Self {
        let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
        Self((0..std::thread::available_parallelism().unwrap().get()).map(spin).collect())
    }
}

impl Drop for BusyCores {
    fn drop(&mut self) {
        for child in &mut self.0 {
            _ = (child.kill(), child.wait());
        }
    }
}

#[test]
fn the_hpa_controllers_window_is_judged_exactly_beside_busy_cores() {
    let (feature, folder) = (repository("tests/features/hpa-window.feature"), Folder::new());
    let arguments = ["run", &feature, "--name", "280 seconds", "--repeat", "50"];
    let run = folder.run_alone_beside(BusyCores::start, &arguments);
    run.expect(0, &["50 passed", "The clock was stepped in 50 scenarios\n"]);

    let run = folder.run(&["run", &feature, "--name", "False"]);
    run.expect(1, &["0 passed, 2 failed", "seen:     replicas 1", "seen:     replicas 3"]);
}

#[test]
fn the_controller_managers_timers_and_the_api_servers_date_follow_the_clock() {
    let run = Folder::new().run(&["run", &repository("tests/features/controller-timers.feature")]);
    run.expect(0, &["5 passed", "The clock was stepped in 5 scenarios\n"]);
}

#[test]
fn a_control_planes_date_never_goes_back() {
    let scenario = |name: &str, more: &str| {
        format!(
            "Scenario: {name}\nGiven this object:\n\"\"\"\n\
             {{apiVersion: v1, kind: ConfigMap, metadata: {{name: stamp}}}}\n\"\"\"\n{more}\n\
             Then ConfigMap \"stamp\" does not exist within 1 second\n"
        )
    };
    let stamps = |folder: &Folder| {
        let failures = fs::read_dir(folder.path("plimsoll-report/failures")).unwrap().flatten();
        let pattern = regex::Regex::new(r#""creationTimestamp":"([^"]+)""#).unwrap();
        let stamp = |failure: fs::DirEntry| {
            let objects = fs::read_to_string(failure.path().join("objects.jsonl")).unwrap();
            let line = objects.lines().find(|line| line.contains(r#""name":"stamp""#)).unwrap();
            let stamp: jiff::Timestamp = pattern.captures(line).unwrap()[1].parse().unwrap();
            stamp.duration_since(jiff::Timestamp::now()).as_mins()
        };
        let mut minutes: Vec<_> = failures.map(stamp).collect();
        minutes.sort();
        minutes
    };
    let text = format!("Feature: f\n{}", scenario("s", "And 1 hour passes"));
    let folder = Folder::with("features/t.feature", &text);
    folder.run(&["run", "--repeat", "2", "--jobs", "1"]).expect(1, &["2 failed"]);
    let ahead = stamps(&folder);
    assert!(ahead[0] < 10 && ahead[1] > 50, "{ahead:?}");
}

#[test]
fn an_autoscaler_that_removes_a_node_two_minutes_early_or_five_late_fails_the_core() {
    let text =
        fs::read_to_string(repository("features/conformance/node-scaling/scale-down.feature"));
    let text = text.unwrap();
    for (actual, seen) in [("10m", "(not before 11m30s)"), ("17m", "(within 13m)")] {
        let folder = Folder::with("t.feature", &text.replace("| 12m |", &format!("| {actual} |")));
        folder.write(
            "objects/agent.yaml",
            include_str!("../../features/conformance/node-scaling/objects/agent.yaml"),
        );
        let run = folder.run(&["run", "t.feature", "--tags", "@core and @id:down-unneeded-time"]);
        run.expect(1, &["0 passed, 1 failed", seen]);
    }
}

#[test]
fn a_program_in_another_language_gets_the_scaled_clock_and_the_run_says_why() {
    let feature = "Feature: f\nScenario: s\nGiven the autoscaler is running\n\
        Then the autoscaler log contains \"Starting main loop\"";
    let folder = Folder::with("features/t.feature", feature);
    folder.write_subject(&format!("exec {PLIMSOLL} autoscaler \"$@\""), "");
    let why = "because the autoscaler is no Go program, and no script that ends in `exec` of one";
    let run = folder.run(&["run", "--subject", "subject.yaml"]);
    run.expect(0, &["1 passed", " at 60x", &format!("The clock was scaled in 1 scenario, {why}")]);
    let doctor = folder.run(&["doctor", "--subject", "subject.yaml"]);
    doctor.expect(0, &[&format!("The clock of the autoscaler: scaled, {why}")]);
}

/// A folder whose subject runs this script, in which `$TICKER` is `tests/subjects/ticker`.
fn ticker(script: &str, mischief: &str, steps: &str) -> Folder {
    let feature = format!("Feature: f\nScenario: s\nGiven the autoscaler is running\n{steps}\n");
    let folder = Folder::with("features/t.feature", &feature);
    folder.write("run.sh", &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(folder.path("run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let program = repository("target/ci/ticker");
    assert!(fs::exists(&program).unwrap(), "ci/go-subject builds {program}");
    let role = format!(
        "autoscaler:\n  command: [./run.sh]\n  env: {{TICKER: '{program}', MISCHIEF: '{mischief}'}}\n  \
         providers: {{machine-api: {{}}}}\n  heartbeat: {{log: '^loop'}}\n  durations: {{period: 1m}}"
    );
    folder.write("subject.yaml", &format!("{SUBJECT}\n{role}\n"));
    folder
}

const EXEC: &str = "exec \"$TICKER\" \"$@\"";
const RUN: [&str; 3] = ["run", "--subject", "subject.yaml"];
/// Nothing but a check of the program itself can fail this.
const IDLE: &str = "Then Node \"control-plane\" exists for the next 3 minutes";

fn run_with(mischief: &str, steps: &str) -> Run {
    ticker(EXEC, mischief, steps).run(&RUN)
}

#[test]
#[ignore = "needs Go; ci/go-subject runs it"]
fn a_go_programs_own_timers_fire_within_a_second_through_a_wrapper() {
    let steps = "Then the autoscaler log contains \"arguments: [--period=60000ms]\"
        And the autoscaler log contains \"has fired\" within 1202 seconds, but not before 1200 seconds
        And the autoscaler log contains \"loop 180.\" within 602 seconds, but not before 599 seconds
        And the autoscaler log does not contain \"trouble\"";
    let folder = ticker(&format!("sleep 0.2; exec env A=1 sh -c '{EXEC}' sh \"$@\""), "", steps);
    folder.run(&RUN).expect(0, &["1 passed", STEPPED]);
    let doctor = folder.run(&["doctor", "--subject", "subject.yaml"]);
    doctor.expect(0, &["The clock of the autoscaler: stepped"]);

    let steps = "Then the autoscaler log contains \"sleeps are over\" within 243 seconds, but not before 239 seconds";
    run_with("short-sleeps", steps).expect(0, &[STEPPED]);
}

#[test]
#[ignore = "needs Go; ci/go-subject runs it"]
fn a_go_program_that_hangs_spins_or_is_stopped_is_reported_as_such() {
    for (mischief, report) in [
        ("hang", "the autoscaler hangs: no log line matched /^loop/ for 6m"),
        ("spin", "the autoscaler spins: it has used 15s of CPU time"),
        ("hot-loop", "the autoscaler spins"),
        ("stop", "the autoscaler hangs: it was stopped by a signal"),
        ("ignore-sigterm", "the autoscaler ignored SIGTERM for 5s"),
    ] {
        run_with(mischief, IDLE).expect(1, &[report, STEPPED]);
    }
    let missed = "Then the autoscaler log contains \"loop 20.\" within 4 minutes";
    run_with("hang", missed).expect(1, &["the autoscaler hangs"]);
}

#[test]
#[ignore = "needs Go; ci/go-subject runs it"]
fn the_clock_waits_for_a_child_process_and_gives_no_verdict_on_a_program_that_leaves_it() {
    let steps = "Then the autoscaler log contains \"the child took 0s\"";
    run_with("brief-child", steps).expect(0, &[STEPPED]);
    run_with("lasting-child", IDLE)
        .expect(3, &["works with another process, sleep", "--clock scaled"]);
    let missed = "Then the autoscaler log contains \"the child has answered\"";
    run_with("lasting-child", missed).expect(3, &["works with another process, sleep"]);
    run_with("real-sleep", IDLE).expect(3, &["waits in a system call"]);
    let (tcp, udp) =
        (std::net::TcpListener::bind("127.0.0.1:0"), std::net::UdpSocket::bind("127.0.0.1:0"));
    let (tcp, udp, home) = (tcp.unwrap(), udp.unwrap(), Folder::new());
    let _unix = std::os::unix::net::UnixListener::bind(home.path("socket")).unwrap();
    for (network, address, place) in [
        ("tcp", tcp.local_addr().unwrap().to_string(), "at 127.0.0.1:"),
        ("udp", udp.local_addr().unwrap().to_string(), "over UDP"),
        ("unix", home.path("socket").display().to_string(), "over a Unix socket"),
    ] {
        let folder = ticker(EXEC, "stranger", IDLE);
        let env = format!("env: {{NETWORK: {network}, STRANGER: '{address}', ");
        folder.write("subject.yaml", &folder.read("subject.yaml").replace("env: {", &env));
        folder.run(&RUN).expect(3, &[&format!("calls a server {place}")]);
    }
    run_with("ignore-sigurg", IDLE).expect(3, &["ignores SIGURG", "--clock scaled"]);
}

#[test]
#[ignore = "needs Go and strace; ci/go-subject runs it"]
fn a_go_program_that_cannot_follow_gets_the_scaled_clock_and_its_flags_divided() {
    let steps = "Then the autoscaler log contains \"arguments: [--period=10000ms]\"";
    let slowly = [&RUN[..], &["--time-scale", "6"]].concat();
    let quick_heartbeat = |script: &str| {
        let folder = ticker(script, "", steps);
        folder.write("subject.yaml", &folder.read("subject.yaml").replace("heartbeat", "ready"));
        folder
    };
    for (script, why) in [
        ("\"$TICKER\" \"$@\"; true", "is no Go program"),
        (
            &format!("[ -e \"$0.tried\" ] || (setsid sleep 1000 & echo $! >\"$0.tried\"); {EXEC}"),
            "works with another process, sleep",
        ),
    ] {
        let folder = quick_heartbeat(script);
        let run = folder.run(&slowly);
        if let Ok(daemon) = fs::read_to_string(folder.path("run.sh.tried")) {
            await_end(daemon.trim().parse().unwrap());
        }
        run.expect(0, &[&format!("scaled in 1 scenario, because the autoscaler {why}")]);
    }

    // A process that is traced already cannot be traced again, as if the host forbade it.
    let folder = quick_heartbeat(EXEC);
    let mut traced = Command::new("strace");
    traced.args(["-f", "--seccomp-bpf", "-e", "trace=acct", "-o", "/dev/null", PLIMSOLL]);
    let run = folder.finish(traced.args(slowly).current_dir(folder.path("")).output().unwrap());
    run.expect(0, &["scaled in 1 scenario, because this machine does not let Plimsoll trace"]);
}
