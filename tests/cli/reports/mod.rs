//! What a run leaves in `--out`.

mod files;
mod secrets;

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::support::{Folder, MIXED, one_core};

/// The text of every file under the folder.
fn all_text(folder: &Folder, name: &str) -> String {
    let files = walkdir::WalkDir::new(folder.path(name)).into_iter().map(Result::unwrap);
    files
        .filter(|entry| entry.path().is_file())
        .map(|file| fs::read_to_string(file.path()).unwrap())
        .collect()
}

#[test]
fn a_failure_leaves_its_evidence_and_a_command_that_repeats_it() {
    // The bundled suite must be found again, although ./features is there.
    let folder = Folder::with("features/t.feature", MIXED);
    let options =
        ["run", "--bundled", "--name", "40-minute host", "--fault", "provision-time-not-exposed"];
    let first = folder.run(&options);
    first.expect(
        1,
        &["evidence: plimsoll-report/failures/1-with-a-60-minute-limit-a-40-minute-host-joins"],
    );
    let evidence = "plimsoll-report/failures/1-with-a-60-minute-limit-a-40-minute-host-joins";
    for (file, fragment) in [
        ("failure.txt", "was deleted"),
        ("autoscaler.log", "Starting main loop"),
        ("events.txt", "TriggeredScaleUp"),
        ("objects.jsonl", r#""phase":"Provisioning""#),
        ("bmc-calls.txt", "spare-0: power on: done"),
    ] {
        assert!(folder.read(&format!("{evidence}/{file}")).contains(fragment), "{file}");
    }
    let _cores = one_core();
    let again = Command::new("sh")
        .arg(format!("{evidence}/repeat.sh"))
        .current_dir(folder.path(""))
        .env("TMPDIR", folder.path(""))
        .output();
    folder.finish(again.unwrap()).expect(1, &["40-minute host joins", "was deleted", "1 failed"]);
}

#[test]
fn no_report_holds_a_credential() {
    let steps = r#"Feature: f
Scenario: s
Given AWS auto scaling groups:
| name | size | min | max |
| a | 1 | 0 | 2 |
And the objects in "secret.yaml"
And the autoscaler is running
Then Secret "login" matches within 1 second:
"""
data: {word: other}
"""
"#;
    let folder = Folder::with("features/t.feature", steps);
    folder.write(
        "features/secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: swordfish}}",
    );
    let token = r#"grep -oE '[0-9a-f]{48}' "$KUBECONFIG" | tee "$HERE/token""#;
    folder.write_subject(
        &format!("{token}\necho \"leaks swordfish $VENDOR_TOKEN\"\nautoscaler"),
        "  env: {VENDOR_TOKEN: opensesame}",
    );
    let run = folder.run(&["run", "--subject", "subject.yaml"]);
    run.expect(1, &[]);
    let reports = all_text(&folder, "plimsoll-report") + &run.text;
    assert!(
        reports.contains("leaks [hidden] [hidden]")
            && reports.contains("DescribeAutoScalingGroups [")
    );
    for secret in [
        "swordfish",
        &BASE64_STANDARD.encode("swordfish"),
        "opensesame",
        folder.read("token").trim(),
    ] {
        assert!(!reports.contains(secret), "{secret:?}");
    }
}

#[test]
fn cucumber_json_passes_only_what_has_passed() {
    let statuses = |folder: &Folder| {
        let features: Value =
            serde_json::from_str(&folder.read("plimsoll-report/cucumber.json")).unwrap();
        let of_scenario = |scenario: &Value| {
            let parts = ["steps", "after"]
                .into_iter()
                .flat_map(|part| scenario[part].as_array().cloned())
                .flatten();
            parts
                .map(|part| part["result"]["status"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
                .join(" ")
        };
        features[0]["elements"].as_array().unwrap().iter().map(of_scenario).collect::<Vec<_>>()
    };
    let folder = Folder::with("features/t.feature", MIXED);
    folder.run(&["run", "--jobs", "1"]).expect(1, &[]);
    assert_eq!(statuses(&folder), ["passed", "failed", "passed", "skipped skipped"]);

    folder.write("plimsoll-report/failures/mine/notes.txt", "");
    folder.run(&["run", "--bin-dir", "nowhere"]).expect(3, &[]);
    assert_eq!(statuses(&folder)[0], "skipped failed");
    let left: Vec<_> = fs::read_dir(folder.path("plimsoll-report/failures"))
        .unwrap()
        .map(|it| it.unwrap().file_name())
        .collect();
    assert_eq!(left, ["mine"], "only the last run's evidence goes");
}
