//! What editors and other tools are given: the glue, the schema, the steps as JSON, and the places
//! of JUnit's cases.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Folder, TRIVIAL, output_of, repository};

const GLUE: &str = "features/plimsoll-steps.js";
const SCHEMA: &str = ".vscode/plimsoll-subject.schema.json";
const SETTINGS: &str = ".vscode/settings.json";

#[test]
fn init_sets_a_new_folder_up_for_both_language_servers() {
    let folder = Folder::new();
    folder.run(&["init"]).expect(0, &[GLUE, SCHEMA, SETTINGS]);
    assert!(folder.read(GLUE).contains("\nGiven('the autoscaler is running');\n"));
    assert_eq!(folder.read(GLUE), folder.run(&["steps", "--glue"]).text);
    let published = fs::read_to_string(repository("docs/subject-v1.schema.json")).unwrap();
    assert_eq!(folder.read(SCHEMA), published);
    assert_eq!(
        serde_json::from_str::<Value>(&folder.read(SETTINGS)).unwrap(),
        json!({"yaml.schemas": {format!("./{SCHEMA}"): ["subject*.yaml", "*.subject.yaml"]}})
    );
    assert_eq!(folder.run(&["lint"]).text, "No problem in 1 scenario from ./features\n");
}

#[test]
fn a_refresh_replaces_stale_files_and_writes_no_feature() {
    let folder = Folder::with("features/mine.feature", TRIVIAL);
    folder.run(&["init", "--editor"]).expect(0, &["Wrote"]);
    let fresh = [GLUE, SCHEMA, SETTINGS].map(|name| folder.read(name));
    folder.write(GLUE, &fresh[0].replace("autoscaler", "old"));
    folder.write(SCHEMA, &fresh[1].replace("autoscaler", "old"));
    let said = [format!("Updated {GLUE}"), format!("Updated {SCHEMA}"), format!("Kept {SETTINGS}")];
    folder.run(&["init", "--editor"]).expect(0, &said.each_ref().map(String::as_str));
    assert_eq!([GLUE, SCHEMA, SETTINGS].map(|name| folder.read(name)), fresh);
    assert!(!folder.path("features/first.feature").exists());
}

#[test]
fn a_users_settings_keep_their_comments_their_link_and_their_permissions() {
    let mine = "{\n  // Ours.\n  \"cucumber.glue\": [\"e2e/*.ts\"],\n  \"yaml.schemas\": {\"k.json\": \"k.yaml\"},\n}\n";
    let folder = Folder::with("common.json", mine);
    fs::set_permissions(folder.path("common.json"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(folder.path(".vscode")).unwrap();
    symlink("../common.json", folder.path(SETTINGS)).unwrap();
    folder.run(&["init"]).expect(0, &["Updated .vscode/settings.json"]);
    let schema = format!(r#"{{"./{SCHEMA}": ["subject*.yaml","*.subject.yaml"], "k.json""#);
    let merged = mine.replace("[\"e2e", &format!("[\"{GLUE}\", \"e2e"));
    assert_eq!(folder.read("common.json"), merged.replace("{\"k.json\"", &schema));
    assert_eq!(fs::metadata(folder.path(SETTINGS)).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn somebody_elses_files_and_broken_settings_stay_as_they_are() {
    let folder = Folder::new();
    [GLUE, SCHEMA, SETTINGS].iter().for_each(|name| folder.write(name, "{mine"));
    let foreign = [GLUE, SCHEMA].map(|name| format!("{name} is not Plimsoll's"));
    folder.run(&["init"]).expect(0, &["warning: ", &foreign[0], &foreign[1], "at line 1"]);
    folder.run(&["init", "--editor"]).expect(2, &["error: ", &foreign[0], "it is not JSON"]);
    assert_eq!([GLUE, SCHEMA, SETTINGS].map(|name| folder.read(name)), ["{mine"; 3]);
}

#[test]
fn a_refused_init_writes_nothing() {
    let folder = Folder::new();
    folder.run(&["init", "--editor"]).expect(2, &["there is no folder features"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
    folder.write("features/first.feature", "mine");
    folder.run(&["init"]).expect(2, &["exists", "--editor"]);
    assert!(!folder.path(GLUE).exists() && !folder.path(".vscode").exists());
}

#[test]
fn the_steps_are_listed_as_json() {
    let folder = Folder::new();
    let steps = |words: &[&str]| {
        let text = output_of(folder.command(&["steps", "--json"]).args(words));
        let listing: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(listing["format"], "plimsoll.dev/steps/v1");
        listing["steps"].as_array().unwrap().clone()
    };
    let all = steps(&[]);
    for step in &all {
        let regex = Regex::new(step["regex"].as_str().unwrap()).unwrap();
        assert!(regex.is_match(step["example"].as_str().unwrap()), "{step}");
        assert_eq!(step["argument"].is_null(), step["exampleArgument"].is_null(), "{step}");
    }
    let facts = |pattern: &str| {
        let step = all.iter().find(|step| step["pattern"] == pattern).unwrap();
        assert!(step["meaning"].is_string());
        json!([step["topic"], step["kind"], step["argument"], step["takesEnding"]])
    };
    assert_eq!(facts("(a )?node groups?"), json!(["Node groups", "action", "table", false]));
    assert_eq!(
        facts("{object} matches"),
        json!(["Objects, events and time", "state", "docString", true])
    );
    let found = steps(&["BMC", "unreachable"]);
    assert!(!found.is_empty() && found.len() < 10, "{found:?}");

    let none = folder.command(&["steps", "--json", "zebra"]).output().unwrap();
    assert_eq!(none.status.code(), Some(4));
    assert_eq!(serde_json::from_slice::<Value>(&none.stdout).unwrap()["steps"], json!([]));
}

/// The file and the line of each case that has them, as `FILE:LINE`.
fn locations(folder: &Folder) -> Vec<String> {
    let case = Regex::new(r#"<testcase [^>]* file="([^"]*)" line="(\d+)""#).unwrap();
    let junit = folder.read("plimsoll-report/junit.xml");
    case.captures_iter(&junit).map(|found| format!("{}:{}", &found[1], &found[2])).collect()
}

#[test]
fn junit_cases_have_their_file_and_line_even_from_the_first_releases_results() {
    let (folder, stored) = (Folder::new(), repository("tests/stored/out-v1/results.jsonl"));
    folder.run(&["merge", &stored]).expect(1, &[]);
    assert_eq!(locations(&folder), ["features/t.feature:2", "features/t.feature:4"]);
    folder.run(&["merge", &stored, "--junit-strict"]).expect(1, &[]);
    let released = fs::read_to_string(repository("tests/stored/out-v1/junit.xml")).unwrap();
    assert_eq!(folder.read("plimsoll-report/junit.xml"), released);
}

#[test]
fn an_outlines_cases_are_at_their_rows_and_a_merge_spares_a_shards_located_report() {
    let outline =
        "Feature: f\nScenario Outline: s\nThen Node \"<n>\" exists\nExamples:\n|n|\n|a|\n|b|\n";
    let folder = Folder::with("features/t.feature", outline);
    // With no control plane the run ends at once, and still writes its reports.
    let run = ["run", "--bin-dir", "nowhere"];
    folder.run(&run).expect(3, &[]);
    assert_eq!(locations(&folder), ["features/t.feature:6", "features/t.feature:7"]);

    let shard = ["--shard", "1/2", "--out", "one", "--junit", "one.xml"];
    folder.run(&[&run[..], &shard].concat()).expect(3, &[]);
    folder.run(&["merge", "one", "--junit", "one.xml"]).expect(2, &["belongs to a shard"]);
}
