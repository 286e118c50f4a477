//! `--shard` and `merge`.

use crate::support::{Folder, MIXED};

#[test]
fn three_shards_merged_equal_one_run_and_none_may_be_missing() {
    let folder = Folder::with("features/t.feature", MIXED);
    folder.write("features/u.feature", &MIXED.replace(": f\n", ": g\n").replace("@id:wrong", ""));
    let whole = folder.run(&["run", "--jobs", "1"]);
    let report = || {
        let times = regex::Regex::new(r#"(time|timestamp)="[^"]*"|"duration": \d+"#).unwrap();
        let text = folder.read("plimsoll-report/junit.xml")
            + &folder.read("plimsoll-report/cucumber.json");
        times.replace_all(&text, "").into_owned()
    };
    let of_whole = report();

    for index in 1..=3 {
        let (shard, out) = (format!("{index}/3"), format!("shards/{index}"));
        let listed = folder.run(&["list", "--shard", &shard]).text.lines().count();
        let run =
            folder.run(&["run", "--jobs", "1", "--shuffle", "--shard", &shard, "--out", &out]);
        assert!(
            (2..=3).contains(&listed) && run.text.contains(&format!("Running {listed} scenarios")),
            "{}",
            run.text
        );
    }
    let merged = folder.run(&["merge", "."]);
    assert_eq!(merged.expect(1, &["4 passed, 2 failed"]).verdicts(), whole.verdicts());
    assert_eq!(report(), of_whole);
    assert!(folder.read("plimsoll-report/failures/6-bad/failure.txt").contains("u.feature:6"));

    let part = folder.run(&["merge", "shards/1", "shards/3", "shards/gone"]);
    part.expect(3, &["the results of shard 2/3 are missing", "not run"]);
    assert_eq!(part.cases.len(), whole.cases.len() + 1);

    let second = folder.read("shards/2/results.jsonl");
    folder.write("copy/results.jsonl", &second);
    folder.run(&["merge", "shards", "copy"]).expect(2, &["it is shard 2/3, and so is"]);
    assert!(!folder.path("plimsoll-report/junit.xml").exists());
    folder.run(&["merge", "shards", "--out", "shards/2"]).expect(2, &["would be overwritten"]);

    folder.write("shards/2/results.jsonl", &second[..second.len() - 5]);
    folder.run(&["merge", "shards"]).expect(3, &["shard 2/3 was killed"]);
    folder.run(&[
        "run",
        "--shard",
        "2/3",
        "--out",
        "shards/2",
        "--provider",
        "aws",
        "--bin-dir",
        "nowhere",
    ]);
    folder.run(&["merge", "shards"]).expect(2, &["they differ in their options"]);
    folder.run(&[
        "run",
        "--shard",
        "2/3",
        "--out",
        "shards/2",
        "--run-id",
        "7",
        "--bin-dir",
        "nowhere",
    ]);
    folder.run(&["merge", "shards"]).expect(2, &["they differ in their --run-id"]);
    ["shards", "copy"].iter().for_each(|name| std::fs::remove_dir_all(folder.path(name)).unwrap());
    folder.run(&["merge", "."]).expect(2, &["no results.jsonl was found"]);
    folder
        .run(&["merge", "features/t.feature"])
        .expect(2, &["t.feature:1: this is no line of a results file"]);
}
