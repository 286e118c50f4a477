//! Files past the stated limits are refused, and large ones within them are read, in little memory.

use std::{fs::File, process::Command};

use crate::support::{Folder, PLIMSOLL, Run, SUBJECT, TRIVIAL};

const MEMORY_KIB: u32 = 512 << 10;

fn lint(folder: &Folder, args: &[&str]) -> Run {
    let capped = format!("ulimit -d {MEMORY_KIB} && exec \"$0\" lint \"$@\"");
    let mut command = Command::new("sh");
    command.args(["-c", &capped, PLIMSOLL]).args(args).current_dir(folder.path(""));
    folder.finish(command.output().unwrap())
}

fn lint_text(feature: &str) -> Run {
    lint(&Folder::with("features/t.feature", feature), &[])
}

fn with_objects(yaml: &str) -> String {
    TRIVIAL.replace("Then", &format!("Given these objects:\n\"\"\"\n{yaml}\n\"\"\"\nThen"))
}

fn outline(steps: &str, cell: &str, rows: usize) -> String {
    let rows = format!("| {cell} |\n").repeat(rows);
    format!("Feature: f\nScenario Outline: s\n{steps}\nExamples:\n| n |\n{rows}")
}

#[test]
fn a_huge_file_is_not_read() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    File::create(folder.path("huge")).unwrap().set_len(1 << 30).unwrap();
    folder.write("uses.feature", &TRIVIAL.replace("Then", "Given the objects in \"huge\"\nThen"));
    for args in [&["huge"][..], &["--subject", "huge"], &["uses.feature"]] {
        lint(&folder, args).expect(2, &["huge", "larger than 8 MiB; split it"]);
    }
}

#[test]
fn yaml_that_grows_as_it_is_read_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let laughs = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
    let long = format!(
        "a: &a {}\nb: &b [{}]\nc: [{}]",
        "x".repeat(1 << 20),
        "*a,".repeat(45),
        "*b,".repeat(45)
    );
    let deep = format!("a: {}{}", "[".repeat(100), "]".repeat(100));
    for yaml in [laughs, long, deep] {
        lint_text(&with_objects(&yaml)).expect(2, &["t.feature:", "past the limits of"]);
        let folder = Folder::with("subject.yaml", &format!("{SUBJECT}\n{yaml}\n"));
        lint(&folder, &["--subject", "subject.yaml"]).expect(2, &["subject.yaml:4"]);
    }
}

#[test]
fn counts_that_would_swamp_a_cluster_are_refused() {
    let deployment =
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: w}\nspec: {replicas: 1000000000}";
    lint_text(&with_objects(deployment))
        .expect(2, &["t.feature:3: spec.replicas of this Deployment is above the limit of 100000"]);
    let groups = "Given node groups:\n| name | size | min | max |\n| a | 5001 | 0 | 9999 |\nThen";
    let feature = TRIVIAL.replace("Then", groups);
    lint_text(&feature).expect(2, &["t.feature:2: ", "more than 5000 nodes"]);
    lint_text(&feature.replace("5001", "5000")).expect(0, &[]);
}

#[test]
fn a_small_file_cannot_expand_into_a_huge_suite() {
    let step = "Then Node \"<n>\" exists\n";
    let repeated_cell = format!("Then Node \"{}\" exists", "<n>".repeat(40_000));
    let background = "Background:\n".to_owned() + &"Given 1 minute passes\n".repeat(2_000);
    for feature in [
        outline(&step.repeat(2_000), "a", 2_000),
        outline(&repeated_cell, &"a".repeat(40_000), 1),
        outline(step, "a", 2_000).replacen("Scenario", &format!("{background}Scenario"), 1),
    ] {
        lint_text(&feature).expect(2, &["t.feature:", "written out, the file passes", "split it"]);
    }
    lint_text(&outline(step, "a", 5_000)).expect(0, &["5000 scenarios"]);
}

#[test]
fn scenarios_share_the_manifest_that_they_all_name() {
    let object = |index| {
        let data: String = (0..100).map(|key| format!("  key-{key}: some text\n")).collect();
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: m{index}}}\ndata:\n{data}")
    };
    let scenario = "Scenario: s\nGiven the objects in \"m.yaml\"\nThen Node \"n\" exists\n";
    let folder =
        Folder::with("features/t.feature", &format!("Feature: f\n{}", scenario.repeat(300)));
    folder.write("features/m.yaml", &(0..500).map(object).collect::<String>());
    lint(&folder, &[]).expect(0, &["300 scenarios"]);
}

#[test]
fn ranges_and_aliases_in_an_outline_are_shared_or_refused() {
    let groups = "Given node groups:\n| name | size | min | max |\n| g{1..1000} | 0 | 0 | 9 |";
    let steps = format!("{groups}\nThen Node \"<n>\" exists");
    lint_text(&outline(&steps, "a", 3_000)).expect(0, &["3000 scenarios"]);

    let aliases = format!(
        "a: &a [{}]\nb: &b [{}]\nc: [{}]",
        "<n>,".repeat(40),
        "*a,".repeat(40),
        "*b,".repeat(40)
    );
    let rows: String = (0..3_000).map(|row| format!("| {row} |\n")).collect();
    for steps in [
        steps.replace("| 9 |", "| <n> |"),
        format!("Then Widget \"w\" matches:\n\"\"\"\n{aliases}\n\"\"\""),
    ] {
        lint_text(&(outline(&steps, "", 0) + &rows))
            .expect(2, &["t.feature:3: ", "use fewer rows"]);
    }
}
