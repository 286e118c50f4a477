//! Runs that are killed, interrupted or robbed of their control plane.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    process::{Child, ChildStdout, Stdio},
    sync::RwLockReadGuard,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Folder, Run, TRIVIAL, await_end, listening_addresses, one_core, stat};

const ENDLESS: &str =
    "Scenario: endless\nThen Node \"control-plane\" exists for the next 1000 hours\n";

/// A run that has passed one scenario, and is in one that does not end.
struct Busy {
    folder: Folder,
    harness: Child,
    stdout: BufReader<ChildStdout>,
    /// The pid and name of each.
    children: Vec<(i32, String)>,
    _cores: RwLockReadGuard<'static, ()>,
}

impl Busy {
    fn start() -> Self {
        let _cores = one_core();
        let folder = Folder::with("features/t.feature", &format!("{TRIVIAL}{ENDLESS}"));
        let mut command =
            folder.command(&["run", "--jobs", "1", "--clock", "scaled", "--timeout", "60s"]);
        let mut harness = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(harness.stdout.take().unwrap());
        assert!(stdout.by_ref().lines().any(|line| line.unwrap().starts_with("passed")));
        let is_child = |pid: &i32| stat(*pid).is_some_and(|(_, _, parent)| parent == harness.id());
        let pids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let children: Vec<_> =
            pids.filter(is_child).map(|pid| (pid, stat(pid).unwrap().0)).collect();
        assert_eq!(children.iter().filter(|(_, name)| name != "sh").count(), 4, "{children:?}");
        Self { folder, harness, stdout, children, _cores }
    }

    fn child(&self, name: &str) -> i32 {
        self.children.iter().find(|(_, found)| found == name).unwrap().0
    }

    fn signal(self, signal: Signal) -> Run {
        kill(Pid::from_raw(self.harness.id() as i32), signal).unwrap();
        self.finish()
    }

    /// Also checks that no child outlives the run.
    fn finish(mut self) -> Run {
        let mut output = self.harness.wait_with_output().unwrap();
        self.stdout.read_to_end(&mut output.stdout).unwrap();
        self.children.iter().for_each(|(pid, _)| await_end(*pid));
        self.folder.finish(output)
    }
}

#[test]
fn nothing_outlives_sigkill_and_the_next_run_clears_up() {
    let busy = Busy::start();
    let workdir = fs::read_link(format!("/proc/{}/cwd", busy.child("etcd"))).unwrap();
    let run = busy.signal(Signal::SIGKILL);
    assert!(run.cases[1].error.is_some(), "the report does not overstate");
    Folder::with("features/t.feature", TRIVIAL).run(&["run"]).expect(0, &[]);
    assert!(!workdir.exists());
}

#[test]
fn an_interrupted_run_reports_what_ran() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let busy = Busy::start();
        let workdir = fs::read_link(format!("/proc/{}/cwd", busy.child("etcd"))).unwrap();
        let run = busy.signal(signal);
        run.expect(code, &["1 passed", "1 not run"]);
        assert_eq!((run.passed(), run.cases.len(), workdir.exists()), (1, 2, false));
    }
}

#[test]
fn a_dead_control_plane_is_an_error_that_says_what_to_do() {
    for program in ["kube-apiserver", "etcd"] {
        let busy = Busy::start();
        // Its mock servers show that the scenario has begun; before that, the cluster would just be replaced.
        while listening_addresses(busy.harness.id() as i32).len() < 2 {
            std::thread::yield_now();
        }
        kill(Pid::from_raw(busy.child(program)), Signal::SIGKILL).unwrap();
        let run = busy.finish();
        run.expect(3, &[&format!("{program} died (signal: 9"), "Run again"]);
        assert_eq!(run.verdicts(), ["s: passed", "endless: errored"]);
    }
}

#[test]
fn with_no_room_for_a_report_the_run_says_what_finished_and_exits_3() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let report = folder.path("plimsoll-report/report.html");
    fs::create_dir(report.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/dev/full", &report).unwrap();
    let run = folder.run(&["run"]);
    run.expect(3, &["1 passed", "report.html; make room", "No space left"]);
    assert_eq!(run.verdicts(), ["s: passed"]);
    fs::remove_file(&report).unwrap();
    folder.run(&["merge", "plimsoll-report"]).expect(0, &["1 passed"]);
    assert!(report.is_file());
}

#[test]
fn the_cluster_is_private() {
    let busy = Busy::start();
    let workdir = fs::read_link(format!("/proc/{}/cwd", busy.child("etcd"))).unwrap();
    for (path, mode) in [
        (workdir.clone(), 0o700),
        (workdir.join("kubeconfig"), 0o600),
        (workdir.join("server.key"), 0o600),
    ] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode, "{path:?}");
    }
    let pids = busy.children.iter().map(|(pid, _)| *pid).chain([busy.harness.id() as i32]);
    let addresses: Vec<_> = pids.flat_map(listening_addresses).collect();
    assert!(
        addresses.len() >= 2 && addresses.iter().all(|address| address.starts_with("0100007F:")),
        "{addresses:?}"
    );
    busy.signal(Signal::SIGTERM);
}

#[test]
fn a_scenario_that_outlasts_its_time_is_an_error() {
    let folder = Folder::with("features/t.feature", &format!("Feature: f\n{ENDLESS}"));
    folder.run(&["run", "--clock", "scaled", "--timeout", "1s"]).expect(3, &["raise --timeout"]);
}
