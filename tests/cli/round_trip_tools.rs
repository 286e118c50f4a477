//! A bundled scenario's own checks pass on the import of a dump of its set-up.

use std::fs;

use crate::support::{Folder, Up, output_of, repository};

/// The steps of the scenario at this `FILE:LINE`, from its first `Then`.
fn checks_of(place: &str) -> String {
    let (file, line) = place.split_once(':').unwrap();
    let text = fs::read_to_string(repository(file)).unwrap();
    let begins = |line: &str, words: &[&str]| words.iter().any(|it| line.trim().starts_with(it));
    let own = text.lines().skip(line.parse().unwrap());
    let own = own.take_while(|line| !begins(line, &["@", "Scenario", "Rule"]));
    own.skip_while(|line| !begins(line, &["Then "])).map(|line| format!("{line}\n")).collect()
}

/// No autoscaler runs, so the dump has the state before its first decision.
fn dump_of(place: &str, provider: &str, format: &str) -> String {
    let options = ["--manual", "autoscaler", "--time-scale", "60", "--provider", provider];
    let up = Up::in_folder(Folder::new(), &[&["--bundled", place], &options[..]].concat());
    let kinds = output_of(up.client("kubectl").args(["api-resources", "--verbs=list", "-o=name"]));
    let kinds = Vec::from_iter(kinds.lines().filter(|it| *it != "componentstatuses")).join(",");
    output_of(up.client("kubectl").args(["get", &kinds, "--all-namespaces", "-o", format]))
}

fn expect_same_decisions(provider: &str, ids: &[&str]) {
    let folder = Folder::new();
    for (id, format) in ids.iter().zip(["yaml", "json"].iter().cycle()) {
        let listed = folder.run(&["list", "--bundled", "--tags", &format!("@id:{id}")]).text;
        let place = listed.split_once('\t').unwrap().0;
        folder.write("dump", &dump_of(place, provider, format));
        folder.run(&["import", "dump", "--out", &format!("features/{id}")]).expect(0, &[]);
        let feature = format!("features/{id}/imported.feature");
        let text = folder.read(&feature).replace("An imported cluster", id);
        let set_up = text.split_once("    Then ").unwrap().0;
        folder.write(&feature, &format!("{set_up}{}", checks_of(place)));
    }
    let run = folder.run(&["run", "--provider", provider]);
    assert_eq!(run.expect(0, &[]).passed(), ids.len(), "{}", run.text);
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_round_trip_keeps_the_decisions_on_the_machine_api() {
    let ids =
        ["zero-capacity-and-taints", "fit-volume-zone", "budget-forbids", "expander-priority"];
    expect_same_decisions("machine-api", &ids);
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_round_trip_keeps_the_decisions_on_cluster_api() {
    expect_same_decisions("cluster-api", &["up-maximum", "zero-architecture", "down-no-room"]);
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_round_trip_keeps_the_decisions_on_karpenter() {
    expect_same_decisions("karpenter", &["up-pending-pods", "fit-taint", "down-the-empty-one"]);
}
