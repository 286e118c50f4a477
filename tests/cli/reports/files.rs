//! No command destroys a user's file, and none leaves an earlier run's report to be read as its own.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::support::{Folder, Run, TRIVIAL, one_core, output_of, repository};

const TWO_FAILURES: &str = "Feature: f
Scenario: first
Then Node \"control-plane\" does not exist
Scenario: second
Then Node \"control-plane\" does not exist
";
const REPORTS: [&str; 3] = ["junit.xml", "report.html", "cucumber.json"];

/// A project whose `plimsoll-report` is as the first release left it, with one failure.
fn after_a_run() -> Folder {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let stored = repository("tests/stored/out-v1");
    output_of(Command::new("cp").args(["-r", &stored]).arg(folder.path("plimsoll-report")));
    folder
}

/// A run that starts no cluster. It writes every report, and exits 3.
fn dry_run(folder: &Folder, args: &[&str]) -> Run {
    folder.run(&[&["run", "--bin-dir", "nowhere"], args].concat())
}

/// The content of each file under `name`, by its path from there.
fn files(folder: &Folder, name: &str) -> BTreeMap<PathBuf, String> {
    let root = folder.path(name);
    let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let entry = |file: walkdir::DirEntry| {
        let path = file.path().strip_prefix(&root).unwrap().to_owned();
        (path, fs::read_to_string(file.path()).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(entry).collect()
}

fn has_reports(folder: &Folder) -> bool {
    REPORTS.iter().any(|name| folder.path("plimsoll-report").join(name).exists())
}

#[test]
fn junit_replaces_no_input_no_other_report_and_no_foreign_file() {
    let folder = Folder::new();
    folder.run(&["init"]).expect(0, &[]);
    folder.write("known.txt", "");
    folder.write("pytest.xml", "<?xml version=\"1.0\"?><testsuites/>");
    symlink("pytest.xml", folder.path("link.xml")).unwrap();
    symlink("plimsoll-report/results.jsonl", folder.path("dangling.xml")).unwrap();
    let before = files(&folder, "");
    for (junit, why) in [
        ("features/first.feature", "the name of a feature file"),
        ("known.txt", "an input"),
        ("pytest.xml", "is no JUnit report of Plimsoll's"),
        ("link.xml", "is no JUnit report of Plimsoll's"),
        ("features", "is no JUnit report of Plimsoll's"),
        ("features/../plimsoll-report/report.html", "another report"),
        ("dangling.xml", "another report"),
        ("plimsoll-report", "a folder of the reports"),
    ] {
        for command in ["run", "prove"] {
            let args = [command, "--expected-failures", "known.txt", "--junit", junit];
            folder.run(&args).expect(2, &[junit, why]);
        }
    }
    assert_eq!(files(&folder, ""), before);
    assert!(!folder.path("plimsoll-report").exists());
}

#[test]
fn no_command_replaces_a_users_file_in_out() {
    let writers: [(&[&str], &[&str]); 4] = [
        (&["run"], &["results.jsonl", "junit.xml", "report.html", "cucumber.json"]),
        (&["merge", "plimsoll-report"], &["results.jsonl", "report.html"]),
        (&["certify"], &["conformance.yaml", "junit.xml"]),
        (&["up"], &["subject.log"]),
    ];
    for (command, names) in writers {
        for name in names {
            let folder = after_a_run();
            folder.write(&format!("u/{name}"), "mine\n");
            folder.write("u/failures/ticket-12/repeat.sh", "mine\n");
            let before = files(&folder, "");
            folder.run(&[command, &["--out", "u"]].concat()).expect(2, &[name, "overwritten"]);
            assert_eq!(files(&folder, ""), before, "{command:?} {name}");
        }
    }
    let folder = after_a_run();
    folder.run(&["run", "--out", "features/t.feature"]).expect(2, &["is no folder"]);
}

#[test]
fn a_link_an_empty_file_and_a_device_may_take_the_junit_report() {
    let folder = after_a_run();
    fs::rename(folder.path("plimsoll-report/junit.xml"), folder.path("kept.xml")).unwrap();
    symlink("kept.xml", folder.path("link.xml")).unwrap();
    folder.write("empty.xml", "");
    folder.write("plimsoll-report/junit.xml", "<testsuites name='pytest'/>");
    for junit in ["link.xml", "empty.xml"] {
        dry_run(&folder, &["--junit", junit, "--out", "plimsoll-report/."]).expect(3, &[]);
        assert!(folder.read(junit).contains("not run"));
    }
    assert!(folder.path("link.xml").is_symlink());
    dry_run(&folder, &["--junit", "/dev/fd/1"]).expect(3, &["<testsuites"]);
    assert_eq!(folder.read("plimsoll-report/junit.xml"), "<testsuites name='pytest'/>");
}

#[test]
fn a_refused_command_leaves_no_earlier_report() {
    let refused: [&[&str]; 9] = [
        &["run", "nosuch.feature"],
        &["run", "--no-such-option", "--out=plimsoll-report"],
        &["run", "--junit", "features/t.feature"],
        &["run", "--rerun-failed", "--subject", "nosuch.yaml"],
        &["prove", "--jobs", "0"],
        &["certify", "--profile", "nosuch"],
        &["certify", "--subject", "nosuch.yaml"],
        &["merge"],
        &["merge", "features"],
    ];
    for args in refused {
        let folder = after_a_run();
        folder.run(args).expect(2, &[]);
        assert!(!has_reports(&folder), "{args:?}");
    }
    let folder = after_a_run();
    folder.run(&["run", "--help"]).expect(0, &[]);
    folder.run(&["run", "--no-such-option", "--out", "other"]).expect(2, &[]);
    assert!(has_reports(&folder));
    folder.run(&["run", "--rerun-faild"]).expect(2, &[]);
    assert!(folder.path("plimsoll-report/failures/2-bad/failure.txt").exists());
    folder.run(&["run", "nosuch.feature"]).expect(2, &[]);
    assert_eq!(files(&folder, "plimsoll-report"), BTreeMap::new());
}

#[test]
fn the_next_run_removes_its_own_evidence_and_nothing_that_a_user_added() {
    let folder = Folder::with("features/t.feature", TWO_FAILURES);
    folder.run(&["run"]).expect(1, &[]);
    let failures = folder.path("plimsoll-report/failures");
    output_of(Command::new("cp").args(["-r", "2-second", "12-ticket"]).current_dir(&failures));
    folder.write("plimsoll-report/failures/1-first/notes.txt", "mine");
    folder.write("plimsoll-report/failures/1-first/repeat.sh", "edited");
    let mut mine = files(&folder, "plimsoll-report/failures");
    mine.retain(|path, text| {
        path.starts_with("12-ticket") || ["mine", "edited"].contains(&&**text)
    });

    let again = folder.run(&["run"]);
    again.expect(1, &["failures/1-first-2\n", "failures/2-second\n"]);
    folder.run(&["run", "nosuch.feature"]).expect(2, &[]);
    assert_eq!(files(&folder, "plimsoll-report/failures"), mine);
}

#[test]
fn a_repeat_command_leaves_the_runs_reports_and_evidence_alone() {
    let folder = Folder::with("features/t.feature", TWO_FAILURES);
    folder.run(&["run"]).expect(1, &[]);
    let (before, _cores) = (files(&folder, "plimsoll-report"), one_core());
    let mut repeat = Command::new("sh");
    repeat.arg("plimsoll-report/failures/1-first/repeat.sh").current_dir(folder.path(""));
    let repeated = repeat.env("TMPDIR", folder.path("")).output().unwrap();
    folder.finish(repeated).expect(1, &["0 passed, 1 failed"]);
    assert_eq!(files(&folder, "plimsoll-report"), before);
}

#[test]
fn a_live_run_has_its_out_and_its_junit_to_itself_and_a_killed_one_has_neither() {
    let endless = "Scenario: endless\nThen Node \"control-plane\" exists for the next 1000 hours\n";
    let folder = Folder::with("features/t.feature", &format!("{TRIVIAL}{endless}"));
    let mut command = folder.command(&["run", "--clock=scaled", "--out=a", "--junit=ci.xml"]);
    let mut live = command.arg("--jobs=1").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(live.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("passed")));

    let before = files(&folder, "");
    let rivals: [&[&str]; 5] = [
        &["run", "--out", "a"],
        &["run", "--out", "b", "--junit", "a/../ci.xml"],
        &["run", "--out", "a", "--junit", "ci.xml", "--no-such-option"],
        &["certify", "--out", "a"],
        &["merge", "a", "--out", "a"],
    ];
    let outputs = rivals.map(|args| folder.command(args).output().unwrap());
    let after = files(&folder, "");
    live.kill().and_then(|()| live.wait()).unwrap();
    for (output, args) in outputs.into_iter().zip(rivals) {
        let is_misspelt = args.contains(&"--no-such-option");
        folder.finish(output).expect(2, &[if is_misspelt { "unexpected" } else { "another run" }]);
    }
    assert_eq!(after, before);
    dry_run(&folder, &["--out", "a", "--junit", "ci.xml"]).expect(3, &["2 not run"]);
}

#[test]
fn merge_writes_over_nothing_of_a_shards() {
    let folder = Folder::with("features/t.feature", TWO_FAILURES);
    dry_run(&folder, &["--shard", "1/2", "--out", "shards/1"]).expect(3, &[]);
    dry_run(&folder, &["--shard", "2/2", "--out", "shards/2", "--junit", "shards/2.xml"]);
    dry_run(&folder, &["--out", "shards-not/a"]);
    dry_run(&folder, &["--out", "shards-not/b"]);
    let before = files(&folder, "");
    let refused: [&[&str]; 7] = [
        &["shards", "--junit", "shards/1/results.jsonl"],
        &["shards", "--junit", "shards/1/junit.xml"],
        &["shards", "--junit", "shards/2.xml"],
        &["shards", "--out", "shards/1"],
        &["shards/1", "--out", "shards/2"],
        &["shards-not/a", "shards-not/b", "--out", "shards-not/b"],
        &["--out", "shards/1"],
    ];
    for args in refused {
        folder.run(&[&["merge"], args].concat()).expect(2, &[]);
        assert_eq!(files(&folder, ""), before, "{args:?}");
    }
    for _ in 0..2 {
        folder.run(&["merge", "shards", "--junit", "shards/all.xml"]).expect(3, &["2 not run"]);
    }
    // Or the next merge would take the last run's shard for this run's.
    folder.run(&["run", "--shard", "1/2", "--out", "shards/1", "--no-such-option"]).expect(2, &[]);
    folder.run(&["merge", "shards"]).expect(3, &["shard 1/2 are missing"]);
}

#[test]
fn merge_compares_subjects_by_their_content_and_not_by_their_place() {
    let feature = TWO_FAILURES.replace("Then", "Given the autoscaler is running\nThen");
    let namespace =
        |name| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
    let shard = |index: &str, edit: &dyn Fn(&Folder)| {
        let checkout = Folder::with("features/t.feature", &feature);
        let config = checkout.path("config.ini");
        let more = format!("  args: [--config={}]\nmanifests: [m.yaml]", config.display());
        checkout.write_subject("autoscaler", &more);
        checkout.write("m.yaml", &namespace("a"));
        checkout.write("config.ini", "a = 1");
        edit(&checkout);
        let subject = checkout.path("subject.yaml");
        dry_run(&checkout, &["--shard", index, "--subject", subject.to_str().unwrap()]);
        checkout
    };
    let first = shard("1/2", &|_| {});
    let merged_with = |edit: &dyn Fn(&Folder)| {
        let second = shard("2/2", edit);
        let [a, b] = [&first, &second].map(|it| it.path("plimsoll-report").display().to_string());
        Folder::new().run(&["merge", &a, &b])
    };
    merged_with(&|_| {}).expect(3, &["2 not run"]);
    for (file, old, new) in [
        ("run.sh", "\nautoscaler", "\nexit"),
        ("subject.yaml", "latency: 0s", "latency: 1s"),
        ("m.yaml", "name: a", "name: b"),
        ("config.ini", "1", "2"),
    ] {
        merged_with(&|it| it.write(file, &it.read(file).replace(old, new)))
            .expect(2, &["they differ in their subject's"]);
    }
}

#[test]
fn rerun_failed_forgets_no_failure_and_with_none_left_exits_0() {
    let folder = Folder::with("features/t.feature", TWO_FAILURES);
    dry_run(&folder, &[]).expect(3, &[]);
    folder.write("features/t.feature", &TWO_FAILURES.replace("does not exist", "exists"));
    let rerun = |args: &[&str]| folder.run(&[&["run", "--rerun-failed"], args].concat());
    assert_eq!(rerun(&["--name", "first"]).expect(0, &[]).verdicts(), ["first: passed"]);
    assert_eq!(rerun(&[]).expect(0, &["Running 1"]).verdicts(), ["second: passed"]);

    let before = files(&folder, "plimsoll-report");
    rerun(&["nosuch.feature"]).expect(2, &["nosuch.feature"]);
    rerun(&[]).expect(0, &["there is none to run again"]);
    assert_eq!(files(&folder, "plimsoll-report"), before);
    // `plimsoll run --slip || plimsoll run --rerun-failed` must not pass on an earlier run's results.
    folder.run(&["run", "--slip"]).expect(2, &[]);
    rerun(&[]).expect(2, &["needs the --out of an earlier run"]);
}

#[test]
fn rerun_failed_tells_two_files_with_the_same_names_apart() {
    let failing = TRIVIAL.replace("control-plane", "other");
    let folder = Folder::with("a/t.feature", &failing);
    folder.write("b/t.feature", &failing);
    folder.run(&["run", "a", "b", "--jobs", "1"]).expect(1, &["2 failed"]);
    folder.write("a/t.feature", TRIVIAL);
    folder.run(&["run", "a", "--rerun-failed"]).expect(0, &["leaves out 1 scenario"]);
    folder.run(&["run", "--rerun-failed"]).expect(1, &["b/t.feature:3"]);
}

#[test]
fn no_merge_or_rerun_puts_an_earlier_pass_in_the_place_of_a_failure() {
    let folder = Folder::with("green.feature", TRIVIAL);
    folder.write("red.feature", &TRIVIAL.replace("control-plane", "other"));
    folder.run(&["run", "green.feature", "--out", "green"]).expect(0, &[]);
    for refused in [&["merge", "nosuch"][..], &["merge", "green", "--juint", "x"]] {
        folder.run(&["merge", "green"]).expect(0, &[]);
        folder.run(refused).expect(2, &[]);
        folder.run(&["run", "--rerun-failed"]).expect(2, &["needs the --out of an earlier run"]);
    }
    folder.write_subject("exit 1", "");
    let rerun = ["run", "--rerun-failed", "--out", "green", "--subject", "subject.yaml"];
    folder.run(&rerun).expect(2, &["the last run was of the built-in components"]);

    folder.run(&["run", "red.feature"]).expect(1, &[]);
    folder.run(&["merge", "."]).expect(2, &["would be overwritten"]);
    assert!(folder.read("plimsoll-report/results.jsonl").contains("red.feature"));
}

#[test]
fn junit_on_standard_output_is_added_once_to_the_log_that_it_goes_to() {
    let folder = Folder::with("ci.log", "earlier\n");
    let log = fs::File::options().append(true).open(folder.path("ci.log")).unwrap();
    let stored = repository("tests/stored/results-v1.jsonl");
    folder.command(&["merge", &stored, "--junit", "/dev/fd/1"]).stdout(log).status().unwrap();
    let log = folder.read("ci.log");
    assert!(log.starts_with("earlier\n") && log.matches("<testsuites").count() == 1, "{log}");
}

#[test]
fn keep_evidence_keeps_that_of_a_pass() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    folder.run(&["run", "--keep-evidence"]).expect(0, &["evidence: plimsoll-report/passes/1-s"]);
    folder.run(&["merge", "plimsoll-report", "--out", "copy"]).expect(0, &[]);
    assert!(folder.read("copy/passes/1-s/objects.jsonl").contains("control-plane"));
    assert!(folder.read("copy/report.html").contains("href=\"passes/1-s/\""));
    folder.run(&["run"]).expect(0, &[]);
    assert_eq!(files(&folder, "plimsoll-report/passes"), BTreeMap::new());
}

#[test]
fn no_command_minds_a_closed_pipe() {
    let folder = Folder::with("features/t.feature", TWO_FAILURES);
    folder.write("known.txt", "names nothing, and so gets a warning\n");
    let commands: [(&[&str], i32); 10] = [
        (&["list"], 0),
        (&["lint", "nosuch.feature"], 2),
        (&["steps"], 0),
        (&["faults"], 0),
        (&["completions", "bash"], 0),
        (&["--help"], 0),
        (&["init", "new"], 0),
        (&["doctor", "--cache-dir", "empty"], 3),
        (&["run", "--expected-failures", "known.txt"], 1),
        (&["merge", "plimsoll-report", "nosuch", "--out", "merged"], 1),
    ];
    let _cores = one_core();
    for (args, code) in commands {
        let (reader, closed) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            folder.command(args).stdout(closed.try_clone().unwrap()).stderr(closed).status();
        assert_eq!(status.unwrap().code(), Some(code), "{args:?}");
    }
    assert!(folder.read("merged/report.html").contains("2 failed"));
}
