//! A subject's credentials, and those in Secrets, reach no report and no message.

use std::fs;

use crate::support::{Folder, Run, SUBJECT, TRIVIAL};

/// Every credential in these tests holds this, as text or as a number.
const MARK: &str = "73916";

#[track_caller]
fn assert_hidden(folder: &Folder, run: &Run) {
    assert!(!run.text.contains(MARK), "{}", run.text);
    let entries = walkdir::WalkDir::new(folder.path("plimsoll-report")).into_iter().flatten();
    for file in entries.filter(|entry| entry.path().is_file()) {
        let text = fs::read_to_string(file.path()).unwrap();
        let shown = text.lines().find(|line| line.contains(&format!("{MARK}0{MARK}")));
        assert_eq!(shown, None, "{}", file.path().display());
    }
}

#[test]
fn a_subjects_credentials_are_hidden_wherever_its_file_gives_them() {
    let steps = r#"Feature: f
Scenario: s
Given machine sets on AWS:
| name | size | min | max |
| a | 1 | 0 | 2 |
And the autoscaler is running
Then node group "a" has size 1
"#;
    let folder = Folder::with("features/t.feature", steps);
    let more = "  env: {DB_PASS: 'a73916073916 and b73916073916', ZONE: eu-west-1}
  args: [--api-key, c73916073916]
  files:
    token: d73916073916
    vendor.ini: \"[a]\\nclient_secret = e73916073916\"
  providers:
    machine-api:
      args: ['--auth=f73916073916${PORT}']
      env: {VENDOR_TOKEN: g73916073916}";
    let leak = r#"echo leaks $ZONE $DB_PASS $VENDOR_TOKEN $(cat token) $(cut -s -d= -f2 vendor.ini)
for word in "$@"; do echo "${word#*=}"; done"#;
    folder.write_subject(leak, more);
    let run = folder.run(&["run", "--subject", "subject.yaml"]);
    assert_hidden(&folder, run.expect(1, &["exited by itself"]));
    let log = folder.read("plimsoll-report/failures/1-s/autoscaler.log");
    assert!(log.contains("leaks eu-west-1 [hidden] [hidden] [hidden] [hidden]\n"), "{log}");

    folder.run(&["up", "features/t.feature", "--subject", "subject.yaml"]).expect(1, &[]);
    assert!(folder.read("plimsoll-report/subject.log").contains("leaks eu-west-1 [hidden]"));
    assert_hidden(&folder, &run);
}

#[test]
fn an_unquoted_number_in_a_secret_is_not_quoted_back() {
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {word: 73916073916}}";
    let then = "Then Node \"control-plane\" exists";
    let folder = Folder::with("secret.yaml", secret);
    let in_file =
        format!("Feature: f\nScenario: s\nGiven the objects in \"secret.yaml\"\n{then}\n");
    folder.write("t.feature", &in_file);
    for command in ["lint", "run"] {
        assert_hidden(&folder, folder.run(&[command, "t.feature"]).expect(2, &["stringData"]));
    }

    // Only the API server sees what is wrong with a subject's manifest.
    let starts = TRIVIAL.replace("Then", "Given the autoscaler is running\nThen");
    folder.write("t.feature", &starts);
    folder.write_subject("autoscaler", "manifests: [secret.yaml]");
    let run = folder.run(&["run", "t.feature", "--subject", "subject.yaml"]);
    assert!(run.code != Some(0) && run.text.contains("stringData"), "{}", run.text);
    assert_hidden(&folder, &run);
}

#[test]
fn a_secret_in_a_doc_string_is_hidden_in_the_steps() {
    let steps = r#"Feature: f
Scenario: s
Given these objects:
"""
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: "73916073916"}}
"""
Then Secret "login" exists
"#;
    let folder = Folder::with("features/t.feature", steps);
    assert_hidden(&folder, folder.run(&["run", "--bin-dir", "nowhere"]).expect(3, &[]));
    assert!(folder.read("plimsoll-report/cucumber.json").contains("[hidden]"));
}

#[test]
fn a_mistake_in_a_subject_file_is_named_without_the_credential() {
    for role in [
        "env: {TOKEN: 'a73916${'}",
        "env: {TOKEN: [73916]}",
        "env: [TOKEN=73916]",
        "env: TOKEN=73916",
        "env: {TOKEN: 73916, TOKEN: 73916}",
        "env: {TOKEN: \"73916\\q\"}",
        "providers: {aws: {env: {TOKEN: {a: 73916}}}}",
        "args: [--token: 73916]",
    ] {
        let folder = Folder::with("subject.yaml", &format!("{SUBJECT}\nautoscaler:\n  {role}\n"));
        let run = folder.run(&["run", "--subject", "subject.yaml"]);
        assert!(!run.expect(2, &["subject.yaml:5"]).text.contains(MARK), "{}", run.text);
    }
}
