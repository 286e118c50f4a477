//! `explore`.

use std::fs;

use crate::support::Folder;

/// The name and the text of each file in a folder of the report.
fn files(folder: &Folder, name: &str) -> Vec<(String, String)> {
    let all = fs::read_dir(folder.path(name)).into_iter().flatten().flatten();
    let read = |file: fs::DirEntry| {
        (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
    };
    let mut all: Vec<_> = all.map(read).collect();
    all.sort();
    all
}

fn titles(folder: &Folder, out: &str) -> Vec<String> {
    let texts = files(folder, &format!("{out}/explored")).into_iter().map(|(_, text)| text);
    let text = texts.collect::<String>();
    text.lines().filter(|line| line.contains("Scenario: ")).map(str::to_owned).collect()
}

#[test]
fn a_search_finds_a_fault_and_hands_back_a_short_feature_that_fails_only_with_it() {
    let (folder, fault) = (Folder::new(), ["--fault", "scale-patch-omits-zero"]);
    let search = ["explore", "--seed", "1", "--scenarios", "96", "--fail-fast"];
    folder.run_alone(&[&search[..], &fault].concat()).expect(1, &["Found: ", "1 finding"]);
    let [(name, text)] = &files(&folder, "plimsoll-report/findings")[..] else { panic!() };
    let is_step = |line: &&str| line.starts_with("    ") && !line.starts_with("     ");
    assert!(text.lines().filter(is_step).count() <= 5, "{text}");

    let path = format!("plimsoll-report/findings/{name}");
    let linted = folder.run(&["lint", &path]);
    assert!(!linted.expect(0, &[]).text.contains("warning"), "{}", linted.text);
    folder.run(&[&["run", &path][..], &fault].concat()).expect(1, &["0 passed, 1 failed"]);
    folder.run(&["run", &path]).expect(0, &["1 passed"]);
}

#[test]
fn a_search_of_the_built_in_autoscaler_finds_nothing_and_its_shards_repeat_it() {
    let folder = Folder::with("whole/findings/mine.feature", "Feature: mine");
    let search = ["explore", "--seed", "1", "--scenarios", "12"];
    let whole = folder.run_alone(&[&search[..], &["--out", "whole"]].concat());
    whole.expect(0, &["12 passed, 0 failed, 0 errored, 0 skipped", "0 findings"]);
    assert_eq!(files(&folder, "whole/findings"), [("mine.feature".into(), "Feature: mine".into())]);

    let shard = ["--shard", "2/6", "--out", "part", "--jobs", "1"];
    folder.run(&[&search[..], &shard].concat()).expect(0, &["2 passed"]);
    let all = titles(&folder, "whole");
    assert_eq!(titles(&folder, "part"), [all[1].clone(), all[7].clone()]);
}

#[test]
fn a_comparison_does_not_blame_the_subject_for_what_the_other_build_fails() {
    let folder = Folder::new();
    folder.write_subject("exit 2", "");
    let search = ["explore", "--seed", "1", "--scenarios", "1", "--against", "subject.yaml"];
    let both = ["--subject", "subject.yaml", "--clock", "scaled", "--jobs", "1"];
    folder.run(&[&search[..], &both].concat()).expect(4, &["1 skipped", "0 findings"]);
    assert!(folder.read("plimsoll-report/junit.xml").contains("neither build passes it"));
}

#[test]
fn a_search_refuses_what_cannot_work() {
    let folder = Folder::new();
    folder.run(&["explore", "--shard", "1/2"]).expect(2, &["--seed"]);
    folder.run(&["explore", "--scenarios", "0"]).expect(2, &["--scenarios"]);
    folder.run(&["explore", "--fault", "gpu-type-unchecked"]).expect(2, &["only the autoscaler"]);
    folder.run(&["explore", "--against", "gone.yaml"]).expect(2, &["gone.yaml"]);
}

#[test]
#[ignore = "takes a minute; ci/thorough runs it"]
fn a_crash_that_does_not_repeat_still_fails_the_search() {
    let folder = Folder::new();
    // Every later run floods its log, and so gets no verdict.
    folder.write_subject("mkdir \"$HERE/ran\" && exit 2\nseq 260000; exec sleep 60", "");
    let search = ["explore", "--subject", "subject.yaml", "--seed", "1", "--scenarios", "1"];
    let run = folder.run(&[&search[..], &["--clock", "scaled", "--jobs", "1"]].concat());
    run.expect(1, &["Failed, but not every time", "0 findings"]);
    assert_eq!(fs::read_dir(folder.path("plimsoll-report/failures")).unwrap().count(), 1);
}
