//! A session that is run step by step, with no cucumber and no Tokio around it.

use futures::executor::block_on;
use plimsoll::{ErrorKind, Harness, Session, Step};

const SET_UP: &str =
    "Feature: f\nScenario: s\nGiven node groups:\n| name | size | min | max |\n| a | 1 | 1 | 3 |\n";

fn start(harness: &Harness, steps: &str) -> Session {
    block_on(harness.start("t.feature", &format!("{SET_UP}{steps}"))).unwrap()
}

#[test]
fn sessions_take_turns_on_one_cluster_and_only_finish_gives_a_pass() {
    let save =
        Step::act("this is saved as {string}", r#"this is saved as "a""#, "", async |call| {
            Ok(tokio::fs::write(&call.values[0], &call.doc_string).await?)
        });
    let harness =
        Harness::with_steps(&["--jobs", "1", "--time-scale", "120"], [save.with_doc_string()])
            .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let saving = |path: &std::path::Path| {
        format!(
            "When this is saved as {path:?}\n\"\"\"\nhello\n\"\"\"\nThen node group \"a\" has size 1\n"
        )
    };

    let mut session = start(&harness, &saving(&folder.path().join("saved")));
    assert!(block_on(session.step()).unwrap());
    let (history, kubeconfig) = (session.history().unwrap(), session.kubeconfig().to_owned());
    assert!(history.changes("Node").unwrap().len() > 1 && history.changes("Nodes").is_err());
    block_on(session.finish()).unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("saved")).unwrap(), "hello\n");

    let session = start(&harness, "Then node group \"a\" has size 2 within 1 second\n");
    assert_eq!(session.kubeconfig(), kubeconfig);
    let error = block_on(session.finish()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_eq!(error.check(), Some("step/reached/node group {text} (has|have) size {count}"));
    assert!(error.evidence()["harness.log"].contains("line 6: Then node group"));

    // A session that is dropped half-way leaves nothing for the next.
    let mut session = start(&harness, "Then node group \"a\" has size 1\n");
    block_on(session.step()).unwrap();
    drop(session);
    let session = start(&harness, &saving(&folder.path().join("no/where")));
    let kubeconfig = session.kubeconfig().to_owned();
    let error = block_on(session.finish()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Errored && error.to_string().contains("No such file"),
        "{error}"
    );

    drop(harness);
    assert!(!kubeconfig.exists());
}

#[test]
fn bad_options_and_bad_features_are_invalid_before_any_cluster() {
    let error = Harness::new(&["--provider", "gce"]).err().unwrap();
    assert!(
        error.kind() == ErrorKind::Invalid && error.to_string().contains("machine-api"),
        "{error}"
    );
    let harness = Harness::new(&[]).unwrap();
    let error =
        block_on(harness.start("t.feature", &format!("{SET_UP}Then it works\n"))).err().unwrap();
    assert!(error.to_string().starts_with("invalid: t.feature:6: undefined step"), "{error}");
}
